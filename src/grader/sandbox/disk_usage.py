"""Measure and remove a directory whose contents are controlled by a submission."""

import contextlib
import os
import shutil
import stat
import subprocess

MAX_ENTRIES = 10_000


def is_over_quota(directory: str, quota_bytes: int) -> bool:
    """Return whether `directory` exceeds `quota_bytes` or MAX_ENTRIES, or contains an unreadable directory."""
    pending_directories, entry_count = [directory], 0
    while pending_directories:
        try:
            with os.scandir(pending_directories.pop()) as entries:
                for entry in entries:
                    entry_count += 1
                    quota_bytes -= entry.stat(follow_symlinks=False).st_size
                    if quota_bytes < 0 or entry_count > MAX_ENTRIES:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        pending_directories.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return True
    return False


def measure_deleted_open_files(pid: int) -> dict[int, int]:
    """Return the sizes, by inode, of deleted files that process `pid` holds open. Return {} except on Linux."""
    sizes_by_inode = {}
    with contextlib.suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                file_stat = os.stat(f"/proc/{pid}/fd/{descriptor}")
                if stat.S_ISREG(file_stat.st_mode) and not file_stat.st_nlink:
                    sizes_by_inode[file_stat.st_ino] = file_stat.st_blocks * 512
    return sizes_by_inode


def measure_deleted_mapped_files(pid: int, directory: str, max_file_bytes: int) -> dict[int, int]:
    """Return estimated sizes, by inode, of deleted files from `directory` that process `pid` has mapped.

    One mapped page keeps a whole file on disk, and the file's size cannot be queried, so each file counts as a
    quarter of `max_file_bytes`. Shared anonymous mappings, which are listed as /dev/zero, count too.
    """
    sizes_by_inode = {}
    with contextlib.suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps_file:
        deleted_mappings = [line.split(maxsplit=5) for line in maps_file if line.endswith(b" (deleted)\n")]
        for _, _, _, _, inode, path in deleted_mappings:
            if path.startswith((os.fsencode(directory), b"/dev/zero")):
                sizes_by_inode[int(inode)] = max_file_bytes // 4
    return sizes_by_inode


def remove_directory(directory: str) -> None:
    """Remove `directory` and its contents, if it exists."""
    try:
        shutil.rmtree(directory)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):
        if os.name == "posix":  # unlike shutil, chmod and rm handle any depth, and unreadable directories
            subprocess.run(
                ["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', directory], capture_output=True, check=False
            )
