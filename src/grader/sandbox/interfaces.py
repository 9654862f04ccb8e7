"""The interfaces that `Grader` and `Session` use, whether a child is forked, spawned or run in-process."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from grader.exercise.settings import Limits
from grader.runtime.protocol import CallbackRequest, FitRequest, FitResult, LoadSubmission, RpcResponse
from grader.sandbox.protocol import ExitStatus, ServerInfo
from grader.sandbox.watchdog import MonitoredProcess, Watchdog

CallbackHandler = Callable[[CallbackRequest], RpcResponse]
FitHandler = Callable[[FitRequest], FitResult]


class Child(MonitoredProcess, Protocol):
    """The judge's handle on a process that runs one submission, or computes one fit."""

    @property
    def received_bytes(self) -> int:
        """The approximate memory that all replies so far occupy once decoded."""

    def load_submission(self, load_request: LoadSubmission) -> None:
        """Send the submission, without running it. Raise ProtocolError if the child has exited."""

    def send_request(
        self,
        request: object,
        reply_type: Any,
        watchdog: Watchdog,
        callback: CallbackHandler | None = None,
        fit_handler: FitHandler | None = None,
        is_trusted: bool = False,
    ) -> Any:
        """Send `request` and return the reply, decoded as `reply_type`.

        Until it replies, the child may call `callback` and `fit_handler`. `is_trusted` lifts the reply's size limits.
        Raise LimitError if `watchdog` finds a limit exceeded, and ProtocolError if no valid reply arrives.
        """

    def open_fit_worker(self, limits: Limits) -> AbstractContextManager["Child"]:
        """Start a process with the same libraries, to compute one fit while this child waits. Requires `uses_fork`."""

    def terminate(self, is_exiting: bool) -> ExitStatus:
        """Kill the child if it is running, after a grace period if `is_exiting`. Repeated calls return one status."""


class SandboxInterface(Protocol):
    """A source of children. `Sandbox` forks or spawns them, and `InProcessSandbox` emulates them."""

    temp_directory: str  # holds the children's scratch directories, and is removed by `close`
    fit_cache_directory: Path
    uses_fork: bool  # children start quickly enough to use the fit cache
    is_long_lived: bool  # it will grade many submissions, or one submission many times

    @property
    def server_info(self) -> ServerInfo:
        """How children are confined. The first access waits for the fork server to import the libraries."""

    def open_child(
        self, limits: Limits, load_request: LoadSubmission, is_secondary: bool = False
    ) -> AbstractContextManager[Child]:
        """Start a child with the libraries that `load_request` needs, and terminate it when the context exits.

        Only one child may be open at a time, plus one with `is_secondary`, which must be opened first.
        """

    def spawn_spare_child(self) -> None:
        """Start the next child in advance, if children are slow to start."""

    def has_disk_space(self, limits: Limits) -> bool:
        """Return whether `temp_directory` has `limits.disk_mb` free."""

    def recover(self) -> None:
        """Restart the fork server if it or a subserver has failed, or if `temp_directory` was deleted.

        Call it after an InterruptedRunError, with no child open. Raise MachineError if the restart fails.
        """

    def close(self) -> None:
        """Stop the sandbox's processes and remove `temp_directory`."""
