"""Find the lines of a submission that change the data which the provided code generates."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from grader.exercise.loader import Exercise
from grader.exercise.source_files import extract_code_lines
from grader.submission.parser import Submission

_SEED_CALL = re.compile(r"(\s*)((\w+\.)?random\.seed|torch\.manual_seed|seed)\([^()]*\);?\s*(#.*)?")


class DataChangingLine(NamedTuple):
    """A line that sets a seed which the starter does not, or that is part of an extra copy of a provided cell."""

    kind: Literal["seed", "repeat"]
    cell: int  # 1-based, among the code cells
    line: int  # 1-based, within the cell


def find_data_changing_lines(exercise: Exercise, submission: Submission) -> list[DataChangingLine]:
    """Return the data-changing lines in order. They are matched as text: the judge never parses student code."""
    positions, texts = [], []
    for cell_number, cell in enumerate(submission.cells, 1):
        for line_number, text in enumerate(cell.source.split("\n"), 1):
            if text.strip() and not text.lstrip().startswith("#"):
                positions.append((cell_number, line_number))
                texts.append(text.rstrip())
    starter_lines = extract_code_lines(exercise.starter_code_cells)
    lines_by_position = {
        position: DataChangingLine("seed", *position)
        for position, text in zip(positions, texts, strict=True)
        if "seed(" in text and _SEED_CALL.fullmatch(text) and text not in starter_lines
    }
    for cell, groups in zip(exercise.starter_code_cells, exercise.starter_statement_groups, strict=True):
        provided_lines = extract_code_lines([cell])
        if provided_lines and not any(group.is_stub for group in groups):
            starter_copy_count = len(_find_block_starts(provided_lines, starter_lines))
            for start in _find_block_starts(provided_lines, texts)[starter_copy_count:]:
                for position in positions[start : start + len(provided_lines)]:
                    lines_by_position[position] = DataChangingLine("repeat", *position)
    return [lines_by_position[position] for position in sorted(lines_by_position)]


def remove_data_changing_lines(data_changing_lines: Sequence[DataChangingLine], submission: Submission) -> Submission:
    """Return `submission` with `data_changing_lines` blanked, so that every other line keeps its number."""
    if not data_changing_lines:
        return submission
    lines_by_cell = [cell.source.split("\n") for cell in submission.cells]
    for line in data_changing_lines:
        cell_lines = lines_by_cell[line.cell - 1]
        seed_match = _SEED_CALL.fullmatch(cell_lines[line.line - 1].rstrip())
        cell_lines[line.line - 1] = f"{seed_match[1]}pass" if seed_match and line.kind == "seed" else ""
    cells = [
        replace(cell, source="\n".join(cell_lines))
        for cell, cell_lines in zip(submission.cells, lines_by_cell, strict=True)
    ]
    return replace(submission, cells=cells)


def _find_block_starts(block: list[str], lines: list[str]) -> list[int]:
    """Return each index of `lines` at which a copy of `block` starts."""
    return [
        start for start, line in enumerate(lines) if line == block[0] and lines[start : start + len(block)] == block
    ]
