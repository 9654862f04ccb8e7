"""A small exercise that imports no library, so that batches start quickly, and helpers for grading a class on it."""

import csv
import json
import re

from grader.course.marks_csv.importer import MarksCsvOptions
from grader.course.publishing.publish import publish_outputs
from grader.course.storage.database import open_store
from support import read_csv_rows, run_cli, write_files

FILES = {
    "exercises/lab/exercise.toml": 'format = 1\ntitle = "Lab 7"\nsecret_variant = false\nlimits.cell_seconds = 1',
    "exercises/lab/starter.py": "# %%\nbase = 2\n# %%\ndouble = ...\n# %% [markdown]\n# Say why.\n# %%\nwhy = ...",
    "exercises/lab/checks.py": '''from grader import question

@question(points=6)
def test_double(student, reference):
    """Twice the base."""
    assert student.double == reference.double

@question(points=4, manual=True)
def test_why(student):
    """Why is that so?"""
    return student.why
''',
    "solutions/lab/solution.py": "double = 2 * base\nwhy = 'Doubling is adding it to itself.'",
    "solutions/lab/marking.toml": '[rubric]\nwhy = ["3 points: names addition", "1 point: is clear", "Be generous."]',
}
QUIZ_CHECKS = """from grader import fail, question

@question(points=6)
def test_double(student, reference):
    if student.double != 4:
        fail("odd", "Not twice", "Note that FP<FN here.")

@question(points=4)
def test_why(student):
    assert student.why
"""
# `quiz` has no manual question, and `tutorial` has no points either.
for exercise_id, checks in {"quiz": QUIZ_CHECKS, "tutorial": re.sub(r"points=\d", "points=0", QUIZ_CHECKS)}.items():
    FILES |= {name.replace("/lab/", f"/{exercise_id}/"): text for name, text in FILES.items() if "/lab/" in name}
    FILES[f"exercises/{exercise_id}/checks.py"] = checks
STUDENT_NAMES = {"007": "Ada Okafor", "008": "Bo Øster", "009": "Cy Łukasiewicz", "010": "Di O’Brien", "011": "Eve Ng"}
GRADEBOOK_EXPORT = (
    "OrgDefinedId,First Name,Last Name,Lab Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator\n"
    + "".join(f"#{student_id},{name.replace(' ', ',')},,#\n" for student_id, name in STUDENT_NAMES.items())
)
PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def make_lab_submission(why="It adds.", double="2 * base", markdown=None, extra_code="", attachments=None):
    sources = ["base = 2", f"double = {double}\n{extra_code}", f"why = {why!r}" if why else "why = ..."]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    if markdown:
        cells.append({"cell_type": "markdown", "source": markdown, "attachments": attachments or {}})
    return json.dumps({"cells": cells}).encode()


def run_lab_batch(directory, *options, status=0, source="class", gradebook="export.csv", exercise="lab"):
    """Run `grader batch` in `directory`, assert its exit `status`, and return stdout followed by stderr."""
    gradebook_options = ("--gradebook", gradebook) if gradebook else ()
    process = run_cli(
        "batch", source, "-e", exercise, "--out", "out", *gradebook_options, *options, cwd=directory, status=status
    )
    return process.stdout + process.stderr


def republish_results(directory, **csv_options):
    """Import the marks and write the outputs without grading, as the marking page's Publish button does."""
    with open_store(directory / "out") as store:
        return publish_outputs(store, MarksCsvOptions(**csv_options))


def read_uploaded_grades(directory):
    cell_rows = [list(row.values()) for row in read_csv_rows(directory / "out/upload/export.csv")]
    return {student_id.lstrip("#"): grade for student_id, grade, _ in cell_rows}


def read_grades_csv(directory):
    return {row["student_id"]: row for row in read_csv_rows(directory / "out/grades.csv")}


def read_marks_csv(directory):
    return read_csv_rows(directory / "out/marks.csv")


def update_marks_row(marks_rows, student_id, question="why", **cells):
    """Return a copy of `marks_rows` with `cells` set in the matching row, or in a new one. That row comes last."""
    key = {"student_id": student_id, "question": question}
    matches = [row for row in marks_rows if row | key == row] or [key]
    return [row for row in marks_rows if row is not matches[0]] + [matches[0] | cells]


def save_marks_csv(directory, marks_rows, name="out/marks.csv", encoding="utf-8-sig", delimiter=","):
    """Write `marks_rows` as a spreadsheet would, with "?" for each character that `encoding` lacks."""
    write_files(directory, {name: ""})
    with (directory / name).open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(
            file, list(dict.fromkeys(name for row in marks_rows for name in row)), delimiter=delimiter
        )
        writer.writeheader()
        writer.writerows(marks_rows)


def read_feedback_page(directory, student_id):
    return (directory / f"out/feedback/{student_id}.html").read_text()
