"""Apply a variant's `set` to a statement of the submission."""

import ast
import copy
from collections.abc import Container, Mapping

from grader.exercise.overrides import Override
from grader.runtime.cell_parser import Statement
from grader.submission.name_analysis import find_assigned_values


def apply_overrides(
    statement: Statement, overrides: Mapping[str, Override], defined_names: Container[str]
) -> Statement:
    """Return `statement` with the values from `overrides` substituted, or unchanged if it assigns none of them.

    An assignment at any depth is overridden if it repeats one in the provided code. So is the top-level assignment that
    first defines the variable, whatever its value; `defined_names` holds the variables that already exist. Any other
    assignment is the student's own, and is kept.
    """
    if not any(name in statement.source for name in overrides):
        return statement
    replacements: dict[int, ast.expr] = {}
    for node in ast.walk(statement.node):
        for name, value in find_assigned_values(node):
            is_first_definition = node is statement.node and name not in defined_names
            if name in overrides and (is_first_definition or ast.unparse(value) in overrides[name].starter_sources):
                replacements[id(value)] = _parse_expression(overrides[name].source, value)
    if not replacements:
        return statement
    overridden_node = copy.deepcopy(statement.node, replacements)  # the memo substitutes those nodes
    return Statement(overridden_node, statement.cell, statement.source, statement.echoes_value)


def _parse_expression(source: str, location: ast.expr) -> ast.expr:
    expression = ast.parse(source, mode="eval").body
    for node in ast.walk(expression):
        ast.copy_location(node, location)
    return expression
