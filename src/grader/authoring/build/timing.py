"""Use the solution's run time: to set the time limits, and to suggest smaller variants. No score depends on it."""

import json
import math
from collections.abc import Iterator

from grader.authoring.build.solution_recording import RecordedChecks
from grader.evaluation.reference_recorder import RecordingAttempt, ReferenceRecorder
from grader.exercise.dataset import Dataset
from grader.exercise.loader import Exercise
from grader.exercise.overrides import evaluate_constant, find_starter_assignments
from grader.exercise.reference_schema import RuntimeProfile
from grader.exercise.settings import Variant
from grader.runtime.dataset_shuffling import uses_sklearn_loader

_SLOW_SECONDS = 1
_MAX_TIME_RATIO = 0.4  # a variant is suggested only if it takes at most this fraction of the base run's time
_ROW_FRACTIONS = (0.125, 0.25, 0.5)
_DIVISORS = (50, 10, 4)  # by which an integer variable is divided
_MIN_COUNT = 8  # a smaller integer is unlikely to be a size
_MAX_VARIABLE_COUNT = 3


def compute_runtime_profile(base_attempts: list[RecordingAttempt]) -> RuntimeProfile | None:
    """Return the longest time in `base_attempts`, rounded up to a power of two. Return None for a quick solution."""
    seconds = max(attempt.duration_seconds for attempt in base_attempts)
    return RuntimeProfile(2.0 ** math.ceil(math.log2(seconds))) if seconds >= _SLOW_SECONDS else None


def suggest_smaller_variants(recorder: ReferenceRecorder, recorded: RecordedChecks) -> list[str]:
    """If the solution is slow and no variant is smaller than the base dataset, return a note with the line to add."""
    exercise, settings = recorder.exercise, recorder.exercise.settings
    base_seconds = recorded.attempts[0].duration_seconds
    checks = [check for check in recorded.checks if check.options.variants]
    has_variants = bool(checks) and (bool(settings.variants) or settings.secret_variant)
    if base_seconds < _SLOW_SECONDS or not has_variants or exercise.smallest_dataset.relative_size < 1:
        return []
    message_prefix = f"the solution takes {base_seconds:.1f} s, and so does each variant."
    for cause, reductions in _iter_reductions(recorder):
        for reduction in reductions:
            dataset = _make_reduced_dataset(exercise, reduction)
            check_positions = recorder.pair_checks_with_positions(checks, recorded.checkpoints)
            attempt = recorder.record_run(dataset, check_positions, [])
            if not attempt.is_successful:
                continue
            if attempt.duration_seconds > _MAX_TIME_RATIO * base_seconds:
                break  # a milder reduction would be slower still
            variants = settings.variants or [Variant(shuffle=1)]
            line = f"variants = [{', '.join(_format_variant(variant, reduction) for variant in variants)}]"
            return [
                f"{message_prefix} Its time depends on {cause}. With this line in the exercise's settings, "
                f"a variant takes {attempt.duration_seconds:.1f} s:\n    {line}"
            ]
    return [
        f"{message_prefix} To make them quicker, assign the problem size to a variable in the starter, such as "
        "`step_count = 10_000`, and reduce it in each variant:\n"
        "    variants = [{ shuffle = 1, set = { step_count = 200 } }]"
    ]


def _iter_reductions(recorder: ReferenceRecorder) -> Iterator[tuple[str, list[Variant]]]:
    """Yield a description of each possible cause of the run time, with its reductions, the strongest first."""
    assignments = find_starter_assignments(recorder.exercise.starter_code_cells)
    values = {name: evaluate_constant(sources[0]) for name, sources in assignments.items()}
    counts = {name: value for name, value in values.items() if type(value) is int and value >= _MIN_COUNT}
    names = [name for name in counts if "seed" not in name.lower() and "state" not in name.lower()]
    for name in sorted(names, key=counts.__getitem__, reverse=True)[:_MAX_VARIABLE_COUNT]:
        reduced_counts = dict.fromkeys(max(2, counts[name] // divisor) for divisor in _DIVISORS)
        yield f"`{name}`", [Variant(values={name: count}) for count in reduced_counts]
    if uses_sklearn_loader(recorder.solution.submission.code):
        yield "the number of rows", [Variant(rows=fraction) for fraction in _ROW_FRACTIONS]
    for name, value in values.items():
        if isinstance(value, list) and len(value) >= _MIN_COUNT and _is_valid_toml(value):
            yield f"the length of `{name}`", [Variant(values={name: value[: max(2, len(value) // 8)]})]


def _is_valid_toml(values: list[object]) -> bool:
    return all(isinstance(value, int | float | str) for value in values)


def _make_reduced_dataset(exercise: Exercise, reduction: Variant) -> Dataset:
    variant = Variant(shuffle=1, rows=reduction.rows, values=reduction.values)
    settings_path = exercise.directory / "exercise.toml"
    return exercise.make_variant_datasets(exercise.datasets[0], [variant], settings_path, repr(variant))[0]


def _format_variant(variant: Variant, reduction: Variant) -> str:
    """Return `variant` with `reduction` applied, as an inline TOML table."""
    fields = {"shuffle": variant.shuffle, "data": variant.data, "rows": reduction.rows or variant.rows}
    return _format_toml(fields | {"set": variant.values | reduction.values or None})


def _format_toml(value: object) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    pairs = [f"{name} = {_format_toml(item)}" for name, item in value.items() if item is not None]
    return f"{{ {', '.join(pairs)} }}"
