"""Hold the inputs of grade calculation: the results, the event log and the late policy."""

from functools import cached_property

import msgspec

from grader.course.model.answer_version import compute_answer_version, matches_answer_version
from grader.course.model.event_log import AnswerVersion, Event, EventKey, EventKind, EventLog
from grader.course.model.late_policy import LatePolicy
from grader.course.model.lateness import Lateness, compute_lateness, group_extensions_by_student, parse_time
from grader.course.model.roster import NO_SELECTED_FILE, QuestionInfo, Roster, StudentRecord
from grader.course.model.rubric import Mark, Rubric, index_questions
from grader.course.model.student_settings import is_setting_applicable
from grader.course.storage.database import Store
from grader.errors import MachineError, UsageError
from grader.lms.gradebook import Gradebook, parse_gradebook
from grader.result import Result, make_ungraded_result


class AssignmentState:
    """An in-memory snapshot of one assignment. A `question` parameter is a `QuestionInfo.name`."""

    def __init__(
        self, roster: Roster, results: dict[str, Result], event_log: EventLog, policy: LatePolicy | None
    ) -> None:
        self.roster, self.event_log, self.policy = roster, event_log, policy
        self.results = results | roster.failures
        self.records = {record.id: record for record in roster.records}
        self.questions = index_questions(roster.questions)
        self.extensions, self.unknown_extension_ids = (
            group_extensions_by_student(policy, roster.records) if policy else ({}, [])
        )
        self.run_id: str | None = None
        self._rubrics: dict[str, Rubric] = {}

    @staticmethod
    def from_store(store: Store) -> "AssignmentState":
        """Load a consistent snapshot from `store`. Raise UsageError if it has no roster."""
        with store.begin_transaction(is_write=False):
            roster = store.load_roster()
            if not roster:
                raise UsageError(f"Run `grader batch` into {store.directory} once more first. Its marks are kept.")
            assignment = AssignmentState(
                roster, store.load_results(), EventLog(store.load_events()), load_stored_policy(store)
            )
            assignment.run_id = store.get_metadata("run")
        return assignment

    @property
    def revision(self) -> str:
        """Return the value that `Store.get_revision` had when this state was current."""
        return f"{self.run_id}-{len(self.event_log.events)}"

    def add_events(self, events: list[Event]) -> None:
        self.event_log.append_events(events)
        if any(event.key.kind in ("item", "start") for event in events):
            self._rubrics.clear()

    def load_new_events(self, store: Store) -> None:
        """Add the events that have been appended to `store` since this state was loaded."""
        self.add_events(store.load_events(offset=len(self.event_log.events)))

    @cached_property
    def gradebook(self) -> Gradebook | None:
        return parse_gradebook(self.roster.gradebook_export) if self.roster.gradebook_export else None

    def get_setting(self, kind: EventKind, record: StudentRecord, name: str = "") -> str:
        """Return the value of a setting of `record`, or "" if it is unset or was for an earlier submission."""
        event = self.event_log.get_current(EventKey(kind, record.id, name=name))
        return event.text if is_setting_applicable(event, record) else ""

    def get_lateness(self, record: StudentRecord) -> Lateness:
        """Return how late `record` is under the policy, including manually entered extensions and times."""
        if not self.policy:
            return Lateness()
        manual_extension = parse_time(self.event_log.get_current(EventKey("extension", record.id)).text)
        extensions = [*self.extensions.get(record.id, ()), *filter(None, [manual_extension])]
        return compute_lateness(self.policy, record, self.get_setting("handed in", record), extensions)

    def get_result_key(self, record: StudentRecord) -> str:
        return record.result_keys.get(self._get_selected_file(record), "")

    def _get_selected_file(self, record: StudentRecord) -> str:
        selected_file = self.get_setting("pick", record) if len(record.result_keys) > 1 else NO_SELECTED_FILE
        return selected_file if selected_file in record.result_keys else NO_SELECTED_FILE

    def get_result(self, record: StudentRecord) -> Result | None:
        """Return the automatic result of `record`, without marks, or None if there is no upload."""
        if record.upload_id is None:
            return None
        return self.results.get(self.get_result_key(record)) or make_ungraded_result(
            "", self.roster.exercise_id, MachineError("Its stored result is damaged. Run the batch again.")
        )

    def get_answer_version(self, record: StudentRecord, question: str) -> AnswerVersion:
        selected_file, question_id = self._get_selected_file(record), self.questions[question].id
        return compute_answer_version(record.submission_digest, selected_file, self.get_result(record), question_id)

    def needs_manual_review(self, record: StudentRecord, question: str) -> bool:
        result, question_id = self.get_result(record), self.questions[question].id
        question_results = result.questions if result else ()
        return any(scored.id == question_id and scored.status == "review" for scored in question_results)

    def matches_current_answer(self, marked_version: AnswerVersion, record: StudentRecord, question: str) -> bool:
        """Return whether a mark given for `marked_version` still applies to the student's answer."""
        current_version = self.get_answer_version(record, question)
        needs_manual_review = self.needs_manual_review(record, question)
        return matches_answer_version(marked_version, current_version, question, needs_manual_review)

    def get_rubric(self, question: str) -> Rubric:
        if question not in self._rubrics:
            question_info = self.questions.get(question, QuestionInfo("", question, 0))
            self._rubrics[question] = Rubric(question_info, self.event_log)
        return self._rubrics[question]

    def compute_mark(self, event: Event) -> Mark:
        return self.get_rubric(event.key.question).compute_mark(event)


def load_stored_policy(store: Store) -> LatePolicy | None:
    encoded_policy = store.get_metadata("policy")
    try:
        return msgspec.json.decode(encoded_policy, type=LatePolicy) if encoded_policy else None
    except msgspec.DecodeError as error:
        raise UsageError("The stored late policy is damaged. Run the batch with --policy again.") from error
