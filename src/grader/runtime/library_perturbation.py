"""Instrument library functions and classes, and change their results in a perturbed run to reveal dependent answers."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy

from grader.runtime.dataset_shuffling import patch_function


@dataclass
class _PerturbationState:
    perturbed: bool = False
    used_library: bool = False  # True once an instrumented method ran, or an instrumented function returned floats
    call_depth: int = 0  # instrumented methods on the call stack


run_state = _PerturbationState()


def instrument_library(qualified_names: list[str]) -> list[str]:
    """Instrument each of `qualified_names`, and return the names that are neither a function nor a Python class."""
    unknown_names = []
    for name in qualified_names:
        module_name, _, attribute = name.rpartition(".")
        target = getattr(sys.modules.get(module_name), attribute, None)
        try:
            if isinstance(target, type):
                _instrument_class(target)
            elif callable(target):
                patch_function(name, _wrap_function)
            else:
                unknown_names.append(name)
        except (KeyError, AttributeError, TypeError):
            unknown_names.append(name)
    return unknown_names


def reset_state(perturbed: bool) -> None:
    run_state.perturbed, run_state.used_library, run_state.call_depth = perturbed, False, 0


def _wrap_function(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: _perturb_floats(function(*args, **kwargs))


def _perturb_floats(result: Any) -> Any:
    """Rescale the floats in `result` if the run is perturbed, and leave integers unchanged.

    The mapping preserves order, so selecting the best model still works.
    """
    if isinstance(result, tuple):
        return tuple(_perturb_floats(item) for item in result)
    if _get_dtype_kinds(result) == {"f"}:
        run_state.used_library = True
        return result * 0.61 + 0.13 if run_state.perturbed else result
    return result


def _instrument_class(cls: type) -> None:
    """Wrap the public methods of `cls` in place, so that `isinstance`, subclasses and pickling still work."""
    for name in dir(cls):
        method = inspect.getattr_static(cls, name)
        is_public = name == "__call__" or not name.startswith(("_", "get_", "set_"))
        if is_public and inspect.isfunction(method):
            setattr(cls, name, _wrap_method(method))


def _wrap_method(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call_method(self: Any, *args: Any, **kwargs: Any) -> Any:
        run_state.used_library = True
        run_state.call_depth += 1
        try:
            result = method(self, *args, **kwargs)
        finally:
            run_state.call_depth -= 1
        if not run_state.perturbed or run_state.call_depth:  # the library's nested calls need true results
            return result
        if result is not self:
            return _perturb_labels(result, getattr(self, "classes_", None))
        for name, fitted_value in list(vars(self).items()):
            if name.endswith("_") and not name.startswith("_") and name != "classes_":
                vars(self)[name] = _perturb_labels(fitted_value, None)
        return self

    return call_method


def _perturb_labels(result: Any, classes: Any) -> Any:
    """Replace each label from `classes`, or each integer index, with the next one, and rescale floats."""
    if isinstance(result, tuple):
        return tuple(_perturb_labels(item, classes) for item in result)
    if not isinstance(result, numpy.ndarray) or not result.size:
        return _perturb_floats(result)
    if result.ndim == 1 and isinstance(classes, numpy.ndarray) and numpy.isin(result, classes).all():
        return classes[(numpy.searchsorted(classes, result) + 1) % len(classes)]
    if result.dtype.kind in "iu":
        return (result + 1) % max(int(result.max()) + 1, 2)
    return _perturb_floats(result)


def _get_dtype_kinds(result: Any) -> set[str]:
    if isinstance(result, float):
        return {"f"}
    dtypes = [result.dtype] if hasattr(result, "dtype") else getattr(result, "dtypes", [])
    is_sparse = hasattr(result, "nnz")  # a scalar cannot be added to a sparse matrix
    return set() if is_sparse else {getattr(dtype, "kind", "") for dtype in dtypes}
