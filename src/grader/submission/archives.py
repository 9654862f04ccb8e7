"""List and read the files in a directory or ZIP archive. Archives are extracted in memory, never to disk."""

import contextlib
import io
import os
import re
import stat
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from grader.errors import UnreadableSubmissionError
from grader.result import replace_surrogates
from grader.submission.parser import MAX_FILE_BYTES, read_submitted_file

MAX_STUDENT_BYTES = MAX_FILE_BYTES
MAX_STUDENT_FILES = 2_000
MAX_ENTRIES = 500_000
_MAX_NESTING_DEPTH = 3
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_IGNORED_NAMES = {"__macosx", "__pycache__", "venv", "site-packages", "node_modules", "thumbs.db", "desktop.ini"}
_ENVIRONMENT_MARKER = re.compile(r"(?:^|(?<=/))(?:pyvenv\.cfg|conda-meta/history)$")
_ENVIRONMENT_DIRECTORIES = ("bin", "etc", "include", "lib", "lib64", "library", "scripts", "share", "conda-meta")


@dataclass(frozen=True)
class FileEntry:
    """A file in a directory or archive, whose content is read on demand."""

    path: str  # relative, with "/" as the separator
    size: int
    read_content: Callable[[], bytes]
    skip_reason: str = ""  # why the file must not be used, or empty


def is_ignored_path(path: str) -> bool:
    """Return whether `path` is or lies in a hidden file, an editor's backup, a cache or an archiver's metadata."""
    parts = path.lower().split("/")
    if any(part in _IGNORED_NAMES or part.startswith(".") for part in parts):
        return True
    return parts[-1].startswith("~$") or parts[-1].endswith("~")


def repair_zip_name(name: str) -> str:
    """Return the ZIP member `name` decoded as UTF-8 if possible, and normalized to NFC.

    macOS writes UTF-8 names without setting the UTF-8 flag, so zipfile decodes them as code page 437.
    """
    with contextlib.suppress(UnicodeError):
        name = name.encode("cp437").decode("utf-8")
    return _normalize_unicode(name)


def _normalize_unicode(name: str) -> str:
    """Return `name` in NFC, which imports, gradebooks and keyboards use. macOS stores names decomposed."""
    return unicodedata.normalize("NFC", name)


def list_directory_entries(directory: Path, excluded_paths: Iterable[Path] = ()) -> list[FileEntry]:
    """List the files under `directory` recursively, sorted by path. An empty top-level directory gets an entry too.

    Symbolic links are never followed: a student's link could point at the solutions or at another submission.
    """
    excluded_real_paths = {os.path.realpath(path) for path in excluded_paths}
    entries = []
    pending_directories = [(os.path.realpath(directory), "")]
    while pending_directories:
        parent, prefix = pending_directories.pop()
        if prefix.count("/") == 1 and not os.listdir(parent):
            entries.append(FileEntry(prefix, 0, bytes, "an empty folder"))
        with os.scandir(parent) as listing:
            for directory_entry in listing:
                path = prefix + _normalize_unicode(replace_surrogates(directory_entry.name))
                if directory_entry.path in excluded_real_paths:
                    continue
                if directory_entry.is_dir(follow_symlinks=False) and not is_ignored_path(f"{path}/x"):
                    pending_directories.append((directory_entry.path, f"{path}/"))
                else:
                    entries.append(_make_file_entry(directory_entry, path))
        _validate_entry_count(len(entries) + len(pending_directories), str(directory))
    return _skip_environments(sorted(entries, key=lambda entry: entry.path))


def _skip_environments(entries: list[FileEntry]) -> list[FileEntry]:
    """Return `entries` with the contents of each virtual or conda environment skipped, whatever its name."""
    roots = [entry.path[: match.start()] for entry in entries if (match := _ENVIRONMENT_MARKER.search(entry.path))]
    # Only its usual subdirectories count, because `python -m venv .` makes one of the project's own directory.
    prefixes = {f"{root.lower()}{name}/" for root in roots for name in _ENVIRONMENT_DIRECTORIES}

    def is_in_environment(path: str) -> bool:
        return any(path[: match.end()] in prefixes for match in re.finditer("/", path))

    if not prefixes:
        return entries
    return [
        replace(entry, skip_reason="clutter") if is_in_environment(entry.path.lower()) else entry for entry in entries
    ]


