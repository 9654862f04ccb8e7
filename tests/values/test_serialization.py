"""Values survive a round trip through the wire format, and a malformed message cannot crash the judge."""

import collections
import contextlib
import datetime
import math
import zoneinfo

import msgspec
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.values import wire_format
from grader.values.comparison import ComparisonOptions, find_difference
from grader.values.deserialization import OpaqueObject, deserialize_for_display, deserialize_value
from grader.values.formatting import describe_type, format_value
from grader.values.schema import (
    ArrayValue,
    Blob,
    CallbackRef,
    InvalidMessageError,
    OmittedValue,
    PandasValue,
    ScalarValue,
    SequenceValue,
    SparseValue,
    WireValue,
)
from grader.values.serialization import serialize_value

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers() | st.integers(10**20, 10**40),
    st.floats(),
    st.complex_numbers(allow_nan=False),
    st.text(st.characters()),
    st.binary(),
    st.fractions(),
    st.decimals(allow_nan=False),
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, datetime.UTC, zoneinfo.ZoneInfo("Europe/Oslo")])),
    st.timedeltas(),
)
KEYS = st.integers() | st.text() | st.tuples(st.integers(), st.text())
ARRAYS = arrays.arrays(
    arrays.scalar_dtypes() | arrays.unicode_string_dtypes(max_len=4),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)
DATA = st.recursive(
    SCALARS
    | ARRAYS
    | ARRAYS.filter(lambda array: array.size).map(lambda array: array.flat[0])
    | st.sets(KEYS)
    | st.frozensets(KEYS),
    lambda children: (
        st.lists(children)
        | st.lists(children).map(tuple)
        | st.dictionaries(KEYS, children)
        | st.lists(children).map(collections.deque)
    ),
    max_leaves=10,
)
DATES = pd.date_range("2027-03-27", periods=3)
FRAME = pd.DataFrame(
    {
        "small": np.array([1, 2, 3], "int8"),
        "gaps": pd.array([2**60, None, 3], "Int64"),
        "flags": pd.array([True, None, False]),
        "text": ["a", None, "c"],
        "string": pd.array(["a", None, "c"], "string"),
        "mixed": [1, "b", (2, 3)],
        "size": pd.Categorical(["S", None, "L"], ["S", "M", "L"], ordered=True),
        "bins": pd.cut([1, 5, 9], 2),
        "day": DATES,
        "local": DATES.tz_localize("Europe/Oslo"),
        "month": DATES.to_period("M"),
        "span": DATES - DATES[0],
    }
)
TABLES = [
    FRAME,
    FRAME.iloc[:0],
    FRAME[[]],
    FRAME[["small", "small"]],
    FRAME.set_index(["text", "day"]),
    FRAME.set_index(DATES),
    FRAME.groupby("size", observed=False)[["small"]].agg(["min", "max"]),
    *(FRAME.set_index(name)["small"] for name in FRAME.columns[1:]),
    FRAME.iloc[0],
]
MATRICES = [scipy.sparse.eye(3, 4, dtype="float32", format=name) for name in ("csr", "csc", "coo", "lil", "dok", "dia")]


def omit_value(value):
    return OmittedValue(type(value).__name__)


def copy_value(value):
    """Return `value` after a round trip through the wire format."""
    payload, blobs = wire_format.encode_message(serialize_value(value, omit_value))
    return deserialize_value(wire_format.decode_message(payload, blobs, WireValue))


def assert_identical(copy, original):
    assert type(copy) is type(original)
    if isinstance(original, np.ndarray | np.generic):
        assert (copy.dtype, copy.shape, copy.tobytes()) == (original.dtype, original.shape, original.tobytes())
    elif isinstance(original, dict):
        assert_identical(list(copy.items()), list(original.items()))
    elif isinstance(original, list | tuple | collections.deque):
        for pair in zip(copy, original, strict=True):
            assert_identical(*pair)
    elif isinstance(original, set | frozenset):
        assert copy == original
    else:
        assert repr(copy) == repr(original)


@given(DATA)
def test_round_trip_preserves_type_and_value(data):
    assert_identical(copy_value(data), data)


@pytest.mark.parametrize("table", TABLES, ids=range(len(TABLES)))
def test_round_trip_preserves_pandas_dtypes_and_labels(table):
    assert_equal = pd.testing.assert_frame_equal if isinstance(table, pd.DataFrame) else pd.testing.assert_series_equal
    assert_equal(copy_value(table), table, check_exact=True, check_index_type=True)
    assert find_difference(copy_value(table), table) is None


