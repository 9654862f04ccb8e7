"""Infer which starter cell answers each question, from the names that its check reads."""

from collections.abc import Mapping

from grader.checks.check import Check
from grader.errors import ExerciseError
from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import Checkpoint
from grader.exercise.solution_merging import Solution
from grader.exercise.starter_parser import StatementGroup


def infer_checkpoints(
    exercise: Exercise, solution: Solution, names_by_check: list[tuple[Check, list[str]]], delays: Mapping[str, int]
) -> dict[str, Checkpoint]:
    """Return the checkpoints by question id. A question that reads nothing that the student assigns has none.

    `delays` gives, by question id, the number of extra cells that must run before the check.
    """
    test_cell_checkpoints = {
        check.id: _infer_test_cell_checkpoint(check, names, exercise, solution)
        for check, names in names_by_check
        if check.options.test_cell
    }
    names_by_check = [(check, names) for check, names in names_by_check if check.id not in test_cell_checkpoints]
    cells_by_name = {
        name: _find_answer_cells(name, exercise, solution) for _, names in names_by_check for name in names
    }
    assigned_cells = _get_explicit_cells([check for check, _ in names_by_check], exercise)
    for name in [name for name, cell_indexes in cells_by_name.items() if len(cell_indexes) > 1]:
        readers = [(check, names) for check, names in names_by_check if name in names]
        assigned_cells |= _assign_cells_to_questions(name, readers, cells_by_name, assigned_cells, exercise)
    checkpoints = {}
    for check, names in names_by_check:
        last_cells = [cells_by_name[name][-1] for name in names if cells_by_name[name]]
        if check.id not in assigned_cells and not last_cells:
            continue
        cell_index = assigned_cells[check.id] if check.id in assigned_cells else max(last_cells)
        answer_cells = [index for name in names for index in cells_by_name[name] if index <= cell_index]
        answer_cell = max(answer_cells, default=cell_index)  # `@question(cell=N)` may name a cell of provided code
        following_cell_count = cell_index - answer_cell + delays.get(check.id, 0)
        checkpoints[check.id] = _make_checkpoint(answer_cell, following_cell_count, names, cells_by_name, solution)
    return checkpoints | test_cell_checkpoints


def is_reassigned_in_next_cell(checkpoint: Checkpoint, solution: Solution) -> bool:
    """Return whether the cell after `checkpoint` overwrites one of its names, so that it cannot be delayed further."""
    next_cells = [cell for cell in solution.solution_cells if cell.starter_cell_index == checkpoint.last_cell_index + 1]
    names = set(checkpoint.names)
    return any(group.overwritten_names & names for cell in next_cells for group in cell.statement_groups)


def _get_explicit_cells(checks: list[Check], exercise: Exercise) -> dict[str, int]:
    """Return the cell index of each check that has `@question(cell=N)`, by question id."""
    cell_count = len(exercise.starter_statement_groups)
    cell_indexes = {}
    for check in checks:
        if (cell_number := check.options.cell) is None:
            continue
        if cell_number not in range(1, cell_count + 1):
            raise ExerciseError(
                f"{check.format_location()}: the starter has no code cell {cell_number}. "
                f"Use a number from 1 to {cell_count}"
            )
        cell_indexes[check.id] = cell_number - 1
    return cell_indexes


def _infer_test_cell_checkpoint(check: Check, names: list[str], exercise: Exercise, solution: Solution) -> Checkpoint:
    """Return a checkpoint that spans from the last answer cell that modifies one of `names` up to the test cell."""
    cell_ids = [cell.id for cell in exercise.starter_code_cells]
    test_index = cell_ids.index(check.options.test_cell) if check.options.test_cell in cell_ids else len(cell_ids)
    answer_cells = [
        (cell.starter_cell_index, _collect_modified_names(cell.statement_groups))
        for cell in solution.solution_cells
        if cell.starter_cell_index < test_index and not cell.is_provided
    ]
    answer_names = [name for name in names if any(name in modified_names for _, modified_names in answer_cells)]
    answer_indexes = [index for index, modified_names in answer_cells if modified_names & set(answer_names)]
    cell_index = max(answer_indexes, default=test_index - 1)
    requires_checkpoint = _is_modified_after_cell(names, test_index, solution)
    return Checkpoint(cell_index, answer_names, requires_checkpoint, following_cell_count=test_index - 1 - cell_index)


