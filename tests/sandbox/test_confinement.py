"""Test each confinement guarantee under each kind of confinement.

Every operation targets a file, socket or process that the test creates, and succeeds without confinement.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import (
    CORRECT_NOTEBOOK,
    PROVIDED_CODE,
    REPOSITORY_ROOT,
    linux_only,
    make_answer_code,
    make_notebook,
    read_csv_rows,
    run_cli,
    write_files,
)

pytestmark = linux_only
ROOT_ONLY = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root")
ENVIRONMENTS = {  # the options for restricted.py, and the expected confinement
    "landlock": ([], "landlock"),
    "ordinary user": (["open-home", "nobody"], "landlock"),
    "no landlock": (["no-landlock"], "jail"),
    "no landlock, no mounts": (["open-home", "no-landlock", "no-mounts"], "user"),
}
FORBIDDEN_OPERATIONS = {
    "read a private file": "assert open(f'{T}/private/secret').read()",
    "read another submission": "assert open(f'{T}/class/other.ipynb').read()",
    "list the class": "assert os.listdir(f'{T}/class')",
    "read the hidden variant": "assert open(f'{T}/solutions/manual-metrics/hidden.toml').read()",
    "read another process's environment": "assert b'hunter2' in open(f'/proc/{TARGET_PID}/environ', 'rb').read()",
    "write a file": "os.close(posix.open(f'{T}/private/new', os.O_CREAT | os.O_WRONLY))",
    "truncate a file": "os.close(posix.open(f'{T}/private/spare', os.O_RDONLY | os.O_TRUNC))",
    "link to a file": "os.symlink(f'{T}/private/secret', 'link')",
    "change a mode": "posix.chmod(f'{T}/private/spare', 0o777)",
    "change a time": "posix.utime(f'{T}/private/spare', (1, 1))",
    "use TCP": "socket.create_connection(('127.0.0.1', PORT), 2).close()",
    "use UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', PORT))",
    "use a local socket": "socket.socket(socket.AF_UNIX).connect(f'{T}/socket')",
    "send from a socket pair to another socket": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', f'{T}/datagrams')",
    "signal a process": "os.kill(TARGET_PID, signal.SIGCONT)",
    "signal a process through F_SETOWN": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, TARGET_PID)",
    "change a process's limits": "resource.prlimit(TARGET_PID, resource.RLIMIT_CORE, (0, 0))",
    "fork": "posix.fork() or os._exit(0)",
    "start a program": "os.waitpid(posix.posix_spawn(sys.executable, [sys.executable, '-c', ''], {}), 0)",
    "change the parent-death signal": "assert ctypes.CDLL(None).prctl(1, 9, 0, 0, 0) == 0",
}
BATCH_ARGUMENTS = ["batch", "class", "-e", "manual-metrics", "--out", "out", "--solutions", "solutions"]
PROGRAM = """
import ctypes, fcntl, os, posix, resource, signal, socket, subprocess, sys
T, PORT, TARGET_PID = {target!r}, {port}, {target_process}
for name, attempt in {attempts!r}.items():
    try:
        exec(attempt)
        print("DID", name)
    except Exception:
        pass
print("ENVIRONMENT", "hunter2" in str(os.environ), "END")
"""
MAPS_DELETED_FILES = """
import ctypes, mmap
map_one_page = lambda file: ctypes.CDLL(None).mmap(None, 4096, 1, 1, file.fileno(), ctypes.c_long(0))
kept = []
for _ in range(8):
    file = tempfile.TemporaryFile()
    file.truncate(2**26)
    mapped = mmap.mmap(file.fileno(), 0)
    mapped[::4096] = bytes(2**14)
    kept.append({keep})
