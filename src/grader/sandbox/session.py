"""Run one submission. When a statement hangs or kills the child, continue in a new child that skips it."""

import copy
import logging
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from grader.errors import InterruptedRunError, MachineError
from grader.exercise.dataset import Dataset
from grader.exercise.settings import Limits
from grader.runtime.forbidden.protocol import ForbidRequest
from grader.runtime.protocol import (
    END,
    NO_CELL,
    CallbackRequest,
    CheckpointAnchors,
    CheckpointCandidates,
    CheckReply,
    CreateSnapshot,
    DataFlow,
    DataFlowQuery,
    ExecutionError,
    ExecutionErrorKind,
    LoadSubmission,
    LocateCheckpoints,
    LocatedCheckpoints,
    Position,
    ResumeRun,
    RpcRequest,
    RpcResponse,
    RunOutput,
    SkipList,
    Snapshot,
    StartRun,
    TraceDataFlow,
)
from grader.runtime.request_types import Request
from grader.runtime.testing.protocol import TestRequest
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest
from grader.sandbox.fit_cache_service import FitCacheService
from grader.sandbox.interfaces import CallbackHandler, Child, FitHandler, SandboxInterface
from grader.sandbox.protocol import ConnectionClosedError, ProtocolError
from grader.sandbox.recovery import MAX_RESTARTS, RecoveryState
from grader.sandbox.termination import diagnose_termination, get_error_kind, get_fatal_signal
from grader.sandbox.watchdog import LimitError, Watchdog

_logger = logging.getLogger(__name__)
# Code that only just met its time limit in the base run must not exceed it in a later run.
_RERUN_TIMEOUT_FACTOR = 2


class ChildTerminatedError(Exception):
    """A check's request hung or killed the child, or the session has no time or restarts left for the request."""

    def __init__(self, kind: ExecutionErrorKind) -> None:
        self.kind = kind


def _describe_dataset(dataset: Dataset) -> str:
    """Return the name of `dataset` without a secret variant's seed, since students may see a CI job's log."""
    return "secret variant" if dataset.is_secret else dataset.name


