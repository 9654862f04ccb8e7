"""Find the execution error that prevented an answer, and the line that is responsible for an error."""

import difflib
import re
from collections.abc import Collection
from itertools import pairwise

from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.evaluation.runs import CompletedRun
from grader.feedback.source_index import SourceIndex
from grader.runtime.protocol import ExecutionError, SourceLine
from grader.values.schema import TracebackFrame

MAX_EXAMINED_ERRORS = 50
_BLANK_STUB_TEMPLATE = r"^[ \t]*{}\s*=\s*(\.\.\.|None)\s*(#.*)?$"


def find_root_error(error: ExecutionError, errors: list[ExecutionError]) -> ExecutionError:
    """Follow `error` back through the earlier `errors` that left a needed name undefined, and return the first."""
    for earlier_error in reversed(errors):
        if earlier_error.position < error.position and _is_caused_by(error, earlier_error):
            error = earlier_error
    return error


def _is_caused_by(error: ExecutionError, earlier_error: ExecutionError) -> bool:
    if earlier_error.exception_name == "ImportError":  # the import may have misspelled the undefined name
        return any(
            difflib.get_close_matches(name, earlier_error.blocked_names[:20], cutoff=0.8)
            for name in error.undefined_names[:5]
        )
    return not set(earlier_error.blocked_names).isdisjoint(error.undefined_names)


def find_error_preventing_assignment(name: str, run: CompletedRun) -> ExecutionError | None:
    """Return the root cause of the last error in `run` that prevented an assignment to `name` or an alias of it."""
    accepted_names = {alias.lower() for alias in (name, *run.exercise.settings.get_answer_rules(name).aliases)}
    for error in reversed(run.output.execution_errors):
        if accepted_names & {bound_name.lower() for bound_name in error.blocked_names}:
            return find_root_error(error, run.output.execution_errors)
    return None


def find_error_interrupting_answer(name: str, run: CompletedRun, source_index: SourceIndex) -> ExecutionError | None:
    """Return the root cause of an error that interrupted another attempt at `name`, such as a print or a function.

    A stub that is left blank does not count as an attempt.
    """
    answer_rules, errors = run.exercise.settings.get_answer_rules(name), run.output.execution_errors
    keywords = [*answer_rules.aliases, *answer_rules.choices]
    # A printed number may be calculated under any name, so any use of a provided variable counts.
    if answer_rules.printed and not isinstance(run.get_expected(name), str):
        keywords += run.exercise.settings.provided_names
    is_left_blank = re.search(_BLANK_STUB_TEMPLATE.format(re.escape(name)), source_index.submission.code, re.MULTILINE)
    for error in errors[:MAX_EXAMINED_ERRORS]:
        unexecuted_source = "" if is_left_blank else source_index.get_unexecuted_source(error.position.cell)
        if error.in_function:
            unexecuted_source += "".join(source_index.get_cell_source(frame.cell) for frame in error.frames[1:])
            unexecuted_source += source_index.get_cell_source(error.source_line.cell)
        unexecuted_source = re.sub(_BLANK_STUB_TEMPLATE.format(r"\w+"), "", unexecuted_source, flags=re.MULTILINE)
        has_timed_out = error.kind == "out-of-time" and not is_left_blank
        if has_timed_out or AliasMatcher({name: keywords}).find_matches(unexecuted_source):
            return find_root_error(error, errors)
    return None


def find_error_before_print(run: CompletedRun, source_index: SourceIndex) -> ExecutionError | None:
    """Return the root cause of the first error in `run` that may have prevented a `print` or `display` call."""
    errors = run.output.execution_errors
    for error in errors[:MAX_EXAMINED_ERRORS]:
        unexecuted_source = source_index.get_unexecuted_source(error.position.cell)
        if error.in_function or re.search(r"\b(print|display)\b", unexecuted_source):
            return find_root_error(error, errors)
    return None


def find_faulty_caller(frames: list[TracebackFrame], passing_names: Collection[str]) -> tuple[SourceLine, str] | None:
    """Return the line at which `frames` first enter a function in `passing_names`, and that function's name.

    The function passes its own checks, so the error is probably in the arguments that it was given.
    """
    for caller, callee in pairwise(frames):
        if callee.function in passing_names and caller.function not in passing_names:
            return SourceLine(caller.cell, caller.line), callee.function
    return None
