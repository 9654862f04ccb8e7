"""Synchronize a directory with an assignment's submissions."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from grader.errors import UsageError
from grader.file_io import replace_file
from grader.lms.api_client import LmsClient, RemoteFile, RemoteSubmission, RequestRejectedError
from grader.lms.pull_directory import PULL_MANIFEST_NAME, PulledStudent, PullManifest, parse_pull_manifest
from grader.result import replace_surrogates
from grader.submission.archives import MAX_STUDENT_BYTES

_USER_ID_PATTERN = re.compile(r"[^_]*_(?:LATE_)?(\d+)_.+")


@dataclass
class PullSummary:
    """What one pull did. `student_count` counts only the students who submitted something."""

    student_count: int = 0
    new_file_count: int = 0
    problems: list[str] = field(default_factory=list)


def pull_submissions(client: LmsClient, output_directory: Path) -> PullSummary:
    """Download new files to `output_directory`, and update its manifest.

    A student's previous files are deleted only after all of that student's new files have been downloaded.
    """
    marker_content = f"format 1 {client.fetch_assignment_key()}\n"
    _initialize_directory(output_directory, client.pull_layout.marker_name, marker_content)
    names_by_user_id: dict[str, set[str]] = {}
    for path in output_directory.iterdir():
        if match := _USER_ID_PATTERN.fullmatch(path.name):
            names_by_user_id.setdefault(match[1], set()).add(path.name)
    manifest_path = output_directory / PULL_MANIFEST_NAME
    manifest = parse_pull_manifest(manifest_path.read_bytes()) if manifest_path.exists() else PullManifest()
    summary = PullSummary()
    try:
        for submission in client.iter_submissions():
            summary.student_count += bool(submission.files or submission.text_entry)
            existing_names = names_by_user_id.get(submission.user_id, set())
            try:
                summary.new_file_count += _sync_submission(client, submission, output_directory, existing_names)
            except RequestRejectedError as error:
                summary.problems.append(f"{submission.name} ({submission.user_id}): {error}")
                continue
            paths = {name: _sanitize_path(file.path) for name, file in _index_files_by_local_name(submission).items()}
            manifest.students[submission.user_id] = PulledStudent(
                replace_surrogates(submission.name), submission.other_ids, submission.timing, paths
            )
    finally:
        replace_file(manifest_path, msgspec.json.encode(manifest))
    return summary


def _sync_submission(
    client: LmsClient, submission: RemoteSubmission, output_directory: Path, existing_names: set[str]
) -> int:
    """Replace `existing_names` with the files of `submission`, and return the number of new files."""
    remote_files = _index_files_by_local_name(submission)
    if submission.problem:
        raise RequestRejectedError(submission.problem)
    if sum(file.size for file in submission.files) > MAX_STUDENT_BYTES:
        raise RequestRejectedError(f"the files are over the limit of {MAX_STUDENT_BYTES >> 20} MB")
    valid_names = {
        name
        for name in existing_names & remote_files.keys()
        if not _is_failed_download(output_directory / name, remote_files[name])
    }
    new_contents = {name: client.download_file(file) for name, file in remote_files.items() if name not in valid_names}
    if submission.text_entry and not remote_files:
        page = f"<html>{submission.text_entry}".encode(errors="replace")
        new_contents[f"{_build_name_prefix(submission)}_text.html"] = page
    for name, content in new_contents.items():
        replace_file(output_directory / name, content)
    for name in existing_names - remote_files.keys() - new_contents.keys():
        (output_directory / name).unlink()
    return len(new_contents.keys() - (valid_names if remote_files else existing_names))


def _is_failed_download(path: Path, file: RemoteFile) -> bool:
    """Return whether `path` is empty or a web page instead of `file`. Any other difference is an instructor's edit."""
    return file.size not in (0, path.stat().st_size) and path.read_bytes().lstrip()[:1] in (b"", b"<")


def _initialize_directory(output_directory: Path, marker_name: str, marker_content: str) -> None:
    """Write the marker file. Raise UsageError if `output_directory` has files but no matching marker."""
    marker_path = output_directory / marker_name
    has_files = output_directory.exists() and any(output_directory.iterdir())
    if has_files and not (marker_path.exists() and marker_path.read_text() == marker_content):
        raise UsageError(
            f"{output_directory} holds files that are not from a pull of this assignment. Choose another --out."
        )
    replace_file(marker_path, marker_content.encode())


def _build_name_prefix(submission: RemoteSubmission) -> str:
    name = re.sub(r"[\W_]", "", submission.name.lower())[:30] or "student"
    return f"{name}_LATE_{submission.user_id}" if submission.timing.late else f"{name}_{submission.user_id}"


def _index_files_by_local_name(submission: RemoteSubmission) -> dict[str, RemoteFile]:
    return {
        f"{_build_name_prefix(submission)}_{file.id}_{_sanitize_file_name(file.path)}": file
        for file in submission.files
    }


def _sanitize_path(path: str) -> str:
    return "/".join(_sanitize_file_name(part) for part in path.split("/") if part.strip(".")) or "file"


def _sanitize_file_name(name: str) -> str:
    """Replace unsafe characters in `name`, and keep its last 120 bytes, which include the extension."""
    safe_name = re.sub(r'[\x00-\x1f/\\:*?"<>|]+', "_", name)
    return safe_name.encode(errors="replace")[-120:].decode(errors="ignore") or "file"
