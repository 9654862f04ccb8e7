"""The server state that all markers share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marking.answer_groups import collect_answers_by_question
from grader.course.model.answer_version import compute_repr_digest
from grader.course.model.event_log import Event, assign_transaction, generate_id
from grader.course.storage.database import Store


class MarkingState:
    """An open store, and a cache of its contents. A request must hold `lock` while it uses either."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.lock = threading.Lock()
        if not store.get_metadata("salt"):
            store.set_metadata("salt", generate_id())
        self._load_assignment()

    def _load_assignment(self) -> None:
        self.assignment = AssignmentState.from_store(self.store)
        salt = self.store.get_metadata("salt")
        records = self.assignment.roster.records
        # A code is a student's pseudonym in URLs and on the page. Sorting by code shuffles the class.
        self.student_codes = {record.id: compute_repr_digest(salt, record.id) for record in records}
        self.records_by_code = {self.student_codes[record.id]: record for record in records}
        self.answers_by_question = collect_answers_by_question(self.assignment, self.student_codes)

    def refresh_assignment(self) -> None:
        """Load any changes to the store, which `grader batch` or another `grader mark` may also write to."""
        known_count = len(self.assignment.event_log.events)
        self.assignment.load_new_events(self.store)
        has_new_selection = any(event.key.kind == "pick" for event in self.assignment.event_log.events[known_count:])
        if has_new_selection or self.store.get_metadata("run") != self.assignment.run_id:
            self._load_assignment()

    @contextmanager
    def record_events(self, author: str) -> Iterator[list[Event]]:
        """Yield a list, and save the events that the block appends to it as one transaction by `author`.

        The block runs inside a write transaction, so the state that it reads cannot change before the save.
        """
        events: list[Event] = []
        with self.store.begin_transaction():
            self.refresh_assignment()
            yield events
            authored_events = (replace(event, author=author, source="page") for event in events)
            self.store.append_events(assign_transaction(authored_events))
        self.refresh_assignment()
