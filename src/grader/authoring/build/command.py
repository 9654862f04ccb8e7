"""Run the steps of `grader build` in order, and write the references and the secret variants."""

import dataclasses
import random
from dataclasses import dataclass

from msgspec.structs import replace

from grader.authoring.build import reference_builder, timing, validation
from grader.authoring.build.forbid_validation import validate_forbid_options
from grader.authoring.build.redaction import redact_hidden_answers, redact_model_answers
from grader.authoring.build.solution_recording import RecordedChecks, record_checks
from grader.authoring.mutant_screening import build_mutant_plan, has_failure_on_smallest_dataset
from grader.authoring.mutation_testing import generate_mutants
from grader.engine.grader import Grader, collect_checks
from grader.exercise import solution_merging
from grader.exercise.generator import generate_sample_data
from grader.exercise.loader import Exercise
from grader.exercise.private_files import SECRET_VARIANTS_FILE, PrivateFiles
from grader.exercise.reference_file import write_reference
from grader.exercise.reference_schema import Checkpoint, Reference
from grader.exercise.secret_key import create_key_file, read_key_settings
from grader.exercise.secret_variants import SecretVariantSet, encode_variant_set
from grader.file_io import replace_file
from grader.sandbox.interfaces import SandboxInterface
from grader.secret_variants import generation
from grader.secret_variants.recording import open_reference_recorder
from grader.submission.parser import Submission

_MAX_MUTANT_COUNT = 6  # the most mutants that are tried for choosing among the secret seeds


@dataclass(frozen=True)
class BuildOutput:
    """The contents of the files that `build` writes, and its notes for the author."""

    public: Reference
    hidden: Reference | None  # None if the exercise has no hidden tests
    variant_set: SecretVariantSet | None  # None if no secret variants are to be stored
    notes: list[str]


def build_exercise(
    private: PrivateFiles, should_create_key: bool = True, sandbox: SandboxInterface | None = None
) -> list[str]:
    """Write the references and the secret variants. Return the notes for the author.

    `sandbox` saves starting another.
    """
    if should_create_key:
        create_key_file(private)
    build_output = record_references(private, sandbox=sandbox)
    write_reference(private.exercise.directory / "reference.json", build_output.public)
    if build_output.hidden:
        write_reference(private.directory / "reference.json", build_output.hidden)
    if build_output.variant_set:
        replace_file(private.directory / SECRET_VARIANTS_FILE, encode_variant_set(build_output.variant_set))
    else:
        (private.directory / SECRET_VARIANTS_FILE).unlink(missing_ok=True)
    return build_output.notes


def record_references(
    private: PrivateFiles, is_for_comparison: bool = False, sandbox: SandboxInterface | None = None
) -> BuildOutput:
    """Record the solution and the known mistakes. Raise ExerciseError if the exercise is invalid.

    `is_for_comparison` skips the secret variants and the timing notes, which a staleness check does not need.
    """
    private = dataclasses.replace(private, generated_data=generate_sample_data(private.directory))
    exercise = private.exercise
    timing_notes: list[str] = []
    variant_set = None
    with Grader.create_for_build(exercise, sandbox) as grader:
        public_checks, hidden_checks = collect_checks(exercise, private)
        validation.validate_checks(private, public_checks, hidden_checks)

        with open_reference_recorder(grader, solution_merging.load_solution(private)) as recorder:
            recorded_public, recorded_hidden = record_checks(recorder, private, public_checks, hidden_checks)
            validation.validate_row_fractions(private, recorder.solution)
            if not is_for_comparison:
                timing_notes = timing.suggest_smaller_variants(recorder, recorded_public)
        validation.validate_recordings(private, recorded_public.attempts, recorded_hidden.attempts)

        public, hidden = reference_builder.create_references(private, recorder, recorded_public, recorded_hidden)
        public, hidden = reference_builder.add_mistake_values(grader, private, public, hidden, hidden_checks)
        validate_forbid_options(grader, private, hidden, hidden_checks)
        if not is_for_comparison:
            supports_secret_variants, variant_set = _generate_variants_to_store(grader, private, hidden)
            public = replace(public, supports_secret_variants=supports_secret_variants)

    public = _redact_public_reference(exercise, public, hidden, recorded_public)
    notes = [
        *validation.list_tolerance_warnings(exercise, recorded_public.attempts + recorded_hidden.attempts),
        *timing_notes,
        *_list_checkpoint_notes(exercise, recorded_public.checkpoints | recorded_hidden.checkpoints),
    ]
    return BuildOutput(public, hidden, variant_set, notes)


def _redact_public_reference(
    exercise: Exercise, public: Reference, hidden: Reference | None, recorded_public: RecordedChecks
) -> Reference:
    public = redact_model_answers(dataclasses.replace(exercise, unsaved_reference=public), recorded_public.checks)
    if hidden:
        public = redact_hidden_answers(public, hidden, recorded_public.checks, recorded_public.attempts)
    return public


def _list_checkpoint_notes(exercise: Exercise, checkpoints: dict[str, Checkpoint]) -> list[str]:
    """Return a note that lists the questions which must be checked before the end of the file, if there are any."""
    descriptions = [
        f"{question_id} after cell {checkpoint.last_cell_index + 1}"
        for question_id, checkpoint in checkpoints.items()
        if checkpoint.requires_checkpoint
    ]
    if not descriptions or exercise.has_cell_roles:
        return []
    return [f"later code changes their variables, so these questions are checked early: {', '.join(descriptions)}."]


def _generate_variants_to_store(
    grader: Grader, private: PrivateFiles, hidden: Reference | None
) -> tuple[bool | None, SecretVariantSet | None]:
    """Return whether secret variants can be generated (None if they are disabled), and the set to store, if any."""
    if not private.exercise.settings.secret_variant:
        return None, None
    if read_key_settings(private).public:  # each instructor generates a set from their own key
        return generation.can_generate_variants(grader, private), None
    if not generation.list_variant_checks(grader):
        return False, None
    hidden_recordings = hidden.recordings[1:] if hidden else []
    mutants = _find_surviving_mutants(grader, private)
    variant_set = generation.generate_secret_variants(grader, private, hidden_recordings, mutants)
    return (True, variant_set) if variant_set.variants else (False, None)


def _find_surviving_mutants(grader: Grader, private: PrivateFiles) -> list[Submission]:
    """Return up to six mutants that move a comparison's boundary, and still pass on the smallest public dataset.

    The choice of seed decides whether such a mutant is caught. Other mutants fail on nearly every seed, or on none.
    """
    mutants = generate_mutants(solution_merging.load_solution(private), private.exercise)
    boundary_mutants = [mutant for mutant in mutants if mutant.moves_boundary]
    random.Random(0).shuffle(boundary_mutants)
    plan = build_mutant_plan(grader.plan)
    survivors = []
    for mutant in boundary_mutants[:_MAX_MUTANT_COUNT]:
        with grader.open_executor(mutant.submission, plan) as executor:
            if not has_failure_on_smallest_dataset(plan, executor) and not executor.session.has_terminated_child:
                survivors.append(mutant.submission)
    return survivors
