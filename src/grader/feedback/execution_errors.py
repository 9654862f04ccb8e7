"""Write the finding for an exception, a timeout, a crash or an exceeded resource limit."""

import re
from typing import get_args

from msgspec.structs import replace

from grader.checks.proxy.failures import CallFailure
from grader.exercise.settings import Limits
from grader.result import Finding, FindingId
from grader.runtime.protocol import ExecutionErrorKind
from grader.sandbox.watchdog import MAX_THREADS

_NEXT_STEP_BY_EXCEPTION = {
    "NameError": "Check the spelling, capitals included, and that the name is set above this line. "
    "The file is run once, from top to bottom.",
    "ZeroDivisionError": "Decide what the result should be when the denominator is zero, and handle that case first.",
    "AssertionError": "One of your own assertions failed. Check the value that it tests, or the assertion itself.",
}
_SYNTAX_ERROR_NAMES = ("SyntaxError", "IndentationError", "TabError")
_PYTEST_NEXT_STEP = "Run `pytest` to see it for yourself, then fix that line."
_RERUN_NEXT_STEP = "Restart and run everything from the top to see it for yourself, then fix that line."


def explain_execution_error(kind: str, exception_name: str, error_text: str, limits: Limits) -> Finding:
    """Return a finding, without a location, for an error whose ExecutionErrorKind is `kind`."""
    if exception_name in _SYNTAX_ERROR_NAMES:  # raised by importing a module
        kind = "syntax-error"
    finding_id, title, message, next_step = _describe_error_kind(kind, exception_name, error_text, limits)
    is_missing_dependency = exception_name in ("ModuleNotFoundError", "FileNotFoundError")
    return Finding(
        id=finding_id, title=title, message=message, next_step=next_step, is_missing_dependency=is_missing_dependency
    )


def explain_failed_call(failure: CallFailure, limits: Limits, is_suite_test: bool) -> Finding:
    """Return a finding, without a location, for an error that occurred when a check used the student's object.

    With `is_suite_test`, `failure.access_path` names a test of a project's suite instead.
    """
    exception = failure.raised
    kind = "memory" if exception.type_name == "MemoryError" else exception.type_name
    if kind not in get_args(ExecutionErrorKind):
        kind = "exception"
    finding = explain_execution_error(kind, exception.type_name, exception.message, limits)
    if is_suite_test:
        if kind == "timeout" and limits.reduced_case_seconds < limits.cell_seconds:
            reduced_limit = f"Once many tests have not finished, later ones get only {limits.reduced_case_seconds:g} s."
            finding = replace(finding, message=f"{finding.message} {reduced_limit}")
        next_step = _PYTEST_NEXT_STEP if finding.next_step == _RERUN_NEXT_STEP else finding.next_step
        return replace(finding, message=f"In `{failure.access_path.text}`: {finding.message}", next_step=next_step)
    verb = "called" if failure.access_path.action == "call" else "used"
    message = f"When {verb} as `{failure.access_path.text}`: {finding.message}"
    if failure.expected_exception:
        return replace(finding, message=message, next_step=f"It should raise {failure.expected_exception} there.")
    if finding.next_step == _RERUN_NEXT_STEP:  # the student's own run may never make this call
        return replace(finding, message=message, next_step="Make that same call in your own code, then fix the line.")
    return replace(finding, message=message)


def add_variant_context(finding: Finding) -> Finding:
    """Return `finding`, reworded for an error that occurs only on a variant."""
    message = f"This fails when the data changes. {finding.message}"
    if finding.next_step == _RERUN_NEXT_STEP:  # the student's own run will not show the error
        return replace(finding, message=message, next_step="Look for what this line takes for granted about the data.")
    return replace(finding, message=message)


def add_callee_context(function_name: str, finding: Finding) -> Finding:
    """Return `finding`, reworded to blame the arguments passed to `function_name`, which passes its own checks."""
    return replace(
        finding,
        message=f"{finding.message} (It happened inside `{function_name}`, which passes its own checks.)",
        next_step=f"Check what this line gives to `{function_name}`, and in which order.",
    )


