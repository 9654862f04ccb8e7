"""`Sandbox.recover` replaces a fork server that was killed, and leaves a working one alone."""

import shutil
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace
from support import CORRECT_NOTEBOOK, is_process_alive, linux_only, wait_until

from grader.engine.grader import Grader
from grader.errors import InterruptedRunError, MachineError
from grader.exercise import catalog
from grader.exercise.dataset import Dataset
from grader.exercise.settings import Limits
from grader.runtime.protocol import LoadSubmission
from grader.sandbox.sandbox import Sandbox
from grader.sandbox.session import Session
from grader.submission.parser import parse_submission

pytestmark = linux_only


@pytest.fixture
def sandbox():
    with closing(Sandbox([], [])) as sandbox:
        yield sandbox


def open_session(sandbox, code="x = 6 * 7", is_secondary=False):
    load_request = LoadSubmission(parse_submission("a.py", code.encode()), [])
    return Session(sandbox, load_request, Limits(cell_seconds=20, total_seconds=20), is_secondary)


def run_submission(sandbox, is_secondary=False):
    with open_session(sandbox, is_secondary=is_secondary) as session:
        return session.start_run(Dataset(), ["x"]).values


def get_server_process(sandbox):
    return psutil.Process(sandbox._launcher.process.pid)


def kill_process(process):
    process.kill()
    wait_until(lambda: not is_process_alive(process))


@pytest.mark.parametrize("has_started", [False, True], ids=["during startup", "while idle"])
def test_recover_restarts_killed_server(sandbox, has_started):
    if has_started:
        assert run_submission(sandbox) == {"x": 42}
    kill_process(get_server_process(sandbox))
    with pytest.raises(InterruptedRunError):
        run_submission(sandbox)
    sandbox.recover()
    assert run_submission(sandbox) == {"x": 42}


@pytest.mark.parametrize("is_secondary", [False, True], ids=["server", "subserver"])
def test_recover_keeps_temp_directory_when_parent_of_child_is_killed(sandbox, is_secondary):
    marker_path = Path(sandbox.temp_directory, "marker")
    marker_path.touch()
    old_server = get_server_process(sandbox)
    with pytest.raises(InterruptedRunError), open_session(sandbox, is_secondary=is_secondary) as session:
        session.start_child()
        old_processes = [old_server, *old_server.children(recursive=True)]
        child = psutil.Process(session._child.pid)
        kill_process(child.parent())
        wait_until(lambda: not is_process_alive(child))
        session.start_run(Dataset(), ["x"])
    sandbox.recover()
    assert run_submission(sandbox, is_secondary) == {"x": 42}
    assert [process for process in old_processes if is_process_alive(process)] == []
    assert marker_path.exists()
    assert list(marker_path.parent.glob("tmp*")) == []


def test_recover_recreates_deleted_temp_directory(sandbox):
    assert run_submission(sandbox) == {"x": 42}
    shutil.rmtree(sandbox.temp_directory)
    with pytest.raises(InterruptedRunError):
        run_submission(sandbox)
    sandbox.recover()
    assert run_submission(sandbox) == {"x": 42}


def test_grader_restarts_server_killed_during_startup_or_between_submissions():
    with Grader(catalog.find_exercise("manual-metrics")) as grader:
        kill_process(get_server_process(grader.sandbox))
        confinement = grader.get_server_info().confinement
        kill_process(get_server_process(grader.sandbox))
        result = grader.grade_submission(parse_submission("a.ipynb", CORRECT_NOTEBOOK))
    assert (result.status, result.confinement) == ("passed", confinement)


def test_recover_keeps_server_when_only_child_is_killed(sandbox):
    server = get_server_process(sandbox)
    with pytest.raises(InterruptedRunError, match="SIGKILL"), open_session(sandbox) as session:
        session.start_child()
        kill_process(psutil.Process(session._child.pid))
        session.start_run(Dataset(), ["x"])
    sandbox.recover()
    assert get_server_process(sandbox) == server
    assert run_submission(sandbox) == {"x": 42}


def test_recover_rejects_server_with_different_confinement(sandbox):
    if sandbox.server_info.confinement == "none":
        pytest.skip("this machine cannot confine")
    sandbox._launcher._config = replace(sandbox._launcher._config, confine=False)
    kill_process(get_server_process(sandbox))
    with pytest.raises(MachineError, match="confinement 'none' instead of"):
        sandbox.recover()
    with pytest.raises(InterruptedRunError):
        run_submission(sandbox)
