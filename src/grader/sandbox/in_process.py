"""Run a submission, unconfined, in the judge's own process, for a browser, which cannot start another."""

import contextlib
import contextvars
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, NoReturn

from grader.errors import MachineError
from grader.exercise.settings import Limits
from grader.runtime import dataset_shuffling, library_perturbation, process_settings, rng_seeding
from grader.runtime.emulation import ipython_shell, module_stubs, path_redirection
from grader.runtime.process_state import ProcessState
from grader.runtime.protocol import NO_CELL, CallbackRequest, LoadSubmission, Position, RpcResponse
from grader.runtime.request_handler import RequestHandler
from grader.runtime.request_types import Request
from grader.sandbox import disk_usage
from grader.sandbox.interfaces import CallbackHandler, Child, FitHandler, SandboxInterface
from grader.sandbox.protocol import DECODED_SIZE_FACTOR, ExecutionProgress, ExitStatus, ServerInfo
from grader.sandbox.watchdog import LimitError, Watchdog
from grader.values import wire_format


class _ExecutionAborted(BaseException):
    """Raised repeatedly in the student's code until the stack has unwound."""


class InProcessSandbox(SandboxInterface):
    """A sandbox whose children share the judge's process.

    The host must raise SIGINT a few times a second, and kill the process if `send_heartbeat` stops being called.
    `send_heartbeat` receives each location that execution reaches, or "" if that is unchanged. After a kill, the host
    puts the last location in `hung_locations`, and the next run treats it as a timeout.
    """

    server_info = ServerInfo()
    uses_fork = False
    is_long_lived = True

    def __init__(self, watched_functions: list[str], send_heartbeat: Callable[[str], None]) -> None:
        self.temp_directory = tempfile.mkdtemp()
        self.fit_cache_directory = Path(self.temp_directory, "fits")  # unused, since `uses_fork` is False
        self.send_heartbeat = send_heartbeat
        self.hung_locations: Collection[str] = ()
        self.request_count = 0
        self.running_child: _InProcessChild | None = None
        self._pending_functions, self._is_shuffling_installed = watched_functions, False
        rng_seeding.patch_default_rng()
        ipython_shell.install_shell()
        path_redirection.patch_file_functions()
        module_stubs.install_stubs()
        signal.signal(signal.SIGINT, self._handle_signal)

    def _handle_signal(self, *_: object) -> None:
        if self.running_child:
            self.running_child.check_time_limits()

    def patch_imported_libraries(self) -> None:
        """Patch the libraries that have been imported since the last call."""
        if not self._is_shuffling_installed and "sklearn" in sys.modules:
            __import__("sklearn.datasets")
            dataset_shuffling.patch_dataset_loaders()
            self._is_shuffling_installed = True
        available_functions = [name for name in self._pending_functions if name.partition(".")[0] in sys.modules]
        for module in {name.rpartition(".")[0] for name in available_functions}:
            __import__(module)
        self._pending_functions = library_perturbation.instrument_library(self._pending_functions)
        process_settings.save_settings()

    @contextlib.contextmanager
    def open_child(self, limits: Limits, load_request: LoadSubmission, is_secondary: bool = False) -> Iterator[Child]:
        scratch_directory = tempfile.mkdtemp(dir=self.temp_directory)
        try:
            yield _InProcessChild(self, scratch_directory)
        finally:
            disk_usage.remove_directory(scratch_directory)
            process_settings.restore_settings()

    def spawn_spare_child(self) -> None:
        pass

    def has_disk_space(self, limits: Limits) -> bool:
        return True

    def recover(self) -> None:
        pass

    def close(self) -> None:
        disk_usage.remove_directory(self.temp_directory)


