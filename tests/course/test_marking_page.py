"""The `grader mark` page, driven by keyboard in Chromium."""

import httpx
import pytest
from playwright.sync_api import expect
from support import linux_only, make_zip, run_cli, write_files
from support.lab import (
    PNG_BASE64,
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
from support.marking import click_element, get_element_text, press_keys
from support.pages import SCREENS, assert_page_is_accessible

pytestmark = linux_only


@pytest.mark.slow
def test_marks_of_two_markers_survive_resubmission_and_restart(course, server, open_marking_page):
    server.start()
    ann, raj = open_marking_page("Ann"), open_marking_page("Raj")
    for page in (ann, raj):
        press_keys(page, "1")
    assert "2 students gave this answer" in get_element_text(ann, "#answer")
    assert "Doubling is adding it to itself. Be generous." in get_element_text(ann, "#model")
    assert "Okafor" not in ann.content() and "007" not in get_element_text(ann, "main")

    press_keys(ann, "1", "Enter")
    assert "Twice is more" in get_element_text(ann, "#answer")
    expect(raj.locator("#state")).to_contain_text("By Ann")
    press_keys(raj, "f")
    assert "Keep 3 (names addition)" in get_element_text(raj, "#clash")
    assert_page_is_accessible(raj)
    republish_results(course)
    assert read_uploaded_grades(course) == {}
    press_keys(raj, "x")

    press_keys(ann, "r", "Say why.", "Enter", "Enter")
    press_keys(ann, "p", "1.5", "Enter", "P")
    assert get_element_text(ann, "#published") == "The files have every mark that is saved here."
    assert read_uploaded_grades(course) == {"007": "9", "008": "7.5", "009": "9"}
    assert "Say why." in read_feedback_page(course, "008")

    write_files(course, {"class/008.ipynb": make_lab_submission("It is the base, twice")})
    run_lab_batch(course)
    assert "008" not in read_uploaded_grades(course)
    press_keys(ann, "1")
    assert "has changed" in get_element_text(ann, "#changed")
    press_keys(ann, "2", "c", "Better.", "Escape")
    server.kill()

    server.start()
    ann = open_marking_page("Ann")
    press_keys(ann, "1", "e", "1", "2.5", "Enter", "Y", "h", "P")
    assert read_uploaded_grades(course) == {"007": "8.5", "008": "7", "009": "8.5"}
    assert "Better." in read_feedback_page(course, "008") and "Say why." not in read_feedback_page(course, "008")
    press_keys(ann, "u", "u", "u", "h", "P")
    assert read_uploaded_grades(course) == {"007": "9", "009": "9"}


def test_ungrouped_answer_is_marked_alone_and_stale_csv_edit_conflicts(course, server, open_marking_page):
    original_rows = read_marks_csv(course)
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "i", "g")
    page.locator("li", has_text="Okafor").get_by_role("button").click()
    press_keys(page)
    press_keys(page, "0")
    assert "1 of 3 marked" in get_element_text(page, "#progress")
    press_keys(page, "f", "f", "P")
    assert read_uploaded_grades(course) == {"007": "6", "008": "10", "009": "10"}
    save_marks_csv(course, update_marks_row(original_rows, "009", points="2"))
    press_keys(page, "P", "1")
    assert "Keep 2" in get_element_text(page, "#clash")
    press_keys(page, "y", "P")
    assert read_uploaded_grades(course)["009"] == "8"


def test_typed_comment_is_saved_to_its_answer_on_browser_back(course, server, open_marking_page):
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "ArrowRight", "c", "For the second.")
    page.go_back()
    expect(page.locator("#answer")).to_contain_text("2 students")
    press_keys(page, "f", "f", "P")
    pages = {student_id: read_feedback_page(course, student_id) for student_id in ("007", "008", "009")}
    assert [student_id for student_id, text in pages.items() if "For the second." in text] == ["008"]


def test_resolved_issues_leave_attention_list(course, server, open_marking_page):
    (course / "class/007.ipynb").unlink()
    files = {"class/007/a.ipynb": make_lab_submission(double="5"), "class/007/b.ipynb": make_lab_submission()}
    write_files(course, files | {"class/008.ipynb": make_lab_submission(double="max(iter(int, 1))")})
    run_lab_batch(course)
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "a")
    assert page.locator("main h2").count() == 4
    press_keys(page, "1")
    click_element(page, "b.ipynb")
    page.get_by_label("Points for extra credit").fill("1")
    page.get_by_label("Reason for extra credit").click()
    page.keyboard.type("For the sketch.")
    press_keys(page, "Escape")
    press_keys(page, "a")
    click_element(page, "Leave it as it is")
    press_keys(page, "1")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download their files").click()
    assert b"%PDF" in download.value.path().read_bytes()
    press_keys(page, "t", "5.5", "Enter")
    assert "total: 5.5 Ann" in get_element_text(page, "#history")
    press_keys(page, "a", "1", "t", "0", "Enter", "a")
    assert "Nobody needs attention" in get_element_text(page, "main")
    press_keys(page, "h", "1", "f")
    assert "0 graded now" in run_lab_batch(course)
    assert read_uploaded_grades(course) == {"007": "11", "008": "4", "009": "10", "010": "5.5", "011": "0"}
    assert "For the sketch." in read_feedback_page(course, "007")
    assert "Needs attention" not in (course / "out/index.html").read_text()


