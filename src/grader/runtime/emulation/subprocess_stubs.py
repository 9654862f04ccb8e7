"""Emulate process pools with threads, and make other attempts to start a process raise a clear error."""

import concurrent.futures
import concurrent.futures.process
import errno
import multiprocessing.context
import multiprocessing.pool
import multiprocessing.util
import os
import re
import subprocess
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

from grader.runtime.emulation import ipython_shell

STUBBED_MODULES = ("os", "subprocess", "multiprocessing.util")  # those that `patch_forbidden_calls` changes
_MAX_WORKERS = 8
_THREAD_POOL_ATTRIBUTES = ("_wrap_exception", "Process", "_setup_queues", "_get_sentinels", "_get_worker_sentinels")


class NoProcessesError(PermissionError):
    """Raised when student code tries to start a process. Students see this class name in feedback."""

    def __str__(self) -> str:
        return "graded code cannot start another process or program"


def patch_process_pools() -> None:
    """Make the pools of `multiprocessing` and `concurrent.futures` run on threads."""
    pool_class: Any = multiprocessing.pool.Pool
    for name in (*_THREAD_POOL_ATTRIBUTES, "_help_stuff_finish"):
        setattr(pool_class, name, vars(multiprocessing.pool.ThreadPool)[name])
    original_init = pool_class.__init__

    def init_with_worker_limit(self: Any, processes: int | None = None, *args: Any, **kwargs: Any) -> None:
        original_init(self, _MAX_WORKERS if processes is None else min(processes, _MAX_WORKERS), *args, **kwargs)

    pool_class.__init__ = init_with_worker_limit
    # Even ThreadPool creates an interprocess lock, which needs a file that a confined child cannot create.
    for name in ("Lock", "RLock", "Semaphore", "BoundedSemaphore", "Condition", "Event"):
        setattr(multiprocessing.context.BaseContext, name, staticmethod(getattr(threading, name)))
        setattr(multiprocessing, name, getattr(threading, name))
    for module in (concurrent.futures, concurrent.futures.process):
        vars(module)["ProcessPoolExecutor"] = ProcessPoolExecutor
    # A subinterpreter would start without these patches, and open files that a confined child cannot read.
    vars(concurrent.futures)["InterpreterPoolExecutor"] = concurrent.futures.ThreadPoolExecutor


class ProcessPoolExecutor(concurrent.futures.ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: Any = None,
        initargs: Any = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        super().__init__(min(max_workers or _MAX_WORKERS, _MAX_WORKERS), "", initializer, initargs)


def patch_forbidden_calls(is_confined: bool) -> None:
    """Stub the calls that would block or fail under confinement, and that no answer depends on.

    Package installs, `chmod` and `utime` become no-ops. If `is_confined`, starting a process raises `NoProcessesError`.
    """
    if is_confined:
        for name in ("fork", "forkpty", "system", "posix_spawn", "posix_spawnp", "execv", "execve"):
            setattr(os, name, _reject_process_creation)
        vars(multiprocessing.util)["spawnv_passfds"] = _reject_process_creation
        subprocess.Popen._execute_child = _reject_process_creation  # type: ignore[attr-defined]
    for name in ("run", "call", "check_call", "check_output"):
        setattr(subprocess, name, _wrap_process_launcher(getattr(subprocess, name)))
    os.system = _wrap_process_launcher(os.system)
    for name in ("chmod", "utime"):  # shutil.copy and Path.touch use them
        setattr(os, name, _check_path_exists)


def _reject_process_creation(*args: Any, **kwargs: Any) -> NoReturn:
    raise NoProcessesError(errno.EPERM, "")


def _wrap_process_launcher(launcher: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(launcher)
    def run_unless_install(command: Any, *args: Any, **kwargs: Any) -> Any:
        if not re.search(r"\b(pip3?|conda)\b.*\binstall\b", str(command)):
            return launcher(command, *args, **kwargs)
        ipython_shell.ignore_command()
        return {"run": subprocess.CompletedProcess(command, 0, "", ""), "check_output": b""}.get(launcher.__name__, 0)

    return run_unless_install


def _check_path_exists(path: Any, *args: Any, **kwargs: Any) -> None:
    os.stat(path)
