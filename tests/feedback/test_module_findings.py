"""Findings, answers and reports for the modules of a project."""

import json

import pytest
from support.project_uploads import AUTOMATIC_POINTS, MODULES, encode_files

from grader.engine.grader import Grader
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import find_private_files
from grader.exercise.submission_selection import assemble_submission
from grader.report.html import render_report
from grader.student.starter_files import build_starter_files


@pytest.fixture(scope="module")
def grader(project_course):
    exercise = load_exercise(project_course / "exercises/tools")
    with Grader(exercise, find_private_files(exercise, None)) as grader:
        yield grader


def grade_files(grader, files):
    return grader.grade_submission(assemble_submission(grader.exercise, encode_files(files)))


@pytest.mark.parametrize(
    ("body", "finding_id", "line", "source"),
    [
        ("    return sum(values) / 0", "exception", 2, "return sum(values) / 0"),
        ("    total = 1\n    return (total", "syntax-error", 3, "return (total"),
        ("    total = 1\n      return total", "syntax-error", 3, "return total"),
        ("    ...", "unanswered", 1, "def mean(values):"),
        ("    return 0", "wrong-answer", 1, "def mean(values):"),
        (
            "    import statistics\n    return statistics.mean(values)",
            "forbidden-code",
            3,
            "return statistics.mean(values)",
        ),
    ],
)
def test_finding_names_the_file_and_line(grader, body, finding_id, line, source):
    result = grade_files(grader, MODULES | {"ml/utils.py": f"def mean(values):\n{body}\n"})
    finding = json.loads(result.to_json())["findings"][0]
    expected = {"id": finding_id, "file": "ml/utils.py", "cell": None, "line": line, "source": source}
    assert {key: finding[key] for key in expected} == expected
    assert result.findings[0].location == f"ml/utils.py, line {line}"


def test_exception_in_a_helper_module_is_located_there(grader):
    files = {
        "text/utils.py": "from .split import count_words\n",
        "text/split.py": "def count_words(text):\n    text()\n",
    }
    assert grade_files(grader, MODULES | files).findings[0].location == "text/split.py, line 2"


def test_missing_module_fails_only_its_questions_and_is_named(grader):
    result = grade_files(grader, {"model.py": MODULES["ml/model.py"], "utils-1.py": MODULES["ml/utils.py"]})
    assert result.score == 2
    assert [(finding.title, finding.questions) for finding in result.findings if finding.id != "hidden-check"] == [
        ("text/utils.py was not handed in", ("count_words",)),
        ("utils-1.py was graded as ml/utils.py", ()),
    ]


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8-sig", ""),
        ("utf-16", ""),
        ("utf-16", "# coding: utf-16\n"),
        ("cp1252", ""),
        ("cp1252", "# coding: cp1252\n"),
    ],
)
def test_module_is_graded_in_any_usual_encoding(grader, encoding, header):
    source = f"{header}# Écrit à la main, déjà vérifié\n{MODULES['ml/utils.py']}"
    result = grade_files(grader, MODULES | {"ml/utils.py": source.replace("\n", "\r\n").encode(encoding)})
    assert result.score == AUTOMATIC_POINTS
    assert "déjà vérifié" in result.listings[1].source


def test_manual_answer_is_the_edited_modules_and_changes_with_them(grader):
    blank = grade_files(grader, build_starter_files(grader.exercise))
    assert [finding.id for finding in blank.findings if "style" in finding.questions] == ["blank-answer"]
    solved, edited = (
        grade_files(grader, MODULES | changes) for changes in ({}, {"ml/utils.py": MODULES["ml/utils.py"] + "x = 1\n"})
    )
    assert solved.get_answer_modules(solved.answers["style"]) == list(MODULES)
    assert all(
        solved.answers[question_id].digest != edited.answers[question_id].digest for question_id in solved.answers
    )


def test_report_shows_each_file_and_links_the_finding_to_its_line(grader, tmp_path, open_page):
    name = "<img src=x onerror=alert(1)>.py"
    result = grade_files(grader, {name: MODULES["ml/model.py"], "utils.py": "def mean(values):\n    return 1 / 0\n"})
    (tmp_path / "report.html").write_bytes(render_report(result, grader.exercise))
    page = open_page(tmp_path / "report.html")
    headings = page.locator(".listing h3").all_inner_texts()
    assert headings == ["ml/model.py", "ml/utils.py", "text/utils.py (not handed in: this is the starter)"]
    assert page.locator(".listing", has_text="1 / 0").locator(".marked").get_attribute("data-n") == "2"
    assert f"{name} was graded as ml/model.py" in page.inner_text("main")
