"""Describe the tests that pytest has collected, for `grader build`."""

import inspect
import os
from pathlib import Path

import pytest

from grader.runtime.testing.suite_protocol import CollectedTest


def describe_test(node_id: str, items: list[pytest.Function]) -> CollectedTest:
    """Return the description of the test function whose cases are `items`."""
    function, test_class = items[0].function, items[0].cls
    weight = getattr(function, "__weight__", None)
    return CollectedTest(
        node_id,
        definition_id=_get_definition_id(inspect.unwrap(function)),
        case_count=len(items),
        title=(function.__doc__ or "").strip().partition("\n")[0],
        weight=None if weight is None else float(weight),
        number=getattr(function, "__number__", ""),
        visibility=str(getattr(function, "__visibility__", getattr(test_class, "__visibility__", ""))),
        is_leaderboard_entry=hasattr(function, "__leaderboard_column__"),
    )


def _get_definition_id(function: object) -> str:
    if not inspect.isfunction(function):
        return ""
    path = Path(os.path.relpath(function.__code__.co_filename)).as_posix()
    return "::".join([path, *function.__code__.co_qualname.split(".")])
