"""Merge a solution into the starter. A solution file holds only the answers, so each is matched to its stub."""

import ast
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from pathlib import Path

from msgspec.structs import replace

from grader.errors import ExerciseError
from grader.exercise.loader import Exercise
from grader.exercise.private_files import SOLUTION_FILES_DIRECTORY, PrivateFiles
from grader.exercise.source_files import read_directory_files, read_source
from grader.exercise.starter_parser import StatementGroup, get_stub_names, split_statement_groups
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell, split_script


@dataclass(frozen=True)
class SolutionCell:
    """One cell of a merged solution: consecutive statements that are either all provided code or all answers."""

    starter_cell_index: int  # among the starter's code cells
    is_provided: bool
    statement_groups: list[StatementGroup]


@dataclass(frozen=True)
class Solution:
    """The starter with an author's answers merged in, as a submission that can be run."""

    submission: Submission
    solution_cells: list[SolutionCell]  # one for each of `submission.cells`


@dataclass
class _StubRegion:
    """Consecutive stubs in one cell, the provided code that precedes them, and the answers that replace them."""

    cell_index: int
    stubs: list[StatementGroup]
    provided_groups: list[tuple[int, StatementGroup]]  # each with its starter cell index
    answers: list[StatementGroup] = field(default_factory=list)

    @property
    def modified_names(self) -> set[str]:
        return {name for stub in self.stubs for name in stub.modified_names}

    @property
    def bound_names(self) -> set[str]:
        """The subset of `modified_names` that the stubs bind, rather than mutate."""
        return {name for stub in self.stubs for name in stub.bound_names}

    @property
    def provided_names(self) -> set[str]:
        """The names that `provided_groups` modify."""
        return {name for _, group in self.provided_groups for name in group.modified_names}


class _AmbiguousAnswerError(Exception):
    """The statement `group` could answer any of several stubs for `name`."""

    def __init__(self, group: StatementGroup, name: str) -> None:
        self.group, self.name = group, name


def load_solution(private_files: PrivateFiles) -> Solution:
    return _load_solution_file(private_files, private_files.directory / "solution.py")


def load_correct_solutions(private_files: PrivateFiles) -> list[Solution]:
    """Return the solution, followed by the alternative solutions in right/."""
    alternative_paths = sorted((private_files.directory / "right").glob("*.py"))
    return [load_solution(private_files), *(_load_solution_file(private_files, path) for path in alternative_paths)]


def _load_solution_file(private_files: PrivateFiles, path: Path) -> Solution:
    solution = merge_solution(private_files.exercise, path)
    files = read_directory_files(private_files.directory / SOLUTION_FILES_DIRECTORY)
    return Solution(replace(solution.submission, helper_files=files), solution.solution_cells)


def merge_solution(exercise: Exercise, path: Path) -> Solution:
    """Merge the answers in the file at `path` into the starter. Raise ExerciseError if their order is unclear."""
    text = read_source(path)
    cells, has_markers = split_script(text)
    if exercise.has_cell_roles and (answer_cells := {cell.id: cell for cell in cells if cell.role == "answer"}):
        return _merge_by_cell_id(exercise, path, answer_cells)
    code_cells = [cell for cell in cells if not cell.is_text] if has_markers else [Cell(text)]
    answers = [group for cell in code_cells for group in split_statement_groups(cell)]
    regions = _find_stub_regions(exercise, answers)
    _distribute_answers(path, answers, regions)
    solution_cells = _make_solution_cells(regions)
    merged_cells = [_build_cell(exercise, solution_cell) for solution_cell in solution_cells]
    return Solution(Submission(str(path), "cells", merged_cells), solution_cells)


def _merge_by_cell_id(exercise: Exercise, path: Path, answer_cells: dict[str, Cell]) -> Solution:
    """Replace each of the starter's cells with the one in `answer_cells` that has its id."""
    cells = [answer_cells.get(cell.id, cell) for cell in exercise.starter_code_cells]
    solution_cells = [
        SolutionCell(index, cell.id not in answer_cells, split_statement_groups(cell))
        for index, cell in enumerate(cells)
    ]
    return Solution(Submission(str(path), "cells", cells), solution_cells)


