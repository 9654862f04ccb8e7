"""Check that each name in a `forbid` option exists, and that the solution obeys it."""

import builtins
import dataclasses
import pkgutil

from msgspec.structs import replace

from grader.checks.check import Check
from grader.checks.proxy.failures import ForbiddenCodeFailure
from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.evaluation.check_runner import CheckRunner
from grader.evaluation.checkpoint_selection import select_initial_checkpoints
from grader.evaluation.plan import GradingPlan, Question
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.exercise.modules import add_missing_modules, get_module_stubs
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Reference
from grader.exercise.solution_merging import load_solution
from grader.feedback.source_index import SourceIndex


def validate_forbid_options(
    grader: Grader, private: PrivateFiles, hidden: Reference | None, hidden_checks: list[Check]
) -> None:
    """Raise ExerciseError for a forbidden name that does not exist, or that the solution uses on the base dataset."""
    plan = dataclasses.replace(grader.plan, hidden_checks=hidden_checks)
    for check in (*plan.public_checks, *hidden_checks):
        for name in check.options.forbid:
            _validate_name(check, name)
    _validate_solution(grader, plan, private, plan.base_spec, plan.public_questions)
    if hidden:
        spec = RunSpec(RecordedDataset(private.datasets[0], hidden.recordings[0]))
        _validate_solution(grader, plan, private, spec, [plan.build_question(check, hidden) for check in hidden_checks])


def _validate_name(check: Check, name: str) -> None:
    if name in ("for", "while"):
        return
    is_builtin = name.partition(".")[0] in vars(builtins)
    try:
        is_valid = callable(pkgutil.resolve_name(f"builtins:{name}" if is_builtin else name))
    except (ImportError, AttributeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ExerciseError(
            f"{check.id}: forbid has {name!r}, which is not a function or a class. "
            'Give its full name, as in "numpy.mean" or "list.sort", or else "for" or "while".'
        )


def _validate_solution(
    grader: Grader, plan: GradingPlan, private: PrivateFiles, spec: RunSpec, questions: list[Question]
) -> None:
    if not any(question.check.options.forbid for question in questions):
        return
    solution, exercise = load_solution(private).submission, grader.exercise
    solved_files = {path: exercise.supporting_files[path] for path in get_module_stubs(exercise)}
    solution = add_missing_modules(exercise, replace(solution, helper_files=solved_files | solution.helper_files))
    with grader.open_executor(solution, plan, use_snapshots=False) as executor:
        runner = CheckRunner(executor)
        select_initial_checkpoints(runner, questions)
        for question, result in zip(questions, runner.run_uncached_checks(spec, questions), strict=True):
            if isinstance(failure := result.failures[0], ForbiddenCodeFailure):
                use, source_index = failure.use, SourceIndex(solution, [])
                location = f" ({source_index.describe_line(use.line)})" if use.line else ""
                raise ExerciseError(
                    f"{question.check.id} forbids {use.name!r}, but the solution's answer runs it: "
                    f"{source_index.get_line_text(use.line)}{location}"
                )
