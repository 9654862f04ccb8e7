"""The append-only log of marks, rubric edits and student settings.

A key's current value is its latest event that is not conflicting. Any later events are its conflicts.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

EventKind = Literal[
    "mark",  # points, text and items for a student's question, TOTAL_QUESTION or EXTRA_CREDIT_QUESTION
    "item",  # points and text of a question's rubric item
    "start",  # text: the starting point that a question's rubric items are added to
    "apart",  # a student's answer is excluded from its answer group
    "pick",  # text: the student's selected file
    "extension",  # text: a student's own deadline
    "handed in",  # text: a manually entered submission time
    "dismissed",  # text: the message of a dismissed issue
]
TOTAL_QUESTION, EXTRA_CREDIT_QUESTION = "total", "extra credit"
NO_EVENT_ID = "0"


class EventKey(NamedTuple):
    """The mark, rubric entry or setting that an event changes."""

    kind: EventKind
    student_id: str = ""
    question: str = ""
    name: str = ""  # a rubric item's name or an issue's id


class AnswerVersion(Struct, frozen=True):
    """Digests of the submission and the answer that the marker saw."""

    submission_digest: str = field(default="", name="work")
    answer_digest: str = field(default="", name="answer")  # empty in a mark from version 1


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One change to the value of `key`."""

    key: EventKey = field(name="topic")
    points: float | None = None
    text: str = ""
    items: tuple[str, ...] = ()  # the names of the selected rubric items
    accepted_points: float = 0  # a sum of items above the maximum, which a marker has accepted as extra credit
    notes: dict[str, str] = {}  # the cells of user-added columns in a marks CSV
    answer_version: AnswerVersion = field(default=AnswerVersion(), name="basis")
    author: str = field(default="", name="who")
    created_at: datetime | None = field(default=None, name="when")
    source: str = field(default="", name="way")  # "page", "sheet" (marks.csv) or "--marks PATH"
    event_id: str = field(default="", name="stamp")
    transaction_id: str = field(default="", name="step")  # shared by the events of one user action
    undone_transaction_id: str = field(default="", name="undoes")  # the transaction that this event undoes
    is_conflicting: bool = field(default=False, name="disputes")  # the author had not seen the current event
    is_corrupt: bool = field(default=False, name="damaged")  # a placeholder for an undecodable database row

    @property
    def content(self) -> tuple[float | None, str, tuple[str, ...]]:
        return self.points, self.text, self.items

    @property
    def is_blank(self) -> bool:
        return self.points is None and not self.text and not self.items


class EventLog:
    """Events in order of arrival, indexed by key and by student."""

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events: list[Event] = []
        self._events_by_key: dict[EventKey, list[Event]] = {}
        self._keys_by_student: defaultdict[str, list[EventKey]] = defaultdict(list)
        self.append_events(events)

    def append_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.key not in self._events_by_key:
                self._keys_by_student[event.key.student_id].append(event.key)
            self._events_by_key.setdefault(event.key, []).append(event)
            self.events.append(event)

    @property
    def student_ids(self) -> set[str]:
        return self._keys_by_student.keys() - {""}

    def list_keys(self, kind: EventKind, student_id: str = "") -> list[EventKey]:
        return [event_key for event_key in self._keys_by_student.get(student_id, ()) if event_key.kind == kind]

    def get_events(self, event_key: EventKey) -> list[Event]:
        return self._events_by_key.get(event_key, [])

    def get_latest_id(self, event_key: EventKey) -> str:
        """Return the id of the latest event for `event_key`, conflicting or not, or NO_EVENT_ID."""
        events = self.get_events(event_key)
        return events[-1].event_id if events else NO_EVENT_ID

    def get_current(self, event_key: EventKey) -> Event:
        """Return the current event for `event_key`, or a blank event if there is none."""
        return split_current_and_conflicts(event_key, self.get_events(event_key))[0]

    def get_conflicts(self, event_key: EventKey) -> list[Event]:
        return split_current_and_conflicts(event_key, self.get_events(event_key))[1]


def split_current_and_conflicts(event_key: EventKey, events: list[Event]) -> tuple[Event, list[Event]]:
    """Return the last non-conflicting event in `events` (or a blank one), and the events after it."""
    for index in reversed(range(len(events))):
        if not events[index].is_conflicting:
            return events[index], events[index + 1 :]
    return Event(key=event_key), events


def assign_transaction(events: Iterable[Event]) -> list[Event]:
    """Return copies of `events` with new event ids, and a shared transaction id and creation time."""
    transaction_id, now = generate_id(), datetime.now(UTC)
    return [replace(event, event_id=generate_id(), transaction_id=transaction_id, created_at=now) for event in events]


def generate_id() -> str:
    return secrets.token_hex(5)
