"""Load the model answers and the rubric that are shown beside a student's answer in manual review."""

import json
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from grader.exercise.modules import get_module_stubs
from grader.exercise.private_files import SOLUTION_FILES_DIRECTORY, PrivateFiles
from grader.exercise.settings import read_toml
from grader.exercise.solution_merging import load_solution
from grader.exercise.source_files import read_directory_files
from grader.submission.script_splitter import Cell


class MarkingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of marking.toml, one of the private files."""

    format: Literal[1] = 1
    rubric: dict[str, list[str]] = {}  # by question id
    text_cells: dict[str, str] = {}  # the model answers, by the id of the starter's cell


def read_marking_settings(private_files: PrivateFiles) -> MarkingSettings:
    path = private_files.directory / "marking.toml"
    return read_toml(path, MarkingSettings) if path.exists() else MarkingSettings()


def build_solved_cells(private_files: PrivateFiles) -> list[Cell]:
    """Return the starter's cells, filled in with the solution's code and the model text answers."""
    exercise, solution = private_files.exercise, load_solution(private_files)
    parts_by_cell_id: dict[str, list[str]] = {}
    for solution_cell, cell in zip(solution.solution_cells, solution.submission.cells, strict=True):
        cell_id = exercise.starter_code_cells[solution_cell.starter_cell_index].id
        parts_by_cell_id.setdefault(cell_id, []).append(cell.source.strip("\n"))
    sources = {cell_id: "\n".join(parts) for cell_id, parts in parts_by_cell_id.items()}
    sources |= read_marking_settings(private_files).text_cells
    return [replace(cell, source=sources.get(cell.id, cell.source)) for cell in exercise.starter_cells]


def get_solved_modules(private_files: PrivateFiles) -> dict[str, bytes]:
    """Return the solution's version of each module that students complete, and of any module that only it has."""
    exercise = private_files.exercise
    solution_files = read_directory_files(private_files.directory / SOLUTION_FILES_DIRECTORY)
    # A notebook's modules are stored solved in data/, and a project's in solution-files/.
    modules = {path: exercise.supporting_files[path] for path in get_module_stubs(exercise)}
    return modules | {path: content for path, content in solution_files.items() if modules and path.endswith(".py")}


def build_solved_notebook(private_files: PrivateFiles) -> bytes:
    """Return the solved cells as a notebook, like one that a student with full marks would submit."""
    cells = [
        {"cell_type": "markdown" if cell.is_text else "code", "id": cell.id, "source": cell.source}
        for cell in build_solved_cells(private_files)
    ]
    return json.dumps({"cells": cells}).encode()
