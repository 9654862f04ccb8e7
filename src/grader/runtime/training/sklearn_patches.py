"""Patch scikit-learn to use the fit cache, once per process and before any student code runs."""

import warnings
from functools import cache, partial, wraps
from typing import Any

from grader.runtime.dataset_shuffling import patch_function
from grader.runtime.training import fit_cache_client, sklearn_registry


@cache
def install_fit_cache() -> None:
    sklearn_registry.load_classes()
    for name in sklearn_registry.CACHEABLE_NAMES:
        decorator = partial(fit_cache_client.wrap_with_cache, name)
        if name in sklearn_registry.classes_by_name:
            _patch_method(sklearn_registry.classes_by_name[name], "fit", decorator)
        else:
            patch_function(f"sklearn.model_selection.{name}", decorator)
    fit_cache_client.client_state.default_warning_filters = list(warnings.filters)
    sklearn_registry.record_baseline()


def _patch_method(owner: Any, name: str, decorator: Any) -> None:
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(decorator(original)))