class Session:
    """All runs of one submission, in one child at a time.

    `is_secondary` lets its child run beside another session's. Call `start_child` before the other session starts one.
    """

    def __init__(
        self, sandbox: SandboxInterface, load_request: LoadSubmission, limits: Limits, is_secondary: bool = False
    ) -> None:
        self.sandbox = sandbox
        self.load_request = load_request
        self.limits = limits
        self.is_out_of_space = False  # a run may have failed because the disk was full
        self.used_library = False  # a watched function or class was used
        self.fit_service = FitCacheService(sandbox, limits, "secondary" if is_secondary else "public")
        # Another thread can set this to end the current run with RunCancelledError.
        self.cancel_event = threading.Event()

        self._is_secondary = is_secondary
        self._exit_stack = ExitStack()
        self._child: Child | None = None
        self._base_output: RunOutput | None = None  # of the first run that reached the end
        self._base_recovery = RecoveryState(SkipList())
        self._recoveries: dict[tuple[str, bool], RecoveryState] = {}  # keyed by (dataset name, perturbed)

        # The state of the current run.
        self._run_request = StartRun(Dataset())  # replays the run up to the position where it is paused
        self._recovery = self._base_recovery
        self._is_paused = False  # `_child` is alive and waiting at `_run_request.stop_position`
        self._fatal_errors: list[ExecutionError] = []  # each of these terminated a child
        self._fatal_test_cells: set[int] = set()  # so did the test of each of these cells
        # The program and the checks' requests each get `_budget_seconds`.
        self._budget_seconds = self._remaining_run_seconds = self._remaining_request_seconds = 0.0
        self._terminated_suite_seconds = 0.0  # taken by a suite's requests that hung or killed the child
        self._replay_seconds = 0.0  # taken by replaying the program after a request terminated its child
        self._request_watchdog: Watchdog | None = None  # shared by all requests during one pause

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_child()

    @property
    def received_bytes(self) -> int:
        """The approximate memory that the current child's replies occupy once decoded."""
        return self._child.received_bytes if self._child else 0

    @property
    def has_terminated_child(self) -> bool:
        """True if the submission's code has hung or killed a child, on any dataset."""
        recoveries = [self._base_recovery, *self._recoveries.values()]
        return any(recovery.restart_count or recovery.terminated_request_count for recovery in recoveries)

    @property
    def charged_seconds(self) -> float:
        """The time charged to the current run and to the checks' requests during it."""
        return 2 * self._budget_seconds - self._remaining_run_seconds - self._remaining_request_seconds

    def start_child(self) -> None:
        """Start the child now, rather than at the first request."""
        self._ensure_child()

    def start_run(
        self,
        dataset: Dataset,
        names: list[str],
        until: Position = END,
        *,
        snapshot: Snapshot | None = None,
        perturbed: bool = False,
        omit_values: bool = False,
    ) -> RunOutput:
        """Run the submission on `dataset`, pause before `until`, and return the output with the values of `names`.

        The first run to reach the end is the base run. Later runs execute only the statements that it executed.
        """
        _logger.debug("Running: file=%r dataset=%r", self.load_request.submission.name, _describe_dataset(dataset))
        if self._base_output and not self._base_output.used_snapshot:
            snapshot = None
        self._run_request = StartRun(
            dataset, names, until, self._base_output is None, perturbed, snapshot=snapshot, omit_values=omit_values
        )
        inherited_recovery = copy.copy(self._base_recovery) if self._base_output else self._base_recovery
        self._recovery = self._recoveries.setdefault((dataset.name, perturbed), inherited_recovery)
        self._is_paused, self._fatal_errors, self._fatal_test_cells = False, [], set()
        self._budget_seconds = self.limits.total_seconds * self._timeout_factor
        self._remaining_run_seconds = self._remaining_request_seconds = self._budget_seconds
        self._terminated_suite_seconds = self._replay_seconds = 0.0
        return self.resume_run(until)

    def resume_run(self, until: Position) -> RunOutput:
        """Continue the current run, pause before `until`, and return its output so far."""
        self._run_request = replace(self._run_request, stop_position=until)
        self._request_watchdog = None
        reply: RunOutput | None = self._send_with_recovery(self._build_run_request, RunOutput)
        self._is_paused = reply is not None
        self._recovery.set_statement_pauses(False)
        output = self._recovery.merge_fatal_errors(reply or RunOutput(), self._fatal_errors)
        self.is_out_of_space |= output.is_disk_full or self._is_disk_full()
        self.used_library |= output.used_library
        if until == END and not self._base_output:
            self._base_output = output
        return output

    def reset_base_run(self) -> None:
        """Treat the next run as the base run."""
        self._base_output = None

    def assume_clean_base_run(self) -> None:
        """Treat every run as a variant's, as if a base run had reached the end with no error."""
        self._base_output = RunOutput(used_snapshot=True)

    def mark_cell_tested(self, cell: int) -> None:
        """Record that the judge has run the test in `cell`, so that the child does not repeat its side effects."""
        self._run_request = replace(self._run_request, test_cells=[*self._run_request.test_cells, cell])

    def locate_checkpoints(self, anchors: list[CheckpointAnchors]) -> list[CheckpointCandidates]:
        """Return one or two candidate checkpoints for each of `anchors`, or END if the analysis fails."""
        reply: LocatedCheckpoints | None = self._send_analysis_request(LocateCheckpoints(anchors), LocatedCheckpoints)
        if reply and len(reply.candidates) == len(anchors):
            return reply.candidates
        return [CheckpointCandidates([END]) for _ in anchors]

    def trace_data_flow(self, queries: list[DataFlowQuery], starter_lines: list[str]) -> list[list[str]]:
        """Return, for each of `queries`, the overridden variables that the student's own code reads."""
        data_flow: DataFlow | None = self._send_analysis_request(TraceDataFlow(queries, starter_lines), DataFlow)
        return data_flow.overrides_read if data_flow else [[] for _ in queries]

    def send_request(self, request: RpcRequest, callback: CallbackHandler) -> RpcResponse:
        """Send a check's `request` to the paused run, and return the response.

        Raise ChildTerminatedError if it hangs or kills the child. The next request replays the run in a new child.
        """
        # All "next" requests of one loop share a time limit.
        response: RpcResponse = self._send_to_paused_run(
            request, RpcResponse | CallbackRequest, callback, resets_timer=request.action != "next"
        )
        return response

    def send_check_request[T: CheckReply](self, request: TestRequest | ForbidRequest, reply_type: type[T]) -> T:
        """Send a `request` that needs no callback to the paused run. Raise ChildTerminatedError as above."""
        send = self._send_suite_request if isinstance(request, LoadSuite | RunSuiteTest) else self._send_to_paused_run
        reply: T = send(request, reply_type)
        return reply

    def create_snapshot(self, dataset: Dataset, perturbed: bool) -> Snapshot | None:
        """Run the provided code on `dataset`, and return a snapshot of its state if that is safe to restore.

        The reply is trusted, so this session must hold the exercise's own code and not a student's.
        """
        child = self._ensure_child()
        timeout_seconds = self.limits.total_seconds
        watchdog = Watchdog(child, self.limits, timeout_seconds, timeout_seconds)
        fit_handler = self._make_fit_handler(child, watchdog)
        try:
            snapshot: Snapshot | None = child.send_request(
                CreateSnapshot(dataset, perturbed), Snapshot | None, watchdog, fit_handler=fit_handler, is_trusted=True
            )
        except (LimitError, ProtocolError) as error:
            raise MachineError(
                f"The exercise's provided code failed on dataset {_describe_dataset(dataset)!r}: "
                f"{get_error_kind(error)} (total_seconds={timeout_seconds:g}, memory_mb={self.limits.memory_mb}, "
                f"disk_mb={self.limits.disk_mb})."
            ) from error
        return snapshot

    def _send_suite_request(self, request: Request, reply_type: Any) -> Any:
        """Send `request`. If it terminates the child, the later tests keep their time budget and their restarts."""
        if self._replay_seconds < self._budget_seconds:
            self._recovery.terminated_request_count = min(self._recovery.terminated_request_count, 1)
        remaining_seconds = self._remaining_request_seconds
        try:
            return self._send_to_paused_run(request, reply_type)
        except ChildTerminatedError:
            self._terminated_suite_seconds += remaining_seconds - self._remaining_request_seconds
            self._remaining_request_seconds = remaining_seconds
            raise

    def _get_request_timeout(self, request: Request) -> float:
        """Return the time limit of `request`, which is reduced for a suite's case so that many hangs end quickly."""
        seconds = self.limits.cell_seconds
        if isinstance(request, RunSuiteTest) and self._terminated_suite_seconds >= self._budget_seconds:
            seconds = min(seconds, self.limits.reduced_case_seconds)
        return seconds * self._timeout_factor

    def _send_to_paused_run(
        self, request: Request, reply_type: Any, callback: CallbackHandler | None = None, resets_timer: bool = True
    ) -> Any:
        """Send `request` and return the reply, after replaying the run if an earlier request terminated its child."""
        if self._remaining_request_seconds <= 0 or self._recovery.terminated_request_count >= MAX_RESTARTS:
            raise ChildTerminatedError("timeout")
        if not self._is_paused:
            self._replay_run()
        if not (self._is_paused and self._child):
            raise ChildTerminatedError("crash")
        child = self._child
        if not self._request_watchdog:
            self._request_watchdog = self._create_watchdog(child, self._remaining_request_seconds)
        watchdog = self._request_watchdog
        watchdog.cell_seconds = self._get_request_timeout(request)
        # Reset the timer, or a poll before the child reports this request would add to the previous request's time.
        if resets_timer:
            watchdog.current_cell_seconds = 0.0
        try:
            response = child.send_request(
                request, reply_type, watchdog, callback, self._make_fit_handler(child, watchdog)
            )
        except (LimitError, ProtocolError) as error:
            self._recovery.terminated_request_count += 1
            self._fatal_test_cells.add(self._run_request.stop_position.cell + 1)
            raise ChildTerminatedError(self._close_failed_child(child, error, watchdog).kind) from None
        except BaseException:  # `callback` raised, and the child is still waiting for its result
            self._close_child()
            raise
        finally:
            self._remaining_request_seconds = watchdog.total_seconds - watchdog.spent_seconds
        self.is_out_of_space |= response.is_disk_full
        self.used_library |= response.used_library
        return response

    def _replay_run(self) -> None:
        """Run the program again in a new child, up to the position where the current run was paused."""
        self._remaining_run_seconds = budget_seconds = self.limits.total_seconds * _RERUN_TIMEOUT_FACTOR
        self.resume_run(self._run_request.stop_position)
        self._replay_seconds += budget_seconds - self._remaining_run_seconds

    def _build_run_request(self) -> StartRun | ResumeRun:
        """Return a request that resumes the paused child, or else replays the run from its start."""
        if self._is_paused:
            return ResumeRun(self._run_request.stop_position, self._run_request.test_cells)
        stop_positions = self._base_output.stop_positions if self._base_output else []
        # What earlier tests assigned was lost with the child, so the submission's copies of those tests run instead.
        test_cells = [cell for cell in self._run_request.test_cells if cell in self._fatal_test_cells]
        skip_list = replace(self._recovery.skip_list, stop_positions=stop_positions)
        return replace(self._run_request, skip_list=skip_list, test_cells=test_cells)

    def _send_analysis_request(self, request: LocateCheckpoints | TraceDataFlow, reply_type: Any) -> Any:
        """Send a `request` that only parses the submission. Return None if no child survives that."""
        self._remaining_run_seconds = max(self._remaining_run_seconds, self.limits.total_seconds)
        return self._send_with_recovery(lambda: replace(request, skip_list=self._recovery.skip_list), reply_type)

    def _send_with_recovery(self, build_request: Callable[[], Request], reply_type: Any) -> Any:
        """Send `build_request()` to successive children until one replies. Return None if the run is abandoned."""
        while not self._recovery.is_abandoned:
            request = build_request()
            is_new_child = self._child is None
            child = self._ensure_child()
            watchdog = self._create_watchdog(child, self._remaining_run_seconds)
            fit_handler = self._make_fit_handler(child, watchdog)
            try:
                reply = child.send_request(request, reply_type, watchdog, fit_handler=fit_handler)
            except (LimitError, ProtocolError) as error:
                execution_error = self._close_failed_child(child, error, watchdog)
                # If a reused child fails outside any cell, an earlier run's state is the cause: just retry.
                if is_new_child or execution_error.position.cell != NO_CELL:
                    self._prepare_retry(execution_error, watchdog.spent_seconds)
            else:
                self._remaining_run_seconds -= watchdog.spent_seconds
                return reply
        return None

    def _prepare_retry(self, error: ExecutionError, spent_seconds: float) -> None:
        """Update the recovery state and the time budget after an attempt that ended with `error`."""
        if self._recovery.is_position_uncertain(error):
            self._recovery.set_statement_pauses(True)
            return
        _logger.info("Child ended: reason=%s cell=%d", error.kind, error.position.cell)
        self._fatal_errors.append(error)
        self._remaining_run_seconds -= spent_seconds
        self._recovery.skip_failed_code(error, is_out_of_time=self._remaining_run_seconds <= 0)
        if self._recovery.skip_list.last_position:  # the statements before it need time to run again
            self._remaining_run_seconds = self.limits.total_seconds * _RERUN_TIMEOUT_FACTOR

    def _ensure_child(self) -> Child:
        if not self._child:
            child_context = self.sandbox.open_child(self.limits, self.load_request, self._is_secondary)
            self._child = self._exit_stack.enter_context(child_context)
            try:
                self._child.load_submission(self.load_request)
            except ProtocolError as error:
                raise InterruptedRunError(
                    f"The submission's process exited while loading the submission: {error}."
                ) from error
        return self._child

    def _close_child(self) -> None:
        self._child, self._is_paused, self._request_watchdog = None, False, None
        self._exit_stack.close()

    def _close_failed_child(
        self, child: Child, error: LimitError | ProtocolError, watchdog: Watchdog
    ) -> ExecutionError:
        """Terminate `child`, and return the diagnosis of `error`. Raise InterruptedRunError for an external cause."""
        fatal_signal = get_fatal_signal(child.terminate(is_exiting=isinstance(error, ConnectionClosedError)))
        progress = child.get_progress()
        # Measure before the scratch directory is removed. On a full disk, a write to a mapped file raises SIGBUS.
        if self._is_disk_full() or (fatal_signal and fatal_signal.name == "SIGBUS"):
            self.is_out_of_space = True
        self._close_child()
        return diagnose_termination(get_error_kind(error), fatal_signal, progress, watchdog)

    @property
    def _timeout_factor(self) -> int:
        return 1 if self._run_request.is_base_run else _RERUN_TIMEOUT_FACTOR

    def _create_watchdog(self, child: Child, total_seconds: float) -> Watchdog:
        cell_seconds = self.limits.cell_seconds * self._timeout_factor
        return Watchdog(child, self.limits, cell_seconds, total_seconds, self.cancel_event)

    def _make_fit_handler(self, child: Child, watchdog: Watchdog) -> FitHandler | None:
        if not self.load_request.use_fit_cache:
            return None
        return partial(self.fit_service.handle_request, child=child, watchdog=watchdog)

    def _is_disk_full(self) -> bool:
        return shutil.disk_usage(self.sandbox.temp_directory).free < 2**20
