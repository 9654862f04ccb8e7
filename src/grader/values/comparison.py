"""Decide whether two values are equivalent, and describe their first difference."""

from dataclasses import dataclass
from typing import Any

from grader.values.deserialization import OpaqueObject
from grader.values.formatting import describe_type, format_distinct_values
from grader.values.labels import format_label, get_label_key, has_labels
from grader.values.ordering import extract_columns, find_sort_columns, sort_rows
from grader.values.schema import RaisedException
from grader.values.times import format_time, get_time_key
from grader.values.tolerance import compute_close_mask, is_close
from grader.values.type_checks import (
    is_array,
    is_dataframe,
    is_sequence,
    is_series,
    is_sparse,
    is_temporal,
    list_items,
    normalize_value,
)


@dataclass(frozen=True)
class ComparisonOptions:
    """The rules for one call of `find_difference`."""

    tolerance: float | None = None  # absolute; None allows floating-point error and rounding
    ordered: bool | None = None  # whether order matters; None means only for items without labels
    sorted_by: tuple[str, ...] = ()  # the columns that the solution sorts by, if it names them
    hide_expected: bool = False  # whether the description omits the expected value


_DEFAULT_OPTIONS = ComparisonOptions()
_WRONG_ORDER_MESSAGE = "it has the right entries, but not in the right order"


def normalize_text(text: str) -> str:
    """Return `text` case-folded, stripped, and with each run of whitespace collapsed to one space."""
    return " ".join(text.casefold().split())


def is_equivalent(actual: Any, expected: Any, options: ComparisonOptions = _DEFAULT_OPTIONS) -> bool:
    return find_difference(actual, expected, options) is None


def find_difference(actual: Any, expected: Any, options: ComparisonOptions = _DEFAULT_OPTIONS) -> str | None:
    """Return None if `actual` is equivalent to `expected`, and otherwise a description of the first difference.

    The description is feedback for a student. It is empty if there is no detail to add, as for two unequal numbers.
    """
    actual, expected = normalize_value(actual), normalize_value(expected)
    if isinstance(expected, int | float | complex):
        return _compare_numbers(actual, expected, options)
    if options.ordered is not None and (is_sequence(expected) or is_dataframe(expected) or isinstance(expected, dict)):
        return _compare_with_order_option(actual, expected, options)
    if isinstance(expected, str) or is_temporal(expected):
        return _compare_text_or_time(actual, expected)
    if is_sparse(expected) or is_sparse(actual):
        return _compare_sparse(actual, expected, options)
    if is_sequence(expected) or isinstance(expected, set | frozenset):
        return _compare_sequences(actual, expected, options)
    if isinstance(expected, dict) and isinstance(actual, dict):
        return _compare_by_label("key", list(actual.items()), list(expected.items()), options)
    if is_dataframe(expected) and is_dataframe(actual):
        return _compare_dataframes(actual, expected, options)
    if isinstance(expected, RaisedException) and isinstance(actual, RaisedException):
        return None if actual.type_name == expected.type_name else ""
    if type(actual) is not type(expected) or (isinstance(actual, OpaqueObject) and actual != expected):
        return _describe_type_mismatch(actual, expected)
    return None if actual == expected else ""


def _describe_type_mismatch(actual: Any, expected: Any) -> str:
    return f"it is {describe_type(actual)}, not {describe_type(expected)}"


def _describe_length_mismatch(noun: str, actual: Any, expected: Any) -> str:
    return f"it has {len(actual)} {noun if len(actual) == 1 else noun + 's'}, not {len(expected)}"


def _compare_numbers(actual: Any, expected: complex, options: ComparisonOptions) -> str | None:
    if (is_array(actual) or is_series(actual)) and actual.size == 1:
        actual = normalize_value(actual.iloc[0] if is_series(actual) else actual.flat[0])
    if actual is None and expected != expected:  # pandas uses both None and NaN for a missing value
        return None
    if is_temporal(actual) and expected != expected:  # `expected` may be NaT, normalized to NaN
        return ""
    if not isinstance(actual, int | float | complex):
        return _describe_type_mismatch(actual, expected)
    return None if is_close(actual, expected, options.tolerance) else ""


