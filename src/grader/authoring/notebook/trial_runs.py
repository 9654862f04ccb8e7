"""Run a trial exercise's tests against one program: as plain code in its process, in the judge, or both at once."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from grader.authoring.notebook.trial_exercise import TrialExercise, TrialTest
from grader.checks.api import create_default_options
from grader.checks.cells.execution import run_cell
from grader.checks.cells.submission_process import run_cell_in_submission
from grader.checks.check import Check
from grader.checks.fixtures.context import CaseContext, CheckContext
from grader.checks.fixtures.reference import ReferenceView
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.backends import CallbackHandler, ReplayBackend
from grader.checks.proxy.failures import CheckAbort, CheckFailure, ManualReviewRequired
from grader.errors import ExerciseError
from grader.evaluation.executor import Executor
from grader.evaluation.live_backend import LiveBackend
from grader.evaluation.reference_recorder import ExerciseErrorFailure, select_unexpected_errors
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.evaluation.scoring import get_earned_fraction
from grader.exercise.dataset import Dataset
from grader.exercise.reference_schema import Recording
from grader.runtime.protocol import END, PARSING, ExecutionError, Position, RpcRequest, RpcResponse
from grader.runtime.testing.protocol import TestOutcome, TestRequest
from grader.sandbox.session import ChildTerminatedError
from grader.sandbox.watchdog import RunCancelledError
from grader.submission.parser import Submission
from grader.values.deserialization import deserialize_for_display

_MAX_REQUEST_COUNT = 3_000  # of one test in the judge, which then takes about a second longer than plain code


class TooManyRequests(CheckFailure):
    """A test that could run in the submission's process made more than `_MAX_REQUEST_COUNT` requests."""


@dataclass(frozen=True)
class Verdict:
    """The result of one test cell in a trial."""

    failure: CheckFailure | None
    assertion_keys: set[str]  # of the assertions that passed
    outcome: TestOutcome | None = None  # None unless the test ran to an end in the program's process

    @property
    def score_fraction(self) -> float:
        return get_earned_fraction(self.failure)


@dataclass
class TrialRun:
    """One run of a program with every test. It has fewer `verdicts` if it was cancelled."""

    verdicts: dict[TrialTest, Verdict] = field(default_factory=dict)
    unexpected_errors: list[ExecutionError] = field(default_factory=list)
    written_paths: set[str] = field(default_factory=set)
    duration_seconds: float = 0.0


@dataclass(frozen=True)
class RunPair:
    """Two runs of one program."""

    plain: TrialRun  # every test ran as plain code in the program's process
    judged: TrialRun  # every test that can be compared ran in the judge


def run_plain(trial: TrialExercise, submission: Submission, dataset: Dataset) -> TrialRun:
    """Run `submission` on `dataset`, with every test in its own process."""
    with trial.grader.open_recording_executor(submission) as executor:
        return _run_tests(trial, executor, dataset, runs_in_judge=lambda test: False)


def run_both_ways(
    trial: TrialExercise, submission: Submission, timeout_seconds: float | None = None, moved_ids: Collection[str] = ()
) -> RunPair:
    """Run `submission` twice at once, and cancel both runs after `timeout_seconds`.

    The questions in `moved_ids` are known to need the submission's process, so they run plainly in both.
    """

    def runs_in_judge(test: TrialTest) -> bool:
        # A trial has no `reference`, so a test that needs it runs plainly, for its side effects.
        if test.needs_judge or test.question.process == "submission" or test.question.id in moved_ids:
            return False
        return not (test.reason_to_skip_judge and trial.is_movable(test))

    with (
        trial.grader.open_recording_executor(submission, is_secondary=True) as plain_executor,
        trial.grader.open_recording_executor(submission) as judged_executor,
        ThreadPoolExecutor(1) as thread_pool,
        _cancel_after(timeout_seconds, [plain_executor, judged_executor]),
    ):
        plain_executor.session.start_child()  # a secondary child must start before the primary one
        plain_future = thread_pool.submit(_run_tests, trial, plain_executor, trial.dataset, lambda test: False)
        judged_run = _run_tests(trial, judged_executor, trial.dataset, runs_in_judge)
        return RunPair(plain_future.result(), judged_run)


