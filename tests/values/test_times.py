"""Dates and durations are compared and shown exactly, whatever their type, unit and container."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import linux_only, run_cli, write_files

from grader.values import wire_format
from grader.values.comparison import ComparisonOptions, find_difference, is_equivalent
from grader.values.deserialization import deserialize_value
from grader.values.formatting import format_value
from grader.values.schema import WireValue
from grader.values.serialization import serialize_value

UNITS = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as", "25ns"]
COUNTS = st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(-(10**6), 10**6)
NOON = datetime.datetime(2027, 1, 2, 12)
CONTAINERS = {
    "scalar": lambda value: value,
    "list": lambda value: [value],
    "set": lambda value: {value},
    "array": lambda value: np.array([[value, value]]),
    "dict key": lambda value: {value: 1},
    "tuple key": lambda value: {("a", value): 1},
    "series": lambda value: pd.Series([value]),
    "frame": lambda value: pd.DataFrame({"time": [value]}),
    "index": lambda value: pd.Index([value]),
    "row label": lambda value: pd.DataFrame({"count": [1]}, [value]),
    "column label": lambda value: pd.DataFrame([[1]], columns=[value]),
    "multi-index": lambda value: pd.Series([1], pd.MultiIndex.from_tuples([("a", value)])),
    "categorical": lambda value: pd.Categorical([value]),
}
EQUAL_PAIRS = [
    (np.datetime64(5, "ns"), pd.Timestamp(5)),
    (np.timedelta64(5, "ns"), pd.Timedelta(5)),
    (np.timedelta64(36, "h"), pd.Timedelta(hours=36)),
    (np.datetime64(NOON, "ns"), NOON),
    (np.datetime64("2027-01-02"), NOON.date()),
    (np.datetime64("20000-03-01"), np.datetime64("20000-03-01T00:00:00")),
    (pd.Timestamp(5, tz="UTC"), pd.Timestamp(5, tz="UTC").tz_convert("Asia/Tokyo")),
]
UNEQUAL_PAIRS = [
    (np.datetime64(5, "ns"), np.datetime64(900, "ns")),
    (np.timedelta64(5, "ns"), np.timedelta64(900, "ns")),
    (np.datetime64(5, "ns"), pd.Timestamp(0)),
    (pd.Timestamp(5), pd.Timestamp(900)),
    (pd.Timestamp(5, tz="UTC"), pd.Timestamp(900, tz="UTC")),
    (pd.Timestamp(5, tz="UTC"), pd.Timestamp(5)),
    (pd.Timedelta(5), pd.Timedelta(900)),
    (np.datetime64(5, "ns"), np.timedelta64(5, "ns")),
    (np.datetime64(5, "ns"), np.datetime64("NaT", "ns")),
    (np.datetime64(2**58, "s"), np.datetime64(0, "s")),  # As microseconds, 2**58 seconds wrap around to 0.
    (np.timedelta64(2**58, "s"), np.timedelta64(0, "s")),
]


def copy_value(value):
    payload, blobs = wire_format.encode_message(serialize_value(value, repr))
    return deserialize_value(wire_format.decode_message(payload, blobs, WireValue))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("pair", EQUAL_PAIRS, ids=repr)
def test_equal_times_match_across_types(pair, container):
    first, second = (copy_value(CONTAINERS[container](value)) for value in pair)
    assert (find_difference(first, second), find_difference(second, first)) == (None, None)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("pair", UNEQUAL_PAIRS, ids=repr)
def test_unequal_times_differ(pair, container):
    first, second = (copy_value(CONTAINERS[container](value)) for value in pair)
    assert is_equivalent(first, first)
    assert not is_equivalent(first, second)
    assert not is_equivalent(second, first)


@given(st.sampled_from([np.datetime64, np.timedelta64]), st.sampled_from(UNITS), COUNTS, COUNTS)
def test_times_in_one_unit_match_only_if_their_counts_do(time_type, unit, first_count, second_count):
    for other_count in (first_count, first_count - 1 if first_count > 0 else first_count + 1, second_count):
        first, second = time_type(first_count, unit), time_type(other_count, unit)
        should_match = first_count == other_count
        assert is_equivalent(first, second) == should_match
        assert (format_value(first) == format_value(second)) == should_match


@given(st.sampled_from(["Y", "M", "W", "D", "h", "s"]), st.integers(-(10**8), 10**8))
def test_date_matches_numpy_conversion_and_text(unit, count):
    date = np.datetime64(count, unit)
    seconds = date.astype("datetime64[s]")
    assert is_equivalent(date, seconds)
    assert format_value(date) == str(seconds).replace("T", " ")


def test_months_match_years_but_no_fixed_duration():
    assert is_equivalent(np.timedelta64(12, "M"), np.timedelta64(1, "Y"))
    assert not is_equivalent(np.timedelta64(1, "M"), np.timedelta64(2_629_746, "s"))


def test_nanoseconds_do_not_match_their_count():
    assert find_difference(5, np.timedelta64(5, "ns")) == "it is a number, not a timedelta64"


def test_missing_times_match_each_other():
    assert is_equivalent([np.datetime64("NaT", "ns"), np.timedelta64("NaT", "s"), None], [pd.NaT] * 3)


def test_missing_time_is_not_described_as_a_number():
    assert find_difference({"end": pd.NaT}, {"end": NOON}) == "at the key 'end', it is NaT, not 2027-01-02 12:00:00"
    assert find_difference({"end": NOON}, {"end": pd.NaT}) == "at the key 'end', it is 2027-01-02 12:00:00, not NaT"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.datetime64(5, "ns"), "1970-01-01 00:00:00.000000005"),
        (np.datetime64(-1, "as"), "1969-12-31 23:59:59.999999999999999999"),
        (np.datetime64("1000000-01-01"), "1000000-01-01 00:00:00"),
        (np.timedelta64(900, "ns"), "0:00:00.000000900"),
        (np.timedelta64(10**12, "D"), "1000000000000 days, 0:00:00"),
        (np.timedelta64(2, "Y"), "24 months"),
        (np.array(["NaT"], "datetime64[ns]"), "[NaT]"),
        (pd.Series([pd.NaT, pd.Timestamp(5)]), "[NaT, 1970-01-01 00:00:00.000000005]"),
    ],
)
def test_time_is_shown_with_every_digit(value, text):
    assert format_value(value) == text


def test_ranking_by_time_allows_ties_in_either_order():
    times = [np.datetime64(count, "ns") for count in (0, 5, 5)]
    first, second, third = zip("cab", times, strict=True)
    options = ComparisonOptions(ordered=True, sorted_by=("time",))
    expected = pd.DataFrame([first, second, third], columns=["name", "time"])
    assert is_equivalent(expected.iloc[[0, 2, 1]], expected, options)
    assert not is_equivalent(expected.iloc[[1, 0, 2]], expected, options)


@linux_only
def test_check_rejects_answer_that_is_off_by_nanoseconds(tmp_path):
    checks = """import numpy as np
from grader import question

@question(points=1)
def test_reference(student, reference):
    assert student.arrival == reference.arrival

@question(points=1)
def test_literal(student):
    assert student.arrival == np.datetime64(900, "ns")
"""
    files = {
        "exercises/clock/exercise.toml": 'format = 1\ntitle = "Clock"\nsecret_variant = false',
        "exercises/clock/starter.py": "# %%\nimport numpy as np\n# %%\narrival = ...",
        "exercises/clock/checks.py": checks,
        "solutions/clock/solution.py": "arrival = np.datetime64(900, 'ns')",
        "right.py": "import numpy as np\narrival = np.datetime64(900_000, 'ps')",
        "wrong.py": "import numpy as np\narrival = np.datetime64(5, 'ns')",
    }
    run_cli("build", cwd=write_files(tmp_path, files))
    assert "2 of 2 points" in run_cli("check", "right.py", "-e", "clock", cwd=tmp_path).stdout
    feedback = run_cli("check", "wrong.py", "-e", "clock", cwd=tmp_path, status=1).stdout
    assert "0 of 2 points" in feedback
    assert "00:00:00.000000005" in feedback
