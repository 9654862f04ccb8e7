"""The class report, in Chromium."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from support import (
    CORRECT_NOTEBOOK,
    PDF_BYTES,
    PROVIDED_CODE,
    SWAPPED_NOTEBOOK,
    linux_only,
    make_answer_code,
    make_notebook,
    run_cli,
    write_files,
)
from support.pages import SCREENS, assert_page_is_accessible

from grader.course.model.roster import QuestionInfo, Roster, StudentRecord
from grader.course.model.rubric import Mark
from grader.course.model.student_grade import Issue, StudentGrade
from grader.course.publishing.class_report import render_class_report
from grader.report.charts import ReportOptions

pytestmark = linux_only


@pytest.fixture(scope="module")
def class_report_path(tmp_path_factory):
    hardcoded_notebook = make_notebook(
        PROVIDED_CODE, make_answer_code(precision="1.0"), "why = '<img src=x onerror=alert(1)>'"
    )
    files = {
        "a #1?.ipynb": SWAPPED_NOTEBOOK,
        "b.ipynb": SWAPPED_NOTEBOOK,
        "c.ipynb": hardcoded_notebook,
        "<i>d.ipynb": CORRECT_NOTEBOOK,
        "e.pdf": PDF_BYTES,
    }
    directory = write_files(tmp_path_factory.mktemp("class") / "class", files).parent
    run_cli("batch", "class", "-e", "manual-metrics", "--out", "out", cwd=directory)
    return directory / "out/index.html"


@pytest.mark.parametrize("screen", SCREENS)
def test_class_report_lists_misconceptions_pass_rates_and_answers(class_report_path, open_page, screen):
    page = open_page(class_report_path, **SCREENS[screen])
    assert_page_is_accessible(page)
    assert page.locator(".misconception h3").all_inner_texts() == [
        "Precision and recall have changed places",
        "precision does not follow the data",
    ]
    assert page.locator(".rates td:last-child").all_inner_texts() == ["100%", "25%", "50%", "100%", "100%"]
    assert page.locator("blockquote").all_inner_texts() == ["Misses kill.", "<img src=x onerror=alert(1)>"]
    assert "is a PDF" in page.locator("#attention + .card").inner_text()
    page.locator("#students").get_by_role("link", name="a #1?").click()
    assert page.locator(".score").inner_text() == "6 of 10 points"
    assert "Feedback for \u2068a #1?" in page.locator("header").inner_text()


def write_class_report(grades, path):
    questions = [QuestionInfo(question.id, question.id, question.max_score) for question in grades[0].result.questions]
    roster = Roster(
        exercise_id="lab", report_options=ReportOptions("Lab"), layout="folder", questions=questions, records=[]
    )
    path.write_bytes(render_class_report(roster, grades, [], []))
    return path


def test_filters_and_search_select_students_and_persist_after_back(grade_file, open_page, tmp_path):
    names = ["Bo Øster", "Cy Łukasiewicz", "Di O’Brien", "نور الهدى (2)", "Wolfeschlegelsteinhausenbergerdorff" * 2]
    grades = [
        StudentGrade(
            StudentRecord(id=f"s{index}", name=name, upload_id="x", is_late=index == 1),
            result=grade_file(CORRECT_NOTEBOOK if index else SWAPPED_NOTEBOOK),
            report_path="x.html",
        )
        for index, name in enumerate(names)
    ]
    grades[2].issues.append(Issue("The work has changed.", blocks_upload=True))
    grades[3].result = replace(grades[3].result, review_points=1)
    grades[3].marks = {"recall": Mark(1, "Half right.")}
    write_files(tmp_path, {"x.html": "x"})
    page = open_page(write_class_report(grades, tmp_path / "index.html"), viewport={"width": 390, "height": 700})
    assert_page_is_accessible(page)
    assert "recall: overridden to 1. Half right." in page.locator("#students").inner_text()
    visible_cells = page.locator("#students tbody tr:not([hidden]) td:nth-child(2)")
    for control, value, expected_ids in [
        ("status", "held back", ["s2"]),
        ("status", "passed", ["s1", "s4"]),
        ("cause", "0", ["s0"]),
    ]:
        page.locator(f"[name={control}]").select_option(value)
        assert visible_cells.all_inner_texts() == expected_ids
        page.locator(f"[name={control}]").select_option("")
    for label, expected_id in (("Late", "s1"), ("Awaiting review", "s3")):
        page.get_by_role("checkbox", name=label).check()
        assert visible_cells.all_inner_texts() == [expected_id]
        page.get_by_role("checkbox", name=label).uncheck()
    for query, expected_id in (("oster", "s0"), ("lukasiewicz", "s1"), ("O'Brien", "s2")):
        page.locator("#search").fill(query)
        assert visible_cells.all_inner_texts() == [expected_id]
    page.locator("#students").get_by_role("link", name="Brien").click()
    page.go_back()
    expect(visible_cells).to_have_text(["s2"])


def test_5000_students_can_be_sorted_and_searched(grade_file, open_page, tmp_path):
    result = grade_file(SWAPPED_NOTEBOOK)
    records = [StudentRecord(id=f"s{index}", name=f"Zoë {index}", upload_id=f"s{index}") for index in range(5000)]
    grades = [
        StudentGrade(record, result=replace(result, score=index / 500), report_path="x.html")
        for index, record in enumerate(records)
    ]
    page = open_page(write_class_report(grades, tmp_path / "index.html"))
    visible_cells = page.locator("#students tbody tr:not([hidden]) td:nth-child(4)")
    for _ in range(2):
        page.locator("th button", has_text="Score").press("Enter")
    assert (visible_cells.count(), visible_cells.first.inner_text()) == (100, "10")
    page.locator("#search").fill("zoe 4321")
    assert visible_cells.all_inner_texts() == ["8.64"]
