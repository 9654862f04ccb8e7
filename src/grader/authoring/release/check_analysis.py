"""Read from a check's source which values it shows to students, and which it may ask `reference` for."""

import ast
import contextlib
import inspect
import re

from grader.authoring.notebook.checks_file import get_cell_arguments
from grader.checks.check import Check
from grader.exercise.loader import Exercise
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.name_analysis import find_assigned_values
from grader.submission.script_splitter import Cell

_REFERENCE_NAME = re.compile(r"""\breference(?:\.|\[["'])(\w+)""")
_OTHER_REFERENCE_USE = re.compile(r"""\breference\b(?!\.\w|\[["'])""")


def find_reference_names(exercise: Exercise, check: Check) -> set[str]:
    """Return the variables whose recorded values `check` may read.

    Unless the source names each one, as in `reference.mean`, that includes all that it reads from the student.
    """
    cells = get_cell_arguments(check)
    if "reference" not in inspect.signature(check.function).parameters and "fixture" not in exercise.check_sources:
        return set()
    source = repr(cells) if cells else exercise.check_sources
    names = set(_REFERENCE_NAME.findall(source))
    if not cells or _OTHER_REFERENCE_USE.search(re.sub(r"#.*?\\n", "", source)):
        names.update(exercise.reference.recordings[0].traces[check.id].names)
    return names


def list_check_literals(exercise: Exercise, check: Check) -> list[object]:
    """Return the literal values in the code of `check`, and in the output that it expects."""
    if cells := get_cell_arguments(check):
        texts = [str(cell[key]) for cell in cells for key in ("source", "output") if key in cell]
        statements = [statement for text in texts for statement in parse_cell_ast(Cell(text)).body]
    else:
        definitions = parse_cell_ast(Cell(exercise.check_sources)).body
        functions = [node for node in definitions if isinstance(node, ast.FunctionDef)]
        statements = [
            statement for node in functions if node.name == check.function.__name__ for statement in node.body
        ]
    return [literal for statement in statements for literal in _list_literals(statement)]


def list_starter_literals(exercise: Exercise, name: str) -> list[object]:
    """Return the literal values in the starter's assignments to the variable `name`."""
    statements = [statement for cell in exercise.starter_code_cells for statement in parse_cell_ast(cell).body]
    values = [value for statement in statements for target, value in find_assigned_values(statement) if target == name]
    return [literal for value in values for literal in _list_literals(value)]


def _list_literals(tree: ast.AST) -> list[object]:
    literals = []
    for node in ast.walk(tree):
        if isinstance(node, ast.expr):
            with contextlib.suppress(ValueError, TypeError):
                literals.append(ast.literal_eval(node))
    return literals
