"""Decide whether a use of forbidden code contributed to a given answer."""

from collections.abc import Collection
from types import FunctionType
from typing import Any

from grader.runtime.cell_parser import Statement
from grader.runtime.forbidden.monitor import DetectedUse, ForbiddenCodeMonitor, get_top_level_name
from grader.runtime.forbidden.slicing import ProgramSlicer
from grader.runtime.protocol import ForbiddenUse


class ForbiddenUseTracker:
    """Records which top-level statements of one run, and which calls by a check, executed forbidden code."""

    def __init__(self, monitor: ForbiddenCodeMonitor, namespace: dict[str, Any]) -> None:
        self._monitor, self._namespace = monitor, namespace
        self._slicer = ProgramSlicer(namespace)
        self._check_uses: list[DetectedUse] = []

    def begin_statement(self) -> None:
        self._monitor.take_uses()

    def end_statement(self, statement: Statement) -> None:
        self._slicer.add_statement(statement, self._monitor.take_uses())

    def begin_check(self) -> None:
        """Discard the uses of earlier checks."""
        self._monitor.take_uses()
        self._check_uses = []

    def collect_check_uses(self) -> None:
        """Keep the uses so far, so that the check's next call can report the same line for another caller."""
        self._check_uses += self._monitor.take_uses()

    def find_use(
        self, forbidden_names: Collection[str], answer_names: set[str], other_answer_names: set[str]
    ) -> ForbiddenUse | None:
        """Return the first use of `forbidden_names` that the check's calls, or the values of `answer_names`, needed.

        `other_answer_names` belong to other questions, whose rules may differ. A check may call those too, as when it
        compares a vectorized function with the student's own loop.
        """
        self.collect_check_uses()
        # After `fast = slow`, the answer's frames have the other question's name.
        functions = [value for name in answer_names if isinstance(value := self._namespace.get(name), FunctionType)]
        own_names = answer_names | {get_top_level_name(function.__code__) for function in functions}
        check_uses = [
            detected
            for detected in self._check_uses
            if detected.callers & own_names or not detected.callers & other_answer_names
        ]
        uses = (detected.use for detected in (*check_uses, *self._slicer.find_uses(answer_names, other_answer_names)))
        return next((use for use in uses if use.name in forbidden_names), None)