@contextmanager
def _cancel_after(timeout_seconds: float | None, executors: list[Executor]) -> Iterator[None]:
    def cancel_runs() -> None:
        for executor in executors:
            executor.session.cancel_event.set()

    timer = threading.Timer(timeout_seconds or threading.TIMEOUT_MAX, cancel_runs)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        cancel_runs()  # after an exception, the other thread must not keep running


class _TrialBackend(LiveBackend):
    """Keeps the outcome of its test, and stops a judge's test whose requests are all too quick to be cancelled."""

    outcome: TestOutcome | None = None
    remaining_request_count = math.inf

    def send_request(
        self,
        access_path: AccessPath,
        request: RpcRequest,
        handle_callback: CallbackHandler,
        has_mutated_arguments: bool,
    ) -> RpcResponse:
        if self._executor.session.cancel_event.is_set():
            raise RunCancelledError
        self.remaining_request_count -= 1
        if self.remaining_request_count < 0:
            raise TooManyRequests
        return super().send_request(access_path, request, handle_callback, has_mutated_arguments)

    def run_test(self, access_path: AccessPath, request: TestRequest) -> TestOutcome:
        self.outcome = super().run_test(access_path, request)
        return self.outcome


def _run_tests(
    trial: TrialExercise, executor: Executor, dataset: Dataset, runs_in_judge: Callable[[TrialTest], bool]
) -> TrialRun:
    run, start_time = TrialRun(), time.monotonic()
    spec = RunSpec(RecordedDataset(dataset, Recording({}, {})))
    try:
        for test in trial.tests:
            preceding_cell_count, _ = executor.cell_matcher.locate_test_cell(test.question.id)
            checkpoint = END if preceding_cell_count is None else Position(preceding_cell_count, PARSING)
            executor.get_output(spec, checkpoint)
            backend, replay = _TrialBackend(executor, spec, checkpoint), ReplayBackend(spec.recording, "")
            if trial.is_movable(test):
                backend.remaining_request_count = _MAX_REQUEST_COUNT
            context = CheckContext(executor.exercise.settings, backend, replay, replay, is_seeded=False)
            run_test = _run_test_in_judge if runs_in_judge(test) else _run_test_plainly
            run.verdicts[test] = Verdict(*run_test(trial, test, context), backend.outcome)
            executor.mark_test_cell_as_run(spec, checkpoint)
        run.unexpected_errors = select_unexpected_errors(executor.submission, executor.get_output(spec))
        run.written_paths = _list_written_paths(executor, spec)
    except RunCancelledError:
        return run
    run.duration_seconds = time.monotonic() - start_time
    return run


def _run_test_in_judge(
    trial: TrialExercise, test: TrialTest, context: CheckContext
) -> tuple[CheckFailure | None, set[str]]:
    """Return the failure of `test`, if any, and the keys of the assertions that passed."""
    assertion_keys: set[str] = set()

    def run_case(student: StudentView, reference: ReferenceView) -> None:
        student._case.assertion_keys = assertion_keys
        run_cell(student, reference, **test.judge_arguments)

    check = Check(
        test.question.id, "", create_default_options(), run_case, [run_case], StudentView, trial.file_directories
    )
    try:
        return check.run_case(context, 0), assertion_keys
    except ExerciseError as error:
        return ExerciseErrorFailure(error), assertion_keys


def _run_test_plainly(
    trial: TrialExercise, test: TrialTest, context: CheckContext
) -> tuple[CheckFailure | None, set[str]]:
    """Return the same as `_run_test_in_judge`. This changes no state of the judge, so it can run beside that."""
    arguments = dict(test.submission_arguments)
    if test.question.reads_reference:  # as when the author runs the notebook
        arguments["trusted"] = arguments.get("trusted", {}) | {"reference": "from grader import reference"}
    with CaseContext(context, test.question.id, trial.file_directories, {}) as case:
        try:
            run_cell_in_submission(StudentView(case), **arguments)
        except CheckFailure as failure:
            return None if isinstance(failure, ManualReviewRequired) else failure, case.assertion_keys
        except CheckAbort as abort:
            raise abort.error from None
        return None, case.assertion_keys


def _list_written_paths(executor: Executor, spec: RunSpec) -> set[str]:
    try:
        response = executor.send_request(spec, END, RpcRequest("list_written_files", []), lambda _: RpcResponse())
    except ChildTerminatedError:  # the program crashes, which `build` reports
        return set()
    paths = deserialize_for_display(response.value)
    return set(paths) if isinstance(paths, list) else set()
