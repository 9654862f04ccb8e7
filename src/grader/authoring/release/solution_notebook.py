"""Write the solution notebook or the solved project, for students to read after the deadline."""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from grader.authoring.notebook import parser
from grader.authoring.notebook.parser import ManualCellOptions
from grader.authoring.release.directories import SOLUTIONS_SUFFIX, validate_private_directory
from grader.errors import UsageError
from grader.exercise.model_answers import build_solved_cells, get_solved_modules
from grader.exercise.private_files import PrivateFiles
from grader.file_io import replace_file
from grader.student.starter_files import KERNEL_SPEC, build_starter_files

_Cell = tuple[bool, str]  # (is_text, source)


def write_solution_notebook(private: PrivateFiles, output_directory: Path) -> Path:
    """Write the notebook, its data files and the solved modules to `output_directory`, and return the notebook's path.

    For a project without a notebook, return a subdirectory that holds the project. Hidden tests are omitted, so that
    the exercise can be reused.
    """
    exercise = private.exercise
    validate_private_directory(output_directory)
    if exercise.has_only_modules:
        path = directory = output_directory / f"{exercise.id}{SOLUTIONS_SUFFIX}"
        files = build_starter_files(exercise)
    else:
        path, directory = output_directory / f"{exercise.id}{SOLUTIONS_SUFFIX}.ipynb", output_directory
        files = exercise.supporting_files | {path.name: _build_notebook(private)}
    contents = {directory / name: content for name, content in (files | get_solved_modules(private)).items()}
    for file_path, content in contents.items():
        if file_path.exists() and file_path.read_bytes() != content:
            raise UsageError(f"{file_path} exists, and may be someone's work. Move it, or choose another --out.")
    for file_path, content in contents.items():
        replace_file(file_path, content)
    return path


def _build_notebook(private: PrivateFiles) -> bytes:
    notebook_path = parser.find_author_notebook(private.directory)
    if notebook_path and private.exercise.has_cell_roles:
        cells = _read_solution_cells(notebook_path)
    else:
        cells = [(cell.is_text, cell.source) for cell in build_solved_cells(private)]
    notebook = new_notebook(metadata={"kernelspec": KERNEL_SPEC})
    for index, (is_text, source) in enumerate(cells):
        cell_id = f"c{index}"
        notebook.cells.append(new_markdown_cell(source, id=cell_id) if is_text else new_code_cell(source, id=cell_id))
    document: str = nbformat.writes(notebook)
    return document.encode() + b"\n"


def _read_solution_cells(notebook_path: Path) -> list[_Cell]:
    cells = []
    for cell in parser.parse_source_cells(notebook_path):
        if cell.kind in ("text", "code"):
            cells.append((cell.kind == "text", cell.solution_source))
        elif cell.kind == "manual" and (rubric := cell.parse_options(ManualCellOptions).rubric):
            cells.append((True, "\n".join(["**How it is marked**\n", *(f"- {item}" for item in rubric)])))
    return cells
