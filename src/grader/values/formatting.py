"""Format values and their types briefly, for feedback to students."""

from itertools import islice
from typing import Any

from grader.result import replace_surrogates
from grader.values.deserialization import OpaqueObject
from grader.values.schema import RaisedException, Unset
from grader.values.times import format_time
from grader.values.type_checks import (
    is_array,
    is_dataframe,
    is_nat,
    is_number,
    is_sequence,
    is_series,
    is_sparse,
    is_temporal,
    normalize_value,
)

_MAX_ITEM_COUNT = 12
_MAX_TEXT_LENGTH = 200
_TYPE_DESCRIPTIONS = {
    str: "text",
    bool: "True or False",
    type(None): "None",
    list: "a list",
    tuple: "a tuple",
    RaisedException: "an error",
    Unset: "a Blank",
}


def describe_type(value: Any) -> str:
    """Return a noun phrase for the type of `value`, such as "a number" or "a data frame"."""
    value = normalize_value(value)
    if is_number(value):
        return "a number"
    if type(value) in _TYPE_DESCRIPTIONS:
        return _TYPE_DESCRIPTIONS[type(value)]
    for predicate, description in ((is_array, "an array"), (is_series, "a series"), (is_dataframe, "a data frame")):
        if predicate(value):
            return description
    if isinstance(value, dict):
        return "a dictionary"
    if is_sparse(value):
        return "a sparse matrix"
    return add_article(value.type_name[:60] if isinstance(value, OpaqueObject) else type(value).__name__)


def add_article(noun: str) -> str:
    return f"an {noun}" if noun[:1].lower() in "aeio" else f"a {noun}"


def format_value(value: Any) -> str:
    """Return `value` as at most `_MAX_TEXT_LENGTH` characters, with floats rounded and collections truncated."""
    text = replace_surrogates(_format_nested_value(value, 0))
    return text if len(text) <= _MAX_TEXT_LENGTH else text[: _MAX_TEXT_LENGTH - 3] + "..."


def format_distinct_values(actual: Any, expected: Any) -> tuple[str, str]:
    """Format `actual` and `expected`, adding digits if two unequal floats would otherwise look the same."""
    actual_text, expected_text = format_value(actual), format_value(expected)
    actual, expected = normalize_value(actual), normalize_value(expected)
    are_distinct_floats = isinstance(actual, float) and isinstance(expected, float) and actual != expected
    if actual_text == expected_text and are_distinct_floats:
        for digit_count in range(5, 18):
            actual_text, expected_text = f"{actual:.{digit_count}g}", f"{expected:.{digit_count}g}"
            if actual_text != expected_text:
                break
    return actual_text, expected_text


def _format_nested_value(value: Any, depth: int) -> str:
    if is_nat(value):
        return "NaT"
    value = normalize_value(value)
    if isinstance(value, float):
        return repr(float(f"{value:.4g}") if abs(value) < 1000 else round(value, 2))
    if isinstance(value, int):
        return repr(value) if abs(value) < 10**60 else "a huge number"
    if isinstance(value, str):
        return repr(value if len(value) <= 80 else value[:77] + "...")
    if isinstance(value, bytes | bytearray):
        return repr(bytes(value[:40]))
    if value is None or isinstance(value, complex):
        return str(value)
    if is_temporal(value):
        return format_time(value)
    if isinstance(value, Unset) or value is Ellipsis:
        return "..."
    if isinstance(value, slice):
        return ":".join("" if part is None else _format_nested_value(part, 2) for part in (value.start, value.stop))
    is_large_matrix = is_array(value) and value.ndim > 1 and value.size > 3 * _MAX_ITEM_COUNT
    if is_dataframe(value) or is_sparse(value) or is_large_matrix:
        shape_text = " × ".join(map(str, value.shape))
        _article, _, noun = describe_type(value).partition(" ")
        return f"a {shape_text} {noun}"
    if is_sequence(value) or isinstance(value, dict | set | frozenset):
        return "[...]" if depth > 1 else _format_collection(value, depth + 1)
    return describe_type(value)


def _format_collection(collection: Any, depth: int) -> str:
    if isinstance(collection, dict) or (is_series(collection) and collection.index.dtype.kind not in "iuf"):
        pairs = islice(collection.items(), _MAX_ITEM_COUNT)
        pair_texts = [f"{_format_nested_value(key, 2)}: {_format_nested_value(item, depth)}" for key, item in pairs]
        return "{" + _join_items(pair_texts, len(collection)) + "}"
    item_texts = [_format_nested_value(item, depth) for item in islice(collection, _MAX_ITEM_COUNT)]
    if isinstance(collection, set | frozenset):
        return "{" + _join_items(sorted(item_texts), len(collection)) + "}"
    items_text = _join_items(item_texts, len(collection))
    if isinstance(collection, tuple):
        return f"({items_text},)" if len(collection) == 1 else f"({items_text})"
    return f"[{items_text}]"


def _join_items(item_texts: list[str], item_count: int) -> str:
    return ", ".join(item_texts) + (", ..." if item_count > _MAX_ITEM_COUNT else "")
