"""Write upload/feedback.zip, with each feedback file named so that the LMS matches it to its student."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.roster import StudentRecord
from grader.course.model.student_grade import Issue, StudentGrade, make_warning
from grader.course.storage.database import Store
from grader.lms.moodle import Moodle
from grader.report import text
from grader.result import Result


def write_feedback_zip(path: Path, assignment: AssignmentState, grades: list[StudentGrade], store: Store) -> None:
    """Write the ZIP to `path`, from the feedback pages under the parent of its directory.

    Feedback is omitted if its grade is not being uploaded. It is also omitted, with a warning added to the grade, if
    the members of a group have different results.
    """
    groups: defaultdict[tuple[str | None, str], list[StudentGrade]] = defaultdict(list)
    for grade in grades:
        groups[grade.record.upload_id, grade.record.id if grade.record.upload_id is None else ""].append(grade)
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for grade, *other_grades in groups.values():
            if not (grade.report_path and grade.result):
                continue
            if any(other_grade.result != grade.result for other_grade in other_grades):
                grade.issues.append(
                    make_warning("The group's members are marked differently.", "Send their feedback yourself.")
                )
            elif not any(
                member_grade.is_withheld or (member_grade.score is not None and not member_grade.is_final)
                for member_grade in (grade, *other_grades)
            ):
                tag = _find_feedback_tag(assignment, grade.record, grade.result)
                if tag:
                    result = store.load_full_result(grade.result, grade.result_key)
                    page = (path.parents[1] / grade.report_path).read_bytes()
                    archive_entry = assignment.roster.lms.build_feedback_entry(tag, result, page)
                    name, content = archive_entry or (tag, _CONVERTERS[_get_suffix(tag)](result, page))
                    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def describe_undeliverable_feedback(assignment: AssignmentState, grade: StudentGrade) -> Issue | None:
    """Return a warning if `grade` has a marker's comment that the LMS's feedback ZIP cannot deliver."""
    has_comment = any(mark.comment for mark in grade.marks.values())
    if not (grade.result and has_comment and assignment.roster.lms.accepts_feedback_zip):
        return None
    if _find_feedback_tag(assignment, grade.record, grade.result):
        return None
    cause = "nothing was handed in" if grade.record.upload_id is None else "of the type of file that was handed in"
    message = f"The grade is in the upload, but the LMS cannot take your comment from feedback.zip, because {cause}."
    return make_warning(message, "Send them their page in feedback/, unless `push` does.")


def _find_feedback_tag(assignment: AssignmentState, record: StudentRecord, result: Result) -> str:
    """Return the tag under which the LMS accepts feedback for `record`, or "" if there is none."""
    lms = assignment.roster.lms
    if record.upload_id is None:  # Only Moodle matches feedback to a participant, rather than to a submission.
        is_participant = (
            isinstance(lms, Moodle) and assignment.gradebook and isinstance(assignment.gradebook.lms, Moodle)
        )
        name = re.sub(r"[\W_]+", " ", record.name).strip() or "Participant"
        return f"{name}_{record.gradebook_id}" if is_participant and record.gradebook_id else ""
    for tag in filter(None, [record.feedback_tags.get(result.file), *record.feedback_tags.values()]):
        if _get_suffix(tag) in _CONVERTERS or lms.build_feedback_entry(tag, result, b""):
            return tag
    return ""


def _get_suffix(tag: str) -> str:
    """Return the extension of `tag`, or "" for Canvas's text and link entries, which cannot receive feedback."""
    return "" if re.search(r"_\d+_(text|link)\.html$", tag) else PurePosixPath(tag).suffix.lower()


def _convert_to_pdf(result: Result, page: bytes) -> bytes:
    from grader.report.pdf import render_pdf

    return render_pdf(f"Feedback\n\n{text.format_result_summary(result)}")


def _convert_to_zip(result: Result, page: bytes) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("feedback.html"), page)
    return buffer.getvalue()


# By extension. Canvas shows feedback under the submitted file's name, so it must have the same file type.
_CONVERTERS: dict[str, Callable[[Result, bytes], bytes]] = {
    ".pdf": _convert_to_pdf,
    ".zip": _convert_to_zip,
    ".html": lambda result, page: page,
}
