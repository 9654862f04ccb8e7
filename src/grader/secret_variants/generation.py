"""Draw secret variants from the exercise's key, and verify that every correct solution passes them.

The selection reads no clock, so it is the same on every machine.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from grader.checks.check import Check
from grader.checks.replay import can_detect_hardcoded_values
from grader.engine.grader import Grader
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.evaluation.runs import decode_answer
from grader.exercise import solution_merging
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Recording
from grader.exercise.secret_key import derive_seed, get_exercise_key
from grader.exercise.secret_variants import SecretVariant, SecretVariantSet
from grader.exercise.source_files import read_source, strip_comments
from grader.exercise.staleness import compute_digest, compute_partial_credit_digests
from grader.result import Result
from grader.secret_variants.recording import open_check_runner, open_reference_recorder, record_partial_credit
from grader.submission.parser import Submission
from grader.values.schema import WireValue
from grader.values.tolerance import is_close

_VARIANT_COUNT = 3
_CANDIDATE_COUNT_FOR_MUTANTS = 8
_MAX_DRAW_COUNT = 24
_MAX_USELESS_DRAW_COUNT = 6  # give up if this many draws yield no candidate


@dataclass(frozen=True)
class _Candidate:
    """A drawn variant, scored by how well it detects hardcoded answers."""

    variant: SecretVariant
    affected_ids: set[str]  # the questions that fail on `variant` with the values of the smallest public dataset
    hardcoded_failure_count: int  # the failures of those questions, summed over the values of all known recordings


def can_generate_variants(grader: Grader, private_files: PrivateFiles) -> bool:
    """Return whether some seed changes an answer. The seeds are fixed, so that no key is needed."""
    return bool(_find_candidates(grader, private_files, "", [], target_count=1))


def list_variant_checks(grader: Grader) -> list[Check]:
    """Return the checks that secret variants would be drawn for."""
    checks = grader.plan.public_checks if grader.exercise.settings.secret_variant else []
    return [check for check in checks if check.options.variants]


def compute_generation_digest(private_files: PrivateFiles) -> str:
    """Return a digest of the inputs of `generate_secret_variants`, ignoring comments and titles."""
    exercise = private_files.exercise
    paths = [private_files.directory / "solution.py", *sorted(private_files.directory.glob("right/*.py"))]
    code = [strip_comments(source) for source in (exercise.check_sources, *map(read_source, paths))]
    input_digests = exercise.compute_input_digests(has_partial_credit=True)
    input_digests |= compute_partial_credit_digests(private_files.mistakes)
    return compute_digest([get_exercise_key(private_files), private_files.build_digest, code, input_digests])


def generate_secret_variants(
    grader: Grader, private_files: PrivateFiles, hidden_recordings: list[Recording], mutants: Sequence[Submission] = ()
) -> SecretVariantSet:
    """Return the secret variants. There are none unless a seed changes an answer and all correct solutions pass.

    Seeds are ranked by how many questions they affect, then by how often the values hardcoded from the public
    recordings and `hidden_recordings` fail on them, and then by how many `mutants` fail.
    """
    alternative_solutions = [
        solution.submission for solution in solution_merging.load_correct_solutions(private_files)[1:]
    ]
    shortlist_count = _VARIANT_COUNT + bool(alternative_solutions)  # a spare, in case one is unfair
    target_count = _CANDIDATE_COUNT_FOR_MUTANTS if mutants else shortlist_count
    candidates = _find_candidates(
        grader, private_files, get_exercise_key(private_files), hidden_recordings, target_count
    )
    failure_counts = _count_mutant_failures(grader, mutants, candidates)
    candidates.sort(
        key=lambda candidate: (
            -len(candidate.affected_ids),
            -candidate.hardcoded_failure_count,
            -failure_counts[candidate.variant.shuffle_seed],
        )
    )
    fair_candidates, unfair_ids = _select_fair_candidates(grader, alternative_solutions, candidates[:shortlist_count])
    if not fair_candidates or fair_candidates[0].affected_ids <= unfair_ids:
        return SecretVariantSet(compute_generation_digest(private_files))
    variants = [candidate.variant for candidate in fair_candidates[:_VARIANT_COUNT]]
    recorded_datasets = [
        RecordedDataset(variant.make_dataset(grader.exercise), variant.recording) for variant in variants
    ]
    recordings = record_partial_credit(grader, private_files, recorded_datasets, grader.plan.public_questions)
    variants = [replace(variant, recording=recording) for variant, recording in zip(variants, recordings, strict=True)]
    question_ids = sorted(fair_candidates[0].affected_ids - unfair_ids)
    return SecretVariantSet(compute_generation_digest(private_files), question_ids, variants)


def _find_candidates(
    grader: Grader, private_files: PrivateFiles, key: str, hidden_recordings: list[Recording], target_count: int
) -> list[_Candidate]:
    """Record the solution on successive seeds of `key`, and return a candidate for each that changes an answer.

    Stop once `target_count` candidates reject the values of every known recording. After twice that many draws, any
    `target_count` candidates are enough.
    """
    exercise, reference, checks = grader.exercise, grader.exercise.reference, list_variant_checks(grader)
    if not checks:
        return []
    baseline_recording = reference.recordings[exercise.datasets.index(exercise.smallest_dataset)]
    known_recordings = [
        baseline_recording,
        *(recording for recording in reference.recordings if recording is not baseline_recording),
        *hidden_recordings,
    ]
    candidates: list[_Candidate] = []
    with open_reference_recorder(grader, solution_merging.load_solution(private_files)) as recorder:
        recorder.use_secret_fit_cache()
        positioned_checks = recorder.pair_checks_with_positions(checks, reference.checkpoints)
        for draw_count in range(1, _MAX_DRAW_COUNT + 1):
            variant = SecretVariant(derive_seed(key, draw_count), baseline_recording, is_reduced=True)
            dataset = variant.make_dataset(exercise)
            attempt = recorder.record_run(dataset, positioned_checks, [], is_seeded=reference.has_seeded_calls)
            if attempt.is_successful and _is_comparable_to_baseline(attempt.recording, baseline_recording):
                variant = replace(variant, recording=attempt.recording)
                candidate = _score_candidate(grader, checks, variant, known_recordings)
                if candidate.affected_ids:
                    candidates.append(candidate)
            ideal_count = sum(
                candidate.hardcoded_failure_count == len(candidate.affected_ids) * len(known_recordings)
                for candidate in candidates
            )
            if ideal_count >= target_count or (len(candidates) >= target_count and draw_count >= 2 * target_count):
                break
            if not candidates and draw_count >= _MAX_USELESS_DRAW_COUNT:
                break
    return candidates


def _count_mutant_failures(grader: Grader, mutants: Sequence[Submission], candidates: list[_Candidate]) -> Counter[int]:
    """Return how many of `mutants` fail a question on each of `candidates`, by seed."""
    questions = grader.plan.variant_questions
    failure_counts: Counter[int] = Counter()
    if not candidates:
        return failure_counts
    for mutant in mutants:
        with open_check_runner(grader, mutant, questions) as runner:
            for variant in (candidate.variant for candidate in candidates):
                spec = RunSpec(RecordedDataset(variant.make_dataset(grader.exercise), variant.recording))
                results = runner.run_uncached_checks(spec, questions)
                failure_counts[variant.shuffle_seed] += not all(result.has_passed for result in results)
    return failure_counts


def _select_fair_candidates(
    grader: Grader, alternative_solutions: list[Submission], candidates: list[_Candidate]
) -> tuple[list[_Candidate], set[str]]:
    """Return the fair `candidates`, and the ids of the unfair questions.

    A question is unfair if any of `alternative_solutions` fails it on most candidates. A candidate is fair if they fail
    no other question on it.
    """
    if not candidates:
        return [], set()
    failures: list[set[str]] = [set() for _ in candidates]
    for solution in alternative_solutions:
        for index, failed_ids in enumerate(_find_failures_by_candidate(grader, solution, candidates)):
            failures[index] |= failed_ids
    failure_counts = Counter(question_id for failed_ids in failures for question_id in failed_ids)
    unfair_ids = {question_id for question_id, count in failure_counts.items() if 2 * count > len(candidates)}
    fair_candidates = [
        candidate for candidate, failed_ids in zip(candidates, failures, strict=True) if failed_ids <= unfair_ids
    ]
    return fair_candidates, unfair_ids


def _score_candidate(
    grader: Grader, checks: list[Check], variant: SecretVariant, known_recordings: list[Recording]
) -> _Candidate:
    """Score `variant` by the `checks` that reject values hardcoded from `known_recordings`, the baseline first."""
    exercise = grader.exercise
    failures = [
        {check.id for check in checks if can_detect_hardcoded_values(exercise, check, recording, variant.recording)}
        for recording in known_recordings
    ]
    affected_ids = failures[0]
    return _Candidate(variant, affected_ids, sum(len(failed_ids & affected_ids) for failed_ids in failures))


def _is_comparable_to_baseline(recording: Recording, baseline_recording: Recording) -> bool:
    """Return whether no value has become non-finite, or too small to round, relative to `baseline_recording`."""
    shared_names = recording.values.keys() & baseline_recording.values.keys()
    return all(
        _rate_robustness(recording.values[name]) >= _rate_robustness(baseline_recording.values[name])
        for name in shared_names
    )


def _rate_robustness(value: WireValue) -> int:
    """Return 0 for NaN or infinity, 1 for a float that is out of tolerance once rounded to 2 decimals, or else 2."""
    number = decode_answer(value)
    if not isinstance(number, float):
        return 2
    if not math.isfinite(number):
        return 0
    return 2 if is_close(round(number, 2), number) else 1


def _find_failures_by_candidate(
    grader: Grader, correct_solution: Submission, candidates: list[_Candidate]
) -> list[set[str]]:
    """Return, for each of `candidates`, the ids of the questions that `correct_solution` fails only because of it."""

    def find_failed_ids(variant_set: SecretVariantSet) -> set[str]:
        plan = dataclasses.replace(grader.plan, variant_set=variant_set)
        return get_failed_question_ids(grader.grade_submission(correct_solution, plan))

    variant_sets = [
        SecretVariantSet(question_ids=sorted(candidate.affected_ids), variants=[candidate.variant])
        for candidate in candidates
    ]
    failures = [find_failed_ids(variant_set) for variant_set in variant_sets]
    baseline_failures = find_failed_ids(SecretVariantSet()) if any(failures) else set()
    return [failed_ids - baseline_failures for failed_ids in failures]


def get_failed_question_ids(result: Result) -> set[str]:
    return {question.id for question in result.questions if question.status in ("failed", "blocked")}
