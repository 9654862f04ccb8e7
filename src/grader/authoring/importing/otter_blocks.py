"""Find the cells that open and close the blocks of an Otter master notebook, and check that they pair up."""

import re
from typing import Any

from nbformat.v4 import new_markdown_cell, new_raw_cell

from grader.errors import ExerciseError

_BOUNDARY = re.compile(r"#\s*(ASSIGNMENT\s+CONFIG|(?:BEGIN|END)\s+(?:QUESTION|PROMPT|SOLUTION|TESTS))", re.IGNORECASE)
_FENCED_BLOCK = re.compile(r"^[ \t]*```otter[ \t]*\n(.*?)^[ \t]*```[ \t]*$", re.DOTALL | re.MULTILINE)


def split_fenced_blocks(cells: list[Any]) -> list[Any]:
    """Return `cells` with each fenced `otter` block as a raw cell, and the text around it as Markdown cells."""
    split_cells = []
    for cell in cells:
        segments = _FENCED_BLOCK.split(cell.source) if cell.cell_type != "code" else [cell.source]
        if len(segments) == 1:
            split_cells.append(cell)
            continue
        for index, segment in enumerate(segments):
            if segment.strip():
                source = segment.strip("\n")
                new_cell = new_raw_cell(source) if index % 2 else new_markdown_cell(source)
                del new_cell["id"]  # nbformat's id is random, and the import must be deterministic
                if index % 2 == 0 and cell.get("attachments"):
                    new_cell["attachments"] = cell.attachments
                split_cells.append(new_cell)
    return split_cells


def get_boundary_name(cell: Any) -> str:
    """Return the name that the raw `cell` begins with, such as "BEGIN QUESTION". Return "" for any other cell."""
    match = _BOUNDARY.match(cell.source.strip()) if cell.cell_type == "raw" else None
    return " ".join(match[1].upper().split()) if match else ""


def validate_blocks(cells: list[Any]) -> None:
    """Raise ExerciseError if a block in `cells` is unclosed or wrongly nested, or a boundary is not a raw cell."""
    open_blocks: list[str] = []
    question_label = "the start of the notebook"
    for cell in cells:
        keyword, _, block = get_boundary_name(cell).partition(" ")
        if keyword == "BEGIN":
            if open_blocks != ([] if block == "QUESTION" else ["QUESTION"]):
                raise _make_nesting_error(f"BEGIN {block}", open_blocks, question_label)
            open_blocks.append(block)
            if block == "QUESTION":
                name_match = re.search(r"^name:\s*(.+)", cell.source, re.MULTILINE)
                question_label = f"question {name_match[1].strip()}" if name_match else "a question with no name"
        elif keyword == "END":
            if open_blocks[-1:] != [block]:
                raise _make_nesting_error(f"END {block}", open_blocks, question_label)
            open_blocks.pop()
        elif not keyword:
            _validate_content(cell, open_blocks, question_label)
    if open_blocks:
        raise ExerciseError(f"{question_label} has no `# END {open_blocks[-1]}` cell")


def _validate_content(cell: Any, open_blocks: list[str], question_label: str) -> None:
    if cell.cell_type != "code" and cell.source.strip() and open_blocks[-1:] == ["TESTS"]:
        raise ExerciseError(f"the tests of {question_label} include a cell that is not code")
    boundary = _BOUNDARY.match(cell.source.strip())
    is_region_marker = boundary and boundary.end() < len(cell.source.strip()) and "SOLUTION" in boundary[1].upper()
    if boundary and not is_region_marker and "PROMPT" not in boundary[1].upper():
        raise ExerciseError(
            f"the cell `{boundary[0]}` after {question_label} is not a raw cell, so it would mark nothing"
        )


def _make_nesting_error(boundary: str, open_blocks: list[str], question_label: str) -> ExerciseError:
    if open_blocks and (boundary.startswith("BEGIN") or boundary.removeprefix("END ") in open_blocks):
        return ExerciseError(f"{question_label} has no `# END {open_blocks[-1]}` cell before `# {boundary}`")
    return ExerciseError(f"`# {boundary}` after {question_label} is outside the block that it belongs to")
