"""Generate an assignment's submissions, record their verdicts without grader, and cache both."""

import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

import msgspec
from fidelity_manifest import Assignment
from fidelity_mutants import generate_mutants
from fidelity_runners import RUNNER_CLASSES, PlainRunner, Verdicts
from nbclient.exceptions import DeadKernelError

_MUTANT_COUNT = 3
_MAX_MUTANT_CANDIDATE_COUNT = 8
_TIMEOUT_SECONDS = 300


class PlainResult(msgspec.Struct):
    """The verdicts of one submission without grader. A test that is absent from `verdicts` did not run."""

    verdicts: Verdicts
    mutation: str = ""


class Baseline(msgspec.Struct):
    """The results that grader's are compared with."""

    assignment_digest: str
    solution_seconds: float  # the wall time of the solved notebook or suite, including its start-up
    results: dict[str, PlainResult]  # by submission name


def load_baseline(assignment: Assignment, directory: Path) -> Baseline:
    """Return the baseline that is cached in `directory`. Build it first if it is missing or `assignment` changed.

    Each submission is in `directory`/submissions/NAME.
    """
    cache_path, digest = directory / "baseline.json", assignment.compute_digest()
    if cache_path.exists():
        baseline = msgspec.json.decode(cache_path.read_bytes(), type=Baseline)
        if baseline.assignment_digest == digest:
            return baseline
        cache_path.unlink()
    shutil.rmtree(directory / "submissions", ignore_errors=True)
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch_directory:
        runner = RUNNER_CLASSES[assignment.kind](assignment, Path(scratch_directory))
        baseline = _build_baseline(runner, digest, directory / "submissions")
    cache_path.write_bytes(msgspec.json.format(msgspec.json.encode(baseline)))
    return baseline


def _build_baseline(runner: PlainRunner, digest: str, submissions_directory: Path) -> Baseline:
    start_time = time.monotonic()
    solved_verdicts = runner.run_tests(runner.solved, _TIMEOUT_SECONDS)
    run_seconds = time.monotonic() - start_time
    submissions = {
        "solved": (runner.solved, PlainResult(solved_verdicts)),
        "blank": (runner.blank, PlainResult(runner.run_tests(runner.blank, _TIMEOUT_SECONDS))),
    }
    # A mutant that no test detects only repeats the solved submission, so it is used only if there are too few others.
    detected_mutants, surviving_mutants = [], []
    candidates = generate_mutants(runner.solved, runner.blank, seed=runner.assignment.id)
    for mutation, answers in islice(candidates, _MAX_MUTANT_CANDIDATE_COUNT):
        try:
            verdicts = runner.run_tests(answers, timeout=10 + 3 * run_seconds)
        except (TimeoutError, DeadKernelError):
            continue
        mutants = surviving_mutants if verdicts == solved_verdicts else detected_mutants
        mutants.append((answers, PlainResult(verdicts, mutation)))
        if len(detected_mutants) == _MUTANT_COUNT:
            break
    for number, mutant in enumerate((detected_mutants + surviving_mutants)[:_MUTANT_COUNT], 1):
        submissions[f"mutant-{number}"] = mutant
    for name, (answers, _) in submissions.items():
        runner.write_submission(answers, submissions_directory / name)
    results = {name: result for name, (_, result) in submissions.items()}
    return Baseline(digest, runner.get_solution_seconds(run_seconds), results)
