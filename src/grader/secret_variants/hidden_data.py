"""Generate an exercise's hidden data from its current key, and record the solution on that data."""

import dataclasses

from grader.engine.grader import Grader, collect_checks
from grader.errors import ExerciseError
from grader.evaluation.run_spec import RecordedDataset
from grader.exercise import solution_merging
from grader.exercise.generator import GENERATOR_FILE, GeneratedData, run_generator
from grader.exercise.private_files import PrivateFiles
from grader.exercise.secret_key import get_confidential_key
from grader.secret_variants.recording import (
    open_reference_recorder,
    record_partial_credit,
    record_solution,
    validate_solution_passes,
)


def generate_hidden_data(grader: Grader, private_files: PrivateFiles) -> GeneratedData:
    """Return the generated files, with recordings to replace those that `build` made on sample data."""
    generator_path = private_files.directory / GENERATOR_FILE
    files = run_generator(generator_path, get_confidential_key(private_files))
    private_files = dataclasses.replace(private_files, generated_data=GeneratedData(files))
    stored_reference, plan = private_files.stored_reference, grader.plan
    hidden_checks = collect_checks(private_files.exercise, private_files)[1]
    hidden_checks = [check for check in hidden_checks if check.id in stored_reference.recordings[0].traces]
    checkpoints = grader.exercise.reference.checkpoints | stored_reference.checkpoints
    recorded_datasets = []
    with open_reference_recorder(grader, solution_merging.load_solution(private_files)) as recorder:
        recorder.use_secret_fit_cache()
        datasets_with_samples = zip(private_files.datasets, stored_reference.recordings, strict=True)
        for index, (dataset, sample_recording) in enumerate(datasets_with_samples):
            checks = [check for check in (*plan.public_checks, *hidden_checks) if check.id in sample_recording.traces]
            try:
                attempt = record_solution(recorder, dataset, checks, checkpoints, [], is_variant=index > 0)
                validate_solution_passes(attempt, checks)
            except ExerciseError as error:
                raise ExerciseError(
                    f"{error}\nThis failure is on the data that {generator_path} generates for this key. "
                    "The solution must pass for any key: fix the check or the generator, or use another key."
                ) from error
            recorded_datasets.append(RecordedDataset(dataset, attempt.recording))
    questions = [*plan.public_questions, *(plan.build_question(check, stored_reference) for check in hidden_checks)]
    return GeneratedData(files, record_partial_credit(grader, private_files, recorded_datasets, questions))