def test_extension_entered_on_page_reduces_late_penalty(course, server, open_marking_page):
    policy = 'due = 2027-03-13T20:00:00\ntimezone = "Europe/Oslo"\npenalty_per_day = 0.25'
    download = make_zip({"Lab_007_attempt_2027-03-15-09-00-00_a.ipynb": make_lab_submission()})
    write_files(course, {"late.zip": download, "policy": policy})
    run_lab_batch(course, "--policy", "policy", "--same-class", source="late.zip")
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "p", "4", "Escape", "w")
    assert get_element_text(page, "#score") == "5 of 10"
    page.get_by_label("Extend to").fill("2027-03-14T20:00")
    click_element(page, "Save the extension")
    press_keys(page, "h", "P")
    assert (read_uploaded_grades(course), read_grades_csv(course)["007"]["penalty"]) == ({"007": "7.5"}, "2.5")


HOSTILE_MARKDOWN = r"""# Mine
It is $\frac{a}{b}$ and FP<FN but TP>TN, as ![drawn](attachment:s.png) and ![x](attachment:v.svg).

<script>alert(1)</script><img src="http://127.0.0.2/x.png" onerror="alert(2)"><svg onload="alert(3)"></svg>
<form action="undo"><button data-key="f">x</button></form> [link](javascript:alert(4)) $\href{javascript:alert(5)}{\text{<img src=x onerror=alert(6)>}}$
"""


def test_markdown_answer_renders_math_and_images_without_running_scripts(course, server, open_marking_page, open_page):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(7)"/>'
    attachments = {"s.png": {"image/png": PNG_BASE64}, "v.svg": {"image/svg+xml": svg}}
    for student_id in ("007", "009"):
        submission = make_lab_submission(None, markdown=HOSTILE_MARKDOWN, attachments=attachments)
        write_files(course, {f"class/{student_id}.ipynb": submission})
    run_lab_batch(course)
    assert "[image]" in next(row["answer"] for row in read_marks_csv(course) if row["student_id"] == "007")
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1")
    for answer in (page.locator("#answer"), open_page(course / "out/feedback/007.html").locator("#q-why")):
        assert answer.locator("math mfrac").count() == 1
        assert answer.locator("img").evaluate_all("images => images.map((image) => image.naturalWidth)") == [1, 9]
        assert "FP<FN but TP>TN" in answer.inner_text()
        assert answer.locator("script, svg, button, [onerror], [href^=javascript]").count() == 0
    assert "is blank" not in read_feedback_page(course, "007")


@pytest.mark.slow
@pytest.mark.parametrize("screen", ["dark", "phone"])
def test_every_page_is_accessible(server, open_marking_page, screen):
    server.start()
    page = open_marking_page("Ann", **SCREENS[screen])
    for keys in ("h", "11", "g", "be", "bw", "a", "s"):
        press_keys(page, *keys)
        assert_page_is_accessible(page)


def test_server_rejects_wrong_token_host_or_origin(course, server):
    url = server.start().url
    origin = url.rsplit("/", 2)[0]
    with httpx.Client(cookies={"grader-marker": "Ann"}) as client:
        assert client.get(url).status_code == 200
        rejected_responses = [
            client.get(f"{origin}/"),
            client.get(f"{origin}/{'x' * 32}/students"),
            client.get(url, headers={"Host": "rebound.example"}),
            client.post(f"{url}publish"),
            client.post(f"{url}publish", headers={"Origin": "http://127.0.0.1:1"}),
            client.post(f"{url}publish", headers={"Origin": "null"}),
        ]
        assert [response.status_code for response in rejected_responses] == [403] * 6
        assert client.post(f"{url}publish", headers={"Origin": origin}).status_code == 303
    assert "class is not the --out" in run_cli("mark", "class", cwd=course, status=2).stderr


@pytest.mark.slow
def test_held_grade_is_released_until_a_resubmission(course, server, open_marking_page):
    skipped_code = "import absent\ndouble += absent.twice(base)"
    write_files(course, {"class/007.ipynb": make_lab_submission(double="0", extra_code=skipped_code)})
    run_lab_batch(course)
    server.start()
    page = open_marking_page("Ann")
    press_keys(page, "1", "f")
    republish_results(course)
    assert "007" not in read_uploaded_grades(course)
    press_keys(page, "a")
    assert "Held back. Code that needs absent was not run" in get_element_text(page, "main")
    click_element(page, "Release the grade as it is")
    republish_results(course)
    assert (read_uploaded_grades(course)["007"], read_grades_csv(course)["007"]["score"]) == ("4", "4")
    write_files(course, {"class/007.ipynb": make_lab_submission(double="1", extra_code=skipped_code)})
    run_lab_batch(course)
    assert "007" not in read_uploaded_grades(course)
