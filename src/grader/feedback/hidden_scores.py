"""Merge the hidden checks' points into the question results, without revealing anything else about the checks."""

from collections.abc import Collection

from msgspec.structs import replace

from grader.checks.check import Check
from grader.result import QuestionResult

# This names no function, since the process that reported the name had seen the hidden test.
_REVIEW_REASON = "A hidden test passes, but the submission replaces a built-in or a library function that it may use."


def get_hidden_question_id(check: Check, check_number: int) -> str:
    """Return the id to show for the hidden `check`. Only a test cell keeps its own, which the handout already shows."""
    return check.id if check.options.test_cell else f"hidden_{check_number}"


def merge_hidden_scores(
    public_questions: list[QuestionResult],
    hidden_checks: list[Check],
    score_fractions: list[float],
    review_ids: Collection[str],
) -> tuple[list[QuestionResult], tuple[str, ...]]:
    """Return the public and hidden questions' results, and the ids of the questions that fail only a hidden check.

    The checks in `review_ids` send their question to manual review.
    """
    questions = {question.id: question for question in public_questions}
    failed_ids = []
    for check_number, (check, score_fraction) in enumerate(zip(hidden_checks, score_fractions, strict=True), 1):
        question_id = check.options.part_of or get_hidden_question_id(check, check_number)
        title = check.title if check.options.test_cell else "A hidden check"
        question = questions.get(question_id) or QuestionResult(
            id=question_id, title=title, status="passed", score=0, max_score=0, hidden=True
        )
        if check.id in review_ids and question.status == "passed":
            question = replace(question, status="review", score=0, answer=_REVIEW_REASON)
            score_fraction = 0
        if score_fraction < 1 and question.status == "passed":
            failed_ids.append(question_id)
        questions[question_id] = _add_hidden_score(question, check.options.points, score_fraction)
    return list(questions.values()), tuple(failed_ids)


def _add_hidden_score(question: QuestionResult, points: float, score_fraction: float) -> QuestionResult:
    """Add a hidden check's score to `question`. If `points` is 0, scale the question's score by `score_fraction`."""
    score = question.score + points * score_fraction if points else question.score * score_fraction
    status = "failed" if score_fraction < 1 and question.status == "passed" else question.status
    return replace(question, score=round(score, 4), max_score=question.max_score + points, status=status)
