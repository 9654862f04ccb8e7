"""Move a run's outputs into place once all are complete, overwriting only files that an earlier run wrote."""

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grader.course.marks_csv import importer, reader
from grader.course.storage.database import Store
from grader.course.storage.migrations import WILDCARD_DIGEST
from grader.errors import UsageError
from grader.file_io import iter_numbered_paths
from grader.report.output_paths import is_generated_report

_CSV_HEADERS = {"grades.csv": b"student_id,name,status,score,max_score,", "files.csv": b"entry,student_id,use"}


@contextmanager
def stage_outputs(store: Store, imported_csv_content: bytes | None, backup_paths: list[Path]) -> Iterator[Path]:
    """Yield a staging directory, and move its files to the output directory on success.

    A user's file at an output's path is renamed, and its new path is appended to `backup_paths`. marks.csv is replaced
    only if it is missing or still equals `imported_csv_content`.
    """
    output_directory = store.directory
    if stale_directory_name := store.get_metadata("staging"):
        shutil.rmtree(output_directory / stale_directory_name, ignore_errors=True)
    staging_directory = output_directory / f".partial-{secrets.token_hex(8)}"
    store.set_metadata("staging", staging_directory.name)
    try:
        (staging_directory / "feedback").mkdir(parents=True)
        yield staging_directory
        backup_paths += _commit_outputs(staging_directory, output_directory, store, imported_csv_content)
    except PermissionError as error:
        raise UsageError(f"{error.filename2 or error.filename} cannot be replaced. Is it open in Excel?") from error
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _commit_outputs(
    staging_directory: Path, output_directory: Path, store: Store, imported_csv_content: bytes | None
) -> list[Path]:
    """Move the staged files into place, delete obsolete outputs, and return the paths of the backups.

    Files are renamed one at a time, so that a kill leaves each one complete, and the user's own files in place.
    """
    new_digests = {
        path.relative_to(staging_directory).as_posix(): _hash_content(path.read_bytes())
        for path in staging_directory.rglob("*")
        if path.is_file()
    }
    previous_digests = store.load_output_digests()
    known_digests = previous_digests | set(new_digests.items())
    store.save_output_digests(known_digests)
    (output_directory / "feedback").mkdir(exist_ok=True)
    has_digests = any(digest != WILDCARD_DIGEST for _, digest in previous_digests)
    backup_paths = []
    # Top-level files come first, because Excel may have locked one.
    for name in sorted(new_digests, key=lambda name: ("/" in name, name)):
        path = output_directory / name
        if name == reader.MARKS_CSV_NAME:
            if importer.read_bytes_or_none(path) not in (imported_csv_content, None):
                continue  # The file has edits that are not imported yet. Keep it for the next run.
        elif os.path.lexists(path) and not _is_generated_file(path, name, known_digests, has_digests):
            candidates = iter_numbered_paths(path.with_stem(f"{path.stem}-yours"))
            backup_path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
            backup_paths.append(path.rename(backup_path))
        path.parent.mkdir(exist_ok=True)
        (staging_directory / name).replace(path)
    for name in {name for name, _ in previous_digests} - new_digests.keys():
        if _is_generated_file(output_directory / name, name, known_digests, has_digests):
            (output_directory / name).unlink()
    with suppress(OSError):
        (output_directory / "upload").rmdir()  # succeeds only if the directory is empty
    store.save_output_digests(set(new_digests.items()))
    return backup_paths


def _is_generated_file(path: Path, name: str, output_digests: set[tuple[str, str]], has_digests: bool) -> bool:
    """Return whether `path`, the output called `name`, is unchanged since a run wrote it."""
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    if (name, _hash_content(content)) in output_digests or (name, WILDCARD_DIGEST) in output_digests:
        return True
    if has_digests:
        return False
    # The store is from version 1, or was lost, so recognize the file by its content.
    if name in _CSV_HEADERS:
        return content.removeprefix(b"\xef\xbb\xbf").startswith(_CSV_HEADERS[name])
    return is_generated_report(content)


def _hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def iter_report_paths(student_ids: list[str]) -> Iterator[str]:
    """Yield a feedback path for each id that is safe in file names and links, and unique ignoring case."""
    used_names = set()
    for student_id in student_ids:
        name = re.sub(r"[^\w.@-]+", "_", student_id).strip(".")[:60]
        if (
            name != student_id
            or name.casefold() in used_names
            or re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", name)
        ):
            name += "-" + hashlib.sha256(student_id.encode()).hexdigest()[:8]
        used_names.add(name.casefold())
        yield f"feedback/{name}.html"
