"""Compute a student's final grade: the automatic result, then the manual marks, then the late penalty."""

from msgspec.structs import replace

from grader.course.grades import issues
from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.event_log import EXTRA_CREDIT_QUESTION
from grader.course.model.roster import StudentRecord
from grader.course.model.rubric import Mark
from grader.course.model.student_grade import StudentGrade
from grader.report.text import format_points
from grader.result import (
    PENDING_REVIEW_MESSAGE,
    FindingId,
    QuestionResult,
    Result,
    compute_max_score,
    compute_total_score,
)

_TOTAL_QUESTION_ID = ""


def compute_final_grade(assignment: AssignmentState, record: StudentRecord) -> StudentGrade:
    """Return the grade of `record`, with marks and the late penalty applied and its issues listed."""
    grade = StudentGrade(record, assignment.get_result_key(record), assignment.get_result(record))
    grade.marks = _collect_valid_marks(assignment, grade)
    marks = {assignment.questions[name].id: mark for name, mark in grade.marks.items()}
    if marks:
        grade.result, grade.is_modified = _apply_marks(assignment, grade.result, marks), True
        if grade.result.status in ("unreadable", "error") and grade.result.score is not None:
            # The only finding explains the lack of a grade and asks for another file, which no longer applies.
            grade.ungraded_reason = " ".join(finding.message for finding in grade.result.findings)
            grade.result = replace(grade.result, findings=())
    if assignment.policy:
        apply_late_penalty(assignment, grade)
    grade.issues += issues.list_setting_issues(assignment, record) + issues.list_submission_issues(grade, marks)
    for event_key in assignment.event_log.list_keys("dismissed", record.id):
        if assignment.get_setting("dismissed", record, event_key.name):
            grade.dismissed_issue_ids.add(event_key.name)
    if grade.result and grade.result.skipped_code_findings and not grade.unscored_ids:
        grade.result, grade.is_modified = _remove_pending_review_notice(grade.result), True
    return grade


def _remove_pending_review_notice(result: Result) -> Result:
    """Return `result` with PENDING_REVIEW_MESSAGE replaced by a notice that the review has taken place."""
    findings = [
        replace(finding, message=finding.message.replace(PENDING_REVIEW_MESSAGE, "Your instructor has looked at this."))
        if finding.id == FindingId.NOT_RUN
        else finding
        for finding in result.findings
    ]
    return replace(result, findings=tuple(findings))


def _collect_valid_marks(assignment: AssignmentState, grade: StudentGrade) -> dict[str, Mark]:
    """Return the applicable marks by question name, and add a blocking issue to `grade` for each other mark.

    A mark with an issue is omitted entirely, so the student does not see its comment either.
    """
    marks = {}
    for event_key in assignment.event_log.list_keys("mark", grade.record.id):
        if event_key.question not in assignment.questions:
            continue
        event = assignment.event_log.get_current(event_key)
        if issue := issues.find_mark_issue(assignment, grade.record, event_key.question):
            grade.issues.append(issue)
        elif not event.is_blank:
            marks[event_key.question] = assignment.compute_mark(event)
    return marks


def _apply_marks(assignment: AssignmentState, result: Result | None, marks: dict[str, Mark]) -> Result:
    """Return `result` with `marks` (by question id) applied: the questions, then the total, then extra credit."""
    result = result or Result(file="", exercise=assignment.roster.exercise_id, status="unreadable")
    questions = list(result.questions)
    if not questions and marks.keys() - {_TOTAL_QUESTION_ID, EXTRA_CREDIT_QUESTION}:
        # There are no automatic scores, so once one question is marked, all the others need manual review.
        questions = [
            QuestionResult(
                id=question_info.id, title=question_info.title, status="review", score=0, max_score=question_info.points
            )
            for question_info in assignment.roster.questions
        ]
    if questions:
        marked_questions = [_apply_mark(question, marks.get(question.id, Mark())) for question in questions]
        result = _replace_questions(result, marked_questions)
    total_mark, extra_credit_mark = marks.get(_TOTAL_QUESTION_ID, Mark()), marks.get(EXTRA_CREDIT_QUESTION, Mark())
    result = replace(result, comment="\n".join(filter(None, [total_mark.comment, extra_credit_mark.comment])))
    if total_mark.points is not None:
        result = replace(result, score=total_mark.points, max_score=assignment.roster.max_score, review_points=0.0)
        result = _adjust_score(result, 0, f"Your instructor set the total to {format_points(total_mark.points)}.")
    if extra_credit_mark.points:
        result = _adjust_score(
            result, extra_credit_mark.points, f"Extra credit: {format_points(extra_credit_mark.points)}."
        )
    return result


def _apply_mark(question: QuestionResult, mark: Mark) -> QuestionResult:
    if mark.points is None:
        return replace(question, comment=mark.comment)
    status = "passed" if mark.points >= question.max_score else "failed"
    return replace(question, score=mark.points, status=status, comment=mark.comment)


def _replace_questions(result: Result, questions: list[QuestionResult]) -> Result:
    """Return `result` with `questions`, its status and scores recomputed, and obsolete findings removed."""
    passed_ids = {question.id for question in questions if question.status == "passed"}
    review_ids = {question.id for question in questions if question.status == "review"}
    findings = []
    for finding in result.findings:
        if finding.id == FindingId.REVIEW:
            is_applicable = finding.question in review_ids
        else:
            is_applicable = finding.is_note or not finding.questions or not passed_ids >= set(finding.questions)
        if is_applicable:
            findings.append(finding)
    status = result.status
    if result.score is not None:
        is_blank = any(
            not finding.is_note and finding.id in (FindingId.BLANK_ANSWER, FindingId.UNANSWERED) for finding in findings
        )
        has_passed = not is_blank and all(
            question.manual or question.id in passed_ids | review_ids for question in questions
        )
        status = "passed" if has_passed else "failed"
    return replace(
        result,
        status=status,
        score=compute_total_score(questions),
        max_score=compute_max_score(questions),
        review_points=sum((question.max_score for question in questions if question.id in review_ids), 0.0),
        questions=tuple(questions),
        findings=tuple(findings),
    )


def apply_late_penalty(assignment: AssignmentState, grade: StudentGrade) -> None:
    """Subtract the late penalty from the score of `grade`, in place. The score does not go below zero.

    `compute_lateness` gives the penalty as a fraction of the maximum. Unknown lateness adds a blocking issue instead.
    """
    record, result = grade.record, grade.result
    lateness = assignment.get_lateness(record)
    grade.late_reason, grade.penalty_fraction = lateness.reason, lateness.penalty_fraction
    if lateness.is_unknown:
        grade.issues.append(issues.describe_unknown_lateness(record))
    if not lateness.reason or not result or result.score is None:
        return
    grade.penalty = round(min(lateness.penalty_fraction * assignment.roster.max_score, result.score), 4)
    penalty_text = f" Raw score {format_points(result.score)}, less a late penalty of {format_points(grade.penalty)}."
    grade.result = _adjust_score(result, -grade.penalty, lateness.reason + (penalty_text if grade.penalty else ""))
    grade.is_modified = True


def _adjust_score(result: Result, delta: float, reason: str) -> Result:
    """Return `result` with `delta` added to its score and `reason` recorded. An unscored result is unchanged."""
    if result.score is None:
        return result
    return replace(result, score=round(result.score + delta, 4), adjustments=(*result.adjustments, reason))
