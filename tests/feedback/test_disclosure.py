"""Test that feedback never shows a value that would pass its question if it were pasted in."""

import pytest
from support import make_script, write_files
from support.samples import build_official_grader, make_course_files

from grader.report import html
from grader.submission.parser import parse_submission

CHECKS = """
import numpy as np
RIGHT = 0.4321
def test_number(student, reference):
    assert student.number == reference.number
def test_items(student, reference):
    assert student.items == reference.items
def test_labels(student, reference):
    assert student.labels == reference.labels
def test_members(student, reference):
    assert student.members == reference.members
def test_city(student, reference):
    assert student.city == reference.city
def test_literal(student):
    assert student.number == 0.4321
def test_literal_text(student):
    assert student.city == "Paris"
def test_constant(student):
    assert student.number == RIGHT
def test_approximately(student):
    assert student.number == pytest.approx(0.4321, abs=0.001)
def test_by_a_library(student):
    np.testing.assert_allclose(student.items, [1, 4321])
def test_one_call(student, reference):
    assert student.once(1) == reference.once(1)
def test_several_calls(student, reference):
    assert student.twice(1) == reference.twice(1)
    assert student.twice(2) == reference.twice(2)
def test_varying(student, reference):
    assert student.varying == reference.varying
"""
PROVIDED_CODE = "import random\ndrawn = random.randrange(100, 200)"
SOLUTION = """
number, items, labels, members, city = 0.4321, [1, 4321], {"a": 4321}, {1, 4321}, "Paris"
once, twice, varying = lambda n: 4321 * n, lambda n: 777 * n, drawn
"""
WRONG_ANSWERS = """
number, items, labels, members, city = 0, [1, 2], {"a": 2}, {1}, "Lyon"
once, twice, varying = lambda n: n, lambda n: n, 0
"""


@pytest.fixture(scope="module")
def result_and_page(tmp_path_factory):
    """Return the Result and the HTML report of a submission that fails every question."""
    files = make_course_files(CHECKS, SOLUTION, PROVIDED_CODE, "variants = [{ shuffle = 1 }]")
    with build_official_grader(write_files(tmp_path_factory.mktemp("course"), files), "e") as grader:
        result = grader.grade_submission(parse_submission("a", make_script(PROVIDED_CODE, WRONG_ANSWERS)))
        assert result.score == 0
        return result, html.render_report(result, grader.exercise).decode()


def test_feedback_hides_constant_expected_values(result_and_page):
    result, page = result_and_page
    for text in ("4321", "Paris", "kind of error"):
        assert text not in result.to_json() + page


def test_feedback_shows_actual_values_and_varying_expected_values(result_and_page):
    result, _ = result_and_page
    messages = {finding.question: finding.message for finding in result.findings}
    assert "`twice(1)` gives 1, but should be 777" in messages["several_calls"]
    assert "`varying` is 0, but should be 149" in messages["varying"]
    assert "item 1 is 2" in messages["items"]
