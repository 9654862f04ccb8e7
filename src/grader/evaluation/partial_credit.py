"""Match a wrong answer with the known mistakes that carry partial credit."""

from typing import Any

from grader.checks.fixtures.multiple_choice import normalize_choice
from grader.evaluation.runs import AnswerValues, CheckResult, decode_answer
from grader.exercise.reference_schema import PartialCreditRule
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import OmittedValue, RemoteObject
from grader.values.tolerance import is_close
from grader.values.type_checks import is_number


def find_partial_credit_rules(result: CheckResult, question_id: str, code: str) -> list[PartialCreditRule]:
    """Return the rules that predict every value in `result` and whose `source_has` is in `code`, best first."""
    rules, predictions = result.exercise.reference.partial_credit_rules, result.spec.recording.partial_credit_values
    matching_rules = []
    for rule, predicted_by_question in zip(rules, predictions, strict=False):
        if rule.source_has and not any(text in code for text in rule.source_has):
            continue
        if question_id in predicted_by_question and _matches_answers(result, predicted_by_question[question_id]):
            matching_rules.append(rule)
    return sorted(matching_rules, key=lambda rule: -rule.score_fraction)


def matches_predicted_value(result: CheckResult, key: str, actual: Any, predicted: Any) -> bool:
    """Return whether `actual` equals a mistake's `predicted` value for `key`, allowing for rounding and spelling."""
    name = key.partition(":")[0]
    answer_rules = result.exercise.settings.get_answer_rules(name)
    if isinstance(predicted, str) and isinstance(actual, str):
        return normalize_choice(actual, answer_rules) == normalize_choice(predicted, answer_rules)
    if is_number(actual) and is_number(predicted):
        printed_margin = result.inferred_answers[name].margin if name in result.inferred_answers else 0.0
        if is_close(actual, predicted, max(printed_margin, _compute_rounding_margin(actual, predicted))):
            return True
    if is_equivalent(actual, predicted):
        return True
    tolerance = answer_rules.tolerance
    return tolerance is not None and is_equivalent(actual, predicted, ComparisonOptions(tolerance))


def _matches_answers(result: CheckResult, predicted: AnswerValues) -> bool:
    """Return whether `result` has at least one data value, and all of its values are as `predicted`."""
    for key, value in result.answers.items():
        if key not in predicted or isinstance(value, OmittedValue):
            return False
        if isinstance(value, RemoteObject) and isinstance(predicted[key], RemoteObject):
            continue
        if not matches_predicted_value(result, key, decode_answer(value), decode_answer(predicted[key])):
            return False
    return any(not isinstance(value, RemoteObject) for value in result.answers.values())


def _compute_rounding_margin(actual: float, predicted: float) -> float:
    """Return half of `actual`'s last digit if it looks rounded to at most one decimal, as 95.6 or 96 for 95.614."""
    if not 5 < abs(predicted) < 1e15 or not abs(actual) < 1e15:
        return 0.0
    for decimal_places in (0, 1):
        if abs(actual - round(actual, decimal_places)) < 1e-9:  # 100 * 0.56 is not exactly 56
            return 0.5 * 10.0**-decimal_places + 1e-9
    return 0.0
