"""Regrade policy: grade a submission again without the student's lines that changed the provided data.

A correct formula is still correct if the student's own seed, or a repeated cell, gave it other data to work on.
"""

import dataclasses
from functools import partial

from msgspec.structs import replace

from grader.evaluation.executor import Executor
from grader.evaluation.plan import GradingPlan
from grader.evaluation.results import Evaluation, Regrade
from grader.evaluation.run_spec import RunSpec
from grader.exercise.data_changing_lines import find_data_changing_lines
from grader.feedback.result_builder import build_result
from grader.feedback.source_index import SourceIndex
from grader.result import Finding, FindingId, Result
from grader.runtime.protocol import SourceLine
from grader.submission.parser import Submission

_UNEXPLAINED_FINDING_IDS = (
    FindingId.WRONG_ANSWER,
    FindingId.TYPED_NUMBER,
    FindingId.CHANGED_SETUP,
    FindingId.HIDDEN_VARIANT,
    FindingId.HIDDEN_CHECK,
)
_DATA_INDEPENDENT_FINDING_IDS = (
    FindingId.UNANSWERED,
    FindingId.BLANK_ANSWER,
    FindingId.SYNTAX_ERROR,
    FindingId.TIMEOUT,
    FindingId.MEMORY,
)
_MESSAGES_BY_KIND = {
    "seed": ("Your own seed was left out", "This seed makes other random numbers than the answers are for."),
    "repeat": (
        "A second copy of a given cell was left out",
        "Run again, it changes the data that the answers are for.",
    ),
}


def propose_regrades(plan: GradingPlan, executor: Executor, evaluation: Evaluation) -> list[Regrade]:
    """Propose one regrade without the data-changing lines, if there are any and they could explain a failure."""
    lines = find_data_changing_lines(plan.exercise, evaluation.submission)
    if not lines or not _has_data_dependent_failure(build_result(plan, evaluation)):
        return []
    spec = dataclasses.replace(evaluation.base_run.spec, removed_lines=tuple(lines))
    return [Regrade(spec, partial(_select_better_evaluation, plan))]


def explain_removed_lines(result: Result, spec: RunSpec, submission: Submission) -> Result:
    """Return `result` with a note for each kind of line that `spec` removed, and with `submission`'s own listings."""
    if not spec.removed_lines:
        return result
    source_index, notes = SourceIndex(submission, []), []
    first_line_by_kind = {line.kind: line for line in reversed(spec.removed_lines)}
    for kind, line in first_line_by_kind.items():
        title, explanation = _MESSAGES_BY_KIND[kind]
        message = f"{explanation} So your work was graded without it."
        note = Finding(id="changed-data", title=title, message=message, is_note=True)
        notes.append(source_index.attach_location(note, SourceLine(line.cell, line.line)))
    pairs = zip(result.listings, submission.cells, strict=False)  # the listings of modules follow
    listings = tuple(replace(listing, source=cell.source) for listing, cell in pairs)
    return replace(result, findings=(*result.findings, *notes), listings=listings + result.listings[len(listings) :])


def _has_data_dependent_failure(result: Result) -> bool:
    return any(not finding.is_note and finding.id not in _DATA_INDEPENDENT_FINDING_IDS for finding in result.findings)


def _select_better_evaluation(plan: GradingPlan, original: Evaluation, regraded: Evaluation) -> Evaluation:
    """Return the evaluation with the higher score, then the fewer unexplained failures, and otherwise `original`."""

    def rank_evaluation(evaluation: Evaluation) -> tuple[float, int]:
        result = build_result(plan, evaluation)
        return result.score or 0.0, -sum(finding.id in _UNEXPLAINED_FINDING_IDS for finding in result.findings)

    return max(original, regraded, key=rank_evaluation)
