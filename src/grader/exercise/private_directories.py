"""Detect an exercise's private directory, so that its files are never treated as part of a submission."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from grader.exercise.generator import GENERATOR_FILE
from grader.exercise.loader import Exercise
from grader.exercise.private_files import KEY_FILE, SECRET_VARIANTS_FILE, get_default_private_directory

# solution.py is not listed, because a student may give that name to a submission.
PRIVATE_FILE_NAMES = (
    "hidden.toml",
    "hidden_checks.py",
    "mistakes.toml",
    "compiled.json",
    GENERATOR_FILE,
    KEY_FILE,
    SECRET_VARIANTS_FILE,
)


def find_private_directories(exercise: Exercise, solutions_directory: Path | None) -> list[Path]:
    """Return the directories known to hold the private files of `exercise` or of a sibling exercise."""
    default_directory = get_default_private_directory(exercise)
    directories = [default_directory.parent if default_directory.is_dir() else default_directory]
    if solutions_directory:
        directories += [solutions_directory, solutions_directory / exercise.id]
    for parent in directories[:]:
        directories += [path.parent for path in parent.glob("*/solution.py")]
    return [directory.resolve() for directory in directories]


def is_private_path(path: Path, private_directories: list[Path], working_directory: Path) -> bool:
    """Return whether `path`, with symlinks resolved, is a private file.

    It is if its parent or grandparent directory has one of PRIVATE_FILE_NAMES, or if it is in one of
    `private_directories`. A private directory that contains `working_directory` is ignored, because it would match
    every file of the student's.
    """
    path, working_directory = path.resolve(), working_directory.resolve()
    if any(
        path.is_relative_to(directory) and not working_directory.is_relative_to(directory)
        for directory in private_directories
    ):
        return True
    return any(os.path.exists(directory / name) for directory in path.parents[:2] for name in PRIVATE_FILE_NAMES)


def remove_private_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` without each subdirectory that has one of PRIVATE_FILE_NAMES, and the archive it came from."""
    private_names = [name for name in files if PurePosixPath(name).name in PRIVATE_FILE_NAMES]
    private_directories = {name.rpartition("/")[0] for name in private_names} - {""}
    prefixes = tuple(f"{directory}/" for directory in private_directories)
    archives = [name for name in files if name.lower().endswith(".zip")]
    private_archives = {name for name in archives if _contains_private_directory(name, prefixes)}
    return {
        name: content
        for name, content in files.items()
        if not name.startswith(prefixes) and name not in private_archives
    }


def _contains_private_directory(archive_name: str, private_prefixes: tuple[str, ...]) -> bool:
    return any(prefix.startswith(f"{archive_name[:-4]}/") for prefix in private_prefixes)
