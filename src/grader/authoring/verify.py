"""Implement `grader verify`: test an exercise by grading its starter, correct solutions, mistakes and mutants."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.authoring.build.command import record_references
from grader.authoring.module_mutants import generate_all_mutants
from grader.authoring.mutant_screening import build_mutant_plan, has_full_marks, is_surviving_mutant
from grader.authoring.mutation_testing import Mutant
from grader.authoring.staleness import find_changed_source
from grader.checks.proxy.backends import ReplayBackend
from grader.checks.replay import can_detect_hardcoded_values
from grader.engine.grader import Grader
from grader.evaluation.plan import GradingPlan
from grader.evaluation.runs import decode_answer
from grader.exercise import solution_merging
from grader.exercise.mistakes import MistakeSubmission, build_mistake_submissions
from grader.exercise.modules import add_missing_modules
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Reference
from grader.result import FindingId, Result
from grader.secret_variants import setup
from grader.submission.parser import Submission
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.deserialization import OpaqueObject
from grader.values.schema import RaisedException, WireValue

_ProblemsByClaim = dict[str, list[str]]  # a claim holds if its list is empty
_ValuesByKey = dict[object, WireValue | RaisedException]


@dataclass(frozen=True)
class VerificationReport:
    """The claims that `verify` tested, with the problems that it found. A surviving mutant is not a failure."""

    problems_by_claim: _ProblemsByClaim
    mutant_count: int = 0
    survivors: tuple[Mutant, ...] = ()  # the mutants that keep full marks

    @property
    def is_successful(self) -> bool:
        return not any(self.problems_by_claim.values())


def verify_exercise(private: PrivateFiles) -> VerificationReport:
    """Test each claim about the exercise. If its built files are stale, report only that."""
    exercise = private.exercise
    problems_by_claim = {"the reference values are what the solution gives": list_stale_file_problems(private)}
    if any(problems_by_claim.values()):
        return VerificationReport(problems_by_claim)

    solutions = solution_merging.load_correct_solutions(private)
    mistakes = build_mistake_submissions(private)
    labels, submissions = zip(*_list_labelled_submissions(private, solutions, mistakes), strict=True)
    with Grader(exercise, private) as grader:
        grader.use_secret_variants(setup.prepare_secret_variants(grader, private))
        hardcoding_problems = _list_hardcoding_problems(grader, private)
        results = [grader.grade_submission(submission) for submission in submissions]
        grader.preload_snapshots()  # so that the second pass also shows that snapshots change no result
        repeated_results = [grader.grade_submission(submission) for submission in submissions]
        mutants = generate_all_mutants(solutions[0], exercise)
        survivors = _find_surviving_mutants(grader, mutants)

    first_mistake_index = 1 + len(solutions)
    problems_by_claim |= _verify_starter(results[0])
    problems_by_claim |= _verify_solutions(results[1:first_mistake_index], grader.plan)
    problems_by_claim |= _verify_determinism(labels, results, repeated_results)
    problems_by_claim |= _verify_mistakes(mistakes, results[first_mistake_index:])
    if exercise.settings.secret_variant:
        problems_by_claim["a table of the handout's values does not earn full marks"] = hardcoding_problems
    return VerificationReport(problems_by_claim, len(mutants), survivors)


def _list_labelled_submissions(
    private: PrivateFiles, solutions: list[solution_merging.Solution], mistakes: list[MistakeSubmission]
) -> list[tuple[str, Submission]]:
    """Return the starter, `solutions` and `mistakes` in that order, each with its label for the report."""
    starter = Submission("starter.py", "cells", private.exercise.starter_code_cells)
    return [
        ("the starter", add_missing_modules(private.exercise, starter)),
        *((solution.submission.name, solution.submission) for solution in solutions),
        *((f"mistake {mistake.mistake.id}", mistake.submission) for mistake in mistakes),
    ]


def _find_surviving_mutants(grader: Grader, mutants: list[Mutant]) -> tuple[Mutant, ...]:
    plan = build_mutant_plan(grader.plan)
    return tuple(mutant for mutant in mutants if is_surviving_mutant(grader, plan, mutant.submission))


def _verify_starter(result: Result) -> _ProblemsByClaim:
    problems = [f"it earns points for {question.id}" for question in result.questions if question.score]
    return {"the starter earns nothing": problems}


def _verify_solutions(results: list[Result], plan: GradingPlan) -> _ProblemsByClaim:
    problems = [
        f"{result.file}: {_format_first_finding(result)}" for result in results if not has_full_marks(result, plan)
    ]
    subject = "solutions earn" if len(results) > 1 else "solution earns"
    return {f"{len(results)} right {subject} every automatic point": problems}


def _verify_determinism(
    labels: Sequence[str], results: list[Result], repeated_results: list[Result]
) -> _ProblemsByClaim:
    problems = [
        f"{label} was graded in two ways: is something random unseeded?"
        for label, result, repeated_result in zip(labels, results, repeated_results, strict=True)
        if result.to_json() != repeated_result.to_json()
    ]
    return {"results repeat": problems}


def _verify_mistakes(mistakes: list[MistakeSubmission], results: list[Result]) -> _ProblemsByClaim:
    problems = [_describe_misdiagnosis(mistake, result) for mistake, result in zip(mistakes, results, strict=True)]
    subject = "mistake is" if len(mistakes) == 1 else "mistakes are"
    return {f"{len(mistakes)} {subject} caught and told apart": [problem for problem in problems if problem]}


def _list_hardcoding_problems(grader: Grader, private: PrivateFiles) -> list[str]:
    """Return a problem that names the questions which a lookup table of the public values would pass, if any."""
    if private.variants:
        return []
    plan, exercise = grader.plan, private.exercise
    base_recording, *variant_recordings = exercise.reference.recordings
    covered_ids = plan.variant_set.question_ids
    checks = [check for check in plan.public_checks if check.options.variants and check.id not in covered_ids]
    if covered_ids or private.has_hidden_tests:
        # The exercise has some protection, so report only the checks that the public variants show to depend on data.
        checks = [
            check
            for check in checks
            if any(
                can_detect_hardcoded_values(exercise, check, base_recording, recording)
                for recording in variant_recordings
            )
        ]
    if not checks:
        return []
    question_ids = ", ".join(check.id for check in checks)
    return [
        f"no secret variant can be drawn for {question_ids}: add a hidden variant with other data in "
        f"{private.directory / 'hidden.toml'}, or opt out with `secret_variant = false` in exercise.toml"
    ]


def list_stale_file_problems(private: PrivateFiles) -> list[str]:
    """Return a problem if the source has changed, or else one for each reference that a build would change."""
    if changed_path := find_changed_source(private.directory):
        return [f"{changed_path} has changed: run `grader build`"]
    build_output = record_references(private, is_for_comparison=True)
    comparisons = [
        (private.exercise.directory, private.exercise.reference, build_output.public),
        (private.directory, private.stored_reference if private.has_hidden_tests else None, build_output.hidden),
    ]
    return [
        f"{directory / 'reference.json'} is stale: run `grader build`"
        for directory, old, new in comparisons
        if old and new and not _is_equivalent_reference(old, new)
    ]


def _is_equivalent_reference(old: Reference, new: Reference) -> bool:
    """Return whether `old` equals `new`, apart from rounding error and library versions.

    A reference that was migrated from format version 1 is compared only on the values that both have.
    """
    if _summarize_structure(old) != _summarize_structure(new):
        return False
    is_comparable = old.has_seeded_calls  # a migrated version 1 recorded other positions and keys
    if is_comparable and (old.checkpoints, old.sort_columns) != (new.checkpoints, new.sort_columns):
        return False
    old_values, new_values = _collect_values(old, new), _collect_values(new, new)
    if is_comparable and old_values.keys() != new_values.keys():
        return False
    return all(
        _is_close(decode_answer(old_values[key]), decode_answer(new_values[key]))
        for key in old_values.keys() & new_values.keys()
    )


def _summarize_structure(reference: Reference) -> object:
    """Return the parts of `reference` that must match exactly, in a form that can be compared with `==`."""
    names_by_run = [
        {question_id: sorted(trace.names) for question_id, trace in recording.traces.items()}
        for recording in reference.recordings
    ]
    fingerprint_summaries = [
        (replace(fingerprint, differences={}, direct_question_ids=[]), sorted(fingerprint.differences))
        for fingerprint in reference.fingerprints
    ]
    return (
        names_by_run,
        fingerprint_summaries,
        reference.partial_credit_rules,
        reference.has_hidden_tests,
        reference.hidden_points,
    )


def _collect_values(reference: Reference, new_reference: Reference) -> _ValuesByKey:
    """Return `reference`'s recorded values by a unique key, except the traces that `new_reference` redacts."""
    values: _ValuesByKey = {}
    for run_index, recording in enumerate(reference.recordings):
        for question_id, trace in recording.traces.items():
            if not new_reference.recordings[run_index].traces[question_id].is_redacted:
                backend = ReplayBackend(recording, question_id)
                keys = [*trace.names, *trace.results]
                values |= {(run_index, question_id, key): backend.get_value(key) for key in keys}
        for index, partial_credit_answers in enumerate(recording.partial_credit_values):
            for question_id, answers in partial_credit_answers.items():
                values |= {("partial credit", index, question_id, run_index, key): answers[key] for key in answers}
    for index, fingerprint in enumerate(reference.fingerprints):
        for question_id, differences_by_run in fingerprint.differences.items():
            for run_index, answers in enumerate(differences_by_run):
                values |= {("fingerprint", index, question_id, run_index, key): answers[key] for key in answers}
    return values


