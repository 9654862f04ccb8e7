"""Waive the late penalty of every student whose submission time is unknown."""

from grader.course.grades.assignment_state import AssignmentState
from grader.course.grades.issues import describe_unknown_lateness
from grader.course.model.event_log import AnswerVersion, Event, EventKey


def make_waivers(assignment: AssignmentState, author: str) -> list[Event]:
    """Return a dismissal event by `author` for each open issue of unknown lateness."""
    waivers = []
    for record in assignment.roster.records:
        issue = describe_unknown_lateness(record)
        if assignment.get_lateness(record).is_unknown and not assignment.get_setting("dismissed", record, issue.id):
            event_key = EventKey("dismissed", record.id, name=issue.id)
            waivers.append(
                Event(
                    key=event_key,
                    text=issue.message,
                    answer_version=AnswerVersion(record.submission_digest),
                    author=author,
                )
            )
    return waivers
