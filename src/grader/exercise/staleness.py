"""Detect a setting that was edited after `build`, and that the recorded values depend on.

`Reference.build_digest` covers the starter's code, the data and the variants. The digests here cover the other inputs.
Any other setting is applied at grading time, and so can be edited without a rebuild.

Each digest is stored in reference.json under its description, so the descriptions must not be reworded.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from grader.errors import ExerciseError
from grader.exercise.features import has_torch_import
from grader.exercise.reference_schema import Reference
from grader.exercise.settings import Mistake, Settings


def compute_public_input_digests(settings: Settings, cell_layout: object, has_partial_credit: bool) -> dict[str, str]:
    """Return a digest of each public input, by description. `cell_layout` is the starter's code, cell by cell."""
    inputs = {"cell_seed": settings.cell_seed, "the division of the starter into cells": cell_layout}
    if has_partial_credit:  # a mistake's values are recorded only for the questions that it fails under these rules
        inputs["[answers]"] = {
            name: (rules.tolerance, rules.ordered, rules.exact, rules.choices)
            for name, rules in settings.answers.items()
        }
    return {description: compute_digest(value) for description, value in inputs.items()}


def compute_partial_credit_digests(mistakes: list[Mistake]) -> dict[str, str]:
    """Return the digest of the `mistakes` that affect a score."""
    credited_mistakes = [
        (mistake.id, mistake.code, mistake.source_has, mistake.share) for mistake in mistakes if mistake.share
    ]
    return {"a mistake with a `share`": compute_digest(credited_mistakes)}


def validate_input_digests(reference: Reference, current_digests: Mapping[str, str], path: Path) -> None:
    """Raise ExerciseError if any of `current_digests` differs from that in `reference`, read from `path`."""
    for description, digest in current_digests.items():
        if (reference.input_digests or {}).get(description, digest) != digest:
            raise _make_stale_error(path, description)


def validate_provided_names(reference: Reference, settings: Settings, path: Path) -> None:
    """Raise ExerciseError if `settings` names a provided variable that `reference` has no value for."""
    for name in settings.provided_names:
        if name not in reference.recordings[0].values:
            raise _make_stale_error(path, f"[setup], [matrix] or [slider], which now names `{name}`,")


def validate_features(reference: Reference, check_sources: str, path: Path) -> None:
    """Raise ExerciseError if the public `check_sources` gained or lost a PyTorch import after `reference` was built."""
    if reference.features.uses_torch != has_torch_import(check_sources):
        raise _make_stale_error(path, "the checks' use of PyTorch")


def compute_digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def _make_stale_error(path: Path, description: str) -> ExerciseError:
    return ExerciseError(
        f"{path} is stale: {description} has changed. The exercise's author should run `grader build`."
    )
