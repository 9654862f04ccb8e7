"""Split a collection into columns, and find the columns that it is sorted by."""

from itertools import pairwise
from typing import Any

from grader.values.formatting import format_value
from grader.values.labels import format_label
from grader.values.type_checks import is_dataframe, is_number, is_sequence, list_items, normalize_value


def find_sort_columns(ranking: Any, column_names: tuple[str, ...]) -> dict[str, list[Any]]:
    """Return the columns that `ranking` is sorted by, or an empty dict if it is not sorted by value.

    Use `column_names` if the first that exists is monotonic, and otherwise every monotonic numeric column.
    """
    columns = extract_columns(normalize_value(ranking))
    named_columns = {repr(name): columns[repr(name)] for name in column_names if repr(name) in columns}
    if named_columns and _is_monotonic(next(iter(named_columns.values()))):
        return named_columns
    monotonic_columns = {
        name: column for name, column in columns.items() if all(map(is_number, column)) and _is_monotonic(column)
    }
    if not monotonic_columns and len(columns) == 1:
        # A single column may be sorted by absolute value, as coefficients often are.
        ((name, column),) = columns.items()
        if all(map(is_number, column)) and _is_monotonic([abs(value) for value in column]):
            return {name: column}
    return monotonic_columns


def extract_columns(value: Any) -> dict[str, list[Any]]:
    """Return the normalized columns of `value` by name. A flat collection is one column, and a scalar has none."""
    if is_dataframe(value):
        return {format_label(name): list(map(normalize_value, list_items(column))) for name, column in value.items()}
    if not (is_sequence(value) or isinstance(value, dict)):
        return {}
    rows = [normalize_value(row) for row in (value.values() if isinstance(value, dict) else list_items(value))]
    if rows and all(is_sequence(row) and len(row) == len(rows[0]) for row in rows):  # such as (name, score) pairs
        columns = zip(*map(list_items, rows), strict=True)
        return {str(index): [normalize_value(item) for item in column] for index, column in enumerate(columns)}
    return {"": rows}


def _is_monotonic(column: list[Any]) -> bool:
    # NaN is skipped because it sorts last in both directions.
    pairs = list(pairwise(value for value in column if value == value))
    try:
        return all(left <= right for left, right in pairs) or all(left >= right for left, right in pairs)
    except (TypeError, ValueError):
        return False


def sort_rows(columns: list[list[Any]]) -> list[tuple[Any, ...]]:
    """Return the rows of `columns` in a canonical order."""
    return sorted(zip(*columns, strict=True), key=_get_row_sort_key)


def _get_row_sort_key(row: tuple[Any, ...]) -> tuple[list[str], list[float]]:
    """Return a key in which the non-numeric values come first, so that rounding errors do not reorder the rows."""
    numbers = [value for value in row if is_number(value) and value == value]
    other_values = [value for value in row if not is_number(value)]
    texts = [format_label(value) if isinstance(value, str) else format_value(value) for value in other_values]
    return texts, numbers
