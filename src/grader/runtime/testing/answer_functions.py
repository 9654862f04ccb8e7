"""Relate a failed test to the function that the student was asked to write."""

import ast
import contextlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import CodeType

from grader.exercise.definitions import FunctionNode, has_placeholder, index_functions
from grader.submission.parser import Submission
from grader.values.schema import TracebackFrame

_TOOL_ID = sys.monitoring.COVERAGE_ID  # no coverage tool runs in a child


class AnswerFunctions:
    """The submission's version of the functions `names_by_path`. It records calls of those that are still stubs."""

    def __init__(
        self, names_by_path: Mapping[str, list[str]], starter_files: Mapping[str, bytes], submission: Submission
    ) -> None:
        self.last_called_stub = ""  # a qualified name
        self._definitions: dict[str, list[TracebackFrame]] = {}  # by unqualified name
        self._stubs = set[tuple[str, str]]()  # each is an absolute path and a qualified name
        self._module_numbers: dict[str, int] = {}  # by absolute path
        for module_number, module in enumerate(submission.modules, len(submission.cells) + 1):
            self._module_numbers[os.path.abspath(module.path)] = module_number
            if module.path in names_by_path:
                with contextlib.suppress(OSError, RecursionError, MemoryError):  # importing it then fails too
                    self._add_module(module.path, module_number, names_by_path[module.path], starter_files[module.path])
        if self._stubs:
            if not sys.monitoring.get_tool(_TOOL_ID):
                sys.monitoring.use_tool_id(_TOOL_ID, "grader")
            sys.monitoring.register_callback(_TOOL_ID, sys.monitoring.events.PY_START, self._handle_function_start)
            sys.monitoring.set_events(_TOOL_ID, sys.monitoring.events.PY_START)

    def find_definition(self, test_lines: Iterable[str]) -> TracebackFrame | None:
        """Return the function that the first of `test_lines` to name any of them names, unless it is ambiguous."""
        for line in test_lines:
            names = [name for name in re.findall(r"\w+", line.partition("#")[0]) if name in self._definitions]
            if definitions := {frame for name in names for frame in self._definitions[name]}:
                return definitions.pop() if len(definitions) == 1 else None
        return None

    def locate_missing_name(self, error: BaseException) -> list[TracebackFrame]:
        """Return the first line of the student's module, if `error` is a test's failure to import a name from it."""
        module_number = self._module_numbers.get(error.path or "") if isinstance(error, ImportError) else None
        return [TracebackFrame("<module>", module_number, 1)] if module_number else []

    def _add_module(self, path: str, module_number: int, names: list[str], starter_module: bytes) -> None:
        functions = index_functions(Path(path).read_bytes())
        for name in functions.keys() & names:
            frame = TracebackFrame(name[:100], module_number, functions[name].lineno)
            self._definitions.setdefault(functions[name].name, []).append(frame)
            if has_placeholder(functions[name]) and _is_unchanged(functions[name], name, starter_module):
                self._stubs.add((os.path.abspath(path), name))

    def _handle_function_start(self, code: CodeType, _offset: int) -> object:
        if (code.co_filename, code.co_qualname) not in self._stubs:
            return sys.monitoring.DISABLE
        self.last_called_stub = code.co_qualname
        return None


def _is_unchanged(function: FunctionNode, name: str, starter_module: bytes) -> bool:
    starter_function = index_functions(starter_module).get(name)
    return starter_function is not None and ast.dump(starter_function) == ast.dump(function)
