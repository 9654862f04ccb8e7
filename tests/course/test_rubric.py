"""A mark is a stated starting point plus its items, and no rubric edit changes a score without a preview."""

import sqlite3
from contextlib import closing

import pytest
from support import linux_only, replace_in_file
from support.lab import (
    read_grades_csv,
    read_marks_csv,
    read_uploaded_grades,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)
from support.marking import click_element, get_element_text, press_keys
from support.pages import SCREENS, assert_page_is_accessible

from grader.course.grades.assignment_state import AssignmentState
from grader.course.model.event_log import Event, EventKey, EventLog, assign_transaction
from grader.course.model.roster import QuestionInfo
from grader.course.model.rubric import Rubric
from grader.course.storage.database import open_store

pytestmark = linux_only
DEDUCTION, WAIVED, BONUS = "-1 point: no units", "0 points: waived", "0.5 points: neat"


def add_rubric_item(page, comment, points):
    press_keys(page, "r", comment, "Tab", points, "Enter")


def publish_grades(course):
    republish_results(course)
    return read_uploaded_grades(course)


@pytest.mark.parametrize(
    ("start_line", "items", "expected"),
    [
        ("Start from full marks", [DEDUCTION], 2),
        ("Start from full marks", [WAIVED], 3),
        ("Start from full marks", [DEDUCTION, WAIVED], 2),
        ("start from full marks.", [DEDUCTION, BONUS], 2.5),
        ("Start from full marks", ["nothing"], 0),
        ("Start from full marks", ["full"], 3),
        ("Start from full marks", [], None),
        ("Start from zero", [DEDUCTION], 0),
        ("Start from zero", [WAIVED, BONUS], 0.5),
    ],
)
def test_items_are_added_to_the_stated_start(start_line, items, expected):
    rubric = Rubric(QuestionInfo("why", "why", 3, rubric=(start_line, DEDUCTION, WAIVED, BONUS)), EventLog())
    assert rubric.compute_mark(Event(key=EventKey("mark", "a", "why"), items=tuple(items))).points == expected
    assert rubric.guidance == []


