"""Typed input reaches the intended field, and is either saved or shown as unsaved."""

import pytest
from playwright.sync_api import expect
from support import linux_only, make_zip, write_files
from support.lab import make_lab_submission, read_grades_csv, read_marks_csv, republish_results, run_lab_batch
from support.marking import click_element, get_element_text, press_keys

pytestmark = linux_only
TEXT_WITH_SHORTCUTS = "but full of fuss"  # Outside a field, `u` is undo and `f` is full marks.


def read_marks(course, student_id):
    republish_results(course)
    rows = [row for row in read_marks_csv(course) if row["student_id"] == student_id]
    return {row["question"]: (row["points"], row["comment"]) for row in rows}


@pytest.mark.parametrize("is_typed_ahead", [False, True])
def test_enter_in_a_comment_starts_a_new_line(course, server, open_marking_page, is_typed_ahead):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1")
    if is_typed_ahead:
        paused_routes = []
        page.route("**/question/**", lambda route: paused_routes.append(route), times=1)
        page.keyboard.type(f"2cGood,\n{TEXT_WITH_SHORTCUTS}")
        paused_routes[0].continue_()
    else:
        for keys in ("2", "c", "Good,", "Enter", TEXT_WITH_SHORTCUTS):
            press_keys(page, keys)
    press_keys(page, "Escape")
    assert read_marks(course, "007") == {"why": ("1", f"is clear\nGood,\n{TEXT_WITH_SHORTCUTS}")}
    assert read_marks(course, "008") == {"why": ("", "")}


def test_enter_in_a_reason_starts_a_new_line(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "a", "1", "t", "5", "Tab", "On paper,", "Enter", TEXT_WITH_SHORTCUTS, "Escape")
    assert read_marks(course, "010") == {"total": ("5", f"On paper,\n{TEXT_WITH_SHORTCUTS}")}


def test_enter_in_rubric_item_text_runs_no_shortcuts(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "2", "r", "Good,", "Enter", TEXT_WITH_SHORTCUTS, "Escape", "e")
    page.locator("#text-2").fill("reads well")
    press_keys(page, "Enter", "u", "u")
    assert "Rubric of why" in get_element_text(page, "h1")
    assert read_marks(course, "007") == {"why": ("1", "reads well")}


@pytest.mark.parametrize("waits_for_saves", [True, False])
def test_tab_traverses_score_fields_without_removing_marks(course, server, open_marking_page, waits_for_saves):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "a", "1")
    page.get_by_label("Points for double").focus()
    keys = ["5", "Tab", "Nearly so.", "Tab", "3", "Tab", "Well put.", "Tab", "Tab", "Tab", "1", "Tab", "A plot."]
    for key_batch in [[key] for key in keys] if waits_for_saves else [keys]:
        press_keys(page, *key_batch)
    press_keys(page, "Escape")
    expected = {"double": ("5", "Nearly so."), "why": ("3", "Well put."), "extra credit": ("1", "A plot.")}
    assert read_marks(course, "010") == expected


def test_tab_keeps_its_order_among_keys_typed_ahead(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    paused_routes = []
    page.route("**/attention", lambda route: paused_routes.append(route), times=1)
    for key in ("a", "1", "t", "5", "Tab", "x", "Tab", "1", "Escape"):
        page.keyboard.press(key)
    paused_routes[0].continue_()
    press_keys(page)
    assert read_marks(course, "010") == {"total": ("5", "x"), "extra credit": ("1", "")}


@pytest.fixture
def late_student_page(course, server, open_marking_page):
    policy = 'due = 2027-03-13T20:00:00\ntimezone = "Europe/Oslo"\npenalty_per_day = 0.25'
    download = make_zip({"Lab_007_attempt_2027-03-15-09-00-00_a.ipynb": make_lab_submission()})
    write_files(course, {"late.zip": download, "policy": policy})
    run_lab_batch(course, "--policy", "policy", "--same-class", source="late.zip")
    server.start()
    page = open_marking_page("Ann", locale="en-US")
    press_keys(page, "1", "w")
    return page


@pytest.mark.slow
@pytest.mark.parametrize("exit_method", ["link", "Enter", "Escape", "button"])
def test_typed_extension_is_saved_for_each_exit_method(course, late_student_page, exit_method):
    page = late_student_page
    page.get_by_label("Extend to").fill("2027-03-14T20:00")
    assert get_element_text(page, "[data-status-for=extension]") == "Not saved yet."
    if exit_method in ("link", "button"):
        click_element(page, "Students" if exit_method == "link" else "Save the extension", role=exit_method)
    else:
        press_keys(page, exit_method)
        assert get_element_text(page, "[data-status-for=extension]") == "Saved."
    republish_results(course)
    assert read_grades_csv(course)["007"]["penalty"] == "2.5"
    press_keys(page, "u")
    republish_results(course)
    assert read_grades_csv(course)["007"]["penalty"] == "5"


def test_extension_without_time_is_rejected_and_blocks_navigation(late_student_page):
    page = late_student_page
    page.get_by_label("Extend to").focus()
    press_keys(page, "03142027")
    assert get_element_text(page, "[data-status-for=extension]") == "Not saved yet."
    click_element(page, "Students", role="link")
    assert "needs both a day and a time" in get_element_text(page, "#alert")
    page.get_by_label("Extend to").focus()
    press_keys(page, "Escape")
    expect(page.locator("[data-status-for=extension]")).to_have_text("None given.")
    press_keys(page, "s")
    assert get_element_text(page, "h1") == "Students"
