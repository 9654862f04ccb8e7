"""Convert the outcome of a project's test to the failure that a student reads."""

from grader.checks.failure_messages import truncate_message
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure, CheckFailure, CustomFailure, MissingAnswer
from grader.result import FindingId
from grader.runtime.protocol import SourceLine
from grader.runtime.testing.protocol import TestOutcome

_HIGHEST_FAILING_FRACTION = 1 - 1e-9


def explain_suite_outcome(outcome: TestOutcome, node_id: str) -> CheckFailure | None:
    """Return the failure of the test `node_id`, or None if `outcome` earns all of its points."""
    report, raised = outcome.suite, outcome.exception
    test_name = report.case_name or node_id.rpartition("::")[2]
    if not raised and not report.needs_loading and report.score_fraction in (None, 1):
        return None
    if raised and not report.score_fraction:
        if report.stub_name:
            return MissingAnswer(report.stub_name, report.stub_name)
        if raised.frames and not report.replacement_message:
            return CallFailure(AccessPath(test_name, test_name), raised)
    return CustomFailure(
        FindingId.WRONG_ANSWER,
        title="",
        message=report.replacement_message or _describe_result(outcome, test_name),
        next_step=f"Read the test, and try its example yourself. To run it: `python -m pytest {node_id}`",
        is_about_output=bool(report.subject),
        printed_at=SourceLine(report.subject.cell, report.subject.line) if report.subject else None,
        score_fraction=min(report.score_fraction or 0.0, _HIGHEST_FAILING_FRACTION),
    )


def _describe_result(outcome: TestOutcome, test_name: str) -> str:
    report, raised = outcome.suite, outcome.exception
    if not raised:
        return f"`{test_name}` gives {report.score_fraction or 0:.0%} of its points."
    detail = truncate_message(raised.message)
    if report.is_skipped:
        return f"`{test_name}` was skipped, so it did not pass. {detail}".strip()
    if raised.message.startswith("assert "):
        detail = _summarize_assertion(raised.message)
    if not outcome.is_assertion_failure or raised.type_name == "SystemExit":
        detail = f"{raised.type_name}: {detail}"
    location = f" ({report.failed_line})" if report.failed_line else ""
    return f"`{test_name}` fails{location}: {detail or 'an assertion is false.'}"


def _summarize_assertion(explanation: str) -> str:
    """Return the comparison in pytest's `explanation`, and where its values came from, without the differences."""
    comparison, *other_lines = explanation.splitlines()
    origins = [line.strip(" +") for line in other_lines if line.lstrip().startswith(("+  where ", "+  and "))]
    return truncate_message(" ".join([f"`{comparison}`", *origins]))
