import shutil

import pytest
from support import PDF_BYTES, linux_only, read_csv_rows, write_files
from support.lms_workflow import CORRECT_SUBMISSION, INCORRECT_SUBMISSION, LATE_POLICY, make_step_runner
from support.moodle import DUE_TIMESTAMP, VERSION_5_1, VERSION_5_2_4, MockMoodle

pytestmark = linux_only


@pytest.fixture
def moodle():
    with MockMoodle() as moodle:
        moodle.add_submission(101, CORRECT_SUBMISSION)
        moodle.add_submission(102, INCORRECT_SUBMISSION)
        yield moodle


@pytest.fixture
def run_steps(moodle, lab_course):
    return make_step_runner("moodle", moodle, lab_course)


def get_grades(moodle):
    return {user_id: student["grade"] for user_id, student in moodle.students.items() if student["grade"] >= 0}


def test_pull_batch_push_posts_once_and_is_idempotent(moodle, run_steps, lab_course):
    moodle.add_submission(103, PDF_BYTES)
    moodle.add_submission(104)
    moodle.add_submission(105, CORRECT_SUBMISSION, status="draft")
    output = run_steps("pull", "batch", "preview")
    assert "No102 O'Student (102): would post no grade to 8" in output
    assert "still a draft" in output
    assert moodle.saved_user_ids == []
    moodle.faults += [("POST", "server.php", 503), ("POST", "upload.php", "timeout after handling")]
    run_steps("push")
    assert get_grades(moodle) == {101: 20, 102: 8}
    assert "FP&lt;FN" in moodle.students[102]["comment"]
    assert [file["filename"] for file in moodle.students[102]["feedback"]] == ["feedback.html"]
    moodle.saved_user_ids.clear()
    shutil.rmtree(lab_course / "out")
    assert "0 new files" in run_steps("pull", "batch", "push")
    assert moodle.saved_user_ids == []


def test_push_preserves_manual_grades_and_feedback(moodle, run_steps):
    moodle.add_submission(103, CORRECT_SUBMISSION, locked=True)
    moodle.add_submission(
        104, CORRECT_SUBMISSION, comment="<p>See me.</p>", feedback=[moodle.store_file("notes.txt", b"mine")]
    )
    run_steps("pull", "batch", "push")
    moodle.add_submission(101, grade=3)
    moodle.add_submission(104, INCORRECT_SUBMISSION)
    assert "resubmitted since the pull: 1" in run_steps("push")
    assert "graded by hand: 1" in run_steps("pull", "batch", "push")
    assert (get_grades(moodle), moodle.students[103]["comment"]) == ({101: 3, 102: 8, 104: 8}, "")
    student = moodle.students[104]
    assert student["comment"].startswith("<p>See me.</p>")
    assert student["comment"].count("[grader") == 1
    assert [file["filename"] for file in student["feedback"]] == ["notes.txt", "feedback.html"]
    run_steps("overwrite")
    assert get_grades(moodle) == {101: 20, 102: 8, 104: 8}


def test_error_payload_or_dropped_grade_fails_only_that_student(moodle, run_steps, lab_course):
    moodle.add_submission(100, CORRECT_SUBMISSION, rejects_saves=True)
    moodle.add_submission(101, drops_grades=True)
    write_files(lab_course, {"out/marks.csv": "student_id,question,points\n102,total,12\n"})
    run_steps("pull", "batch")
    output = run_steps("push", status=3)
    assert "nopermissions" in output
    assert "did not take the grade" in output
    assert "nothing over the maximum" in output
    assert (get_grades(moodle), moodle.students[101]["comment"]) == ({102: 20}, "")
    moodle.add_submission(100, rejects_saves=False)
    moodle.add_submission(101, drops_grades=False)
    run_steps("push")
    assert get_grades(moodle) == {100: 20, 101: 20, 102: 20}
    assert "rejected the token" in run_steps("pull", status=2, env={"MOODLE_TOKEN": "old"})