def _make_file_entry(directory_entry: os.DirEntry[str], path: str) -> FileEntry:
    if is_ignored_path(path) or directory_entry.is_dir(follow_symlinks=False):
        skip_reason = "clutter"
    else:
        skip_reason = "" if directory_entry.is_file(follow_symlinks=False) else "a link or a special file"
    size = directory_entry.stat(follow_symlinks=False).st_size
    return FileEntry(path, size, partial(read_submitted_file, Path(directory_entry.path)), skip_reason)


def list_archive_entries(file: Path | io.BytesIO, name: str) -> list[FileEntry]:
    """List the files in the ZIP archive `file`, sorted by path. `name` identifies the archive in error messages."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
        raise UnreadableSubmissionError(f"{name} is not a ZIP archive, or it is cut off.") from error
    _validate_entry_count(len(archive.infolist()), name)
    entries = []
    for member in archive.infolist():
        is_utf8 = member.flag_bits & _UTF8_FLAG
        filename = _normalize_unicode(member.filename) if is_utf8 else repair_zip_name(member.filename)
        parts = [part for part in filename.replace("\\", "/").split("/") if part not in ("", ".")]
        if member.filename.endswith(("/", "\\")) or not parts:
            continue
        path = "/".join(parts)
        if ".." in parts or ":" in parts[0][:2] or len(parts) > 30 or any(len(part.encode()) > 255 for part in parts):
            skip_reason = "an unsafe path"
        elif stat.S_ISLNK(member.external_attr >> 16):
            skip_reason = "a link or a special file"
        else:
            skip_reason = "clutter" if is_ignored_path(path) else ""
        entries.append(FileEntry(path, member.file_size, partial(_read_member, archive, member), skip_reason))
    return _skip_environments(sorted(entries, key=lambda entry: entry.path))


def read_entries(entries: Mapping[str, FileEntry], used_bytes: int = 0) -> dict[str, bytes]:
    """Return the contents of one student's `entries`.

    Raise UnreadableSubmissionError, before reading any, if their count or their size plus `used_bytes` exceeds a limit.
    """
    total_bytes = used_bytes + sum(entry.size for entry in entries.values())
    if len(entries) > MAX_STUDENT_FILES or total_bytes > MAX_STUDENT_BYTES:
        raise UnreadableSubmissionError(
            f"The files handed in are over the limit of {MAX_STUDENT_FILES:,} files or {MAX_STUDENT_BYTES >> 20} MB, "
            "unpacked. Hand in only the notebook or script, and what it needs."
        )
    return {name: entry.read_content() for name, entry in entries.items()}


def extract_archives(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` plus the contents of each ZIP archive among them, under the archive's name without ".zip"."""
    files = dict(files)
    extracted_names = set()
    for _ in range(_MAX_NESTING_DEPTH):
        for name in [name for name in files if name.lower().endswith(".zip") and name not in extracted_names]:
            extracted_names.add(name)
            if files[name].startswith(b"PK"):
                entries = list_archive_entries(io.BytesIO(files[name]), name)
                directory = name[:-4] or "zip"
                entries_by_path = {f"{directory}/{entry.path}": entry for entry in entries if not entry.skip_reason}
                files = read_entries(entries_by_path, used_bytes=sum(map(len, files.values()))) | files
            if len(files) > MAX_STUDENT_FILES:
                raise UnreadableSubmissionError(
                    f"{name} brings the files handed in over the limit of {MAX_STUDENT_FILES:,}."
                )
    return files


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile does not bound the decompressed size for other methods.
            raise NotImplementedError("an unusual compression method")
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    except Exception as error:  # zipfile propagates any exception from its decompressor
        reason = "it needs a password" if member.flag_bits & _ENCRYPTED_FLAG else error
        raise UnreadableSubmissionError(f"{member.filename} cannot be unpacked: {reason}.") from error


def _validate_entry_count(entry_count: int, name: str) -> None:
    if entry_count > MAX_ENTRIES:
        raise UnreadableSubmissionError(f"{name} holds over {MAX_ENTRIES:,} files, which is the limit.")
