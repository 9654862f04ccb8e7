"""Record the solution on every dataset, with each question at its checkpoint."""

from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from grader.authoring.build import checkpoint_inference
from grader.checks.check import Check
from grader.checks.proxy.failures import CheckFailure, ManualReviewRequired
from grader.evaluation.reference_recorder import RecordingAttempt, ReferenceRecorder
from grader.exercise.dataset import Dataset
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Checkpoint
from grader.runtime.protocol import END
from grader.secret_variants.recording import record_solution, validate_solution_passes


@dataclass(frozen=True)
class RecordedChecks:
    """The public checks or the hidden checks, with the solution's runs on their datasets."""

    checks: list[Check]
    checkpoints: dict[str, Checkpoint]  # by question id
    attempts: list[RecordingAttempt]  # by dataset, starting with the base dataset


def record_checks(
    recorder: ReferenceRecorder, private: PrivateFiles, public_checks: list[Check], hidden_checks: list[Check]
) -> tuple[RecordedChecks, RecordedChecks]:
    """Record the solution on the public datasets, then on the hidden ones. Raise ExerciseError if it fails a check."""
    exercise = private.exercise
    public = _record_datasets(recorder, exercise.datasets, public_checks, exercise.settings.provided_names)
    if not private.has_hidden_tests:
        return public, RecordedChecks(hidden_checks, {}, [])
    return public, _record_datasets(recorder, private.datasets, hidden_checks, [], public)


def _record_datasets(
    recorder: ReferenceRecorder,
    datasets: list[Dataset],
    checks: list[Check],
    provided_names: list[str],
    public: RecordedChecks | None = None,
) -> RecordedChecks:
    """Find the checkpoints of `checks`, and record them on `datasets`. The variants also record `public`'s checks."""
    checkpoints, base_attempt = _find_checkpoints(recorder, datasets[0], checks, provided_names)
    all_checks = public.checks + checks if public else checks
    all_checkpoints = public.checkpoints | checkpoints if public else checkpoints
    attempts = [base_attempt, *_record_variants(recorder, datasets[1:], all_checks, all_checkpoints, provided_names)]
    checkpoints = _mark_required_checkpoints(recorder, datasets, attempts, checks, checkpoints)
    return RecordedChecks(checks, checkpoints, attempts)


def _find_checkpoints(
    recorder: ReferenceRecorder, base_dataset: Dataset, checks: list[Check], provided_names: list[str]
) -> tuple[dict[str, Checkpoint], RecordingAttempt]:
    """Return the checkpoints of `checks`, and the recording of `base_dataset` at those checkpoints.

    A checkpoint depends on the names that its check reads, which only running the check reveals. So recording and
    inference alternate until the checkpoints' positions stop changing.
    """
    exercise, solution = recorder.exercise, recorder.solution
    test_cell_checks = [(check, list[str]()) for check in checks if check.options.test_cell]
    checkpoints = checkpoint_inference.infer_checkpoints(exercise, solution, test_cell_checks, {})
    names_by_question: dict[str, dict[str, None]] = {check.id: {} for check in checks}  # each value is an ordered set
    delays: Counter[str] = Counter()  # by question id, the cells after its answer that must run before it passes
    while True:
        attempt = record_solution(recorder, base_dataset, checks, checkpoints, provided_names, is_variant=False)
        for check in checks:
            read_names = dict.fromkeys(attempt.recording.traces[check.id].names)
            has_new_names = bool(read_names.keys() - names_by_question[check.id].keys())
            if attempt.find_failure(check.id) and check.id in checkpoints and not has_new_names:
                delays[check.id] += _compute_cell_delay(checkpoints[check.id], recorder)
            names_by_question[check.id] |= read_names
        recorded_positions = recorder.pair_checks_with_positions(checks, checkpoints)
        names_by_check = [(check, list(names_by_question[check.id])) for check in checks]
        checkpoints = checkpoint_inference.infer_checkpoints(exercise, solution, names_by_check, delays)
        if recorder.pair_checks_with_positions(checks, checkpoints) == recorded_positions:
            break
    validate_solution_passes(attempt, checks)
    return checkpoints, attempt


def _compute_cell_delay(checkpoint: Checkpoint, recorder: ReferenceRecorder) -> int:
    """Return the cell count by which to delay `checkpoint` so that the solution's next cell runs before it.

    Return 0 if there is no next cell, or if that cell overwrites the answer.
    """
    later_cell_indexes = [
        cell.starter_cell_index
        for cell in recorder.solution.solution_cells
        if cell.starter_cell_index > checkpoint.last_cell_index
    ]
    if not later_cell_indexes:
        return 0
    delay = later_cell_indexes[0] - checkpoint.last_cell_index
    before_next_cell = replace(checkpoint, following_cell_count=checkpoint.following_cell_count + delay - 1)
    return 0 if checkpoint_inference.is_reassigned_in_next_cell(before_next_cell, recorder.solution) else delay


def _record_variants(
    recorder: ReferenceRecorder,
    datasets: list[Dataset],
    checks: list[Check],
    checkpoints: dict[str, Checkpoint],
    provided_names: list[str],
) -> list[RecordingAttempt]:
    checks = [check for check in checks if check.options.variants]
    attempts = [
        record_solution(recorder, dataset, checks, checkpoints, provided_names, is_variant=True) for dataset in datasets
    ]
    for attempt in attempts:
        validate_solution_passes(attempt, checks)
    return attempts


def _mark_required_checkpoints(
    recorder: ReferenceRecorder,
    datasets: list[Dataset],
    attempts: list[RecordingAttempt],
    checks: list[Check],
    checkpoints: dict[str, Checkpoint],
) -> dict[str, Checkpoint]:
    """Return `checkpoints`, with `requires_checkpoint` set where a check's outcome differs at the end of the file."""
    checkpoints = dict(checkpoints)

    def is_movable_to_end(check: Check) -> bool:
        checkpoint = checkpoints.get(check.id)
        if not checkpoint or checkpoint.requires_checkpoint or check.options.test_cell:
            return False
        return recorder.get_position_after_cell(checkpoint.last_cell_index) != END

    for dataset, attempt in zip(datasets, attempts, strict=True):
        movable_checks = [check for check in checks if check.id in attempt.failures and is_movable_to_end(check)]
        for question_id, failures in recorder.run_checks_at_end(dataset, attempt.recording, movable_checks).items():
            if _summarize_cases(failures) != _summarize_cases(attempt.failures[question_id]):
                checkpoints[question_id] = replace(checkpoints[question_id], requires_checkpoint=True)
    return checkpoints


def _summarize_cases(failures: list[CheckFailure | None]) -> list[object]:
    """Return, for each case, the answer that it sends to manual review, or else whether it passed."""
    return [failure.answer if isinstance(failure, ManualReviewRequired) else failure is None for failure in failures]
