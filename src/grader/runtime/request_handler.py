"""Dispatch the judge's requests to run, pause and inspect one submission."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from grader.runtime import checkpoint_locator, data_flow, error_suppression, snapshot, tracebacks, variable_lookup
from grader.runtime.execution_context import ExecutionContext, ProgressReporter
from grader.runtime.forbidden.protocol import BeginForbidCheck, FindForbiddenUse, ForbidReport, ForbidRequest
from grader.runtime.program_runner import ProgramRunner
from grader.runtime.protocol import (
    NO_CELL,
    CallbackRequest,
    CreateSnapshot,
    LoadSubmission,
    LocateCheckpoints,
    Position,
    ResumeRun,
    RpcRequest,
    RpcResponse,
    RunOutput,
    StartRun,
    TraceDataFlow,
)
from grader.runtime.request_types import Request
from grader.runtime.rpc_server import RpcServer
from grader.runtime.testing import library_guard
from grader.runtime.testing.protocol import RunTestCell, TestOutcome
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest, SuiteReport
from grader.runtime.working_directory import WorkingDirectory

if TYPE_CHECKING:  # importing it imports pytest, which only a project needs
    from grader.runtime.testing.suite_runner import SuiteRunner

_MAX_ATTEMPTS = 25


class RequestHandler:
    """The child's entry point for requests about one submission.

    `send_callback` sends a request to the judge while an `RpcRequest` is being handled, and returns the response.
    """

    def __init__(
        self,
        load_request: LoadSubmission,
        directory: str,
        progress: ProgressReporter,
        send_callback: Callable[[CallbackRequest], RpcResponse],
    ) -> None:
        self.context = ExecutionContext(load_request, WorkingDirectory(directory), progress)
        self.send_callback = send_callback
        self.runner: ProgramRunner | None = None
        self.rpc_server: RpcServer | None = None
        self.suite_runner: SuiteRunner | None = None
        self.rpc_count = 0
        if load_request.runs_tests:
            library_guard.start_guarding()

    def handle_request(self, request: Request) -> object:
        """Execute `request`, and return the response to send to the judge."""
        match request:
            case RpcRequest():
                return self._handle_rpc(request)
            case RunTestCell():
                from grader.runtime.testing.cell_runner import run_test_cell  # it imports unittest, which is slow

                self._begin_check_request()
                return run_test_cell(self.context, request)
            case BeginForbidCheck() | FindForbiddenUse():
                self._begin_check_request()
                return self._handle_forbid_request(request)
            case LoadSuite() | RunSuiteTest():
                self._begin_check_request()
                return self._handle_suite_request(request)
            case StartRun():
                return self._run_program(request, None, request.stop_position)
            case ResumeRun():
                return self._resume_program(request)
            case LocateCheckpoints():
                return checkpoint_locator.locate_checkpoints(self.context, request)
            case TraceDataFlow():
                return data_flow.trace_data_flow(self.context, request)
            case CreateSnapshot():
                context = self.context
                context.start_run(StartRun(request.dataset, perturbed=request.perturbed))
                return snapshot.create_snapshot(
                    context.load_request.submission,
                    context.namespace,
                    context.answer_aliases,
                    request.dataset.overrides,
                )

    def _resume_program(self, request: ResumeRun) -> RunOutput:
        runner = self.runner
        if runner is None:
            raise RuntimeError(f"Cannot resume until {request.stop_position}: no run is paused. Send StartRun first.")
        if request.test_cells != runner.test_cells:
            runner.test_cells = request.test_cells
            # Skip `close`, which would restore the random state: as in Jupyter, a test cell advances the generators.
            self.rpc_server = None
        return self._run_program(runner.request, runner, request.stop_position)

    def _run_program(
        self, request: StartRun, paused_runner: ProgramRunner | None, stop_position: Position
    ) -> RunOutput:
        """Run until `stop_position`, continuing `paused_runner` if there is one.

        Whenever a run adds to `context.suppressed_lines`, it restarts with those lines suppressed, up to
        `_MAX_ATTEMPTS` attempts in all.
        """
        self.runner = None
        self._close_suite()
        error_suppression.run_state.is_in_check = False
        if self.rpc_server:
            self.rpc_server.close()
            self.rpc_server = None
        for _ in range(_MAX_ATTEMPTS):
            try:
                runner = paused_runner or ProgramRunner(self.context, request)
            except OSError as error:  # raised while writing the working directory's files
                if not tracebacks.is_disk_full_error(error):
                    raise
                return RunOutput(is_disk_full=True)
            suppressed_lines = dict(self.context.suppressed_lines)
            runner.run_until(stop_position)
            if suppressed_lines == self.context.suppressed_lines:
                break
            paused_runner = None
        self.runner = runner
        return runner.build_output()

    def _handle_suite_request(self, request: LoadSuite | RunSuiteTest) -> TestOutcome:
        from grader.runtime.testing.suite_runner import SuiteRunner

        if isinstance(request, LoadSuite):
            self._close_suite()
            data_files = self.runner.request.dataset.files if self.runner else {}
            self.suite_runner = SuiteRunner(self.context, request, data_files)
            return self.suite_runner.collect_tests()
        if not self.suite_runner:
            return TestOutcome(suite=SuiteReport(needs_loading=True))
        return self.suite_runner.run_test(request)

    def _close_suite(self) -> None:
        if self.suite_runner:
            self.suite_runner.close()
            self.suite_runner = None

    def _handle_forbid_request(self, request: ForbidRequest) -> ForbidReport:
        context = self.context
        if not context.forbidden_uses:
            return ForbidReport()
        if isinstance(request, BeginForbidCheck):
            context.forbidden_uses.begin_check()
            return ForbidReport()
        aliases = variable_lookup.find_answer_variables(
            context.get_visible_variables(), context.load_request.answer_specs
        )
        answer_names, other_answer_names = (
            {aliases.get(name, name) for name in names} for names in (request.answer_names, request.other_answer_names)
        )
        return ForbidReport(context.forbidden_uses.find_use(request.forbidden_names, answer_names, other_answer_names))

    def _handle_rpc(self, request: RpcRequest) -> RpcResponse:
        if request.action != "next":  # all `next` calls of one loop share one timeout
            self._begin_check_request()
        if not self.rpc_server:
            self.rpc_server = RpcServer(self.context, self.send_callback)
        return self.rpc_server.handle_request(request)

    def _begin_check_request(self) -> None:
        """Start a new timeout, and stop suppressing errors in the student's functions."""
        self.rpc_count += 1
        self.context.progress.report_position(self.context.attempt_count, Position(NO_CELL, self.rpc_count), 0)
        error_suppression.run_state.is_in_check = True