def _find_stub_regions(exercise: Exercise, answers: list[StatementGroup]) -> list[_StubRegion]:
    """Split the starter into regions. The last has no stubs: only the trailing provided code, if any.

    An assignment such as `total = 0` also counts as a stub if it follows one and `answers` overwrites its variable.
    """
    stub_names = {name for groups in exercise.starter_statement_groups for name in get_stub_names(groups)}
    answered_names = {name for group in answers for name in group.overwritten_names} - stub_names
    answer_sources = {group.normalized_sources for group in answers}
    regions: list[_StubRegion] = []
    provided_groups: list[tuple[int, StatementGroup]] = []
    for cell_index, groups in enumerate(exercise.starter_statement_groups):
        for group in groups:
            is_placeholder = (
                bool(regions and group.overwritten_names & answered_names)
                and _is_placeholder_assignment(group)
                and group.normalized_sources not in answer_sources
            )
            if not group.is_stub and not is_placeholder:
                provided_groups.append((cell_index, group))
            elif regions and regions[-1].cell_index == cell_index and not provided_groups:
                regions[-1].stubs.append(group)
            else:
                regions.append(_StubRegion(cell_index, [group], provided_groups))
                provided_groups = []
    return [*regions, _StubRegion(max(len(exercise.starter_statement_groups) - 1, 0), [], provided_groups)]


def _is_placeholder_assignment(group: StatementGroup) -> bool:
    """Return whether `group` only assigns zero or an empty string, as in `total = 0 # your answer`."""
    return all(isinstance(node, ast.Assign) and ast.unparse(node.value) in ("0", "0.0", "''") for node in group.nodes)


def _distribute_answers(path: Path, answers: list[StatementGroup], regions: list[_StubRegion]) -> None:
    """Set the `answers` of each of `regions` to its run of `answers`, the statements of the solution at `path`."""
    for index, region in enumerate(regions):
        later_regions = regions[index + 1 :]
        answers = _strip_provided_prefix(answers, [group for _, group in region.provided_groups])
        try:
            answer_count = _count_region_answers(answers, region, later_regions)
        except _AmbiguousAnswerError as error:
            raise ExerciseError(
                f"{path}, line {error.group.last_line}: several stubs ask for `{error.name}`, and this statement "
                "could belong to more than one. Begin the answer to each with a `# %%` line"
            ) from None
        region.answers, answers = answers[:answer_count], answers[answer_count:]
        _validate_answer_order(path, region, later_regions)


def _strip_provided_prefix(
    answers: list[StatementGroup], provided_groups: list[StatementGroup]
) -> list[StatementGroup]:
    """Return `answers` without its leading statements that are copies of `provided_groups`, in order."""
    remaining_groups = iter(provided_groups)
    copied_count = 0
    while copied_count < len(answers) and any(
        group.normalized_sources == answers[copied_count].normalized_sources for group in remaining_groups
    ):
        copied_count += 1
    return answers[copied_count:]


def _count_region_answers(answers: list[StatementGroup], region: _StubRegion, later_regions: list[_StubRegion]) -> int:
    """Return how many of the leading `answers` belong to `region`. The last region takes all that remain."""
    if not later_regions:
        return len(answers)
    provided_sources = {
        group.normalized_sources
        for later_region in later_regions
        for _, group in later_region.provided_groups
        if group.normalized_sources
    }
    cell_starts = [
        index
        for index, group in enumerate(answers)
        if group.starts_cell and (not index or group.normalized_sources not in provided_sources)
    ]
    if len(cell_starts) == len(later_regions) > 1 and cell_starts[0] == 0:  # the author marked one cell per region
        return next(index for index, group in enumerate(answers) if index and group.starts_cell)

    # The count is at least enough to modify each of the region's names, and stops before a later region's statement.
    first_indices = [
        next((index for index, group in enumerate(answers) if name in group.modified_names), -1)
        for name in region.modified_names
    ]
    minimum_count = max(first_indices, default=-1) + 1
    limit = minimum_count
    while limit < len(answers) and not _is_for_later_region(answers[limit], region, later_regions):
        limit += 1
    next_group = answers[limit] if limit < len(answers) else None
    if next_group and next_group.normalized_sources in provided_sources:
        return limit

    marker_indices = [
        index for index in range(max(minimum_count, 1), min(limit + 1, len(answers))) if answers[index].starts_cell
    ]
    next_region = later_regions[0]
    is_next_region_answered = next_group and next_group.modified_names & next_region.modified_names
    if _is_competing_region(next_region, region) and not is_next_region_answered:
        if marker_indices:
            return marker_indices[0]
        return _count_contested_answers(answers[:limit], minimum_count, region, later_regions)
    if marker_indices and next_group:
        return marker_indices[-1]
    return _count_uncontested_answers(answers[:limit], minimum_count, region, later_regions)


