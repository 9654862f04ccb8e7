"""Tests of `grader batch --scheduler` on a loopback Dask cluster."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest
from support import GRADER_COMMAND, generated, linux_only, read_csv_rows, run_cli, wait_until, write_files
from support.lab import make_lab_submission

pytestmark = linux_only
HIDDEN_CHECKS = "from grader import question\n@question(points=0)\ndef test_base(student): assert student.base == 2"
STATEFUL_CHECKS = """
import contextlib, io, os, random, time
from grader import question

@question(points=4)
def test_stdout(student):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        time.sleep(0.1)
        print(student.why)
    assert output.getvalue() == student.why + "\\n"

@question(points=3)
def test_random_seed(student):
    random.seed(student.why)
    time.sleep(0.1)
    assert random.random() == random.Random(student.why).random()

@question(points=3)
def test_environment(student):
    os.environ["ANSWER"] = student.why
    time.sleep(0.1)
    assert os.environ["ANSWER"] == student.why
"""
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def start_process():
    """Return a function that starts a process. The process is killed when the test ends."""
    with ExitStack() as stack:

        def start_process(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start_process


@pytest.fixture
def start_cluster(tmp_path, start_process):
    """Return a function that starts a scheduler and workers on loopback, and returns the address and the workers."""
    from distributed import Client

    (tmp_path / "disk").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"

    def start_dask(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *arguments, *LOOPBACK_OPTIONS]
        env = os.environ | {"TMPDIR": str(tmp_path / "disk")}
        return psutil.Process(start_process(*command, cwd="/", env=env, stderr=subprocess.DEVNULL).pid)

    def start_cluster(worker_count, *options):
        start_dask("scheduler", "--port", str(port))
        workers = [start_dask("worker", address, *options) for _ in range(worker_count)]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(worker_count, timeout=60)
        return address, workers

    return start_cluster


@pytest.fixture
def start_batch(tmp_path, lab_course, start_process, start_cluster):
    """Return a function that starts a batch on a cluster, and returns it and the workers once the first is busy."""
    write_files(tmp_path, {"solutions/quiz/hidden_checks.py": HIDDEN_CHECKS})
    run_cli("build", "quiz", cwd=tmp_path)
    write_files(
        tmp_path,
        {
            f"class/s{n}.ipynb": make_lab_submission(extra_code=f"import time; time.sleep(0.3)  # {n}")
            for n in range(12)
        },
    )

    def start_batch(worker_count):
        address, workers = start_cluster(worker_count, "--nthreads", "1", "--no-nanny")
        arguments = ["batch", "class", "-e", "quiz", "--out", "out", "--scheduler", address]
        batch_process = start_process(*GRADER_COMMAND, *arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
        wal_path = tmp_path / "out/results.db-wal"
        wait_until(
            lambda: (
                wal_path.exists() and b'"passed"' in wal_path.read_bytes() and list_grading_processes(workers[0])[1:]
            )
        )
        return batch_process, workers

    return start_batch


def list_grading_processes(worker):
    """List the descendants of `worker`, without multiprocessing's resource tracker."""
    processes = []
    for process in worker.children(recursive=True):
        with suppress(psutil.Error):
            if "resource_tracker" not in " ".join(process.cmdline()):
                processes.append(process)
    return processes


def read_scores(directory):
    return {row["student_id"]: row["score"] for row in read_csv_rows(directory / "out/grades.csv")}


@pytest.mark.slow
def test_multithreaded_worker_isolates_process_state_between_submissions(tmp_path, lab_course, start_cluster):
    write_files(tmp_path, {"exercises/quiz/checks.py": STATEFUL_CHECKS})
    run_cli("build", "quiz", cwd=tmp_path)
    names = [f"student-{index:02}" for index in range(16)]
    write_files(tmp_path, {f"class/{name}.ipynb": make_lab_submission(why=name) for name in names})
    address, (nanny,) = start_cluster(1, "--nthreads", "4")  # Under a nanny, the worker is a daemonic process.
    idle_processes = list_grading_processes(nanny)
    run_cli("batch", "class", "-e", "quiz", "--out", "out", "--scheduler", address, cwd=tmp_path)
    assert read_scores(tmp_path) == dict.fromkeys(names, "10")
    assert list_grading_processes(nanny) == idle_processes
    assert list((tmp_path / "disk").glob("grader-*")) == list((tmp_path / "disk").rglob("exercises")) == []


def test_worker_without_the_key_grades_on_the_generated_data(tmp_path, start_cluster, monkeypatch):
    correct_code = generated.PROVIDED_CODE + generated.SOLUTION
    write_files(
        tmp_path, generated.FILES | {"class/right.py": correct_code, "class/typed.py": correct_code + "total = 6"}
    )
    run_cli("build", cwd=tmp_path)
    monkeypatch.setenv("GRADER_SECRET", "")
    address, _ = start_cluster(1, "--nthreads", "1", "--no-nanny")
    arguments = ["batch", "class", "-e", "e", "--out", "out", "--scheduler", address]
    run_cli(*arguments, cwd=tmp_path, env={"GRADER_SECRET": "the coordinator's"})
    assert read_scores(tmp_path) == {"right": "3", "typed": "2"}


@pytest.mark.slow
def test_submission_is_retried_when_its_grading_process_is_killed(tmp_path, start_batch):
    batch_process, (worker,) = start_batch(1)
    (judge,) = [process for process in list_grading_processes(worker) if process.ppid() == worker.pid]
    judge.kill()
    assert batch_process.wait(120) == 0
    assert read_scores(tmp_path) == {f"s{n}": "10" for n in range(12)}


@pytest.mark.slow
def test_tasks_of_killed_worker_move_to_remaining_worker(tmp_path, start_batch):
    write_files(
        tmp_path, {"class/spy.ipynb": make_lab_submission(double=f"open({str(tmp_path / 'class/s0.ipynb')!r}) and 4")}
    )
    batch_process, workers = start_batch(2)
    workers[0].kill()
    assert batch_process.wait(120) == 0
    assert list_grading_processes(workers[1]) == []
    assert read_scores(tmp_path) == {f"s{n}": "10" for n in range(12)} | {"spy": "4"}


@pytest.mark.slow
def test_loss_of_last_worker_is_reported_and_leaves_no_hidden_files(tmp_path, start_batch):
    batch_process, (worker,) = start_batch(1)
    worker.kill()
    assert "No Dask worker is left" in batch_process.stderr.readline()
    assert not list((tmp_path / "disk").rglob("hidden*"))
    assert batch_process.wait(120) == 3
    assert "Results so far are kept" in batch_process.stderr.read()
