"""Regrade policy: follow-through credit for correct code that builds on an earlier wrong answer.

Each wrong variable is overridden with the solution's value. A later question keeps its higher score in that regrade
only if the student's own code for it reads an overridden variable.
"""

from dataclasses import dataclass, replace
from functools import partial

from grader.checks.proxy.failures import CallFailure, ManualReviewRequired
from grader.evaluation.executor import Executor
from grader.evaluation.plan import GradingPlan, Question
from grader.evaluation.results import Evaluation, Regrade
from grader.evaluation.run_spec import VariableOverride
from grader.evaluation.runs import CheckResult
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.source_files import extract_code_lines
from grader.runtime.protocol import DataFlowQuery, Position
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import UNSET, OmittedValue, RemoteObject

_MAX_REGRADE_COUNT = 5
_EXACT = ComparisonOptions(tolerance=0)

_NamesByQuestion = dict[Question, list[str]]  # the overridden variables that each question's code reads


@dataclass(frozen=True)
class _Candidate:
    """A failed question, with every override except those of its own answer's variables."""

    question: Question
    overrides: tuple[VariableOverride, ...]
    query: DataFlowQuery


def propose_regrades(plan: GradingPlan, executor: Executor, evaluation: Evaluation) -> list[Regrade]:
    """Propose one regrade for each distinct set of overrides from which a failed question could gain."""
    if not plan.exercise.settings.follow_through:
        return []
    overrides = _find_overrides(evaluation.scored_questions)
    candidates = [
        _make_candidate(plan, question, evaluation.last_checkpoints[question], overrides)
        for question in _find_failed_questions(plan, evaluation)
    ]
    candidates = [candidate for candidate in candidates if candidate.query.overrides]
    if not candidates:
        return []

    # Trace in a new child, where none of the student's code has run and so cannot forge the reply.
    base_spec = evaluation.base_run.spec
    executor.restart_session(base_spec)
    starter_lines = [line.strip() for line in extract_code_lines(plan.exercise.starter_code_cells)]
    traced_names = executor.session.trace_data_flow([candidate.query for candidate in candidates], starter_lines)
    executor.close_session()

    names_by_overrides: dict[tuple[VariableOverride, ...], _NamesByQuestion] = {}
    for candidate, names in zip(candidates, traced_names, strict=True):
        if names:
            names_by_overrides.setdefault(candidate.overrides, {})[candidate.question] = names
    return [
        Regrade(replace(base_spec, overrides=overrides), partial(_merge_scores, plan, names_by_question))
        for overrides, names_by_question in list(names_by_overrides.items())[:_MAX_REGRADE_COUNT]
    ]


def _merge_scores(
    plan: GradingPlan, names_by_question: _NamesByQuestion, evaluation: Evaluation, regraded: Evaluation
) -> Evaluation:
    """Return `evaluation` with `regraded`'s score for each question in `names_by_question` that it raises."""
    scored_questions, credited_names = list(evaluation.scored_questions), dict(evaluation.follow_through_names)
    for index, scored in enumerate(regraded.scored_questions):
        if scored.question in names_by_question and scored.score_fraction > scored_questions[index].score_fraction:
            scored_questions[index] = replace(scored_questions[index], score_fraction=scored.score_fraction)
            credited_names[scored.check.id] = names_by_question[scored.question]
    hidden_fractions = list(evaluation.hidden_score_fractions or ())
    for index, score_fraction in enumerate(regraded.hidden_score_fractions or ()):
        question = plan.hidden_questions[index]
        if question in names_by_question and score_fraction > hidden_fractions[index]:
            hidden_fractions[index] = score_fraction
            credited_names[_get_public_id(question)] = names_by_question[question]
    return replace(
        evaluation,
        scored_questions=scored_questions,
        hidden_score_fractions=None if evaluation.hidden_score_fractions is None else hidden_fractions,
        follow_through_names=credited_names,
    )


def _find_overrides(scored_questions: list[ScoredQuestion]) -> list[VariableOverride]:
    """Return an override for each wrong variable. Only public runs count, so that `check` and `batch` agree."""
    overrides = [
        VariableOverride(scored.check.id, name, _find_override_position(scored.check_results[0], name))
        for scored in scored_questions
        if scored.failure and not isinstance(scored.failure, ManualReviewRequired)
        for name in scored.question.assigned_names
        if _is_wrong_data(scored.check_results, name)
    ]
    return sorted(overrides, key=lambda override: override.position)


