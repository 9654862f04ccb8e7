"""List the lines of code that the author provides, to which a question's `forbid` option does not apply."""

import ast
from collections.abc import Iterable, Iterator

from grader.exercise.loader import Exercise
from grader.exercise.modules import make_stub
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.script_splitter import Cell


def list_provided_lines(exercise: Exercise) -> list[tuple[str, str]]:
    """Return each stripped line of the starter and its modules, with its top-level function or class, or else ""."""
    modules = [content for path, content in exercise.supporting_files.items() if path.endswith(".py")]
    module_lines = list_module_lines(make_stub(content) or content for content in modules)
    return sorted({*module_lines, *(line for cell in exercise.starter_code_cells for line in _iter_lines(cell))})


def list_module_lines(modules: Iterable[bytes]) -> list[tuple[str, str]]:
    """Return the lines of `modules`, in the form that `list_provided_lines` does."""
    return [line for content in modules for line in _iter_lines(Cell(content.decode(errors="replace")))]


def _iter_lines(cell: Cell) -> Iterator[tuple[str, str]]:
    lines = cell.source.split("\n")
    for node in parse_cell_ast(cell).body:
        name = node.name if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) else ""
        for line in lines[node.lineno - 1 : node.end_lineno]:
            yield name, line.strip()
