"""The allowlist of system calls for a confined child. All others fail, including any that a new kernel adds."""

import contextlib
import errno
import fcntl
import os
import socket
import tempfile
import termios

import pyseccomp
from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

_THREAD_CLONE_FLAGS = 0x10000 | 0x400  # CLONE_THREAD, and CLONE_FILES so that the watchdog sees all its open files
_ALLOWED_SYSCALLS = """
    read readv pread64 preadv write writev pwrite64 pwritev lseek close dup dup2 dup3 pipe pipe2 fsync fdatasync
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getdents getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate fadvise64 flock
    mmap munmap mremap mprotect brk msync membarrier mbind get_mempolicy
    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity sched_getparam sched_getscheduler getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall
    alarm setitimer getitimer pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom getsockname getpeername getsockopt shutdown
    getpid getppid gettid getuid geteuid getgid getegid getgroups getpgrp getrlimit getrusage uname sysinfo getrandom
    exit exit_group
"""
# On ENOSYS from these, callers fall back to an allowed system call.
_ENOSYS_SYSCALLS = "clone3 openat2 close_range fallocate epoll_pwait2"
_XATTR_SYSCALLS = "listxattr llistxattr flistxattr getxattr lgetxattr fgetxattr"


def compile_filter() -> bytes:
    """Return the filter as a BPF program. The server compiles it once, and each child only loads it."""
    syscall_filter = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))
    # Compile to a binary tree, which the kernel loads faster. Older versions of libseccomp lack this option.
    with contextlib.suppress(OSError):
        syscall_filter.set_attr(pyseccomp.Attr.CTL_OPTIMIZE, 2)

    def add_rules(action: int, names: str, *conditions: Arg) -> None:
        for name in names.split():
            if (syscall_number := pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)) >= 0:
                syscall_filter.add_rule(action, syscall_number, *conditions)

    add_rules(ALLOW, _ALLOWED_SYSCALLS)
    add_rules(ERRNO(errno.ENOSYS), _ENOSYS_SYSCALLS)
    add_rules(ERRNO(errno.ENOTSUP), _XATTR_SYSCALLS)
    # Path.copy tries these in turn, and falls back to read and write only on these error codes.
    if hasattr(fcntl, "FICLONE"):  # a Python built with old kernel headers lacks it, and never tries it
        add_rules(ERRNO(errno.EXDEV), "ioctl", Arg(1, EQ, fcntl.FICLONE))
    add_rules(ERRNO(errno.EXDEV), "copy_file_range")
    add_rules(ERRNO(errno.ENOTSOCK), "sendfile")
    add_rules(ALLOW, "clone", Arg(0, MASKED_EQ, _THREAD_CLONE_FLAGS, _THREAD_CLONE_FLAGS))
    add_rules(ALLOW, "getpgid", Arg(0, EQ, 0))  # aarch64 has no getpgrp, so its libc calls getpgid(0)
    add_rules(ALLOW, "prlimit64", Arg(0, EQ, 0), Arg(2, EQ, 0))
    # asyncio needs a stream pair. A datagram pair could send to another process's socket.
    add_rules(ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM))
    for name, flags_index in (("open", 1), ("openat", 2)):
        # Before ABI version 3, Landlock lets a file opened for reading be truncated.
        add_rules(ALLOW, name, Arg(flags_index, MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            add_rules(ALLOW, name, Arg(flags_index, MASKED_EQ, os.O_ACCMODE, mode))
    # F_SETOWN and FIOSETOWN are excluded, because they send signals to other processes.
    for command in "DUPFD DUPFD_CLOEXEC GETFD SETFD GETFL SETFL GETLK SETLK SETLKW".split():  # noqa: SIM905
        add_rules(ALLOW, "fcntl", Arg(1, EQ, getattr(fcntl, f"F_{command}")))
    for request in (termios.TCGETS, termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX):
        add_rules(ALLOW, "ioctl", Arg(1, EQ, request))
    for advice in (0, 1, 2, 3, 4, 8, 14, 15):  # hints about a process's own memory
        add_rules(ALLOW, "madvise", Arg(2, EQ, advice))
    with tempfile.TemporaryFile() as file:
        syscall_filter.export_bpf(file)
        file.seek(0)
        return file.read()