def _compare_text_or_time(actual: Any, expected: Any) -> str | None:
    """Compare strings, dates and durations. A date or duration also equals the string that it prints as."""
    if is_temporal(expected) and isinstance(actual, float) and actual != actual:  # NaT, normalized to NaN
        return ""
    if not (isinstance(actual, str) or is_temporal(actual)):
        return _describe_type_mismatch(actual, expected)
    actual_key, expected_key = get_time_key(actual), get_time_key(expected)
    if actual_key and expected_key:
        return None if actual_key == expected_key else ""
    if type(actual) is type(expected) and actual == expected:
        return None
    return None if format_time(actual) == format_time(expected) else ""


def _compare_sequences(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    if isinstance(actual, set | frozenset) and not isinstance(expected, set | frozenset):
        actual = sorted(actual, key=repr)
    if not (is_sequence(actual) or isinstance(actual, set | frozenset)):
        return _describe_type_mismatch(actual, expected)
    if isinstance(expected, set | frozenset):
        actual_items = [(item, None) for item in actual]
        expected_items = [(item, None) for item in expected]
        return _compare_by_label("item", actual_items, expected_items, options)
    if is_series(actual) and is_series(expected) and has_labels(expected.index):
        if actual.index.equals(expected.index) and is_equivalent(actual.to_numpy(), expected.to_numpy(), options):
            return None
        return _compare_by_label("label", list(actual.items()), list(expected.items()), options)
    actual, expected = (_convert_numeric_series(sequence) for sequence in (actual, expected))
    if is_array(actual) and is_array(expected):
        if actual.shape != expected.shape:
            return _describe_shape_mismatch(actual, expected)
        if actual.dtype.kind in "biuf" and expected.dtype.kind in "biuf":
            return _compare_arrays(actual, expected, options)
    return _compare_by_index(actual, expected, options)


def _compare_by_index(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    if len(actual) != len(expected):
        return _describe_length_mismatch("item", actual, expected)
    pairs = list(zip(list_items(actual), list_items(expected), strict=True))
    mismatch_indexes = [
        index
        for index, (actual_item, expected_item) in enumerate(pairs)
        if not is_equivalent(actual_item, expected_item, options)
    ]
    if not mismatch_indexes:
        return None
    first_index = mismatch_indexes[0]
    description = _describe_value_mismatch(*pairs[first_index], options)
    return _describe_first_mismatch(first_index, description, len(mismatch_indexes), len(pairs))


def _convert_numeric_series(sequence: Any) -> Any:
    """Return a numeric Series as an array, for vectorized comparison, and any other `sequence` unchanged."""
    if is_series(sequence) and str(sequence.dtype).startswith(("int", "uint", "float")):
        return sequence.to_numpy()
    return sequence


def _describe_shape_mismatch(actual: Any, expected: Any) -> str:
    if len(actual.shape) == len(expected.shape) == 1:
        return _describe_length_mismatch("item", actual, expected)
    return f"its shape is {actual.shape}, not {expected.shape}"


def _compare_arrays(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    close_mask = compute_close_mask(actual, expected, options.tolerance)
    if close_mask.all():
        return None
    mismatch_indexes = (~close_mask).nonzero()
    index = tuple(int(axis[0]) for axis in mismatch_indexes)
    description = _describe_value_mismatch(actual[index], expected[index], options)
    displayed_index = index if len(index) > 1 else index[0]
    return _describe_first_mismatch(displayed_index, description, len(mismatch_indexes[0]), close_mask.size)


def _describe_first_mismatch(index: object, description: str, mismatch_count: int, item_count: int) -> str:
    return f"item {index} is {description} ({mismatch_count} of {item_count} differ)"


def _describe_value_mismatch(actual: Any, expected: Any, options: ComparisonOptions) -> str:
    actual_text, expected_text = format_distinct_values(actual, expected)
    return actual_text if options.hide_expected else f"{actual_text}, not {expected_text}"


def _compare_sparse(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    """Compare two matrices, of which one may be dense, in sparse form: a dense copy might not fit in memory."""
    import numpy
    import scipy.sparse

    try:
        actual_matrix = scipy.sparse.csr_array(_convert_to_matrix(actual))
        expected_matrix = scipy.sparse.csr_array(_convert_to_matrix(expected))
    except (TypeError, ValueError):
        return _describe_type_mismatch(actual, expected)
    if actual_matrix.shape != expected_matrix.shape:
        return _describe_shape_mismatch(actual_matrix, expected_matrix)
    rows, columns = (actual_matrix != expected_matrix).nonzero()
    if not len(rows):
        return None
    actual_entries = numpy.ravel(actual_matrix[rows, columns])
    expected_entries = numpy.ravel(expected_matrix[rows, columns])
    (mismatch_indexes,) = (~compute_close_mask(actual_entries, expected_entries, options.tolerance)).nonzero()
    if not len(mismatch_indexes):
        return None
    first_index = mismatch_indexes[0]
    description = _describe_value_mismatch(actual_entries[first_index], expected_entries[first_index], options)
    return f"item ({rows[first_index]}, {columns[first_index]}) is {description}"


def _convert_to_matrix(value: Any) -> Any:
    import numpy

    if is_sparse(value):
        return value
    if not (is_sequence(value) or is_dataframe(value)):
        raise TypeError(f"Cannot convert {type(value).__name__} to a matrix")
    return numpy.asarray(value, float)


def _compare_dataframes(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    """Compare by column label, in any order. Rows match by label if they have labels, and otherwise by position."""
    if len(actual) != len(expected):
        return _describe_length_mismatch("row", actual, expected)
    return _compare_by_label("column", list(actual.items()), list(expected.items()), options)


def _compare_by_label(
    noun: str, actual: list[tuple[Any, Any]], expected: list[tuple[Any, Any]], options: ComparisonOptions
) -> str | None:
    """Compare two lists of (label, value) pairs in any order. `noun` is the word for a label in the description."""
    actual_by_label = {format_label(label): value for label, value in actual}
    expected_by_label = {format_label(label): value for label, value in expected}
    if actual_by_label.keys() != expected_by_label.keys():
        # Equal times can differ in their text, by type or by time zone.
        text_by_key = {get_label_key(label): format_label(label) for label, _ in expected}
        actual_by_label = {
            text_by_key.get(get_label_key(label)) or format_label(label): value for label, value in actual
        }
    if missing_labels := [label for label in expected_by_label if label not in actual_by_label]:
        if options.hide_expected and noun == "item":
            return "an item is missing"
        return f"the {noun} {missing_labels[0][:60]} is missing"
    if extra_labels := [label for label in actual_by_label if label not in expected_by_label]:
        return f"the {noun} {extra_labels[0][:60]} should not be there"
    for label, expected_value in expected_by_label.items():
        actual_value = actual_by_label[label]
        difference = find_difference(actual_value, expected_value, options)
        if difference is not None:
            description = difference or f"it is {_describe_value_mismatch(actual_value, expected_value, options)}"
            return f"at the {noun} {label[:60]}, {description}"
    return None


def _compare_with_order_option(actual: Any, expected: Any, options: ComparisonOptions) -> str | None:
    """Require the same entries and, if `options.ordered` is true, the same order except among ties."""
    entry_options = ComparisonOptions(options.tolerance)
    difference = find_difference(actual, expected, entry_options)
    is_labelled = _are_both_labelled(actual, expected)
    if difference is not None and (is_labelled or not _has_same_entries(actual, expected, entry_options)):
        return difference
    if not options.ordered or (difference is None and not is_labelled):
        return None
    if sort_columns := find_sort_columns(expected, options.sorted_by):
        actual_columns = extract_columns(actual)
        has_same_order = all(
            is_equivalent(actual_columns.get(name), column, entry_options) for name, column in sort_columns.items()
        )
    else:
        # `expected` is not sorted by value, so there are no ties and the order must be identical.
        has_same_order = is_labelled and _format_labels(actual) == _format_labels(expected)
    return None if has_same_order else _WRONG_ORDER_MESSAGE


def _are_both_labelled(actual: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return isinstance(actual, dict)
    is_pandas = is_series(expected) or is_dataframe(expected)
    return is_pandas and has_labels(expected.index) and type(actual) is type(expected)


def _format_labels(value: Any) -> list[str]:
    return [format_label(label) for label in (value if isinstance(value, dict) else value.index)]


def _has_same_entries(actual: Any, expected: Any, options: ComparisonOptions) -> bool:
    """Return whether the unlabelled `actual` and `expected` have equivalent rows, in any order."""
    actual_columns, expected_columns = extract_columns(actual), extract_columns(expected)
    if (
        actual_columns.keys() != expected_columns.keys()
        or is_dataframe(actual) != is_dataframe(expected)
        or isinstance(actual, dict)
    ):
        return False
    actual_rows = sort_rows([actual_columns[name] for name in expected_columns])
    expected_rows = sort_rows(list(expected_columns.values()))
    return is_equivalent(actual_rows, expected_rows, options)
