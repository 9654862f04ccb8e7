"""Find the notebook or the project that an exercise is compiled from, and detect an edit since `build`."""

from pathlib import Path

from grader.authoring.notebook.parser import find_author_notebook
from grader.authoring.project.source import PROJECT_DIRECTORY, has_project
from grader.errors import ExerciseError


def find_source_path(private_directory: Path) -> Path | None:
    """Return the author's notebook, or else the project directory, or None if the exercise is written as files."""
    project_path = private_directory / PROJECT_DIRECTORY if has_project(private_directory) else None
    return find_author_notebook(private_directory) or project_path


def find_changed_source(private_directory: Path) -> Path | None:
    """Return the notebook or the project directory in `private_directory` that has changed since `build`, if any."""
    if not (source_path := find_source_path(private_directory)):
        return None
    from grader.authoring import compiled_files  # imported lazily, since it is slow

    if compiled_files.is_project_stale(private_directory):
        return private_directory / PROJECT_DIRECTORY
    return source_path if source_path.is_file() and compiled_files.is_notebook_stale(source_path) else None


def validate_source_is_built(private_directory: Path) -> None:
    """Raise ExerciseError if the notebook or the project in `private_directory` has changed since `build`."""
    if changed_path := find_changed_source(private_directory):
        raise ExerciseError(f"{changed_path} has changed since it was built. Run `grader build`.")
