"""Trace functions such as main(), to find answers among their locals and to skip a line that hangs."""

import ast
import copy
import gc
import sys
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

from grader.runtime.protocol import SourceLine

_MODULE_EXPRESSION = f"__import__('sys').modules[{__name__!r}]"  # binds no name in the student's code
_MAX_TRACED_CALLS = 100  # a function called this often is not a main(), so its tracing is removed


@dataclass
class _TracingState:
    captured_locals: dict[str, Any] = field(default_factory=dict)
    call_counts: Counter[SourceLine] = field(default_factory=Counter)
    skipped_lines: Collection[SourceLine] = ()
    report_line: Callable[[int, int], None] = lambda cell, line: None


run_state = _TracingState()
_original_definitions: dict[SourceLine, ast.stmt] = {}


def reset_state(skipped_lines: Collection[SourceLine], report_line: Callable[[int, int], None]) -> None:
    run_state.captured_locals.clear()
    run_state.call_counts.clear()
    run_state.skipped_lines, run_state.report_line = skipped_lines, report_line


def enter_statement(cell: int, line: int) -> bool:
    """Report progress, and return whether the statement at `cell` and `line` should run. Called by generated code."""
    run_state.report_line(cell, line)
    return (cell, line) not in run_state.skipped_lines


def exit_function(cell: int, line: int) -> None:
    """Capture the locals of the calling function, defined at `cell` and `line`. Called by generated code."""
    frame, definition_line = sys._getframe(1), SourceLine(cell, line)
    run_state.report_line(0, 0)
    run_state.captured_locals.update(frame.f_locals)
    run_state.call_counts[definition_line] += 1
    if run_state.call_counts[definition_line] != _MAX_TRACED_CALLS:
        return
    if not any(skipped_line.cell == cell for skipped_line in run_state.skipped_lines):
        _remove_tracing(frame.f_code, _original_definitions[definition_line])


def _remove_tracing(traced_code: CodeType, definition: ast.stmt) -> None:
    """Replace `traced_code` with the compiled original `definition` in every function that uses it."""
    module_code = compile(ast.Module([definition], []), traced_code.co_filename, "exec", dont_inherit=True, optimize=0)
    original_code = next(
        constant
        for constant in module_code.co_consts
        if isinstance(constant, CodeType) and constant.co_name == traced_code.co_name
    )
    for referrer in gc.get_referrers(traced_code):
        if isinstance(referrer, FunctionType):
            referrer.__code__ = original_code


def instrument_function(node: ast.stmt, cell: int) -> None:
    """Insert the tracing hooks into `node`, in place, if it defines a function without parameters.

    A function with parameters is not traced, since it may be called often and with arbitrary arguments.
    """
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) or ast.unparse(node.args):
        return
    start_index = 0 if ast.get_docstring(node) is None else 1
    guarded_statements: list[ast.stmt] = []
    for statement in node.body[start_index:]:
        condition = _build_hook_call(f"enter_statement({cell}, {statement.lineno})", statement)
        guarded_statements.append(ast.copy_location(ast.If(condition, [statement], []), statement))
    if not guarded_statements:
        return
    _original_definitions[SourceLine(cell, node.lineno)] = copy.copy(node)
    exit_call = ast.copy_location(ast.Expr(_build_hook_call(f"exit_function({cell}, {node.lineno})", node)), node)
    try_statement = ast.copy_location(ast.Try(guarded_statements, [], [], [exit_call]), node)
    node.body = [*node.body[:start_index], try_statement]


def _build_hook_call(call_source: str, location: ast.stmt) -> ast.expr:
    call = ast.parse(f"{_MODULE_EXPRESSION}.{call_source}", mode="eval").body
    for node in ast.walk(call):
        ast.copy_location(node, location)
    return call
