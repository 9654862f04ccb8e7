"""Evaluate a check's assertions and comparisons on proxies, and record the operands for feedback.

`transformer` generates calls to the public functions here by name. `operation` is an `ast.cmpop` class name.
"""

from typing import Any

from grader.checks.fixtures.context import Comparison, get_current_case
from grader.checks.fixtures.reference import Expected
from grader.checks.proxy.failures import Mismatch
from grader.checks.proxy.handle import Handle, get_handle_state, has_same_qualified_name
from grader.runtime.testing.assertion_tracking import COMPARISON_OPERATORS
from grader.values.tolerance import is_equal_number
from grader.values.type_checks import (
    is_array,
    is_library_instance,
    is_number,
    is_sequence,
    is_series,
    list_items,
    normalize_value,
)


class FailedAssertion(AssertionError):
    """Raised by a rewritten `assert`. `source` is the text of its condition."""

    def __init__(self, source: str, author_message: str) -> None:
        super().__init__(author_message or source)
        self.source, self.author_message = source, author_message


def begin_assertion(is_bare_name: bool) -> None:
    """Clear the last failed comparison, unless the assertion is a bare name: `assert ok` reports what set `ok`."""
    case = get_current_case()
    if case and not is_bare_name:
        case.failed_comparison = None


def end_assertion() -> None:
    begin_assertion(is_bare_name=False)


def make_assertion_error(source: str, author_message: object = "") -> FailedAssertion:
    return FailedAssertion(source, str(author_message))


def compare_operands(operation: str, left: Any, right: Any) -> Any:
    """Evaluate a comparison that does not directly decide an assertion."""
    if operation in ("Is", "IsNot"):
        return _is_identical(left, right) == (operation == "Is")
    if operation in ("Eq", "NotEq") and isinstance(right, Expected):  # `Expected.__eq__` must take precedence
        left, right = right, left
    return COMPARISON_OPERATORS[operation](left, right)


def compare_elementwise(operation: str, left: Any, right: Any) -> Any:
    """Evaluate a comparison that must yield an array, as in `(student.labels == reference.labels).mean()`."""
    if operation not in ("Eq", "NotEq") or not (isinstance(left, Expected) or isinstance(right, Expected)):
        return compare_operands(operation, left, right)
    expected, actual = (left, right) if isinstance(left, Expected) else (right, left)
    equal_mask = expected._compare_elementwise(actual)
    return equal_mask if operation == "Eq" else ~equal_mask


def evaluate_asserted_comparison(operation: str, left: Any, right: Any, sources: tuple[str, str]) -> bool:
    """Evaluate a comparison that decides an assertion, and update the case's `failed_comparison`.

    `sources` holds the source text of `left` and `right`.
    """
    case = get_current_case()
    involves_reference = isinstance(left, Expected) or isinstance(right, Expected)
    if operation in ("Eq", "NotEq") and not involves_reference:
        is_true = _is_equal(left, right) == (operation == "Eq")
    else:
        is_true = bool(compare_operands(operation, left, right))
    if case and operation == "Eq" and involves_reference:
        if isinstance(case.failed_comparison, Mismatch):
            actual_source = sources[1] if isinstance(left, Expected) else sources[0]
            expected_source = sources[1] if isinstance(right, Expected) else sources[0]
            _set_mismatch_subject(case.failed_comparison, actual_source, expected_source)
    elif case:
        case.failed_comparison = None if is_true else Comparison(sources, (left, right))
    return is_true


def _set_mismatch_subject(mismatch: Mismatch, actual_source: str, expected_source: str) -> None:
    """Make feedback name the student's expression if it differs, as in `len(student.x) == reference.n`."""
    is_same_expression = actual_source.replace("student", "reference") == expected_source
    if "student" in actual_source and "reference" in expected_source and not is_same_expression:
        mismatch.subject = actual_source.replace("student.", "")


