"""Select the grades for the gradebook file in upload/."""

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.student_grade import StudentGrade, make_warning
from grader.course.publishing.feedback_archive import describe_undeliverable_feedback
from grader.lms.base import GradebookRow
from grader.lms.csv_io import parse_cell_number
from grader.report.text import format_points


def select_grades_to_upload(
    grades: list[StudentGrade], assignment: AssignmentState, exported_grades: set[tuple[str, float]]
) -> list[tuple[GradebookRow, float]]:
    """Return the gradebook row and the scaled score of each final grade that may be uploaded.

    A locked row or an excusal is never replaced. An existing score is replaced only if it is in `exported_grades` or
    --overwrite was passed. A grade that is left out gets `is_withheld`, and warnings are added to its issues.
    """
    if not (gradebook := assignment.gradebook):
        return []
    upload_grades = []
    for grade in grades:
        row = gradebook.rows_by_id.get(grade.record.gradebook_id or "")
        if not (grade.is_final and grade.result and row):
            continue
        score = gradebook.scale_score(grade.score_fraction, assignment.roster.max_score)
        existing_grade = gradebook.get_existing_grade(row)
        if grade.score_fraction > 1 and not gradebook.lms.accepts_extra_credit:
            score, uncapped_score = gradebook.scale_score(1, assignment.roster.max_score), score
            message = (
                "The LMS takes nothing over the maximum, "
                f"so {format_points(score)} goes up in place of {format_points(uncapped_score)}."
            )
            grade.issues.append(make_warning(message, "Add the rest in its gradebook."))
        existing_score = parse_cell_number(existing_grade.rstrip("%"))
        may_replace = existing_score is not None and (
            assignment.roster.overwrite or existing_score == score or (row.id, existing_score) in exported_grades
        )
        if row.is_locked:
            grade.is_withheld = True
            existing_grade_text = f", at {existing_grade}" if existing_grade else ""
            message = f"Left out of the upload: the grade is locked or overridden in the LMS{existing_grade_text}."
            if existing_score != score:
                grade.issues.append(make_warning(message, "Unlock it there, and export again."))
        elif existing_grade and not may_replace:
            grade.is_withheld = True
            advice = "" if existing_score is None else "Pass --overwrite to replace it."
            grade.issues.append(
                make_warning(f"Left out of the upload: the gradebook already has {existing_grade}.", advice)
            )
        else:
            upload_grades.append((row, score))
            if issue := describe_undeliverable_feedback(assignment, grade):
                grade.issues.append(issue)
    return upload_grades