def _count_uncontested_answers(
    answers: list[StatementGroup], minimum_count: int, region: _StubRegion, later_regions: list[_StubRegion]
) -> int:
    """Count `answers` up to the last that modifies a name of `region`, and the trailing statements that go with it."""
    limit = len(answers)
    if not region.modified_names:
        return limit
    end = max(
        (index + 1 for index in range(minimum_count, limit) if answers[index].modified_names & region.modified_names),
        default=minimum_count,
    )
    if len(later_regions) == 1:
        # Only provided code follows. Trailing statements precede it, up to the first that reads a name that it sets.
        provided_names = later_regions[0].provided_names - region.modified_names
        return next((index for index in range(end, limit) if answers[index].read_names & provided_names), limit)
    while end < limit and all(isinstance(node, ast.Expr) for node in answers[end].nodes):
        end += 1
    return end


def _is_for_later_region(group: StatementGroup, region: _StubRegion, later_regions: list[_StubRegion]) -> bool:
    """Return whether `group` answers a stub in `later_regions`, or is a copy of the next provided code."""
    next_provided_sources = {provided.normalized_sources for _, provided in later_regions[0].provided_groups}
    if group.normalized_sources and group.normalized_sources in next_provided_sources:
        return True
    later_modified_names = {name for later_region in later_regions for name in later_region.modified_names}
    later_bound_names = {name for later_region in later_regions for name in later_region.bound_names}
    return bool(
        group.overwritten_names & later_modified_names or (group.bound_names & later_bound_names) - region.bound_names
    )


def _is_competing_region(next_region: _StubRegion, region: _StubRegion) -> bool:
    """Return whether a statement that could answer `region` could equally answer `next_region`."""
    return bool(next_region.stubs) and (
        not next_region.modified_names or next_region.modified_names <= region.modified_names
    )


def _count_contested_answers(
    answers: list[StatementGroup], minimum_count: int, region: _StubRegion, later_regions: list[_StubRegion]
) -> int:
    """Return the fewest `answers` that `region` needs, leaving the rest to the regions that compete with it.

    Raise _AmbiguousAnswerError if more statements that modify its names remain than there are competing regions.
    """
    competing_regions = list(takewhile(lambda later_region: _is_competing_region(later_region, region), later_regions))
    modifying_indices = [
        index
        for index, group in enumerate(answers)
        if index >= minimum_count and group.modified_names & region.modified_names
    ]
    if later_regions[0].modified_names and len(modifying_indices) > len(competing_regions):
        raise _AmbiguousAnswerError(answers[modifying_indices[0]], min(later_regions[0].modified_names))
    return max(minimum_count, min(1, len(answers)))


def _validate_answer_order(path: Path, region: _StubRegion, later_regions: list[_StubRegion]) -> None:
    """Raise ExerciseError if `region` has the answer to a later stub, and provided code in between changes its input.

    Such an answer would be computed from different values than a student's.
    """
    later_provided_names: set[str] = set()
    for later_region in later_regions:
        later_provided_names |= later_region.provided_names
        for group in region.answers:
            premature_names = (group.overwritten_names & later_region.modified_names) - region.modified_names
            defines_function = any(isinstance(node, ast.FunctionDef) for node in group.nodes)
            if premature_names and group.read_names & later_provided_names and not defines_function:
                raise ExerciseError(
                    f"{path}, line {group.last_line}: `{min(premature_names)}` is answered too early. "
                    "Put the answers in the order in which the starter asks for them"
                )


def _make_solution_cells(regions: list[_StubRegion]) -> list[SolutionCell]:
    """Return the provided code and the answers of `regions`, in order and in separate cells."""
    entries = []
    for region in regions:
        entries += [(cell_index, True, group) for cell_index, group in region.provided_groups]
        entries += [(region.cell_index, False, group) for group in region.answers]
    solution_cells = []
    for (cell_index, is_provided), cell_entries in groupby(entries, key=lambda entry: entry[:2]):
        blocks = _split_contiguous_groups([group for _, _, group in cell_entries])
        solution_cells += [SolutionCell(cell_index, is_provided, block) for block in blocks]
    return solution_cells


def _split_contiguous_groups(groups: list[StatementGroup]) -> list[list[StatementGroup]]:
    """Split `groups` into blocks of consecutive lines, so that a line of a cell maps to a line of its file."""
    blocks: list[list[StatementGroup]] = []
    for group in groups:
        is_contiguous = blocks and blocks[-1][-1].last_line + 1 == group.first_line
        if is_contiguous and not group.starts_cell:
            blocks[-1].append(group)
        else:
            blocks.append([group])
    return blocks


def _build_cell(exercise: Exercise, solution_cell: SolutionCell) -> Cell:
    starter_cells, groups = exercise.starter_code_cells, solution_cell.statement_groups
    cell_id = starter_cells[solution_cell.starter_cell_index].id if starter_cells else ""
    return Cell("\n".join(group.source for group in groups), groups[0].first_line, id=cell_id)
