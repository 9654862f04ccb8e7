"""Compute the scores and feedback text that all CI result formats share."""

from msgspec.structs import replace

from grader.report import text
from grader.result import QuestionResult, Result

# Keeps a result well under the lowest platform limit: about 100,000 characters on Gradescope.
_MAX_TEXT_LENGTH = 60_000
_MANUAL_REVIEW_MESSAGE = "A person marks this question, so it is not part of the automatic score."


def sum_automatic_points(result: Result) -> tuple[float, float]:
    """Return the total score and the total maximum of the questions that are not marked manually."""
    questions = [question for question in result.questions if not question.manual]
    score = sum(question.score for question in questions)
    max_score = sum(question.max_score for question in questions)
    return round(score, 4), round(max_score, 4)


def compute_pass_fraction(result: Result) -> float:
    """Return the fraction of automatic questions that passed, which replaces the score if all are worth 0."""
    pass_flags = [question.status == "passed" for question in result.questions if not question.manual]
    if pass_flags:
        return sum(pass_flags) / len(pass_flags)
    return float(bool(result.questions) and result.status != "failed")


def withhold_score(result: Result) -> Result:
    """Return `result` with no score and only its skipped-code findings: a platform cannot keep a grade pending.

    The other findings are removed because an ungraded attempt is free on some platforms.
    """
    findings = [
        replace(finding, question=None, questions=(), is_note=False) for finding in result.skipped_code_findings
    ]
    return Result(file=result.file, exercise=result.exercise, status="error", findings=tuple(findings))


def format_question_feedback(result: Result, question: QuestionResult) -> str:
    """Return the text of the findings for `question`, truncated to an equal share of `_MAX_TEXT_LENGTH`."""
    findings = [
        finding for finding in result.get_question_findings(question) if not (question.manual and finding.is_note)
    ]
    parts = [text.format_finding(finding) for finding in findings]
    if question.manual:
        points_sentence = f" It is worth {text.format_points(question.max_score)}." if question.max_score else ""
        parts.append(_MANUAL_REVIEW_MESSAGE + points_sentence)
    return "\n\n".join(parts or ["Passed."])[: _MAX_TEXT_LENGTH // (len(result.questions) + 1)]


def format_general_feedback(result: Result) -> str:
    """Return the text of the findings that belong to no question, and list the manually marked questions."""
    parts = [text.format_finding(finding) for finding in result.findings if not finding.questions]
    if manual_ids := [question.id for question in result.questions if question.manual]:
        parts.append(f"Marked by a person, and not part of the automatic score: {', '.join(manual_ids)}.")
    return "\n\n".join(parts)[: _MAX_TEXT_LENGTH // 6]


def format_score_headline(result: Result) -> str:
    if result.score is None:
        return f"not graded ({result.status})"
    return "{} of {} automatic points".format(*map(text.format_points, sum_automatic_points(result)))
