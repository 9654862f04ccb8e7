"""Find out cheaply whether an exercise's checks catch a mutant of its solution."""

import dataclasses

from msgspec.structs import replace

from grader.checks.proxy.failures import CallFailure, Mismatch
from grader.engine.grader import Grader
from grader.evaluation.check_runner import CheckRunner
from grader.evaluation.checkpoint_selection import select_best_checkpoints, select_initial_checkpoints
from grader.evaluation.executor import Executor
from grader.evaluation.plan import GradingPlan, Question
from grader.evaluation.run_spec import RunSpec
from grader.result import Result
from grader.submission.parser import Submission


def build_mutant_plan(plan: GradingPlan, solution_seconds: float | None = None) -> GradingPlan:
    """Return `plan` with a cell timeout near `solution_seconds`, since some mutants never finish.

    The default is the time that `build` recorded.
    """
    if solution_seconds is None:
        profile = plan.exercise.reference.profile
        solution_seconds = profile.seconds if profile else 1
    cell_seconds = min(plan.limits.cell_seconds, 1 + 3 * solution_seconds)
    return dataclasses.replace(plan, limits=replace(plan.limits, cell_seconds=cell_seconds))


def is_surviving_mutant(grader: Grader, plan: GradingPlan, mutant: Submission) -> bool:
    """Return whether `mutant` earns every automatic point. Most fail on the smallest dataset, which is tried first."""
    with grader.open_executor(mutant, plan) as executor:
        if has_failure_on_smallest_dataset(plan, executor):
            return False
    return has_full_marks(grader.grade_submission(mutant, plan), plan)


def has_full_marks(result: Result, plan: GradingPlan) -> bool:
    """Return whether every question of `result` has passed, except the manual ones and those the solution fails."""
    checks = [*plan.public_checks, *plan.hidden_checks]
    exempt_ids = {check.options.part_of or check.id for check in checks if check.options.solution_fails}
    automatic_questions = [question for question in result.questions if not question.manual]
    return all(question.status == "passed" or question.id in exempt_ids for question in automatic_questions)


def has_failure_on_smallest_dataset(plan: GradingPlan, executor: Executor) -> bool:
    """Return whether `executor`'s submission has a failure on the smallest public dataset that grading must count.

    It stops at the first. A failure that an inferred answer could still repair does not count.
    """
    exercise, runner = plan.exercise, CheckRunner(executor)
    spec = RunSpec(plan.public_datasets[exercise.datasets.index(exercise.smallest_dataset)])
    automatic_questions = [
        question
        for question in plan.public_questions
        if not question.check.options.manual and not question.check.options.solution_fails
    ]
    questions = automatic_questions if spec.is_base_dataset else plan.variant_questions
    select_initial_checkpoints(runner, questions)

    def list_failures(group: list[Question]) -> list[object]:
        runner.run_checks(spec, group)
        select_best_checkpoints(runner, {question: [spec] for question in group})
        return [failure for question in group for failure in runner.get_results(question, [spec])[0].failures]

    suite_questions = [
        question
        for question in questions
        if question.check.options.runs_in_submission and not question.requires_checkpoint
    ]
    if any(any(list_failures([question])) for question in suite_questions):
        return True
    if any(list_failures([question for question in questions if question.check.options.test_cell])):
        return True
    return any(
        isinstance(failure, Mismatch | CallFailure)
        for question in questions
        if not question.requires_checkpoint
        for failure in list_failures([question])
    )
