"""Describe an event to a marker, in a student's history or an undo notice."""

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.event_log import Event, EventKey
from grader.course.model.rubric import START_LABELS, Mark
from grader.report.text import format_points


def describe_event_key(event_key: EventKey) -> str:
    subjects = {
        "mark": event_key.question,
        "item": f"Rubric item of {event_key.question}",
        "start": f"Starting point of {event_key.question}",
        "apart": event_key.name,
    }
    return subjects.get(event_key.kind, event_key.kind.capitalize())


def describe_event_value(assignment: AssignmentState, event: Event) -> str:
    kind = event.key.kind
    if kind == "apart":
        return "out of its group" if event.text else "in its group"
    if kind == "item" and event.is_blank:
        # A blank event restores the author's version of the item, if there is one.
        original_item = assignment.get_rubric(event.key.question).find_item(event.key.name)
        if original_item:
            return str(Mark(original_item.points, original_item.text))
    if kind == "start":
        return START_LABELS[event.text or assignment.get_rubric(event.key.question).effective_start]
    if event.is_blank:
        return "no mark" if kind == "mark" else "none"
    if kind == "mark":
        accepted_text = f", accepted up to {format_points(event.accepted_points)}" if event.accepted_points else ""
        return f"{assignment.compute_mark(event)}{accepted_text}"
    if kind == "item":
        return str(Mark(event.points, event.text))
    return event.text
