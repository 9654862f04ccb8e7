"""Describe the exception that ended a suite's test, or that kept pytest from collecting it."""

import linecache
import os
import re
import traceback
from collections.abc import Collection
from dataclasses import dataclass

import pytest
from _pytest.config import ConftestImportFailure
from msgspec.structs import replace

from grader.runtime import tracebacks
from grader.runtime.testing.answer_functions import AnswerFunctions
from grader.runtime.testing.failure_description import describe_failure, truncate_text
from grader.runtime.testing.protocol import TestOutcome
from grader.runtime.testing.pytest_session import RaisedError
from grader.runtime.testing.suite_protocol import SuiteReport
from grader.values.schema import RaisedException

_OBJECT_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def select_error(errors: list[RaisedError]) -> RaisedError | None:
    """Return the first of a test's `errors` that counts. A subtest that the test itself skips does not."""
    for raised in errors:
        is_authors_skip = raised.is_skip and not tracebacks.extract_student_frames(_unwrap_error(raised))
        if not (raised.is_in_subtest and is_authors_skip):
            return raised
    return None


@dataclass(frozen=True)
class FailureDescriber:
    """Describes the failures of the suite whose files are `suite_paths`, under `working_directory`."""

    working_directory: str
    suite_paths: Collection[str]
    functions: AnswerFunctions

    def describe_error(self, raised: RaisedError) -> TestOutcome:
        """Return the outcome for `raised`, without the paths and addresses that differ between runs."""
        error = _unwrap_error(raised)
        outcome = describe_failure(error)
        message = tracebacks.get_exception_message(error)
        if isinstance(error, pytest.FixtureLookupError):
            message = truncate_text(f"fixture {error.argname!r} not found")
        frames = tracebacks.extract_student_frames(error) or self.functions.locate_missing_name(error)
        exception = RaisedException(
            tracebacks.get_exception_name(error), self._remove_run_details(message), frames=frames
        )
        report = SuiteReport(is_skipped=raised.is_skip, stub_name=truncate_text(self._find_stub_name(error)))
        return replace(outcome, exception=exception, undefined_name="", suite=self._add_test_line(report, error))

    def _find_stub_name(self, error: BaseException) -> str:
        """Return the student's function that raised NotImplementedError, or else the last stub that the test called."""
        frames = tracebacks.extract_student_frames(error)
        if frames and frames[0].function == "<module>":  # no function can run until the module imports
            return ""
        if frames and isinstance(error, NotImplementedError):
            last_frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
            if last_frame.f_code.co_name == frames[-1].function:
                return last_frame.f_code.co_qualname
        return self.functions.last_called_stub

    def _add_test_line(self, report: SuiteReport, error: BaseException) -> SuiteReport:
        """Return `report` with the outermost line of the suite in the traceback of `error`, and that line's subject."""
        paths = {os.path.join(self.working_directory, os.path.normpath(path)): path for path in self.suite_paths}
        for frame, line_number in traceback.walk_tb(error.__traceback__):
            code = frame.f_code
            if line_number and code.co_filename in paths:
                lines = linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : line_number]
                failed_line = truncate_text(f"{paths[code.co_filename]}, line {line_number}")
                return replace(report, failed_line=failed_line, subject=self.functions.find_definition(reversed(lines)))
        return report

    def _remove_run_details(self, message: str) -> str:
        for prefix in (os.path.join(self.working_directory, ""), f"{os.path.basename(self.working_directory)}."):
            message = message.replace(prefix, "")
        return _OBJECT_ADDRESS.sub("", message)


def _unwrap_error(raised: RaisedError) -> BaseException:
    """Return the exception that the code raised, where pytest has replaced it with one of its own."""
    error = raised.error
    if isinstance(error, ConftestImportFailure | pytest.Collector.CollectError) or raised.is_skip:
        return error.__cause__ or error.__context__ or error
    if isinstance(error, BaseExceptionGroup):  # Hypothesis groups distinct failures
        return error.exceptions[0]
    return error
