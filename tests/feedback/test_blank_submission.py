"""Test that a blank submission fails even when the exercise has no automatic question."""

import json

import pytest
from support import read_csv_rows, run_cli, write_files
from support.notebooks import build_notebook_grader, fill_answer_cells
from support.samples import build_official_grader, make_course_files

from grader.ci.result_summary import compute_pass_fraction
from grader.engine.grader import Grader
from grader.student import starter_files
from grader.submission.parser import parse_submission

MANUAL_CHECKS = (
    "from grader import question\n\n@question(points={}, manual=True)\ndef test_why(student):\n    return student.x"
)


def write_manual_course(directory, points=2):
    files = make_course_files("", "x = 'It adds.'", settings="secret_variant = false")
    return write_files(directory, files | {"exercises/e/checks.py": MANUAL_CHECKS.format(points)})


def read_grades(directory, column):
    """Return each student's status and `column` from grades.csv, by student id."""
    return {row["student_id"]: (row["status"], row[column]) for row in read_csv_rows(directory / "out/grades.csv")}


def test_blank_manual_submission_fails_and_is_still_listed_for_marking(tmp_path):
    write_manual_course(tmp_path)
    starter = (tmp_path / "exercises/e/starter.py").read_text()
    write_files(tmp_path, {"class/blank.py": starter, "class/answered.py": starter.replace("...", "'Why not.'")})
    run_cli("build", cwd=tmp_path)
    result = json.loads(run_cli("check", "class/blank.py", "-e", "e", "--json", cwd=tmp_path, status=1).stdout)
    (finding,) = result["findings"]
    assert (finding["id"], finding["questions"], finding["note"]) == ("blank-answer", ["why"], False)
    run_cli("batch", "class", "-e", "e", "--out", "out", cwd=tmp_path)
    assert read_grades(tmp_path, "review_points") == {"blank": ("failed", "2"), "answered": ("passed", "2")}
    assert {row["student_id"] for row in read_csv_rows(tmp_path / "out/marks.csv")} == {"blank", "answered"}
    write_files(tmp_path, {"marks.csv": "student_id,question,points\nblank,why,0\nanswered,why,2\n"})
    run_cli("batch", "class", "-e", "e", "--out", "out", "--marks", "marks.csv", cwd=tmp_path)
    assert read_grades(tmp_path, "score") == {"blank": ("failed", "0"), "answered": ("passed", "2")}


def test_blank_zero_point_manual_submission_earns_no_completion_credit(tmp_path):
    with build_official_grader(write_manual_course(tmp_path, points=0), "e") as grader:
        results = [
            grader.grade_submission(parse_submission("lab.py", source))
            for source in (b"name = 'Ada'\nx = ...", b"x = 'So.'")
        ]
    assert [(result.status, compute_pass_fraction(result)) for result in results] == [("failed", 0), ("passed", 1)]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import math\nx = ...", "failed"),
        ("# Ada\nimport math\nimport os\nname = 'Ada'\nx = ...", "failed"),
        ("import math", "failed"),
        ("import math\nx = 1", "passed"),
        ("import math\nx = ...\nx = 1", "passed"),
    ],
)
def test_blank_code_fails_when_only_hidden_tests_exist(public_grader, source, status):
    result = public_grader.grade_submission(parse_submission("lab.py", source.encode()))
    assert result.status == status
    has_blank_finding = any("Nothing is filled in for `x`" in finding.message for finding in result.findings)
    assert has_blank_finding == (status == "failed")


@pytest.fixture(scope="module")
def public_grader(tmp_path_factory):
    """Yield a student's Grader for an exercise whose only automatic check is hidden."""
    hidden_checks = "def test_x(student, reference):\n    assert student.x == reference.x"
    files = make_course_files("", "x = 2", settings="secret_variant = false", hidden_checks=hidden_checks)
    files["exercises/e/checks.py"] = MANUAL_CHECKS.format(0).replace("student.x", "''")
    directory = write_files(tmp_path_factory.mktemp("hidden"), files)
    with build_official_grader(directory, "e") as official_grader, Grader(official_grader.exercise) as grader:
        yield grader


def test_unmodified_manual_notebook_fails(tmp_path):
    answer = "md:<!-- BEGIN SOLUTION -->\nIt adds.\n<!-- END SOLUTION -->"
    with build_notebook_grader(tmp_path, "base = 2", "md:Why?", answer, "# MANUAL why") as grader:
        handout = starter_files.build_starter_notebook(grader.exercise)
        blank = grader.grade_submission(parse_submission("lab.ipynb", handout))
        answered = grader.grade_submission(parse_submission("lab.ipynb", fill_answer_cells(handout, "It doubles.")))
    assert (blank.status, blank.questions[0].status) == ("failed", "review")
    assert (answered.status, answered.questions[0].status) == ("passed", "review")
