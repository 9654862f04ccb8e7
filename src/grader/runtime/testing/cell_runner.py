"""Run a test cell as plain code in the namespace of the paused program, as Jupyter would."""

import ast
import builtins
import contextlib
import io
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple
from unittest import mock

from IPython.lib.pretty import pretty
from msgspec.structs import replace

from grader.result import replace_surrogates
from grader.runtime import cell_parser, library_perturbation, tracebacks
from grader.runtime.emulation import event_loop, ipython_shell
from grader.runtime.execution_context import ExecutionContext
from grader.runtime.output_capture import BoundedStringIO
from grader.runtime.testing import library_guard
from grader.runtime.testing.assertion_tracking import RECORDER_NAME
from grader.runtime.testing.cell_instrumentation import OBSERVER_NAME, CellObserver, instrument_cell
from grader.runtime.testing.failure_description import collect_unittest_errors, describe_failure, truncate_text
from grader.runtime.testing.protocol import (
    MAX_ASSERTION_KEYS,
    MAX_OUTPUT_LENGTH,
    MAX_REPLACED_NAMES,
    RunTestCell,
    TestOutcome,
)
from grader.runtime.testing.test_files import install_test_files
from grader.submission import name_analysis
from grader.values.formatting import format_value
from grader.values.type_checks import is_number, normalize_value


class _CompiledCell(NamedTuple):
    code: CodeType
    read_names: set[str]
    bound_names: set[str]


def run_test_cell(context: ExecutionContext, request: RunTestCell) -> TestOutcome:
    """Run `request.source` against the variables in `context`. Nothing that it prints becomes the run's output."""
    namespace = dict(context.namespace) if request.is_isolated else context.namespace
    observer, stdout = CellObserver(request.displays_values), BoundedStringIO()
    vars(builtins).update({OBSERVER_NAME: observer, RECORDER_NAME: observer.record_assertion})
    cell = _compile_cell(request.source, request.displays_values)
    install_test_files(request.files, context.working_directory)
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(io.StringIO()),
        _use_trusted_definitions(request, namespace, context.test_definitions) as trusted_names,
    ):
        # Look before and after, since a patch may remove itself, and a student's function may install one.
        replaced_names = _find_replaced_names(request, namespace, trusted_names)
        trusted_values = {name: namespace[name] for name in request.trusted_definitions.keys() & trusted_names}
        outcome = _execute_cell(cell.code, namespace, request.source, observer)
        replaced_names |= _find_replaced_names(request, namespace, trusted_names | cell.bound_names)
        rebound_names = {name for name, value in trusted_values.items() if namespace.get(name, value) is not value}
        replaced_names |= rebound_names - cell.bound_names
    if not request.is_isolated:
        context.test_definitions |= {name: namespace[name] for name in cell.bound_names & namespace.keys()}
    return replace(
        _add_last_number(outcome, observer.last_value),
        outputs=_format_outputs(stdout.getvalue(), observer),
        assertion_keys=list(observer.assertion_keys)[:MAX_ASSERTION_KEYS],
        replaced_names=[truncate_text(name) for name in sorted(replaced_names)[:MAX_REPLACED_NAMES]],
        used_library=library_perturbation.run_state.used_library,
    )


@lru_cache(maxsize=1000)
def _compile_cell(source: str, displays_values: bool = False) -> _CompiledCell:
    tree, _ = cell_parser.parse_ipython_source(source, library_guard.TEST_FILENAME)
    read_names = name_analysis.find_read_names(tree)
    bound_names = {name for node in tree.body for name, _ in name_analysis.iter_bindings(node)}
    code = compile(
        instrument_cell(tree, displays_values),
        library_guard.TEST_FILENAME,
        "exec",
        ast.PyCF_ALLOW_TOP_LEVEL_AWAIT,
        dont_inherit=True,
        optimize=0,
    )
    return _CompiledCell(code, read_names, bound_names)


def _find_read_names(request: RunTestCell) -> set[str]:
    """Return the names that the test reads, itself or through the trusted definitions."""
    definition_reads = (_compile_cell(source).read_names for source in request.trusted_definitions.values())
    return _compile_cell(request.source, request.displays_values).read_names.union(*definition_reads)


