"""Run a command with some kernel features or privileges removed.

Usage: restricted.py [no-landlock] [no-mounts] [open-home] [nobody] -- COMMAND...
"""

import ctypes
import errno
import os
import sys
from pathlib import Path

import pyseccomp

libc = ctypes.CDLL(None, use_errno=True)


def mount_filesystem(source, target, filesystem_type, flags):
    assert libc.mount(os.fsencode(source), os.fsencode(target), filesystem_type, flags, None) == 0, ctypes.get_errno()


def make_interpreter_accessible():
    """In a private mount namespace, make the interpreter reachable by other users, as a system-wide one is."""
    required_paths = {Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), Path(__file__).resolve().parents[2]}
    required_paths.add(Path(sys.base_prefix))  # unresolved, since a version manager may use a symlink
    inaccessible_parents = {
        parent for path in required_paths for parent in path.parents if not parent.stat().st_mode & 0o001
    }
    assert libc.unshare(0x20000) == 0  # CLONE_NEWNS
    mount_filesystem("none", "/", None, 0x44000)  # MS_REC | MS_PRIVATE
    descriptors = {
        path: os.open(path, os.O_PATH) for path in sorted(required_paths) if inaccessible_parents & set(path.parents)
    }
    for parent in sorted(inaccessible_parents):
        if parent.exists():
            mount_filesystem("tmpfs", parent, b"tmpfs", 0)
            parent.chmod(0o755)
    for path, descriptor in descriptors.items():
        path.mkdir(parents=True, exist_ok=True)
        mount_filesystem(f"/proc/self/fd/{descriptor}", path, None, 0x1000)  # MS_BIND


separator_index = sys.argv.index("--")
restrictions, command = sys.argv[1:separator_index], sys.argv[separator_index + 1 :]
if "open-home" in restrictions:
    make_interpreter_accessible()
syscall_filter = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
if "no-landlock" in restrictions:
    syscall_filter.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444)  # landlock_create_ruleset, on every architecture
if "no-mounts" in restrictions:
    syscall_filter.add_rule(pyseccomp.ERRNO(errno.EPERM), "unshare")
syscall_filter.load()
if "nobody" in restrictions:
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)
os.execv(command[0], command)
