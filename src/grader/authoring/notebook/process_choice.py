"""Choose where each question's tests run.

The judge keeps a test out of a student's reach, but only emulates one process across two. So a test runs there only
if it gives the same verdicts as plain code does, on the solution, the blank starter and some mutants.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.authoring.mutation_testing import generate_mutants
from grader.authoring.notebook.trial_exercise import TrialExercise, TrialTest
from grader.authoring.notebook.trial_runs import RunPair, TooManyRequests, TrialRun, Verdict, run_both_ways
from grader.checks.proxy.failures import MissingAnswer
from grader.exercise.modules import add_missing_modules
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell

_MAX_MUTANT_RUN_COUNT = 3
_MUTANT_BUDGET_SECONDS = 1  # no further mutant is started after this time
_SAMPLED_MUTATION_COUNT = 30


@dataclass
class ProcessChoice:
    """The questions whose tests cannot run in the judge, each with the reason, by id."""

    reasons: dict[str, str] = field(default_factory=dict)  # these run in the submission's process
    conflicts: dict[str, str] = field(default_factory=dict)  # these would have to, but use a private file
    starter_runs: RunPair = field(default_factory=lambda: RunPair(TrialRun(), TrialRun()))

    def list_starter_passes(self) -> list[str]:
        """Return the ids of the questions in which the blank starter passes a test, in the chosen process."""
        passed_ids = []
        for test, verdict in self.starter_runs.judged.verdicts.items():
            if test.question.id in self.reasons | self.conflicts:
                verdict = self.starter_runs.plain.verdicts.get(test, verdict)
            if verdict.score_fraction and not test.needs_judge:
                passed_ids.append(test.question.id)
        return list(dict.fromkeys(passed_ids))


def choose_processes(trial: TrialExercise, solution_runs: RunPair) -> ProcessChoice:
    """Compare the two ways of running the tests of `trial`. `solution_runs` are those of its solution."""
    choice, candidates = ProcessChoice(), _list_candidates(trial, solution_runs)
    if not candidates:
        return choice
    movable_tests = [test for test in candidates if trial.is_movable(test)]
    for test in movable_tests:
        if reason := test.reason_to_skip_judge:
            choice.reasons.setdefault(test.question.id, reason)
    _compare_runs(choice, trial, candidates, solution_runs, "the solution")

    timeout_seconds = 2 + 1.5 * solution_runs.plain.duration_seconds  # wrong code may never finish
    choice.starter_runs = run_both_ways(trial, _make_blank_submission(trial), timeout_seconds, choice.reasons)
    _compare_runs(choice, trial, candidates, _drop_unanswered(choice.starter_runs), "the blank starter")

    open_tests, deadline = candidates, time.monotonic() + _MUTANT_BUDGET_SECONDS
    for mutant in _iter_mutants(trial):
        if all(test.question.id in choice.reasons for test in open_tests):
            break
        runs = run_both_ways(trial, mutant, timeout_seconds, choice.reasons)
        _compare_runs(choice, trial, open_tests, runs, "a changed solution")
        # Further mutants run only if there is time, so they must not decide whether `build` stops.
        open_tests = movable_tests if time.monotonic() < deadline else []
    _add_linked_questions(choice, trial, movable_tests)
    return choice


def _list_candidates(trial: TrialExercise, solution_runs: RunPair) -> list[TrialTest]:
    """Return the tests whose process is open. A test that the solution fails as plain code has nothing to gain."""
    fixed_ids = {
        test.question.id
        for test in trial.tests
        if test.has_fixed_process or (solution_runs.plain.verdicts[test].failure and not test.question.solution_fails)
    }
    return [test for test in trial.tests if test.question.id not in fixed_ids]


def _compare_runs(
    choice: ProcessChoice, trial: TrialExercise, tests: list[TrialTest], runs: RunPair, program_name: str
) -> None:
    """Add to `choice` each of `tests` whose verdicts differ between `runs`."""
    for test in tests:
        if not (difference := _describe_difference(runs.plain.verdicts.get(test), runs.judged.verdicts.get(test))):
            continue
        reason = f"on {program_name}, {difference}"
        if private_paths := trial.list_private_files(test.question):
            choice.conflicts.setdefault(test.question.id, f"{reason}, and it uses the private file {private_paths[0]}")
        else:
            choice.reasons.setdefault(test.question.id, reason)


def _describe_difference(plain: Verdict | None, judged: Verdict | None) -> str:
    if not plain or not judged:  # a run was cancelled
        return ""
    if isinstance(judged.failure, TooManyRequests):
        return "it uses the student's objects too often for the judge"
    if plain.score_fraction != judged.score_fraction:
        return f"it {'fails' if judged.score_fraction < plain.score_fraction else 'passes'} only in the judge"
    if not plain.failure and plain.assertion_keys != judged.assertion_keys:
        return "the judge runs other assertions"
    return ""


def _drop_unanswered(runs: RunPair) -> RunPair:
    """Omit the tests in which the judge saw a `...`. It is right to fail them, even where `x is not None` holds."""
    verdicts = {
        test: verdict
        for test, verdict in runs.judged.verdicts.items()
        if not isinstance(verdict.failure, MissingAnswer)
    }
    return RunPair(runs.plain, TrialRun(verdicts))


def _make_blank_submission(trial: TrialExercise) -> Submission:
    exercise = trial.grader.exercise
    return add_missing_modules(exercise, Submission("starter.py", "cells", exercise.starter_code_cells))


def _iter_mutants(trial: TrialExercise) -> Iterator[Submission]:
    """Yield copies of the solution with one change in each of several cells, so that one run tries many tests."""
    solution = trial.solution.submission
    changed_cells: defaultdict[int, list[Cell]] = defaultdict(list)
    for mutant in generate_mutants(trial.solution, trial.private.exercise, _SAMPLED_MUTATION_COUNT):
        for index, cell in enumerate(mutant.submission.cells):
            if cell != solution.cells[index]:
                changed_cells[index].append(cell)
    for run_index in range(min(_MAX_MUTANT_RUN_COUNT, max(map(len, changed_cells.values()), default=0))):
        cells = list(solution.cells)
        for index, versions in changed_cells.items():
            if run_index < len(versions):
                cells[index] = versions[run_index]
        yield replace(solution, cells=cells)


def _add_linked_questions(choice: ProcessChoice, trial: TrialExercise, movable_tests: list[TrialTest]) -> None:
    """Move the tests that share variables with a moved test. The solution never ran those in different processes."""
    pending_tests = [
        test for test in trial.tests if test.question.id in choice.reasons or test.question.process == "submission"
    ]
    while pending_tests:
        moved_test = pending_tests.pop()
        for test in movable_tests:
            earlier_test, later_test = sorted((test, moved_test), key=trial.tests.index)
            if test.question.id not in choice.reasons and _has_shared_variables(earlier_test, later_test):
                choice.reasons[test.question.id] = f"it shares variables with {moved_test.question.id}"
                pending_tests += [sibling for sibling in movable_tests if sibling.question is test.question]


def _has_shared_variables(earlier_test: TrialTest, later_test: TrialTest) -> bool:
    exported_names = earlier_test.judge_arguments.get("passes_on", [])
    return not set(exported_names).isdisjoint(later_test.submission_arguments.get("theirs", []))
