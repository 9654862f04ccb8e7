"""Scaffold a small exercise that already verifies."""

import re
from pathlib import Path

from grader.authoring.build.command import build_exercise
from grader.authoring.compiled_files import write_compiled_files
from grader.authoring.notebook import parser
from grader.authoring.project.source import PROJECT_DIRECTORY
from grader.errors import UsageError
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles
from grader.file_io import replace_file
from grader.student.starter_files import KERNEL_SPEC

_SCAFFOLD_DIRECTORY = Path(__file__).with_name("scaffold")
_PUBLIC_FILE_NAMES = ("exercise.toml", "starter.py", "checks.py")
_PRIVATE_FILE_NAMES = ("solution.py", "mistakes.toml")
_PROJECT_FILE_NAMES = ("project/scaling.py", "project/tests/test_scaling.py", "project.toml")


def scaffold_exercise(exercise_id: str, course_directory: Path, as_files: bool, as_project: bool = False) -> list[Path]:
    """Create and build a sample exercise, by default as one notebook. Return the paths of the files to edit."""
    validate_new_exercise_id(exercise_id, course_directory)
    public_directory = course_directory / "exercises" / exercise_id
    private_directory = course_directory / "solutions" / exercise_id
    if as_files:
        paths = [public_directory / name for name in _PUBLIC_FILE_NAMES]
        paths += [private_directory / name for name in _PRIVATE_FILE_NAMES]
        for path in paths:
            replace_file(path, (_SCAFFOLD_DIRECTORY / path.name).read_bytes())
    elif as_project:
        paths = [private_directory / name for name in _PROJECT_FILE_NAMES]
        for name, path in zip(_PROJECT_FILE_NAMES, paths, strict=True):
            replace_file(path, (_SCAFFOLD_DIRECTORY / name).read_bytes())
        write_compiled_files(private_directory / PROJECT_DIRECTORY, public_directory)
    else:
        import nbformat

        notebook_path = private_directory / parser.NOTEBOOK_FILE_NAMES[0]
        notebook = parser.load_notebook_node(_SCAFFOLD_DIRECTORY / "notebook.py")
        notebook.metadata = {"kernelspec": KERNEL_SPEC}
        replace_file(notebook_path, nbformat.writes(notebook).encode() + b"\n")
        write_compiled_files(notebook_path, public_directory)
        paths = [notebook_path]
    build_exercise(PrivateFiles(load_exercise(public_directory), private_directory.resolve()))
    return paths


def validate_new_exercise_id(exercise_id: str, course_directory: Path) -> None:
    """Raise UsageError if `exercise_id` is invalid, or is already in use in `course_directory`."""
    if not re.fullmatch(r"\w[\w-]{0,63}", exercise_id):
        raise UsageError(
            f"{exercise_id!r} is not a valid exercise id. Use letters, digits, - and _, as in linear-regression."
        )
    for parent_name in ("exercises", "solutions"):
        if (directory := course_directory / parent_name / exercise_id).exists():
            raise UsageError(f"{directory} exists already, and was left as it is.")
