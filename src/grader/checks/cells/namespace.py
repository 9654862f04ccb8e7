"""Resolve a test cell's global names."""

import ast
import contextlib
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from types import CodeType, ModuleType
from typing import Any

from grader.checks.cells import call_dispatch
from grader.checks.cells.importer import Importer
from grader.checks.cells.main_module import MainModule
from grader.checks.fixtures.reference import ReferenceView
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.failures import CheckAbort, MissingAnswer
from grader.checks.proxy.remote_exceptions import RemoteError
from grader.runtime.testing.assertion_tracking import mark_assertions


class Namespace(dict[str, Any]):
    """A test cell's globals: its own variables, then trusted definitions and built-ins, then the student's variables.

    `trusted` maps a name to the author's source that defines it. `student_names` always come from the student.
    Assignments to `exported_names` are copied to the child. The cell mutates `mutated_names` in place.
    """

    def __init__(
        self,
        student: StudentView,
        reference: ReferenceView,
        trusted: Mapping[str, str],
        student_names: Collection[str],
        exported_names: Collection[str],
        mutated_names: Collection[str],
    ) -> None:
        self._student = student
        self._case = student._case
        self._trusted = trusted
        self._student_names = student_names
        self._exported_names = exported_names
        self._mutated_names = mutated_names
        # By name: the client's `call_count` when the student's variable was read, and its value.
        self._read_cache: dict[str, tuple[int, object]] = {}
        self._assigned_names: dict[str, None] = {}  # an ordered set
        self._executed_sources: set[str] = set()
        self._is_running_trusted_source = False
        self._importer = Importer(self._case)
        self._builtins = self._importer.builtins
        super().__init__(
            __name__="__main__", __builtins__=self._builtins, reference=reference, **call_dispatch.CELL_GLOBALS
        )
        # Every `import` looks up this name, which must not trigger a request to the child.
        super().__setitem__("__lazy_modules__", ())
        self._case.get_main_module = lambda: MainModule(self, list(dict.keys(self)))

    def __missing__(self, name: str) -> Any:
        if name not in self._student_names and not self._is_student_import(name):
            self._run_trusted_source(self._trusted.get(name) or self._trusted.get("*", ""))
            if super().__contains__(name):
                return super().__getitem__(name)
            if name in self._builtins:
                return self._builtins[name]
        call_count = self._case.student_client.call_count
        if name not in self._read_cache or self._read_cache[name][0] != call_count:  # a call may have changed it
            self._read_cache[name] = call_count, self._get_student_variable(name)
        if name in self._mutated_names:  # keep this copy, so that the test's in-place changes persist
            super().__setitem__(name, self._read_cache[name][1])
            self._assigned_names[name] = None
        return self._read_cache[name][1]

    def __setitem__(self, name: str, value: object) -> None:
        # A trusted `import *` must not shadow the student's names or the test's own.
        if self._is_running_trusted_source and (name in self._student_names or super().__contains__(name)):
            return
        super().__setitem__(name, value)
        if not self._is_running_trusted_source:
            self._assigned_names[name] = None
            if name in self._exported_names:
                self._export_variable(name)

    def __delitem__(self, name: str) -> None:
        was_local = super().__contains__(name)
        if was_local:
            super().__delitem__(name)
        if not was_local or name in self._exported_names:
            with contextlib.suppress(RemoteError):
                delattr(self._case.student_client.import_module("__main__"), name)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._trusted or name in self._list_student_variables()

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys([*super().keys(), *self._trusted, *self._list_student_variables()]))

    def get(self, name: str, default: object = None) -> Any:
        return self[name] if name in self else default

    def export_variables(self) -> None:
        """Copy to the child the variables that later code reads, since in Jupyter a test's assignments persist."""
        later_code = self._case.context.later_code if "*" in self._exported_names else ""
        later_identifiers = set(re.findall(r"\w+", later_code))
        for name in self._assigned_names:
            should_export = name in later_identifiers or (name in self._exported_names and name in self._mutated_names)
            if should_export and super().__contains__(name):
                self._export_variable(name)

    def _is_student_import(self, name: str) -> bool:
        """Return whether `name` is imported from a module that the student completes, and so may rebind."""
        return self._importer.is_solution_module_import(self._trusted.get(name, "")) and self._student.has(name)

    def _export_variable(self, name: str) -> None:
        value, client = super().__getitem__(name), self._case.student_client
        with contextlib.suppress(CheckAbort, RemoteError):  # instances of the test's classes cannot be serialized
            remote_value = client.import_module(value.__name__) if isinstance(value, ModuleType) else value
            setattr(client.import_module("__main__"), name, remote_value)

    def _get_student_variable(self, name: str) -> Any:
        """Return the student's variable `name`, even if it is None. Raise NameError if it has no value."""
        try:
            return self._student[name]
        except MissingAnswer:
            if self._case.student_client.evaluate_source("eval", f"globals().get({name!r}, 0) is None") is True:
                return None
            raise NameError(f"name {name!r} is not defined", name=name) from None

    def _list_student_variables(self) -> list[str]:
        return [name for name in dir(self._case.student_client.import_module("__main__")) if isinstance(name, str)]

    def _run_trusted_source(self, source: str) -> None:
        """Execute the author's `source` in this namespace, at most once."""
        if source and source not in self._executed_sources:
            self._executed_sources.add(source)
            was_running, self._is_running_trusted_source = self._is_running_trusted_source, True
            try:
                exec(_compile_trusted_source(source), self)
            finally:
                self._is_running_trusted_source = was_running


@lru_cache(maxsize=1000)
def _compile_trusted_source(source: str) -> CodeType:
    return call_dispatch.compile_cell_tree(mark_assertions(ast.parse(source, optimize=0)))
