"""Grade the benchmarks' notebooks with Otter-Grader and nbgrader, each in its fastest configuration without Docker."""

import json
import os
import sqlite3
import subprocess
import time
import venv
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

ENVIRONMENTS_DIRECTORY = Path(__file__).with_name(".peers")
PROCESS_COUNT = 2
KERNEL_SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
# One process grades many notebooks, so that Otter's start-up time is not paid for each one.
OTTER_SCRIPT = """
import json, sys
from otter.api import grade_submission
scores = [grade_submission(path, "autograder.zip", quiet=True).total for path in sys.argv[2:]]
open(sys.argv[1], "w").write(json.dumps(scores))
"""
NBGRADER_TOTALS_QUERY = """
SELECT student_id, SUM(auto_score) FROM grade
JOIN submitted_notebook n ON grade.notebook_id = n.id
JOIN submitted_assignment a ON n.assignment_id = a.id
GROUP BY student_id
"""

type PeerTests = dict[str, tuple[int, str]]  # the points and the code of each test, by name


@dataclass(frozen=True)
class SampleSubmission:
    """A generated notebook, and the range of scores that every grader must give it."""

    student_id: str
    notebook: dict
    min_score: float
    max_score: float

    def write_notebook(self, path: Path) -> None:
        path.write_text(json.dumps(self.notebook))

    def assert_score(self, score: float) -> None:
        assert self.min_score <= score <= self.max_score, (
            f"{self.student_id} scored {score:g}, expected {self.min_score:g} to {self.max_score:g}"
        )


def assert_scores(scores: dict[str, float], submissions: list[SampleSubmission]) -> None:
    """Assert that `scores`, by student ID, has exactly one score in the expected range for each of `submissions`."""
    assert scores.keys() == {submission.student_id for submission in submissions}
    for submission in submissions:
        submission.assert_score(scores[submission.student_id])


def make_nbgrader_cell(cell_id: str, source: str, points: int = 0) -> dict:
    """Return a code cell with nbgrader's metadata: a test cell if `points` is nonzero, or else an answer cell."""
    is_test = bool(points)
    metadata = {"grade_id": cell_id, "grade": is_test, "locked": is_test, "solution": not is_test, "schema_version": 3}
    if is_test:
        metadata["points"] = points
    cell: dict = {"cell_type": "code", "id": cell_id, "source": source, "outputs": [], "execution_count": None}
    return cell | {"metadata": {"nbgrader": metadata}}


def _partition_submissions(submissions: list[SampleSubmission]) -> list[list[SampleSubmission]]:
    """Split `submissions` round-robin into at most PROCESS_COUNT non-empty lists."""
    return [submissions[index::PROCESS_COUNT] for index in range(min(PROCESS_COUNT, len(submissions)))]


class Peer:
    """Another autograder, installed on first use. Each has a separate venv, because a shared one slows Otter."""

    name = ""  # of the distribution on PyPI

    def __init__(self) -> None:
        environment_directory = ENVIRONMENTS_DIRECTORY / self.name
        self.bin_directory = environment_directory / "bin"
        stamp_path = environment_directory / "installed"
        if not stamp_path.exists():
            venv.create(environment_directory, with_pip=True, symlinks=True)
            requirements = [self.name, "ipykernel", f"scikit-learn=={version('scikit-learn')}"]
            # pip compiles the bytecode, so that the timings do not include compilation.
            subprocess.run([self.bin_directory / "pip", "install", "--quiet", *requirements], check=True)
            stamp_path.touch()
        dist_info = next(environment_directory.rglob(f"{self.name.replace('-', '_')}-*.dist-info"))
        self.version = dist_info.stem.partition("-")[2]

    def time_grading(
        self, directory: Path, submissions: list[SampleSubmission], tests: PeerTests, source: dict | None = None
    ) -> float:
        """Grade `submissions` in `directory`, assert their scores, and return the seconds taken, without the setup.

        `source` is the nbgrader source notebook that `submissions` were released from, if there is one.
        """
        raise NotImplementedError

    def run_in_parallel(self, *commands: tuple[Path, list[str]]) -> float:
        """Run `commands`, each a working directory and an argument list, and return the elapsed seconds."""
        environment = os.environ | {
            "PATH": f"{self.bin_directory}:{os.defpath}",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        start_time, processes = time.perf_counter(), []
        for directory, (program, *arguments) in commands:
            command: list[str | Path] = [self.bin_directory / program, *arguments]
            with open(directory / "log", "a") as log:
                processes.append(subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log))
        for process, (directory, _) in zip(processes, commands, strict=True):
            assert process.wait() == 0, (directory / "log").read_text()[-2000:]
        return time.perf_counter() - start_time


class Otter(Peer):
    name = "otter-grader"

    def time_grading(
        self, directory: Path, submissions: list[SampleSubmission], tests: PeerTests, source: dict | None = None
    ) -> float:
        (directory / "tests").mkdir(parents=True)
        for name, (points, code) in tests.items():
            case = {"code": "\n".join(f">>> {line}" for line in code.split("\n"))}
            test = {"name": name, "points": points, "suites": [{"type": "doctest", "cases": [case]}]}
            (directory / "tests" / f"{name}.py").write_text(f"OK_FORMAT = True\ntest = {test!r}\n")
        for submission in submissions:
            submission.write_notebook(directory / f"{submission.student_id}.ipynb")
        self.run_in_parallel((directory, ["otter", "generate"]))
        partitions, commands = _partition_submissions(submissions), []
        for index, partition in enumerate(partitions):
            filenames = [f"{submission.student_id}.ipynb" for submission in partition]
            commands.append((directory, ["python", "-c", OTTER_SCRIPT, f"{index}.json", *filenames]))
        seconds = self.run_in_parallel(*commands)
        for index, partition in enumerate(partitions):
            scores = json.loads((directory / f"{index}.json").read_text())
            for submission, score in zip(partition, scores, strict=True):
                submission.assert_score(score)
        return seconds


class Nbgrader(Peer):
    name = "nbgrader"

    def time_grading(
        self, directory: Path, submissions: list[SampleSubmission], tests: PeerTests, source: dict | None = None
    ) -> float:
        # Without `source`, the notebooks have no test cells yet.
        test_cells = [make_nbgrader_cell(name, code, points) for name, (points, code) in tests.items() if not source]
        # Each process needs a separate course directory, because two cannot share a gradebook.db.
        partitions = _partition_submissions(submissions)
        courses = {directory / str(index): partition for index, partition in enumerate(partitions)}
        for course_directory, partition in courses.items():
            notebooks = {"source": source or partition[0].notebook}
            notebooks |= {f"submitted/{submission.student_id}": submission.notebook for submission in partition}
            for subdirectory, notebook in notebooks.items():
                path = course_directory / subdirectory / "lab/lab.ipynb"
                path.parent.mkdir(parents=True)
                path.write_text(json.dumps(notebook | {"cells": notebook["cells"] + test_cells}))
            self.run_in_parallel((course_directory, ["nbgrader", "generate_assignment", "lab"]))
        commands = [(course_directory, ["nbgrader", "autograde", "lab"]) for course_directory in courses]
        seconds = self.run_in_parallel(*commands)
        for course_directory, partition in courses.items():
            with closing(sqlite3.connect(course_directory / "gradebook.db")) as database:
                assert_scores(dict(database.execute(NBGRADER_TOTALS_QUERY)), partition)
        return seconds
