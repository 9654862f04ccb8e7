"""A missing library or a different library version never lowers a student's score."""

import json

import pytest
from support import read_csv_rows, run_cli, write_files
from support.samples import make_course_files

CHECKS = "def test_x(student, reference):\n    assert student.x == reference.x"
CORRECT_SUBMISSION = "import measures\nx = measures.length()"


def install_library(directory, version, length):
    """Write a fake `measures` package to `directory`, and return the environment that makes it importable."""
    files = {
        "measures/__init__.py": f"def length(): return {length}",
        f"measures-{version}.dist-info/METADATA": "Name: measures",
    }
    return {"PYTHONPATH": str(write_files(directory, files))}


@pytest.fixture
def course(tmp_path):
    settings = 'libraries = ["measures"]\nsecret_variant = false'
    files = make_course_files(CHECKS, "x = measures.length()", "import measures", settings)
    directory = write_files(
        tmp_path / "course", files | {"class/right.py": CORRECT_SUBMISSION, "class/wrong.py": "x = 1"}
    )
    run_cli("build", cwd=directory, env=install_library(tmp_path / "old", "1.0", 1))
    return directory


def test_missing_library_stops_grading_with_install_command(course):
    for command in (["check", "class/right.py"], ["batch", "class", "--out", "out"]):
        process = run_cli(*command, "-e", "e", cwd=course, status=3)
        assert "-m pip install measures" in process.stdout + process.stderr


def test_official_grading_rerecords_references_for_installed_library_version(course, tmp_path):
    env, original_reference = (
        install_library(tmp_path / "new", "2.0", 2),
        (course / "exercises/e/reference.json").read_bytes(),
    )
    process = run_cli("batch", "class", "-e", "e", "--out", "out", cwd=course, env=env)
    assert "measures 2.0 in place of 1.0" in process.stderr
    assert {row["student_id"]: row["score"] for row in read_csv_rows(course / "out/grades.csv")} == {
        "right": "1",
        "wrong": "0",
    }
    run_cli("ci", "gradescope", "class/right.py", "-e", "e", "--out", "ci", cwd=course, env=env)
    assert json.loads((course / "ci/results.json").read_text())["score"] == 1
    assert (course / "exercises/e/reference.json").read_bytes() == original_reference


def test_check_reports_library_version_mismatch(course, tmp_path):
    process = run_cli(
        "check",
        "class/right.py",
        "-e",
        "e",
        "--json",
        cwd=course,
        env=install_library(tmp_path / "new", "2.0", 2),
        status=1,
    )
    assert "measures 2.0 in place of 1.0" in json.loads(process.stdout)["findings"][-1]["message"]
