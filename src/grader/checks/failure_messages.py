"""Convert the exception that ended a check into a `CheckFailure` that describes the student's values."""

import ast
import contextlib
from types import ModuleType

import pytest

from grader.checks.fixtures.context import CaseContext, Comparison
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure, CheckFailure, CustomFailure, Mismatch, MissingAnswer
from grader.checks.proxy.handle import Handle, get_handle_state
from grader.checks.proxy.remote_exceptions import RemoteError
from grader.checks.rewriting.comparisons import FailedAssertion
from grader.result import FindingId
from grader.submission import name_analysis
from grader.values.comparison import find_difference, is_equivalent
from grader.values.deserialization import OpaqueObject, deserialize_for_display, get_remote_type_name
from grader.values.formatting import add_article, describe_type, format_value
from grader.values.schema import UNSET
from grader.values.type_checks import is_number, normalize_value

_MAX_TEXT_LENGTH = 250


def is_check_bug(error: BaseException) -> bool:
    """Return whether `error` is of a kind that no wrong answer can cause. A TypeError, for example, is not."""
    if isinstance(error, RemoteError):
        return False
    if isinstance(error, AttributeError):
        return isinstance(error.obj, ModuleType)
    return isinstance(error, NameError | ImportError | SyntaxError | OSError)


def explain_error(error: BaseException, case: CaseContext) -> CheckFailure:
    """Return the most specific failure that accounts for `error`, given the last comparison and result in `case`."""
    if isinstance(error, RemoteError):
        return make_call_failure(error, case)
    author_message = error.author_message[:1000] if isinstance(error, FailedAssertion) else ""
    is_assertion = isinstance(error, AssertionError)
    is_pytest_failure = isinstance(error, pytest.fail.Exception)
    mismatch = case.failed_comparison if is_assertion and isinstance(case.failed_comparison, Mismatch) else None
    access_path, last_value = case.student_client.last_result or (None, UNSET)
    is_none_result = last_value is None and (not mismatch or mismatch.actual is None)
    if access_path and access_path.action == "call" and is_none_result and not (author_message or is_pytest_failure):
        return _make_missing_return_failure(access_path)
    if mismatch:
        mismatch.author_message = author_message
        return mismatch
    if not (is_assertion or is_pytest_failure) and (type_mismatch := _find_type_mismatch(case)):
        return type_mismatch
    if is_assertion and not author_message and (quoted_mismatch := _find_quoted_answer_mismatch(error, case)):
        return quoted_mismatch
    return CustomFailure(FindingId.WRONG_ANSWER, "", author_message or _describe_error(error, case))


def _make_missing_return_failure(call_path: AccessPath) -> MissingAnswer:
    return MissingAnswer(call_path.name, call_path.parent.text if call_path.parent else call_path.name)


def make_call_failure(error: RemoteError, case: CaseContext) -> CheckFailure:
    """Return the failure for an exception in the student's code. NotImplementedError counts as a missing answer."""
    if error.raised.type_name == "NotImplementedError" and error.access_path.action == "call":
        return _make_missing_return_failure(error.access_path)
    expected_exception = case.context.replay.trace.raises.get(error.access_path.key, "")
    if expected_exception == error.raised.type_name:
        expected_exception = ""
    return CallFailure(error.access_path, error.raised, expected_exception=expected_exception)


def find_unimplemented_failure(case: CaseContext) -> CheckFailure | None:
    """Return a failure if the check expected an exception, but got one only because the code is unimplemented."""
    expected_exceptions = case.context.replay.trace.raises.values()
    if not expected_exceptions:
        return None
    for error in case.student_client.errors:
        is_missing_method = error.raised.type_name == "AttributeError" and error.access_path.action.startswith(".")
        is_unimplemented = is_missing_method or error.raised.type_name in ("NotImplementedError", "NameError")
        if is_unimplemented and error.raised.type_name not in expected_exceptions:
            return make_call_failure(error, case)
    return None


def _find_type_mismatch(case: CaseContext) -> Mismatch | None:
    """Return a mismatch if the last result should be a number and differs: the likely cause of the check's error."""
    if not case.student_client.last_result:
        return None
    access_path, actual = case.student_client.last_result
    expected = normalize_value(deserialize_for_display(case.context.replay.get_value(access_path.key)))
    if not is_number(expected) or isinstance(actual, Handle) or not find_difference(actual, expected):
        return None
    return Mismatch(access_path, normalize_value(actual), expected, f"it is {describe_type(actual)}, not a number")


