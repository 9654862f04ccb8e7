"""Track which strings in one case come from the student, so that such a string never selects a file of the author's.

Equal strings may differ in origin, as in `load(output_path) == load("labels.csv")`, so values are tracked by identity.
"""

import os
from collections.abc import Iterator
from numbers import Number
from pathlib import Path, PurePath
from typing import TypeGuard

from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.backends import ReplayBackend
from grader.values.deserialization import deserialize_for_display
from grader.values.schema import UNSET, OmittedValue
from grader.values.type_checks import is_array, is_dataframe, is_series

_MAX_DEPTH = 8
_MAX_PATH_LENGTH = 4096
_MAX_COMPUTED_STRINGS = 10_000
_literals: dict[int, str] = {}  # the author's string constants, by id


def register_literal(text: str) -> None:
    """Record `text` as an author's literal. It stays untainted if a student's value merely selects it, by key."""
    _literals[id(text)] = text


class Provenance:
    """The taint state of one case: which values derive from the student's strings."""

    def __init__(self, replay: ReplayBackend, directories: tuple[Path, ...], is_solution: bool) -> None:
        """Start with no tainted values.

        `directories` hold the author's files. `is_solution` is true while `grader build` records `replay`.
        """
        self._replay, self._directories, self._is_solution = replay, directories, is_solution
        self._tainted: dict[int, object] = {}  # holds a reference, so that CPython cannot reuse the id
        self._computed: dict[int, object] = {}  # strings that the test computed from untainted values
        self._unverified: set[int] = set()  # ids in `_tainted` for which the solution's value is redacted
        self.use_count = self._verified_use_count = 0  # how often a tainted value has been evaluated

    def add_reply(self, access_path: AccessPath, value: object) -> None:
        """Taint the strings in `value`, which the student's process returned for `access_path`.

        A string that the solution also has, such as a provided directory name, stays untainted.
        """
        if access_path.action == "dir":
            return
        is_variable = access_path.parent is None and access_path.key == access_path.name
        # CPython interns one-character strings, so tainting one in a call's result would taint the test's literals.
        strings = [text for text in _iter_strings(value) if len(str(text)) > (0 if is_variable else 1)]
        recorded = self._replay.get_value(access_path.name) if is_variable else UNSET
        if strings and is_variable and recorded != UNSET:
            expected = set(_iter_strings(deserialize_for_display(recorded)))
            strings = [text for text in strings if text not in expected]
        elif strings and is_variable and self._is_solution:
            strings = []
        elif isinstance(value, str) and any(os.path.isdir(directory / value) for directory in self._directories):
            strings = []  # results of calls and attributes are not recorded, and a directory alone selects no file
        if strings or _is_table_with_text(value):
            self._mark_tainted([value, *strings], is_unverified=isinstance(recorded, OmittedValue))
            self.record_use(value)

    def record_use[T](self, value: T) -> T:
        """Count an evaluation of `value` if it is tainted, and return `value`."""
        if id(value) in self._tainted:
            self.use_count += 1
            self._verified_use_count += id(value) not in self._unverified
        return value

    def begin_expression(self) -> tuple[int, int]:
        """Return the current use counts, to be passed to `end_expression`."""
        return self.use_count, self._verified_use_count

    def end_expression[T](self, counts: tuple[int, int], result: T) -> T:
        """Taint the strings in `result` if its expression used a tainted value. `counts` is from `begin_expression`."""
        if self.use_count == counts[0]:
            is_path_like = _is_string(result) and len(str(result)) <= _MAX_PATH_LENGTH
            if is_path_like and len(self._computed) < _MAX_COMPUTED_STRINGS:
                self._computed[id(result)] = result
        elif strings := [text for text in _iter_strings(result) if not self._is_author_string(text)]:
            self._mark_tainted([result, *strings], is_unverified=self._verified_use_count == counts[1])
        elif isinstance(result, Number | None) or _is_string(result):  # e.g. a length, or a literal selected by key
            self.use_count, self._verified_use_count = counts
        return result

    def can_select_file(self, path: object, is_public: bool) -> bool:
        """Return whether `path` may refer to an author's file. `is_public` is true if the handout has that file."""
        return id(path) not in self._tainted or (is_public and id(path) in self._unverified)

    def is_tainted_path(self, real_path: str) -> bool:
        """Return whether a tainted string resolves to `real_path` from the judge's current directory."""
        paths = [os.fspath(value) for value in self._tainted.values() if _is_string(value)]
        return any(
            len(path) <= _MAX_PATH_LENGTH and "\0" not in path and os.path.realpath(path) == real_path for path in paths
        )

    def _is_author_string(self, text: object) -> bool:
        return id(text) not in self._tainted and (id(text) in _literals or id(text) in self._computed)

    def _mark_tainted(self, values: list[object], is_unverified: bool) -> None:
        new_values = {id(value): value for value in values if id(value) not in self._tainted}
        self._tainted |= new_values
        if is_unverified:
            self._unverified |= new_values.keys()


def _is_string(value: object) -> TypeGuard[str | PurePath]:
    return isinstance(value, str | PurePath)


def _iter_strings(value: object, depth: int = 0) -> Iterator[str | PurePath]:
    if _is_string(value):
        yield value
    elif depth < _MAX_DEPTH and isinstance(value, list | tuple | set | frozenset | dict):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            if type(item) not in (int, float):
                yield from _iter_strings(item, depth + 1)


def _is_table_with_text(value: object) -> bool:
    dtypes = value.dtypes if is_dataframe(value) else [value.dtype] if is_array(value) or is_series(value) else []  # type: ignore[attr-defined]
    return any(dtype.kind in "OUT" for dtype in dtypes)
