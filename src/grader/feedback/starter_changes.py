"""Detect an edit to the provided code that makes its values differ from the reference's."""

import ast
import re
from functools import lru_cache

from grader.evaluation.results import Evaluation
from grader.evaluation.runs import CompletedRun, decode_answer
from grader.exercise.source_files import extract_code_lines
from grader.exercise.starter_parser import parse_cell_ast
from grader.feedback.source_index import LAST_LINE, SourceIndex
from grader.result import Finding, FindingId
from grader.runtime.protocol import SourceLine
from grader.submission.script_splitter import Cell
from grader.values.comparison import is_equivalent
from grader.values.deserialization import OpaqueObject
from grader.values.formatting import format_value
from grader.values.schema import UNSET
from grader.values.type_checks import is_array, is_number

_MAX_SEARCH_DEPTH = 5
_VARIABLE_PATTERN = re.compile(r"\b[^\W\d]\w*\b(?![(=])")  # an identifier that is not called or used as a keyword


class StarterChangeDetector:
    """Examines the provided variables as they were at `answer_location`.

    A variable that is reassigned after that line is ignored, since its final value says nothing about the answer.
    """

    def __init__(self, evaluation: Evaluation, source_index: SourceIndex, answer_location: SourceLine | None) -> None:
        self.public_runs = evaluation.public_runs
        self.base_run = evaluation.base_run
        self.source_index = source_index
        self.answer_location = answer_location or LAST_LINE
        self.setup = self.base_run.exercise.settings.setup

    def detect_change(self, has_passing_variant_answer: bool) -> Finding | None:
        """Return a finding if the provided code was changed in a way that may explain a wrong answer.

        `has_passing_variant_answer` is evidence that a change is harmless. It counts only if no variable in
        `setup.show` can be compared.
        """
        base_run, names = self.base_run, self.setup.names
        differing_names = [
            name for name in names if any(_is_different_from_reference(run, name) for run in self.public_runs)
        ]
        has_renamed_variable = any(base_run.get_actual(name) is UNSET for name in names)
        edited_argument = None
        if differing_names or has_renamed_variable:
            edited_argument = _find_edited_argument(tuple(base_run.exercise.provided_cells), self.source_index)
        changed_names = [name for name in differing_names if not self._is_reassigned(name)]
        if any(base_run.get_actual(name) is not UNSET and not self._is_reassigned(name) for name in self.setup.show):
            is_harmful = any(self.find_changed_input(run) for run in self.public_runs)
        else:
            is_harmful = bool(edited_argument) or not has_passing_variant_answer
        if is_harmful and edited_argument:
            return self._build_finding(*edited_argument)
        if is_harmful and changed_names:
            changed_name = changed_names[0]
            detail = f"Your code does not make the same `{changed_name}` as the given code does."
            location = self.find_upstream_edit(changed_name) or self.source_index.find_assignment(changed_name)
            return self._build_finding(detail, location)
        if name := self.find_changed_input():
            actual, expected = base_run.get_actual(name), base_run.get_expected(name)
            detail = f"Your `{name}` is {format_value(actual)}, where the lesson's is {format_value(expected)}."
            return self._build_finding(detail, self.find_upstream_edit(name))
        return None

    def find_changed_input(self, run: CompletedRun | None = None) -> str | None:
        """Return a name in `setup.show` that holds an unexpected number in `run`, which defaults to the base run."""
        run = run or self.base_run
        for name in self.setup.show:
            actual = run.get_actual(name)
            is_changed = is_number(actual) and not is_equivalent(actual, run.get_expected(name))
            if is_changed and not self._is_reassigned(name):
                return name
        return None

    def find_upstream_edit(self, name: str, before: SourceLine | None = None, depth: int = 0) -> SourceLine | None:
        """Return the student's line that assigns `name`. If that line is the starter's, search the names it reads."""
        location = self.source_index.find_assignment(name, before or self.answer_location)
        line_text = self.source_index.get_line_text(location)
        if not location or line_text not in _get_starter_lines(tuple(self.base_run.exercise.starter_code_cells)):
            return location
        if depth >= _MAX_SEARCH_DEPTH:
            return None
        for dependency in _VARIABLE_PATTERN.findall(self.source_index.get_assigned_expression(location)):
            if edit_location := self.find_upstream_edit(dependency, location, depth + 1):
                return edit_location
        return None

    def _is_reassigned(self, name: str) -> bool:
        """Return whether `name` is assigned after `answer_location`."""
        return (self.source_index.find_assignment(name) or self.answer_location) > self.answer_location

    def _build_finding(self, detail: str, location: SourceLine | None) -> Finding:
        finding = Finding(
            id=FindingId.CHANGED_SETUP,
            title="The given set-up was changed",
            message=f"{detail} So your answers describe other data, or another model, than the ones that are marked. "
            "Your own calculations may well be right.",
            next_step="Restore the starter's given code. Use other names for any experiments of your own.",
        )
        return self.source_index.attach_location(finding, location)


