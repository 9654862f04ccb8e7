"""Group the equivalent answers to a question, so that each group is marked once."""

from dataclasses import dataclass, field
from typing import Literal

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.event_log import AnswerVersion, Event, EventKey
from grader.course.model.roster import StudentRecord

MarkStatus = Literal["unmarked", "marked", "changed", "conflict", "excess"]


@dataclass(frozen=True)
class StudentAnswer:
    """One student's answer to one question."""

    record: StudentRecord
    # The student's pseudonym.
    code: str
    event_key: EventKey
    # Equal for equivalent answers, and empty for a blank answer.
    similarity_key: str
    version: AnswerVersion


# The answers to one question, with the most common first and the blank ones last.
QuestionAnswers = list[StudentAnswer]


@dataclass
class AnswerGroup:
    """Equivalent answers that have the same mark."""

    status: MarkStatus
    # The current event of the first answer.
    event: Event
    # True for a single answer that a marker has removed from its group.
    is_ungrouped: bool
    answers: list[StudentAnswer] = field(default_factory=list)

    @property
    def first_answer(self) -> StudentAnswer:
        return self.answers[0]


def collect_answers_by_question(assignment: AssignmentState, codes: dict[str, str]) -> dict[str, QuestionAnswers]:
    """Return the answers that need manual review, by question name. `codes` maps student ids to pseudonyms."""
    names_by_id = {question_info.id: question_info.name for question_info in assignment.roster.questions}
    clusters_by_question: dict[str, dict[str, QuestionAnswers]] = {name: {} for name in names_by_id.values()}
    for record in sorted(assignment.roster.records, key=lambda record: codes[record.id]):
        result = assignment.get_result(record)
        if not result:
            continue
        for question in result.questions:
            if question.status == "review" and question.id in result.answers:
                name, similarity_key = names_by_id[question.id], result.answers[question.id].group_key
                answer = StudentAnswer(
                    record,
                    codes[record.id],
                    EventKey("mark", record.id, name),
                    similarity_key,
                    assignment.get_answer_version(record, name),
                )
                clusters_by_question[name].setdefault(similarity_key, []).append(answer)
    answers_by_question = {}
    for name, clusters in clusters_by_question.items():
        sorted_clusters = sorted(clusters.values(), key=lambda answers: (not answers[0].similarity_key, -len(answers)))
        if sorted_clusters:
            answers_by_question[name] = [answer for answers in sorted_clusters for answer in answers]
    return answers_by_question


def group_answers(answers: QuestionAnswers, assignment: AssignmentState) -> list[AnswerGroup]:
    """Group the equivalent `answers` that are unmarked or were marked in the same transaction.

    Answers that were marked separately stay separate, so that marking a group overwrites no other mark.
    """
    groups: dict[object, AnswerGroup] = {}
    for answer in answers:
        event, status = get_mark_status(answer, assignment)
        is_ungrouped = bool(assignment.get_setting("apart", answer.record, answer.event_key.question))
        mark_identity = None if event.is_blank else (event.transaction_id, event.content)
        conflicting_events = assignment.event_log.get_conflicts(answer.event_key) if status == "conflict" else []
        conflicts = tuple(conflict.content for conflict in conflicting_events)
        group_key = answer.code if is_ungrouped else (answer.similarity_key, status, mark_identity, conflicts)
        if group_key not in groups:
            groups[group_key] = AnswerGroup(status, event, is_ungrouped)
        groups[group_key].answers.append(answer)
    return list(groups.values())


def get_mark_status(answer: StudentAnswer, assignment: AssignmentState) -> tuple[Event, MarkStatus]:
    """Return the current event for `answer`, and the status of its mark."""
    events = assignment.event_log.get_events(answer.event_key)
    event = assignment.event_log.get_current(answer.event_key)
    if events and events[-1].is_conflicting:
        return event, "conflict"
    if event.is_blank:
        return event, "unmarked"
    question = answer.event_key.question
    has_same_digest = event.answer_version.answer_digest == answer.version.answer_digest
    if not (has_same_digest or assignment.matches_current_answer(event.answer_version, answer.record, question)):
        return event, "changed"
    if assignment.get_rubric(question).has_excess(event):
        return event, "excess"
    return event, "unmarked" if assignment.compute_mark(event).points is None else "marked"


def find_next_unmarked_group(groups: list[AnswerGroup], after_index: int) -> AnswerGroup | None:
    """Return the first group after `after_index` whose status is not "marked", wrapping around at the end."""
    rotated_groups = groups[after_index + 1 :] + groups[: after_index + 1]
    return next((group for group in rotated_groups if group.status != "marked"), None)


def count_marked_answers(groups: list[AnswerGroup]) -> tuple[int, int]:
    """Return the number of marked answers in `groups`, and the total number of answers."""
    marked_count = sum(len(group.answers) for group in groups if group.status == "marked")
    return marked_count, sum(len(group.answers) for group in groups)
