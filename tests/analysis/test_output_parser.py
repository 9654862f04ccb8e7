"""Parsing numbers and their labels from printed output."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.analysis.output_parser import iter_labelled_numbers, parse_output_lines
from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.runtime.protocol import Position, StatementOutput

ALIAS_MATCHER = AliasMatcher({"recall": [], "precision": ["prec"]})


def parse_text(text):
    return parse_output_lines([StatementOutput(Position(1, 0), text)], ALIAS_MATCHER)


@pytest.mark.parametrize(
    ("text", "expected_values"),
    [
        ("np.float64(0.5) F1", [0.5]),
        ("95.6 % and .25", [95.6, 0.25]),
        ("0,956; 1,234.5; 9.5e-01", [0.956, 1234.5, 0.95]),
        ("[0.5,1.0,1,0.25]", [0.5, 1, 1, 0.25]),
        ("loss -0.5, recall-0.25", [-0.5, 0.25]),
    ],
)
def test_parser_extracts_numbers_in_common_formats(text, expected_values):
    assert [number.value for number in parse_text(text)[0].numbers] == pytest.approx(expected_values)


@given(st.lists(st.sampled_from([*"019.,%e-=:(){}/ \n", "recall", "prec", " is ", "٣"])).map("".join))
def test_parser_yields_finite_numbers_for_arbitrary_output(text):
    for labelled_number in iter_labelled_numbers(parse_text(text)):
        assert labelled_number.number.text in text
        assert math.isfinite(labelled_number.number.value)
        assert labelled_number.number.compute_tolerance(0.5, 100) > 0
