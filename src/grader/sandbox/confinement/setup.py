"""Confine a child on Linux: resource limits, then Landlock or a separate user, then seccomp."""

import ctypes
import os
import resource
import signal
import struct
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from py_landlock import AccessFs, PathBeneathAttr, RulesetAttr, add_rule, create_ruleset, get_abi_version, restrict_self
from py_landlock.abi import get_supported_fs
from py_landlock.landlock_sys import RulesetFd

from grader.sandbox.confinement import editable_installs, unprivileged_user
from grader.sandbox.protocol import ConfinementKind, ForkChild

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 22, 38
_CLONE_NEWNS, _MS_BIND, _MS_REC, _MS_PRIVATE, _MS_REMOUNT_READ_ONLY = 0x20000, 0x1000, 0x4000, 0x40000, 0x21
_SYSTEM_PATHS = (
    "/lib /lib64 /usr/lib /usr/lib64 /usr/local/lib /usr/share/fonts /usr/share/zoneinfo /etc/ld.so.cache "
    "/etc/localtime /etc/mime.types /dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu"
)
_READ_FILE_ACCESS = int(AccessFs.READ_FILE)
_READ_ACCESS = int(AccessFs.READ_FILE | AccessFs.READ_DIR)
_WRITE_ACCESS = int(AccessFs.WRITE_FILE | AccessFs.TRUNCATE)
_CREATE_AND_REMOVE_ACCESS = (
    AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR | AccessFs.REFER
)
_SCRATCH_ACCESS = _READ_ACCESS | _WRITE_ACCESS | int(_CREATE_AND_REMOVE_ACCESS)


@dataclass(frozen=True)
class ConfinementConfig:
    """The confinement that the fork server has selected for all its children."""

    kind: ConfinementKind
    readable_paths: tuple[str, ...] = ()
    syscall_filter: bytes = b""
    user: unprivileged_user.UnprivilegedUser | None = None  # None keeps the current user


def select_confinement(temp_directory: str, editable_paths: list[str]) -> tuple[ConfinementConfig, str]:
    """Return the first confinement that works in a probe process, or "none", and why earlier kinds failed."""
    try:
        from grader.sandbox.confinement.seccomp import compile_filter

        syscall_filter = compile_filter()
    except (RuntimeError, OSError) as error:
        return ConfinementConfig("none"), f"seccomp: {error}"
    errors: list[str] = []
    kinds: list[ConfinementKind] = ["landlock", "jail", "user"] if os.geteuid() == 0 else ["landlock"]
    for kind in kinds:
        user = None if kind == "landlock" else unprivileged_user.allocate_user(shares_filesystem=kind == "user")
        config = ConfinementConfig(kind, _find_library_paths(editable_paths), syscall_filter, user)
        if not (probe_error := _probe_confinement(config, temp_directory)):
            if kind == "landlock":
                _build_shared_rules(config.readable_paths)
            return config, "; ".join(errors)
        errors.append(f"{kind}: {probe_error}")
    return ConfinementConfig("none"), "; ".join(errors)


