"""Run one submission to any checkpoint of any RunSpec, and cache the outputs.

This is the only way in which grading runs a submission. `Session`, which it owns, recovers from hangs and crashes.
"""

import contextlib
from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

from grader.checks.proxy.backends import CallbackHandler, ReplayBackend
from grader.evaluation.run_spec import RunSpec, VariableOverride
from grader.exercise.cell_matching import CellMatcher
from grader.exercise.data_changing_lines import DataChangingLine, remove_data_changing_lines
from grader.exercise.loader import Exercise
from grader.runtime.forbidden.protocol import ForbidRequest
from grader.runtime.protocol import END, CheckReply, Position, RpcRequest, RpcResponse, RunOutput, Snapshot
from grader.runtime.testing.protocol import TestRequest
from grader.sandbox.session import ChildTerminatedError, Session
from grader.submission.parser import Submission

SnapshotMap = Mapping[tuple[str, bool], Snapshot | None]  # by the dataset's name, and whether the run is perturbed
SessionFactory = Callable[[Submission], contextlib.AbstractContextManager[Session]]


class IsolationError(RuntimeError):
    """A run was requested in a process that may hold data which that run must not see. It is always our bug."""


class _PausedRun(NamedTuple):
    spec: RunSpec
    checkpoint: Position


class Executor:
    """Runs `submission` in sessions from `create_session`. A program is run again only if a check needs that.

    A process that has seen hidden data or the solution's values could reveal them in any later output. So each
    combination of overrides and removed lines has its own session, in which public runs precede hidden ones.

    `create_background_session` allows the public variants to run beside the base run.
    """

    def __init__(
        self,
        exercise: Exercise,
        submission: Submission,
        create_session: SessionFactory,
        snapshots: SnapshotMap | None = None,
        create_background_session: SessionFactory | None = None,
    ) -> None:
        self.exercise, self.original_submission = exercise, submission
        self._create_session, self._create_background_session = create_session, create_background_session
        self._snapshots = snapshots or {}
        self._exit_stack = contextlib.ExitStack()
        self.outputs: dict[tuple[RunSpec, Position], RunOutput] = {}
        self._paused_run: _PausedRun | None = None
        self._was_out_of_space = False  # in a session that is now closed
        self._open_session((), ())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close_session()

    @property
    def is_out_of_space(self) -> bool:
        """Whether any run so far may have met a full disk."""
        return self._was_out_of_space or self.session.is_out_of_space

    def close_session(self) -> None:
        """End the child. Only `restart_session` may follow."""
        self._exit_stack.close()

    def restart_session(self, spec: RunSpec) -> None:
        """Close the session, and open a new one for the runs that have `spec`'s overrides and removed lines."""
        self._was_out_of_space = self.is_out_of_space
        self.close_session()
        self._open_session(spec.overrides, spec.removed_lines)

    def create_background_executor(self, spec: RunSpec) -> "Executor | None":
        """Return a second executor for the runs that have `spec`'s overrides and removed lines, if one is allowed."""
        if not self._create_background_session:
            return None
        executor = Executor(self.exercise, self.original_submission, self._create_background_session, self._snapshots)
        executor.restart_session(spec)
        return executor

    def merge_outputs(self, other: "Executor") -> None:
        """Adopt the runs of `other`, which ran the same program on other datasets."""
        self.outputs |= other.outputs
        self.session.used_library |= other.session.used_library
        self.session.is_out_of_space |= other.session.is_out_of_space

    def get_output(self, spec: RunSpec, checkpoint: Position = END) -> RunOutput:
        """Return the output of the run `spec` up to `checkpoint`, running it unless that is cached."""
        if (spec, checkpoint) not in self.outputs:
            self._run_to_checkpoint(spec, checkpoint)
        return self.outputs[spec, checkpoint]

    def send_request(
        self, spec: RunSpec, checkpoint: Position, request: RpcRequest, handle_callback: CallbackHandler
    ) -> RpcResponse:
        """Send a check's `request` to the run `spec`, paused at `checkpoint`. Raises ChildTerminatedError."""
        if self._paused_run != (spec, checkpoint):
            self._run_to_checkpoint(spec, checkpoint)
        self._is_mutated |= request.action != "name"
        return self.session.send_request(request, handle_callback)

    def send_check_request[T: CheckReply](
        self, spec: RunSpec, checkpoint: Position, request: TestRequest | ForbidRequest, reply_type: type[T]
    ) -> T:
        """Send any other `request` of a check in the same way, and return its reply, a `reply_type`."""
        if self._paused_run != (spec, checkpoint):
            self._run_to_checkpoint(spec, checkpoint)
        self._is_mutated = True
        return self.session.send_check_request(request, reply_type)

    def is_mutated(self, spec: RunSpec, checkpoint: Position) -> bool:
        """Return whether a check may have changed the run `spec` since it paused at `checkpoint`."""
        return self._is_mutated and self._paused_run == (spec, checkpoint)

    def discard_paused_run(self) -> None:
        """Make the next request start a new run, on which no check has acted."""
        self._paused_run = None

    def discard_runs(self) -> None:
        """Clear the cache, and make the next run a base run, which skips no statement that failed earlier."""
        self.outputs, self._paused_run = {}, None
        self.session.reset_base_run()

    def mark_test_cell_as_run(self, spec: RunSpec, checkpoint: Position) -> None:
        """Skip the submission's copy of the test cell after `checkpoint`, so that its effects do not occur twice."""
        cell_number = checkpoint.cell + 1
        if self._paused_run == (spec, checkpoint) and cell_number in self.cell_matcher.test_cell_numbers:
            self.session.mark_cell_tested(cell_number)

    def _open_session(
        self, overrides: tuple[VariableOverride, ...], removed_lines: tuple[DataChangingLine, ...]
    ) -> None:
        """Create the session and the state that depends on it. The session starts a child at its first use."""
        self._overrides, self._removed_lines = overrides, removed_lines
        self.submission = remove_data_changing_lines(removed_lines, self.original_submission)
        self.session = self._exit_stack.enter_context(self._create_session(self.submission))
        self.cell_matcher = CellMatcher(self.exercise, self.submission)
        self.outputs, self._paused_run = {}, None
        self._is_mutated = self._has_run_hidden_dataset = False

    def _enforce_isolation(self, spec: RunSpec) -> None:
        if (spec.overrides, spec.removed_lines) != (self._overrides, self._removed_lines):
            raise IsolationError("The run's overrides or removed_lines are not the session's: call restart_session.")
        if spec.is_public and self._has_run_hidden_dataset:
            raise IsolationError(f"Public dataset {spec.dataset.name!r} was requested after a hidden dataset.")
        if not spec.is_public:
            self._has_run_hidden_dataset = True
            self.session.fit_service.cache_name = "secret"

    def _run_to_checkpoint(self, spec: RunSpec, checkpoint: Position) -> None:
        """Resume the paused run if `checkpoint` is still ahead of it, or else start `spec` from the beginning."""
        self._enforce_isolation(spec)
        paused_run = self._paused_run
        if paused_run and paused_run.spec == spec and paused_run.checkpoint < checkpoint:
            overrides = _select_overrides(spec, paused_run.checkpoint, checkpoint)
            output = self.session.resume_run(overrides[0].position if overrides else checkpoint)
        else:
            overrides = _select_overrides(spec, None, checkpoint)
            output = self._start_run(spec, overrides[0].position if overrides else checkpoint)
        for override in overrides:
            self._apply_override(spec, override)
        if overrides:
            output = self.session.resume_run(checkpoint)
        self._paused_run, self._is_mutated = _PausedRun(spec, checkpoint), False
        self.outputs.setdefault((spec, checkpoint), output)

    def _start_run(self, spec: RunSpec, stop_position: Position) -> RunOutput:
        return self.session.start_run(
            spec.dataset,
            spec.source.prefetched_names,
            stop_position,
            snapshot=self._snapshots.get((spec.dataset.name, spec.is_perturbed)),
            perturbed=spec.is_perturbed,
            omit_values=self.exercise.has_cell_roles,  # such a run pauses at every test cell
        )

    def _apply_override(self, spec: RunSpec, override: VariableOverride) -> None:
        recording = spec.source.override_recording or spec.recording
        value = ReplayBackend(recording, override.question_id).get_value(override.name)
        self.session.resume_run(override.position)
        with contextlib.suppress(ChildTerminatedError):
            self.session.send_request(RpcRequest("set", [override.name, value]), lambda _: RpcResponse())


def _select_overrides(spec: RunSpec, start: Position | None, end: Position) -> list[VariableOverride]:
    """Return `spec`'s overrides after `start` and up to `end` for which the solution has a recorded value."""
    traces = (spec.source.override_recording or spec.recording).traces
    return [
        override
        for override in spec.overrides
        if override.question_id in traces and (start is None or start < override.position) and override.position <= end
    ]
