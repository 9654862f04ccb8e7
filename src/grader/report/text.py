"""Format a Result as plain text, and sanitize untrusted text for display."""

import re

from grader.result import Finding, QuestionResult, Result

STATUS_LABELS = {"passed": "passed", "failed": "to fix", "blocked": "blocked", "review": "for review"}
_CONTROL_CHARACTER_PATTERN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def replace_control_characters(text: str) -> str:
    """Replace each character that could move the cursor, reorder text or invalidate XML with U+FFFD."""
    return _CONTROL_CHARACTER_PATTERN.sub("\ufffd", text)


def to_single_line(text: str) -> str:
    return replace_control_characters(" ".join(text.split()))


def sanitize_log_line(text: str) -> str:
    """Return `text` as one line without `##[`, which a CI runner parses as a command even in the middle of a line."""
    return to_single_line(text).replace("##[", "# #[")


def format_points(points: float | None) -> str:
    return "" if points is None else f"{points:.2f}".rstrip("0").rstrip(".")


def format_total_score(result: Result) -> str:
    if result.score is None:
        return "not graded"
    return f"{format_points(result.score)} of {format_points(result.max_score)} points"


def format_question_score(question: QuestionResult) -> str:
    if not question.max_score:
        return "no points"
    if question.status == "review":
        return f"up to {format_points(question.max_score)}"
    return f"{format_points(question.score)} of {format_points(question.max_score)}"


def format_pending_points(result: Result) -> str:
    """Describe the points that await manual review or hidden checks. Return "" if there are none."""
    parts = []
    if result.review_points:
        parts.append(f"{_format_points_with_unit(result.review_points)} that a person will mark")
    if result.hidden_points:
        parts.append(f"{_format_points_with_unit(result.hidden_points)} more in hidden checks")
    return f"Not judged here: {' and '.join(parts)}." if parts else ""


def format_finding(finding: Finding) -> str:
    lines = [finding.title + (f" ({finding.location})" if finding.location else ""), finding.message]
    lines += [f"Next: {finding.next_step}"] if finding.next_step else []
    return "\n".join(map(to_single_line, lines))


def format_result_summary(result: Result) -> str:
    lines = [f"{result.exercise}: {format_total_score(result)}"]
    lines += [
        f"  {question.id}: {format_question_score(question)}, {STATUS_LABELS[question.status]}"
        for question in result.questions
    ]
    lines += [f"\n{adjustment}" for adjustment in result.adjustments]
    comments = [
        result.comment,
        *(f"{question.id}: {question.comment}" for question in result.questions if question.comment),
    ]
    lines += [f"\nFrom your instructor: {to_single_line(comment)}" for comment in comments if comment]
    lines += [f"\n{format_finding(finding)}" for finding in result.findings]
    if pending_points := format_pending_points(result):
        lines.append(f"\n{pending_points}")
    return "\n".join(lines)


def _format_points_with_unit(points: float) -> str:
    return f"{format_points(points)} point{'s' * (points != 1)}"
