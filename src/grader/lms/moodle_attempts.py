"""Parse a student's attempts from Moodle's `mod_assign_get_submission_status`.

Saving a grade can reopen the submission, which adds an empty attempt. The latest attempt is therefore not always the
one that was submitted, and it is the only one whose grade Moodle copies to the gradebook.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from grader.lms.api_client import RemoteFile

Json = dict[str, Any]


@dataclass(frozen=True)
class Attempt:
    """One attempt's submission, grade and feedback, as Moodle's JSON."""

    submission: Json
    grade_record: Json
    feedback: Json  # has "plugins", as a submission does

    @property
    def number(self) -> int:
        return int(self.submission.get("attemptnumber", 0))

    @property
    def grade(self) -> float | None:
        grade = float(self.grade_record.get("grade") or -1)
        return grade if grade >= 0 else None


@dataclass(frozen=True)
class AttemptHistory:
    """All of one student's attempts at an assignment."""

    attempts: list[Attempt]  # newest first; never empty
    workflow_state: str  # empty without a marking workflow

    def get_attempt(self, number: int) -> Attempt:
        """Return the attempt with this zero-based `number`, or the latest attempt if there is none."""
        return next((attempt for attempt in self.attempts if attempt.number == number), self.latest)

    @property
    def latest(self) -> Attempt:
        return self.attempts[0]

    @property
    def submitted(self) -> Attempt:
        """Return the newest submitted attempt, or the latest attempt if none was submitted."""
        submitted = (attempt for attempt in self.attempts if attempt.submission.get("status") == "submitted")
        return next(submitted, self.latest)

    @property
    def graded(self) -> Attempt:
        """Return the attempt that holds the grade for `submitted`. A regrade saves that grade on a later attempt."""
        later = (attempt for attempt in self.attempts if attempt.number > self.submitted.number)
        return next((attempt for attempt in later if attempt.grade is not None), self.submitted)

    @property
    def is_feedback_hidden(self) -> bool:
        """Return whether a marking workflow withholds `graded`'s feedback. It never does for previous attempts."""
        was_saved = (self.graded.grade_record.get("grader") or -1) > 0
        return bool(self.workflow_state) and self.graded is self.latest and was_saved and not self.latest.feedback


def parse_history(status: Json, assignment: Json, grade_records: dict[int, Json]) -> AttemptHistory:
    """Combine `status` with `grade_records`, which maps attempt numbers to rows of `mod_assign_get_grades`."""
    last_attempt = status.get("lastattempt") or {}
    submission = last_attempt.get("teamsubmission" if assignment.get("teamsubmission") else "submission") or {}
    feedback = status.get("feedback") or {}
    latest = Attempt(submission, grade_records.get(submission.get("attemptnumber", 0), {}), feedback)
    previous = [
        Attempt(entry["submission"], entry.get("grade") or {}, {"plugins": entry.get("feedbackplugins", [])})
        for entry in status.get("previousattempts", ())
    ]
    workflow_state = last_attempt.get("gradingstatus", "notmarked") if assignment.get("markingworkflow") else ""
    return AttemptHistory([latest, *previous], workflow_state)


def list_files(owner: Json) -> list[RemoteFile]:
    """List the files of a submission or of feedback. Moodle gives a file no id, so derive one from its metadata."""
    areas = [area for plugin in owner.get("plugins", ()) if plugin["type"] == "file" for area in plugin["fileareas"]]
    files = []
    for file in (file for area in areas for file in area.get("files", ())):
        path = (file.get("filepath", "/") + file["filename"]).lstrip("/")
        metadata = repr((path, file.get("filesize"), file.get("timemodified"), owner.get("attemptnumber")))
        id = int.from_bytes(hashlib.sha256(metadata.encode(errors="replace")).digest()[:5])
        files.append(RemoteFile(str(id), path, file.get("filesize") or 0, file["fileurl"]))
    return files


def get_text(owner: Json) -> str:
    """Return a submission's online text, or the feedback comment."""
    plugins = [plugin for plugin in owner.get("plugins", ()) if plugin["type"] in ("onlinetext", "comments")]
    return "".join(field["text"] for plugin in plugins for field in plugin.get("editorfields", ()))
