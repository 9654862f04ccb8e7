"""Keep public and private releases out of each other's directories."""

from pathlib import Path

from grader.errors import UsageError
from grader.exercise.private_directories import PRIVATE_FILE_NAMES
from grader.student.starter_files import MARKER_FILE

SOLUTIONS_SUFFIX = "-solutions"  # of a solution notebook's stem, or of a solved project's directory
_PRIVATE_RELEASE_SUFFIXES = ("-autograder.zip", f"{SOLUTIONS_SUFFIX}.ipynb", SOLUTIONS_SUFFIX)


def validate_public_directory(directory: Path) -> None:
    """Raise UsageError if `directory`, which is to be published, holds a private file at any depth."""
    for parent, directory_names, file_names in directory.walk():
        for name in (*file_names, *directory_names):
            if name in PRIVATE_FILE_NAMES or name.endswith(_PRIVATE_RELEASE_SUFFIXES):
                raise UsageError(
                    f"{parent / name} is private, and students get all of {directory}. "
                    "Move it, or choose another --out."
                )


def validate_private_directory(directory: Path) -> None:
    """Raise UsageError if `directory` is, or lies inside, a handout or a lesson page."""
    resolved = directory.resolve()
    for candidate in (resolved, *resolved.parents):
        # A course's own directory has the marker too, once its author has run `grader start` there.
        is_handout = (candidate / MARKER_FILE).is_file() and (
            candidate == resolved or not _is_course_directory(candidate)
        )
        if is_handout or (candidate / "lesson.zip").is_file():
            raise UsageError(f"{candidate} holds a handout or a lesson page, which students get. Choose another --out.")


def _is_course_directory(directory: Path) -> bool:
    return (directory / "solutions").is_dir() or not (directory / "exercises").is_dir()
