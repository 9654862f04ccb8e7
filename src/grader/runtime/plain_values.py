"""Select the provided code's variables that can be restored without the libraries that created them."""

import sys
from collections import Counter
from types import ModuleType
from typing import Any

import numpy

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)


def is_always_importable(module_name: str) -> bool:
    """Return whether `module_name` can be imported wherever the grader runs."""
    return module_name.partition(".")[0] in {"numpy", "grader", "pytest", "IPython", *sys.stdlib_module_names}


def select_plain_variables(variables: dict[str, Any]) -> dict[str, Any]:
    """Return the `variables` that hold plain data. Omit an object with two names, since copies would not be aliased."""
    name_counts = Counter(id(value) for value in variables.values() if not isinstance(value, _SCALAR_TYPES))
    return {name: value for name, value in variables.items() if _is_plain_value(value) and name_counts[id(value)] < 2}


def select_importable_modules(variables: dict[str, Any]) -> dict[str, str]:
    """Return the module name for each of `variables` that holds an always-importable module."""
    module_names = {name: value.__name__ for name, value in variables.items() if isinstance(value, ModuleType)}
    return {name: module_name for name, module_name in module_names.items() if is_always_importable(module_name)}


def _is_plain_value(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain_value, value))
    if type(value) is dict:
        return _is_plain_value(list(value.items()))
    if type(value) is numpy.ndarray or isinstance(value, numpy.generic):
        return value.dtype.kind in "biufU"
    return type(value) in _SCALAR_TYPES
