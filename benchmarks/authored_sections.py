"""The sections `tuning`, `loop` and `imported`: build, verify, check and grade assignments that a course authors."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import nbgrader_assignment
from peers import Nbgrader, Otter, PeerTests, SampleSubmission
from timing import (
    GRADER,
    benchmark_cold_check,
    benchmark_repeated_checks,
    make_temp_directory,
    measure_batch,
    print_row,
    time_command,
    write_submissions,
)
from training_assignments import LOOP, TUNING, Assignment

# A peer grades samples of these two sizes. Its time for the whole class is extrapolated linearly from them.
_SMALL_SAMPLE_SIZE = 2
_LARGE_SAMPLE_SIZE = 20


def benchmark_tuning() -> None:
    _benchmark_assignment(TUNING, 100, "Batch of 100 who tune a model")
    original = TUNING.make_submission(mistake_number=0, student_number=1)
    revisions = [original]
    for index in range(10):
        notebook = copy.deepcopy(original.notebook)
        edited_cell = next(cell for cell in notebook["cells"] if "test_accuracy =" in "".join(cell["source"]))
        edited_cell["source"] += f"\nprint('Edit {index}')"
        revisions.append(replace(original, notebook=notebook))
    benchmark_repeated_checks("Check after editing a later cell", "tuning", revisions)


def benchmark_loop() -> None:
    _benchmark_assignment(LOOP, 40, "Batch of 40 with their own loop")


def benchmark_imported_assignment() -> None:
    source_notebook = nbgrader_assignment.make_source_notebook()
    Path("wine.ipynb").write_text(json.dumps(source_notebook))
    print_row("`import`", f"{time_command(GRADER, 'import', 'wine.ipynb'):.1f} s")
    submissions = nbgrader_assignment.make_submissions(100)
    peer_seconds = _estimate_faster_peer_seconds(submissions, nbgrader_assignment.PEER_TESTS, source_notebook)
    _benchmark_batch("Batch of 100, imported from nbgrader", "wine", submissions, peer_seconds)
    print_row("`build`, imported", f"{time_command(GRADER, 'build', 'wine'):.1f} s")
    print_row("`verify`, imported", f"{time_command(GRADER, 'verify', 'wine'):.1f} s")


def _benchmark_assignment(assignment: Assignment, class_size: int, case: str) -> None:
    """Time `assignment` with the full-size variants that `grader new` writes, then with those that `build` suggests."""
    exercise_id = assignment.id
    build_seconds, variants_line = assignment.build()
    print_row(f"`build`, {exercise_id}, full-size variants", f"{build_seconds:.1f} s")
    peer_submissions = assignment.make_submissions(class_size, for_peer=True)
    peer_seconds = _estimate_faster_peer_seconds(peer_submissions, assignment.make_peer_tests())
    _benchmark_batch(f"{case}, full-size variants", exercise_id, assignment.make_submissions(class_size), peer_seconds)

    rebuild_seconds = assignment.rebuild_with_variants(variants_line)
    print_row(f"`build`, {exercise_id}, with `{variants_line}`", f"{rebuild_seconds:.1f} s")
    _benchmark_batch(f"{case}, with that line", exercise_id, assignment.make_submissions(class_size), peer_seconds)
    benchmark_cold_check(f"Cold check, {exercise_id}", exercise_id, assignment.make_solution_script())
    print_row(f"`verify`, {exercise_id}", f"{time_command(GRADER, 'verify', exercise_id):.1f} s")


def _benchmark_batch(case: str, exercise_id: str, submissions: list[SampleSubmission], peer_seconds: float) -> None:
    seconds = measure_batch(write_submissions(submissions), submissions, exercise_id).seconds
    print_row(case, f"{seconds:.1f} s", f"{peer_seconds / seconds:.2f} times the faster peer")


def _estimate_faster_peer_seconds(
    submissions: list[SampleSubmission], tests: PeerTests, source: dict | None = None
) -> float:
    """Print each peer's estimated time for all of `submissions`, and return the lower estimate."""
    estimates = []
    for peer in (Otter(), Nbgrader()):
        small_seconds = peer.time_grading(make_temp_directory(), submissions[:_SMALL_SAMPLE_SIZE], tests, source)
        large_seconds = peer.time_grading(make_temp_directory(), submissions[:_LARGE_SAMPLE_SIZE], tests, source)
        seconds_per_submission = (large_seconds - small_seconds) / (_LARGE_SAMPLE_SIZE - _SMALL_SAMPLE_SIZE)
        estimate = small_seconds + seconds_per_submission * (len(submissions) - _SMALL_SAMPLE_SIZE)
        print_row(
            f"{peer.name} {peer.version}: {_SMALL_SAMPLE_SIZE} and {_LARGE_SAMPLE_SIZE}",
            f"{small_seconds:.1f} and {large_seconds:.1f} s",
            f"{estimate:.0f} s for all",
        )
        estimates.append(estimate)
    return min(estimates)
