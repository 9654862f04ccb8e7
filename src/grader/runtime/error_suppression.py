"""Suppress exceptions from a nested statement that raises only on a variant, or only because a library is missing."""

import ast
import copy
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from IPython.core.error import UsageError

# The handler binds no name in the student's code.
_HANDLER_SOURCE = f"__import__('sys').modules[{__name__!r}].reraise_in_check()"
_MISSING_LIBRARY_ERRORS = (ModuleNotFoundError, UsageError, NameError)


@dataclass
class _SuppressionState:
    is_in_check: bool = False  # True while a check, and not the program, calls the student's code


run_state = _SuppressionState()


def suppress_errors(statement: ast.stmt, line_numbers: Iterable[int]) -> ast.AST:
    """Return a copy of `statement` in which the innermost statement on each of `line_numbers` is wrapped in `try`."""
    return _ErrorSuppressor(line_numbers).visit(copy.deepcopy(statement))


def reraise_in_check() -> None:
    """Re-raise the current exception during a check's call, so that the check sees the function's real behaviour.

    Errors that a missing library may cause stay suppressed. `_HANDLER_SOURCE` calls this function by name.
    """
    error = sys.exception()
    if error and run_state.is_in_check and not isinstance(error, _MISSING_LIBRARY_ERRORS):
        raise error


class _ErrorSuppressor(ast.NodeTransformer):
    def __init__(self, line_numbers: Iterable[int]) -> None:
        self._line_numbers = set(line_numbers)

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node, ast.stmt):
            return node
        last_line = node.end_lineno or node.lineno
        covered_lines = {line for line in self._line_numbers if node.lineno <= line <= last_line}
        if not covered_lines:
            return node
        self._line_numbers -= covered_lines
        handler = ast.ExceptHandler(None, None, ast.parse(_HANDLER_SOURCE).body)
        for child in ast.walk(handler):
            ast.copy_location(child, node)
        return ast.copy_location(ast.Try([node], [handler], [], []), node)
