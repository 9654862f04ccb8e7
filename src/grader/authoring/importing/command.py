"""Implement `grader import`: build an exercise from an nbgrader or Otter notebook, and report on its tests."""

import re
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from grader.authoring.importing import from_nbgrader, from_otter
from grader.authoring.importing.draft import Draft
from grader.authoring.importing.draft_builder import build_draft
from grader.authoring.importing.outside_files import find_outside_files
from grader.authoring.notebook import parser, referenced_files
from grader.authoring.notebook.compile import RESERVED_FILE_NAMES
from grader.authoring.scaffolding import validate_new_exercise_id
from grader.errors import ExerciseError, UsageError
from grader.exercise import regions
from grader.exercise.markers import RegionError
from grader.file_io import replace_file

_EXCLUDED_DIRECTORY_NAMES = {
    "release",
    "submitted",
    "autograded",
    "feedback",
    "downloaded",
    "dist",
    "exercises",
    "solutions",
}


def find_source_notebooks(directory: Path) -> dict[str, Path]:
    """Return the nbgrader and Otter source notebooks under `directory`, by the exercise id that each will get."""
    notebook_paths = []
    for path in sorted(directory.rglob("*.ipynb")):
        parent_names = path.relative_to(directory).parts[:-1]
        if not any(part in _EXCLUDED_DIRECTORY_NAMES or part.startswith(".") for part in parent_names):
            try:
                notebook = parser.load_notebook_node(path)
            except ExerciseError:  # `import_notebook` will report the error
                notebook_paths.append(path)
                continue
            if from_otter.is_otter_notebook(notebook) or from_nbgrader.is_nbgrader_notebook(notebook):
                notebook_paths.append(path)
    stems = [path.stem for path in notebook_paths]
    names = [path.stem if stems.count(path.stem) == 1 else f"{path.parent.name}-{path.stem}" for path in notebook_paths]
    return {make_exercise_id(name): path for name, path in zip(names, notebook_paths, strict=True)}


def make_exercise_id(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:64] or "exercise"


def import_notebook(path: Path, exercise_id: str, course_directory: Path) -> Iterator[str]:
    """Import the notebook at `path` as `exercise_id`, and yield the lines of the report as they become available.

    If the import or the build fails, remove the exercise's directories.
    """
    try:
        draft = _translate_notebook(parser.load_notebook_node(path), path)
    except ExerciseError as error:  # `path` is a command-line argument, and not yet an exercise
        raise UsageError(str(error)) from error
    validate_new_exercise_id(exercise_id, course_directory)
    public_directory = course_directory / "exercises" / exercise_id
    private_directory = course_directory / "solutions" / exercise_id
    try:
        _copy_referenced_files(draft, path.parent, private_directory)
        yield from draft.notes
        yield from build_draft(draft, public_directory, private_directory)
    except BaseException:
        for directory in (public_directory, private_directory):
            shutil.rmtree(directory, ignore_errors=True)
        raise


def _translate_notebook(notebook: Any, path: Path) -> Draft:
    language = notebook.metadata.get("kernelspec", {}).get("language", "python")
    if not language.lower().startswith("python"):
        raise UsageError(f"{path} is in {language}, and only Python can be graded.")
    try:
        if from_otter.is_otter_notebook(notebook):
            draft = from_otter.translate_otter_notebook(notebook, path.parent)
        elif from_nbgrader.is_nbgrader_notebook(notebook) and not from_nbgrader.is_student_copy(notebook):
            draft = from_nbgrader.translate_nbgrader_notebook(notebook)
        else:
            raise UsageError(
                f"{path} is neither an nbgrader source notebook nor an Otter master notebook with raw "
                "`# BEGIN QUESTION` cells. Import the notebook that contains the solutions, not a handout."
            )
    except (RegionError, ExerciseError) as error:
        raise UsageError(f"{path}: {error}") from error
    if not any(cell.kind in ("test", "manual") for cell in draft.cells):
        raise UsageError(f"{path} has no tests and no questions with points, so there is nothing to grade.")
    draft.assign_manual_titles()
    draft.settings |= {"secret_variant": False, "libraries": _find_imported_libraries(draft)}
    return draft


def _find_imported_libraries(draft: Draft) -> list[str]:
    """Return the installed distributions that `draft` imports. A missing one is reported when its cell fails."""
    code = "\n".join(cell.body for cell in draft.cells if cell.kind != "text")
    modules = set(re.findall(r"^[ \t]*(?:import|from)[ \t]+(\w+)", code, re.MULTILINE)) - sys.stdlib_module_names
    distributions_by_module = metadata.packages_distributions()
    modules -= {"otter", "nose", "nbgrader"}
    return sorted({name for module in modules for name in distributions_by_module.get(module, ())[:1]})


def _copy_referenced_files(draft: Draft, source_directory: Path, private_directory: Path) -> None:
    code_sources = [cell.body for cell in draft.cells if cell.kind != "text"]
    markdown_sources = [cell.body for cell in draft.cells if cell.kind == "text"]
    names = referenced_files.find_files_used_by_code(code_sources, source_directory, ())
    names |= referenced_files.find_linked_files(markdown_sources, source_directory, ())
    names |= referenced_files.resolve_file_patterns(draft.settings.get("files", []), source_directory, ())
    names -= referenced_files.resolve_file_patterns(draft.student_outputs, source_directory, ())
    files = _list_outside_files(draft, source_directory) | {name: source_directory / name for name in names}
    for name, path in sorted(files.items()):
        if name.partition("/")[0] in RESERVED_FILE_NAMES:
            draft.notes.append(f"{name} was left out, since an exercise has a file of its own by that name. Rename it.")
        else:
            replace_file(private_directory / name, path.read_bytes())


def _list_outside_files(draft: Draft, source_directory: Path) -> dict[str, Path]:
    """Return the files outside `source_directory` that students' own code reads, and add them to the settings."""
    student_sources = [
        regions.replace_solutions_with_stubs(regions.remove_regions(cell.body, "HIDDEN TESTS"), ())
        for cell in draft.cells
        if cell.kind in ("code", "test")
    ]
    if files := find_outside_files(student_sources, source_directory):
        draft.settings["files"] = [*draft.settings.get("files", []), *sorted(files)]
        directories = sorted({PurePosixPath(name).parts[0] for name in files})
        draft.notes.append(f"Copied from outside the notebook's directory, for students too: {', '.join(directories)}.")
    return files
