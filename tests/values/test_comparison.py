"""`find_difference` accepts equivalent values of any type, and describes the first difference of the others."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from grader.values.comparison import ComparisonOptions, find_difference, is_equivalent
from grader.values.schema import UNSET

FRAME = pd.DataFrame({"a": [1.0, math.nan], "b": ["x", None]})
ORDERED = ComparisonOptions(ordered=True)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (0.88, 38 / 43),
        (np.float32(1 / 3), 1 / 3),
        (45.0, 45),
        (np.array([0.5]), 0.5),
        (math.nan, np.nan),
        ((1, 2), np.array([1, 2])),
        ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
        ([10, 2, 1], {1, 2, 10}),
        (pd.Series([1, 2], pd.Index([2021, 2020])), pd.Series([2, 1], pd.Index([2020, 2021], name="year"))),
        (np.array(["a", 1.5], object), ["a", 1.5]),
        (FRAME[["b", "a"]].set_axis([7, 9]), FRAME),
        (pd.Series({"b": 2, "a": 1}), pd.Series({"a": 1, "b": 2})),
        ({2, 1}, {1, 2}),
        (np.eye(2), scipy.sparse.eye(2)),
        (scipy.sparse.eye(2) * (1 + 1e-12), [[1.0, 0], [0, 1]]),
        (np.round(np.arange(1, 100) / 7, 2), np.arange(1, 100) / 7),
        (pd.Timestamp("2027-01-02"), np.datetime64("2027-01-02T00:00:00.000000000")),
        (10**25, 10**25),
    ],
)
def test_equivalent_values_have_no_difference(actual, expected):
    assert find_difference(actual, expected) is None


@pytest.mark.parametrize(
    ("actual", "expected", "description"),
    [
        (0.9, 38 / 43, ""),
        (0.01, 0.0078, ""),
        (1_000_001, 1_000_000, ""),
        (math.nan, 0.0, ""),
        (250_002, 250_000.0, ""),
        ([" Oslo"], ["oslo"], "item 0 is ' Oslo', not 'oslo' (1 of 1 differ)"),
        (pd.Series([1], [7]), pd.Series([1], pd.Index([2020], name="year")), "the label 2020 is missing"),
        ("0.5", 0.5, "it is text, not a number"),
        (UNSET, 0.5, "it is a Blank, not a number"),
        (np.zeros((2, 1)), np.zeros(2), "its shape is (2, 1), not (2,)"),
        ([1, 5, 3], [1, 2, 3], "item 1 is 5, not 2 (1 of 3 differ)"),
        (FRAME[["a"]], FRAME, "the column 'b' is missing"),
        (FRAME.fillna({"a": 0}), FRAME, "at the column 'a', item 1 is 0.0, not nan (1 of 2 differ)"),
        (1e25, 10**25, ""),
        (10**25 + 1, 10**25, ""),
        (math.inf, 1.0, ""),
        (np.array([1.0, 5]), np.array([1, math.inf]), "item 1 is 5.0, not inf (1 of 2 differ)"),
        (FRAME.head(1), FRAME, "it has 1 row, not 2"),
    ],
)
def test_first_difference_is_described(actual, expected, description):
    assert find_difference(actual, expected) == description


@pytest.mark.parametrize(
    ("actual", "should_match"), [(0.05, False), (0.05241, True), (0.052411, False), (0.0524, True)]
)
def test_explicit_tolerance_replaces_default_rules(actual, should_match):
    for wrap_number in (lambda number: number, lambda number: np.full(3, number), lambda number: {"a": [number]}):
        assert is_equivalent(wrap_number(actual), wrap_number(0.0524), ComparisonOptions(0.00001)) == should_match


@given(
    st.floats(-1e6, 1e6),
    st.sampled_from([0, 1e-10, 1e-7, 1e-4, 0.01]),
    st.integers(1, 9),
    st.sampled_from([None, 0.001]),
)
def test_array_comparison_agrees_with_scalar_comparison(expected, error, decimal_count, tolerance):
    actual = round(expected + error, decimal_count)
    options = ComparisonOptions(tolerance)
    scalars_match = is_equivalent(actual, expected, options)
    assert is_equivalent(np.array([actual, 0]), np.array([expected, 0]), options) == scalars_match


@pytest.mark.parametrize(
    "make_ranking",
    [dict, list, lambda pairs: pd.Series(dict(pairs)), lambda pairs: pd.DataFrame(pairs, columns=["name", "score"])],
    ids=["dict", "pairs", "series", "frame"],
)
def test_ordered_comparison_allows_only_ties_to_swap(make_ranking):
    a, b, c = ("a", 9.0), ("b", 9.0), ("c", 2.0)
    assert is_equivalent(make_ranking([b, a, c]), make_ranking([a, b, c]), ORDERED)
    assert not is_equivalent(make_ranking([a, c, b]), make_ranking([a, b, c]), ORDERED)
    assert not is_equivalent(make_ranking([a, ("c", 9.0), ("b", 2.0)]), make_ranking([a, b, c]), ORDERED)
    assert is_equivalent(make_ranking([c, b, a]), make_ranking([a, b, c]), ComparisonOptions(ordered=False))