def _is_equal(left: Any, right: Any) -> bool:
    """Evaluate `==`, but tolerate floating-point rounding and reduce an array result to one boolean."""
    if isinstance(left, Expected) or isinstance(right, Expected):  # inside a list, for instance
        return bool(compare_operands("Eq", left, right))
    if isinstance(left, Handle) and isinstance(right, Handle):
        result = left == right
        return bool(result.all() if "torch.Tensor" in get_handle_state(left).remote.mro_names else _reduce_all(result))
    if isinstance(left, Handle) or isinstance(right, Handle):
        if bool(_reduce_all(left == right)):
            return True
    elif _is_pytest_approx(left) or _is_pytest_approx(right):
        return bool(left == right)
    return _is_equal_data(left, right)


def _is_equal_data(left: Any, right: Any) -> bool:
    if _is_pytest_approx(right):
        return bool(left == right)
    if is_library_instance(left, "numpy", "dtype") or is_library_instance(right, "numpy", "dtype"):
        return bool(left == right)
    left_data, right_data = normalize_value(left), normalize_value(right)
    if is_number(left_data) and is_number(right_data):
        if is_equal_number(left_data, right_data):
            return True
        return not isinstance(left, Handle) and bool(_reduce_all(left == right))
    if isinstance(left_data, dict) and isinstance(right_data, dict):
        if type(right_data) is dict:
            has_same_keys = left_data.keys() == right_data.keys()
            return has_same_keys and all(_is_equal(left_data[key], right_data[key]) for key in right_data)
        if type(left_data) is not type(right_data):
            return bool(left_data == right_data)
    if is_sequence(left_data) and is_sequence(right_data):
        return _is_equal_sequence(left_data, right_data)
    if is_sequence(left_data) != is_sequence(right_data):
        single_item_arrays = [operand for operand in (left_data, right_data) if is_array(operand) and operand.size == 1]
        return bool(single_item_arrays) and bool(_reduce_all(left_data == right_data))
    return bool(_reduce_all(left_data == right_data))


def _is_equal_sequence(left: Any, right: Any) -> bool:
    """Compare two sequences by item. A tuple on the `right` rejects a list; a list there accepts any sequence."""
    if (isinstance(right, tuple) and isinstance(left, list)) or len(left) != len(right):
        return False
    if is_series(left) and is_series(right) and not left.index.equals(right.index):
        return False
    if is_array(left) and is_array(right) and left.shape == right.shape and (left == right).all():
        return True
    pairs = list(zip(list_items(left), list_items(right), strict=True))
    # A column vector does not equal a flat list.
    if any(is_array(left_item) and is_number(right_item) for left_item, right_item in pairs):
        return False
    return all(_is_equal(*pair) for pair in pairs)


def _reduce_all(result: Any) -> Any:
    if is_library_instance(result, "pandas", "DataFrame"):
        return result.all(axis=None)
    if is_array(result) or is_series(result) or is_library_instance(result, "torch", "Tensor"):
        return result.all()
    return result


def _is_pytest_approx(value: object) -> bool:
    return type(value).__name__.startswith("Approx")


def _is_identical(left: Any, right: Any) -> bool:
    """Evaluate `is` on the remote objects that `left` and `right` refer to or were copied from."""
    if isinstance(left, Handle) and isinstance(right, Handle):
        left_state, right_state = get_handle_state(left), get_handle_state(right)
        if left_state.client is not right_state.client:
            return bool(left_state.remote.name) and left_state.remote.name == right_state.remote.name
        return left_state.remote.id == right_state.remote.id
    if isinstance(left, Handle):
        return has_same_qualified_name(left, right)
    if isinstance(right, Handle):
        return has_same_qualified_name(right, left)
    if isinstance(right, bool) and is_library_instance(left, "numpy", "bool_"):
        return bool(left) is right
    case = get_current_case()
    return left is right or bool(case and case.student_client.is_same_remote_object(left, right))
