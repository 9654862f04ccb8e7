"""Run a check against recorded values instead of a submission, without a child process."""

import contextlib
from collections.abc import Collection
from dataclasses import dataclass

from grader.checks.check import Check
from grader.checks.fixtures.context import CheckContext
from grader.checks.proxy.backends import HardcodedValuesBackend, ReplayBackend, UnrecordedRequest
from grader.checks.proxy.failures import CheckFailure, ManualReviewRequired
from grader.errors import ExerciseError
from grader.exercise.dataset import compute_checks_digest
from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import Recording, Reference
from grader.submission.script_splitter import Cell


@dataclass(frozen=True)
class ReplayResult:
    """The outcome of running every case of a check against recorded values."""

    context: CheckContext
    failures: list[CheckFailure]  # omits cases that the recorded values cannot decide
    has_unrecorded_arguments: bool  # the check called a function with arguments that differ from the recorded ones


def replay_check(exercise: Exercise, check: Check, hardcoded_values: Recording, reference: Recording) -> ReplayResult:
    """Run `check` as if a student had hardcoded `hardcoded_values`, with `reference` as the solution's values."""
    replay = ReplayBackend(reference, check.id)
    hardcoded_backend = HardcodedValuesBackend(hardcoded_values, check.id)
    context = CheckContext(
        exercise.settings, hardcoded_backend, replay, replay, sorted_by=exercise.reference.sort_columns
    )
    failures = []
    has_unrecorded_arguments = False
    for case_index in range(len(check.cases)):
        context.is_output_read = False
        try:
            failure = check.run_case(context, case_index)
        except UnrecordedRequest as error:
            if error.access_path.parent and hardcoded_backend.find_recorded(error.access_path):
                has_unrecorded_arguments = True
            continue
        if failure and not context.is_output_read:  # the output is not recorded
            failures.append(failure)
    return ReplayResult(context, failures, has_unrecorded_arguments)


def can_detect_hardcoded_values(
    exercise: Exercise, check: Check, hardcoded_values: Recording, reference: Recording
) -> bool:
    """Return whether `check` rejects a submission that hardcodes `hardcoded_values`."""
    try:
        replay_result = replay_check(exercise, check, hardcoded_values, reference)
    except ExerciseError:  # the check itself breaks on these values
        return True
    return replay_result.has_unrecorded_arguments or bool(replay_result.failures)


def find_requested_cell_ids(exercise: Exercise, check: Check) -> set[str]:
    """Return the ids of the starter cells that `check` passes to `student.written`."""
    requested_ids: set[str] = set()

    def record_cell_ids(cell_ids: Collection[str]) -> list[Cell]:
        requested_ids.update(cell_ids)
        return []

    base_recording = exercise.reference.recordings[0]
    replay = ReplayBackend(base_recording, check.id)
    hardcoded_backend = HardcodedValuesBackend(base_recording, check.id)
    context = CheckContext(exercise.settings, hardcoded_backend, replay, replay, get_answer_cells=record_cell_ids)
    with contextlib.suppress(UnrecordedRequest, ExerciseError):  # the rest of the check may need a child process
        check.run_case(context, 0)
    return requested_ids


def validate_checks_against_reference(
    exercise: Exercise, checks: list[Check], reference: Reference, sources: str
) -> None:
    """Raise ExerciseError if `checks` no longer match `reference`.

    If `sources` has changed since the last build, the checks must also pass on the solution's recorded values.
    """
    check_ids = [check.id for check in checks]
    for index, check in enumerate(checks):
        if unknown_ids := set(check.options.needs) - set(check_ids[:index]):
            raise ExerciseError(f"{check.format_location()}: needs={unknown_ids.pop()!r} is not an earlier question")
        _validate_check_is_recorded(check, reference)
    if reference.checks_digest != compute_checks_digest(sources):
        for check in checks:
            _validate_solution_passes(exercise, check, reference.recordings[0])


def _validate_check_is_recorded(check: Check, reference: Reference) -> None:
    location = check.format_location()
    checkpoint = reference.checkpoints.get(check.id)
    cell = check.options.cell
    if checkpoint and cell is not None and not checkpoint.cell_index <= cell - 1 <= checkpoint.last_cell_index:
        raise ExerciseError(f"{location}: reference.json does not have cell={cell}. Run `grader build`.")
    lacks_variants = check.options.variants and check.id not in reference.recordings[-1].traces
    if check.id not in reference.recordings[0].traces or lacks_variants:
        raise ExerciseError(f"{location}: this check is not in reference.json. Run `grader build`.")


def _validate_solution_passes(exercise: Exercise, check: Check, base_recording: Recording) -> None:
    trace = base_recording.traces[check.id]
    if trace.is_redacted or check.options.solution_fails:
        return
    replay_result = replay_check(exercise, check, base_recording, base_recording)
    location = check.format_location()
    for name in replay_result.context.call_log.names:
        if name not in trace.names and name not in base_recording.values:
            raise ExerciseError(f"{location}: student.{name} is not in reference.json. Run `grader build`.")
    for failure in replay_result.failures:
        if not isinstance(failure, ManualReviewRequired):
            raise ExerciseError(f"{check.format_solution_failure(failure)} Fix the check, or run `grader build`.")
