"""Cases in which a plausible upload would give the wrong grades in the LMS."""

import json
import zipfile

from support import linux_only, read_csv_rows, run_cli, write_files
from support.lab import make_lab_submission, read_uploaded_grades, run_lab_batch
from support.lms_workflow import CORRECT_SUBMISSION, INCORRECT_SUBMISSION

pytestmark = linux_only
WORKSHEET = """Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed,Last modified (submission),Last modified (grade)
Participant 1,Ada A,Submitted,Équipe B & C,,100,Yes,-,-
Participant 2,Bo B,Submitted,Équipe B & C,,100,Yes,-,-
Participant 3,Cy C,Submitted,Locked,40,100,No,-,-
"""
GRADEBOOK = """Student,ID,Section,Lab (5)
Points Possible,,,10
"A, Ada",101,S,
"B, Bo",102,S,
"C, Cy",103,S,
"""


def read_upload_column(course_directory, name):
    return [row[name] for row in read_csv_rows(course_directory / "out/upload/export.csv")]


def test_moodle_upload_matches_escaped_group_skips_locked_grade_and_caps_at_maximum(lab_course):
    directory_names = ["Équipe B amp; C_8", "Locked_9"]
    write_files(
        lab_course, {f"class/{name}_assignsubmission_file/a.ipynb": CORRECT_SUBMISSION for name in directory_names}
    )
    write_files(
        lab_course, {"export.csv": WORKSHEET, "out/marks.csv": "student_id,question,points\n1,total,11\n2,total,11"}
    )
    output = run_lab_batch(lab_course, "--overwrite", exercise="quiz")
    assert "Cy C (3): Left out of the upload: the grade is locked" in output
    assert "in place of 110" in output
    assert read_upload_column(lab_course, "Grade") == ["100", "100"]
    with zipfile.ZipFile(lab_course / "out/upload/feedback.zip") as archive:
        assert archive.namelist() == ["Équipe B amp; C_8_assignsubmission_file_/feedback.html"]


def test_canvas_group_members_are_credited_with_the_groups_option(lab_course):
    groups = "name,canvas_user_id,group_name\nAda,101,Team Otter\nBo,102,Team Otter\nCy,103,Seals\n"
    write_files(
        lab_course,
        {"class/teamotter_101_501_a.ipynb": CORRECT_SUBMISSION, "export.csv": GRADEBOOK, "groups.csv": groups},
    )
    assert "Pass --groups" in run_lab_batch(lab_course, exercise="quiz")
    run_lab_batch(lab_course, "--groups", "groups.csv", exercise="quiz")
    assert read_upload_column(lab_course, "ID") == ["101", "102"]


def test_exercise_without_points_uploads_the_pass_fraction(lab_course):
    write_files(lab_course, {"class/007.ipynb": CORRECT_SUBMISSION, "class/008.ipynb": INCORRECT_SUBMISSION})
    run_lab_batch(lab_course, exercise="tutorial")
    assert read_uploaded_grades(lab_course) == {"007": "10", "008": "5"}
    run_cli("ci", "prairielearn", "class/008.ipynb", "-e", "tutorial", "--out", "pl", cwd=lab_course)
    assert json.loads((lab_course / "pl/results.json").read_text())["score"] == 0.5


def test_helper_module_from_an_earlier_blackboard_attempt_is_importable(lab_course):
    first, second = "class/Lab_007_attempt_2027-01-01-10-00-00", "class/Lab_007_attempt_2027-01-02-10-00-00"
    files = {f"{first}_tools.py": "four = 4", f"{first}_old.ipynb": INCORRECT_SUBMISSION}
    write_files(lab_course, files | {f"{second}_lab.ipynb": make_lab_submission(double="__import__('tools').four")})
    run_lab_batch(lab_course, exercise="quiz")
    assert read_uploaded_grades(lab_course) == {"007": "10"}
