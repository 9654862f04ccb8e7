"""Detect an answer that comes from a library, in a question that must be calculated by hand."""

from grader.checks.proxy.failures import CustomFailure
from grader.evaluation.runs import CheckResult, decode_answer
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import UNSET

_EXACT = ComparisonOptions(tolerance=0)


def is_from_library(base_result: CheckResult, perturbed_result: CheckResult) -> bool:
    """Return whether an answer changes when the library's results are perturbed. A mere cross-check changes none."""
    return any(
        not is_equivalent(decode_answer(value), base_result.get_actual(key), _EXACT)
        for key, value in perturbed_result.answers.items()
        if key in base_result.answers and value != UNSET
    )


def make_violation(question_id: str) -> CustomFailure:
    """Return the failure for a `by_hand` question whose answer comes from a library."""
    return CustomFailure(
        "not-by-hand",
        f"{question_id} comes from a library",
        "The question asks you to work it out yourself.",
        "Write the calculation yourself. Keep the library's value under another name, as a cross-check.",
    )
