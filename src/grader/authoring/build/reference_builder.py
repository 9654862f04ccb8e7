"""Assemble the public and hidden references from the recordings of the solution and the known mistakes."""

from msgspec.structs import replace

from grader.authoring.build.fingerprints import build_partial_credit_rules, record_fingerprints
from grader.authoring.build.solution_recording import RecordedChecks
from grader.authoring.build.timing import compute_runtime_profile
from grader.checks.check import Check
from grader.engine.grader import Grader
from grader.evaluation.plan import Question
from grader.evaluation.reference_recorder import ReferenceRecorder
from grader.evaluation.run_spec import RecordedDataset
from grader.exercise.dataset import Dataset, compute_checks_digest
from grader.exercise.features import detect_features
from grader.exercise.library_versions import get_library_versions
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Reference
from grader.exercise.staleness import compute_partial_credit_digests
from grader.secret_variants.recording import record_partial_credit


def create_references(
    private: PrivateFiles, recorder: ReferenceRecorder, recorded_public: RecordedChecks, recorded_hidden: RecordedChecks
) -> tuple[Reference, Reference | None]:
    """Return the public reference, and the hidden one if there are hidden tests. Neither has a mistake's values yet."""
    exercise = private.exercise
    libraries = get_library_versions(exercise.imports, exercise.settings.libraries)
    partial_credit_rules = build_partial_credit_rules(private)
    exercise_digests = exercise.compute_input_digests(bool(partial_credit_rules))
    input_digests = exercise_digests | compute_partial_credit_digests(private.mistakes)
    features = detect_features(exercise.starter_text, exercise.check_sources)
    checks = recorded_public.checks + recorded_hidden.checks
    public = Reference(
        exercise.build_digest,
        libraries,
        [attempt.recording for attempt in recorded_public.attempts],
        recorded_public.checkpoints,
        recorder.sorted_by,
        has_hidden_tests=private.has_hidden_tests,
        hidden_points=sum((check.options.points for check in recorded_hidden.checks), 0.0),
        solution_digest=private.solution_digest,
        checks_digest=compute_checks_digest(exercise.check_sources),
        partial_credit_rules=partial_credit_rules,
        profile=compute_runtime_profile([recorded_public.attempts[0], *recorded_hidden.attempts[:1]]),
        input_digests=input_digests,
        features=replace(features, has_submission_tests=any(check.options.runs_in_submission for check in checks)),
    )
    if not private.has_hidden_tests:
        return public, None
    hidden = Reference(
        private.build_digest,
        libraries,
        [attempt.recording for attempt in recorded_hidden.attempts],
        recorded_hidden.checkpoints,
        checks_digest=compute_checks_digest(private.check_sources),
        input_digests=input_digests,
    )
    return public, hidden


def add_mistake_values(
    grader: Grader, private: PrivateFiles, public: Reference, hidden: Reference | None, hidden_checks: list[Check]
) -> tuple[Reference, Reference | None]:
    """Return `public` and `hidden` with the known mistakes' partial credit values and fingerprints.

    Each step grades against the result of the previous one. `grader` is left using the returned public reference.
    """
    grader.use_reference(public)
    if public.partial_credit_rules:
        plan = grader.plan
        public = _add_partial_credit_values(grader, private, public, private.exercise.datasets, plan.public_questions)
        if hidden:
            questions = [*plan.public_questions, *(plan.build_question(check, hidden) for check in hidden_checks)]
            hidden = _add_partial_credit_values(grader, private, hidden, private.datasets, questions)
        grader.use_reference(public)
    public = replace(public, fingerprints=record_fingerprints(grader, private))
    grader.use_reference(public)
    return public, hidden


def _add_partial_credit_values(
    grader: Grader, private: PrivateFiles, reference: Reference, datasets: list[Dataset], questions: list[Question]
) -> Reference:
    sources = [RecordedDataset(*pair) for pair in zip(datasets, reference.recordings, strict=True)]
    return replace(reference, recordings=record_partial_credit(grader, private, sources, questions))
