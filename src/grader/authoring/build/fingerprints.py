"""Record the values that identify each known mistake, and list the mistakes that earn partial credit."""

import ast

from grader.checks.proxy.failures import ManualReviewRequired
from grader.engine.evaluator import evaluate_submission
from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.evaluation.runs import AnswerValues, decode_answer
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.mistakes import (
    MistakeSubmission,
    build_mistake_submissions,
    build_partial_credit_submissions,
    combine_mistakes,
)
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Fingerprint, PartialCreditRule
from grader.exercise.solution_merging import load_solution
from grader.submission.name_analysis import iter_bindings
from grader.submission.parser import Submission
from grader.values.comparison import is_equivalent
from grader.values.schema import UNSET, RaisedException


def record_fingerprints(grader: Grader, private: PrivateFiles) -> list[Fingerprint]:
    """Run each mistake that has a `why`, and return the distinct fingerprints that differ from the solution."""
    explained_mistakes = [submission for submission in build_mistake_submissions(private) if submission.mistake.why]
    if not explained_mistakes:
        return []
    grader.preload_snapshots()
    solution = load_solution(private)
    solution_scores = _score_submission(grader, solution.submission)
    # A mistake that loses no points, such as giving a percentage, often accompanies a real one and must not mask it.
    full_credit_mistakes = [
        submission for submission in build_partial_credit_submissions(private) if submission.mistake.share == 1
    ]
    combined_mistakes = [
        combine_mistakes(solution, explained_mistake, full_credit_mistake)
        for full_credit_mistake in full_credit_mistakes
        for explained_mistake in explained_mistakes
    ]
    fingerprints = []
    for mistake_submission in explained_mistakes + combined_mistakes:
        mistake_scores = _score_submission(grader, mistake_submission.submission)
        fingerprint = _build_fingerprint(mistake_submission, mistake_scores, solution_scores)
        if fingerprint.differences and fingerprint not in fingerprints:
            fingerprints.append(fingerprint)
    return fingerprints


def build_partial_credit_rules(private: PrivateFiles) -> list[PartialCreditRule]:
    """Return a rule for each mistake that has a `share`. Raise ExerciseError if such a mistake has no `why`."""
    rules = []
    for submission in build_partial_credit_submissions(private):
        mistake, title = submission.mistake, submission.title
        if not mistake.why:
            path = private.directory / "mistakes.toml"
            raise ExerciseError(f"{path}: {mistake.id} has a `share`, so it needs a `why`")
        rule = PartialCreditRule(mistake.id, title, mistake.why, mistake.next_step, mistake.source_has, mistake.share)
        rules.append(rule)
    return rules


def _score_submission(grader: Grader, submission: Submission) -> list[ScoredQuestion]:
    plan = grader.plan
    with grader.open_executor(submission, plan) as executor:
        return evaluate_submission(plan, executor, plan.base_spec, collect_all_answers=True).scored_questions


def _build_fingerprint(
    mistake_submission: MistakeSubmission,
    mistake_scores: list[ScoredQuestion],
    solution_scores: list[ScoredQuestion],
) -> Fingerprint:
    mistake_bindings = dict(iter_bindings(ast.parse(mistake_submission.code)))
    differences, direct_question_ids = {}, []
    for actual, expected in zip(mistake_scores, solution_scores, strict=True):
        if actual.has_passed or isinstance(actual.failure, ManualReviewRequired):
            continue
        differing_answers = [
            _find_differing_answers(*pair) for pair in zip(actual.answers, expected.answers, strict=True)
        ]
        if any(differing_answers):
            differences[actual.check.id] = differing_answers
            if any(name in mistake_bindings for name in actual.names):
                direct_question_ids.append(actual.check.id)
    mistake = mistake_submission.mistake
    return Fingerprint(
        mistake.id,
        mistake_submission.title,
        mistake.why,
        mistake.next_step,
        mistake.source_has,
        direct_question_ids,
        differences,
    )


def _find_differing_answers(actual: AnswerValues, expected: AnswerValues) -> AnswerValues:
    """Return the entries of `actual` that differ from `expected`. An exception keeps its type but not its message."""
    return {
        key: RaisedException(value.type_name, "") if isinstance(value, RaisedException) else value
        for key, value in actual.items()
        if not is_equivalent(decode_answer(value), decode_answer(expected.get(key, UNSET)))
    }
