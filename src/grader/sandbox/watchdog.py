"""Enforce a child's timeouts and its memory, disk and thread limits from the judge, where it cannot interfere."""

import contextlib
import glob
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Protocol

from grader.exercise.settings import Limits
from grader.sandbox import disk_usage
from grader.sandbox.protocol import POLL_SECONDS, ExecutionProgress

if TYPE_CHECKING:
    import psutil

MAX_THREADS = 64
_POLLS_PER_MAPS_READ = 10
LimitKind = Literal["timeout", "out-of-time", "memory", "disk", "threads"]


class LimitError(Exception):
    """A child exceeded a limit. "timeout" means `cell_seconds`, and "out-of-time" means `total_seconds`."""

    def __init__(self, kind: LimitKind) -> None:
        self.kind = kind


class RunCancelledError(BaseException):
    """The run's result is no longer needed. Not an Exception, so that no check catches it."""


class MonitoredProcess(Protocol):
    """The part of a child that a `Watchdog` inspects."""

    pid: int
    scratch_directory: str

    def get_progress(self) -> ExecutionProgress:
        """Return the last position that the child reported, even if it has since exited."""


class Watchdog:
    """Monitors a child during one run. Time spent waiting for a processor is not charged to the child."""

    def __init__(
        self,
        child: MonitoredProcess,
        limits: Limits,
        cell_seconds: float,
        total_seconds: float,
        cancel_event: threading.Event | None = None,
    ) -> None:
        self.child, self.limits, self._cancel_event = child, limits, cancel_event
        self.cell_seconds, self.total_seconds = cell_seconds, total_seconds
        self.spent_seconds = self.current_cell_seconds = self.current_step_seconds = 0.0
        self.step_count = 0
        self.cell_key = (0, 0, 0)
        self.last_poll_time = time.monotonic()
        self.process: psutil.Process | None = None
        self.cpu_seconds = 0.0
        self.initial_written_bytes = 0
        self._is_waiting_for_judge = False
        self._poll_count = self._virtual_memory_bytes = 0
        self._mapped_file_sizes: dict[int, int] = {}

    def poll(self) -> None:
        """Charge the time since the last poll, and raise LimitError if the child has exceeded any limit."""
        if self._cancel_event and self._cancel_event.is_set():
            raise RunCancelledError
        now = time.monotonic()
        if now - self.last_poll_time < POLL_SECONDS:
            return
        import psutil  # imported lazily, since most runs end within POLL_SECONDS

        # A longer interval means that the judge itself was paused.
        elapsed_seconds = min(now - self.last_poll_time, 4 * POLL_SECONDS)
        self.last_poll_time = now
        try:
            if not self.process:
                process = psutil.Process(self.child.pid)
                self.cpu_seconds, self.initial_written_bytes = sum(process.cpu_times()[:2]), _get_written_bytes(process)
                self.process = process
            cpu_seconds = sum(self.process.cpu_times()[:2])
        except psutil.NoSuchProcess:
            return
        except psutil.AccessDenied:  # macOS and Windows can deny it, so charge wall-clock time
            cpu_seconds, is_runnable = self.cpu_seconds, False
        else:
            is_runnable = sys.platform == "linux" and _has_runnable_thread(self.child.pid)
        if is_runnable or self._is_waiting_for_judge:
            elapsed_seconds /= 1000  # not zero, so that every wait eventually times out
        self.charge_time(max(cpu_seconds - self.cpu_seconds, elapsed_seconds))
        self.cpu_seconds = cpu_seconds
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if self.process:
                self._check_resource_limits(self.process)
                return
        # psutil failed. Only the disk limit can be checked without it.
        if disk_usage.is_over_quota(self.child.scratch_directory, self.limits.disk_mb * 2**20):
            raise LimitError("disk")

    @contextlib.contextmanager
    def pause_wall_clock(self) -> Iterator[None]:
        """Charge only CPU time, which other threads may still use, while the child waits for the judge."""
        self._is_waiting_for_judge = True
        try:
            yield
        finally:
            self._is_waiting_for_judge, self.last_poll_time = False, time.monotonic()

    def charge_current_cell(self, seconds: float) -> None:
        """Charge `seconds` to the current cell, even if no poll has seen that cell yet."""
        self.charge_time(0.0)  # the first charge in a new cell only resets the cell's timer
        self.charge_time(seconds)

    def charge_time(self, seconds: float) -> None:
        """Add `seconds` to the step, cell and total timers, and raise LimitError if one exceeds its limit."""
        progress = self.child.get_progress()
        # Outside any cell, `statement` numbers the requests, and each request has its own timer.
        cell_key = (progress.attempt, progress.cell, 0 if progress.cell else progress.statement)
        is_same_step = progress.step_count == self.step_count
        self.current_step_seconds = self.current_step_seconds + seconds if is_same_step else 0
        self.step_count = progress.step_count
        self.current_cell_seconds = self.current_cell_seconds + seconds if cell_key == self.cell_key else 0
        self.cell_key = cell_key
        self.spent_seconds += seconds
        self._enforce_timeouts()

    def _enforce_timeouts(self) -> None:
        if self.current_cell_seconds > self.cell_seconds:
            raise LimitError("timeout")
        if self.spent_seconds > self.total_seconds:
            raise LimitError("out-of-time")

    def _check_resource_limits(self, process: "psutil.Process") -> None:
        if process.num_threads() > MAX_THREADS:
            raise LimitError("threads")
        memory = process.memory_info()
        if memory.rss > (self.limits.memory_mb + 512) * 2**20:  # on Linux, RLIMIT_AS applies first
            raise LimitError("memory")
        quota_bytes = self.limits.disk_mb * 2**20
        # Reading /proc/PID/maps at every poll would cost 5% of a core, so do it less often while `vms` is constant.
        self._poll_count += 1
        if memory.vms != self._virtual_memory_bytes or self._poll_count % _POLLS_PER_MAPS_READ == 0:
            self._virtual_memory_bytes = memory.vms
            self._mapped_file_sizes = disk_usage.measure_deleted_mapped_files(
                self.child.pid, self.child.scratch_directory, quota_bytes
            )
        deleted_file_sizes = self._mapped_file_sizes | disk_usage.measure_deleted_open_files(self.child.pid)
        remaining_bytes = quota_bytes - sum(deleted_file_sizes.values())
        # Also limit the bytes written, for systems on which the process's open files cannot be inspected.
        if (
            _get_written_bytes(process) - self.initial_written_bytes > 2 * quota_bytes
            or remaining_bytes < 0
            or disk_usage.is_over_quota(self.child.scratch_directory, remaining_bytes)
        ):
            raise LimitError("disk")


def _has_runnable_thread(pid: int) -> bool:
    """Return whether any thread of process `pid` is running, or waiting for a processor or the disk.

    The process's own status is that of its main thread, which sleeps while a pool does the work.
    """
    for path in glob.glob(f"/proc/{pid}/task/*/stat"):
        with contextlib.suppress(OSError), open(path, "rb") as stat_file:
            if stat_file.read().rpartition(b") ")[2][:1] in (b"R", b"D"):
                return True
    return False


def _get_written_bytes(process: "psutil.Process") -> int:
    import psutil

    try:
        counters = process.io_counters()
    except (psutil.AccessDenied, AttributeError, ValueError, RuntimeError):
        # I/O counters are unavailable on macOS and in some containers.
        return 0
    return int(max(counters.write_bytes, getattr(counters, "write_chars", 0)))
