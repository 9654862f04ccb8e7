"""Allocate the user that a child runs as, and remove the files that it leaves behind.

Without Landlock or a chroot, that user can write to any world-writable directory, such as /tmp.
"""

import contextlib
import fcntl
import itertools
import os
import pwd
import stat
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from grader.sandbox import disk_usage

_SEARCH_TIMEOUT_SECONDS = 5
_VIRTUAL_FILESYSTEMS = ("/proc", "/sys")


@dataclass(frozen=True)
class UnprivilegedUser:
    uid: int
    shared_directories: tuple[str, ...] = ()  # world-writable directories that this user can reach

    @contextlib.contextmanager
    def lock_shared_directories(self) -> Iterator[None]:
        """Hold a machine-wide lock for a child's lifetime, then remove its files from `shared_directories`."""
        if not self.shared_directories:
            yield
            return
        lock_fd = os.open("/", os.O_RDONLY)  # every grader on this machine can lock it without creating a file
        _lock_fds.append(lock_fd)
        try:
            fcntl.flock(lock_fd, fcntl.LOCK_EX)
            yield
        finally:
            for path, owner_uid in _list_entry_owners(self.shared_directories):
                if owner_uid == self.uid:
                    _remove_path(path)
            os.close(_lock_fds.pop())


_lock_fds: list[int] = []


def close_inherited_locks() -> None:
    """Close the lock descriptors in a new child, which could otherwise release the lock."""
    while _lock_fds:
        os.close(_lock_fds.pop())


def allocate_user(shares_filesystem: bool) -> UnprivilegedUser:
    """Return a user with no account and no files, so that any file it later owns was created by a submission."""
    directories = tuple(_iter_world_writable_directories()) if shares_filesystem else ()
    owner_uids = {owner_uid for _, owner_uid in _list_entry_owners(directories)}
    candidate_uids = itertools.count(40_000 + os.getpid() % 20_000)  # so that concurrent servers get different uids
    return UnprivilegedUser(
        next(uid for uid in candidate_uids if uid not in owner_uids and not _has_account(uid)), directories
    )


def _has_account(uid: int) -> bool:
    try:
        pwd.getpwuid(uid)
    except KeyError:
        return False
    return True


def _iter_world_writable_directories() -> Iterator[str]:
    """Search breadth-first, so that directories such as /tmp are found before the timeout on a large disk."""
    queue, deadline = deque(["/"]), time.monotonic() + _SEARCH_TIMEOUT_SECONDS
    while queue and time.monotonic() < deadline:
        with contextlib.suppress(OSError), os.scandir(queue.popleft()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False) or entry.path in _VIRTUAL_FILESYSTEMS:
                    continue
                with contextlib.suppress(OSError):
                    mode = entry.stat().st_mode
                    if mode & stat.S_IXOTH:
                        queue.append(entry.path)
                        if mode & stat.S_IWOTH:
                            yield entry.path


def _list_entry_owners(directories: tuple[str, ...]) -> list[tuple[str, int]]:
    """Return the path and owner uid of each entry in `directories`."""
    entry_owners = []
    for directory in directories:
        with contextlib.suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    entry_owners.append((entry.path, entry.stat(follow_symlinks=False).st_uid))
    return entry_owners


def _remove_path(path: str) -> None:
    try:
        os.unlink(path)
    except IsADirectoryError:
        disk_usage.remove_directory(path)
