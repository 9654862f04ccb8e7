"""Turn one submission into its Result: evaluate it, apply the regrade policies, and write the feedback."""

from collections.abc import Callable, Sequence

from grader.engine import follow_through, seed_removal
from grader.engine.evaluator import evaluate_submission
from grader.evaluation.executor import Executor
from grader.evaluation.plan import GradingPlan
from grader.evaluation.results import Evaluation, Regrade
from grader.evaluation.run_spec import RunSpec
from grader.feedback.result_builder import build_result
from grader.result import Result

RegradePolicy = Callable[[GradingPlan, Executor, Evaluation], list[Regrade]]

# Policies nest: the first is outermost, and the later ones apply both before it and within each of its regrades.
# Seed removal proposes at most one regrade and follow-through five, so there are at most 2 * (1 + 5) evaluations.
REGRADE_POLICIES: Sequence[RegradePolicy] = (seed_removal.propose_regrades, follow_through.propose_regrades)


def grade_submission(plan: GradingPlan, executor: Executor) -> Result:
    """Return the Result of `executor`'s submission."""
    evaluation = _evaluate_with_regrades(plan, executor, plan.base_spec, REGRADE_POLICIES)
    result = build_result(plan, evaluation)
    return seed_removal.explain_removed_lines(result, evaluation.base_run.spec, executor.original_submission)


def _evaluate_with_regrades(
    plan: GradingPlan, executor: Executor, spec: RunSpec, policies: Sequence[RegradePolicy]
) -> Evaluation:
    if not policies:
        evaluation = evaluate_submission(plan, executor, spec)
        executor.close_session()  # on a lesson page, this undoes what the student's code did to the process
        return evaluation
    propose_regrades, *inner_policies = policies
    evaluation = _evaluate_with_regrades(plan, executor, spec, inner_policies)
    for regrade in propose_regrades(plan, executor, evaluation):
        executor.restart_session(regrade.spec)
        evaluation = regrade.merge(evaluation, _evaluate_with_regrades(plan, executor, regrade.spec, inner_policies))
    return evaluation