def _describe_error_kind(kind: str, exception_name: str, error_text: str, limits: Limits) -> tuple[str, str, str, str]:
    """Return the id, title, message and next step of the finding for an error of `kind`."""
    match kind:
        case "out-of-time":
            return (
                FindingId.TIMEOUT,
                "The time ran out",
                f"The whole file may run for {limits.total_seconds:g} s, and that ran out here. "
                "Later code was not run.",
                "Remove or shorten slow code that the exercise does not need.",
            )
        case "timeout":
            return (
                FindingId.TIMEOUT,
                "This code did not finish",
                f"It was stopped after {limits.cell_seconds:g} s.",
                "Look for a loop that never ends, or a calculation far larger than you meant.",
            )
        case "memory":
            return (
                FindingId.MEMORY,
                "This code ran out of memory",
                f"It needed more than the {limits.memory_mb:,} MB allowed.",
                "Look for a huge array, or a list that grows without end.",
            )
        case "disk":
            return (
                "exception",
                "This code wrote too much",
                f"It wrote more than {limits.disk_mb:,} MB, or thousands of files.",
                "Write only the files that the exercise needs.",
            )
        case "threads":
            return (
                "exception",
                "This code started too many threads",
                f"It started more than {MAX_THREADS} threads.",
                "The exercise needs none.",
            )
        case "crash":
            return (
                "exception",
                "Python itself stopped here",
                f"The process ended ({error_text})." if error_text else "The process ended.",
                "Remove any call that ends the process, and look for a huge allocation or endless recursion.",
            )
        case "syntax-error":
            # Python's line numbers count from the start of the cell, so they would mislead in a script.
            error_text = re.sub(r" \(detected at line \d+\)| on line \d+", "", error_text)
            return (
                FindingId.SYNTAX_ERROR,
                "Python cannot read this code",
                f"SyntaxError: {error_text}",
                "Check brackets, quotes and indentation here and just above. Prose needs a # or a text cell.",
            )
    return "exception", *_describe_exception(exception_name, error_text)


def _describe_exception(exception_name: str, error_text: str) -> tuple[str, str, str]:
    """Return the title, message and next step of the finding for `exception_name`."""
    message = f"{exception_name}: {error_text}" if error_text else exception_name
    quoted_match = re.search(r"'([^']{1,200})'", error_text)
    if exception_name == "ModuleNotFoundError" and quoted_match:
        return (
            f"The library {quoted_match[1]} is missing",
            f"{message}. It is not installed where this was graded.",
            "Leave out the import if your answers do not need it. If it is a file of yours, hand that in too.",
        )
    if exception_name == "FileNotFoundError":
        return (
            f"The file {quoted_match[1]} is missing" if quoted_match else "The file is missing",
            message,
            "Load data as the starter does. Files elsewhere on your computer are not there during grading.",
        )
    if exception_name == "NoProcessesError":
        return (
            "No process can be started during grading",
            "Graded code is confined to one process, for safety.",
            "Do the work in this process. Threads can be used, and so can multiprocessing.Pool, which runs on them.",
        )
    if exception_name in ("PermissionError", "URLError", "gaierror"):
        return (
            "This is not allowed during grading",
            f"{message}. The grader refused it.",
            "Graded code cannot use the network, start programs, or reach files outside its own working folder.",
        )
    if exception_name == "NotImplementedError":
        return "This part is not written yet", "It raises NotImplementedError.", "Replace this line with your own code."
    if exception_name == "SystemExit":
        return "The program exits here", "Anything after this in the same cell was not run.", "Remove the call to exit."
    if exception_name == "TypeError" and "not callable" in error_text:
        return (
            "Something that is not a function was called",
            message,
            "Either a * is missing before a bracket, as in 2(a + b), or a result was stored under a function's name.",
        )
    return f"This line raised {exception_name}", message, _NEXT_STEP_BY_EXCEPTION.get(exception_name, _RERUN_NEXT_STEP)
