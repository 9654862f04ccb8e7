"""Turn a variant's `set` table into overrides for assignments in the provided code."""

import ast
from collections.abc import Iterable, Mapping

from msgspec import Struct

from grader.errors import ExerciseError
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.name_analysis import find_assigned_values, has_ellipsis_placeholder
from grader.submission.script_splitter import Cell

_CONSTANT_NODES = (
    ast.Constant,
    ast.List,
    ast.Tuple,
    ast.Dict,
    ast.BinOp,
    ast.UnaryOp,
    ast.operator,
    ast.unaryop,
    ast.Load,
)
_ASSUMED_RATIO = 0.5  # an override is assumed to be smaller if the starter's value has no known size


class Override(Struct, frozen=True):
    """The replacement for one variable's value. Both fields hold Python expressions, as `ast.unparse` writes them."""

    source: str
    starter_sources: list[str]  # the right-hand sides that the provided code assigns to the variable


def find_starter_assignments(starter_cells: Iterable[Cell]) -> dict[str, list[str]]:
    """Return the right-hand sides of the top-level assignments in `starter_cells` that are not stubs, by variable."""
    sources: dict[str, list[str]] = {}
    for statement in (node for cell in starter_cells if cell.role != "test" for node in parse_cell_ast(cell).body):
        for name, value in find_assigned_values(statement):
            if not has_ellipsis_placeholder(value):
                sources.setdefault(name, []).append(ast.unparse(value))
    return sources


def make_overrides(values: Mapping[str, object], starter_cells: Iterable[Cell], location: str) -> dict[str, Override]:
    """Return an override for each of `values`. Raise ExerciseError, prefixed with `location`, for an invalid one."""
    if not values:
        return {}
    starter_sources = find_starter_assignments(starter_cells)
    overrides = {}
    for name, value in values.items():
        if name not in starter_sources:
            raise ExerciseError(f"{location}: `set` names {name!r}, but the given code has no line `{name} = ...`.")
        if evaluate_constant(repr(value)) is None:
            raise ExerciseError(
                f"{location}: set.{name} must be a finite number, a string, a boolean, a list or a table."
            )
        overrides[name] = Override(repr(value), starter_sources[name])
    return overrides


def evaluate_constant(source: str) -> object:
    """Return the value of the author's expression `source`, such as `10**4`. Return None unless it is constant."""
    tree = ast.parse(source, mode="eval")
    if not all(isinstance(node, _CONSTANT_NODES) for node in ast.walk(tree.body)):
        return None
    try:
        return eval(compile(tree, "<provided code>", "eval"), {})
    except (ArithmeticError, TypeError, ValueError):
        return None


def estimate_size_ratio(overrides: Mapping[str, Override]) -> float:
    """Return the product of each override's magnitude or length, relative to that of the starter's value."""
    ratio = 1.0
    for override in overrides.values():
        size, starter_size = _get_size(override.source), _get_size(override.starter_sources[0])
        if size:
            ratio *= size / starter_size if starter_size else _ASSUMED_RATIO
    return ratio


def _get_size(source: str) -> float:
    """Return the magnitude or the length of the constant `source`, or 0 if it has neither."""
    value = evaluate_constant(source)
    if isinstance(value, list | tuple):
        return len(value)
    return abs(value) if isinstance(value, int | float) else 0
