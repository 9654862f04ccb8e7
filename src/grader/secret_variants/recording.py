"""Record the solution, and the mistakes that earn partial credit, on any dataset."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from grader.checks.check import Check
from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.evaluation.check_runner import CheckRunner
from grader.evaluation.checkpoint_selection import select_initial_checkpoints
from grader.evaluation.plan import Question
from grader.evaluation.reference_recorder import ExerciseErrorFailure, RecordingAttempt, ReferenceRecorder
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.evaluation.runs import AnswerValues
from grader.exercise import mistakes
from grader.exercise.dataset import Dataset
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Checkpoint, Recording
from grader.exercise.solution_merging import Solution
from grader.runtime.protocol import ExecutionError
from grader.submission.parser import Submission


@contextmanager
def open_reference_recorder(grader: Grader, solution: Solution) -> Iterator[ReferenceRecorder]:
    """Yield a recorder that runs `solution` in two processes: as the student and as the reference."""
    with (
        grader.open_recording_executor(solution.submission, is_secondary=True) as reference_executor,
        grader.open_recording_executor(solution.submission) as student_executor,
    ):
        yield ReferenceRecorder(solution, student_executor, reference_executor)


def record_solution(
    recorder: ReferenceRecorder,
    dataset: Dataset,
    checks: list[Check],
    checkpoints: dict[str, Checkpoint],
    provided_names: list[str],
    is_variant: bool,
) -> RecordingAttempt:
    """Record `checks` on `dataset`. Raise ExerciseError if the solution raises an error that could affect an answer."""
    attempt = recorder.record_run(dataset, recorder.pair_checks_with_positions(checks, checkpoints), provided_names)
    solution_cells = recorder.solution.solution_cells
    last_answer_number = max(
        (number for number, cell in enumerate(solution_cells, 1) if not cell.is_provided), default=0
    )
    has_unexpected_failure = any(attempt.find_failure(check.id) for check in checks if not check.options.solution_fails)
    for error in attempt.unexpected_errors:
        if error.position.cell <= last_answer_number or has_unexpected_failure:
            raise ExerciseError(_describe_execution_error(error, recorder) + (" (on a variant)" if is_variant else ""))
    return attempt


def _describe_execution_error(error: ExecutionError, recorder: ReferenceRecorder) -> str:
    solution = recorder.solution
    cell_index = max(error.source_line.cell, 1) - 1
    is_provided = solution.solution_cells[cell_index].is_provided
    path = recorder.exercise.directory / "starter.py" if is_provided else solution.submission.name
    line_number = solution.submission.cells[cell_index].first_line + error.source_line.line - 1
    return f"{path}, line {line_number}: {error.exception_name or error.kind}: {error.message}"


def validate_solution_passes(attempt: RecordingAttempt, checks: list[Check]) -> None:
    """Raise ExerciseError, listing every failure, if the solution failed any of `checks` in `attempt`."""
    problems = []
    for check in checks:
        failure = attempt.find_failure(check.id)
        if isinstance(failure, ExerciseErrorFailure):
            problems.append(str(failure.error))
        elif failure and not check.options.solution_fails:
            problems.append(check.format_solution_failure(failure))
    if problems:
        raise ExerciseError("\n".join(problems))


def record_partial_credit(
    grader: Grader, private_files: PrivateFiles, recorded_datasets: list[RecordedDataset], questions: list[Question]
) -> list[Recording]:
    """Return the recordings of `recorded_datasets`, with each partial credit mistake's values for `questions`."""
    has_rules = bool(grader.exercise.reference.partial_credit_rules)
    values_by_dataset: list[list[dict[str, AnswerValues]]] = [[] for _ in recorded_datasets]
    for mistake in mistakes.build_partial_credit_submissions(private_files) if has_rules else ():
        with open_check_runner(grader, mistake.submission, questions) as runner:
            for values, recorded_dataset in zip(values_by_dataset, recorded_datasets, strict=True):
                values.append(_record_failing_answers(runner, RunSpec(recorded_dataset), questions))
    return [
        replace(recorded_dataset.recording, partial_credit_values=values)
        for recorded_dataset, values in zip(recorded_datasets, values_by_dataset, strict=True)
    ]


@contextmanager
def open_check_runner(grader: Grader, submission: Submission, questions: list[Question]) -> Iterator[CheckRunner]:
    """Yield a runner that checks an author's `submission` for `questions` at their initial checkpoints."""
    with grader.open_executor(submission, grader.plan, use_snapshots=False) as executor:
        runner = CheckRunner(executor)
        select_initial_checkpoints(runner, questions)
        yield runner


def _record_failing_answers(runner: CheckRunner, spec: RunSpec, questions: list[Question]) -> dict[str, AnswerValues]:
    """Return all of the values of each automatic question that fails in the run `spec`, by question id."""
    questions = [question for question in questions if question.check.id in spec.recording.traces]
    failed_questions = [
        question
        for question, result in zip(questions, runner.run_uncached_checks(spec, questions), strict=True)
        if not result.has_passed and not question.check.options.manual
    ]
    results = runner.run_uncached_checks(spec, failed_questions, continue_on_mismatch=True)
    return {question.check.id: result.answers for question, result in zip(failed_questions, results, strict=True)}
