"""Run a notebook's solution, to learn what its source cannot tell: which files it writes, and where its tests run."""

from dataclasses import dataclass
from pathlib import Path

from grader.authoring.notebook.compile import NO_WRITTEN_FILES, WrittenFiles, compile_notebook
from grader.authoring.notebook.process_choice import ProcessChoice, choose_processes
from grader.authoring.notebook.trial_exercise import TrialExercise, TrialWorkspace, list_tests
from grader.authoring.notebook.trial_runs import RunPair, run_both_ways
from grader.authoring.notebook.written_files import find_written_files
from grader.errors import ExerciseError


@dataclass(frozen=True)
class NotebookAnalysis:
    """What compiling a notebook needs to know, besides its source."""

    written_files: WrittenFiles
    submission_reasons: dict[str, str]  # by question id, why its tests run in the submission's process

    def list_notes(self) -> list[str]:
        """Return a line for the author about each question whose tests do not run in the judge."""
        return [
            f"{question_id} runs in the submission's process: {reason}."
            for question_id, reason in self.submission_reasons.items()
        ]


@dataclass(frozen=True)
class SolutionTrial:
    """A trial exercise without the solution's own output files, and the solution's runs on it."""

    exercise: TrialExercise
    runs: RunPair
    written_files: WrittenFiles


def analyze_notebook(notebook_path: Path) -> NotebookAnalysis:
    """Analyze the notebook at `notebook_path`. Raise ExerciseError for a test that can run in neither process."""
    if not _needs_trial(notebook_path):
        return NotebookAnalysis(NO_WRITTEN_FILES, {})
    with TrialWorkspace(notebook_path) as workspace:
        try:
            trial = try_solution(workspace)
            choice = choose_processes(trial.exercise, trial.runs)
        except ExerciseError:  # `build` reports it next, with the author's paths in place of the temporary ones
            return NotebookAnalysis(NO_WRITTEN_FILES, {})
    _validate_choice(choice, notebook_path)
    return NotebookAnalysis(trial.written_files, choice.reasons)


def try_solution(workspace: TrialWorkspace, written_files: WrittenFiles | None = None) -> SolutionTrial:
    """Run the solution of `workspace` with its tests. Find the files that it writes, unless those are given."""
    exercise = workspace.compile_exercise(written_files)
    runs = run_both_ways(exercise, exercise.solution.submission)
    if written_files is not None:
        return SolutionTrial(exercise, runs, written_files)
    written_files = find_written_files(exercise, runs.plain)
    if written_files == NO_WRITTEN_FILES:
        return SolutionTrial(exercise, runs, written_files)
    return try_solution(workspace, written_files)  # the exercise has other files without them


def _needs_trial(notebook_path: Path) -> bool:
    """Return whether the notebook has a file that may be output, or a test whose process is not yet decided."""
    files = compile_notebook(notebook_path, written_files=None)
    has_files = any(path.startswith(("data/", "assets/")) for path in files.public | files.private)
    return has_files or not all(test.has_fixed_process for test in list_tests(notebook_path, written_files=None))


def _validate_choice(choice: ProcessChoice, notebook_path: Path) -> None:
    for question_id, reason in choice.conflicts.items():
        raise ExerciseError(
            f"{notebook_path}: the test {question_id} does not mean the same in the judge as in Jupyter: {reason}. "
            'Rewrite the test, or add `# process = "submission"` to it, which lets a student\'s code read that file.'
        )
