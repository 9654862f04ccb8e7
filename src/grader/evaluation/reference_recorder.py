"""Record the `reference` side of each check.

The solution runs in two children at once: one answers for `reference`, and the other for `student`.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from grader.checks.check import Check
from grader.checks.fixtures.context import CheckContext
from grader.checks.proxy.backends import RecordingBackend, ReplayBackend
from grader.checks.proxy.failures import CheckFailure, ManualReviewRequired
from grader.errors import ExerciseError
from grader.evaluation.executor import Executor
from grader.evaluation.live_backend import LiveBackend
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.exercise.dataset import Dataset
from grader.exercise.reference_schema import Checkpoint, QuestionTrace, RecordedResult, Recording
from grader.exercise.solution_merging import Solution
from grader.exercise.sort_detection import find_sorted_answers
from grader.runtime.protocol import END, PARSING, ExecutionError, Position, RunOutput
from grader.submission.parser import Submission
from grader.values.schema import UNSET, OmittedValue, RaisedException

FailuresByQuestion = dict[str, list[CheckFailure | None]]  # by question id, then by case


@dataclass(eq=False)
class ExerciseErrorFailure(CheckFailure):
    """A check raised ExerciseError. That is not final, since the check may pass at a later checkpoint."""

    error: ExerciseError


@dataclass(frozen=True)
class RecordingAttempt:
    """The recording of the solution on one dataset, with whatever went wrong while it was made."""

    recording: Recording
    contexts: dict[str, CheckContext]  # by question id
    failures: FailuresByQuestion
    unexpected_errors: list[ExecutionError]  # excludes errors in test cells and in cells marked `# RAISES`
    duration_seconds: float

    @property
    def is_successful(self) -> bool:
        return not self.unexpected_errors and not any(map(self.find_failure, self.failures))

    def find_failure(self, question_id: str) -> CheckFailure | None:
        """Return the first failure of `question_id` that is not a request for manual review."""
        for failure in self.failures[question_id]:
            if failure and not isinstance(failure, ManualReviewRequired):
                return failure
        return None


class ReferenceRecorder:
    """Records `solution`, which both executors must run. `reference_executor` must have a secondary session."""

    def __init__(self, solution: Solution, student_executor: Executor, reference_executor: Executor) -> None:
        self.exercise, self.solution = student_executor.exercise, solution
        self.sorted_by = find_sorted_answers(solution)
        self.student_executor, self.reference_executor = student_executor, reference_executor
        reference_executor.session.start_child()  # a secondary child must start before the primary one

    def use_secret_fit_cache(self) -> None:
        """Share one fit between both children, in the secret cache. `build` has shown that the solution repeats."""
        for executor in (self.student_executor, self.reference_executor):
            executor.session.fit_service.cache_name = "secret"

    def get_position_after_cell(self, cell_index: int | None) -> Position:
        """Return the position in the solution that follows the starter's cell `cell_index`, or END for None."""
        if cell_index is None:
            return END
        cells = self.solution.solution_cells
        cell_count = sum(cell.starter_cell_index <= cell_index for cell in cells)
        return END if cell_count == len(cells) else Position(cell_count, PARSING)

    def pair_checks_with_positions(
        self, checks: list[Check], checkpoints: dict[str, Checkpoint]
    ) -> list[tuple[Check, Position]]:
        """Return each of `checks` with the position at which it is recorded: its checkpoint, or else END."""
        cell_indexes = {question_id: checkpoint.recording_cell_index for question_id, checkpoint in checkpoints.items()}
        return [(check, self.get_position_after_cell(cell_indexes.get(check.id))) for check in checks]

    def record_run(
        self,
        dataset: Dataset,
        positioned_checks: list[tuple[Check, Position]],
        provided_names: list[str],
        is_seeded: bool = True,
    ) -> RecordingAttempt:
        """Record `positioned_checks` on `dataset`, and the variables `provided_names` even if no check reads them."""
        spec = RunSpec(RecordedDataset(dataset, Recording({}, {}), provided_names=tuple(provided_names)))
        self._discard_runs()
        recording, contexts, failures = Recording({}, {}), {}, {}
        for check, checkpoint in sorted(positioned_checks, key=lambda pair: pair[1]):
            recording.traces[check.id] = QuestionTrace([])
            replay = ReplayBackend(recording, check.id)
            contexts[check.id] = context = CheckContext(
                self.exercise.settings,
                student_backend=LiveBackend(self.student_executor, spec, checkpoint),
                reference_backend=RecordingBackend(
                    LiveBackend(self.reference_executor, spec, checkpoint), replay.trace
                ),
                replay=replay,
                run_output=self._run_to_checkpoint(spec, checkpoint),
                sorted_by=self.sorted_by,
                is_seeded=is_seeded and not check.options.test_cell,  # a test cell continues the notebook's generator
            )
            failures[check.id] = _run_all_cases(check, context)
            if check.options.test_cell:
                self.student_executor.mark_test_cell_as_run(spec, checkpoint)
            recording.traces[check.id] = _complete_trace(replay.trace, context)

        checks = [check for check, _ in positioned_checks]
        executor = self.reference_executor if self._is_reference_needed(checks) else self.student_executor
        output = executor.get_output(spec)
        recording.values.update(output.values)
        traces = {check.id: recording.traces[check.id] for check in checks}
        recording = Recording(recording.values, traces, row_counts=self._select_provided_row_counts(output))
        _deduplicate_variable_values(recording)
        unexpected_errors = select_unexpected_errors(self.solution.submission, output)
        return RecordingAttempt(recording, contexts, failures, unexpected_errors, executor.session.charged_seconds)

    def run_checks_at_end(self, dataset: Dataset, recording: Recording, checks: list[Check]) -> FailuresByQuestion:
        """Run `checks` at the end of the solution, against its own `recording` on `dataset`."""
        spec = RunSpec(RecordedDataset(dataset, recording))
        self._discard_runs()
        failures = {}
        for check in checks:
            replay, backend = ReplayBackend(recording, check.id), LiveBackend(self.student_executor, spec, END)
            output = self.student_executor.get_output(spec)
            context = CheckContext(self.exercise.settings, backend, replay, replay, output, self.sorted_by)
            failures[check.id] = _run_all_cases(check, context)
        return failures

    def _discard_runs(self) -> None:
        """Make the next run a base run, since the solution must succeed on every dataset with nothing skipped."""
        self.student_executor.discard_runs()
        self.reference_executor.discard_runs()

    def _run_to_checkpoint(self, spec: RunSpec, checkpoint: Position) -> RunOutput:
        """Return the student side's output. The reference side runs concurrently if a check seems to use it."""
        if "reference." not in self.exercise.check_sources:
            return self.student_executor.get_output(spec, checkpoint)
        with ThreadPoolExecutor(1) as thread_pool:
            future = thread_pool.submit(self.reference_executor.get_output, spec, checkpoint)
            output = self.student_executor.get_output(spec, checkpoint)
            future.result()
        return output

    def _is_reference_needed(self, checks: list[Check]) -> bool:
        """Return False for plain test cells, which ask nothing of `reference`, so that its run can be skipped."""
        has_run = bool(self.reference_executor.outputs)
        options = [check.options for check in checks]
        return has_run or not all(option.test_cell or option.manual or option.runs_in_submission for option in options)

    def _select_provided_row_counts(self, output: RunOutput) -> dict[str, int]:
        groups = [group for groups in self.exercise.starter_statement_groups for group in groups if not group.is_stub]
        provided_names = {name for group in groups for name in group.bound_names}
        return {name: row_count for name, row_count in output.row_counts.items() if name in provided_names}


