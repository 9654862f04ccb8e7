"""The HTML report, in Chromium."""

import pytest
from support import PROVIDED_CODE, REPOSITORY_ROOT, make_answer_code, make_notebook, make_solution_notebook, write_files
from support.lab import PNG_BASE64
from support.pages import SCREENS, assert_page_is_accessible

from grader.exercise import catalog
from grader.report import html

HOSTILE_MARKUP = "</pre></script><img src=x onerror=alert(1)>"


@pytest.fixture
def write_report(grade_file, tmp_path):
    def write_report(content, exercise="manual-metrics", **options):
        path = tmp_path / "report.html"
        result = grade_file(content, exercise=exercise, **options)
        path.write_bytes(html.render_report(result, catalog.find_exercise(exercise)))
        return path

    return write_report


@pytest.mark.parametrize("screen", SCREENS)
def test_report_shows_root_cause_first_and_highlights_its_line(write_report, open_page, screen):
    page = open_page(write_report((REPOSITORY_ROOT / "examples/swapped.py").read_bytes()), **SCREENS[screen])
    assert_page_is_accessible(page)
    assert page.locator(".score").inner_text() == "6 of 10 points"
    assert page.locator("h2 + .finding h3").first.inner_text() == "Precision and recall have changed places"
    assert page.locator(".marked").inner_text().startswith("precision = TP / (TP + FN)")
    assert page.locator("#q-recall .used b").all_inner_texts() == ["38", "5"]
    assert "to fix" in page.locator("#q-recall .status").inner_text()  # as text, not only as a colour
    assert page.evaluate("document.querySelector('img').naturalWidth") > 100
    page.get_by_role("link", name="line 15").click()
    assert page.evaluate("document.querySelector('.marked').getBoundingClientRect().top") > 0


def test_report_prints_dark_on_white_in_dark_mode(write_report, open_page):
    page = open_page(write_report(make_notebook(PROVIDED_CODE, make_answer_code())), color_scheme="dark")
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(27, 33, 41)"
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.pdf().startswith(b"%PDF")


def test_report_escapes_student_markup(write_report, open_page):
    content = make_notebook(
        PROVIDED_CODE,
        make_answer_code(recall=repr(HOSTILE_MARKUP)),
        f"why = {HOSTILE_MARKUP!r}\nprint(why)\nraise ValueError('`' + why + '`')",
    )
    page = open_page(write_report(content, name="<img src=x>.ipynb"), **SCREENS["phone"])
    assert page.locator("img, script").count() == 0
    assert page.locator("blockquote").inner_text() == HOSTILE_MARKUP
    assert_page_is_accessible(page)


def test_slider_shows_base_dataset_statistics_at_each_threshold(write_report, open_page):
    page = open_page(write_report(make_solution_notebook("thresholds"), "thresholds"))

    def read_statistics():
        return page.locator("#slider [data-count], #slider [data-metric]").all_inner_texts()[:6]

    assert read_statistics() == ["61", "3", "13", "94", "0.824", "0.953"]  # at the student's threshold, 0.1
    assert page.locator("#choice").get_attribute("transform") == "translate(76.5)"
    page.locator("#typed").fill("0.5")
    assert read_statistics() == ["53", "11", "2", "105", "0.964", "0.828"]
    page.locator("#threshold").focus()
    page.keyboard.press("Home")
    assert read_statistics()[:4] == ["64", "0", "107", "0"]
    while read_statistics()[1] == "0":
        page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    assert (page.locator("#threshold-value").inner_text(), read_statistics()[:3]) == ("0.0078", ["64", "0", "45"])
    cursor = page.locator("#cursor").get_attribute("x1")
    page.keyboard.press("End")
    assert read_statistics() == ["0", "64", "0", "107", "0.000", "0.000"]
    assert page.locator("#cursor").get_attribute("x1") != cursor


@pytest.mark.parametrize("screen", SCREENS)
def test_slider_is_accessible_without_student_threshold(write_report, open_page, screen):
    page = open_page(write_report(make_notebook("pass"), "thresholds"), **SCREENS[screen])
    assert page.locator("#choice").is_hidden()
    assert_page_is_accessible(page)


def test_slider_aligns_with_chart_and_matches_input_after_back(write_report, open_page, tmp_path):
    page = open_page(write_report(make_solution_notebook("thresholds"), "thresholds"))
    page.locator("#typed").fill("0.9")
    track, cursor = page.locator("#threshold").bounding_box(), page.locator("#cursor").bounding_box()
    assert track["x"] + 8 + 0.9 * (track["width"] - 16) == pytest.approx(cursor["x"] + cursor["width"] / 2, abs=2)
    page.goto(write_files(tmp_path, {"other.html": "x"}).joinpath("other.html").as_uri())
    page.go_back()
    assert page.locator("#typed").input_value() in ("", page.locator("#threshold-value").inner_text())


def test_displayed_correct_threshold_passes_when_hardcoded(grade_file):
    result = grade_file(make_solution_notebook("thresholds"), exercise="thresholds")
    (displayed_threshold,) = [question.answer for question in result.questions if question.id == "safe_threshold"]
    notebook = make_solution_notebook("thresholds", f"safe_threshold = {displayed_threshold}")
    assert grade_file(notebook, exercise="thresholds").findings == ()


def test_report_renders_tables_and_images_and_notes_omitted_figures(write_report, open_page):
    cells = [
        "from sklearn.metrics import classification_report\nprint(classification_report(y_test, y_pred))",
        f"import pandas as pd\npd.DataFrame({{'a': [1.5, 2], {HOSTILE_MARKUP!r}: ['x', 'y']}})",
        f"import base64\nfrom IPython.display import Image\nImage(base64.b64decode({PNG_BASE64!r}))",
        "import matplotlib.pyplot as plt\nplt.title(r'$\\nope$');",
        "for n in range(12): plt.figure(figsize=(1, 1)).add_subplot()",
    ]
    report_path = write_report(make_notebook(PROVIDED_CODE, make_answer_code(), *cells))
    page = open_page(report_path, viewport={"width": 360, "height": 700})
    assert_page_is_accessible(page)
    assert page.locator("pre", has_text="weighted avg").evaluate("pre => pre.scrollWidth > pre.clientWidth")
    assert page.locator(".frame th").all_inner_texts() == ["a", HOSTILE_MARKUP, "0", "1"]
    assert page.locator("img").count() == 12
    assert "it cannot be drawn" in page.inner_text("main")
    assert "only the first 12" in page.inner_text("main")
