"""Adapt an imported notebook to what its solution does in a plain run, where it fails or has no saved output."""

from collections.abc import Collection

from grader.authoring.importing.draft import Draft, get_draft_index
from grader.authoring.importing.dry_run import DryRun, format_execution_error
from grader.authoring.notebook import parser
from grader.authoring.notebook.analysis import SolutionTrial
from grader.authoring.notebook.trial_exercise import TrialTest
from grader.authoring.notebook.trial_runs import Verdict
from grader.checks.proxy.failures import CallFailure, CustomFailure
from grader.values.schema import RaisedException

_ENVIRONMENT_ERRORS = ("ModuleNotFoundError", "ImportError", "FileNotFoundError", "URLError", "NoProcessesError")


def correct_test_options(draft: Draft, trial: SolutionTrial) -> bool:
    """Fix the options that the importer could only guess. Return whether any has changed."""
    has_changed = False
    for test, verdict in trial.runs.plain.verdicts.items():
        cell = draft.cells[get_draft_index(test.cell)]
        if not verdict.failure or not verdict.outcome or verdict.outcome.exception:
            continue
        if cell.header.get("output") == "" and (output := verdict.outcome.outputs[0].strip()):
            cell.header["output"] = "True" if output in ("False", "np.False_") else output  # the outputs were cleared
            has_changed = True
        elif cell.header.get("last_value_is_the_score") and _has_incidental_value(verdict):
            del cell.header["last_value_is_the_score"]
            has_changed = True
    return has_changed


def _has_incidental_value(verdict: Verdict) -> bool:
    """Return whether the test ends in a number that nbgrader does not read as a score.

    nbgrader parses the displayed text as a float of at least 0, which excludes NaN and a NumPy 2 scalar.
    """
    outcome = verdict.outcome
    if not outcome or outcome.last_number is None:
        return False
    return not (outcome.is_last_number_builtin and outcome.last_number >= 0)


def classify_failures(draft: Draft, trial: SolutionTrial, cells: list[parser.SourceCell]) -> tuple[DryRun, list[str]]:
    """Mark each test that runs but that the solution fails, and return the other failures, with a line about each mark.

    `cells` are those of the notebook that `trial` ran.
    """
    plain_run, failures, messages = trial.runs.plain, DryRun(), []
    cells_by_id = {cell.id: cell for cell in cells if cell.kind == "code"}
    environment_error_indexes = []
    for error in plain_run.unexpected_errors:
        index = get_draft_index(cells_by_id[trial.exercise.solution.submission.cells[error.position.cell - 1].id])
        failures.failed_cells.setdefault(index, format_execution_error(error))
        if error.exception_name in _ENVIRONMENT_ERRORS:
            environment_error_indexes.append(index)
    for test, verdict in plain_run.verdicts.items():
        if not _is_unexpected_failure(test, trial):
            continue
        index = get_draft_index(test.cell)
        # After a missing library or file, a failed assertion says nothing about anyone's answer.
        is_runnable = _is_failed_assertion(verdict) or _is_error_in_answer(verdict, trial)
        if is_runnable and index < min(environment_error_indexes, default=len(draft.cells)):
            _mark_solution_failure(draft, test)
            messages.append(
                f"{test.question.id} ({draft.cells[index].header['points']:g} points) stays automatic, though the "
                f"solution fails it, as it does in Jupyter: {_describe_failure(verdict)}"
            )
        else:
            failures.failed_tests[index] = _describe_failure(verdict)
    return failures, messages


def _is_unexpected_failure(test: TrialTest, trial: SolutionTrial) -> bool:
    """Return whether `test` fails in both processes, and has no mark that says so. `build` tries the judge's own."""
    if test.needs_judge or test.cell.header.get("solution_fails"):
        return False
    return all(run.verdicts[test].failure for run in (trial.runs.plain, trial.runs.judged))


def _is_failed_assertion(verdict: Verdict) -> bool:
    """Return whether the test reached a verdict: by an assertion, its output or its score."""
    return bool(verdict.outcome and (verdict.outcome.is_assertion_failure or not verdict.outcome.exception))


def _is_error_in_answer(verdict: Verdict, trial: SolutionTrial) -> bool:
    """Return whether the test raised on a line that the solution adds, where another answer need not."""
    raised = verdict.outcome.exception if verdict.outcome else None
    if not raised or not raised.frames or raised.type_name in (*_ENVIRONMENT_ERRORS, "NameError"):
        return False
    frame, cells = raised.frames[-1], trial.exercise.solution.submission.cells
    if frame.cell > len(cells):  # the line is in a module
        return False
    line = cells[frame.cell - 1].source.split("\n")[frame.line - 1].strip()
    return line not in trial.exercise.private.exercise.starter_code_cells[frame.cell - 1].source


def excuse_timed_tests(draft: Draft, timed_ids: Collection[str]) -> list[str]:
    """Let the solution fail the questions in `timed_ids`, as it may on a busy machine. Return a line about each."""
    cells = [cell for cell in draft.cells if cell.kind == "test" and cell.id in timed_ids]
    unmarked_cells = [cell for cell in cells if not cell.header.get("solution_fails")]
    for cell in unmarked_cells:
        cell.header["solution_fails"] = True
    return [f"{cell.id} reads a clock, so it stays automatic even if the solution fails it." for cell in unmarked_cells]


def _mark_solution_failure(draft: Draft, test: TrialTest) -> None:
    """Set `solution_fails` in the draft, and in the trial's copy of the cell, which is then not compiled again."""
    draft.cells[get_draft_index(test.cell)].header["solution_fails"] = test.cell.header["solution_fails"] = True


def _describe_failure(verdict: Verdict) -> str:
    raised = verdict.outcome.exception if verdict.outcome else None
    match verdict.failure:
        case CustomFailure(message=message) if _is_failed_assertion(verdict):
            return message
        case CallFailure(raised=RaisedException(type_name=kind), is_terminated=True):
            return f"it did not finish ({kind})"
    return " ".join(f"{raised.type_name}: {raised.message}".split())[:300] if raised else "an answer is not set"
