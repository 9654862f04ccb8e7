"""A run replaces only what an earlier run wrote, for the same class."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import linux_only, make_zip, read_csv_rows, run_cli, write_files
from support.lab import make_lab_submission
from support.lms_workflow import CORRECT_SUBMISSION, INCORRECT_SUBMISSION

pytestmark = [linux_only, pytest.mark.usefixtures("lab_course")]
BATCH_ARGUMENTS = ["batch", "class", "--exercise", "quiz", "--out", "out"]


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def execute_sql(directory, statement):
    with closing(sqlite3.connect(directory / "out/results.db")) as database:
        database.executescript(statement)


def read_scores(directory):
    return {row["student_id"]: row["score"] for row in read_csv_rows(directory / "out/grades.csv")}


@pytest.mark.slow
@pytest.mark.parametrize("user_file", ["grades.csv", "index.html", "feedback/notes.txt"])
@pytest.mark.parametrize(
    "other_files", [{}, {".lock": "mine"}, {"results.db": ""}, {"marks.csv": "student_id,question,points"}], ids=str
)
def test_batch_rejects_output_directory_with_unrelated_files(tmp_path, user_file, other_files):
    write_files(tmp_path, {"class/a.ipynb": CORRECT_SUBMISSION})
    original_files = read_files(write_files(tmp_path / "out", {user_file: "mine"} | other_files))
    assert "not from `grader batch`" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2).stderr
    assert read_files(tmp_path / "out") | {"results.db": b""} == original_files | {"results.db": b""}


@pytest.mark.parametrize(
    "schema_sql", ["CREATE TABLE results (x)", "CREATE TABLE t (x); PRAGMA user_version = 1", None]
)
def test_batch_rejects_unrelated_database_without_modifying_it(tmp_path, schema_sql):
    write_files(
        tmp_path, {"class/a.ipynb": CORRECT_SUBMISSION, "out/results.db": "" if schema_sql else "my notes " * 100}
    )
    if schema_sql:
        execute_sql(tmp_path, schema_sql)
    original_files = read_files(tmp_path / "out")
    assert "not from `grader batch`" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2).stderr
    assert read_files(tmp_path / "out") == original_files


def test_rejected_run_does_not_claim_output_directory(tmp_path):
    write_files(
        tmp_path, {"class/a.ipynb": CORRECT_SUBMISSION, "out/marks.csv": "student_id,question,points\nnobody,total,1"}
    )
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2)
    (tmp_path / "out/marks.csv").rename(tmp_path / "out/grades.csv")
    assert "not from `grader batch`" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2).stderr


def test_rerun_preserves_user_files_and_edited_outputs(tmp_path):
    user_files = {".old/a": b"1", ".new/b": b"2", ".lock": b"3"}
    write_files(tmp_path, {"class/a.ipynb": CORRECT_SUBMISSION, "class/gone.ipynb": CORRECT_SUBMISSION})
    write_files(tmp_path / "out", user_files)
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    edited = (tmp_path / "out/grades.csv").read_bytes() + b"my own row"
    write_files(
        tmp_path,
        {
            "out/grades.csv": edited,
            "out/feedback/b.html": "mine",
            "out/upload/notes": "4",
            "class/b.ipynb": INCORRECT_SUBMISSION,
        },
    )
    assert "grades-yours.csv" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    (tmp_path / "class/gone.ipynb").unlink()
    assert "yours" not in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    user_files |= {"grades-yours.csv": edited, "feedback/b-yours.html": b"mine", "upload/notes": b"4"}
    assert user_files.items() <= read_files(tmp_path / "out").items()
    assert read_scores(tmp_path) == {"a": "10", "b": "4"}
    assert not (tmp_path / "out/feedback/gone.html").exists()


EXIT_AT_RENAME_SCRIPT = """
import os, sys
from grader.cli import main
renames = iter(range(int(sys.argv.pop(1))))
def watch(event, arguments):
    if event == "os.rename" and ".partial" not in str(arguments[1]) and next(renames, None) is None:
        os._exit(9)