def test_push_preserves_workflow_state_and_unreleased_feedback(moodle, run_steps):
    moodle.assignment["markingworkflow"] = 1
    moodle.add_submission(101, state="inreview")
    moodle.add_submission(103, CORRECT_SUBMISSION, comment="By hand.")
    assert "unchanged: 2" in run_steps("pull", "batch", "push", "push")
    moodle.add_submission(101, INCORRECT_SUBMISSION)
    moodle.add_submission(102, CORRECT_SUBMISSION, comment="By hand.")
    run_steps("pull", "batch", "push")
    assert (get_grades(moodle), moodle.students[101]["state"]) == ({101: 8, 102: 8}, "inreview")
    assert [moodle.students[user_id]["comment"] for user_id in (102, 103)] == ["By hand."] * 2


def test_late_penalty_uses_moodle_times_and_extensions(moodle, run_steps, lab_course):
    fields_by_user = {103: {}, 104: {"extension": DUE_TIMESTAMP + 99}, 105: {"override": DUE_TIMESTAMP + 99}, 106: {}}
    for user_id, fields in fields_by_user.items():
        moodle.add_submission(user_id, CORRECT_SUBMISSION, time=DUE_TIMESTAMP + 60, **fields)
    write_files(lab_course, {"late.toml": f'{LATE_POLICY}[extensions]\n"S106@example.edu" = 2027-03-14T20:00:00'})
    run_steps("pull", "late")
    assert [row["score"] for row in read_csv_rows(lab_course / "out/grades.csv")] == ["10", "4", "9", "10", "10", "10"]


def test_group_members_are_graded_and_ungrouped_students_are_reported(moodle, run_steps):
    moodle.assignment["teamsubmission"] = 1
    moodle.add_submission(101, group=7)
    moodle.add_submission(103, group=7)
    assert "(102): they are in no group" in run_steps("pull", "batch", "push")
    assert get_grades(moodle) == {101: 20, 103: 20}


def has_generated_feedback(attempt):
    return "[grader" in attempt["comment"] and [file["filename"] for file in attempt["feedback"]] == ["feedback.html"]


def override_total(course_directory, user_id, points):
    write_files(course_directory, {"out/marks.csv": f"student_id,question,points\n{user_id},total,{points}\n"})


@pytest.mark.slow
@pytest.mark.parametrize("method", ["untilpass", "automatic"])
def test_reopened_attempt_gets_its_feedback_and_keeps_its_file(moodle, run_steps, lab_course, method):
    moodle.assignment |= {"attemptreopenmethod": method, "maxattempts": 3}
    run_steps("pull", "batch", "push")
    (first_attempt,) = moodle.students[102]["previous"]
    assert has_generated_feedback(first_attempt)
    assert "0 new files" in run_steps("pull")
    assert [path.read_bytes() for path in lab_course.glob("in/*_102_*")] == [INCORRECT_SUBMISSION]
    for directory in ("in", "out"):
        shutil.rmtree(lab_course / directory)
    moodle.add_submission(102, CORRECT_SUBMISSION, status="draft")
    assert "unchanged: 2" in run_steps("pull", "batch", "push")
    assert moodle.gradebook == {101: 20, 102: 8}
    moodle.add_submission(102, status="submitted")
    assert "resubmitted since the pull: 1" in run_steps("push")
    run_steps("pull", "batch", "push")
    assert (moodle.gradebook, first_attempt["grade"]) == ({101: 20, 102: 20}, 8)
    assert has_generated_feedback(moodle.get_attempts(102)[1])