def _is_wrong_data(results: list[CheckResult], name: str) -> bool:
    """Return whether the solution's `name` is recorded as data in all `results`, and differs from the student's."""
    expected_values = [result.context.replay.get_value(name) for result in results]
    if any(value == UNSET or isinstance(value, RemoteObject | OmittedValue) for value in expected_values):
        return False
    return not all(is_equivalent(result.get_actual(name), result.get_expected(name), _EXACT) for result in results)


def _find_override_position(base_result: CheckResult, name: str) -> Position:
    """Return the position after `name`'s last assignment if another answer follows it, or else after the checkpoint."""
    changes = [change for change in base_result.output.changes if change.position < base_result.checkpoint]
    assignments = [change.position for change in changes if change.name == name]
    position = assignments[-1] if assignments and changes[-1].position > assignments[-1] else base_result.checkpoint
    return Position(position.cell, position.statement + 1)


def _find_failed_questions(plan: GradingPlan, evaluation: Evaluation) -> list[Question]:
    """Return the public and hidden questions that lost points, except by manual review or a terminated child."""
    public_questions = [
        scored.question
        for scored in evaluation.scored_questions
        if not scored.has_passed
        and not isinstance(scored.failure, ManualReviewRequired)
        and not (isinstance(scored.failure, CallFailure) and scored.failure.is_terminated)
    ]
    hidden_fractions = zip(plan.hidden_questions, evaluation.hidden_score_fractions or (), strict=False)
    return public_questions + [question for question, score_fraction in hidden_fractions if score_fraction < 1]


def _make_candidate(
    plan: GradingPlan, question: Question, last_checkpoint: Position, overrides: list[VariableOverride]
) -> _Candidate:
    """Select the `overrides` that may apply to `question`, which excludes those that would replace its answer.

    One after `last_checkpoint` cannot reach `question`. It is kept, so that most questions share one regrade.
    """
    earlier_questions = _find_earlier_questions(plan, question)
    earlier_names = {name for earlier in earlier_questions for name in earlier.assigned_names}
    # A check may also read earlier answers. If it reads nothing else, its answer updates one of those.
    answer_names = [name for name in question.assigned_names if name not in earlier_names] or question.assigned_names
    upstream_ids = {earlier.check.id for earlier in earlier_questions if earlier.answer_cell != question.answer_cell}

    def is_answer_override(override: VariableOverride) -> bool:
        if override.question_id == _get_public_id(question):
            return True
        return override.name in answer_names and override.question_id not in upstream_ids

    allowed_overrides = tuple(
        override for override in overrides if override.position > last_checkpoint or not is_answer_override(override)
    )
    effective_overrides = [override for override in allowed_overrides if override.position <= last_checkpoint]
    settings = plan.exercise.settings
    query = DataFlowQuery(
        overrides=[(override.position, override.name) for override in effective_overrides],
        stop_position=last_checkpoint,
        answer_names=[alias for name in answer_names for alias in (name, *settings.get_answer_rules(name).aliases)],
        checked_names=question.names,
        is_called=any(name in question.object_names for name in answer_names),
    )
    return _Candidate(question, allowed_overrides, query)


def _find_earlier_questions(plan: GradingPlan, question: Question) -> list[Question]:
    """Return the public questions that are answered before `question`, or in the same cell and listed before it."""
    public_ids = [other.check.id for other in plan.public_questions]
    public_id = _get_public_id(question)
    question_index = public_ids.index(public_id) if public_id in public_ids else len(public_ids)
    return [
        other
        for index, other in enumerate(plan.public_questions)
        if index != question_index and other.checkpoint and question.checkpoint
        if (other.checkpoint.cell_index, index) < (question.checkpoint.cell_index, question_index)
    ]


def _get_public_id(question: Question) -> str:
    """Return the id under which `question`'s points appear: a hidden check may be `part_of` a public question."""
    return question.check.options.part_of or question.check.id
