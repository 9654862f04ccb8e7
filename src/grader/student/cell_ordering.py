"""Reconstruct a notebook from its execution log. A kernel receives the source of each cell, but not its position."""

from difflib import SequenceMatcher

from msgspec.structs import replace

from grader.exercise.starter_parser import parse_cell_ast
from grader.student.execution_log import CellExecution
from grader.submission import name_analysis
from grader.submission.generated_cells import is_check_cell, is_generated_cell
from grader.submission.script_splitter import Cell

_RERUN_SIMILARITY_THRESHOLD = 0.6


def order_executed_cells(executions: list[CellExecution], starter_cells: list[Cell]) -> list[Cell]:
    """Return the last executed version of each cell, in its probable notebook order.

    Cells from `starter_cells` keep the starter's order. Any other is positioned by the names that it reads and binds.
    """
    latest_cells = _get_latest_cells(executions)
    starter_indices = {cell.id: index for index, cell in enumerate(starter_cells)}
    cells = [cell for cell in latest_cells if cell.id in starter_indices]
    cells.sort(key=lambda cell: starter_indices[cell.id])
    for index, cell in enumerate(latest_cells):
        if cell.id not in starter_indices:
            previous_cell = latest_cells[index - 1] if index else None
            cells.insert(_find_insertion_index(cell, cells, previous_cell), cell)
    return cells


def _get_latest_cells(executions: list[CellExecution]) -> list[Cell]:
    """Return the last version of each cell, in order of first execution. Omit check cells that the student wrote."""
    cells: list[Cell] = []
    for execution in executions:
        cell = Cell(execution.source, id=execution.id)
        earlier_index = next((index for index in reversed(range(len(cells))) if _is_rerun(cell, cells[index])), None)
        if earlier_index is None:
            cells.append(cell)
        else:
            cells[earlier_index] = replace(cell, id=cell.id or cells[earlier_index].id)
    return [cell for cell in cells if is_generated_cell(cell) or not is_check_cell(cell)]


def _is_rerun(cell: Cell, earlier_cell: Cell) -> bool:
    """Return whether `cell` is a new version of `earlier_cell`: by id, else by bound names, else by similar text."""
    if cell.id and earlier_cell.id:
        return cell.id == earlier_cell.id
    bound_names, earlier_bound_names = _find_bound_names(cell), _find_bound_names(earlier_cell)
    if bound_names and earlier_bound_names and cell.source != earlier_cell.source:
        return bound_names >= earlier_bound_names and not _find_free_names(cell) & earlier_bound_names
    return SequenceMatcher(None, earlier_cell.source[:2000], cell.source[:2000]).ratio() > _RERUN_SIMILARITY_THRESHOLD


def _find_insertion_index(cell: Cell, cells: list[Cell], previous_cell: Cell | None) -> int:
    """Return the index in `cells` after `previous_cell` and after the first binding of each name that `cell` reads.

    If a cell before that index reads a name that only `cell` has bound by then, return the index of that cell instead.
    """
    insertion_index = next((index + 1 for index, other_cell in enumerate(cells) if other_cell is previous_cell), 0)
    for name in _find_free_names(cell):
        binding_indices = (index for index, other_cell in enumerate(cells) if name in _find_bound_names(other_cell))
        insertion_index = max(insertion_index, next(binding_indices, -1) + 1)
    defined_names = _find_bound_names(cell)
    for index, other_cell in enumerate(cells[:insertion_index]):
        if defined_names & _find_free_names(other_cell):
            return index
        defined_names -= _find_bound_names(other_cell)
    return insertion_index


def _find_bound_names(cell: Cell) -> set[str]:
    return {name for node in parse_cell_ast(cell).body for name, _ in name_analysis.iter_bindings(node)}


def _find_free_names(cell: Cell) -> set[str]:
    """Return the names that `cell` reads before it binds them."""
    free_names, bound_names = set[str](), set[str]()
    for node in parse_cell_ast(cell).body:
        free_names |= name_analysis.find_read_names(node) - bound_names
        bound_names |= {name for name, _ in name_analysis.iter_bindings(node)}
    return free_names
