"""Compute a question's score from its check results. Every function here is pure.

Each case of a check earns half for the base dataset, and the other half if it also passes on every variant.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from grader.checks.check import Check
from grader.checks.proxy.failures import CheckFailure, CustomFailure, ManualReviewRequired
from grader.evaluation.plan import Question
from grader.evaluation.runs import AnswerValues, CheckResult

_BASE_DATASET_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class ScoredQuestion:
    """A public question's score, with the public evidence from which feedback is written."""

    question: Question
    score_fraction: float  # of the question's points
    failure: CheckFailure | None  # the first failure in a public run
    check_result: CheckResult  # the result that has `failure`, or else the base dataset's
    check_results: list[CheckResult]  # by public run, starting with the base dataset
    answers: list[AnswerValues]  # by public run, including the values after the check's first mismatch
    method_violation: CustomFailure | None = None  # a breach of `by_hand`

    @property
    def check(self) -> Check:
        return self.question.check

    @property
    def names(self) -> list[str]:
        return self.question.names

    @property
    def has_passed(self) -> bool:
        return self.score_fraction == 1


def score_question(
    question: Question,
    public_results: list[CheckResult],
    hidden_results: Sequence[CheckResult],
    secret_results: Sequence[CheckResult],
    method_violation: CustomFailure | None,
    answers: list[AnswerValues],
) -> ScoredQuestion:
    """Score the public `question` from its results on the public datasets, hidden variants and secret variants."""
    base_result, variant_results = public_results[0], [*public_results[1:], *hidden_results]
    for failure in base_result.failures:
        if isinstance(failure, ManualReviewRequired):
            return ScoredQuestion(question, 0, failure, base_result, public_results, answers)
        if failure and question.check.options.manual:
            return ScoredQuestion(question, 0, ManualReviewRequired(""), base_result, public_results, answers)
    case_fractions = [
        _score_case(case_index, base_result, variant_results, secret_results, bool(method_violation))
        for case_index in range(len(base_result.failures))
    ]
    score_fraction = question.check.compute_weighted_mean(case_fractions)
    if not method_violation:
        partial_credit = _compute_partial_credit([base_result, *variant_results, *secret_results[:1]])
        score_fraction = max(score_fraction, partial_credit)
    failures = ((failure, result) for result in public_results for failure in result.failures if failure)
    failure, failed_result = next(failures, (None, base_result))
    return ScoredQuestion(question, score_fraction, failure, failed_result, public_results, answers, method_violation)


def score_hidden_check(check: Check, results: list[CheckResult]) -> float:
    """Return the fraction of its points that the hidden `check` earns. A case must pass in all of `results`."""
    failures_by_case = zip(*(result.failures for result in results), strict=True)
    case_fractions = [min(map(get_earned_fraction, failures)) for failures in failures_by_case]
    return max(check.compute_weighted_mean(case_fractions), _compute_partial_credit(results))


def can_lose_points(scored: ScoredQuestion) -> bool:
    """Return whether failing a further variant could lower `scored.score_fraction`.

    No variant removes what a case earns on the base dataset, and none raises a score. So where this is false for
    every question, the remaining variants cannot change the Result.
    """
    guaranteed_fractions = [0.0 if failure else _BASE_DATASET_FRACTION for failure in scored.check_results[0].failures]
    return scored.score_fraction > scored.check.compute_weighted_mean(guaranteed_fractions)


def get_earned_fraction(failure: CheckFailure | None) -> float:
    """Return what a case earns in one run: 1 if it passed, the fraction that `bands` or `fail` gave it, or 0."""
    if not failure:
        return 1.0
    return failure.score_fraction if isinstance(failure, CustomFailure) else 0.0


def _score_case(
    case_index: int,
    base_result: CheckResult,
    variant_results: list[CheckResult],
    secret_results: Sequence[CheckResult],
    has_method_violation: bool,
) -> float:
    base_fraction = 0.0 if base_result.failures[case_index] else _BASE_DATASET_FRACTION
    if has_method_violation:
        return base_fraction
    fails_variant = any(result.failures[case_index] for result in variant_results)
    if base_fraction and not fails_variant and not _has_failed_secret_variants(case_index, secret_results):
        return 1.0
    results = [base_result, *variant_results, *secret_results[:1]]
    return max(base_fraction, min(get_earned_fraction(result.failures[case_index]) for result in results))


def _has_failed_secret_variants(case_index: int, secret_results: Sequence[CheckResult]) -> bool:
    """Return whether the case failed the first secret variant, and also another if any other was run.

    Correct code may fail one variant through a tie or rounding. A table of hard-coded values fails them all.
    """
    if not secret_results or not secret_results[0].failures[case_index]:
        return False
    retry_results = secret_results[1:]
    return not retry_results or any(result.failures[case_index] for result in retry_results)


def _compute_partial_credit(results: list[CheckResult]) -> float:
    """Return the fraction that known mistakes carry, or 0 unless one explains each failed result."""
    rules = [result.partial_credit_rule for result in results if not result.has_passed]
    return min((rule.score_fraction if rule else 0.0 for rule in rules), default=0.0)
