"""The sections `batches`, `checks` and `scale`: the bundled exercises, where student code takes almost no time."""

import json
import shutil
import time
from pathlib import Path

from metrics_submissions import PEER_TESTS, make_submissions
from peers import Nbgrader, Otter, Peer, SampleSubmission
from timing import (
    GRADER,
    benchmark_cold_check,
    benchmark_repeated_checks,
    make_temp_directory,
    measure_batch,
    measure_median_seconds,
    print_row,
    time_command,
    write_submissions,
)

from grader.exercise import catalog

ROOT = Path(__file__).resolve().parents[1]
_BATCH_REPEAT_COUNT = 3
_CUSTOM_SETUP_FRACTION = 0.2


def benchmark_batches() -> None:
    peers, peer_durations = [Otter(), Nbgrader()], []
    for peer in peers:
        peer_durations.append(_time_peer(peer, 30))
        print_row(f"{peer.name} {peer.version}: 30", f"{peer_durations[-1]:.1f} s")
    seconds = measure_batch(*_write_class(30)).seconds
    speedup = min(peer_durations) / seconds
    print_row("Batch of 30, start-up included", f"{seconds:.1f} s", f"{speedup:.0f} times the faster peer")

    # Alternate between the peers and grader, because the machine's speed drifts by more than the margin to the target.
    for _ in range(_BATCH_REPEAT_COUNT):
        peer_rates = [60 / _time_peer(peer, 60) for peer in peers]
        print_row("Otter and nbgrader: 60", f"{peer_rates[0]:.2f} and {peer_rates[1]:.2f} a second")
        mixed_class = _write_class(1000)
        classes = {
            "a fifth with their own set-up": mixed_class,
            "all with their own set-up": _write_class(1000, custom_setup_fraction=1),
        }
        for case, (directory, submissions) in classes.items():
            seconds = measure_batch(directory, submissions).seconds
            speedup = len(submissions) / seconds / max(peer_rates)
            print_row(f"Batch of 1,000, {case}", f"{seconds:.1f} s", f"{speedup:.0f} times the faster peer's rate")
    print_row("Rerun of 1,000, nothing changed", f"{measure_batch(*mixed_class).seconds:.1f} s")


def benchmark_scale() -> None:
    baseline_seconds = measure_batch(*_write_class(1000)).seconds
    directory, submissions = _write_class(10_000)
    seconds, peak_memory_mb = measure_batch(directory, submissions)
    print_row(
        "Batch of 10,000",
        f"{seconds:.0f} s, coordinator {peak_memory_mb:.0f} MB",
        f"{seconds / baseline_seconds:.1f} times the time of 1,000",
    )
    if chromium := shutil.which("chromium"):
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            start_time = time.perf_counter()
            page.goto((directory.with_name("out") / "index.html").as_uri())
            page.get_by_text("Showing 100 of 10000").wait_for()
            print_row("Opening its class report in Chromium", f"{time.perf_counter() - start_time:.1f} s")


def benchmark_checks() -> None:
    for exercise_id in ("manual-metrics", "accuracy-trap", "thresholds"):
        time_command(GRADER, "start", exercise_id)
        benchmark_cold_check(f"Cold check, {exercise_id}", exercise_id, _make_solution_script(exercise_id))

    large_notebook = make_submissions(1, custom_setup_fraction=0)[0].notebook
    large_notebook["cells"][-2]["outputs"] = [{"output_type": "display_data", "data": {"image/png": "A" * 10**6}}] * 50
    Path("large.ipynb").write_text(json.dumps(large_notebook))
    Path("correct.py").write_text(_make_solution_script("manual-metrics"))
    large_check_seconds, ci_seconds, help_seconds = measure_median_seconds(
        [GRADER, "check", "large.ipynb", "--exercise", "manual-metrics"],
        [GRADER, "ci", "gradescope", "correct.py", "--exercise", "manual-metrics", "--out", "ci"],
        [GRADER, "--help"],
    )
    assert json.loads(Path("ci/results.json").read_text())["score"] == 10
    print_row("Cold check, 50 MB notebook", f"{large_check_seconds:.2f} s")
    print_row("`ci gradescope`", f"{ci_seconds:.2f} s")
    print_row("`--help`", f"{help_seconds:.2f} s")
    benchmark_repeated_checks("Repeat check", "manual-metrics", make_submissions(11, _CUSTOM_SETUP_FRACTION))


def _write_class(
    size: int, custom_setup_fraction: float = _CUSTOM_SETUP_FRACTION
) -> tuple[Path, list[SampleSubmission]]:
    """Write `size` submissions to a new directory. Return the directory and the submissions."""
    submissions = make_submissions(size, custom_setup_fraction)
    return write_submissions(submissions), submissions


def _time_peer(peer: Peer, class_size: int) -> float:
    submissions = make_submissions(class_size, _CUSTOM_SETUP_FRACTION, for_peer=True)
    return peer.time_grading(make_temp_directory(), submissions, PEER_TESTS)


def _make_solution_script(exercise_id: str) -> str:
    provided_code = "\n".join(cell.source for cell in catalog.find_exercise(exercise_id).provided_cells)
    return f"{provided_code}\n{(ROOT / 'solutions' / exercise_id / 'solution.py').read_text()}"
