import re

import pytest
from support import PDF_BYTES, linux_only, read_csv_rows, write_files
from support.canvas import TEACHER_ID, TOKEN, MockCanvas
from support.lms_workflow import CORRECT_SUBMISSION, INCORRECT_SUBMISSION, LATE_POLICY, make_step_runner
from support.mock_lms import SIGN_IN_PAGE

pytestmark = linux_only


@pytest.fixture
def canvas():
    with MockCanvas() as canvas:
        canvas.add_submission(101, CORRECT_SUBMISSION, late=True, points_deducted=2)
        canvas.add_submission(102, INCORRECT_SUBMISSION, name="../../my: lab.ipynb")
        canvas.add_submission(103, PDF_BYTES)
        canvas.add_submission(104)
        yield canvas


@pytest.fixture
def run_steps(canvas, lab_course):
    return make_step_runner("canvas", canvas, lab_course)


def get_grade_states(canvas):
    """Map each user_id id to the entered score and the number of comments."""
    return {
        user_id: (submission.get("entered_score"), len(submission["submission_comments"]))
        for user_id, submission in canvas.submissions.items()
    }


POSTED_STATES = {101: (20, 1), 102: (8, 1), 103: (None, 0), 104: (None, 0)}


def test_pull_batch_push_posts_once_and_is_idempotent(canvas, run_steps):
    output = run_steps("pull", "batch", "preview")
    assert "would post no grade to 8" in output
    assert "not graded (unreadable)" in output
    assert canvas.list_write_requests() == []
    run_steps("push")
    assert get_grade_states(canvas) == POSTED_STATES
    comment = canvas.submissions[102]["submission_comments"][0]
    assert "FP<FN here" in comment["comment"]
    assert comment["file"].startswith("<!doctype html>")
    canvas.request_log.clear()
    output = run_steps("pull", "batch", "push")
    assert "0 new files" in output
    assert "0 graded now" in output
    assert canvas.list_write_requests() == []


def test_transient_faults_are_retried_without_a_duplicate_comment(canvas, run_steps):
    canvas.faults += [
        ("GET", "submissions", 429),
        ("GET", "submissions", 403),
        ("GET", "/files/", 503),
        ("GET", "/files/", "timeout after handling"),
    ]
    run_steps("pull", "batch")
    canvas.faults += [
        ("POST", "/upload", 500),
        ("PUT", "/101", 429),
        ("PUT", "/101", "timeout after handling"),
        ("PUT", "/102", 502),
    ]
    run_steps("push")
    assert (get_grade_states(canvas), canvas.faults) == (POSTED_STATES, [])


@pytest.mark.slow
def test_push_resumes_after_failing_for_one_student(canvas, run_steps):
    run_steps("pull", "batch")
    canvas.faults.append(("PUT", "/101", 422))
    assert "failed Canvas answered 422" in run_steps("push", status=3)
    assert get_grade_states(canvas)[102] == (8, 1)
    canvas.add_submission(101, concluded=True)
    assert "failed: 1, unchanged: 1" in run_steps("push", status=3)
    canvas.add_submission(101, concluded=False)
    run_steps("push")
    assert get_grade_states(canvas) == POSTED_STATES


@pytest.mark.slow
def test_push_skips_excused_manually_graded_and_resubmitted_students(canvas, run_steps, tmp_path):
    canvas.add_submission(106, CORRECT_SUBMISSION, excused=True)
    canvas.add_submission(
        107,
        CORRECT_SUBMISSION,
        score=3,
        grader_id=TEACHER_ID,
        submission_comments=[{"id": 1, "author_id": 107, "comment": "[grader 000000000000: 3]"}],
    )
    run_steps("pull", "batch", "push")
    canvas.add_submission(101, score=5, entered_score=7)
    canvas.add_submission(102, CORRECT_SUBMISSION)
    canvas.request_log.clear()
    output = run_steps("push")
    assert "excused: 1" in output
    assert "graded by hand: 2" in output
    assert "resubmitted since the pull: 1" in output
    assert canvas.list_write_requests() == []
    run_steps("pull", "batch", "push")
    assert (get_grade_states(canvas)[101], get_grade_states(canvas)[102]) == ((7, 1), (20, 2))
    assert len(list((tmp_path / "in").glob("*_102_*"))) == 1


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"CANVAS_TOKEN": ""}, "Set CANVAS_TOKEN"),
        ({"CANVAS_TOKEN": "old"}, "rejected the token"),
        ({"CANVAS_URL": "ftp://"}, "--url must be the https address"),
    ],
)
def test_pull_names_the_invalid_setting(run_steps, env, message):
    assert message in run_steps("pull", status=2, env=env)


