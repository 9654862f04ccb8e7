"""Render grades.csv and files.csv."""

from grader.course.model.roster import Roster
from grader.course.model.student_grade import StudentGrade
from grader.lms.csv_io import encode_excel_csv
from grader.report.text import format_points


def render_grades_csv(grades: list[StudentGrade], roster: Roster, has_policy: bool) -> bytes:
    header = ["student_id", "name", "status", "score", "max_score", *(question.name for question in roster.questions)]
    header += ["review_points", "late", "notes"]
    if has_policy:
        header += ["raw_score", "penalty", "late_reason"]
    rows = [header]
    for grade in grades:
        questions = grade.result.questions if grade.result else ()
        scores = {question.id: format_points(question.score) for question in questions if question.status != "review"}
        unscored_ids = grade.unscored_ids
        status, score, raw_score = (
            ("held", None, None) if unscored_ids else (grade.status, grade.score, grade.raw_score)
        )
        row = [grade.record.id, grade.record.name, status, format_points(score), format_points(roster.max_score)]
        row += ["" if question.id in unscored_ids else scores.get(question.id, "") for question in roster.questions]
        row.append(format_points(grade.result.review_points) if grade.result and grade.score is not None else "")
        row += ["late" if grade.is_late else "", _format_notes(grade)]
        if has_policy:
            row += [format_points(raw_score), "" if score is None else format_points(grade.penalty), grade.late_reason]
        rows.append(row)
    return encode_excel_csv(rows)


def _format_notes(grade: StudentGrade) -> str:
    """Return the `notes` cell: the open issues or, if there are none, why the submission is unreadable."""
    notes = [str(issue) for issue in grade.open_issues]
    if grade.status == "unreadable" and grade.result and not notes:
        return grade.ungraded_reason or " ".join(finding.message for finding in grade.result.findings)
    return " ".join(notes)


def render_files_csv(grades: list[StudentGrade], roster: Roster) -> bytes:
    """Return files.csv, which says how each entry of the download was used."""
    uses = {(path, ""): f"not used: {reason}" for path, reason in roster.unused_files.items()}
    for grade in grades:
        graded_files = grade.result.graded_files if grade.result and grade.status in ("passed", "failed") else []
        for name, path in grade.record.paths.items():
            if not graded_files:
                uses[path, grade.record.id] = f"not graded: {grade.status}"
            elif any(_is_or_contains(name, graded_file) for graded_file in graded_files):
                uses[path, grade.record.id] = "graded"
            else:
                uses.setdefault((path, grade.record.id), "available to the work")
    return encode_excel_csv([["entry", "student_id", "use"], *([*key, use] for key, use in sorted(uses.items()))])


def _is_or_contains(name: str, graded_file: str) -> bool:
    """Return whether the uploaded file `name` is `graded_file`, or the ZIP archive that it came from."""
    return graded_file == name or (name.lower().endswith(".zip") and graded_file.startswith(f"{name[:-4]}/"))
