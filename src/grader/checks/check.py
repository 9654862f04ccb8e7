"""Run one case of a check, and convert its outcome to a `CheckFailure`."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from grader.checks import failure_messages
from grader.checks.api import QuestionOptions
from grader.checks.fixtures.context import CaseContext, CheckContext
from grader.checks.fixtures.reference import ReferenceView
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.failures import (
    BrokenCheckError,
    CallFailure,
    CheckAbort,
    CheckFailure,
    ManualReviewRequired,
    Mismatch,
    MissingAnswer,
)
from grader.checks.proxy.remote_exceptions import RemoteError
from grader.errors import ExerciseError

CaseRunner = Callable[[StudentView, ReferenceView], object]
_FAILURE_EXCEPTIONS = (Exception, pytest.fail.Exception, pytest.skip.Exception)
_CASE_LOCK = threading.RLock()  # a case changes process-wide state, such as sys.stdout and the random seeds


@dataclass(frozen=True)
class Check:
    """The function that decides one question, with its options and cases."""

    id: str
    title: str
    options: QuestionOptions
    function: Callable[..., Any]
    # One per parametrization. Cases divide the points equally unless `options.weights` is set.
    cases: list[CaseRunner]
    student_view: type[StudentView]
    # Where a test cell finds the author's files: private assets/ (hidden checks only), public assets/, then data/.
    directories: tuple[Path, ...]
    generated_files: Mapping[str, bytes] = field(default_factory=dict)  # by path; empty for a public check

    def compute_weighted_mean(self, score_fractions: list[float]) -> float:
        """Return the weighted mean of `score_fractions`, which has one fraction per case."""
        weights = self.options.weights if any(self.options.weights) else [1.0 for _ in score_fractions]
        if len(set(score_fractions)) == 1:
            return score_fractions[0]
        mean = sum(fraction * weight for fraction, weight in zip(score_fractions, weights, strict=True)) / sum(weights)
        return min(mean, 1 - 1e-9)  # a failed case of weight 0 must still fail the question

    def run_case(self, context: CheckContext, case_index: int) -> CheckFailure | None:
        """Run the case at `case_index` and return its failure, or None if it passes.

        Raise ExerciseError if the check or the solution is at fault.
        """
        label = f"{self.id} {case_index}"
        try:
            with _CASE_LOCK, CaseContext(context, label, self.directories, self.generated_files) as case:
                try:
                    failure = self._call_case_runner(case, self.cases[case_index])
                    if failure:
                        failure.hint = case.hint
                    return failure
                except CheckFailure as secondary_failure:  # explaining a failure used a handle, which failed too
                    return secondary_failure.with_traceback(None)
        except CheckAbort as abort:
            if isinstance(abort.error, ExerciseError):
                raise ExerciseError(f"{self.format_location(abort)}: {abort.error}") from abort
            raise abort.error from None

    def _call_case_runner(self, case: CaseContext, runner: CaseRunner) -> CheckFailure | None:
        try:
            return_value = runner(self.student_view(case), ReferenceView(case))
            if self.options.manual:  # `str` may run the student's code, which may fail
                return ManualReviewRequired("" if return_value is None else str(return_value))
        except CheckFailure as failure:
            failure.location = self.format_location(failure)
            return failure.with_traceback(None)
        except _FAILURE_EXCEPTIONS as error:
            return self._convert_error_to_failure(error, case)
        if return_value is not None:
            raise ExerciseError(f"{self.format_location()}: a check must assert, not return a value")
        return failure_messages.find_unimplemented_failure(case)

    def _convert_error_to_failure(self, error: BaseException, case: CaseContext) -> CheckFailure:
        """Return the student's failure for `error`. Raise ExerciseError if the solution or the check caused `error`."""
        location = self.format_location(error)
        reference_errors = case.reference_client.errors
        if isinstance(error, RemoteError) and any(error is reference_error for reference_error in reference_errors):
            raise ExerciseError(
                f"{location}: the solution's {error.access_path.text} raises {error.raised.type_name}: {error}"
            )
        if failure_messages.is_check_bug(error):
            summary = f"{location}: the check itself failed, with {type(error).__name__}"
            raise BrokenCheckError(f"{summary}: {error}", f"{summary}.") from error
        try:
            failure = failure_messages.explain_error(error, case)
        except RemoteError as secondary_error:  # formatting the answer raised in the student's process
            failure = failure_messages.make_call_failure(secondary_error, case)
        failure.location = location
        return failure

    def format_location(self, error: BaseException | None = None) -> str:
        """Return the check's file and the last line of it in the traceback of `error`, or else its first line."""
        code = self.function.__code__
        line_number = code.co_firstlineno
        traceback_entry = error.__traceback__ if error else None
        while traceback_entry:
            if traceback_entry.tb_frame.f_code.co_filename == code.co_filename:
                line_number = traceback_entry.tb_lineno
            traceback_entry = traceback_entry.tb_next
        return f"{code.co_filename}, line {line_number}"

    def format_solution_failure(self, failure: CheckFailure) -> str:
        """Return the message for an author whose own solution fails this check with `failure`."""
        match failure:
            case MissingAnswer(name):
                reason = f"`{name}` is not set, or returns nothing."
            case CallFailure(access_path, raised):
                reason = f"{access_path.text} raises {raised.type_name}: {raised.message}."
            case Mismatch(access_path, detail=detail) if not failure.subject:
                detail_suffix = f": {detail}" if detail else ""
                reason = (
                    f"{access_path.text} is not the same on two runs of the solution{detail_suffix}. "
                    "Leave out what depends on the clock, such as fit_time, and seed what is random."
                )
            case Mismatch():
                reason = f"{failure.subject} differs from reference.{failure.access_path.text}. {failure.detail}"
            case _:
                reason = getattr(failure, "message", "")
        return f"{failure.location or self.format_location()}: the solution fails this check. {reason}".strip()
