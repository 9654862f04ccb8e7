"""Compute the final grades from the store, and write every output file."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from grader.course.grades.assignment_state import AssignmentState
from grader.course.grades.calculation import compute_final_grade
from grader.course.grades.issues import list_class_notices
from grader.course.marks_csv import reader, writer
from grader.course.marks_csv.importer import MarksCsvOptions, import_marks
from grader.course.model.student_grade import StudentGrade
from grader.course.publishing import class_report, csv_export, feedback_archive, staging, upload
from grader.course.storage.database import DATABASE_NAME, PublishedGrade, Store
from grader.file_io import replace_file
from grader.lms.canvas import extract_attachment_id
from grader.lms.gradebook import Gradebook
from grader.report import html
from grader.report.text import format_points
from grader.result import Result


@dataclass
class PublishSummary:
    """What `publish_outputs` produced, for display to the instructor."""

    layout: str
    grades: list[StudentGrade]
    score_changes: list[tuple[str, str]]  # (student label, "OLD to NEW")
    notices: list[str]  # about the class as a whole
    upload_description: str = ""  # the path and the contents of the gradebook upload
    graded_count: int = 0
    backup_paths: list[Path] = field(default_factory=list)  # user files that were renamed to make way for outputs


def publish_outputs(store: Store, csv_options: MarksCsvOptions) -> PublishSummary:
    """Import the marks CSVs, compute the final grades and write the outputs to `store.directory`.

    A file lock serializes concurrent calls, so that the last to finish has the newest marks.
    """
    with FileLock(store.directory / f"{DATABASE_NAME}-publish"):
        assignment = AssignmentState.from_store(store)
        import_result = import_marks(store, assignment, csv_options)
        revision, marks_csv_content = assignment.revision, writer.render_marks_csv(assignment)

        grades = [compute_final_grade(assignment, record) for record in assignment.roster.records]

        summary = PublishSummary(
            assignment.roster.layout,
            grades,
            _list_changed_scores(grades, store),
            import_result.notices + list_class_notices(assignment),
        )

        upload_grades = upload.select_grades_to_upload(grades, assignment, store.load_exported_grades())
        with staging.stage_outputs(store, import_result.content, summary.backup_paths) as staging_directory:
            _write_feedback(staging_directory, assignment, grades, store)
            files = {
                reader.MARKS_CSV_NAME: marks_csv_content,
                "grades.csv": csv_export.render_grades_csv(
                    grades, assignment.roster, has_policy=bool(assignment.policy)
                ),
                "files.csv": csv_export.render_files_csv(grades, assignment.roster),
                "index.html": class_report.render_class_report(
                    assignment.roster, grades, summary.score_changes, summary.notices
                ),
            }
            if gradebook := assignment.gradebook:
                name = f"upload/{gradebook.table.path.name}"
                files[name] = gradebook.build_upload_csv(upload_grades)
                summary.upload_description = _describe_upload(gradebook, store.directory / name, len(upload_grades))
            for name, content in files.items():
                replace_file(staging_directory / name, content)
        published_grades = {
            grade.record.id: _build_published_grade(grade, grade.result) for grade in grades if grade.result
        }
        store.save_published_grades(published_grades, [(row.id, score) for row, score in upload_grades], revision)
    return summary


def _list_changed_scores(grades: list[StudentGrade], store: Store) -> list[tuple[str, str]]:
    previous_grades, score_changes = store.load_published_grades(), []
    for grade in grades:
        previous_grade = previous_grades.get(grade.record.id)
        if previous_grade and previous_grade.result.score != grade.score:
            old_score, new_score = format_points(previous_grade.result.score), format_points(grade.score)
            score_changes.append((grade.record.label, f"{old_score or 'none'} to {new_score or 'none'}"))
    return score_changes


def _describe_upload(gradebook: Gradebook, path: Path, grade_count: int) -> str:
    max_points = gradebook.column.max_points
    scale = f"out of {format_points(max_points)}" if max_points else "unscaled: the export gives no maximum"
    return f"Upload: {path} has {grade_count} grades for {gradebook.column.title!r}, {scale}."


def _write_feedback(directory: Path, assignment: AssignmentState, grades: list[StudentGrade], store: Store) -> None:
    """Write the feedback pages and any feedback ZIP to `directory`, and set each grade's `report_path`."""
    lms, member_counts = assignment.roster.lms, Counter(grade.record.upload_id for grade in grades)
    report_paths = staging.iter_report_paths([grade.record.id for grade in grades])
    for grade, report_path in zip(grades, report_paths, strict=True):
        if grade.result and (grade.score is not None or grade.status == "unreadable"):
            grade.report_path = report_path
            page = None if grade.is_modified else store.load_page(grade.result_key)
            if not page:
                full_result = store.load_full_result(grade.result, grade.result_key)
                page = html.render_anonymous_report(full_result, assignment.roster.report_options)
            is_group_feedback = (
                grade.status != "missing" and member_counts[grade.record.upload_id] > 1 and lms.accepts_feedback_zip
            )
            recipient = grade.record.name_in_download if is_group_feedback else grade.record.label
            (directory / report_path).write_bytes(html.insert_student_name(page, recipient))
    if lms.accepts_feedback_zip:
        feedback_archive.write_feedback_zip(directory / "upload" / "feedback.zip", assignment, grades, store)


def _build_published_grade(grade: StudentGrade, result: Result) -> PublishedGrade:
    record = grade.record
    attachment_ids = sorted(
        {extract_attachment_id(tag, record.upload_id or "") for tag in record.feedback_tags.values()} - {""}
    )
    return PublishedGrade(
        record.name,
        record.submission_digest,
        grade.result_key,
        result,
        grade.is_final,
        grade.report_path,
        attachment_ids,
        grade.penalty,
        grade.score_fraction,
    )
