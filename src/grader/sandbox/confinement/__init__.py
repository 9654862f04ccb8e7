"""Confine a child process on Linux: Landlock, chroot, an unprivileged user, rlimits and seccomp."""