def test_pull_rejects_a_directory_with_unrelated_files(run_steps, tmp_path):
    write_files(tmp_path, {"in/mine_101_1_notes.txt": "keep"})
    assert "Choose another --out" in run_steps("pull", status=2)
    assert (tmp_path / "in/mine_101_1_notes.txt").read_text() == "keep"


def test_push_ignores_grading_scheme_names_and_replaces_missing_policy_scores(canvas, run_steps):
    canvas.grading_scheme = {"8": 20}
    canvas.add_submission(101, score=0, entered_score=0, grade_matches_current_submission=False)
    canvas.add_submission(
        105, CORRECT_SUBMISSION, score=0, entered_score=0, grader_id=TEACHER_ID, grade_matches_current_submission=False
    )
    assert "graded by hand: 1" in run_steps("pull", "batch", "push")
    assert get_grade_states(canvas) == POSTED_STATES | {105: (0, 0)}


def test_group_grade_is_posted_only_if_correct_for_every_member(canvas, run_steps, lab_course):
    canvas.assignment["group_category_id"] = 5
    canvas.submissions.clear()
    for user_id in range(1, 7):
        canvas.add_submission(100 + user_id, CORRECT_SUBMISSION, group={"id": (user_id + 1) // 2})
    canvas.add_submission(104, score=3, entered_score=3, grader_id=TEACHER_ID)
    write_files(lab_course, {"out/marks.csv": "student_id,question,points\n106,total,5\n"})
    output = run_steps("pull", "batch", "push", "push")
    assert "since 104 was graded by hand" in output
    assert "since 106 has earned another grade" in output
    assert list(get_grade_states(canvas).values()) == [(20, 1), (20, 1), (None, 0), (3, 0), (None, 0), (None, 0)]
    canvas.assignment["grade_group_students_individually"] = True
    run_steps("push")
    assert [grade for grade, _ in get_grade_states(canvas).values()] == [20, 20, 20, 3, 20, 10]


@pytest.mark.slow
@pytest.mark.parametrize("is_policy_visible", [True, False])
def test_late_penalty_is_not_applied_on_top_of_the_canvas_penalty(canvas, run_steps, lab_course, is_policy_visible):
    canvas.submissions.clear()
    late_fields = {"submitted_at": "2027-03-14T02:00:00Z"}
    canvas.late_policy = {"late_submission_deduction_enabled": True} if is_policy_visible else None
    canvas.assignment["due_at"] = "2027-03-14T01:00:00Z"
    canvas.add_submission(101, CORRECT_SUBMISSION, late=True, late_deduction=5, **late_fields)
    canvas.add_submission(102, CORRECT_SUBMISSION, late=False, **late_fields)
    canvas.add_submission(103, CORRECT_SUBMISSION, **late_fields)
    canvas.overrides = [{"student_ids": [103], "due_at": "2027-03-15T01:00:00Z"}]
    write_files(lab_course, {"late.toml": LATE_POLICY})
    assert "unchanged: 3" in run_steps("pull", "late", "push", "push")
    assert [submission["score"] for submission in canvas.submissions.values()] == [15, 18, 20]


def get_scores(course_directory):
    return {int(row["student_id"]): row["score"] for row in read_csv_rows(course_directory / "out/grades.csv")}


DUE_AT, EXTENDED_DUE_AT = "2027-03-14T01:00:00Z", "2027-03-17T00:00:00Z"  # DUE_AT equals `due` in LATE_POLICY
THREE_DAYS_LATE = "2027-03-16T12:00:00Z"


@pytest.mark.parametrize("base_due_at", [DUE_AT, None])
def test_student_section_and_group_overrides_extend_the_deadline(canvas, run_steps, lab_course, base_due_at):
    canvas.submissions.clear()
    canvas.assignment["due_at"] = base_due_at
    targets = [{"student_ids": [102, 105]}, {"course_section_id": 7}, {"group_id": 8}]
    canvas.overrides = [target | {"due_at": EXTENDED_DUE_AT} for target in targets]
    for user_id, fields in {101: {}, 102: {}, 103: {"section_id": 7}, 104: {"group": {"id": 8}}}.items():
        canvas.add_submission(user_id, CORRECT_SUBMISSION, submitted_at=THREE_DAYS_LATE, **fields)
    canvas.add_submission(105, CORRECT_SUBMISSION, submitted_at="2027-03-17T01:00:00Z")
    write_files(lab_course, {"late.toml": LATE_POLICY})
    run_steps("pull", "late")
    assert get_scores(lab_course) == {101: "7", 102: "10", 103: "10", 104: "10", 105: "9"}


def test_manual_late_status_or_removed_due_date_determines_lateness(canvas, run_steps, lab_course):
    canvas.submissions.clear()
    canvas.assignment["due_at"] = DUE_AT
    canvas.overrides = [{"student_ids": [102], "due_at": None}]
    cases = {
        101: ({}, "7"),
        102: ({}, "10"),
        103: ({"late_policy_status": "extended"}, "10"),
        104: ({"late_policy_status": "none"}, "10"),
        105: ({"custom_grade_status_id": 4}, "10"),
        106: ({"late_policy_status": "late", "seconds_late_override": 86400}, "9"),
        107: ({"late_policy_status": "late", "seconds_late_override": 7200, "submitted_at": DUE_AT}, "9"),
    }
    for user_id, (fields, _) in cases.items():
        canvas.add_submission(user_id, CORRECT_SUBMISSION, **{"submitted_at": THREE_DAYS_LATE} | fields)
    write_files(lab_course, {"late.toml": LATE_POLICY})
    run_steps("pull", "late")
    assert get_scores(lab_course) == {user_id: expected for user_id, (_, expected) in cases.items()}


def test_pull_rejects_a_sign_in_page_and_keeps_the_previous_file(canvas, run_steps, lab_course):
    run_steps("pull")
    canvas.add_submission(102, CORRECT_SUBMISSION)
    canvas.faults.append(("GET", "/files/", "sign-in page"))
    assert f"{len(SIGN_IN_PAGE)} bytes for lab.ipynb, which has {len(CORRECT_SUBMISSION)}" in run_steps("pull")
    assert [path.read_bytes() for path in lab_course.glob("in/*_102_*")] == [INCORRECT_SUBMISSION]
    run_steps("pull")
    assert [path.read_bytes() for path in lab_course.glob("in/*_102_*")] == [CORRECT_SUBMISSION]


def test_pull_replaces_a_stored_sign_in_page_but_not_an_edited_file(run_steps, lab_course):
    run_steps("pull")
    sign_in_path, edited_path = (next(lab_course.glob(f"in/*_{user_id}_*")) for user_id in (101, 103))
    sign_in_path.write_bytes(SIGN_IN_PAGE)
    edited_path.write_bytes(INCORRECT_SUBMISSION)
    assert "1 new files" in run_steps("pull")
    assert (sign_in_path.read_bytes(), edited_path.read_bytes()) == (CORRECT_SUBMISSION, INCORRECT_SUBMISSION)


def test_no_request_is_sent_before_retry_after_has_passed(canvas, run_steps):
    canvas.faults.append(("GET", "submissions", "throttle"))
    assert "3 new files" in run_steps("pull")
    assert canvas.throttled_count == 1


@pytest.mark.parametrize(("status", "retry_after"), [(429, "7200"), (503, "Fri, 31 Dec 2100 23:59:59 GMT")])
def test_long_retry_after_stops_the_command(canvas, run_steps, status, retry_after):
    canvas.faults.append(("GET", "submissions", (status, {"Retry-After": retry_after}, b"")))
    assert re.search(r"asks for no requests in the next \d{4,} s", run_steps("pull", status=3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        {"error": "invalid grade"},
        {"errors": [{"message": f"invalid grade {TOKEN}"}]},
        {"errors": {"a": "invalid grade"}},
    ],
)
def test_rejected_request_reports_the_reason_without_the_token(canvas, run_steps, body):
    canvas.faults.append(("PUT", "/101", (400, {}, body)))
    run_steps("pull", "batch")
    assert re.search(r"answered 400 to PUT \S+/101: .*invalid grade", run_steps("push", status=3))