@pytest.mark.parametrize(
    "matrix", [*MATRICES, scipy.sparse.csr_array((2, 2))], ids=lambda matrix: type(matrix).__name__
)
def test_round_trip_preserves_sparse_format(matrix):
    copy = copy_value(matrix)
    assert (type(copy), copy.dtype, copy.shape, (copy != matrix).nnz) == (type(matrix), matrix.dtype, matrix.shape, 0)


def test_oversized_or_cyclic_value_is_omitted():
    cyclic_list, exponential_list = [], [1]
    cyclic_list.append(cyclic_list)
    for _ in range(40):
        exponential_list = [exponential_list, exponential_list]
    for value in (cyclic_list, exponential_list, range(10**12), np.broadcast_to(0.0, (10**6, 10**4)), 10**400_000):
        assert isinstance(copy_value(value), OpaqueObject)


def make_nested_list(depth):
    return SequenceValue("list", [make_nested_list(depth - 1)]) if depth else 0


def serialize_array(*items):
    return serialize_value(np.array(items), omit_value)


INVALID_VALUES = {
    "too few bytes": ArrayValue("ndarray", "<f8", [10**9], Blob(b"")),
    "empty array with huge dimensions": ArrayValue("ndarray", "<f8", [2**30, 2**30, 0], Blob(b"")),
    "raw pointers as objects": ArrayValue("ndarray", "O8", [1], Blob(b"12345678")),
    "invalid code point": ArrayValue("ndarray", "<U1", [1], Blob(b"\xff\xff\xff\xff")),
    "sparse index out of bounds": SparseValue(
        "csr_matrix", (2, 2), serialize_array(7), serialize_array(0), serialize_array(1.0)
    ),
    "huge sparse shape": SparseValue(
        "lil_matrix", (2**30, 2), serialize_array(0), serialize_array(0), serialize_array(1.0)
    ),
    "huge decimal": ScalarValue("Decimal", ["1e999999999"]),
    "huge fraction": ScalarValue("Fraction", ["1e999999999", None]),
    "huge range index": PandasValue("range", [None, 0, 10**15, 1]),
    "path as time zone": ScalarValue("datetime", ["2027-01-02", "../../../etc/passwd", 0]),
    "function name as kind": ScalarValue("os.system", ["true"]),
    "excessive depth": make_nested_list(150),
    "hash collisions": SequenceValue("set", [ScalarValue("int", [hex(n * (2**61 - 1))]) for n in range(2000)]),
}


@pytest.mark.parametrize("name", INVALID_VALUES)
def test_deserialize_rejects_invalid_value(name):
    with pytest.raises(InvalidMessageError):
        deserialize_value(INVALID_VALUES[name])


def test_decode_rejects_message_with_missing_blob():
    payload, blobs = wire_format.encode_message(serialize_value([b"x", b"y"], omit_value))
    with pytest.raises(ValueError, match="a blob is missing"):
        wire_format.decode_message(payload, blobs[:1], WireValue)


def corrupt_message(message, draw):
    """Replace one part of the decoded `message`, at any depth, with another of its parts or with an invalid value."""
    replacements = [-1, 2**31 - 1, math.inf, "", None, [], msgspec.to_builtins(CallbackRef(0))]
    containers = [message]
    for container in containers:
        children = list(container.values() if isinstance(container, dict) else container)
        replacements += children
        containers += [child for child in children if isinstance(child, dict | list) and child]
    container = draw(st.sampled_from(containers))
    # Copy the replacement, because it may contain `container`.
    replacement = msgspec.msgpack.decode(msgspec.msgpack.encode(draw(st.sampled_from(replacements))))
    key = draw(st.sampled_from(list(container) if isinstance(container, dict) else range(len(container))))
    container[key] = replacement
    return message


@settings(max_examples=1000)
@given(st.sampled_from([*TABLES, *MATRICES]) | DATA, st.data())
@pytest.mark.filterwarnings("ignore")
def test_corrupt_message_is_rejected_or_safe_to_compare_and_format(original, data):
    payload, blobs = wire_format.encode_message(serialize_value([original], omit_value))
    payload = msgspec.msgpack.encode(corrupt_message(msgspec.msgpack.decode(payload), data.draw))
    wire_value = None
    with contextlib.suppress(ValueError):
        wire_value = wire_format.decode_message(payload, data.draw(st.permutations(blobs) | st.just(blobs)), WireValue)
    value = deserialize_for_display(wire_value)
    assert len(format_value(value)) <= 200
    assert describe_type(value)
    for options in (ComparisonOptions(), ComparisonOptions(0.1, ordered=True)):
        assert isinstance(find_difference(value, [original], options), str | None)