def _is_close(old: object, new: object) -> bool:
    # Format version 1 copied other types than the current version does, so opaque objects cannot be compared.
    if isinstance(old, OpaqueObject) or isinstance(new, OpaqueObject):
        return True
    return is_equivalent(old, new, ComparisonOptions(1e-6)) or (is_equivalent(old, new) and is_equivalent(new, old))


def _format_first_finding(result: Result) -> str:
    return next((f"{finding.title}. {finding.message}" for finding in result.findings), "a question went to review")


def _describe_misdiagnosis(mistake_submission: MistakeSubmission, result: Result) -> str:
    """Return how `result` fails to diagnose `mistake_submission`, or "" if the diagnosis is correct."""
    mistake = mistake_submission.mistake
    label = f"mistake {mistake.id} ({mistake_submission.code.strip().splitlines()[-1].strip()})"
    finding_ids = {finding.id for finding in result.findings if not finding.is_note} - {FindingId.HIDDEN_CHECK}
    if mistake.share == 1:
        has_note = any(finding.id == mistake.id for finding in result.findings)
        return "" if has_note and not finding_ids else f"{label} does not get all of the points, with its note"
    if result.status == "passed":
        return f"{label} is not caught: add a variant or a case on which it gives a wrong value"
    if finding_ids != {mistake.id}:
        reported_ids = ", ".join(sorted(finding_ids)) or "a hidden check"
        return f"{label} is reported as {reported_ids}: add a variant that tells them apart"
    return ""
