"""The sandbox that runs each child in a separate process."""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from grader.errors import InterruptedRunError, MachineError
from grader.exercise.features import reads_loaded_modules
from grader.exercise.settings import Limits
from grader.runtime.protocol import CallbackRequest, FitRequest, LoadSubmission
from grader.sandbox import disk_usage
from grader.sandbox.interfaces import CallbackHandler, Child, FitHandler, SandboxInterface
from grader.sandbox.launchers import ForkLauncher, LaunchedProcess, Launcher, ServerRequirements, SpawnLauncher
from grader.sandbox.protocol import (
    POLL_SECONDS,
    PROGRESS_STRUCT,
    ExecutionProgress,
    ExitStatus,
    ForkChild,
    ProtocolError,
    ServerConfig,
    ServerInfo,
)
from grader.sandbox.watchdog import Watchdog

# Slow modules to import in advance if a submission's code matches the pattern. Each combination has its own
# subserver, so the modules that a child inherits depend only on its own code, never on another submission.
_PRELOADS_BY_PATTERN = {
    r"pandas|seaborn": ["pandas"],
    r"matplotlib|seaborn|pylab|Display\b|\.plot|\.hist|\.boxplot": [
        "matplotlib.pyplot",
        "grader.runtime.emulation.matplotlib_backend",
    ],
    r"seaborn": ["seaborn"],
}
_SKLEARN_MODEL_MODULES = [f"sklearn.{name}" for name in ("ensemble", "linear_model", "pipeline", "svm", "tree")]
_TEMP_DIRECTORY_MODE = 0o711  # a child that runs as another user must be able to reach its scratch directory


class Sandbox(SandboxInterface):
    """Runs each child in its own process.

    The constructor returns while the libraries are still being imported, so the judge can import its own meanwhile.
    Sandboxes with the same `fit_cache_directory` share cached fits.
    """

    def __init__(
        self,
        imports: list[str],
        watched_functions: list[str],
        *,
        uses_training: bool = False,
        runs_tests: bool = False,
        confine: bool = True,
        fit_cache_directory: Path | None = None,
        is_long_lived: bool = False,
    ) -> None:
        self.is_long_lived = is_long_lived
        self.uses_fork = sys.platform == "linux" and os.environ.get("GRADER_START") != "spawn"
        self._uses_training = uses_training
        try:
            self.temp_directory = os.path.realpath(tempfile.mkdtemp(prefix=f"grader-{os.getpid()}-"))
            os.chmod(self.temp_directory, _TEMP_DIRECTORY_MODE)
            self.fit_cache_directory = fit_cache_directory or Path(self.temp_directory, secrets.token_hex(16))
            config = ServerConfig(self.temp_directory, imports, watched_functions, confine, uses_training, runs_tests)
            self._launcher: Launcher = ForkLauncher(config) if self.uses_fork else SpawnLauncher(config)
        except OSError as error:
            raise MachineError(f"The grader could not start a Python process for submissions: {error}.") from error

    @cached_property
    def server_info(self) -> ServerInfo:
        with self._wrap_infrastructure_errors():
            return self._launcher.get_server_info()

    def spawn_spare_child(self) -> None:
        with self._wrap_infrastructure_errors():
            self._launcher.spawn_spare_child()

    def has_disk_space(self, limits: Limits) -> bool:
        return shutil.disk_usage(self.temp_directory).free >= limits.disk_mb * 2**20

    def open_child(
        self, limits: Limits, load_request: LoadSubmission, is_secondary: bool = False
    ) -> AbstractContextManager[Child]:
        requirements = ServerRequirements(
            imports=self._select_preloads(load_request.submission.code),
            uses_training=load_request.patch_sklearn and not self._uses_training,
            is_secondary=is_secondary,
        )
        return self._open_process(limits, requirements, is_fit_worker=False)

    @contextmanager
    def _open_process(self, limits: Limits, requirements: ServerRequirements, is_fit_worker: bool) -> Iterator[Child]:
        role = ("secondary" if requirements.is_secondary else "primary") + ("-fit-worker" if is_fit_worker else "")
        progress_path = Path(self.temp_directory, f"progress-{role}")
        with self._wrap_infrastructure_errors():
            scratch_directory = tempfile.mkdtemp(dir=self.temp_directory)
            _reset_progress_file(progress_path)
            fork_request = ForkChild(
                scratch_directory,
                limits.memory_mb,
                limits.disk_mb,
                str(progress_path),
                requirements.is_secondary,
                is_fit_worker,
            )
            process = self._launcher.launch_child(fork_request, requirements)
        child = _ChildProcess(self, process, fork_request, requirements)
        try:
            with self._wrap_infrastructure_errors():
                setup_error = process.channel.receive(str)
            if setup_error:
                raise MachineError(f"The submission's process could not be set up: {setup_error}")
            process.channel.connection.settimeout(POLL_SECONDS)
            yield child
        finally:
            process.channel.connection.close()
            try:
                child.terminate(is_exiting=False)
            finally:  # `terminate` raises if the fork server has failed
                disk_usage.remove_directory(scratch_directory)

    def recover(self) -> None:
        with self._wrap_infrastructure_errors():
            is_directory_deleted = not os.path.exists(self.temp_directory)  # by a cleaner of temporary files
            if is_directory_deleted:
                os.mkdir(self.temp_directory, 0o700)
                os.chmod(self.temp_directory, _TEMP_DIRECTORY_MODE)
            self._launcher.recover(force=is_directory_deleted)

    def close(self) -> None:
        self._launcher.close()
        disk_usage.remove_directory(self.temp_directory)

    def _select_preloads(self, code: str) -> tuple[str, ...]:
        """Return the slow modules that `code` appears to need and the main server has not imported."""
        if reads_loaded_modules(code):
            return ()
        preloads = [
            module
            for pattern, modules in _PRELOADS_BY_PATTERN.items()
            if re.search(pattern, code)
            for module in modules
        ]
        if any(module in code and module not in self._imported_modules for module in _SKLEARN_MODEL_MODULES):
            preloads += _SKLEARN_MODEL_MODULES
        return tuple(module for module in preloads if module not in self._imported_modules)

    @cached_property
    def _imported_modules(self) -> set[str]:
        return set(self.server_info.imported_modules)

    @contextmanager
    def _wrap_infrastructure_errors(self) -> Iterator[None]:
        """Convert a communication or OS error to InterruptedRunError, quoting the last line of the server's log."""
        try:
            yield
        except (ProtocolError, OSError) as error:
            log_path = Path(self.temp_directory, "log")
            log_text = log_path.read_text(errors="replace") if log_path.exists() else ""
            last_log_line = log_text.strip().rpartition("\n")[2]
            raise InterruptedRunError(f"The process that runs submissions failed: {last_log_line or error}") from error