def _find_answer_cells(name: str, exercise: Exercise, solution: Solution) -> list[int]:
    """Return the indexes of the starter cells that have a stub for `name`, or a bare `...` where the solution sets it.

    If there is none, return the last answer cell in which the solution modifies `name`, if any.
    """
    solution_indexes = {
        cell.starter_cell_index
        for cell in solution.solution_cells
        if not cell.is_provided and name in _collect_modified_names(cell.statement_groups)
    }
    answer_indexes = []
    for cell_index, groups in enumerate(exercise.starter_statement_groups):
        stub_names = _collect_modified_names([group for group in groups if group.is_stub])
        if name in stub_names or (cell_index in solution_indexes and not stub_names):
            answer_indexes.append(cell_index)
    return answer_indexes or sorted(solution_indexes)[-1:]


def _assign_cells_to_questions(
    name: str,
    readers: list[tuple[Check, list[str]]],
    cells_by_name: dict[str, list[int]],
    assigned_cells: dict[str, int],
    exercise: Exercise,
) -> dict[str, int]:
    """Return a cell index by question id for `readers`, the checks that read `name`, which several cells assign.

    A check's other names may identify its cell. The remaining checks are matched to the cells in order. Raise
    ExerciseError if the match is ambiguous.
    """
    cell_by_question = {check.id: assigned_cells[check.id] for check, _ in readers if check.id in assigned_cells}
    for check, names in readers:
        unambiguous_cells = [
            cells_by_name[other_name][0]
            for other_name in names
            if len(cells_by_name[other_name]) == 1 and cells_by_name[other_name][0] >= cells_by_name[name][0]
        ]
        if unambiguous_cells and check.id not in cell_by_question:
            cell_by_question[check.id] = max(unambiguous_cells)
    unassigned_checks = [check for check, _ in readers if check.id not in cell_by_question]
    unassigned_cells = [cell_index for cell_index in cells_by_name[name] if cell_index not in cell_by_question.values()]
    for candidates in (cells_by_name[name], unassigned_cells):
        if len(candidates) == len(unassigned_checks):
            return cell_by_question | dict(zip((check.id for check in unassigned_checks), candidates, strict=True))
    reassigning_cells = [
        index for index in cells_by_name[name] if _has_overwriting_stub(exercise.starter_statement_groups[index], name)
    ]
    if len(unassigned_checks) > 1 and len(reassigning_cells) > 1:
        location = unassigned_checks[0].format_location()
        cell_numbers = ", ".join(str(cell_index + 1) for cell_index in cells_by_name[name])
        raise ExerciseError(
            f"{location}: the starter asks for `{name}` in its code cells {cell_numbers}. "
            "Say which answers this question, with @question(cell=N)"
        )
    return cell_by_question


def _has_overwriting_stub(groups: list[StatementGroup], name: str) -> bool:
    return any(group.is_stub and name in group.overwritten_names for group in groups)


def _make_checkpoint(
    cell_index: int,
    following_cell_count: int,
    names: list[str],
    cells_by_name: dict[str, list[int]],
    solution: Solution,
) -> Checkpoint:
    answer_names = (
        [name for name in names if cell_index in cells_by_name[name]]
        or [name for name in names if cells_by_name[name]]
        or names
    )
    requires_checkpoint = _is_modified_after_cell(answer_names, cell_index + following_cell_count, solution)
    occurrences = max((cells_by_name[name] for name in answer_names), key=len, default=[])
    occurrence_index = sum(index < cell_index for index in occurrences)
    occurrence_count = max(len(occurrences), occurrence_index + 1) if len(occurrences) > 1 else 1
    return Checkpoint(
        cell_index, answer_names, requires_checkpoint, occurrence_index, occurrence_count, following_cell_count
    )


def _is_modified_after_cell(names: list[str], cell_index: int, solution: Solution) -> bool:
    later_cells = [cell for cell in solution.solution_cells if cell.starter_cell_index > cell_index]
    return any(_collect_modified_names(cell.statement_groups) & set(names) for cell in later_cells)


def _collect_modified_names(groups: list[StatementGroup]) -> set[str]:
    return {name for group in groups for name in group.modified_names}
