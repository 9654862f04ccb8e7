"""Time grader through the commands that users run, and assert the scores that it gives."""

import contextlib
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
from peers import PROCESS_COUNT, SampleSubmission, assert_scores

GRADER = Path(sys.executable).with_name("grader")
REPEAT_COUNT = 5


class BatchMeasurement(NamedTuple):
    seconds: float
    peak_memory_mb: float  # of the coordinator process only


def print_row(case: str, measurement: str, ratio: str = "") -> None:
    print(f"| {case} | {measurement} | {ratio} |", flush=True)


def make_temp_directory() -> Path:
    """Create a directory inside the working directory, which run.py removes at the end."""
    return Path(tempfile.mkdtemp(dir=".")).resolve()


def time_command(*command: object) -> float:
    """Run `command`, assert that it succeeds, and return the elapsed seconds."""
    start_time = time.perf_counter()
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return time.perf_counter() - start_time


def measure_median_seconds(*commands: list) -> list[float]:
    """Return the median time of each command. The runs are interleaved, so that drift in speed affects all equally."""
    repetitions = [[time_command(*command) for command in commands] for _ in range(REPEAT_COUNT)]
    return [statistics.median(durations) for durations in zip(*repetitions, strict=True)]


def write_submissions(submissions: list[SampleSubmission]) -> Path:
    """Write `submissions` to a new directory, and return its path."""
    directory = make_temp_directory() / "class"
    directory.mkdir()
    for submission in submissions:
        submission.write_notebook(directory / f"{submission.student_id}.ipynb")
    return directory


def measure_batch(
    source_directory: Path, submissions: list[SampleSubmission], exercise_id: str = "manual-metrics"
) -> BatchMeasurement:
    """Run `grader batch` on `source_directory`, and assert the scores of `submissions`.

    The output goes to the sibling directory `out`, so a second call with the same `source_directory` measures a rerun.
    """
    output_directory = source_directory.with_name("out")
    options = ["--exercise", exercise_id, "--out", str(output_directory), "--jobs", str(PROCESS_COUNT)]
    start_time, peak_bytes = time.perf_counter(), 0
    with subprocess.Popen([GRADER, "batch", source_directory, *options], stdout=subprocess.PIPE) as process:
        coordinator = psutil.Process(process.pid)
        while process.returncode is None:
            peak_bytes = max(peak_bytes, coordinator.memory_info().rss)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.25)
    seconds = time.perf_counter() - start_time
    with open(output_directory / "grades.csv", encoding="utf-8-sig") as file:
        assert_scores({row["student_id"]: float(row["score"]) for row in csv.DictReader(file)}, submissions)
    assert len(os.listdir(output_directory / "feedback")) == len(submissions)
    return BatchMeasurement(seconds, peak_bytes / 2**20)


def benchmark_cold_check(case: str, exercise_id: str, script: str) -> None:
    """Compare `grader check` in a new process with plain `python`, on the source code `script`."""
    path = Path("submission.py")
    path.write_text(script)
    python_seconds, check_seconds = measure_median_seconds(
        [sys.executable, path], [GRADER, "check", path, "--exercise", exercise_id]
    )
    ratio = check_seconds / python_seconds
    print_row(case, f"{check_seconds:.2f} s", f"{ratio:.2f} times the bare script's {python_seconds:.2f} s")


def benchmark_repeated_checks(case: str, exercise_id: str, revisions: list[SampleSubmission]) -> None:
    """Check `revisions` in order, with `--watch` and in a kernel. The first includes start-up, so is not counted."""
    for mode, time_checks in (("`--watch`", _time_watch_checks), ("in a kernel", _time_kernel_checks)):
        _, *durations = time_checks(exercise_id, revisions)
        print_row(f"{case}, {mode}", f"{statistics.median(durations):.2f} s, at most {max(durations):.2f} s")


def _time_watch_checks(exercise_id: str, revisions: list[SampleSubmission]) -> Iterator[float]:
    path = Path("watched.ipynb")
    revisions[0].write_notebook(path)
    command: list[str | Path] = [GRADER, "check", path, "--exercise", exercise_id, "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        try:
            for index, revision in enumerate(revisions):
                start_time = time.perf_counter()
                if index > 0:
                    revision.write_notebook(path)
                revision.assert_score(json.loads(process.stdout.readline())["score"])
                yield time.perf_counter() - start_time
                process.stderr.readline()  # blocks until the command is watching the file again
        finally:
            process.terminate()


def _time_kernel_checks(exercise_id: str, revisions: list[SampleSubmission]) -> Iterator[float]:
    from jupyter_client.manager import start_new_kernel

    code = f"import grader; grader.check('open.ipynb', {exercise_id!r})"
    manager, client = start_new_kernel(stderr=subprocess.DEVNULL)
    try:
        for revision in revisions:
            revision.write_notebook(Path("open.ipynb"))
            messages: list[dict] = []
            start_time = time.perf_counter()
            client.execute_interactive(code, output_hook=messages.append)
            yield time.perf_counter() - start_time
            score_match = re.search(r"([\d.]+) of \d+ points", str(messages))
            assert score_match, f"No score in the kernel's output: {messages}"
            revision.assert_score(float(score_match[1]))
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
