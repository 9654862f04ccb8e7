"""Find an author's errors in an exercise: in its check files, its settings and its variants."""

import ast
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyflakes import checker, messages

from grader.checks.check import Check
from grader.errors import ExerciseError
from grader.evaluation.reference_recorder import RecordingAttempt
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.solution_merging import Solution
from grader.runtime.dataset_shuffling import uses_sklearn_loader
from grader.values.comparison import is_equivalent
from grader.values.schema import RaisedException, WireValue
from grader.values.tolerance import ABSOLUTE_TOLERANCE
from grader.values.type_checks import is_array, is_number, is_sequence, list_items, normalize_value

_MAX_SCANNED_ITEM_COUNT = 1000  # a longer sequence gets no tolerance warning

_ValuesByKey = dict[tuple[str, str], WireValue | RaisedException]  # by question id ("" for a variable), and key


def validate_checks(private: PrivateFiles, public_checks: list[Check], hidden_checks: list[Check]) -> None:
    """Raise ExerciseError if a check file fails linting, or a hidden check is manual or has a public check's id."""
    for path in (
        private.exercise.directory / "checks.py",
        private.exercise.directory / "conftest.py",
        private.checks_path,
        private.directory / "conftest.py",
    ):
        if path.exists():
            _lint_check_file(path)
    if duplicate_ids := {check.id for check in public_checks} & {check.id for check in hidden_checks}:
        raise ExerciseError(f"{private.checks_path}: test_{duplicate_ids.pop()} has the name of a public check")
    if manual_checks := [check for check in hidden_checks if check.options.manual]:
        location = manual_checks[0].format_location()
        raise ExerciseError(f"{location}: a manual question cannot be hidden. Move it to checks.py")


def _lint_check_file(path: Path) -> None:
    """Raise ExerciseError for an undefined name or a missing module, even in a branch that the solution never takes."""
    tree = ast.parse(path.read_bytes())
    for message in checker.Checker(tree, str(path)).messages:
        if isinstance(message, messages.UndefinedName | messages.UndefinedLocal):
            raise ExerciseError(f"{path}, line {message.lineno}: {message.message % message.message_args}")
    for line_number, module_name in _iter_imports(tree):
        if not importlib.util.find_spec(module_name.partition(".")[0]):
            raise ExerciseError(f"{path}, line {line_number}: there is no module named {module_name!r}")


