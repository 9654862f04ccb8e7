"""Feedback for an unreadable or missing submission has the manual score and reason, and requests no other file."""

import io
import subprocess
import zipfile

from support import PDF_BYTES, canvas, linux_only, make_zip, require_program, write_files
from support.gradebook_exports import CANVAS_EXPORT, MOODLE_EXPORT
from support.lab import (
    make_lab_submission,
    read_feedback_page,
    read_grades_csv,
    read_marks_csv,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)
from support.lms_workflow import make_step_runner

from grader.report.pdf import render_pdf

pytestmark = linux_only
REASON = "Marked on paper: $5 <b> Błąd"


def override_totals(course, *student_ids):
    rows = [
        {"student_id": student_id, "question": "total", "points": "7", "comment": f"{REASON} {student_id}"}
        for student_id in student_ids
    ]
    save_marks_csv(course, rows)
    republish_results(course)


def read_archive(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def extract_pdf_text(content):
    command = [require_program("pdftotext"), "-", "-"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()


def test_feedback_page_shows_manual_total_and_requests_no_file(course, open_page):
    assert "Hand in the notebook" in read_feedback_page(course, "010")
    override_totals(course, "010", "011")
    for student_id in ("010", "011"):
        page_text = open_page(course / f"out/feedback/{student_id}.html").locator("main").inner_text()
        assert "7 of 10 points" in page_text and f"{REASON} {student_id}" in page_text
        assert "Fix this" not in page_text and "Hand in" not in page_text
    assert "is a PDF" in read_grades_csv(course)["010"]["notes"]


def test_marks_by_question_also_replace_the_request_for_a_file(course):
    rows = update_marks_row(read_marks_csv(course), "010", "double", points="6")
    rows = update_marks_row(rows, "010", points="1", comment="Thin.")
    save_marks_csv(course, rows)
    republish_results(course)
    assert "Thin." in read_feedback_page(course, "010") and "Hand in" not in read_feedback_page(course, "010")


def test_moodle_archive_has_feedback_for_pdf_and_missing_submissions(lab_course):
    worksheet = MOODLE_EXPORT.replace("5.00", "").replace("Wen Chu", "Wen_Chu/Li")
    write_files(lab_course, {"class/Ines ONeil_11_assignsubmission_file/lab.pdf": PDF_BYTES, "export.csv": worksheet})
    run_lab_batch(lab_course)
    override_totals(lab_course, "11", "12", "13")
    entries = read_archive((lab_course / "out/upload/feedback.zip").read_bytes())
    tags = ["Ines ONeil_11", "Tom Bell_12", "Wen Chu Li_13"]
    assert sorted(entries) == [f"{tag}_assignsubmission_file_/feedback.html" for tag in tags]
    for tag in tags:
        page = entries[f"{tag}_assignsubmission_file_/feedback.html"].decode()
        assert f"Błąd {tag[-2:]}" in page and "Hand in" not in page
    assert "Tom Bell" in read_feedback_page(lab_course, "12")


def test_canvas_archive_matches_file_types_and_notes_undeliverable_feedback(lab_course):
    files = {
        "class/ines_101_501_lab.pdf": PDF_BYTES,
        "class/tom_102_502_lab.zip": make_zip({"lab.ipynb": make_lab_submission()}),
        "class/max_104_504_lab.docx": make_zip({"word/document.xml": ""}),
        "export.csv": CANVAS_EXPORT.replace("20.00", ""),
    }
    run_lab_batch(write_files(lab_course, files), "--column", "71")
    override_totals(lab_course, "101", "102", "103", "104")
    entries = read_archive((lab_course / "out/upload/feedback.zip").read_bytes())
    assert sorted(entries) == ["ines_101_501_lab.pdf", "tom_102_502_lab.zip"]
    assert "Błąd 102" in read_archive(entries["tom_102_502_lab.zip"])["feedback.html"].decode()
    grades = read_grades_csv(lab_course)
    listed_ids = [student_id for student_id, row in grades.items() if "cannot take your comment" in row["notes"]]
    assert sorted(listed_ids) == ["103", "104"]
    pdf_text = extract_pdf_text(entries["ines_101_501_lab.pdf"])
    assert "7 of 10 points" in pdf_text and f"{REASON} 101" in pdf_text and "Hand in" not in pdf_text


def test_canvas_push_attaches_the_report_for_a_pdf_and_a_missing_student(lab_course):
    write_files(lab_course, {"export.csv": CANVAS_EXPORT})
    with canvas.MockCanvas() as mock_canvas:
        mock_canvas.add_submission(101, PDF_BYTES, name="lab.pdf")
        mock_canvas.add_submission(102)
        run_step = make_step_runner("canvas", mock_canvas, lab_course)
        run_step("pull")
        run_lab_batch(lab_course, "--column", "71", source="in")
        override_totals(lab_course, "101", "102")
        run_step("push")
    for user_id, submission in mock_canvas.submissions.items():
        (comment,) = submission["submission_comments"]
        assert submission["entered_score"] == 14
        for content in (comment["comment"], comment["file"]):
            assert f"Błąd {user_id}" in content and "Hand in" not in content


def test_render_pdf_keeps_every_line_of_long_text():
    words = [f"${number}$" for number in range(2000)]
    assert extract_pdf_text(render_pdf(" ".join([*words, "好"]))).split() == [*words, "Hao"]
