"""Write an exercise's starter files, and the marker file that lets `grader check` run without arguments."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct

from grader.exercise import catalog
from grader.exercise.loader import Exercise
from grader.exercise.modules import get_module_stubs
from grader.exercise.settings import read_toml
from grader.file_io import replace_file
from grader.submission import generated_cells

MARKER_FILE = "grader.toml"
KERNEL_SPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
_CONFTEST_TEMPLATE = """\
# Added by grader, so that `pytest` finds your modules and skips the grader's own copy of the tests.
import os
import sys

sys.path[:0] = [os.path.abspath(os.path.join(os.path.dirname(__file__), name)) for name in {import_directories}]
collect_ignore = [*globals().get("collect_ignore", []), {exercise_directory}]
"""


class _MarkerFile(Struct, frozen=True):
    format: Literal[1]
    exercises: list[str]  # ids of bundled exercises, or paths relative to the marker file's directory


def read_marker_file(directory: Path) -> list[str]:
    """Return the exercises that the marker file in `directory` lists, or an empty list if it has none."""
    path = directory / MARKER_FILE
    return read_toml(path, _MarkerFile).exercises if path.is_file() else []


def write_starter_files(exercise: Exercise, directory: Path, location: str | None = None) -> dict[Path, bool]:
    """Write the starter files to `directory`, keeping any that exist. Return whether each path was written.

    `location` is the exercise's entry in the marker file: by default its id if it is bundled, and otherwise its path.
    """
    # Loading the reference raises ExerciseError for a broken exercise, before the student has spent time on it.
    _ = exercise.reference
    was_written = {}
    for name, content in build_starter_files(exercise).items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        was_written[path] = not (path.exists() or path.is_symlink())
        if was_written[path]:
            path.write_bytes(content)
    is_bundled = exercise.directory.parent == catalog.BUNDLED_DIRECTORY
    default_location = exercise.id if is_bundled else exercise.directory.as_posix()
    update_marker_file(directory, location or default_location)
    return was_written


def update_marker_file(directory: Path, location: str) -> None:
    """Add the exercise `location` to the marker file in `directory`, creating the file if necessary."""
    locations = list(dict.fromkeys([*read_marker_file(directory), location]))
    locations_json = json.dumps(locations, ensure_ascii=False)
    text = f"# Tells `grader check` which exercises this folder is for.\nformat = 1\nexercises = {locations_json}\n"
    replace_file(directory / MARKER_FILE, text.encode())


def build_starter_files(exercise: Exercise) -> dict[str, bytes]:
    """Return the starter notebook and script, if there is one, and the supporting files, by relative path."""
    files = get_student_supporting_files(exercise)
    if exercise.settings.modules:
        files["conftest.py"] = _build_conftest(exercise, files)
    if exercise.has_only_modules:
        return files
    starters = {
        f"{exercise.id}.ipynb": build_starter_notebook(exercise),
        f"{exercise.id}.py": exercise.starter_text.encode(),
    }
    return starters | files


def _build_conftest(exercise: Exercise, files: dict[str, bytes]) -> bytes:
    """Return the top-level conftest.py of the project `files`, extended so that plain `pytest` works there."""
    import_directories = [".", "src"] if any(path.startswith("src/") for path in files) else ["."]
    settings = _CONFTEST_TEMPLATE.format(
        import_directories=json.dumps(import_directories), exercise_directory=json.dumps(f"exercises/{exercise.id}")
    )
    return b"\n\n".join(filter(None, [files.get("conftest.py"), settings.encode()]))


def get_student_supporting_files(exercise: Exercise) -> dict[str, bytes]:
    """Return the files that accompany a student's notebook, with a stub for each module that the student completes."""
    return exercise.supporting_files | get_module_stubs(exercise)


def build_starter_notebook(exercise: Exercise, setup_source: str = generated_cells.SETUP_CELL_SOURCE) -> bytes:
    """Return the starter as an .ipynb file, between a setup cell with `setup_source` and the check cell."""
    import nbformat
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    cells = [
        new_markdown_cell(cell.source, id=cell.id) if cell.is_text else new_code_cell(cell.source, id=cell.id)
        for cell in exercise.starter_cells
    ]
    cells.insert(0, new_code_cell(setup_source, id="grader-set-up"))
    cells.append(new_code_cell(generated_cells.CHECK_CELL_SOURCE, id="grader-check"))
    text: str = nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": KERNEL_SPEC}))
    return text.encode() + b"\n"
