"""Read the files from which a project is compiled."""

import os
from dataclasses import dataclass
from pathlib import Path

from grader.authoring.notebook_names import NOTEBOOK_FILE_NAMES
from grader.authoring.project.settings import SETTINGS_FILE, ProjectSettings, read_project_settings
from grader.errors import ExerciseError

PROJECT_DIRECTORY, STARTER_DIRECTORY = "project", "starter"
_IGNORED_DIRECTORY_NAMES = {"__pycache__", "__MACOSX", "node_modules", "htmlcov"}
_IGNORED_SUFFIXES = (".pyc", ".egg-info", ".dist-info")
_IGNORED_DIRECTORY_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")  # of an environment or a cache


@dataclass(frozen=True)
class ProjectSource:
    """An author's project, with the contents of each file by its relative POSIX path."""

    directory: Path  # solutions/<id>
    settings: ProjectSettings
    solution_files: dict[str, bytes]  # from project/
    starter_files: dict[str, bytes] | None  # None if there is no starter/

    def format_path(self, path: str) -> str:
        """Return the location of the project's file `path`, for an error message."""
        return str(self.directory / (PROJECT_DIRECTORY if path in self.solution_files else STARTER_DIRECTORY) / path)


def has_project(private_directory: Path) -> bool:
    """Return whether `private_directory` has a project. Beside a notebook, project/ is data without project.toml."""
    has_notebook = any((private_directory / name).is_file() for name in NOTEBOOK_FILE_NAMES)
    if has_notebook and not (private_directory / SETTINGS_FILE).is_file():
        return False
    return any((private_directory / PROJECT_DIRECTORY).rglob("*.py"))


def load_project_source(private_directory: Path) -> ProjectSource:
    starter_directory = private_directory / STARTER_DIRECTORY
    return ProjectSource(
        private_directory,
        read_project_settings(private_directory),
        read_project_files(private_directory / PROJECT_DIRECTORY),
        read_project_files(starter_directory) if starter_directory.is_dir() else None,
    )


def read_source_inputs(private_directory: Path) -> dict[str, bytes]:
    """Return every file that compiling the project reads, by its path relative to `private_directory`."""
    files = {
        f"{name}/{path}": content
        for name in (PROJECT_DIRECTORY, STARTER_DIRECTORY)
        for path, content in read_project_files(private_directory / name).items()
    }
    settings_path = private_directory / SETTINGS_FILE
    return files | {SETTINGS_FILE: settings_path.read_bytes() if settings_path.is_file() else b""}


def read_project_files(directory: Path, excluded_directories: tuple[Path, ...] = ()) -> dict[str, bytes]:
    """Return the files under `directory`, except dotfiles, caches, virtual environments and `excluded_directories`."""
    files = {}
    for parent, directory_names, file_names in os.walk(directory):
        directory_names[:] = [
            name
            for name in directory_names
            if not _is_ignored(Path(parent, name)) and Path(parent, name).resolve() not in excluded_directories
        ]
        for path in (Path(parent, name) for name in file_names):
            if path.is_file() and not _is_ignored(path):
                files[path.relative_to(directory).as_posix()] = _read_file(path)
    return dict(sorted(files.items()))


def _is_ignored(path: Path) -> bool:
    if path.name.startswith(".") or path.name.endswith(_IGNORED_SUFFIXES) or path.name in _IGNORED_DIRECTORY_NAMES:
        return True
    return any(os.path.exists(path / marker) for marker in _IGNORED_DIRECTORY_MARKERS)


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}.") from error