@lru_cache
def _get_starter_lines(starter_cells: tuple[Cell, ...]) -> set[str]:
    return {line.strip() for line in extract_code_lines(starter_cells)}


def _is_different_from_reference(run: CompletedRun, name: str) -> bool:
    """Return whether the provided variable `name` differs from the reference in `run`.

    If `name` is unset, the student may have renamed it, so any of their arrays may match instead.
    """
    actual, expected = run.get_actual(name), run.get_expected(name)
    if actual is not UNSET:
        return not isinstance(actual, OpaqueObject) and not is_equivalent(actual, expected)
    candidates = run.output.vectors if is_array(expected) else []
    return bool(candidates) and not any(is_equivalent(decode_answer(candidate), expected) for candidate in candidates)


def _find_edited_argument(
    provided_cells: tuple[Cell, ...], source_index: SourceIndex
) -> tuple[str, SourceLine | None] | None:
    """Return a message and a line if the student changed a numeric keyword argument, or removed `random_state`."""
    submission = source_index.submission
    for function_name, keyword, value in _find_literal_arguments(provided_cells):
        call_pattern = rf"\b{function_name}\((?:[^()]|\([^()]{{0,200}}\)){{0,400}}?"
        argument_pattern = rf"{call_pattern}\b{keyword}\s*=\s*(\d*\.?\d+|None)\b"
        # If the provided value is still present, a different one is most likely an experiment.
        trailing_zeros = "0*" if isinstance(value, float) else ""  # 0.20 is 0.2, but 420 is not 42
        if not re.search(rf"\b{keyword}\s*=\s*{value}{trailing_zeros}\b", submission.code):
            literals = (match[1] for cell in submission.cells for match in re.finditer(argument_pattern, cell.source))
            for literal in literals:
                if literal == "None" or float(literal) != value:
                    detail = f"The given code has {keyword}={value}, and yours has {keyword}={literal[:20]}."
                    return detail, source_index.find_last_match(rf"\b{keyword}\s*=\s*{re.escape(literal)}\b")
        location = source_index.find_last_match(rf"^[^#\n]{{0,200}}\b{function_name}\(")
        if location and keyword == "random_state" and keyword not in submission.code:
            return f"The given code has {keyword}={value}, and yours has none.", location
    return None


@lru_cache
def _find_literal_arguments(provided_cells: tuple[Cell, ...]) -> list[tuple[str, str, float]]:
    """Return the function name, keyword and value of each numeric keyword argument in `provided_cells`."""
    calls = [node for cell in provided_cells for node in ast.walk(parse_cell_ast(cell)) if isinstance(node, ast.Call)]
    return [
        (call.func.id, keyword.arg, keyword.value.value)
        for call in calls
        for keyword in call.keywords
        if isinstance(call.func, ast.Name) and keyword.arg and isinstance(keyword.value, ast.Constant)
        if isinstance(keyword.value.value, int | float) and not isinstance(keyword.value.value, bool)
    ]