def _iter_imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the line number and module name of each absolute import, except inside `try`, where it may be optional."""
    if isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.lineno, node.module
    elif not isinstance(node, ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from _iter_imports(child)


def validate_row_fractions(private: PrivateFiles, solution: Solution) -> None:
    """Raise ExerciseError if a variant has `rows`, but `solution` calls no loader that it would apply to."""
    exercise = private.exercise
    module_sources = [
        content.decode(errors="replace") for name, content in exercise.datasets[0].files.items() if name.endswith(".py")
    ]
    if any(map(uses_sklearn_loader, [solution.submission.code, *module_sources])):
        return
    for path, datasets in (
        (exercise.directory / "exercise.toml", exercise.datasets),
        (private.directory / "hidden.toml", private.datasets),
    ):
        for number, dataset in enumerate(datasets):
            if dataset.row_fraction:
                raise ExerciseError(
                    f"{path}: variant {number} has rows = {dataset.row_fraction}, which applies only to "
                    "scikit-learn's bundled data, such as load_digits(). "
                    "Use `set` for generated data, or `data` for a smaller file."
                )


def validate_recordings(
    private: PrivateFiles, public_attempts: list[RecordingAttempt], hidden_attempts: list[RecordingAttempt]
) -> None:
    """Raise ExerciseError if the settings name something that was not recorded, or a variant has no effect."""
    exercise, base_attempt = private.exercise, public_attempts[0]
    _validate_names_in_settings(exercise, base_attempt, hidden_attempts[:1])
    _validate_variants_change_values(exercise.directory / "exercise.toml", base_attempt, public_attempts[1:])
    _validate_variants_change_values(private.directory / "hidden.toml", base_attempt, hidden_attempts[1:])


def _validate_names_in_settings(
    exercise: Exercise, public_attempt: RecordingAttempt, hidden_attempts: list[RecordingAttempt]
) -> None:
    settings, base_recording = exercise.settings, public_attempt.recording
    path = exercise.directory / "exercise.toml"
    if unset_names := [name for name in settings.provided_names if name not in base_recording.values]:
        raise ExerciseError(
            f"{path}: `{unset_names[0]}`, named under [setup], [matrix] or [slider], is not set by the code"
        )
    contexts = [context for attempt in (public_attempt, *hidden_attempts) for context in attempt.contexts.values()]
    read_names = {name for context in contexts for name in (*context.call_log.names, *context.reference_names)}
    if unread_names := settings.answers.keys() - read_names - set(settings.provided_names):
        raise ExerciseError(f"{path}: no check reads [answers.{unread_names.pop()}]")
    if not settings.matrix:
        return
    if unknown_ids := settings.matrix.uses.keys() - base_recording.traces.keys():
        raise ExerciseError(f"{path}: matrix.uses.{unknown_ids.pop()} is not a question")
    for name in settings.matrix.counts:
        if not is_number(decode_answer(base_recording.values[name])):
            raise ExerciseError(f"{path}: matrix.counts must name four numbers, but `{name}` is not a number")


def _validate_variants_change_values(
    path: Path, base_attempt: RecordingAttempt, variant_attempts: list[RecordingAttempt]
) -> None:
    base_values = _collect_values(base_attempt)
    for number, attempt in enumerate(variant_attempts, 1):
        if all(
            key in base_values and is_equivalent(decode_answer(value), decode_answer(base_values[key]))
            for key, value in _collect_values(attempt).items()
        ):
            raise ExerciseError(
                f"{path}: variant {number} changes no value that a check reads, so a hard-coded number would pass. "
                "`shuffle` reorders scikit-learn's bundled data and seeds the global random numbers."
            )


def _collect_values(attempt: RecordingAttempt) -> _ValuesByKey:
    """Return the recorded variables, and every value that a check read from `student` or `reference`."""
    values: _ValuesByKey = {("", name): value for name, value in attempt.recording.values.items()}
    for question_id, context in attempt.contexts.items():
        recorded_results = attempt.recording.traces[question_id].results
        values |= {(question_id, key): value for key, value in context.call_log.values.items()}
        values |= {(question_id, key): result.value for key, result in recorded_results.items()}
    return values


def list_tolerance_warnings(exercise: Exercise, attempts: list[RecordingAttempt]) -> list[str]:
    """Return a warning for each nonzero answer that is within the default absolute tolerance of zero.

    These are not errors, because only the author can tell a tiny answer from a zero with rounding error.
    """
    magnitudes: dict[str, float] = {}
    contexts = [context for attempt in attempts for context in attempt.contexts.values()]
    for context in contexts:
        for name, value in context.compared_values:
            has_default_tolerance = exercise.settings.get_answer_rules(name).tolerance is None
            if has_default_tolerance and 0 < (magnitude := _compute_max_magnitude(value)) <= ABSOLUTE_TOLERANCE:
                magnitudes.setdefault(name, magnitude)
    return [
        f"{exercise.directory / 'checks.py'}: `{name}` is as small as {value:.2g}, so zero would pass for it. "
        f"Unless it is meant to be zero, put tolerance = {value / 1000:.0e} under [answers.{name}] in exercise.toml."
        for name, value in magnitudes.items()
    ]


def _compute_max_magnitude(value: Any) -> float:
    """Return the largest absolute value of a number in `value`, or 0 for an unsupported type."""
    value = normalize_value(value)
    if isinstance(value, float):
        return abs(value)
    if is_array(value) and value.dtype.kind == "f" and value.size:
        return float(abs(value).max())
    if isinstance(value, dict):
        value = list(value.values())
    if is_sequence(value) and 0 < len(value) <= _MAX_SCANNED_ITEM_COUNT:
        return max(map(_compute_max_magnitude, list_items(value)))
    return abs(value) if isinstance(value, int) else 0.0