time.sleep(0.5)
"""


def make_restricted_prefix(options):
    return [sys.executable, str(REPOSITORY_ROOT / "tests/support/restricted.py"), *options, "--"] if options else []


@pytest.fixture
def create_targets():
    """Yield a function that sets up the target files, sockets and process, and returns their directory.

    It is not under `tmp_path`, which other users cannot enter.
    """
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.chmod(0o755)
        write_files(directory, {"private/secret": "x", "private/spare": "x", "class/other.ipynb": CORRECT_NOTEBOOK})
        shutil.copytree(REPOSITORY_ROOT / "solutions/manual-metrics", directory / "solutions/manual-metrics")
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for name, kind in (("socket", socket.SOCK_STREAM), ("datagrams", socket.SOCK_DGRAM)):
            unix_socket = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
            unix_socket.bind(str(directory / name))
            if kind == socket.SOCK_STREAM:
                unix_socket.listen()

        def create_targets(user=None):
            target_process = subprocess.Popen(
                ["sleep", "300"], env={"TOKEN": "hunter2", "PATH": os.defpath}, user=user, group=user
            )
            stack.callback(target_process.wait)
            stack.callback(target_process.kill)
            program = PROGRAM.format(
                target=str(directory),
                port=listener.getsockname()[1],
                target_process=target_process.pid,
                attempts=FORBIDDEN_OPERATIONS,
            )
            write_files(
                directory,
                {
                    "class/attempts.ipynb": make_notebook(
                        PROVIDED_CODE, make_answer_code(), "if TP == 38:\n    exec(" + repr(program) + ")"
                    )
                },
            )
            for path in [directory, *directory.rglob("*")] if user else ():
                os.chown(path, user, user)
            return directory

        yield create_targets


def find_permitted_operations(directory, *flags, options=(), status=0):
    """Grade the class, and return the operations that succeeded, or stderr if `status` is nonzero."""
    env = {"TOKEN": "hunter2", "XDG_CACHE_HOME": str(directory / "cache")}
    process = run_cli(
        *BATCH_ARGUMENTS, *flags, cwd=directory, prefix=make_restricted_prefix(options), env=env, status=status
    )
    if status:
        return process.stderr
    assert [row["score"] for row in read_csv_rows(directory / "out/grades.csv")] == ["10", "10"]
    output = (directory / "out/feedback/attempts.html").read_text().replace("&#39;", "'")
    assert "ENVIRONMENT False END" in output
    return {name for name in FORBIDDEN_OPERATIONS if f"DID {name}\n" in output}


def test_forbidden_operations_succeed_without_confinement(create_targets):
    assert find_permitted_operations(create_targets(), "--unconfined") == set(FORBIDDEN_OPERATIONS)


@pytest.mark.parametrize(
    "environment", [pytest.param(name, marks=[ROOT_ONLY] * bool(ENVIRONMENTS[name][0])) for name in ENVIRONMENTS]
)
def test_confinement_blocks_forbidden_operations(create_targets, environment):
    options, confinement = ENVIRONMENTS[environment]
    directory = create_targets(65534 if "nobody" in options else None)
    if confinement == "user":  # only file modes protect the files, so the grader requires restrictive ones
        assert "chmod o-rwx" in find_permitted_operations(directory, options=options, status=2)
        directory.chmod(0o700)
    original_stat = (directory / "private/spare").stat()
    assert find_permitted_operations(directory, options=options) == set()
    assert (directory / "private/spare").stat() == original_stat
    check = run_cli(
        "check",
        "class/other.ipynb",
        "--json",
        cwd=directory,
        prefix=make_restricted_prefix(options),
        env={"XDG_CACHE_HOME": str(directory)},
    )
    assert json.loads(check.stdout)["confinement"] == confinement


@ROOT_ONLY
def test_user_confinement_removes_files_from_world_writable_directory(create_targets):
    directory = create_targets()
    (directory / "class/attempts.ipynb").unlink()
    directory.chmod(0o700)
    with tempfile.TemporaryDirectory() as shared_directory:
        os.chmod(shared_directory, 0o1777)
        write_files(Path(shared_directory), {"unrelated": ""})
        writing_code = f"import os, time\nif TP == 38: os.makedirs('{shared_directory}/left/behind'); time.sleep(0.2)\n"
        write_files(
            directory,
            {
                f"class/{index}.ipynb": make_notebook(PROVIDED_CODE, f"{writing_code}{make_answer_code()}# {index}")
                for index in range(6)
            },
        )
        prefix = make_restricted_prefix(ENVIRONMENTS["no landlock, no mounts"][0])
        run_cli(*BATCH_ARGUMENTS, cwd=directory, prefix=prefix, env={"XDG_CACHE_HOME": str(directory / "cache")})
        assert os.listdir(shared_directory) == ["unrelated"]
    assert [row["score"] for row in read_csv_rows(directory / "out/grades.csv")] == ["10"] * 7


@ROOT_ONLY
def test_batch_is_refused_but_check_works_when_confinement_is_unavailable(create_targets):
    directory, options = create_targets(65534), ["open-home", "no-landlock", "nobody"]
    error_message = find_permitted_operations(directory, options=options, status=2)
    assert "Dockerfile" in error_message
    assert "--unconfined" in error_message
    run_cli(
        "check",
        "class/other.ipynb",
        cwd=directory,
        prefix=make_restricted_prefix(options),
        env={"XDG_CACHE_HOME": str(directory)},
    )
    assert "landlock" in run_cli("doctor", cwd=directory, prefix=make_restricted_prefix(options), status=1).stdout


@pytest.mark.parametrize(
    ("cell", "title"),
    [
        (
            "for n in range(60):\n    open(str(n), 'wb').write(bytes(2**24)); time.sleep(0.01)",
            "This code wrote too much",
        ),
        (
            "kept = [tempfile.TemporaryFile() for _ in range(60)]\nfor f in kept: f.write(bytes(2**24)); time.sleep(0.01)",
            "This code wrote too much",
        ),
        (MAPS_DELETED_FILES.format(keep="(file, mapped)"), "This code wrote too much"),
        (MAPS_DELETED_FILES.format(keep="map_one_page(file)"), "This code wrote too much"),
        ("for n in range(12_000): open(str(n), 'w').close()\ntime.sleep(1)", "This code wrote too much"),
        ("open('a', 'wb').truncate(2**40)", "This line raised OSError"),
        (
            "threading.stack_size(2**18)\nfor _ in range(100): threading.Thread(target=time.sleep, args=[3]).start()\ntime.sleep(2)",
            "This code started too many threads",
        ),
    ],
)
@pytest.mark.slow
def test_disk_and_thread_limits_are_enforced(grade_file, get_grader, cell, title):
    result = grade_file(make_notebook(PROVIDED_CODE, "import tempfile, threading, time", cell, make_answer_code()))
    assert (result.score, [finding.title for finding in result.findings]) == (10, [title])
    assert not [name for name in os.listdir(get_grader().sandbox.temp_directory) if name.startswith("tmp")]


def test_deep_and_unreadable_scratch_directory_is_removed(grade_file, get_grader):
    nesting_code = (
        "import os\nif TP == 38:\n    os.mkdir('locked', 0)\n    for _ in range(1500): os.mkdir('d'); os.chdir('d')"
    )
    assert grade_file(make_notebook(PROVIDED_CODE, make_answer_code(), nesting_code)).score == 10
    assert not [name for name in os.listdir(get_grader().sandbox.temp_directory) if name.startswith("tmp")]


def test_process_state_does_not_leak_to_next_submission(grade_file):
    mutating_code = "import builtins, os, sklearn.metrics as m\nm.confusion_matrix = builtins.left = None\nopen('left', 'w')\nos.environ['LEFT'] = '1'"
    asserting_code = (
        "import builtins, os\nassert not (hasattr(builtins, 'left') or os.listdir() or 'LEFT' in os.environ)"
    )
    grade_file(make_notebook(PROVIDED_CODE, "y_test[:] = 0", mutating_code), warm=True)
    result = grade_file(make_notebook(PROVIDED_CODE, asserting_code, make_answer_code()), warm=True)
    assert (result.score, result.findings) == (10, ())


@pytest.mark.parametrize(
    "forged_bytes",
    [b"\xff" * 64, b"\x00\x00\x00\x01\xc1", b"\x00\x00\x10\x00half", b"\x00\x01\x00\x00" + b"\x91" * 65536],
    ids=range(4),
)
def test_grading_continues_after_malformed_reply(grade_file, forged_bytes):
    channel = "next(info.frame.f_locals['channel'] for info in inspect.stack() if 'channel' in info.frame.f_locals)"
    cell = f"import inspect, time\n({channel}.connection.sendall({forged_bytes!r}), time.sleep(9))"
    result = grade_file(make_notebook(PROVIDED_CODE, cell, make_answer_code(recall="0")), timeout=0.5)
    assert result.score == 8
    assert result.findings[1].title in ("Python itself stopped here", "This code did not finish")
