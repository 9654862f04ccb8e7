"""Recognize the test helpers in a provided module. Tests rely on the author's version of those."""

import ast
from functools import lru_cache

from grader.submission import name_analysis


@lru_cache(maxsize=256)
def find_checker_names(module_source: bytes) -> frozenset[str]:
    """Return the names of the test helpers in `module_source`: functions that assert and compute no result.

    A function that only calls such helpers counts too.
    """
    try:
        statements = ast.parse(module_source).body
    except (SyntaxError, ValueError):
        return frozenset()
    procedures = [node for node in statements if isinstance(node, ast.FunctionDef) and not _has_result(node)]
    checker_names = {node.name for node in procedures if _has_assertion(node)}
    while True:
        caller_names = {node.name for node in procedures if name_analysis.find_read_names(node) & checker_names}
        if caller_names <= checker_names:
            return frozenset(checker_names)
        checker_names |= caller_names


def _has_result(function: ast.FunctionDef) -> bool:
    return any(
        isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) and not isinstance(node.value, ast.Constant | None)
        for node in ast.walk(function)
    )


def _has_assertion(function: ast.FunctionDef) -> bool:
    return any(
        isinstance(node, ast.Assert | ast.Raise) or (isinstance(node, ast.Call) and "assert" in ast.unparse(node.func))
        for node in ast.walk(function)
    )