def test_push_interrupted_after_the_grade_resumes_without_using_an_attempt(moodle, run_steps):
    moodle.assignment["maxattempts"] = 3
    moodle.add_submission(101, INCORRECT_SUBMISSION)
    run_steps("pull", "batch")
    moodle.faults.append(("POST", "upload.php", 413))
    run_steps("push", status=3)
    run_steps("push")
    assert [has_generated_feedback(attempt) for attempt in moodle.get_attempts(101)] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("max_attempts", "points"), [(2, 4.5), (-1, 4.5), (3, 6)], ids=["last attempt", "unlimited attempts", "passing"]
)
def test_regrade_after_reopening_reaches_the_gradebook(moodle, run_steps, lab_course, max_attempts, points):
    moodle.assignment["maxattempts"] = max_attempts
    run_steps("pull", "batch", "push")
    override_total(lab_course, 102, points)
    assert "unchanged: 2" in run_steps("batch", "push", "push")
    assert moodle.gradebook[102] == 2 * points
    assert has_generated_feedback(moodle.get_attempts(102)[1])
    moodle.add_submission(102, CORRECT_SUBMISSION)
    (lab_course / "out").rename(lab_course / "previous-out")
    run_steps("pull", "batch", "push")
    assert moodle.gradebook[102] == 20


@pytest.mark.slow
def test_regrade_that_could_forfeit_an_attempt_fails_until_entered_in_moodle(moodle, run_steps, lab_course):
    moodle.assignment["maxattempts"] = 3
    run_steps("pull", "batch", "push")
    override_total(lab_course, 102, 4.5)
    run_steps("batch")
    moodle.saved_user_ids.clear()
    assert "Cannot change 8 to 9: attempt 2 is open" in run_steps("push", status=3)
    assert moodle.saved_user_ids == []
    moodle.add_submission(102, grade=7)
    assert "graded by hand: 1" in run_steps("push")


def test_every_member_of_a_reopened_group_gets_the_grade_in_the_gradebook(moodle, run_steps):
    moodle.assignment |= {"teamsubmission": 1, "maxattempts": 3}
    moodle.students.clear()
    for user_id in range(101, 107):
        moodle.add_submission(user_id, INCORRECT_SUBMISSION, group=(user_id - 99) // 2)
    moodle.add_submission(104, comment="<p>See me.</p>")
    moodle.add_submission(106, grade=15)
    run_steps("pull", "batch")
    output = run_steps("push", status=3)
    assert "own feedback comment" in output
    assert "since 106 was graded by hand" in output
    assert moodle.gradebook == {101: 8, 102: 8}
    for user_id in (101, 102):
        assert [has_generated_feedback(attempt) for attempt in moodle.get_attempts(user_id)] == [True, False]
    assert moodle.students[104]["comment"] == "<p>See me.</p>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "state", "expected_grade"),
    [(VERSION_5_1, "released", 9), (VERSION_5_2_4, "released", 8), (VERSION_5_2_4, "readyforrelease", 8)],
)
def test_released_grade_changes_only_in_versions_that_allow_it(
    moodle, run_steps, lab_course, version, state, expected_grade
):
    moodle.version, moodle.assignment["markingworkflow"] = version, 1
    run_steps("pull", "batch", "push")
    moodle.add_submission(102, state=state)
    override_total(lab_course, 102, 4.5)
    run_steps("batch")
    is_read_only = expected_grade == 8
    assert ("back to In review" in run_steps("push", status=3 if is_read_only else 0)) == is_read_only
    assert (get_grades(moodle)[102], has_generated_feedback(moodle.students[102])) == (expected_grade, True)
    moodle.add_submission(102, state="inreview")
    run_steps("push")
    assert get_grades(moodle)[102] == 9


def test_sign_in_page_replaces_neither_a_submission_nor_a_feedback_file(moodle, run_steps, lab_course):
    moodle.faults.append(("POST", "pluginfile.php", "sign-in page"))
    assert "sign-in page" in run_steps("pull")
    assert not list(lab_course.glob("in/*_101_*"))
    moodle.add_submission(101, comment="", feedback=[moodle.store_file("notes.txt", b"mine")])
    run_steps("pull", "batch")
    moodle.faults.append(("POST", "pluginfile.php", "sign-in page"))
    assert "sign-in page" in run_steps("push", status=3)
    run_steps("push")
    assert [file["filesize"] for file in moodle.students[101]["feedback"] if file["filename"] == "notes.txt"] == [4]
