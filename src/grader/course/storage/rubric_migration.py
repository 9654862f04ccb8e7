"""Migrate results.db to version 3: record in each mark what version 2 inferred from its rubric items' signs."""

import contextlib
import sqlite3

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from grader.course.model.event_log import Event, EventLog
from grader.course.model.roster import QuestionInfo
from grader.course.model.rubric import START_FULL, START_ZERO, Rubric


class _StoredRoster(Struct):
    questions: list[QuestionInfo] = field(name="headings")


def migrate_rubric_marks(db: sqlite3.Connection) -> None:
    """Rewrite marks in place, so that their points, their event ids and the undo order are unchanged."""
    events: dict[int, Event] = {}
    for row_number, encoded_event in db.execute("SELECT number, entry FROM history ORDER BY number"):
        with contextlib.suppress(msgspec.DecodeError, TypeError, UnicodeDecodeError):  # Leave a corrupt row unchanged.
            events[row_number] = msgspec.json.decode(encoded_event, type=Event)
    event_log, questions_by_name = EventLog(events.values()), _read_questions(db)
    question_names = {event.key.question for event in events.values() if event.items}
    rubrics = {
        name: Rubric(questions_by_name.get(name, QuestionInfo("", name, 0)), event_log) for name in question_names
    }
    for row_number, event in events.items():
        if event.items and event.points is None:
            migrated_event = _migrate_mark(event, rubrics[event.key.question])
            db.execute(
                "UPDATE history SET entry = ? WHERE number = ?", (msgspec.json.encode(migrated_event), row_number)
            )


def _read_questions(db: sqlite3.Connection) -> dict[str, QuestionInfo]:
    row = db.execute("SELECT value FROM about WHERE name = 'roll'").fetchone()
    try:
        return {
            question_info.name: question_info
            for question_info in msgspec.json.decode(row[0], type=_StoredRoster).questions
        }
    except (msgspec.DecodeError, TypeError):
        return {}


def _migrate_mark(event: Event, rubric: Rubric) -> Event:
    """Return `event` with the starting point and the accepted excess that preserve its version 2 points.

    Version 2 started from full marks if every item was negative, and allowed any sum above the maximum.
    """
    item_points = rubric.list_item_points(event.items)
    if item_points and {START_FULL, START_ZERO}.isdisjoint(event.items):
        start = START_FULL if all(points < 0 for points in item_points) else START_ZERO
        if start != rubric.effective_start:
            event = replace(event, items=(start, *event.items))
    return rubric.accept_excess(event)
