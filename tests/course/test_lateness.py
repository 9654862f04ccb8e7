"""Tests of the late policy and the late penalty."""

from datetime import datetime

import pytest
from support import linux_only, make_zip, write_files
from support.lab import (
    make_lab_submission,
    read_feedback_page,
    read_grades_csv,
    read_marks_csv,
    read_uploaded_grades,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)

from grader.course.model.late_policy import read_late_policy
from grader.course.model.lateness import compute_lateness
from grader.course.model.roster import StudentRecord
from grader.errors import UsageError

# Daylight saving time starts in the night after this deadline.
POLICY = """due = 2027-03-13T20:00:00
timezone = "America/New_York"
grace_minutes = 5
penalty_per_day = 0.1
max_penalty = 0.5
"""


def load_policy(tmp_path, text=POLICY):
    return read_late_policy(write_files(tmp_path, {"late.toml": text}) / "late.toml")


@pytest.mark.parametrize(
    ("time", "expected_fraction"),
    [
        ("2027-03-13T20:05:00", 0),
        ("2027-03-13T20:05:01", 0.1),
        ("2027-03-14T01:05:00Z", 0),
        ("2027-03-14T20:00:00", 0.1),
        ("2027-03-15T00:00:01Z", 0.2),  # 23 hours and a second
        ("2027-03-14 18:30:00.118204000 -07:00", 0.2),
        ("2027-03-15 00:30:00.118204000 Z", 0.2),
        ("Monday, 15 March 2027, 8:01 PM", 0.3),
        ("Montag, 15. März 2027, 20:01", 0.3),
        ("lundi 15 mars 2027, 19:59", 0.2),
        ("2028-01-01T00:00:00", 0.5),
    ],
)
def test_late_penalty_counts_each_started_day(tmp_path, time, expected_fraction):
    record = StudentRecord(id="a", upload_id="a", submitted_at=time)
    assert compute_lateness(load_policy(tmp_path), record, "", []).penalty_fraction == pytest.approx(expected_fraction)


def test_late_day_has_25_hours_when_dst_ends(tmp_path):
    autumn_policy = load_policy(tmp_path, POLICY.replace("2027-03-13", "2027-11-06"))
    record = StudentRecord(id="a", upload_id="a", submitted_at="2027-11-08T00:59:00Z")
    assert compute_lateness(autumn_policy, record, "", []).penalty_fraction == 0.1


@pytest.mark.parametrize(
    "record_fields",
    [{"is_late": True}, {"submitted_at": "03/04/2027 10:00"}, {"submitted_at": "5 oct. 2026 1403"}],
    ids=str,
)
def test_lateness_is_unknown_if_time_is_missing_or_ambiguous(tmp_path, record_fields):
    lateness = compute_lateness(load_policy(tmp_path), StudentRecord(id="a", upload_id="a", **record_fields), "", [])
    assert (lateness.penalty_fraction, lateness.is_unknown) == (0, True)


def test_late_penalty_uses_latest_deadline_and_defers_to_lms_penalty(tmp_path):
    def compute_penalty(extensions=(), **record_fields):
        record = StudentRecord(id="a", upload_id="a", submitted_at="2027-03-16T10:00:00", **record_fields)
        return compute_lateness(load_policy(tmp_path), record, "", list(extensions)).penalty_fraction

    assert compute_penalty() == pytest.approx(0.3)
    assert compute_penalty([datetime(2027, 3, 15, 20)]) == 0.1
    assert compute_penalty(extended_deadline="Tuesday, 16 March 2027, 1:00 PM") == 0
    assert compute_penalty(has_lms_penalty=True) == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.1", "10", "10% is 0.1"),
        ("T20:00:00", "", "due needs both a day and a time"),
        ("New_York", "Boston", "is not an IANA time zone name"),
        ("grace_minutes", "grace", "unknown field `grace`"),
        ("max_penalty = 0.5", "[extensions]\na@example.edu = 2027-03-16T20:00:00", "quotes"),
    ],
)
def test_invalid_late_policy_raises_specific_error(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        load_policy(tmp_path, POLICY.replace(old, new))


@linux_only
def test_late_penalty_applies_after_manual_marks_and_policy_is_remembered(lab_course):
    timestamps = {"007": "2027-03-13-20-04-00", "008": "2027-03-15-09-00-00", "009": "2027-03-15-09-00-00"}
    download = {
        f"Lab_{student_id}_attempt_{timestamp}_lab.ipynb": make_lab_submission()
        for student_id, timestamp in timestamps.items()
    }
    write_files(lab_course, {"class.zip": make_zip(download), "late.toml": POLICY.encode("utf-16")})
    run_lab_batch(lab_course, "--policy", "late.toml", source="class.zip")
    save_marks_csv(
        lab_course,
        update_marks_row([row | {"points": "3"} for row in read_marks_csv(lab_course)], "009", "total", points="1"),
    )
    for _ in range(2):
        republish_results(lab_course)
    assert read_uploaded_grades(lab_course) == {"007": "9", "008": "7", "009": "0"}
    row = read_grades_csv(lab_course)["008"]
    assert [row[name] for name in ("score", "raw_score", "penalty", "late")] == ["7", "9", "2", "late"]
    assert row["late_reason"] == "2 days late: handed in 2027-03-15 09:00 EDT, and due 2027-03-13 20:00 EST."
    assert "Raw score 9, less a late penalty of 2." in read_feedback_page(lab_course, "008")
    write_files(lab_course, {"late.toml": f"{POLICY}[extensions]\n80 = 2027-03-16T20:00:00"})
    assert "extension for 80" in run_lab_batch(lab_course, source="class.zip", status=2)
    write_files(lab_course, {"late.toml": f"{POLICY}[extensions]\n8 = 2027-03-16T20:00:00"})
    run_lab_batch(lab_course, source="class.zip")
    (lab_course / "late.toml").unlink()
    run_lab_batch(lab_course, source="class.zip")
    assert read_uploaded_grades(lab_course) == {"007": "9", "008": "9", "009": "0"}
    run_lab_batch(lab_course, "--no-policy", source="class.zip")
    assert read_uploaded_grades(lab_course)["009"] == "1"
