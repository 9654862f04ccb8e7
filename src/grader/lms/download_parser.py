"""Detect the layout of a bulk download, and group its entries by student."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from grader.errors import UsageError
from grader.lms import registry
from grader.lms.base import Lms, ParsedEntries, ParsedEntry, Upload
from grader.lms.pull_directory import PULL_MANIFEST_NAME
from grader.submission.archives import FileEntry

EntriesByPath = dict[str, FileEntry]  # the keys may omit directories that enclose every entry


@dataclass(frozen=True)
class Download:
    """A bulk download, grouped by student."""

    lms: Lms
    uploads: list[Upload]
    unused_entries: dict[str, str]  # path -> reason, for entries that are in no student's latest attempt


def parse_download(
    entries: list[FileEntry], roster_ids: Collection[str], is_archive: bool, layout: str | None = None
) -> Download:
    """Group `entries` by student, in the given `layout` or else the first one that fits.

    `roster_ids` holds the gradebook's ids, which resolve paths that can be parsed in more than one way.
    """
    unused_entries = {entry.path: entry.skip_reason for entry in entries if entry.skip_reason}
    views = _build_views([entry for entry in entries if not entry.skip_reason])
    for pull_layout in registry.PULL_LAYOUTS:
        if pull_layout.marker_name in unused_entries:
            manifest_entries = {entry.path: entry for entry in entries if entry.path == PULL_MANIFEST_NAME}
            parsed_entries = pull_layout.parse_entries(views[0] | manifest_entries, roster_ids)
            return _group_by_student(pull_layout, views[0], parsed_entries, unused_entries)
    for view in views:
        for lms in registry.DOWNLOAD_FORMATS:
            parsed_entries = lms.parse_entries(view, roster_ids) if layout in (None, lms.name) else {}
            if not any(parsed_entries.values()):
                continue
            matches_majority = 2 * len(_get_top_level_names(parsed_entries)) >= len(_get_top_level_names(view))
            if layout or (matches_majority and lms.is_plausible_download(parsed_entries)):
                return _group_by_student(lms, view, parsed_entries, unused_entries)
    if layout not in (None, "folder"):
        raise UsageError(f"No file is named as in a {layout} download. Check --layout, or omit it.")
    # The innermost directory holds either all the students, or the files of a single student.
    min_student_count = 2 if is_archive or len(views) > 2 else 3
    is_single_student = len(views) > 1 and not _has_multiple_students(views[-1], min_student_count)
    view = views[-2] if is_single_student else views[-1]
    parsed_entries = registry.PLAIN_DIRECTORY.parse_entries(view, roster_ids)
    return _group_by_student(registry.PLAIN_DIRECTORY, view, parsed_entries, unused_entries)


def _build_views(entries: list[FileEntry]) -> list[EntriesByPath]:
    """Index `entries` by path, then again with each of up to three enclosing directories removed from the paths."""
    views = [{entry.path: entry for entry in entries}]
    if len(views[0]) < len(entries):
        duplicate_path = Counter(entry.path for entry in entries).most_common(1)[0][0]
        raise UsageError(
            f"The archive holds {duplicate_path} twice. Unpack it, keep the right one, and grade the directory."
        )
    while len(views) < 4 and len(_get_top_level_names(views[-1])) == 1 and all("/" in path for path in views[-1]):
        views.append({path.partition("/")[2]: entry for path, entry in views[-1].items()})
    return views


def _get_top_level_names(paths: Collection[str]) -> set[str]:
    return {path.partition("/")[0] for path in paths}


def _has_multiple_students(view: EntriesByPath, min_count: int) -> bool:
    """Guess whether `view` holds a class: `min_count` directories, notebooks or scripts, or many entries overall."""
    suffix_counts = Counter(
        PurePosixPath(name).suffix.lower() if name in view else "directory" for name in _get_top_level_names(view)
    )
    largest_count = max(suffix_counts["directory"], suffix_counts[".ipynb"], suffix_counts[".py"])
    return largest_count >= min_count or suffix_counts.total() > 2 * min_count


def _group_by_student(
    lms: Lms, entries: EntriesByPath, parsed_entries: ParsedEntries, unused_entries: dict[str, str]
) -> Download:
    """Build the `Download`, and add the entries that belong to no upload to `unused_entries`."""
    unused_entries |= {
        entry.path: "matches no student" for path, entry in entries.items() if path not in parsed_entries
    }
    unused_entries |= {
        entries[path].path: "the LMS's own index" for path, owners in parsed_entries.items() if not owners
    }
    by_student: dict[str, list[tuple[ParsedEntry, FileEntry]]] = {}
    for path, owners in parsed_entries.items():
        for parsed in owners:
            by_student.setdefault(parsed.id, []).append((parsed, entries[path]))
    uploads = [_build_upload(lms, pairs, unused_entries) for _, pairs in sorted(by_student.items())]
    return Download(lms, uploads, unused_entries)


def _build_upload(lms: Lms, pairs: list[tuple[ParsedEntry, FileEntry]], unused_entries: dict[str, str]) -> Upload:
    """Build one student's upload from the latest attempt in `pairs`, and add the rest to `unused_entries`."""
    attempts = {parsed.attempt for parsed, _ in pairs}
    is_sortable = len(attempts) == 1 or all(isinstance(attempt, tuple) for attempt in attempts)
    pairs = sorted(pairs, key=lambda pair: pair[0].attempt, reverse=True) if is_sortable else pairs
    latest = pairs[0][0]
    upload = Upload(latest.id, latest.name, latest.timing, latest.other_ids)
    if not is_sortable:
        upload.ambiguity = "There are several attempts, and their dates cannot be put in order. Remove all but one."
    for parsed, entry in pairs:
        upload.name = upload.name or parsed.name
        if parsed.file is None:
            unused_entries[entry.path] = "a receipt"
        elif is_sortable and parsed.attempt != latest.attempt:
            unused_entries[entry.path] = "an earlier attempt"
            upload.earlier_files.append((parsed.file, entry))
        else:
            file = parsed.file if parsed.file not in upload.files else f"{len(upload.files)}-{parsed.file}"
            upload.files[file], upload.feedback_keys[file] = entry, parsed.feedback_key
            upload.ambiguity = upload.ambiguity or parsed.ambiguity
            if parsed.timing.late:
                upload.timing = replace(upload.timing, late=True)
    lms.finalize_upload(upload)
    return upload
