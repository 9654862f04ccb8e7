"""Check that the confinement is sufficient for grading other people's submissions."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from grader.errors import UsageError
from grader.sandbox.protocol import ServerInfo

_UNCONFINED_HINT = "Run it on Linux or in the project's Dockerfile, or pass --unconfined if you trust every submission."


def require_confinement(server_info: ServerInfo, protected_paths: Iterable[Path]) -> None:
    """Raise UsageError if children are unconfined, or could read any of `protected_paths`."""
    if server_info.confinement == "none":
        raise UsageError(
            f"Submissions cannot be confined on this machine ({server_info.confinement_error}). {_UNCONFINED_HINT}"
        )
    for path in (protected_path.resolve() for protected_path in protected_paths):
        for library_path in map(Path, map(os.path.realpath, server_info.readable_paths)):
            if path.is_relative_to(library_path) or library_path.parent == path:
                raise UsageError(
                    f"{path} lies among the importable libraries ({library_path}), which submissions can read. Move it."
                )
        is_reachable = all(parent.stat().st_mode & stat.S_IXOTH for parent in path.parents if parent.exists())
        is_user_only = server_info.confinement == "user"
        if is_user_only and is_reachable and path.exists() and path.stat().st_mode & (stat.S_IROTH | stat.S_IXOTH):
            raise UsageError(
                f"Here submissions run as another user, who could read {path}. "
                f"Remove other users' access first: chmod o-rwx {path}"
            )
