"""Provide the `gradescope_utils` package, so that a Gradescope suite runs whether or not that is installed."""

import functools
import os
import sys
import unittest
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

type _Decorator = Callable[[Any], Any]

_PACKAGE_NAME = "gradescope_utils.autograder_utils"


def install_modules(working_directory: str) -> None:
    """Put the package in `sys.modules`. The submission's files are in `working_directory`."""

    def check_submitted_files(paths: Iterable[str], base: str = working_directory) -> list[str]:
        return [path for path in paths if not os.path.isfile(os.path.join(base, path))]

    decorators: dict[str, Any] = {
        "weight": lambda val: _make_attribute_setter(__weight__=val),
        "number": lambda val: _make_attribute_setter(__number__=str(val)),
        "visibility": lambda val: _make_attribute_setter(__visibility__=val),
        "hide_errors": _make_error_hiding_decorator,
        "tags": lambda *tags: _make_attribute_setter(__tags__=tags),
        "leaderboard": _make_leaderboard_decorator,
        "partial_credit": lambda weight: _make_callback_injector("set_score", "__score__", __weight__=weight),
    }
    attributes_by_module: dict[str, dict[str, Any]] = {
        "gradescope_utils": {},
        _PACKAGE_NAME: {},
        f"{_PACKAGE_NAME}.decorators": decorators,
        f"{_PACKAGE_NAME}.files": {
            "check_submitted_files": check_submitted_files,
            "SUBMISSION_BASE": working_directory,
        },
        f"{_PACKAGE_NAME}.json_test_runner": {"JSONTestRunner": unittest.TextTestRunner},
    }
    for name, attributes in attributes_by_module.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(attributes, __path__=[])
        parent_name, _, child_name = name.rpartition(".")
        if parent_name:
            setattr(sys.modules[parent_name], child_name, module)


def take_score_fraction(test_function: object) -> float | None:
    """Return the fraction of its weight that `test_function` passed to `set_score`, if it did, and forget it."""
    scores = getattr(test_function, "__score__", [])
    weight = getattr(test_function, "__weight__", 0)
    if not scores or not weight:
        return None
    fraction = float(scores[-1]) / weight
    scores.clear()
    return min(fraction, 1.0) if fraction > 0 else 0.0


def _make_attribute_setter(**attributes: object) -> _Decorator:
    def set_attributes(function: Any) -> Any:
        for name, value in attributes.items():
            setattr(function, name, value)
        return function

    return set_attributes


def _make_error_hiding_decorator(val: str = "Test failed") -> _Decorator:
    return _make_attribute_setter(__hide_errors__=val)


def _make_leaderboard_decorator(column_name: str, sort_order: str = "desc") -> _Decorator:
    return _make_callback_injector("set_leaderboard_value", "__leaderboard_value__", __leaderboard_column__=column_name)


def _make_callback_injector(keyword: str, values_attribute: str, **attributes: object) -> _Decorator:
    """Return a decorator that passes a callback as `keyword`. It appends to the list in `values_attribute`.

    Outer decorators copy the attribute, so a list, unlike a number, is shared with every wrapper.
    """

    def inject_callback(function: Any) -> Any:
        values: list[object] = []

        @functools.wraps(function)
        def call_with_callback(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **(keywords | {keyword: values.append}))

        return _make_attribute_setter(**attributes, **{values_attribute: values})(call_with_callback)

    return inject_callback
