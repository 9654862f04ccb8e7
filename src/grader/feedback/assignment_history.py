"""Analyze the assignments to an answer's variable: where it was set, overwritten or rounded."""

import re
from collections.abc import Sequence
from itertools import pairwise

from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.checks.proxy.failures import CallFailure, Mismatch
from grader.evaluation.runs import CheckResult, CompletedRun
from grader.evaluation.scoring import ScoredQuestion
from grader.feedback.source_index import SourceIndex
from grader.runtime.protocol import SourceLine, VariableChange
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.deserialization import OpaqueObject
from grader.values.schema import UNSET
from grader.values.type_checks import is_number

_EXACT = ComparisonOptions(tolerance=0)


def get_variable_changes(name: str, run: CompletedRun) -> list[VariableChange]:
    """Return the changes in `run` to the variable that holds the answer `name`, which may be an alias."""
    variable_name = run.output.variable_by_answer.get(name, name)
    return [change for change in run.output.changes if change.name == variable_name]


def locate_answer(scored: ScoredQuestion, source_index: SourceIndex) -> SourceLine | None:
    """Return the line that sets one of `scored`'s variables. Try the one that failed first, and provided ones last.

    For an answer that is imported from one of the student's modules, return its definition there.
    """
    failure, base_result = scored.failure, scored.check_results[0]
    provided_names = base_result.exercise.settings.provided_names
    access_path = failure.access_path if isinstance(failure, Mismatch | CallFailure) else None
    names = [*([access_path.name] if access_path else []), *scored.question.assigned_names, *scored.names]
    names.sort(key=lambda name: name in provided_names)
    location = next(filter(None, (locate_variable(name, base_result, source_index) for name in names)), None)
    accessed_names = re.findall(r"^[\w.]+", access_path.text) if access_path else []  # such as `model.fit`
    return prefer_module_definition(location, [*accessed_names, *names], source_index)


def prefer_module_definition(
    location: SourceLine | None, names: list[str], source_index: SourceIndex
) -> SourceLine | None:
    """Return where a module defines the first of `names`, if `location` is None or an import. Else return it."""
    if location and not re.match(r"(from|import)\s", source_index.get_line_text(location)):
        return location
    return next(filter(None, map(source_index.find_module_definition, names)), location)


def locate_variable(name: str, base_result: CheckResult, source_index: SourceIndex) -> SourceLine | None:
    """Return the line that set, mutated or printed the value that `name` has at `base_result.checkpoint`."""
    inferred = base_result.inferred_answers.get(name)
    if inferred and inferred.printed_at:
        return _locate_printed_variable(inferred, inferred.printed_at, base_result, source_index)
    if inferred and inferred.variable:
        return source_index.find_assignment(inferred.variable)
    changes = _get_changes_before_checkpoint(name, base_result)
    if not changes:
        return source_index.find_assignment(base_result.output.variable_by_answer.get(name, name))
    next_cell_start = SourceLine(base_result.checkpoint.cell + bool(base_result.checkpoint.statement), 0)
    mutation_pattern = rf"^[ \t]*{re.escape(name)}(\[.*\]\s*=[^=]|\..*inplace)"
    mutation_location = source_index.find_last_match(mutation_pattern, next_cell_start)
    return max(changes[-1].line, mutation_location or changes[-1].line)


def _locate_printed_variable(
    inferred: InferredAnswer, print_location: SourceLine, base_result: CheckResult, source_index: SourceIndex
) -> SourceLine:
    """Return the line that sets the variable printed at `print_location`, or else `print_location` itself."""
    options = ComparisonOptions(inferred.margin)
    for name in re.findall(r"\w+", source_index.get_line_text(print_location)):
        value = base_result.output.float_variables.get(name)
        if value is not None and any(is_equivalent(inferred.value, value / scale, options) for scale in (1, 100)):
            return source_index.find_assignment(name, print_location) or print_location
    return print_location


def is_over_rounded(scored: ScoredQuestion, line_text: str) -> bool:
    """Return whether `line_text` rounds, and every run's answer is the expected value rounded to 0 or 1 decimals."""
    if len(scored.names) != 1 or not re.search(r"\bround\(|\.[01]f|%d", line_text):
        return False
    (name,) = scored.names
    pairs = [(result.get_actual(name), result.get_expected(name)) for result in scored.check_results]
    for actual, expected in pairs:
        if not (is_number(actual) and isinstance(expected, float) and abs(expected) < 1e15):
            return False
    return any(all(actual == round(expected, decimal_count) for actual, expected in pairs) for decimal_count in (0, 1))


def find_later_assignment(scored: ScoredQuestion) -> VariableChange | None:
    """Return the first change to one of `scored.names` after the question's checkpoint."""
    base_result = scored.check_results[0]
    changes = [
        change
        for name in scored.names
        for change in get_variable_changes(name, base_result)
        if change.position >= base_result.checkpoint
    ]
    return min(changes, key=lambda change: change.position, default=None)


def find_early_overwrite(scored: ScoredQuestion) -> VariableChange | None:
    """Return the last change before the checkpoint that replaced a correct number, or a function with a number."""
    if len(scored.names) != 1:
        return None
    (name,) = scored.names
    base_result = scored.check_results[0]
    change_pairs = list(pairwise(_get_changes_before_checkpoint(name, base_result)))
    expected = base_result.get_expected(name)
    if isinstance(expected, OpaqueObject) and change_pairs:
        before, after = change_pairs[-1]
        return after if not before.is_unset and after.number is not None else None
    if not is_number(expected):
        return None
    correct_lines = set.intersection(*(_find_correct_assignments(name, result) for result in scored.check_results))
    return next((after for before, after in reversed(change_pairs) if before.line in correct_lines), None)


def is_self_referential(change: VariableChange, source_index: SourceIndex) -> bool:
    """Return whether `change` reads the variable that it sets, as `recall = recall * 100` does.

    Such a line is a step of the answer, not a replacement for it.
    """
    return len(re.findall(rf"\b{re.escape(change.name)}\b|[*/]=", source_index.get_line_text(change.line))) > 1


def is_constant(keys: list[str], runs: Sequence[CompletedRun]) -> bool:
    """Return whether each of `keys` is set, and has exactly the same value in all `runs`."""
    for key in keys:
        first_value, *other_values = (run.get_actual(key) for run in runs)
        if first_value is UNSET or not all(is_equivalent(value, first_value, _EXACT) for value in other_values):
            return False
    return True


def _get_changes_before_checkpoint(name: str, result: CheckResult) -> list[VariableChange]:
    return [change for change in get_variable_changes(name, result) if change.position < result.checkpoint]


def _find_correct_assignments(name: str, result: CheckResult) -> set[SourceLine]:
    """Return the lines that gave `name` its expected value in `result`'s run."""
    expected = result.get_expected(name)
    options = ComparisonOptions(result.exercise.settings.get_answer_rules(name).tolerance)
    changes = get_variable_changes(name, result)
    return {change.line for change in changes if is_equivalent(change.number, expected, options)}
