"""Render the class report, index.html."""

import statistics
from collections import Counter, defaultdict
from typing import Any

from anyascii import anyascii
from msgspec.structs import replace

from grader.course.model.roster import QuestionInfo, Roster
from grader.course.model.student_grade import StudentGrade
from grader.report import html
from grader.result import Finding, FindingId

_BIN_COUNT = 10


def render_class_report(
    roster: Roster, grades: list[StudentGrade], score_changes: list[tuple[str, str]], notices: list[str]
) -> bytes:
    scored_grades = [grade for grade in grades if grade.result and grade.result.answers]
    scores = [grade.score for grade in grades if grade.score is not None]
    misconceptions = _collect_misconceptions(scored_grades)
    causes: defaultdict[str, list[int]] = defaultdict(list)
    for index, (_, affected_grades) in enumerate(misconceptions):
        for grade in affected_grades:
            causes[grade.record.id].append(index)
    return html.render_template(
        "class.html",
        title=roster.report_options.title,
        lines=grades,
        graded=len(scored_grades),
        statuses=Counter(grade.display_status for grade in grades),
        waiting=sum(grade.needs_review for grade in grades),
        median=statistics.median(scores) if scores else None,
        out_of=roster.max_score,
        bins=_compute_histogram(scores, roster.max_score),
        questions=_compute_pass_rates(scored_grades, roster.questions),
        misconceptions=misconceptions,
        causes=causes,
        attention=sorted((grade for grade in grades if grade.open_issues), key=lambda grade: not grade.is_held),
        notices=notices,
        moved=score_changes,
        written=_group_written_answers(scored_grades),
        in_ascii=anyascii,
    )


def _compute_histogram(scores: list[float], max_score: float) -> list[tuple[str, int]]:
    """Return each bin's lower bound, in percent, and its count. Full marks have a bin of their own."""
    counts = Counter(int(_BIN_COUNT * score / max_score + 1e-9) if max_score else _BIN_COUNT for score in scores)
    return [(f"{100 * bin_index // _BIN_COUNT}", counts[bin_index]) for bin_index in range(_BIN_COUNT + 1)]


def _compute_pass_rates(scored_grades: list[StudentGrade], questions: list[QuestionInfo]) -> list[dict[str, Any]]:
    counts = Counter(
        (question.id, question.status) for grade in scored_grades if grade.result for question in grade.result.questions
    )
    return [
        {
            "name": question_info.name,
            "passed": counts[question_info.id, "passed"],
            "waiting": counts[question_info.id, "review"],
        }
        for question_info in questions
        if question_info.points
    ]


def _collect_misconceptions(scored_grades: list[StudentGrade]) -> list[tuple[Finding, list[StudentGrade]]]:
    """Return one example of each distinct finding with the grades that have it, most common first."""
    examples: dict[tuple[str, str], Finding] = {}
    grades_by_finding: defaultdict[tuple[str, str], dict[str, StudentGrade]] = defaultdict(dict)
    for grade in scored_grades:
        for finding in grade.result.findings if grade.result else ():
            if not finding.is_note:
                for question_finding in _split_hidden_check_finding(finding):
                    examples.setdefault((question_finding.id, question_finding.title), question_finding)
                    grades_by_finding[question_finding.id, question_finding.title][grade.record.id] = grade
    return [
        (examples[key], list(grades_by_finding[key].values()))
        for key in sorted(grades_by_finding, key=lambda key: -len(grades_by_finding[key]))
    ]


def _split_hidden_check_finding(finding: Finding) -> list[Finding]:
    """Split a hidden-check finding into one per question, since its failures have no common cause."""
    if finding.id != FindingId.HIDDEN_CHECK:
        return [finding]
    return [
        replace(finding, title=f"A hidden check of {question_id} did not pass", message="")
        for question_id in finding.questions
    ]


def _group_written_answers(scored_grades: list[StudentGrade]) -> dict[str, list[tuple[str, list[StudentGrade]]]]:
    """Return, by question id, each distinct answer with the grades that have it, most common first."""
    groups: defaultdict[str, dict[str, tuple[str, list[StudentGrade]]]] = defaultdict(dict)
    for grade in scored_grades:
        for question_id, answer in grade.result.answers.items() if grade.result else ():
            if answer.group_key:
                groups[question_id].setdefault(answer.group_key, (answer.summary, []))[1].append(grade)
    return {
        question_id: sorted(answers.values(), key=lambda pair: -len(pair[1])) for question_id, answers in groups.items()
    }
