"""Choose a report's path, so that it overwrites nothing except an earlier report."""

import os
from collections.abc import Collection
from pathlib import Path

from grader.file_io import is_device, iter_numbered_paths

# This must match the policy in templates/page.html.
_CONTENT_SECURITY_POLICY = b"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def is_generated_report(content: bytes) -> bool:
    """Return whether `content` starts like a report written by any version of grader."""
    return content.startswith(b"<!doctype html>") and _CONTENT_SECURITY_POLICY in content[:1000]


def find_available_path(requested_path: Path, reserved_paths: Collection[Path] = ()) -> Path:
    """Return `requested_path`, or its first numbered alternative, that can be overwritten and is not reserved."""
    if is_device(requested_path):
        return requested_path
    return next(
        path for path in iter_numbered_paths(requested_path) if path not in reserved_paths and can_overwrite(path)
    )


def can_overwrite(path: Path) -> bool:
    """Return whether `path` is absent, a device, an empty file or a generated report."""
    if is_device(path) or not os.path.lexists(path):
        return True
    try:
        with path.open("rb") as file:
            header = file.read(1000)
    except OSError:
        return False
    return not header or is_generated_report(header)
