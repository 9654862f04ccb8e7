"""Identify labels (dict keys, set items, row and column labels) regardless of their type."""

from collections.abc import Hashable
from typing import Any

from grader.values.times import format_time, get_time_key
from grader.values.type_checks import is_number, is_temporal, normalize_value


def has_labels(index: Any) -> bool:
    """Return whether the pandas `index` holds unique labels, as opposed to row numbers.

    Numbers count as labels only in a named index, such as `groupby` returns.
    """
    is_named = any(name is not None for name in index.names)
    is_numeric = index.dtype.kind in "iuf" or (
        index.dtype == object and all(is_number(normalize_value(label)) for label in index)
    )
    return bool((is_named or not is_numeric) and index.is_unique)


def format_label(label: Any) -> str:
    """Return the canonical text of `label`, which is the same for 1, 1.0 and `numpy.int64(1)`."""
    label = normalize_value(label)
    if isinstance(label, list | tuple):
        return f"({', '.join(map(format_label, label))})"
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if isinstance(label, int) and abs(label) > 10**60:
        return hex(label)
    return repr(format_time(label) if is_temporal(label) else label)


def get_label_key(label: Any) -> Hashable:
    """Return a key for `label` that, unlike its text, is the same for equal times of any type or time zone."""
    label = normalize_value(label)
    if isinstance(label, list | tuple):
        return tuple(map(get_label_key, label))
    return get_time_key(label) or format_label(label)
