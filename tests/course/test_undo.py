"""Undo opens a page that shows the change, and describes the change there."""

from support import linux_only
from support.marking import click_element, get_element_text, press_keys
from support.pages import SCREENS, assert_page_is_accessible

pytestmark = linux_only


def test_undo_on_another_student_page_opens_the_changed_student(server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "s")
    click_element(page, "Di O’Brien", role="link")
    page.get_by_label("Reason for total").fill("<i>On paper</i>")
    page.get_by_label("Points for total").fill("5")
    press_keys(page, "Enter", "s")
    click_element(page, "Eve Ng", role="link")
    press_keys(page, "u")
    assert "Di O’Brien" in get_element_text(page, "h1")
    assert get_element_text(page, "#undone").startswith(
        "Undone: total, for Di O’Brien (010). It was 5 (<i>On paper</i>), and is"
    )
    assert page.get_by_label("Points for total").input_value() == ""
    press_keys(page, "t", "6", "Enter")
    assert page.locator("#undone").count() == 0


def test_undo_of_a_dismissal_opens_the_student_without_a_name(server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "a")
    click_element(page, "Leave it as it is")
    press_keys(page, "h", "1", "u")
    assert "Undone: Dismissed, for Student" in get_element_text(page, "#undone")
    assert "is a PDF" in get_element_text(page, ".issue")
    assert "Brien" not in page.content()


def test_undo_describes_a_rubric_edit_and_a_group_mark(server, open_marking_page):
    server.start()
    page = open_marking_page("Ann", **SCREENS["phone"])
    press_keys(page, "1", "1", "e", "1", "2", "Enter", "Y", "h", "u")
    assert get_element_text(page, "h1") == "Rubric of why"
    assert "It was 2 (names addition), and is back to 3 (names addition)." in get_element_text(page, "#undone")
    assert get_element_text(page, "#undone tbody").count("2 3 of 4") == 2
    assert_page_is_accessible(page)
    press_keys(page, "u")
    assert "2 students gave this answer" in get_element_text(page, "#answer")
    assert "It was 3 (names addition), and is back to no mark." in get_element_text(page, "#undone")
    assert get_element_text(page, "#undone").count("Student") == 2
