"""Shuffle and subsample scikit-learn's bundled datasets in their loaders, so that the program needs no change."""

import copy
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

import numpy

from grader.runtime import rng_seeding

_LOADERS = ("breast_cancer", "diabetes", "digits", "iris", "linnerud", "wine")


@dataclass
class _ShufflingState:
    shuffle_seed: int | None = None  # None keeps the original row order
    row_fraction: float | None = None  # None keeps every row


run_state = _ShufflingState()


def patch_dataset_loaders() -> None:
    if "sklearn.datasets" in sys.modules:
        for name in _LOADERS:
            patch_function(f"sklearn.datasets.load_{name}", _wrap_loader)


def uses_sklearn_loader(code: str) -> bool:
    """Return whether `code` names one of the scikit-learn loaders whose rows a variant selects."""
    return any(f"load_{name}" in code for name in _LOADERS)


def reset_state(shuffle_seed: int | None, row_fraction: float | None) -> None:
    run_state.shuffle_seed, run_state.row_fraction = shuffle_seed, row_fraction
    seed_generators(shuffle_seed or 0)


def seed_generators(seed: int) -> None:
    """Seed the random generators of Python, NumPy and, if it is imported, PyTorch."""
    random.seed(seed)
    numpy.random.seed(seed)
    rng_seeding.reset_state(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def patch_function(qualified_name: str, decorator: Callable[[Any], Any]) -> None:
    """Apply `decorator` to the function `qualified_name`, also in its defining module for the library's own calls."""
    module_name, _, name = qualified_name.rpartition(".")
    original = getattr(sys.modules[module_name], name)
    wrapper = wraps(original)(decorator(original))
    for owner_name in {module_name, original.__module__}:
        setattr(sys.modules[owner_name], name, wrapper)


def _wrap_loader(loader: Callable[..., Any]) -> Callable[..., Any]:
    cached_loader = cache(loader)

    def load_shuffled(*, return_X_y: bool = False, **kwargs: Any) -> Any:
        bunch = copy.copy(cached_loader(**kwargs))
        row_indices = _select_rows(len(bunch.target), run_state.shuffle_seed, run_state.row_fraction or 1)
        for name, value in bunch.items():
            if name not in ("data", "target", "frame", "images") or value is None:
                bunch[name] = copy.copy(value)
            elif hasattr(value, "iloc"):
                bunch[name] = value.iloc[row_indices].reset_index(drop=True)
            else:
                bunch[name] = value[row_indices]
        return (bunch.data, bunch.target) if return_X_y else bunch

    return load_shuffled


@cache
def _select_rows(row_count: int, seed: int | None, row_fraction: float) -> Any:
    """Return the indices of `row_fraction` of the rows, permuted by `seed` unless that is None."""
    # RandomState's stream is guaranteed stable; a Generator's may change with NumPy's version.
    order = numpy.arange(row_count) if seed is None else numpy.random.RandomState(seed).permutation(row_count)
    selected_count = max(1, round(row_count * row_fraction))
    # Evenly spaced, since several datasets are sorted by class.
    return order[numpy.arange(selected_count) * row_count // selected_count]
