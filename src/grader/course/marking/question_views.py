"""Views for marking one question across the class."""

import json
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from flask import Blueprint, abort, request
from msgspec.structs import replace
from werkzeug import Response

from grader.course.marking import form_handlers, request_context
from grader.course.marking.answer_groups import (
    AnswerGroup,
    count_marked_answers,
    find_next_unmarked_group,
    group_answers,
)
from grader.course.model.event_log import AnswerVersion, Event, EventKey
from grader.course.model.roster import QuestionInfo
from grader.course.model.rubric import START_FULL, START_ZERO
from grader.report import code_listing
from grader.result import Result

blueprint = Blueprint("answers", __name__)


class _SeenVersion(NamedTuple):
    """The state of one group member when the page was rendered. The form posts it back, to detect conflicts."""

    code: str
    latest_event_id: str
    submission_digest: str
    answer_digest: str


@dataclass(frozen=True)
class AnswerDisplay:
    """The text and cells that the page shows for a student's answer or the model answer."""

    text: str
    blocks: list[code_listing.ListingBlock]
    # The number of text cells in the submission that belong to no answer.
    other_text_count: int = 0


@blueprint.get("/question/<question>")
def start_marking(question: str) -> Response:
    """Redirect to the first unmarked group of `question`, or to its first group if all are marked."""
    groups = _get_groups(question)
    group = find_next_unmarked_group(groups, after_index=-1) or groups[0]
    return _redirect_to_answer(question, group.first_answer.code)


@blueprint.get("/question/<question>/<code>")
def show_answer(question: str, code: str) -> bytes | Response:
    assignment, groups = request_context.get_state().assignment, _get_groups(question)
    group_index = _find_group_index(groups, code)
    if group_index is None:
        return request_context.redirect_to(".start_marking", question=question)
    question_info = request_context.require_question(question)
    group = groups[group_index]
    answer = next(member for member in group.answers if member.code == code)
    seen_versions = [
        _SeenVersion(
            member.code,
            assignment.event_log.get_latest_id(member.event_key),
            member.version.submission_digest,
            member.version.answer_digest,
        )
        for member in group.answers
    ]
    # An unmarked group is offered the mark of the first marked group with the same answer.
    similar_events = [
        other.event
        for other in groups
        if group.status == "unmarked"
        and other.status == "marked"
        and other.first_answer.similarity_key == answer.similarity_key
    ]
    conflicts = assignment.event_log.get_conflicts(answer.event_key)
    marked_count, answer_count = count_marked_answers(groups)
    result_key, solution_key = assignment.get_result_key(answer.record), assignment.roster.solution_key
    return request_context.render_page(
        "answer.html",
        question_info=question_info,
        group=group,
        answer=answer,
        group_index=group_index,
        groups=groups,
        marked_count=marked_count,
        answer_count=answer_count,
        student_display=_build_answer_display(assignment.get_result(answer.record), result_key, question_info.id),
        model_display=_build_answer_display(assignment.results.get(solution_key), solution_key, question_info.id),
        rubric=assignment.get_rubric(question),
        mark=assignment.compute_mark(group.event),
        conflicting_marks=[(event, assignment.compute_mark(event)) for event in conflicts],
        similar_marks=[(event, assignment.compute_mark(event)) for event in similar_events[:1]],
        seen_versions_json=json.dumps(seen_versions, separators=(",", ":")),
    )


@blueprint.post("/question/<question>/<code>")
def save_mark(question: str, code: str) -> Response:
    """Apply the form's action to every member of the displayed group, and redirect to the next page to show."""
    state, form = request_context.get_state(), request.form
    question_info = request_context.require_question(question)
    seen_versions = msgspec.json.decode(form["seen"], type=list[_SeenVersion])
    action, _, argument = form["do"].partition(" ")
    with state.record_events(request_context.get_marker_name()) as events:
        event_log = state.assignment.event_log
        event_keys = {
            seen.code: EventKey("mark", request_context.require_student(seen.code).id, question)
            for seen in seen_versions
        }
        seen_event_id = next((seen.latest_event_id for seen in seen_versions if seen.code == code), None) or abort(400)
        previous_event = form_handlers.get_event_as_of(event_log, event_keys[code], seen_event_id)
        # A mark for an earlier version of the answer carries over only through the "adopt" action.
        if "afresh" in form:
            previous_event = Event(key=previous_event.key)
        new_event, item_events = _apply_action(action, argument, previous_event, question_info)
        events += item_events
        if new_event.content != previous_event.content or action not in ("save", "next", "go"):
            for seen in seen_versions:
                version = AnswerVersion(seen.submission_digest, seen.answer_digest)
                event_key = event_keys[seen.code]
                mark_event = form_handlers.build_mark_event(
                    event_log, new_event, event_key, seen.latest_event_id, version
                )
                events.append(mark_event)
    if action == "go":
        return _redirect_to_answer(question, argument)
    should_advance = action in ("next", "adopt", "accept") or argument in (START_FULL, START_ZERO)
    # Newly typed points above the maximum may be a typo, so the page stays on the answer to show them.
    is_new_extra_credit = new_event.points != previous_event.points and (new_event.points or 0) > question_info.points
    has_conflict = any(event.is_conflicting for event in events)
    if not should_advance or (is_new_extra_credit and action == "next") or has_conflict:
        return _redirect_to_answer(question, code)
    groups = _get_groups(question)
    next_group = find_next_unmarked_group(groups, _find_group_index(groups, code) or 0)
    if not next_group:
        return request_context.redirect_to("home.show_index")
    return _redirect_to_answer(question, next_group.first_answer.code)


