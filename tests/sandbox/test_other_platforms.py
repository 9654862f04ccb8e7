"""Reproduce on Linux x86-64 what differs on Windows, macOS, aarch64 and other builds of Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import PROVIDED_CODE, linux_only, make_answer_code, make_notebook, write_files

from grader.engine.grader import Grader
from grader.exercise import catalog
from grader.exercise.submission_selection import assemble_submission
from grader.sandbox.launchers import SpawnLauncher
from grader.sandbox.protocol import ServerConfig

pytestmark = linux_only
LOAD_FILTER = """
import ctypes, os, struct
from grader.sandbox.confinement.seccomp import compile_filter
instructions = ctypes.create_string_buffer(bpf := compile_filter())
program = struct.pack("HP", len(bpf) // 8, ctypes.addressof(instructions))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0  # PR_SET_NO_NEW_PRIVS
assert libc.prctl(22, 2, program, 0, 0) == 0  # PR_SET_SECCOMP, SECCOMP_MODE_FILTER
"""


def run_python(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=60)


def test_seccomp_filter_loads_without_ficlone():
    process = run_python(f"import fcntl; vars(fcntl).pop('FICLONE', None)\n{LOAD_FILTER}")
    assert process.returncode == 0, process.stderr


def test_seccomp_filter_allows_getpgid_only_for_own_process():
    process = run_python(f"{LOAD_FILTER}print(os.getpgid(0) == os.getpgrp()); os.getpgid(os.getppid())")
    assert process.stdout == "True\n" and "PermissionError" in process.stderr


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cpu_times", "num_threads", "memory_info"])
def test_timeout_is_enforced_when_psutil_is_denied_access(monkeypatch, method):
    def deny_access(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setenv("GRADER_START", "spawn")
    monkeypatch.setattr(psutil.Process, method, deny_access)
    exercise = catalog.find_exercise("manual-metrics")
    submission = assemble_submission(
        exercise, {"a.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(), "while True: pass")}, "a.ipynb"
    )
    with Grader(exercise, timeout_seconds=3, confine=False) as grader:
        result = grader.grade_submission(submission)
    assert result.score is not None
    assert "timeout" in [finding.id for finding in result.findings]


@pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="needs a virtual environment")
def test_spawned_pid_is_interpreter_not_venv_launcher_on_windows(tmp_path, monkeypatch):
    launcher = write_files(tmp_path, {"bin/python": f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n'}) / "bin/python"
    launcher.chmod(0o755)
    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), tmp_path)
    (tmp_path / "lib").symlink_to(Path(sys.prefix, "lib"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(sys, "executable", str(launcher))
        spawn_launcher = SpawnLauncher(ServerConfig(str(tmp_path), [], [], confine=False, uses_training=False))
    try:
        process, channel = spawn_launcher.spare_child
        addresses = [connection.laddr for connection in psutil.Process(process.pid).net_connections("tcp")]
        assert channel.connection.getpeername() in addresses
    finally:
        spawn_launcher.close()
