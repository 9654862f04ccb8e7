"""Undo a marker's last transaction, redirect to a page that shows the effect, and describe it there."""

from dataclasses import dataclass, field

from flask import Blueprint, request
from werkzeug import Response

from grader.course.marking import request_context
from grader.course.marking.descriptions import describe_event_key, describe_event_value
from grader.course.marking.rubric_views import ScoreChange, list_score_changes
from grader.course.model.event_log import Event, EventKey
from grader.course.model.roster import StudentRecord
from grader.course.model.undo import build_undo_events

blueprint = Blueprint("undo", __name__)


@dataclass
class UndoneChange:
    """One undone change. `records` has the students that it applied to, and is empty for a rubric edit."""

    subject: str
    undone_value: str
    restored_value: str
    records: list[StudentRecord] = field(default_factory=list)
    score_changes: list[ScoreChange] = field(default_factory=list)
    max_points: float = 0


@blueprint.post("/undo")
def undo_last_transaction() -> Response:
    state = request_context.get_state()
    with state.record_events(request_context.get_marker_name()) as events:
        events += build_undo_events(state.assignment.event_log, request_context.get_marker_name())
    endpoint, arguments = _find_endpoint(events[-1].key, request.form.get("back", ""))
    return request_context.redirect_to(endpoint, **arguments, undone=events[-1].undone_transaction_id)


def _find_endpoint(event_key: EventKey, previous_path: str) -> tuple[str, dict[str, str]]:
    """Return the endpoint and URL arguments of a page that shows `event_key`, preferably of `previous_path`'s type."""
    state = request_context.get_state()
    question = event_key.name if event_key.kind == "apart" else event_key.question
    answer_codes = [answer.code for answer in state.answers_by_question.get(question, ())]
    code = state.student_codes.get(event_key.student_id)
    if event_key.kind in ("item", "start") and answer_codes:
        code = next((code for code in answer_codes if code in previous_path), answer_codes[0])
        return "rubrics.show_rubric", {"question": question, "code": code}
    if not code:
        return "home.show_index", {}
    if code in answer_codes and "/student/" not in previous_path:
        return "answers.show_answer", {"question": question, "code": code}
    return "students.show_student", {"code": code, "named": "named" if previous_path.endswith("/named") else ""}


def list_undone_changes(transaction_id: str) -> list[UndoneChange]:
    """Return the changes made by undoing `transaction_id`, or an empty list if it has not been undone."""
    assignment = request_context.get_state().assignment
    restored_events = {
        event.key: event
        for event in assignment.event_log.events
        if event.undone_transaction_id == transaction_id and not event.is_conflicting
    }
    changes: dict[tuple[str, str, str], UndoneChange] = {}
    for event in assignment.event_log.events:
        if event.transaction_id != transaction_id or event.key not in restored_events:
            continue
        description = (
            describe_event_key(event.key),
            describe_event_value(assignment, event),
            describe_event_value(assignment, restored_events[event.key]),
        )
        change = changes.setdefault(description, UndoneChange(*description))
        if record := assignment.records.get(event.key.student_id):
            change.records.append(record)
        elif not event.key.student_id:
            change.score_changes = _list_restored_scores(event)
            change.max_points = assignment.get_rubric(event.key.question).max_points
    return list(changes.values())


def _list_restored_scores(undone_edit: Event) -> list[ScoreChange]:
    assignment, question = request_context.get_state().assignment, undone_edit.key.question
    rubric = assignment.get_rubric(question)
    return list_score_changes(assignment, question, rubric.apply_edit(undone_edit), rubric)