def _find_quoted_answer_mismatch(error: BaseException, case: CaseContext) -> Mismatch | None:
    """Return a mismatch if the text of `error` would reveal the solution's value, so that feedback can redact it."""
    access_path, actual = case.student_client.last_result or (None, None)
    if not access_path or access_path.has_call or isinstance(actual, Handle):
        return None
    expected = normalize_value(deserialize_for_display(case.context.replay.get_value(access_path.key)))
    detail = None if expected is UNSET or isinstance(expected, OpaqueObject) else find_difference(actual, expected)
    if detail is None:
        return None
    if isinstance(error, FailedAssertion):
        operands = case.failed_comparison.operands if isinstance(case.failed_comparison, Comparison) else ()
        quoted_values = _extract_literals(error.source)
        quoted_values += [operand for operand in operands if not isinstance(operand, Handle)]
        if not any(is_equivalent(value, expected) for value in quoted_values):
            return None
    return Mismatch(access_path, normalize_value(actual), expected, detail)


def _extract_literals(source: str) -> list[object]:
    literals = []
    for node in ast.walk(ast.parse(f"({source})")):
        with contextlib.suppress(ValueError, TypeError):
            literals.append(ast.literal_eval(node))
    return literals


def _describe_error(error: BaseException, case: CaseContext) -> str:
    """Return the student's message for an `error` that has no more specific explanation."""
    if isinstance(error, FailedAssertion):
        comparison = case.failed_comparison
        operands_text = _describe_operands(comparison) if isinstance(comparison, Comparison) else ""
        details = operands_text or _describe_last_result(case)
        return f"This should hold, but does not: `{_strip_student_prefix(error.source)}`. {details}".strip()
    text = truncate_message(str(error))
    access_path, value = case.student_client.last_result or (None, None)
    if isinstance(error, pytest.fail.Exception) and text.startswith("DID NOT RAISE") and access_path:
        class_name = text.removeprefix("DID NOT RAISE").strip(" <>'").removeprefix("class '").rpartition(".")[2]
        return f"`{access_path.text}` should raise {class_name or 'an error'}, but gives {_format_operand(value)}."
    type_name = get_remote_type_name(get_handle_state(value).remote) if isinstance(value, Handle) else "object"
    text = text.replace(f"{Handle.__module__}.", "").replace("Handle", type_name)
    if isinstance(error, AssertionError | pytest.fail.Exception):
        if access_path:
            return f"`{access_path.text}` is not right. {text}".strip()
        return text or "A check did not pass."
    return f"The answer could not be checked ({type(error).__name__}: {text}). {_describe_last_result(case)}".strip()


def _describe_operands(comparison: Comparison) -> str:
    """Return a sentence with the values of the operands, omitting literals, types, `approx` and the reference."""
    descriptions = []
    for source, operand in zip(comparison.sources, comparison.operands, strict=True):
        is_literal = not name_analysis.find_read_names(ast.parse(source))
        if not is_literal and "reference" not in source and not isinstance(operand, type) and "approx" not in source:
            descriptions.append(f"`{_strip_student_prefix(source)}` is {_format_operand(operand)}")
    return f"Here {' and '.join(descriptions)}." if descriptions else ""


def _describe_last_result(case: CaseContext) -> str:
    if not case.student_client.last_result:
        return ""
    access_path, value = case.student_client.last_result
    return f"Here `{access_path.text}` is {_format_operand(value)}."


def _format_operand(value: object) -> str:
    if not isinstance(value, Handle):
        return format_value(value)
    remote = get_handle_state(value).remote
    if get_handle_state(value).expects_data or "collections.abc.Mapping" in remote.mro_names:
        data = value._get_data()
        return f"{format_value(list(data))} by its keys" if isinstance(data, dict) else format_value(data)
    if remote.class_mro_names:
        return remote.name.rpartition(".")[2][:60]
    return add_article(get_remote_type_name(remote)[:60])


def _strip_student_prefix(source: str) -> str:
    return truncate_message(source.replace("student.", ""))


def truncate_message(text: str) -> str:
    """Return `text` as one short line. A library's assertion message may list both values in full."""
    lines = [line.strip() for line in text[:2000].splitlines() if line.strip()]
    single_line = " ".join(" ".join(lines).split())
    return single_line if len(single_line) <= _MAX_TEXT_LENGTH else single_line[: _MAX_TEXT_LENGTH - 3] + "..."
