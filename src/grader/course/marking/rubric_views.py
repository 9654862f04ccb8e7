"""Views for editing a question's rubric. An edit that changes a score is saved only from its preview."""

from dataclasses import dataclass

from flask import Blueprint, abort, request
from werkzeug import Response

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marking import form_handlers, request_context
from grader.course.model.answer_version import compute_repr_digest
from grader.course.model.event_log import Event, EventKey
from grader.course.model.roster import StudentRecord
from grader.course.model.rubric import START_LABELS, Rubric
from grader.errors import UsageError

blueprint = Blueprint("rubrics", __name__)


@dataclass(frozen=True)
class ScoreChange:
    """The effect of a rubric edit on one student's points. None means unmarked."""

    record: StudentRecord
    old_points: float | None
    new_points: float | None
    has_excess: bool


def list_score_changes(
    assignment: AssignmentState, question: str, old_rubric: Rubric, new_rubric: Rubric
) -> list[ScoreChange]:
    """Return the students whose points for `question` differ between `old_rubric` and `new_rubric`."""
    score_changes = []
    for record in assignment.roster.records:
        event = assignment.event_log.get_current(EventKey("mark", record.id, question))
        old_points, new_points = old_rubric.compute_mark(event).points, new_rubric.compute_mark(event).points
        if old_points != new_points:
            score_changes.append(ScoreChange(record, old_points, new_points, new_rubric.has_excess(event)))
    # Sort by code, because roster order would reveal hidden names.
    codes = request_context.get_state().student_codes
    return sorted(score_changes, key=lambda change: codes[change.record.id])


@blueprint.get("/question/<question>/<code>/rubric")
def show_rubric(question: str, code: str) -> bytes:
    assignment = request_context.get_state().assignment
    rubric = assignment.get_rubric(request_context.require_question(question).name)
    items = [item for item in rubric.items.values() if item.text]
    return request_context.render_page(
        "rubric.html",
        question=question,
        code=code,
        rubric=rubric,
        items=items,
        used_item_names=_list_used_items(question),
        latest_event_ids={
            item.name: assignment.event_log.get_latest_id(EventKey("item", "", question, item.name)) for item in items
        },
    )


@blueprint.get("/question/<question>/<code>/rubric/preview")
def preview_edit(question: str, code: str) -> bytes:
    event = _parse_edit(question, request.args)
    score_changes = _evaluate_edit(event)
    return request_context.render_page(
        "preview.html",
        question=question,
        code=code,
        current_url=request.full_path,
        event=event,
        rubric=request_context.get_state().assignment.get_rubric(question),
        score_changes=score_changes,
        fields=request.args.to_dict() | {"previewed": _hash_score_changes(score_changes)},
    )


@blueprint.post("/question/<question>/<code>/rubric")
def save_edit(question: str, code: str) -> Response:
    """Save the edit in the form, or redirect to its preview if it changes scores that the marker has not seen."""
    state, form = request_context.get_state(), request.form
    with state.record_events(request_context.get_marker_name()) as events:
        event = _parse_edit(question, form)
        score_changes = _evaluate_edit(event)
        if score_changes and form.get("previewed") != _hash_score_changes(score_changes):
            field_names = ["start", "item", "stamp", "back", f"text {event.key.name}", f"worth {event.key.name}"]
            fields = {name: form[name] for name in field_names if name in form}
            return request_context.redirect_to(".preview_edit", question=question, code=code, **fields)
        if event.content != state.assignment.event_log.get_current(event.key).content:
            events.append(event)
    return request_context.redirect_back()


def _parse_edit(question: str, form: form_handlers.Form) -> Event:
    """Return the event for the edit in `form`: a starting point, a changed item or a removed item."""
    question_info = request_context.require_question(question)
    event_log = request_context.get_state().assignment.event_log
    if "start" in form:
        if form["start"] not in START_LABELS:
            abort(400)
        return Event(key=EventKey("start", "", question), text=form["start"])
    event_key = EventKey("item", "", question, form["item"])
    if form["stamp"] != event_log.get_latest_id(event_key):
        author = event_log.get_current(event_key).author
        raise UsageError(f"{author} has just changed this item. Open the rubric again to see how.")
    if "remove" not in form:
        return form_handlers.parse_rubric_item(form, question_info, event_key.name)
    if event_key.name in _list_used_items(question):
        raise UsageError("An item cannot be removed while a mark has it.")
    return Event(key=event_key)


def _evaluate_edit(event: Event) -> list[ScoreChange]:
    """Return the score changes that saving the rubric edit `event` would cause."""
    assignment, question = request_context.get_state().assignment, event.key.question
    rubric = assignment.get_rubric(question)
    return list_score_changes(assignment, question, rubric, rubric.apply_edit(event))


def _hash_score_changes(score_changes: list[ScoreChange]) -> str:
    return compute_repr_digest([(change.record.id, change.old_points, change.new_points) for change in score_changes])


def _list_used_items(question: str) -> list[str]:
    """Return each item's name once for each mark that has it."""
    event_log = request_context.get_state().assignment.event_log
    return [
        name
        for student_id in event_log.student_ids
        for name in event_log.get_current(EventKey("mark", student_id, question)).items
    ]