class _ChildProcess(Child):
    """A forked or spawned child, reached through a socket."""

    def __init__(
        self, sandbox: Sandbox, process: LaunchedProcess, fork_request: ForkChild, requirements: ServerRequirements
    ) -> None:
        self.pid, self._channel, self._reap = process
        self.scratch_directory = fork_request.scratch_directory
        self._progress_path = fork_request.progress_path
        self._sandbox = sandbox
        self._requirements = requirements
        self._exit_status: ExitStatus | None = None

    @property
    def received_bytes(self) -> int:
        return self._channel.received_bytes

    def load_submission(self, load_request: LoadSubmission) -> None:
        self._channel.send(load_request)
        self._channel.receive(str)

    def send_request(
        self,
        request: object,
        reply_type: Any,
        watchdog: Watchdog,
        callback: CallbackHandler | None = None,
        fit_handler: FitHandler | None = None,
        is_trusted: bool = False,
    ) -> Any:
        message_type = reply_type | FitRequest if fit_handler else reply_type
        self._channel.send(request, watchdog.poll)
        while True:
            message = self._channel.receive(message_type, watchdog.poll, is_trusted)
            if callback and isinstance(message, CallbackRequest):
                self._channel.send(callback(message), watchdog.poll)
            elif fit_handler and isinstance(message, FitRequest):
                self._channel.send(fit_handler(message), watchdog.poll)
            else:
                return message

    def open_fit_worker(self, limits: Limits) -> AbstractContextManager[Child]:
        return self._sandbox._open_process(limits, self._requirements, is_fit_worker=True)

    def get_progress(self) -> ExecutionProgress:
        with open(self._progress_path, "rb") as file:
            content = file.read(PROGRESS_STRUCT.size).ljust(PROGRESS_STRUCT.size, b"\0")
        return ExecutionProgress(*PROGRESS_STRUCT.unpack(content))

    def terminate(self, is_exiting: bool) -> ExitStatus:
        if self._exit_status is None:
            with self._sandbox._wrap_infrastructure_errors():
                self._exit_status = self._reap(is_exiting)
        return self._exit_status


def _reset_progress_file(path: Path) -> None:
    """Fill the file at `path` with zeros, in place, so that reusing it needs no new disk block."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        file.write(bytes(PROGRESS_STRUCT.size))
        file.truncate()


def remove_temp_directories(judge_pid: int) -> None:
    """Remove the directories of process `judge_pid`, in case it was killed with no fork server to remove them."""
    for temp_directory in Path(tempfile.gettempdir()).glob(f"grader-{judge_pid}-*"):
        disk_usage.remove_directory(str(temp_directory))