sys.addaudithook(watch)
main()
"""


@pytest.mark.slow
def test_kill_at_any_rename_loses_no_file(tmp_path):
    write_files(tmp_path, {"class/a.ipynb": CORRECT_SUBMISSION, "class/b.ipynb": CORRECT_SUBMISSION})
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    write_files(tmp_path, {"out/feedback/notes.txt": "mine", "class/a.ipynb": INCORRECT_SUBMISSION})
    for rename_count in range(6):
        killed = subprocess.run(
            [sys.executable, "-c", EXIT_AT_RENAME_SCRIPT, str(rename_count), *BATCH_ARGUMENTS], cwd=tmp_path
        )
        assert killed.returncode == 9
        assert sorted(os.listdir(tmp_path / "out/feedback")) == ["a.html", "b.html", "notes.txt"]
    assert "yours" not in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    assert read_scores(tmp_path) == {"a": "4", "b": "10"}
    assert not [name for name in os.listdir(tmp_path / "out") if name.startswith(".")]


def make_moodle_files(*names):
    return {
        f"{name}_{student_id}_assignsubmission_file_/lab.ipynb": CORRECT_SUBMISSION
        for student_id, name in enumerate(names, 1)
    }


def make_plain_files(*ids, comment=""):
    return {f"{student_id}.ipynb": make_lab_submission(extra_code=f"# {student_id} {comment}") for student_id in ids}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_files", "second_files", "source"),
    [
        (make_moodle_files("Ada A", "Bo B"), make_moodle_files("Cy C", "Di D"), "class"),
        (make_plain_files(1, 2), make_plain_files(3, 4), "class"),
        (make_plain_files(1, 2), make_plain_files(1, 2, comment="other people"), "elsewhere"),
        (make_plain_files(1, 2), make_plain_files(1, 3), "elsewhere"),
    ],
    ids=["same ids, other names", "other ids", "same ids, other submissions", "one file in common"],
)
def test_batch_rejects_different_class_and_keeps_outputs(tmp_path, first_files, second_files, source):
    write_files(
        tmp_path,
        {"class": make_zip(first_files), "out/marks.csv": "student_id,question,points,comment\n1,total,,See me"},
    )
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    original_files = read_files(tmp_path / "out")
    assert b"See me" in original_files["feedback/1.html"]
    write_files(tmp_path, {source: make_zip(second_files)})
    assert "another class" in run_cli("batch", source, *BATCH_ARGUMENTS[2:], cwd=tmp_path, status=2).stderr
    assert read_files(tmp_path / "out") | {"results.db": b""} == original_files | {"results.db": b""}


def test_batch_accepts_same_class_with_new_students_and_source_path(tmp_path):
    write_files(
        tmp_path,
        {
            "class": make_zip(make_plain_files(1, 2)),
            "out/marks.csv": "student_id,question,points,comment\n2,total,,See me",
        },
    )
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    write_files(
        tmp_path,
        {
            "later": make_zip(make_plain_files(1) | make_plain_files(2, 3, 4, 5, comment="new")),
            "last": make_zip(make_plain_files(2, comment="3rd")),
        },
    )
    run_cli("batch", "later", *BATCH_ARGUMENTS[2:], cwd=tmp_path)
    assert "See me" not in (tmp_path / "out/feedback/2.html").read_text()  # The comment is for an earlier submission.
    assert "See me" in (tmp_path / "out/marks.csv").read_text()
    run_cli("batch", "last", *BATCH_ARGUMENTS[2:], "--same-class", cwd=tmp_path)
    assert read_scores(tmp_path) == {"2": "10"}


def test_corrupt_database_rows_are_rebuilt_without_losing_marks(tmp_path):
    write_files(
        tmp_path, {f"class/{student_id}": content for student_id, content in make_plain_files(1, 2, 3, 4).items()}
    )
    write_files(tmp_path, {"out/marks.csv": "student_id,question,points\n1,total,7"})
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    for row_id, assignment_sql in enumerate(["result = 'x'", "page = x'00'", "listings = 7"], 1):
        execute_sql(tmp_path, f"UPDATE results SET {assignment_sql} WHERE rowid = {row_id}")
    execute_sql(tmp_path, "UPDATE published SET line = '{' WHERE rowid = 2; UPDATE history SET entry = x'ff'")
    assert "3 graded now" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    assert read_scores(tmp_path) == {"1": "7", "2": "10", "3": "10", "4": "10"}


def test_mark_under_misdecoded_id_moves_to_repaired_id(tmp_path):
    write_files(
        tmp_path, {"class/zo├½.ipynb": CORRECT_SUBMISSION, "out/marks.csv": "student_id,question,points\nzo├½,total,7"}
    )
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    (tmp_path / "class/zo├½.ipynb").rename(tmp_path / "class/zoë.ipynb")
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    assert read_scores(tmp_path) == {"zoë": "7"}
