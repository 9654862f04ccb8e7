"""A late submission is never uploaded without its late penalty, unless the instructor waives the penalty."""

import shutil

import pytest
from support import linux_only, read_csv_rows, write_files
from support.lab import (
    make_lab_submission,
    read_grades_csv,
    read_marks_csv,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)
from support.marking import click_element, get_element_text, press_keys
from support.pages import assert_page_is_accessible

pytestmark = linux_only

POLICY = 'due = 2027-03-13T20:00:00\ntimezone = "America/New_York"\npenalty_per_day = 0.1\n'
CANVAS_EXPORT = "Student,ID,Section,Lab (5)\n    Points Possible,,,10\nAda,101,A,\nBo,102,A,\nCy,103,A,\nDi,104,A,\n"
CANVAS_FILES = ("ada_101_501_lab.ipynb", "bo_LATE_102_502_lab.ipynb", "cy_LATE_103_503_lab.ipynb")
WORKSHEET_HEADER = (
    'Identifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed",'
    '"Last modified (submission)","Last modified (grade)"\n'
)
ADA_FILE = "class/Ada Okafor_11_assignsubmission_file/lab.ipynb"


def run_batch(course, *options, status=0):
    return run_lab_batch(course, *options, gradebook=None, exercise="quiz", status=status)


def read_upload(course, name, id_column, grade_column):
    return {row[id_column]: row[grade_column] for row in read_csv_rows(course / "out/upload" / name)}


def read_canvas_upload(course):
    return read_upload(course, "canvas.csv", "ID", "Lab (5)")


def read_moodle_upload(course):
    return read_upload(course, "worksheet.csv", "Identifier", "Grade")


def make_worksheet(day, name="Ada Okafor"):
    return f'{WORKSHEET_HEADER}"Participant 11",{name},Submitted,,10.00,Yes,"{day} March 2027, 9:00 AM",-\n'


@pytest.fixture
def course(lab_course):
    write_files(lab_course, {f"class/{name}": make_lab_submission() for name in CANVAS_FILES})
    write_files(lab_course, {"late.toml": POLICY, "canvas.csv": CANVAS_EXPORT})
    assert "2 held back" in run_batch(lab_course, "--gradebook", "canvas.csv", "--policy", "late.toml")
    return lab_course


@pytest.fixture
def moodle_course(lab_course):
    write_files(lab_course, {ADA_FILE: make_lab_submission(), "late.toml": POLICY, "worksheet.csv": make_worksheet(15)})
    run_batch(lab_course, "--gradebook", "worksheet.csv", "--policy", "late.toml")
    assert read_moodle_upload(lab_course) == {"Participant 11": "8"}
    return lab_course


def test_late_flag_without_a_time_holds_the_grade_until_a_time_or_a_waiver(course):
    assert read_canvas_upload(course) == {"101": "10"}
    save_marks_csv(
        course, update_marks_row(read_marks_csv(course), "102", "handed in at", points="", comment="2027-03-15 09:00")
    )
    republish_results(course)
    assert read_canvas_upload(course) == {"101": "10", "102": "8"}
    run_batch(course, "--waive-late")
    assert read_canvas_upload(course) == {"101": "10", "102": "8", "103": "10"}
    write_files(course, {"class/di_LATE_104_504_lab.ipynb": make_lab_submission()})
    assert "1 held back" in run_batch(course)
    assert read_canvas_upload(course) == {"101": "10", "102": "8", "103": "10"}


def test_page_waives_every_unknown_penalty_in_one_step_that_can_be_undone(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "a")
    assert_page_is_accessible(page)
    click_element(page, "Waive the penalty for all 2")
    assert "late" not in get_element_text(page, "main")
    republish_results(course)
    assert read_canvas_upload(course) == {"101": "10", "102": "10", "103": "10"}
    press_keys(page, "u")
    republish_results(course)
    assert read_canvas_upload(course) == {"101": "10"}


@pytest.mark.slow
def test_rerun_remembers_the_gradebook_until_told_to_forget_it(moodle_course):
    run_batch(moodle_course)
    assert read_moodle_upload(moodle_course) == {"Participant 11": "8"}
    write_files(moodle_course, {"worksheet.csv": make_worksheet(16)})
    run_batch(moodle_course)
    assert read_moodle_upload(moodle_course) == {"Participant 11": "7"}
    (moodle_course / "worksheet.csv").unlink()
    run_batch(moodle_course)
    assert read_moodle_upload(moodle_course) == {"Participant 11": "7"}
    run_batch(moodle_course, "--no-gradebook")
    assert read_grades_csv(moodle_course)["11"]["score"] == "10"
    assert not (moodle_course / "out/upload/worksheet.csv").exists()


@pytest.mark.slow
def test_submission_newer_than_remembered_worksheet_is_held(moodle_course):
    write_files(moodle_course, {ADA_FILE: make_lab_submission(why="A second attempt.")})
    for _ in range(2):
        assert "export is older than the work" in run_batch(moodle_course)
        assert read_moodle_upload(moodle_course) == {}
    write_files(moodle_course, {"worksheet.csv": make_worksheet(17)})
    run_batch(moodle_course)
    assert read_moodle_upload(moodle_course) == {"Participant 11": "6"}


def test_remembered_gradebook_is_not_applied_to_another_class(moodle_course):
    write_files(moodle_course, {"worksheet.csv": make_worksheet(13, name="Zed Quill")})
    assert "has only 0 of its 1 students" in run_batch(moodle_course, status=2)
    (moodle_course / "worksheet.csv").unlink()
    shutil.rmtree(moodle_course / "class")
    write_files(moodle_course, {"class/Zed Quill_11_assignsubmission_file/lab.ipynb": make_lab_submission(double="5")})
    assert "seems to hold another class" in run_batch(moodle_course, status=2)
    assert read_moodle_upload(moodle_course) == {"Participant 11": "8"}


def test_rerun_remembers_the_group_list(lab_course):
    groups = "canvas_user_id,group_name\n101,Otters\n102,Otters\n"
    write_files(
        lab_course,
        {"class/otters_101_501_lab.ipynb": make_lab_submission(), "canvas.csv": CANVAS_EXPORT, "groups.csv": groups},
    )
    run_batch(lab_course, "--gradebook", "canvas.csv", "--groups", "groups.csv")
    (lab_course / "groups.csv").unlink()
    run_batch(lab_course)
    assert read_canvas_upload(lab_course) == {"101": "10", "102": "10"}
