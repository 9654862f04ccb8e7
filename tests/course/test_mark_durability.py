"""No mark is lost under a random sequence of CSV edits, stale copies, marking page edits and reruns."""

import itertools
import random

import pytest
from support import linux_only
from support.lab import read_marks_csv, read_uploaded_grades, republish_results, save_marks_csv, update_marks_row

from grader.course.marking import form_handlers
from grader.course.marking.state import MarkingState
from grader.course.model.event_log import Event, EventKey
from grader.course.storage.database import open_store

pytestmark = linux_only
STUDENT_IDS = ["007", "008", "009"]


def mark_on_page(course, student_id, points):
    with open_store(course / "out") as store, (state := MarkingState(store)).record_events("Ann") as events:
        event_log, event_key = state.assignment.event_log, EventKey("mark", student_id, "why")
        answer_version = state.assignment.get_answer_version(state.assignment.records[student_id], "why")
        events.append(
            form_handlers.build_mark_event(
                event_log,
                Event(key=event_key, points=points),
                event_key,
                event_log.get_latest_id(event_key),
                answer_version,
            )
        )


def get_points(rows, student_id):
    return next(row["points"] for row in rows if row["student_id"] == student_id)


@pytest.mark.parametrize("seed", range(6))
def test_latest_edit_is_uploaded_or_reported_as_conflict(course, seed):
    """Every new value is unique, so that it can be traced to the upload or to a conflict."""
    rng, values = random.Random(seed), (n / 100 for n in itertools.count(1))
    copies, previous_points, latest_points = [read_marks_csv(course)], {}, {}
    for _ in range(50):
        action, student_id = (
            rng.choice(["edit", "edit", "revert", "old copy", "fresh", "page"]),
            rng.choice(STUDENT_IDS),
        )
        copy_index = rng.randrange(max(0, len(copies) - 4), len(copies))
        if action == "fresh":
            copies.append(read_marks_csv(course))
        elif action == "page":
            latest_points[student_id] = next(values)
            mark_on_page(course, student_id, latest_points[student_id])
        elif action == "old copy":
            save_marks_csv(course, rng.choice(copies))
        elif value := previous_points.get((copy_index, student_id)) if action == "revert" else next(values):
            previous_points[copy_index, student_id], latest_points[student_id] = (
                get_points(copies[copy_index], student_id),
                float(value),
            )
            copies[copy_index] = update_marks_row(copies[copy_index], student_id, points=str(value))
            save_marks_csv(course, copies[copy_index])
        grades = {grade.record.id: grade for grade in republish_results(course).grades}
        for student_id, points in latest_points.items():
            if student_id in read_uploaded_grades(course):
                assert float(read_uploaded_grades(course)[student_id]) == pytest.approx(6 + points)
            else:
                assert f" {points:g} from " in str(grades[student_id].open_issues[0])