def test_waived_deduction_gives_full_marks_after_a_preview(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann", **SCREENS["phone"])
    press_keys(page, "1", "i")
    add_rubric_item(page, "No units.", "-1")
    assert "First choose to start from" in get_element_text(page, "#alert")
    assert "Not marked yet" in get_element_text(page, "#state")
    press_keys(page, "+")
    page.get_by_role("button", name="Add", exact=True).click()
    press_keys(page)
    assert get_element_text(page, "#start [aria-pressed=true]") == "full marks +"
    assert publish_grades(course) == {"007": "9", "009": "9"}

    press_keys(page, "e", "3", "0", "Enter")
    assert sorted(page.locator("tbody tr").all_inner_texts()) == [
        "Ada Okafor (007)\t3\t4 of 4",
        "Cy Łukasiewicz (009)\t3\t4 of 4",
    ]
    assert_page_is_accessible(page)
    assert publish_grades(course) == {"007": "9", "009": "9"}
    press_keys(page, "Y")
    assert publish_grades(course) == {"007": "10", "009": "10"}


def test_preview_interrupts_a_link_and_can_be_discarded(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "1", "e", "1", "2")
    click_element(page, "Back to marking", role="link")
    assert "Not saved yet" in get_element_text(page, "main")
    press_keys(page, "b")
    assert page.locator("#worth-1").input_value() == "3"
    assert publish_grades(course) == {"007": "9", "009": "9"}


def test_preview_is_repeated_if_another_score_would_change(course, server, open_marking_page):
    server.start()
    ann, raj = open_marking_page("Ann"), open_marking_page("Raj")
    ann.route("**/revision", lambda route: route.abort())  # Polling would refresh the preview by itself.
    press_keys(ann, "1", "1", "e", "1", "2", "Enter")
    press_keys(raj, "1", "1")
    press_keys(ann, "Y")
    assert ann.locator("tbody tr").count() == 3
    assert publish_grades(course) == {"007": "9", "008": "9", "009": "9"}
    press_keys(ann, "Y")
    assert publish_grades(course) == {"007": "8", "008": "8", "009": "8"}


def test_items_over_the_maximum_hold_the_grade_until_accepted(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "1", "+")
    assert "7 of 4 Over the maximum" in get_element_text(page, "tbody")
    press_keys(page, "Y")
    assert "more than the maximum" in get_element_text(page, "#excess")
    assert publish_grades(course) == {}
    assert "come to 7, which is over the maximum of 4" in read_grades_csv(course)["007"]["notes"]
    press_keys(page, "x")
    assert publish_grades(course) == {"007": "13", "009": "13"}

    press_keys(page, "ArrowLeft", "2")
    assert publish_grades(course) == {}
    save_marks_csv(course, update_marks_row(read_marks_csv(course), "007", version=""))
    assert publish_grades(course) == {"007": "14"}
    press_keys(page, "a", "1")
    click_element(page, "Give 8, with extra credit")
    assert publish_grades(course) == {"007": "14", "009": "14"}


def test_unaccepted_excess_is_held_in_store_rebuilt_from_marks_csv(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "+", "1", "Enter", "f", "h", "P")
    server.kill()
    for path in (course / "out").glob("results.db*"):
        path.unlink()
    run_lab_batch(course)
    assert read_uploaded_grades(course) == {"008": "10"}


def test_starting_point_in_use_cannot_be_undone_and_holds_grades_if_corrupt(course, server, open_marking_page):
    server.start()
    ann, raj = open_marking_page("Ann"), open_marking_page("Raj")
    press_keys(ann, "1", "+")
    press_keys(raj, "1")
    add_rubric_item(raj, "No units.", "-1")
    press_keys(ann, "u")
    assert "Someone else has marked from that starting point" in get_element_text(ann, "#alert")
    assert publish_grades(course) == {"007": "9", "009": "9"}
    with closing(sqlite3.connect(course / "out/results.db")) as database, database:
        database.execute("UPDATE history SET entry = 'x' WHERE kind = 'start'")
    assert publish_grades(course) == {}


@pytest.mark.parametrize("guidance", ["Be generous.", "Start from full marks"])
def test_version_2_marks_keep_their_points(course, guidance):
    replace_in_file(course / "solutions/lab/marking.toml", "Be generous.", guidance)
    run_lab_batch(course)
    addition = "3 points: names addition"
    version_2_points = {
        ("minus",): 3,
        (DEDUCTION, "minus", "remark"): 2,
        ("minus", WAIVED): 0,
        (WAIVED,): 0,
        (addition, "minus"): 2,
        (addition, "1 point: is clear", BONUS): 4.5,
        ("full", "minus"): 3,
        ("nothing", "remark"): 0,
        ("remark",): None,
    }
    with open_store(course / "out") as store:
        assignment = AssignmentState.from_store(store)
        events = [
            Event(key=EventKey("item", "", "why", "minus"), points=-1, text="Vague."),
            Event(key=EventKey("item", "", "why", "remark"), text="See me."),
        ]
        for student_id, items in [*(("007", items) for items in version_2_points), ("008", ("minus",))]:
            version = assignment.get_answer_version(assignment.records[student_id], "why")
            events.append(Event(key=EventKey("mark", student_id, "why"), items=items, answer_version=version))
        store.append_events(assign_transaction(events))
    with closing(sqlite3.connect(course / "out/results.db")) as database:
        database.execute("PRAGMA user_version = 2")  # The tables are the same in both versions.

    with open_store(course / "out") as store:
        assignment = AssignmentState.from_store(store)
        rubric = assignment.get_rubric("why")
        mark_events = assignment.event_log.get_events(EventKey("mark", "007", "why"))
        assert [rubric.compute_mark(event).points for event in mark_events] == list(version_2_points.values())
        assert not any(map(rubric.has_excess, mark_events))
        assert publish_grades(course) == {"008": "9"}
        item_edit = Event(key=EventKey("item", "", "why", "minus"), points=0, text="Vague.")
        store.append_events(assign_transaction([item_edit]))
    assert publish_grades(course) == {"008": "10"}
