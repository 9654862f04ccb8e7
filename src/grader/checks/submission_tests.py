"""Run a test in the submission's process, and convert its outcome to a failure."""

from grader.checks.failure_messages import truncate_message
from grader.checks.fixtures.context import CaseContext
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure, CheckFailure, CustomFailure, ManualReviewRequired, MissingAnswer
from grader.exercise.reference_schema import compute_test_key
from grader.result import FindingId
from grader.runtime.testing.protocol import TestOutcome, TestRequest


def run_submission_test(case: CaseContext, request: TestRequest, subject_name: str) -> TestOutcome:
    """Send `request`, and return the outcome of a test that raised nothing. Raise a CheckFailure for any other.

    Feedback names `subject_name` if the test hangs or crashes. The caller must go on to call `validate_passed_test`.
    """
    case.context.call_log.has_object_requests = True
    outcome = case.context.student_backend.run_test(AccessPath(subject_name, subject_name), request)
    case.assertion_keys.update(outcome.assertion_keys)
    case.context.replaced_names.update(outcome.replaced_names)
    if failure := explain_outcome(outcome):
        raise failure
    return outcome


def validate_passed_test(case: CaseContext, test_text: str, replaced_names: list[str]) -> None:
    """Raise a CheckFailure if a test that raised nothing cannot be trusted. `test_text` identifies it.

    That is so if it ran no assertion, or used one of `replaced_names`, unless the same holds for the solution.
    """
    test_key, solution_trace = compute_test_key(test_text), case.context.replay.trace
    if case.assertion_keys:
        case.context.asserting_test_keys.add(test_key)
    elif test_key in solution_trace.asserting_test_keys:
        message = "The test ended before it had checked anything. It may have had nothing to check."
        raise CustomFailure(FindingId.WRONG_ANSWER, "", message)
    unexpected_names = [name for name in replaced_names if name not in solution_trace.replaced_names]
    if unexpected_names and not case.is_solution:
        names = ", ".join(unexpected_names[:5])
        raise ManualReviewRequired(
            f"The test passes, but the submission replaces or changes {names}, which the test may rely on.",
            f"To have it marked at once, leave `{names}` as it is, and give your own code another name.",
        )


def explain_outcome(outcome: TestOutcome) -> CheckFailure | None:
    """Return the failure that describes `outcome.exception`, or None if there is no exception."""
    if not (raised := outcome.exception):
        return None
    if outcome.undefined_name:
        return MissingAnswer(outcome.undefined_name)
    if raised.frames:
        function_name = raised.frames[0].function
        if raised.type_name == "NotImplementedError":
            return MissingAnswer(function_name, function_name)
        return CallFailure(AccessPath(function_name, function_name), raised)
    message = truncate_message(raised.message)
    if not outcome.is_assertion_failure:
        message = f"The answer could not be checked ({raised.type_name}: {message})."
    elif outcome.failed_condition and not message:
        message = f"This should hold, but does not: `{outcome.failed_condition}`. {describe_operands(outcome)}"
    return CustomFailure(FindingId.WRONG_ANSWER, "", message.strip() or "A check did not pass.")


def describe_operands(outcome: TestOutcome) -> str:
    """Return a sentence with the values in the last comparison of `outcome`, or "" if there was none."""
    descriptions = [f"`{source}` is {value}" for source, value in outcome.operands]
    return f"Here {' and '.join(descriptions)}." if descriptions else ""
