"""Describe the exception that ended a test, for the judge."""

import contextlib
import unittest
from collections.abc import Iterator
from typing import Any
from unittest import mock

from grader.result import replace_surrogates
from grader.runtime import tracebacks
from grader.runtime.testing.protocol import TestOutcome
from grader.values.schema import RaisedException

_MAX_TEXT_LENGTH = 200


def describe_failure(error: BaseException) -> TestOutcome:
    """Return the outcome of a test that raised `error`."""
    frames = tracebacks.extract_student_frames(error)
    type_name = tracebacks.get_exception_name(error)
    # pytest's `Failed` is not an AssertionError, and `unittest.main` reports a failure by exiting.
    is_verdict = isinstance(error, AssertionError | SystemExit) or type_name == "Failed"
    return TestOutcome(
        exception=RaisedException(type_name, tracebacks.get_exception_message(error), frames=frames),
        is_assertion_failure=is_verdict and not frames,
        undefined_name=truncate_text(error.name or "") if isinstance(error, NameError) and not frames else "",
        is_disk_full=tracebacks.is_disk_full_error(error),
    )


def truncate_text(text: str) -> str:
    """Return `text`, shortened to fit a field of TestOutcome."""
    return replace_surrogates(text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}...")


@contextlib.contextmanager
def collect_unittest_errors() -> Iterator[list[BaseException]]:
    """Yield a list that receives each exception that a unittest runner catches, since its result keeps only text."""
    errors: list[BaseException] = []

    def patch_method(name: str) -> contextlib.AbstractContextManager[object]:
        original_method = getattr(unittest.TestResult, name)

        def record_error(*arguments: Any) -> None:
            if exception_info := arguments[-1]:
                errors.append(exception_info[1])
            original_method(*arguments)

        return mock.patch.object(unittest.TestResult, name, record_error)

    with patch_method("addError"), patch_method("addFailure"), patch_method("addSubTest"):
        yield errors
