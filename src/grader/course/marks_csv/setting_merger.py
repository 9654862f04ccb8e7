"""Decide what a marks CSV row for a setting, such as an extension, adds to the event log."""

from msgspec.structs import replace

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marks_csv.reader import MarksRow
from grader.course.model.answer_version import UNKNOWN_VERSION
from grader.course.model.event_log import AnswerVersion, Event
from grader.course.model.student_settings import is_setting_applicable, normalize_setting_value


def build_setting_event(
    assignment: AssignmentState, row: MarksRow, submission_digest: str, source: str, may_replace: bool
) -> Event | None:
    """Return the event for `row`, or None if it adds nothing.

    `submission_digest` identifies the submission that the row refers to. A value that differs from the current one is a
    conflict unless `may_replace`.
    """
    event_key, record = row.event_key, assignment.records.get(row.event_key.student_id)
    current_event = assignment.event_log.get_current(event_key)
    conflicts = assignment.event_log.get_conflicts(event_key)
    event = Event(
        key=event_key,
        text=row.mark.comment,
        notes=row.notes,
        answer_version=AnswerVersion(submission_digest),
        author=row.author,
        source=source,
    )
    if row.is_unmodified and row.version.marked_version == UNKNOWN_VERSION:
        # The row is an unresolved conflict in the store that wrote it.
        return replace(event, is_conflicting=True)
    if record and not is_setting_applicable(event, record):
        is_superseded = any(
            is_setting_applicable(other_event, record) and not other_event.is_blank
            for other_event in (current_event, *conflicts)
        )
        return None if is_superseded else event
    if record and not any(is_setting_applicable(other_event, record) for other_event in (current_event, *conflicts)):
        return event
    if event.text != normalize_setting_value(event_key.kind, current_event.text):
        return replace(event, is_conflicting=not may_replace)
    is_same_submission = (
        event_key.kind == "extension" or current_event.answer_version.submission_digest == submission_digest
    )
    is_unchanged = is_same_submission and not conflicts and event.notes == current_event.notes
    return event if may_replace and not is_unchanged else None
