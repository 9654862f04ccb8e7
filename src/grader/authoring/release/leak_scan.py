"""Scan the files that `release` is about to write for students for private content."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from grader.authoring.notebook.parser import NOTEBOOK_FILE_NAMES
from grader.errors import ExerciseError
from grader.exercise.markers import REGION_NAMES
from grader.exercise.private_directories import PRIVATE_FILE_NAMES
from grader.exercise.private_files import SOLUTION_FILES_DIRECTORY, PrivateFiles
from grader.exercise.source_files import read_directory_files

_MARKER = re.compile(rf"(?:BEGIN|END) (?:{'|'.join(REGION_NAMES)})|# ?SOLUTION".encode())
_TEXT_SUFFIXES = (".py", ".ipynb", ".md", ".txt", ".html", ".toml", ".json", ".tex", ".rst", ".yaml", ".yml")
_MAX_ARCHIVE_DEPTH = 3
_MIN_COMPARED_SIZE = 8  # bytes. A shorter file may well equal a private one by chance


def validate_no_private_content(files: Mapping[str, bytes], private: PrivateFiles | None) -> None:
    """Raise ExerciseError if `files`, by path, hold a marked region or a private file. ZIP archives are opened.

    Without `private`, a private file is recognised only by its name.
    """
    private_paths = _index_private_contents(private) if private else {}
    for path, content in _expand_archives(files):
        if reason := _find_leak(path, content, private_paths):
            raise ExerciseError(f"Nothing was released, because students would get {path}, which {reason}.")


def _find_leak(path: str, content: bytes, private_paths: Mapping[bytes, str]) -> str:
    """Return why the file at `path` is private, or an empty string if it is not."""
    if PurePosixPath(path).name in PRIVATE_FILE_NAMES:
        return "has the name of a private file. Move it out of the exercise"
    if private_path := private_paths.get(_normalize_content(content)):
        return f"is a copy of the private file {private_path}. Delete the copy, or stop using it in public code"
    if path.lower().endswith(_TEXT_SUFFIXES) and (marker := _MARKER.search(content)):
        line_number = content.count(b"\n", 0, marker.start()) + 1
        return f"has `{marker[0].decode()}` at line {line_number}. Remove what that marks, and run `grader build`"
    return ""


def _index_private_contents(private: PrivateFiles) -> dict[bytes, str]:
    """Return the path of each private file, by its normalized content."""
    directory = private.directory
    paths = [directory / name for name in (*NOTEBOOK_FILE_NAMES, *PRIVATE_FILE_NAMES, "solution.py", "marking.toml")]
    contents = {path: path.read_bytes() for path in (*paths, *directory.glob("right/*.py")) if path.is_file()}
    for name in ("assets", SOLUTION_FILES_DIRECTORY):
        contents |= {
            directory / name / path: content for path, content in read_directory_files(directory / name).items()
        }
    base_files = private.exercise.datasets[0].files
    for name in (variant.data for variant in private.variants if variant.data):
        variant_files = read_directory_files(directory / name).items()
        contents |= {directory / name / path: data for path, data in variant_files if data != base_files.get(path)}
    return {
        _normalize_content(content): str(path)
        for path, content in contents.items()
        if len(content) >= _MIN_COMPARED_SIZE
    }


def _normalize_content(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").strip()


def _expand_archives(files: Mapping[str, bytes], depth: int = 0) -> Iterator[tuple[str, bytes]]:
    for path, content in files.items():
        yield path, content
        if path.lower().endswith(".zip") and depth < _MAX_ARCHIVE_DEPTH:
            yield from _expand_archives(_read_members(path, content), depth + 1)


def _read_members(path: str, content: bytes) -> dict[str, bytes]:
    """Return the members of the archive `content` that are not the grader's own code, by their paths under `path`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            names = [name for name in archive.namelist() if not name.startswith("grader/")]
            return {f"{path}/{name}": archive.read(name) for name in names}
    except (zipfile.BadZipFile, RuntimeError, NotImplementedError):
        # The archive is damaged or encrypted, so students cannot read it either.
        return {}
