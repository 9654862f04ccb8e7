"""Identify the answer that a mark was given for, and detect when it has changed."""

import hashlib

from grader.course.model.event_log import EXTRA_CREDIT_QUESTION, AnswerVersion
from grader.result import Result

UNKNOWN_VERSION = AnswerVersion("0", "0")  # matches no answer


def compute_repr_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def compute_answer_version(
    submission_digest: str, selected_file: str, result: Result | None, question_id: str
) -> AnswerVersion:
    """Return the version of the answer to `question_id`, which is "" for the total. `result` is without marks."""
    selection_digest = submission_digest
    if selected_file:
        selection_digest += compute_repr_digest(selected_file)[:4]
    if not result or not result.answers:
        return AnswerVersion(selection_digest, compute_repr_digest(selection_digest))
    if not question_id:
        scores = [question.score for question in result.questions]
        return AnswerVersion(selection_digest, compute_repr_digest(selection_digest, scores))
    answer = result.answers.get(question_id)
    return AnswerVersion(selection_digest, answer.digest if answer else "")


def matches_answer_version(
    marked_version: AnswerVersion, current_version: AnswerVersion, question: str, needs_manual_review: bool
) -> bool:
    """Return whether a mark given for `marked_version` applies to `current_version`. Extra credit always does."""
    if question == EXTRA_CREDIT_QUESTION:
        return True
    marked_digest, current_digest = marked_version.submission_digest, current_version.submission_digest
    if not marked_version.answer_digest:  # A version 1 mark identifies only the submission.
        return bool(marked_digest) == bool(current_digest) and current_digest.startswith(marked_digest)
    if marked_version.answer_digest == current_version.answer_digest:
        return True
    # An unchanged submission may plot or print slightly differently when it is run again.
    return needs_manual_review and bool(current_digest) and marked_digest == current_digest
