"""Prepare a `Grader` for official grading."""

import dataclasses

from msgspec.structs import replace

from grader.engine.grader import Grader
from grader.errors import ExerciseError, LibraryMismatchError
from grader.exercise import solution_merging
from grader.exercise.dataset import compute_checks_digest
from grader.exercise.private_files import SECRET_VARIANTS_FILE, PrivateFiles
from grader.exercise.secret_variants import SecretVariantSet, decode_variant_set
from grader.secret_variants.generation import (
    compute_generation_digest,
    generate_secret_variants,
    get_failed_question_ids,
)
from grader.secret_variants.hidden_data import generate_hidden_data


def prepare_secret_variants(grader: Grader, private_files: PrivateFiles) -> SecretVariantSet:
    """Return the secret variants that `build` or `release` stored, or else draw them from the key.

    The result also has any generated hidden data, which only `release` stores.
    """
    variant_set = _read_stored_variants(private_files)
    if not private_files.has_solution:
        return variant_set or SecretVariantSet()
    generated_data = generate_hidden_data(grader, private_files) if private_files.has_generator else None
    if generated_data:
        grader.use_secret_variants(SecretVariantSet(generated_data=generated_data))
    hidden_recordings = generated_data.recordings if generated_data else private_files.recordings
    if variant_set and variant_set.input_digest != compute_generation_digest(private_files):
        variant_set = None
    _validate_references(grader, private_files, variant_set or SecretVariantSet())
    if grader.exercise.reference.supports_secret_variants is False:
        return SecretVariantSet(generated_data=generated_data)
    variant_set = variant_set or generate_secret_variants(grader, private_files, hidden_recordings[1:])
    return replace(variant_set, generated_data=generated_data)


def _read_stored_variants(private_files: PrivateFiles) -> SecretVariantSet | None:
    path = private_files.directory / SECRET_VARIANTS_FILE
    if not path.exists() or not private_files.exercise.settings.secret_variant:
        return None
    if not (variant_set := decode_variant_set(path.read_bytes())):
        command = "build" if private_files.has_solution else "release"
        raise ExerciseError(f"{path} is damaged. Run `grader {command}` again.")
    return variant_set


def _validate_references(grader: Grader, private_files: PrivateFiles, variant_set: SecretVariantSet) -> None:
    """Raise an error if the solution no longer passes against the recorded references.

    It is graded only if the checks or the libraries have changed since `build`, or the reference has no
    `input_digests`.
    """
    reference = grader.exercise.reference
    has_edited_checks = reference.checks_digest != compute_checks_digest(grader.exercise.check_sources) or (
        private_files.has_hidden_tests
        and private_files.reference.checks_digest != compute_checks_digest(private_files.check_sources)
    )
    if not (has_edited_checks or grader.library_differences or reference.input_digests is None):
        return
    plan = dataclasses.replace(grader.plan, variant_set=variant_set)
    result = grader.grade_submission(solution_merging.load_solution(private_files).submission, plan)
    if failed_ids := get_failed_question_ids(result):
        if grader.library_differences and not has_edited_checks:
            raise LibraryMismatchError(f"The solution fails {min(failed_ids)} with {grader.library_differences}.")
        path = private_files.directory / "solution.py"
        raise ExerciseError(f"{path} fails {min(failed_ids)}. Fix the check, or run `grader build`.")
