"""Write the finding for a wrong answer: what happened, the expected and actual values, and what to try next."""

import dataclasses

from grader.checks.proxy.failures import CallFailure, CustomFailure, ManualReviewRequired, Mismatch, MissingAnswer
from grader.evaluation.runs import CompletedRun
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.reference_schema import Fingerprint
from grader.feedback.disclosure import can_pass_by_hardcoding
from grader.result import Finding, FindingId
from grader.runtime.protocol import ForbiddenUse
from grader.values.comparison import find_difference, is_equivalent
from grader.values.deserialization import OpaqueObject
from grader.values.formatting import format_distinct_values, format_value
from grader.values.schema import UNSET
from grader.values.type_checks import is_number

_GENERALIZE_NEXT_STEP = "Make sure that your code would work for any data, and not only for particular values."


def describe_mistake(fingerprint: Fingerprint, matched_questions: list[ScoredQuestion]) -> Finding:
    """Return the finding for a known mistake, with example values from `matched_questions`."""
    # A question with several values, such as the calls of a function, needs only one example.
    example_count = 1 if len(matched_questions[0].answers[0]) > 1 else 3
    comparisons = [format_comparison(scored) for scored in matched_questions[:example_count]]
    message = " ".join(filter(None, [*comparisons, " ".join(fingerprint.why.split())]))
    return Finding(id=fingerprint.id, title=fingerprint.title, message=message, next_step=fingerprint.next_step)


def format_comparison(scored: ScoredQuestion) -> str:
    """Return a sentence that says how `scored` failed, or "" if its failure has nothing to show."""
    failure = scored.failure
    if isinstance(failure, Mismatch):
        return _format_mismatch(scored, failure)
    if isinstance(failure, CallFailure) and not failure.is_terminated:
        return f"`{failure.access_path.text}` raises {failure.raised.type_name}."
    return failure.message if isinstance(failure, CustomFailure) else ""


def _format_mismatch(scored: ScoredQuestion, mismatch: Mismatch) -> str:
    """Return the actual value, the expected one unless it must be hidden, and the dataset if it is a variant."""
    subject = f"`{mismatch.subject or mismatch.access_path.text}`"
    verb = "gives" if mismatch.access_path.action == "call" else "is"
    is_base_dataset = scored.check_result.spec.is_base_dataset
    variant_text = "" if is_base_dataset else f" {_describe_dataset(scored.check_result)}"
    if _should_hide_expected(scored, mismatch):
        options = dataclasses.replace(mismatch.rule, hide_expected=True)
        difference = find_difference(mismatch.actual, mismatch.expected, options)
        detail = f": {difference}" if difference else ""
        return f"{subject} {verb} {format_value(mismatch.actual)}{variant_text}, which is not right{detail}."
    actual_text, expected_text = format_distinct_values(mismatch.actual, mismatch.expected)
    is_abbreviated = "..." in actual_text + expected_text or actual_text == expected_text
    is_detail_redundant = mismatch.access_path.has_call and not is_abbreviated and "differ)" in mismatch.detail
    detail = f": {mismatch.detail}" if mismatch.detail and not is_detail_redundant else ""
    if actual_text == expected_text and detail:  # as for two data frames of the same shape
        return f"{subject} is not right{variant_text}{detail}."
    if is_base_dataset:
        return f"{subject} {verb} {actual_text}, but should be {expected_text}{detail}."
    return (
        f"{subject} is right on the lesson's data, but{variant_text} "
        f"it {verb} {actual_text} instead of {expected_text}{detail}."
    )


def describe_hardcoded_number(scored: ScoredQuestion, mismatch: Mismatch, hardcoded_name: str) -> Finding:
    """Return the finding for an answer that is constant because the variable `hardcoded_name` is set to a literal."""
    actual_text, expected_text = format_value(mismatch.actual), format_value(mismatch.expected)
    return Finding(
        id=FindingId.TYPED_NUMBER,
        title=f"{hardcoded_name} does not follow the data",
        message=f"`{mismatch.access_path.name}` is right on the lesson's data, but stays {actual_text} "
        f"when the data changes: {_describe_dataset(scored.check_result)} it should be {expected_text}.",
        next_step="Work it out from the variables, rather than from the numbers that they hold today.",
    )


def _should_hide_expected(scored: ScoredQuestion, mismatch: Mismatch) -> bool:
    is_choice = isinstance(mismatch.expected, str) and not mismatch.access_path.has_call
    return is_choice or can_pass_by_hardcoding(scored, mismatch.access_path)


def describe_method_violation(violation: CustomFailure, mistake_finding: Finding | None) -> Finding:
    """Return the finding for `violation`, with `mistake_finding` appended as a second problem if there is one."""
    message = violation.message
    if mistake_finding:
        message += f" There is a second problem. {mistake_finding.title}: {mistake_finding.message}"
    return Finding(id=violation.id, title=violation.title, message=message, next_step=violation.next_step)


