"""Complete an upload from the student's earlier attempts, on an LMS where each attempt holds only its own files."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from grader.errors import UnreadableSubmissionError
from grader.exercise.loader import Exercise
from grader.exercise.modules import find_submitted_modules, get_module_stubs, remove_handout_files
from grader.exercise.private_directories import remove_private_files
from grader.exercise.submission_selection import is_submission_candidate
from grader.lms.base import Upload
from grader.submission.archives import FileEntry, extract_archives, read_entries

_PROGRAM = ""  # stands for the notebook or script among the paths of modules


def add_earlier_files(upload: Upload, exercise: Exercise) -> set[str]:
    """Add the files of earlier attempts that `upload` lacks, since the latest may be only a forgotten helper.

    An earlier version of the notebook or of a module is added only if `upload` has none. Return the paths in the
    download of the entries that were used.
    """
    if not upload.earlier_files:
        return set()
    latest_files = dict(_iter_members(exercise, list(upload.files.items())))
    present_parts = {part for name, entry in latest_files.items() for part in _identify_parts(exercise, name, entry)}
    # An earlier file with the name of a file in the latest archive is superseded too, whatever its directory.
    archived_names = {PurePosixPath(name).name for name in latest_files.keys() - upload.files.keys()}
    used_paths = set()
    for name, entry in _iter_members(exercise, upload.earlier_files):
        parts = _identify_parts(exercise, name, entry)
        is_superseded = bool(parts & present_parts) if parts else PurePosixPath(name).name in archived_names
        if name not in upload.files and not is_superseded:
            upload.files[name] = entry
            present_parts |= parts
            used_paths.add(entry.path)
    return used_paths


def _iter_members(exercise: Exercise, files: list[tuple[str, FileEntry]]) -> Iterator[tuple[str, FileEntry]]:
    """Yield `files`. If `exercise` has modules, which a later attempt may replace singly, unpack each ZIP archive."""
    for name, entry in files:
        members = {}
        if name.lower().endswith(".zip") and get_module_stubs(exercise):
            with contextlib.suppress(UnreadableSubmissionError):
                members = remove_handout_files(remove_private_files(extract_archives(read_entries({name: entry}))))
        members.pop(name, None)
        if not members:
            yield name, entry
        for member_name, content in members.items():
            yield member_name, FileEntry(entry.path, len(content), partial(bytes, content))


def _identify_parts(exercise: Exercise, name: str, entry: FileEntry) -> set[str]:
    """Return the path of the module that the file `name` is a version of, or `_PROGRAM`, or nothing for a helper."""
    try:
        files = read_entries({name: entry})
        if module_paths := set(find_submitted_modules(exercise, files)):
            return module_paths
        return {_PROGRAM} if is_submission_candidate(exercise, name, files[name]) else set()
    except UnreadableSubmissionError:
        return {_PROGRAM}
