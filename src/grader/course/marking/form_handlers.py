"""Convert the marking forms' fields and actions into events."""

from collections.abc import Iterable, Mapping

from flask import abort
from msgspec.structs import replace

from grader.course.model.event_log import (
    AnswerVersion,
    Event,
    EventKey,
    EventLog,
    generate_id,
    split_current_and_conflicts,
)
from grader.course.model.roster import QuestionInfo
from grader.course.model.rubric import START_FULL, START_ZERO, Rubric, parse_points
from grader.errors import UsageError
from grader.lms.csv_io import parse_cell_number

_MAX_COMMENT_LENGTH = 20_000
Form = Mapping[str, str]


def require_event(events: Iterable[Event], event_id: str) -> Event:
    """Return the event in `events` that has `event_id`. Abort with 400 if there is none."""
    return next((event for event in events if event.event_id == event_id), None) or abort(400)


def get_event_as_of(event_log: EventLog, event_key: EventKey, event_id: str) -> Event:
    """Return the event that was current for `event_key` when `event_id` was the latest, or a blank event."""
    events = event_log.get_events(event_key)
    seen_count = next((index + 1 for index, event in enumerate(events) if event.event_id == event_id), 0)
    return split_current_and_conflicts(event_key, events[:seen_count])[0]


def build_mark_event(
    event_log: EventLog, mark_event: Event, event_key: EventKey, seen_event_id: str, answer_version: AnswerVersion
) -> Event:
    """Return an event that gives the mark in `mark_event` to the student of `event_key`.

    The event is flagged as conflicting if a different mark has been saved since `seen_event_id`.
    """
    current_event = event_log.get_current(event_key)
    has_seen_latest = seen_event_id == event_log.get_latest_id(event_key)
    seen_event = get_event_as_of(event_log, event_key, seen_event_id)
    has_conflicts = bool(event_log.get_conflicts(event_key))
    is_compatible = current_event.content in (mark_event.content, seen_event.content) and not has_conflicts
    return Event(
        key=event_key,
        points=mark_event.points,
        text=mark_event.text,
        items=mark_event.items,
        accepted_points=mark_event.accepted_points,
        notes=current_event.notes,
        answer_version=answer_version,
        is_conflicting=not (has_seen_latest or is_compatible),
    )


def apply_form_fields(mark_event: Event, form: Form, rubric: Rubric, question_info: QuestionInfo) -> Event:
    """Return `mark_event` with the points and comment in `form`. Typed points replace the items that have points."""
    points = parse_points(form.get("points", ""), question_info)
    items = mark_event.items if points is None else _filter_comment_items(mark_event.items, rubric)
    return replace(mark_event, points=points, text=parse_comment(form, "comment"), items=items)


def toggle_rubric_item(mark_event: Event, name: str, rubric: Rubric) -> Event:
    """Return `mark_event` with the item `name` added, or removed if it is already there.

    START_FULL and START_ZERO are never removed: each replaces all the items that have points.
    """
    item = rubric.find_item(name)
    if not item:
        raise UsageError("That rubric item has been removed. Reload the page.")
    if name in (START_FULL, START_ZERO):
        return replace(mark_event, points=None, items=(name, *_filter_comment_items(mark_event.items, rubric)))
    if name in mark_event.items:
        return replace(mark_event, items=tuple(item_name for item_name in mark_event.items if item_name != name))
    if item.points is None:
        return replace(mark_event, items=(*mark_event.items, name))
    if rubric.needs_start:
        raise UsageError("Not saved: this rubric has a deduction. First choose to start from zero or from full marks.")
    # The first item with points replaces START_FULL or START_ZERO. If the mark already has such items, its
    # START_FULL or START_ZERO is their starting point, and is retained.
    retained_items = mark_event.items
    if not rubric.list_item_points(retained_items):
        retained_items = _filter_comment_items(retained_items, rubric)
    return replace(mark_event, points=None, items=(*retained_items, name))


def parse_accepted_points(text: str) -> float:
    """Parse the sum that a button offered as extra credit. A rubric edit may have raised the real sum since."""
    accepted_points = parse_cell_number(text)
    if accepted_points is None:
        raise UsageError(f"The points to accept must be a number, not {text!r}.")
    return accepted_points


def _filter_comment_items(names: tuple[str, ...], rubric: Rubric) -> tuple[str, ...]:
    """Return the `names` of the items that have no points."""
    return tuple(item.name for item in map(rubric.find_item, names) if item and item.points is None)


def parse_rubric_item(form: Form, question_info: QuestionInfo, name: str = "") -> Event:
    """Return an event that sets the rubric item `name` from `form`, or creates an item if `name` is empty."""
    text = parse_comment(form, f"text {name}".strip())
    points = parse_points(form.get(f"worth {name}".strip(), ""), question_info, allow_negative=True)
    if not text:
        raise UsageError("A rubric item needs a comment, which the student will read.")
    return Event(key=EventKey("item", "", question_info.name, name or generate_id()), points=points, text=text)


def parse_comment(form: Form, field: str) -> str:
    text = form.get(field, "").replace("\r\n", "\n").strip()
    if len(text) > _MAX_COMMENT_LENGTH:
        raise UsageError(f"A comment can have at most {_MAX_COMMENT_LENGTH:,} characters, not {len(text):,}.")
    return text
