"""Select the position in a submission at which each question is checked.

A question is first checked at the end of the file, so that a correct submission runs only once for each dataset. If
it fails there, and a later cell may have reassigned its variables, it is checked again at the cell that answers it.
"""

from typing import NamedTuple

from grader.checks.proxy.failures import ManualReviewRequired, MissingAnswer
from grader.evaluation.check_runner import CheckKey, CheckRunner
from grader.evaluation.plan import Question
from grader.evaluation.run_spec import RunSpec
from grader.evaluation.runs import CheckResult
from grader.exercise.cell_matching import CellMatcher
from grader.runtime.protocol import END, PARSING, CheckpointCandidates, Position
from grader.values.schema import ArrayValue, RemoteObject, ScalarValue, Unset


class CheckpointRank(NamedTuple):
    """How well a question does at one checkpoint. A greater rank is better."""

    passed_case_count: int  # cases that pass in every run
    half_point_count: int  # for each case, one for the base dataset and one for the variants
    is_answered: bool

    def has_higher_score(self, other: "CheckpointRank") -> bool:
        return (self.passed_case_count, self.half_point_count) > (other.passed_case_count, other.half_point_count)


def select_initial_checkpoints(runner: CheckRunner, questions: list[Question]) -> None:
    """Select the end of the file for each of `questions`, or its first candidate if it requires a checkpoint."""
    _locate_candidates(runner, [question for question in questions if question.requires_checkpoint])
    for question in questions:
        positions = runner.checkpoint_candidates[question].positions if question.requires_checkpoint else [END]
        runner.checkpoints[question] = positions[0]


def get_last_checkpoint(runner: CheckRunner, question: Question) -> Position:
    """Return the latest position at which `question` could be checked."""
    return max(runner.checkpoint_candidates[question].positions) if question.requires_checkpoint else END


def select_best_checkpoints(runner: CheckRunner, specs_by_question: dict[Question, list[RunSpec]]) -> None:
    """Move each failed question to the candidate checkpoint at which it ranks highest across its runs.

    The questions must have been run on their `specs_by_question` already.
    """
    first_failures: dict[Question, CheckResult] = {}
    for question, specs in specs_by_question.items():
        failed_result = next((result for result in runner.get_results(question, specs) if not result.has_passed), None)
        if failed_result and _can_differ_at_other_checkpoint(runner, question, failed_result):
            first_failures[question] = failed_result
    _locate_candidates(runner, list(first_failures))

    # Try each candidate in the run that failed, and only the viable ones in the other runs.
    spec_order = list(dict.fromkeys(spec for specs in specs_by_question.values() for spec in specs))
    probe_keys = [
        CheckKey(question, failed_result.spec, checkpoint)
        for question, failed_result in first_failures.items()
        for checkpoint in runner.checkpoint_candidates[question].positions
        if checkpoint != failed_result.checkpoint
    ]
    runner.run_pending_checks(probe_keys, spec_order)
    viable_keys = [key for key in probe_keys if _is_viable_checkpoint(runner, key, first_failures[key.question])]
    runner.run_pending_checks(
        [key._replace(spec=spec) for key in viable_keys for spec in specs_by_question[key.question]], spec_order
    )

    for question in first_failures:
        # The first of equal ranks wins: the initial checkpoint if one is required, or else the question's own cell.
        checkpoints = [key.checkpoint for key in viable_keys if key.question is question]
        checkpoints.insert(0 if question.requires_checkpoint else len(checkpoints), runner.checkpoints[question])
        ranks = [
            _rank_checkpoint(
                [runner.check_results[CheckKey(question, spec, checkpoint)] for spec in specs_by_question[question]]
            )
            for checkpoint in checkpoints
        ]
        runner.checkpoints[question] = checkpoints[ranks.index(max(ranks))]


