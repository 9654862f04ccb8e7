"""Build an imported notebook, and adapt it wherever its solution or a test fails."""

from collections.abc import Generator, Iterator
from pathlib import Path

from grader.authoring.build.command import build_exercise
from grader.authoring.compiled_files import write_compiled_files
from grader.authoring.importing.draft import Draft
from grader.authoring.importing.dry_run import apply_failure_fallbacks, hide_seed_dependent_tests, perform_dry_run
from grader.authoring.importing.solution_failures import classify_failures, correct_test_options, excuse_timed_tests
from grader.authoring.importing.strength_report import report_test_strength
from grader.authoring.notebook import parser
from grader.authoring.notebook.analysis import NotebookAnalysis, SolutionTrial, try_solution
from grader.authoring.notebook.process_choice import ProcessChoice, choose_processes
from grader.authoring.notebook.trial_exercise import TrialWorkspace
from grader.errors import ExerciseError
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles
from grader.file_io import replace_file

_MAX_ATTEMPT_COUNT = 5


def build_draft(draft: Draft, public_directory: Path, private_directory: Path) -> Iterator[str]:
    """Write `draft` and build it, with a fallback for each failure of its solution. Yield the lines of the report."""
    with TrialWorkspace(private_directory / parser.NOTEBOOK_FILE_NAMES[0]) as workspace:
        trial = yield from _adapt_draft_to_solution(draft, workspace)
        choice = choose_processes(trial.exercise, trial.runs)
        yield from _resolve_conflicts(draft, choice)
        analysis = NotebookAnalysis(trial.written_files, choice.reasons)
        yield from analysis.list_notes()
        timed_ids = {test.question.id for test in trial.exercise.tests if test.reads_clock}
        yield from _build_with_fallbacks(draft, analysis, timed_ids, workspace, public_directory)
        private = _load_private_files(public_directory, private_directory)
        yield from report_test_strength(private, choice.list_starter_passes(), workspace.sandbox)


def _adapt_draft_to_solution(draft: Draft, workspace: TrialWorkspace) -> Generator[str, None, SolutionTrial]:
    """Run the solution, change `draft` for each failure, yield a line about each change, and return the last trial.

    Removing one test can break a later test that depends on it, so repeat up to `_MAX_ATTEMPT_COUNT` times.
    """
    written_files = None
    for _ in range(_MAX_ATTEMPT_COUNT):
        replace_file(workspace.notebook_path, draft.to_bytes())
        trial = try_solution(workspace, written_files)
        written_files = trial.written_files
        if correct_test_options(draft, trial):
            continue
        failures, messages = classify_failures(draft, trial, parser.parse_source_cells(workspace.notebook_path))
        yield from messages
        yield from apply_failure_fallbacks(draft, failures)
        if not failures.failed_tests:
            break
    return trial


def _resolve_conflicts(draft: Draft, choice: ProcessChoice) -> Iterator[str]:
    """Let each test in `choice.conflicts` run in the submission's process with its files, as the old tool ran it."""
    for question_id, reason in choice.conflicts.items():
        for cell in draft.cells:
            if (cell.kind, cell.id) == ("test", question_id):
                cell.header["process"] = "submission"
        yield f"{question_id} runs in the submission's process: {reason}, which a student's code can then read."


def _build_with_fallbacks(
    draft: Draft, analysis: NotebookAnalysis, timed_ids: set[str], workspace: TrialWorkspace, public_directory: Path
) -> Iterator[str]:
    """Build `draft`. If that fails, apply a fallback to each test at fault, yield a line about it, and try again.

    The trials ran each cell whole, with the hidden seed and no `reference`, so a test may fail here for the first time.
    """
    notebook_path = workspace.notebook_path
    for attempt_number in range(1, _MAX_ATTEMPT_COUNT + 1):
        replace_file(notebook_path, draft.to_bytes())
        write_compiled_files(notebook_path, public_directory, analysis)
        private = _load_private_files(public_directory, notebook_path.parent)
        try:
            build_exercise(private, sandbox=workspace.sandbox)
            return
        except ExerciseError:
            messages = excuse_timed_tests(draft, timed_ids) or _apply_dry_run_fallbacks(draft, private)
            if not messages or attempt_number == _MAX_ATTEMPT_COUNT:
                raise
            yield from messages


def _apply_dry_run_fallbacks(draft: Draft, private: PrivateFiles) -> list[str]:
    dry_run = perform_dry_run(private)
    return hide_seed_dependent_tests(draft, dry_run) or apply_failure_fallbacks(draft, dry_run)


def _load_private_files(public_directory: Path, private_directory: Path) -> PrivateFiles:
    return PrivateFiles(load_exercise(public_directory), private_directory.resolve())
