"""Build the arguments with which a check runs a test cell, in the judge or in the submission's process."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grader.authoring.notebook.parser import SourceCell
from grader.authoring.notebook.questions import DraftCase
from grader.authoring.notebook.scope import TestCellScope, analyze_scope
from grader.exercise import regions


@dataclass(frozen=True)
class CellArgumentBuilder:
    """Builds arguments for the test cases of the notebook `cells`. An argument with its default value is omitted."""

    cells: list[SourceCell]
    find_files: Callable[[list[str]], set[str]]  # returns the files beside the notebook that the given sources name
    rewritten_files: list[str] | None  # see `run_cell`

    def build_judge_arguments(self, case: DraftCase, is_visible: bool) -> dict[str, Any]:
        """Return the keyword arguments of `run_cell` for `case`."""
        scope = analyze_scope(case, self.cells, is_visible)
        arguments = _build_arguments(
            case, scope, is_visible, theirs=scope.student_names, passes_on=scope.exported_names
        )
        return arguments if self.rewritten_files is None else arguments | {"rewritten_files": self.rewritten_files}

    def build_submission_arguments(self, case: DraftCase, is_visible: bool) -> dict[str, Any]:
        """Return the keyword arguments of `run_cell_in_submission` for `case`."""
        scope = analyze_scope(case, self.cells, is_visible)
        files = sorted(self.find_files([case.source, *scope.trusted_definitions.values()]))
        return _build_arguments(
            case, scope, is_visible, theirs=scope.read_variables, files=files, isolated=case.options.isolated
        )


def _build_arguments(case: DraftCase, scope: TestCellScope, is_visible: bool, **extras: object) -> dict[str, Any]:
    options = case.options
    # Without hidden points, the whole cell's score scales all the points, so its visible part must not do so too.
    is_scored = options.hidden_points or case.source == regions.strip_region_markers(case.cell.body, "HIDDEN TESTS")
    optional_arguments = {
        "trusted": scope.trusted_definitions,
        **extras,
        "hint": options.hint if is_visible else "",
        "scored_out_of": options.points if options.last_value_is_the_score and is_scored else 0,
    }
    arguments: dict[str, Any] = {"source": case.source}
    arguments.update((name, value) for name, value in optional_arguments.items() if value)
    if options.output is not None:
        arguments["output"] = options.output
    return arguments