def describe_forbidden_code(use: ForbiddenUse) -> Finding:
    subject = f"a `{use.name}` loop" if use.name in ("for", "while") else f"`{use.name}`"
    explanation = " A comprehension, such as `[x for x in xs]`, is a loop too." if use.name == "for" else ""
    return Finding(
        id="forbidden-code",
        title=f"This question does not allow {subject}",
        message=f"Your answer runs {subject}, and the question asks you to do without it.{explanation}",
        next_step="Write this step in another way. You may still use it to check your answer, in a separate cell.",
    )


def describe_over_rounding(scored: ScoredQuestion) -> Finding:
    return Finding(
        id="over-rounded",
        title="The answer is rounded too far",
        message=f"{format_comparison(scored)} The calculation is right, but the rounding loses it.",
        next_step="Keep at least two decimals, as `round(x, 2)` does, or do not round at all.",
    )


def describe_unrecognized_failure(scored: ScoredQuestion) -> Finding:
    """Return the finding for a failure whose cause was not identified."""
    failure, title = scored.failure, f"{scored.check.id} is not right yet"
    if isinstance(failure, CustomFailure):
        title = failure.title or title
        return Finding(id=failure.id, title=title, message=failure.message, next_step=failure.next_step)
    if isinstance(failure, Mismatch):
        return _describe_mismatch(scored, failure, title)
    if isinstance(failure, MissingAnswer | ManualReviewRequired):
        dataset_text = _describe_dataset(scored.check_result)
        message = f"It is right on the lesson's data, but {dataset_text} your code gives no answer."
        return Finding(id=FindingId.WRONG_ANSWER, title=title, message=message, next_step=_GENERALIZE_NEXT_STEP)
    message = "It is right on all the data that you can see, but not on the data kept back for grading."
    return Finding(id=FindingId.HIDDEN_VARIANT, title=title, message=message, next_step=_GENERALIZE_NEXT_STEP)


def _describe_mismatch(scored: ScoredQuestion, mismatch: Mismatch, title: str) -> Finding:
    check, result = scored.check, scored.check_result
    sentences = [_format_mismatch(scored, mismatch), mismatch.author_message]
    next_step = "Work this example by hand, then compare it with your code step by step."
    if type_advice := _get_type_advice(mismatch):
        next_step = type_advice
    elif not result.spec.is_base_dataset and not result.exercise.settings.setup.show:
        next_step = _GENERALIZE_NEXT_STEP
    elif _should_hide_expected(scored, mismatch):
        next_step = f"Read again what is asked for. {check.title if check.title != check.id else ''}".strip()
    elif result.spec.is_base_dataset:
        sentences.append(_format_counterexample(scored, mismatch))
    message = " ".join(filter(None, sentences))
    return Finding(id=FindingId.WRONG_ANSWER, title=title, message=message, next_step=next_step)


def _describe_dataset(run: CompletedRun) -> str:
    """Return a phrase that identifies `run`'s dataset by the values in `setup.show`, such as "with TP 3, FP 1"."""
    formatted_values = [f"{name} {format_value(run.get_expected(name))}" for name in run.exercise.settings.setup.show]
    return f"with {', '.join(formatted_values)}" if formatted_values else "with other data"


def _get_type_advice(mismatch: Mismatch) -> str:
    """Return a next step if the answer has the wrong type or shape, and otherwise an empty string."""
    actual, expected = mismatch.actual, mismatch.expected
    if isinstance(expected, OpaqueObject):
        return f"Keep `{mismatch.access_path.name}` for what the question asks for."
    if not is_number(expected):
        return ""
    if isinstance(actual, list | tuple) and len(actual) <= 2:
        return "Look for a stray comma. Python writes decimals with a point, and a comma makes a tuple."
    if isinstance(actual, str):
        return "Store the number itself, without quotes. Format it only when you print it."
    if mismatch.detail:
        return "Reduce it to a single number."
    return ""


def _format_counterexample(scored: ScoredQuestion, mismatch: Mismatch) -> str:
    """Return a second example from a failed variant that expects a different value, or "" if there is none."""
    if mismatch.access_path.parent or mismatch.subject:
        return ""
    key = mismatch.access_path.key
    for result in scored.check_results[1:]:
        actual, expected = result.get_actual(key), result.get_expected(key)
        is_new_example = expected is not UNSET and not is_equivalent(expected, mismatch.expected)
        if is_number(actual) and is_new_example and not result.has_passed:
            actual_text, expected_text = format_distinct_values(actual, expected)
            return f"Another example: {_describe_dataset(result)} it is {actual_text}, but should be {expected_text}."
    return ""
