"""Tell the author which tests are not graded as they might expect."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from grader.authoring.project.inventory import SuiteTest
from grader.authoring.project.questions import SuiteQuestion
from grader.authoring.project.suites import SuiteAnalysis

_MAX_LISTED_NAMES = 8


def list_notes(analysis: SuiteAnalysis, questions: list[SuiteQuestion]) -> list[str]:
    """Return a note for each reason that tests fail, go to a person or are no question, and on private files."""
    blockers = _group_by_reason((question.run.blocker, question.test) for question in questions)
    failures = _group_by_reason(
        (question.run.failure, question.test) for question in questions if not question.is_manual
    )
    notes = [f"For a person, since it cannot run: {names} ({reason})" for reason, names in blockers.items()]
    notes += [f"Still automatic, though the solution fails: {names} ({reason})" for reason, names in failures.items()]
    question_tests = {question.test.node_id for question in questions}
    if omitted_ids := [test.node_id for test in analysis.tests if test.node_id not in question_tests]:
        notes.append(
            "No question, since it is skipped, expected to fail, deselected or only for a leaderboard: "
            f"{format_names(omitted_ids)}"
        )
    if unweighted_ids := [question.id for question in questions if not question.points]:
        notes.append(f"Worth 0 points: {format_names(unweighted_ids)}")
    files = analysis.files
    if private_paths := sorted(files.private_assets.keys() - files.public_assets.keys()):
        notes.append(f"Students do not get, since no visible test seems to need: {format_names(private_paths)}")
    return notes


def format_names(names: Sequence[str]) -> str:
    remainder = f" and {len(names) - _MAX_LISTED_NAMES} more" if len(names) > _MAX_LISTED_NAMES else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + remainder


def _group_by_reason(reasons: Iterable[tuple[str, SuiteTest]]) -> dict[str, str]:
    node_ids = defaultdict[str, list[str]](list)
    for reason, test in reasons:
        if reason:
            node_ids[reason].append(test.node_id)
    return {reason: format_names(names) for reason, names in node_ids.items()}