def select_unexpected_errors(solution: Submission, output: RunOutput) -> list[ExecutionError]:
    """Return the errors in the `output` of `solution`, except in its test cells and its cells marked `# RAISES`."""
    cells = enumerate(solution.cells, 1)
    exempt_numbers = {number for number, cell in cells if cell.role == "test" or "# RAISES" in cell.source}
    return [error for error in output.execution_errors if error.position.cell not in exempt_numbers]


def _run_all_cases(check: Check, context: CheckContext) -> list[CheckFailure | None]:
    try:
        return [check.run_case(context, case_index) for case_index in range(len(check.cases))]
    except ExerciseError as error:
        return [ExerciseErrorFailure(error)]


def _complete_trace(trace: QuestionTrace, context: CheckContext) -> QuestionTrace:
    """Add what the check read from `student` to `trace`, since feedback shows the solution's value for each name."""
    call_log = context.call_log
    for name in call_log.names:
        value = call_log.values.get(name, UNSET)
        if name not in trace.results and value != UNSET and not isinstance(value, RaisedException):
            trace.results[name] = RecordedResult(value)
    return QuestionTrace(
        list(call_log.names),
        trace.results,
        sorted(set(call_log.data_keys)),
        context.raised_exceptions,
        asserting_test_keys=sorted(context.asserting_test_keys),
        replaced_names=sorted(context.replaced_names),
    )


def _deduplicate_variable_values(recording: Recording) -> None:
    """Keep each variable once in `recording.values`, and in a trace only if that question saw another value."""
    values = recording.values
    for trace in recording.traces.values():
        for name in [key for key in trace.results if ":" not in key]:
            value = trace.results[name].value
            if name not in values or isinstance(values[name], OmittedValue):
                values[name] = value
            if values[name] == value and not isinstance(value, OmittedValue):
                del trace.results[name]