def _locate_candidates(runner: CheckRunner, questions: list[Question]) -> None:
    """Add the missing `questions` to `runner.checkpoint_candidates`."""
    candidates = runner.checkpoint_candidates
    for question in questions:
        if question.check.options.test_cell and question not in candidates:
            positions = _find_test_cell_checkpoints(runner.executor.cell_matcher, question)
            candidates[question] = CheckpointCandidates(positions)
    if pending_questions := [question for question in questions if question not in candidates]:
        anchors = [question.anchors for question in pending_questions if question.anchors]
        candidates.update(zip(pending_questions, runner.executor.session.locate_checkpoints(anchors), strict=True))


def _find_test_cell_checkpoints(cell_matcher: CellMatcher, question: Question) -> list[Position]:
    """Return the position before the test cell, and a second one if the student edited or deleted that cell."""
    preceding_cell_count, is_present = cell_matcher.locate_test_cell(question.check.options.test_cell)
    if preceding_cell_count is None:
        return [END]
    checkpoints = [Position(preceding_cell_count, PARSING)]
    cell_number = preceding_cell_count + 1
    if is_present:
        if cell_number not in cell_matcher.test_cell_numbers and not cell_matcher.is_check_call_cell(cell_number):
            checkpoints.append(Position(cell_number, PARSING))  # the answer may be in the edited cell
    elif question.checkpoint and not question.checkpoint.requires_checkpoint:
        checkpoints.append(END)
    return checkpoints


def _can_differ_at_other_checkpoint(runner: CheckRunner, question: Question, result: CheckResult) -> bool:
    if question.check.options.test_cell:
        return len(runner.checkpoint_candidates[question].positions) > 1
    needs_review = any(isinstance(failure, ManualReviewRequired) for failure in result.failures)
    if not question.anchors or question.is_single_attempt or needs_review:
        return False
    is_immutable = not result.context.call_log.has_object_requests and all(map(_is_immutable, result.answers.values()))
    if question.requires_checkpoint or not (result.is_terminated or is_immutable):
        return True
    return any(_may_be_reassigned(name, result) for name in question.names)


def _is_immutable(value: object) -> bool:
    is_numpy_scalar = isinstance(value, ArrayValue) and value.kind == "scalar"
    return is_numpy_scalar or isinstance(value, int | float | str | ScalarValue | Unset)


def _may_be_reassigned(name: str, result: CheckResult) -> bool:
    """Return whether the variable `name` may have had another value earlier in the run."""
    if name not in result.exercise.answer_names:  # the child tracks assignments to answers only
        return True
    aliases = {alias.lower() for alias in (name, *result.exercise.settings.get_answer_rules(name).aliases)}
    changes = [change for change in result.output.changes if change.name.lower() in aliases]
    return any(not change.is_unset for change in changes[:-1])


def _is_viable_checkpoint(runner: CheckRunner, key: CheckKey, failed_result: CheckResult) -> bool:
    """Return whether the result for `key` scores above `failed_result`, or has a different answer by the student."""
    result = runner.check_results[key]
    if _rank_checkpoint([result]).has_higher_score(_rank_checkpoint([failed_result])):
        return True
    is_answered = runner.checkpoint_candidates[key.question].is_answered
    return is_answered and _get_data_answers(result) != _get_data_answers(failed_result)


def _get_data_answers(result: CheckResult) -> dict[str, object]:
    return {key: value for key, value in result.answers.items() if not isinstance(value, RemoteObject)}


def _rank_checkpoint(results: list[CheckResult]) -> CheckpointRank:
    """Rank one question's `results` at one checkpoint. The first is for the base dataset."""
    passed_case_count = half_point_count = 0
    for base_failure, *variant_failures in zip(*(result.failures for result in results), strict=True):
        if not base_failure:
            passes_variants = not any(variant_failures)
            passed_case_count += passes_variants
            half_point_count += 2 if variant_failures and passes_variants else 1
    is_answered = not any(isinstance(failure, MissingAnswer) for failure in results[0].failures)
    return CheckpointRank(passed_case_count, half_point_count, is_answered)
