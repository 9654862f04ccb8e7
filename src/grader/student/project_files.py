"""Read a project from a student's disk, given its directory, a ZIP archive of it, or one of its files."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from grader.errors import UnreadableSubmissionError
from grader.exercise.loader import Exercise
from grader.exercise.module_matching import PythonFile, get_project_root
from grader.exercise.modules import (
    attach_files,
    find_submitted_modules,
    get_module_stubs,
    is_module_name,
    remove_handout_files,
)
from grader.exercise.private_directories import is_private_path, remove_private_files
from grader.exercise.submission_selection import assemble_submission
from grader.student.starter_files import MARKER_FILE
from grader.submission.archives import (
    extract_archives,
    is_ignored_path,
    list_directory_entries,
    read_entries,
)
from grader.submission.parser import Submission, read_submitted_file


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and not path.is_dir()


def find_project_directory(exercise: Exercise, path: Path) -> Path:
    """Return the top directory of the project that the directory or file `path` belongs to."""
    directory = path if path.is_dir() else path.parent
    for parent in (directory, *directory.resolve().parents):
        if (parent / MARKER_FILE).is_file():
            # The marker may be a course's, above the projects of several students.
            top_level_paths = [(parent / name.partition("/")[0]).resolve() for name in exercise.supporting_files]
            if parent == directory or any(directory.resolve().is_relative_to(top) for top in top_level_paths):
                return parent
            break
    module_paths = [name for name in exercise.settings.modules if PurePosixPath(name).name == path.name]
    roots = [get_project_root((directory.resolve() / path.name).as_posix(), name) for name in module_paths]
    return Path(min(roots, key=len)) if roots and not path.is_dir() else directory


def load_project(
    exercise: Exercise, path: Path, private_directories: list[Path], extra_files: Mapping[str, bytes]
) -> Submission:
    """Return the submission at `path`: an archive, or a directory or one file of a project without a notebook."""
    if is_archive(path):
        return assemble_submission(exercise, {path.name: read_submitted_file(path), **extra_files})
    directory = find_project_directory(exercise, path)
    if path.is_dir():
        return assemble_submission(exercise, _read_tree(exercise, directory, private_directories) | dict(extra_files))
    name = (path.parent.resolve() / path.name).relative_to(directory.resolve()).as_posix()
    named_files = {name: read_submitted_file(path), **extra_files}
    files = _read_neighbours(exercise, directory, private_directories) | named_files
    submission = assemble_submission(exercise, files, name)
    if (directory / MARKER_FILE).is_file() or any(module.submitted_path == name for module in submission.modules):
        return submission
    return assemble_submission(exercise, named_files)  # raises, rather than grade only the neighbours


def add_project_files(
    exercise: Exercise,
    path: Path,
    submission: Submission,
    private_directories: list[Path],
    extra_files: Mapping[str, bytes],
) -> Submission:
    """Return the notebook or script `submission`, which is at `path`, with the project's files beside it."""
    files = _read_neighbours(exercise, path.parent, private_directories, submission.code) | dict(extra_files)
    files.pop(path.name, None)
    return attach_files(exercise, submission, files, find_submitted_modules(exercise, files))


def has_project_modules(exercise: Exercise, path: Path) -> bool:
    """Return whether the directory, archive or file at `path` has a module that is named after one of `exercise`."""
    with contextlib.suppress(UnreadableSubmissionError):
        if path.is_dir():
            names: Iterable[str] = (entry.path for entry in list_directory_entries(path, [exercise.directory]))
        else:
            names = extract_archives({path.name: read_submitted_file(path)})
        return any(is_module_name(exercise, name) for name in names)
    return False


def list_module_directories(exercise: Exercise, path: Path) -> set[Path]:
    """Return the directories in which a module of the submission at `path` may change."""
    directory = find_project_directory(exercise, path).resolve()
    directories = {directory / parent for name in get_module_stubs(exercise) for parent in PurePosixPath(name).parents}
    if exercise.settings.modules and (path.is_dir() or (directory / MARKER_FILE).is_file()):
        for parent, subdirectory_names, _ in directory.walk():
            subdirectory_names[:] = [name for name in subdirectory_names if not is_ignored_path(name)]
            directories.add(parent)
    return {directory for directory in directories if directory.is_dir()}


def _read_neighbours(
    exercise: Exercise, directory: Path, private_directories: list[Path], code: str = ""
) -> dict[str, bytes]:
    """Return the project's files in `directory`: without a marker file, only those named after its modules."""
    if (directory / MARKER_FILE).is_file():
        return _read_tree(exercise, directory, private_directories, code)
    paths = [directory / name for name in exercise.settings.modules]
    paths += [path for path in directory.iterdir() if is_module_name(exercise, path.name)]
    return {
        path.relative_to(directory).as_posix(): read_submitted_file(path)
        for path in paths
        if path.is_file() and not path.is_symlink() and not is_private_path(path, private_directories, directory)
    }


def _read_tree(
    exercise: Exercise, directory: Path, private_directories: list[Path], code: str = ""
) -> dict[str, bytes]:
    """Return the Python files under `directory`, and the other files that they or `code` name.

    The rest, such as downloaded data and saved models, could exceed the limit on a submission's size.
    """
    mount_points = [path for path in directory.iterdir() if path.is_mount()]  # such as Google Drive, in Colab
    entries = list_directory_entries(directory, [exercise.directory, *private_directories, *mount_points])
    entries_by_path = {entry.path: entry for entry in entries if not entry.skip_reason}
    public_paths = remove_handout_files(remove_private_files(dict.fromkeys(entries_by_path, b"")))
    files = read_entries({path: entries_by_path[path] for path in public_paths if PythonFile(path, b"").stem})
    all_code = b"\n".join([code.encode(), *files.values()])
    other_paths = public_paths.keys() - files.keys() - exercise.supporting_files.keys()
    named_paths = [path for path in sorted(other_paths) if PurePosixPath(path).name.encode() in all_code]
    return files | read_entries({path: entries_by_path[path] for path in named_paths})