def _apply_action(
    action: str, argument: str, previous_event: Event, question_info: QuestionInfo
) -> tuple[Event, list[Event]]:
    """Return `previous_event` with the form's fields and `action` applied, and the event of any new rubric item."""
    assignment = request_context.get_state().assignment
    rubric = assignment.get_rubric(previous_event.key.question)
    mark_event = form_handlers.apply_form_fields(previous_event, request.form, rubric, question_info)
    if action == "add":
        item_event = form_handlers.parse_rubric_item(request.form, question_info)
        mark_event = form_handlers.toggle_rubric_item(mark_event, item_event.key.name, rubric.apply_edit(item_event))
        return mark_event, [item_event]
    if action == "toggle":
        mark_event = form_handlers.toggle_rubric_item(mark_event, argument, rubric)
    elif action == "adopt":
        mark_event = form_handlers.require_event(assignment.event_log.events, argument)
    elif action == "accept":
        mark_event = replace(mark_event, accepted_points=form_handlers.parse_accepted_points(argument))
    elif action == "clear":
        mark_event = Event(key=previous_event.key)
    return mark_event, []


@blueprint.get("/question/<question>/<code>/group")
def show_group(question: str, code: str) -> bytes:
    groups, assignment = _get_groups(question), request_context.get_state().assignment
    group = groups[_find_group_index(groups, code) or 0]
    question_id = request_context.require_question(question).id
    results = [assignment.get_result(answer.record) for answer in group.answers]
    summaries = [result.answers[question_id].summary if result else "" for result in results]
    members = zip(group.answers, summaries, strict=True)
    return request_context.render_page("group.html", question=question, code=code, members=members)


@blueprint.post("/question/<question>/<code>/apart")
def set_ungrouped(question: str, code: str) -> Response:
    """Remove the answer of student `code` from its group, or return it to the group if the `apart` field is empty."""
    record = request_context.require_student(code)
    with request_context.get_state().record_events(request_context.get_marker_name()) as events:
        event_key = EventKey("apart", record.id, name=question)
        version = AnswerVersion(record.submission_digest)
        events.append(Event(key=event_key, text=request.form["apart"][:3], answer_version=version))
    return _redirect_to_answer(question, code)


def _redirect_to_answer(question: str, code: str) -> Response:
    return request_context.redirect_to(".show_answer", question=question, code=code)


def _get_groups(question: str) -> list[AnswerGroup]:
    state = request_context.get_state()
    if question not in state.answers_by_question:
        abort(404, f"No answer to question {question!r} needs manual review.")
    return group_answers(state.answers_by_question[question], state.assignment)


def _find_group_index(groups: list[AnswerGroup], code: str) -> int | None:
    for index, group in enumerate(groups):
        if any(answer.code == code for answer in group.answers):
            return index
    return None


def _build_answer_display(result: Result | None, result_key: str, question_id: str) -> AnswerDisplay | None:
    """Return the answer to `question_id` in `result`, or None if it is missing or blank."""
    if not result or question_id not in result.answers:
        return None
    answer = result.answers[question_id]
    full_result = request_context.get_state().store.load_full_result(result, result_key)
    if not answer.group_key:
        answer_text = next(question.answer for question in result.questions if question.id == question_id)
        return AnswerDisplay(answer_text, []) if answer_text else None
    partial_result = replace(
        full_result,
        listings=tuple(listing for index, listing in enumerate(full_result.listings) if index in answer.cells),
        texts=tuple(text for index, text in enumerate(full_result.texts) if index in answer.texts),
        findings=(),
        notebook=True,
    )
    answer_text_indexes = {index for other_answer in result.answers.values() for index in other_answer.texts}
    other_text_count = len(full_result.texts) - len(answer_text_indexes)
    return AnswerDisplay(answer.text, code_listing.build_listing_blocks(partial_result), other_text_count)