@contextlib.contextmanager
def _use_trusted_definitions(
    request: RunTestCell, namespace: dict[str, Any], test_definitions: dict[str, object]
) -> Iterator[set[str]]:
    """Bind the author's imports and helpers in `namespace`, yield their names, and then restore the student's.

    What an earlier test defined, which is in `test_definitions`, is kept, because it may have instances or state.
    """
    kept_names = {name for name, value in test_definitions.items() if name in namespace and namespace[name] is value}
    defined_values: dict[str, object] = {}
    for name, source in request.trusted_definitions.items():
        if name not in kept_names:
            with contextlib.suppress(Exception):  # the test then fails where it uses the name, if it does
                exec(_compile_cell(source).code, namespace, defined_values)
    names = (_find_read_names(request) & defined_values.keys()) - kept_names - set(request.student_names)
    student_values = {name: namespace[name] for name in names & namespace.keys()}
    namespace.update({name: defined_values[name] for name in names})
    try:
        yield names | kept_names
    finally:
        for name, value in student_values.items():
            if namespace.get(name) is defined_values[name]:
                namespace[name] = value


def _find_replaced_names(request: RunTestCell, namespace: dict[str, Any], trusted_names: set[str]) -> set[str]:
    read_names = _find_read_names(request)
    source = "\n".join([request.source, *request.trusted_definitions.values()])
    used_objects = [namespace[name] for name in read_names & namespace.keys()]
    expected_builtins = read_names - trusted_names - set(request.student_names)
    return {
        *library_guard.find_replaced_names(source, used_objects),
        *library_guard.find_shadowed_builtins(expected_builtins, namespace),
    }


def _execute_cell(code: CodeType, namespace: dict[str, Any], source: str, observer: CellObserver) -> TestOutcome:
    """Run `code`. If it fails after a unittest runner caught an exception, report that exception as the cause."""
    with collect_unittest_errors() as unittest_errors:
        try:
            with _raise_displayed_error():
                event_loop.evaluate_code(code, namespace, source, source)
        except BaseException as error:
            if isinstance(error, SystemExit) and not error.code and not tracebacks.extract_student_frames(error):
                return TestOutcome()
            outcome = describe_failure(error)
            if outcome.is_assertion_failure and unittest_errors:
                return describe_failure(unittest_errors[0])
            return _add_comparison(outcome, observer) if observer.failed_condition else outcome
    return _add_comparison(TestOutcome(), observer)  # a comparison that is displayed may be false


@contextlib.contextmanager
def _raise_displayed_error() -> Iterator[None]:
    """Raise the first exception that a magic such as `%run` or `%%capture` displays instead of raising."""
    errors: list[BaseException | None] = []
    with mock.patch.object(ipython_shell.get_shell(), "showtraceback", lambda *_, **__: errors.append(sys.exception())):
        yield
    for error in filter(None, errors):
        raise error


def _add_comparison(outcome: TestOutcome, observer: CellObserver) -> TestOutcome:
    operands = []
    with contextlib.suppress(Exception):  # formatting may run the student's code
        operands = [(truncate_text(source), truncate_text(format_value(value))) for source, value in observer.operands]
    return replace(outcome, failed_condition=truncate_text(observer.failed_condition), operands=operands)


def _add_last_number(outcome: TestOutcome, last_value: object) -> TestOutcome:
    with contextlib.suppress(Exception):  # converting may run the student's code, or overflow
        if is_number(number := normalize_value(last_value)):
            return replace(outcome, last_number=float(number), is_last_number_builtin=is_number(last_value))
    return outcome


def _format_outputs(doctest_output: str, observer: CellObserver) -> list[str]:
    """Return `doctest_output`, and what Jupyter shows instead: only the last value, pretty-printed."""
    jupyter_output = doctest_output
    for text in observer.displayed_texts:
        jupyter_output = "".join(jupyter_output.rsplit(f"{text}\n", 1))
    if observer.displayed_texts and observer.last_value is not None:
        with contextlib.suppress(Exception):  # formatting may run the student's code
            jupyter_output += pretty(observer.last_value)
    return [replace_surrogates(output[:MAX_OUTPUT_LENGTH]) for output in (doctest_output, jupyter_output)]