def apply_confinement(config: ConfinementConfig, fork_request: ForkChild) -> bool:
    """Apply `config` to this process, and return whether it is now confined.

    If this raises, the caller must not run any submitted code.
    """
    server_pid = os.getppid()
    unprivileged_user.close_inherited_locks()
    _set_resource_limits(fork_request)
    if config.kind == "landlock":
        _apply_landlock(config.readable_paths, fork_request.scratch_directory)
    elif config.user:
        if config.kind == "jail":
            _change_root(config.readable_paths, fork_request.scratch_directory)
        _change_user(config.user.uid, fork_request.scratch_directory)
    set_parent_death_signal(server_pid)  # must follow any change of user, which clears it
    if config.kind != "none":
        _call_libc("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))  # drop all capabilities
        _call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        bpf_program = ctypes.create_string_buffer(config.syscall_filter)
        sock_fprog = struct.pack("HP", len(config.syscall_filter) // 8, ctypes.addressof(bpf_program))
        _call_libc("prctl", _PR_SET_SECCOMP, 2, sock_fprog)
    return config.kind != "none"


def set_parent_death_signal(parent_pid: int) -> None:
    """Have the kernel kill this process when its parent exits. Raise OSError if `parent_pid` already has."""
    _call_libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    if os.getppid() != parent_pid:
        raise OSError(f"the fork server (pid {parent_pid}) has exited")


def _find_library_paths(editable_paths: list[str]) -> tuple[str, ...]:
    """Return the paths that a child may read. Prefixes and project roots are excluded: they may hold course files."""
    package_paths = [*editable_installs.find_site_directories(), *editable_paths]
    grader_directory = str(Path(__file__).parents[2])
    runtime_paths = [grader_directory, os.path.join(sys.base_prefix, "lib"), sysconfig.get_path("stdlib")]
    paths = {path for path in (*_SYSTEM_PATHS.split(), *package_paths, *runtime_paths) if os.path.exists(path)}
    return tuple(sorted(paths))


def _probe_confinement(config: ConfinementConfig, temp_directory: str) -> str:
    """Apply `config` in a forked process, and return the error, or "" if it works."""
    read_fd, write_fd = os.pipe()
    with tempfile.TemporaryDirectory(dir=temp_directory) as scratch_directory:
        if not (pid := os.fork()):
            try:
                apply_confinement(config, ForkChild(scratch_directory, 100, 1))
                for path in (os.__file__, ctypes.__file__, __file__):
                    Path(path).read_bytes()
                Path(scratch_directory, "probe").write_bytes(b"")
                os.write(write_fd, b"ok")
            except Exception as error:
                os.write(write_fd, repr(error).encode())
            finally:
                os._exit(0)
        os.close(write_fd)
        with open(read_fd) as pipe:
            report = pipe.read()
        os.waitpid(pid, 0)
    return "" if report == "ok" else report or "the probe process died"


def _set_resource_limits(fork_request: ForkChild) -> None:
    statm_fd = os.open("/proc/self/statm", os.O_RDONLY)
    used_bytes = int(os.read(statm_fd, 100).split()[0]) * resource.getpagesize()
    os.close(statm_fd)
    for resource_id, limit in (
        (resource.RLIMIT_AS, used_bytes + fork_request.memory_mb * 2**20),
        (resource.RLIMIT_FSIZE, fork_request.disk_mb * 2**20),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ):
        hard_limit = resource.getrlimit(resource_id)[1]
        effective_limit = limit if hard_limit == resource.RLIM_INFINITY else min(limit, hard_limit)
        resource.setrlimit(resource_id, (effective_limit, effective_limit))


@cache
def _build_shared_rules(readable_paths: tuple[str, ...]) -> tuple[int, list[PathBeneathAttr]]:
    """Return the access rights that Landlock handles, and the rules that all children share.

    The server calls this once. The kernel then keeps its records of these paths, which saves each child 1.5 ms.
    """
    handled_access = int(get_supported_fs(get_abi_version()))
    access_by_path = {path: _READ_ACCESS if os.path.isdir(path) else _READ_FILE_ACCESS for path in readable_paths}
    access_by_path[os.devnull] = _READ_FILE_ACCESS | _WRITE_ACCESS
    rules = [_create_path_rule(path, access & handled_access) for path, access in access_by_path.items()]
    _build_ruleset(handled_access, rules)
    return handled_access, rules


def _create_path_rule(path: str, access: int) -> PathBeneathAttr:
    return PathBeneathAttr(allowed_access=access, parent_fd=os.open(path, os.O_PATH))


def _build_ruleset(handled_access: int, rules: list[PathBeneathAttr]) -> RulesetFd:
    ruleset = create_ruleset(RulesetAttr(handled_access_fs=handled_access))
    for rule in rules:
        add_rule(ruleset, rule)
    return ruleset


def _apply_landlock(readable_paths: tuple[str, ...], scratch_directory: str) -> None:
    handled_access, shared_rules = _build_shared_rules(readable_paths)
    rules = [
        *shared_rules,
        _create_path_rule("/proc/self", _READ_ACCESS),
        _create_path_rule(scratch_directory, _SCRATCH_ACCESS & handled_access),
    ]
    _call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    restrict_self(_build_ruleset(handled_access, rules), None)


def _change_root(readable_paths: tuple[str, ...], scratch_directory: str) -> None:
    """Chroot into a tree that holds only `readable_paths` and `scratch_directory`, at their usual paths."""
    root = os.path.join(os.path.dirname(scratch_directory), "root")
    os.makedirs(root, exist_ok=True)
    _call_libc("unshare", _CLONE_NEWNS)
    _call_libc("mount", b"none", b"/", None, _MS_REC | _MS_PRIVATE, None)
    _call_libc("mount", b"tmpfs", os.fsencode(root), b"tmpfs", 0, b"mode=755")
    os.umask(0o022)
    for path in (*readable_paths, "/proc/self/maps", os.devnull, scratch_directory):  # threadpoolctl reads the maps
        target = Path(root + path)
        if target.exists():
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(path):
            target.mkdir()
        else:
            target.touch()
        _call_libc("mount", os.fsencode(path), bytes(target), None, _MS_BIND, None)
        if path not in (os.devnull, scratch_directory):
            _call_libc("mount", None, bytes(target), None, _MS_BIND | _MS_REMOUNT_READ_ONLY, None)
    os.chroot(root)
    os.chdir("/")


def _change_user(uid: int, scratch_directory: str) -> None:
    os.chown(scratch_directory, uid, uid)
    os.umask(0o077)
    os.setgroups([])
    os.setgid(uid)
    os.setuid(uid)
    resource.setrlimit(resource.RLIMIT_NPROC, (128, 128))


def _call_libc(function_name: str, *arguments: int | bytes | None) -> None:
    c_arguments = [ctypes.c_ulong(argument) if isinstance(argument, int) else argument for argument in arguments]
    if getattr(_libc, function_name)(*c_arguments):
        raise OSError(ctypes.get_errno(), f"{function_name}: {os.strerror(ctypes.get_errno())}")
