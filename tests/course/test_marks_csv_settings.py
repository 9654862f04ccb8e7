"""marks.csv carries every setting that affects a grade, from a downloaded copy of the results back to CI."""

import shutil

import pytest
from support import linux_only, write_files
from support.lab import (
    make_lab_submission,
    read_grades_csv,
    read_marks_csv,
    read_uploaded_grades,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)
from support.marking import click_element, press_keys

from grader.errors import UsageError

pytestmark = linux_only
POLICY = 'due = 2027-03-13T20:00:00\ntimezone = "Europe/Oslo"\npenalty_per_day = 0.25'
ON_TIME, LATE = "attempt_2027-03-13-09-00-00", "attempt_2027-03-15-09-00-00"
FILES = {
    f"late/Lab_007_{LATE}_a.ipynb": make_lab_submission(),
    f"late/Lab_008_{ON_TIME}_a.ipynb": make_lab_submission(double="5"),
    f"late/Lab_008_{ON_TIME}_b.ipynb": make_lab_submission(),
    f"late/Lab_009_{ON_TIME}_a.ipynb": make_lab_submission(
        double="0", extra_code="import absent\ndouble += absent.twice(base)"
    ),
    f"late/Lab_010_{LATE}_a.ipynb": make_lab_submission(),
    "late.toml": POLICY,
}


def run_batch(directory, *options):
    run_lab_batch(directory, "--policy", "late.toml", *options, source="late", exercise="quiz")
    return read_uploaded_grades(directory)


def import_rows(directory, rows, name="out/marks.csv"):
    save_marks_csv(directory, [{"points": ""} | row for row in rows], name)
    republish_results(directory, external_path=None if name.startswith("out/") else directory / name)
    return read_uploaded_grades(directory)


def open_student(page, name):
    click_element(page, "Students", role="link")
    click_element(page, name, role="link")


@pytest.fixture(scope="module")
def graded_quiz(built_lab, tmp_path_factory):
    directory = write_files(shutil.copytree(built_lab, tmp_path_factory.mktemp("quiz"), dirs_exist_ok=True), FILES)
    assert run_batch(directory) == {"007": "5", "010": "5"}
    return directory


@pytest.fixture
def course(graded_quiz, tmp_path):
    """Return a graded class: 007 and 010 are two days late, 008 has two files, 009 is held and 011 is missing."""
    return shutil.copytree(graded_quiz, tmp_path / "artifact")


@pytest.fixture
def ci_directory(graded_quiz, tmp_path):
    return shutil.copytree(graded_quiz, tmp_path / "ci")


@pytest.mark.slow
def test_page_decisions_and_their_removal_reach_ci(course, ci_directory, server, open_marking_page):
    def commit_and_run():
        press_keys(page, "h", "P")
        shutil.copy(course / "out/marks.csv", ci_directory / "committed.csv")
        assert run_batch(ci_directory, "--marks", "committed.csv") == read_uploaded_grades(course)
        assert read_grades_csv(ci_directory) == read_grades_csv(course)
        return read_uploaded_grades(ci_directory)

    server.start()
    page = open_marking_page("Ann")
    open_student(page, "Ada")
    page.get_by_label("Extend to").fill("2027-03-14T20:00")
    open_student(page, "Di O")
    page.get_by_label("Handed in at").fill("2027-03-13T19:00")
    open_student(page, "Bo ")
    click_element(page, "b.ipynb")
    page.get_by_label("Points for why").fill("3")
    open_student(page, "Cy ")
    click_element(page, "Release the grade")
    open_student(page, "Eve")
    press_keys(page, "t", "2", "Enter")
    expected = {"007": "7.5", "008": "9", "009": "4", "010": "10", "011": "2"}
    assert commit_and_run() == expected

    shutil.rmtree(ci_directory / "out")  # The cache is lost.
    assert commit_and_run() == expected

    press_keys(page, *"uuuuuu")
    assert commit_and_run() == {"007": "5", "010": "5"}


def test_only_extension_setting_survives_resubmission(course):
    rows = update_marks_row([], "007", "Extended to", comment="14 March 2027 20:00")
    rows = update_marks_row(rows, "010", "handed in at", comment="2027-03-13 19:00")
    rows = update_marks_row(rows, "008", "chosen file", comment="b.ipynb")
    assert import_rows(course, rows) == {"007": "7.5", "008": "10", "010": "10"}
    shutil.copy(course / "out/marks.csv", course / "committed.csv")
    write_files(
        course,
        {name: make_lab_submission("New.") for name in FILES if name.endswith("_a.ipynb") and "_009_" not in name},
    )
    assert run_batch(course) == {"007": "7.5", "010": "5"}
    shutil.rmtree(course / "out")
    assert run_batch(course, "--marks", "committed.csv") == {"007": "7.5", "010": "5"}


def test_selection_of_non_candidate_file_applies_in_first_run(course, ci_directory):
    for directory in (course, ci_directory):
        write_files(directory, {f"late/Lab_007_{LATE}_other.py": "base = 2\ndouble = 4"})
    assert run_batch(course, "--pick", "007=other.py")["007"] == "1"
    shutil.copy(course / "out/marks.csv", ci_directory / "committed.csv")
    assert run_batch(ci_directory, "--marks", "committed.csv")["007"] == "1"


def test_selection_of_unknown_file_holds_grade(course):
    assert "007" not in import_rows(course, update_marks_row([], "007", "chosen file", comment="c.ipynb"))
    assert "c.ipynb, has not been graded" in read_grades_csv(course)["007"]["notes"]
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", "chosen file", comment=""))["007"] == "5"


def test_conflicting_extensions_hold_grade_in_both_stores_until_resolved(course, ci_directory):
    for marker_name, day in (("Ann", 14), ("Raj", 16)):
        rows = update_marks_row([], "007", "extended to", comment=f"2027-03-{day}T20:00", marker=marker_name)
        import_rows(course, rows)
    assert "2027-03-14T20:00 from Ann; 2027-03-16T20:00 from Raj" in read_grades_csv(course)["007"]["notes"]
    assert (
        read_uploaded_grades(course)
        == import_rows(ci_directory, read_marks_csv(course), "committed.csv")
        == {"010": "5"}
    )
    assert (
        import_rows(course, update_marks_row(read_marks_csv(course), "007", "extended to", version=""))["007"] == "7.5"
    )
    assert import_rows(ci_directory, read_marks_csv(course), "committed.csv")["007"] == "7.5"


def test_reverting_an_extension_in_an_old_copy_is_a_conflict(course):
    import_rows(course, update_marks_row([], "007", "extended to", comment="2027-03-14T20:00"))
    old_copy = read_marks_csv(course)
    assert (
        import_rows(course, update_marks_row(old_copy, "007", "extended to", comment="2027-03-16T20:00"))["007"] == "10"
    )
    assert "007" not in import_rows(course, old_copy)
    assert "conflict" in read_grades_csv(course)["007"]["notes"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"comment": "3/4/2027 20:00"}, "line 2: extended to is '3/4/2027 20:00', but needs a day and a time"),
        ({"comment": "2027-03-16"}, "needs a day and a time"),
        ({"points": "2027-03-16T20:00"}, "takes no points"),
    ],
)
def test_invalid_extension_row_is_refused(course, cells, message):
    with pytest.raises(UsageError, match=message):
        import_rows(course, [{"student_id": "007", "question": "extended to", "points": ""} | cells])