class _InProcessChild(Child):
    """Emulates a child process, and acts as its own `ProgressReporter`."""

    received_bytes = 0

    def __init__(self, sandbox: InProcessSandbox, scratch_directory: str) -> None:
        self.pid = os.getpid()
        self.scratch_directory = scratch_directory
        self._sandbox = sandbox
        self._watchdog: Watchdog | None = None  # of the latest request
        self._callback: CallbackHandler | None = None
        self._progress = ExecutionProgress(0, 0, 0, 0, 0, 0, 0)
        self._child_state = self._judge_state = ProcessState()
        self._child_context = self._judge_context = contextvars.Context()
        self._limit_error: LimitError | None = None
        self._last_poll_time = 0.0

    def load_submission(self, load_request: LoadSubmission) -> None:
        with self._use_child_state():
            self._request_handler = RequestHandler(load_request, self.scratch_directory, self, self._invoke_callback)

    def send_request(
        self,
        request: object,
        reply_type: Any,
        watchdog: Watchdog,
        callback: CallbackHandler | None = None,
        fit_handler: FitHandler | None = None,
        is_trusted: bool = False,
    ) -> Any:
        self._watchdog, self._last_poll_time = watchdog, time.monotonic()
        self._callback = callback
        self._sandbox.request_count += 1
        # Copy the contexts: a callback may send a nested request, and a context cannot be entered twice.
        self._judge_context, self._child_context = contextvars.copy_context(), self._child_context.copy()
        with contextlib.suppress(_ExecutionAborted), self._use_child_state():
            reply = self._child_context.run(self._request_handler.handle_request, _copy_message(request, Request))
            payload, blobs = wire_format.encode_message(reply)
        if self._limit_error:
            raise self._limit_error
        self.received_bytes += DECODED_SIZE_FACTOR * len(payload) + sum(map(len, blobs))
        return wire_format.decode_message(payload, [bytearray(blob) for blob in blobs], reply_type)

    def open_fit_worker(self, limits: Limits) -> NoReturn:
        raise MachineError("An in-process child cannot start a fit worker. Load it with use_fit_cache=False.")

    def get_progress(self) -> ExecutionProgress:
        return self._progress

    def terminate(self, is_exiting: bool) -> ExitStatus:
        return ExitStatus(0, was_killed=True)

    def report_position(self, attempt: int, position: Position, line: int) -> None:
        if self._limit_error:
            raise _ExecutionAborted
        self._progress = ExecutionProgress(attempt, *position, line, 0, 0, 0)
        location = (
            f"0.{self._sandbox.request_count}" if position.cell == NO_CELL else f"{position.cell}.{position.statement}"
        )
        if location in self._sandbox.hung_locations:
            self._limit_error = LimitError("timeout")
            raise _ExecutionAborted
        self._sandbox.send_heartbeat(location)

    def report_inner_line(self, cell: int, line: int) -> None:
        if self._limit_error:
            raise _ExecutionAborted
        self._progress = self._progress._replace(
            step_count=self._progress.step_count + 1, inner_cell=cell, inner_line=line
        )

    def check_time_limits(self) -> None:
        """Charge the time since the last call, and interrupt the student's code if a limit is exceeded."""
        if not self._watchdog:  # the submission is still being loaded
            return
        now = time.monotonic()
        elapsed_seconds, self._last_poll_time = now - self._last_poll_time, now
        if not self._limit_error:
            self._sandbox.send_heartbeat("")
            try:
                self._watchdog.charge_time(elapsed_seconds)
            except LimitError as error:
                self._limit_error = error
        if self._limit_error and _is_in_student_code():
            raise _ExecutionAborted

    @contextlib.contextmanager
    def _use_child_state(self) -> Iterator[None]:
        """Switch the process-wide state to the child's, and back to the judge's on exit."""
        self._judge_state = ProcessState()
        self._child_state.restore_process()
        self._sandbox.running_child = self
        try:
            yield
        finally:
            self._sandbox.running_child = None
            self._child_state = ProcessState()
            self._judge_state.restore_process()

    def _invoke_callback(self, request: CallbackRequest) -> RpcResponse:
        """Run the check's callback with the judge's process state and context variables."""
        callback = self._callback
        if not callback:
            raise MachineError(f"Callback {request.id} was called during a request that has no callback handler.")
        self._sandbox.running_child = None
        self._child_state = ProcessState()
        self._judge_state.restore_process()
        try:
            reply: RpcResponse = _copy_message(
                self._judge_context.copy().run(callback, _copy_message(request, CallbackRequest)), RpcResponse
            )
        finally:
            self._callback, self._judge_state = callback, ProcessState()
            self._child_state.restore_process()
            self._sandbox.running_child = self
        return reply


def _copy_message(message: object, message_type: Any) -> Any:
    """Return `message` encoded and decoded, as if it had been sent to another process."""
    payload, blobs = wire_format.encode_message(message)
    return wire_format.decode_message(payload, [bytearray(blob) for blob in blobs], message_type)


def _is_in_student_code() -> bool:
    """Return whether a cell is on the call stack. The grader's own cleanup must not be interrupted."""
    frame: Any = sys._getframe()
    while frame and not frame.f_code.co_filename.startswith("<cell "):
        frame = frame.f_back
    return bool(frame)
