"""Import an assignment and grade its submissions through grader's command line.

`grader ci gradescope` does the grading, because its results file has each question's official status and feedback, even
for a question that is worth 0 points.
"""

import json
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fidelity_manifest import Assignment
from fidelity_processes import run_command
from moving import GRADER, disable_follow_through

_EXERCISE_ID = "assignment"
_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class GraderVerdict:
    status: Literal["passed", "failed", "manual"]
    message: str


class GradingError(Exception):
    """grader did not import the assignment, or did not grade a submission."""


class ImportedExercise:
    """An assignment that `grader import` has converted. Its files and grader's outputs stay in `course_directory`."""

    def __init__(self, assignment: Assignment, course_directory: Path) -> None:
        self.assignment, self.course_directory = assignment, course_directory
        shutil.rmtree(course_directory, ignore_errors=True)
        course_directory.mkdir()
        starter_options = ["--starter", assignment.starter_directory] if assignment.starter_directory else []
        start_time = time.monotonic()
        self._run_grader("import", assignment.path, *starter_options, "--id", _EXERCISE_ID)
        self.import_seconds = time.monotonic() - start_time
        disable_follow_through(course_directory / "exercises" / _EXERCISE_ID)

    def grade_submission(self, submission_directory: Path, test_names: list[str]) -> dict[str, GraderVerdict]:
        """Return the verdict for each of `test_names`. A test with no question counts as failed."""
        output_directory = self.course_directory / "results" / submission_directory.name
        self._run_grader("ci", "gradescope", submission_directory, "-e", _EXERCISE_ID, "--out", output_directory)
        document = json.loads((output_directory / "results.json").read_text())
        if not document["extra_data"]["graded"]:
            raise GradingError(document["output"])
        verdicts = {
            test["name"].partition(": ")[0]: GraderVerdict(test.get("status", "manual"), test["output"])
            for test in document["tests"]
        }
        question_ids = self._map_question_ids(test_names, set(verdicts))
        missing_verdict = GraderVerdict("failed", "The exercise has no question for this test.")
        return {name: verdicts.get(question_ids.get(name, ""), missing_verdict) for name in test_names}

    def _map_question_ids(self, test_names: list[str], existing_ids: set[str]) -> dict[str, str]:
        if self.assignment.kind == "project":
            project = json.loads((self.course_directory / "solutions" / _EXERCISE_ID / "project.json").read_text())
            return {test["node_id"]: test["question_id"] for test in project["tests"]}
        question_ids = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name)[:56] for name in test_names}
        if self.assignment.kind == "otter":  # the tests of a manual question become a separate question
            question_ids |= {
                name: f"{question_id}-tests"
                for name, question_id in question_ids.items()
                if f"{question_id}-tests" in existing_ids
            }
        return question_ids

    def _run_grader(self, subcommand: str, *arguments: str | Path) -> None:
        """Run grader's `subcommand`, and append its output to SUBCOMMAND.log. Raise GradingError if it fails."""
        try:
            process = run_command([GRADER, subcommand, *arguments], self.course_directory, _TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise GradingError(str(error)) from error
        with open(self.course_directory / f"{subcommand}.log", "a") as log_file:
            log_file.write(process.stdout)
        if process.returncode:
            raise GradingError(f"grader {subcommand} exited with status {process.returncode}: {process.stdout[-300:]}")
