"""Predict when saving a grade makes Moodle reopen a submission, which adds an attempt."""

import math
from functools import cached_property

from grader.lms.api_client import RequestRejectedError
from grader.lms.csv_io import parse_cell_number
from grader.lms.moodle_attempts import AttemptHistory, Json, list_files
from grader.lms.moodle_service import MoodleService

_UNLIMITED_ATTEMPTS = -1


class ReopenPolicy:
    """One assignment's settings for additional attempts."""

    def __init__(self, service: MoodleService, assignment: Json) -> None:
        self._service = service
        self._assignment = assignment
        self._method = assignment.get("attemptreopenmethod")
        # False if no grade can add an attempt.
        self.is_enabled = self._method in ("automatic", "untilpass") and assignment.get("maxattempts") != 1

    def can_reopen(self, history: AttemptHistory, grade: str) -> bool:
        """Return whether saving `grade` on the latest attempt may make Moodle add another attempt."""
        if not self.is_enabled or 0 < self._assignment["maxattempts"] <= history.latest.number + 1:
            return False
        reaches_gradebook = history.workflow_state in ("", "released")
        return self._method == "automatic" or (reaches_gradebook and float(grade) < self._passing_grade)

    def can_forfeit_open_attempt(self, history: AttemptHistory, grade: str) -> bool:
        """Return whether saving `grade` may close an unsubmitted attempt that has files or counts toward a limit."""
        if history.latest is history.submitted or not self.can_reopen(history, grade):
            return False
        is_limited = self._assignment.get("maxattempts") != _UNLIMITED_ATTEMPTS
        return is_limited or bool(list_files(history.latest.submission))

    @cached_property
    def _passing_grade(self) -> float:
        """Return the lowest grade that is certain to pass, or infinity. Only an editing teacher can read it."""
        arguments = {"cmid": self._assignment["cmid"]}
        try:
            module = self._service.call_function("core_course_get_course_module", arguments)["cm"]
        except RequestRejectedError:
            return math.inf
        grade = parse_cell_number(module.get("gradepass") or "")
        return math.inf if grade is None or (grade and self._assignment.get("gradepenalty")) else grade
