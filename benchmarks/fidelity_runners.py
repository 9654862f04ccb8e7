"""Run an assignment's tests without grader: in a Jupyter kernel, with Otter, or with pytest."""

import copy
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat
from fidelity_manifest import Assignment, list_files
from fidelity_mutants import Answers
from fidelity_processes import limit_memory, run_command
from moving import NOTEBOOK_NAME, get_nbgrader_metadata, release_with_otter, run_peer_command
from nbclient import NotebookClient
from nbformat import NotebookNode
from peers import Otter

_SOLUTION_REGION = re.compile(r"^([ \t]*)#+ *BEGIN SOLUTION.*\n((?s:.*?))^[ \t]*#+ *END SOLUTION.*\n?", re.MULTILINE)
_HIDDEN_REGION = re.compile(r"^[ \t]*#+ *BEGIN HIDDEN TESTS(?s:.*?)^[ \t]*#+ *END HIDDEN TESTS.*\n?", re.MULTILINE)
_NBGRADER_STUB = "{0}# YOUR CODE HERE\n{0}raise NotImplementedError()\n"
# unittest and doctest print these summaries instead of raising an exception.
_FAILURE_SUMMARY = re.compile(r"FAILED.{0,8}\(.{0,8}(failures|errors)=\d|\*\*\*Test Failed\*\*\*")
_OTTER_SCRIPT = """
import glob, json
from otter.api import grade_submission
results = grade_submission("submission/{notebook_name}", glob.glob("dist/autograder/*.zip")[0], quiet=True)
json.dump({{name: test.passed_all for name, test in results.results.items()}}, open("verdicts.json", "w"))
"""

type Verdicts = dict[str, bool]  # whether each test passed, by nbgrader grade id, Otter question name or node id


class PlainRunner(ABC):
    """Runs the tests of `assignment` on given answers, and writes the same answers as a submission for grader."""

    solved: Answers
    blank: Answers

    def __init__(self, assignment: Assignment, scratch_directory: Path) -> None:
        self.assignment, self.scratch_directory = assignment, scratch_directory

    @abstractmethod
    def run_tests(self, answers: Answers, timeout: float) -> Verdicts:
        """Return the verdicts for `answers`. Raise TimeoutError after `timeout` seconds."""

    @abstractmethod
    def write_submission(self, answers: Answers, directory: Path) -> None:
        """Create `directory`, with the files that a student with `answers` would submit."""

    def get_solution_seconds(self, run_seconds: float) -> float:
        """Return the assignment's own time, given that `run_tests` took `run_seconds` on the solved answers."""
        return run_seconds

    @contextmanager
    def copy_assignment(self) -> Iterator[Path]:
        """Yield the equivalent of `assignment.path` in a temporary copy of the assignment's files."""
        with tempfile.TemporaryDirectory(dir=self.scratch_directory) as directory:
            shutil.copytree(self.assignment.root_directory, directory, dirs_exist_ok=True)
            yield Path(directory, self.assignment.path.relative_to(self.assignment.root_directory))


def execute_notebook(notebook: NotebookNode, directory: Path, timeout: float) -> None:
    """Run every cell of `notebook` in a new kernel, and store the outputs. Raise TimeoutError after `timeout` s."""
    deadline = time.monotonic() + timeout
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        allow_errors=True,
        shutdown_kernel="immediate",
        timeout_func=lambda _: max(1, int(deadline - time.monotonic())),
    )
    client.execute(cwd=directory, preexec_fn=limit_memory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def fill_answers(notebook: NotebookNode, answers: Answers) -> NotebookNode:
    """Return a copy of `notebook` with `answers` in their cells, and with no outputs."""
    notebook = copy.deepcopy(notebook)
    for index, cell in enumerate(notebook.cells):
        cell.source = answers.get(str(index), cell.source)
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


class NbgraderRunner(PlainRunner):
    """Runs an nbgrader source notebook, including its hidden tests, in a Jupyter kernel."""

    def __init__(self, assignment: Assignment, scratch_directory: Path) -> None:
        super().__init__(assignment, scratch_directory)
        self.notebook = nbformat.read(assignment.path, 4)
        self.solved, self.blank = {}, {}
        for index, cell in enumerate(self.notebook.cells):
            if cell.cell_type != "code" or _is_test_cell(cell):
                continue
            blank_source, region_count = _SOLUTION_REGION.subn(_NBGRADER_STUB.format(r"\1"), cell.source)
            if region_count or get_nbgrader_metadata(cell).get("solution"):
                self.solved[str(index)] = _SOLUTION_REGION.sub(r"\2", cell.source)
                self.blank[str(index)] = blank_source if region_count else _NBGRADER_STUB.format("")

    def run_tests(self, answers: Answers, timeout: float) -> Verdicts:
        notebook = fill_answers(self.notebook, answers)
        with self.copy_assignment() as path:
            execute_notebook(notebook, path.parent, timeout)
        return {cell.metadata.nbgrader.grade_id: _has_passed(cell) for cell in filter(_is_test_cell, notebook.cells)}

    def write_submission(self, answers: Answers, directory: Path) -> None:
        notebook = fill_answers(self.notebook, answers)
        for cell in notebook.cells:
            cell.source = _HIDDEN_REGION.sub("", cell.source)
        directory.mkdir(parents=True)
        nbformat.write(notebook, directory / self.assignment.path.name)


def _is_test_cell(cell: NotebookNode) -> bool:
    metadata = get_nbgrader_metadata(cell)
    return cell.cell_type == "code" and bool(metadata.get("grade")) and not metadata.get("solution")


def _has_passed(cell: NotebookNode) -> bool:
    """Return whether the executed test `cell` has no exception, no reported failure and no partial score."""
    for output in cell.outputs:
        if output.output_type == "error":
            # `unittest.main()` raises SystemExit even if every test passes.
            if output.ename != "SystemExit" or output.evalue not in ("", "0", "False", "None"):
                return False
        elif output.output_type == "stream":
            if _FAILURE_SUMMARY.search(output.text):
                return False
        elif output.output_type == "execute_result":
            text, points = output.data.get("text/plain", ""), float(cell.metadata.nbgrader.get("points") or 0)
            if re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", text) and float(text) < points:
                return False
    return True


class OtterRunner(PlainRunner):
    """Releases an Otter master notebook and grades it with Otter. A question passes if all of its cases pass."""

    def __init__(self, assignment: Assignment, scratch_directory: Path) -> None:
        super().__init__(assignment, scratch_directory)
        self.peer, self.release_directory = Otter(), scratch_directory / "release"
        self.handout, solutions = release_with_otter(self.peer, assignment.path, self.release_directory)
        self.solved = {str(index): source for index, source in solutions.items()}
        self.blank = {str(index): self.handout.cells[index].source for index in solutions}

    def run_tests(self, answers: Answers, timeout: float) -> Verdicts:
        submission_directory = self.release_directory / "submission"
        shutil.rmtree(submission_directory, ignore_errors=True)
        self.write_submission(answers, submission_directory)
        script = _OTTER_SCRIPT.format(notebook_name=NOTEBOOK_NAME)
        try:
            run_peer_command(self.peer, self.release_directory, "python", "-c", script, timeout=timeout)
        except subprocess.TimeoutExpired as error:
            raise TimeoutError(f"Otter timed out after {timeout:.0f} s") from error
        return json.loads((self.release_directory / "verdicts.json").read_text())

    def write_submission(self, answers: Answers, directory: Path) -> None:
        directory.mkdir(parents=True)
        nbformat.write(fill_answers(self.handout, answers), directory / NOTEBOOK_NAME)

    def get_solution_seconds(self, run_seconds: float) -> float:
        """Time the master notebook in a kernel, since `run_seconds` includes Otter's own start-up."""
        with self.copy_assignment() as path:
            notebook, start_time = nbformat.read(path, 4), time.monotonic()
            execute_notebook(notebook, path.parent, timeout=10 * run_seconds)
            return time.monotonic() - start_time


class ProjectRunner(PlainRunner):
    """Runs a project's suite with pytest. The answers are the modules, other than tests, that the starter changes."""

    def __init__(self, assignment: Assignment, scratch_directory: Path) -> None:
        super().__init__(assignment, scratch_directory)
        solution_modules, starter_modules = map(_read_modules, (assignment.path, assignment.starter_directory))
        self.solved = {name: source for name, source in solution_modules.items() if source != starter_modules.get(name)}
        self.blank = {name: starter_modules[name] for name in self.solved.keys() & starter_modules.keys()}

    def run_tests(self, answers: Answers, timeout: float) -> Verdicts:
        output_path = self.scratch_directory / "verdicts.json"
        output_path.unlink(missing_ok=True)
        with self.copy_assignment() as directory:
            self._replace_answers(answers, directory)
            script_path = Path(__file__).with_name("fidelity_pytest.py")
            run_command([sys.executable, "-P", script_path, output_path], directory, timeout).check_returncode()
        return json.loads(output_path.read_text())

    def write_submission(self, answers: Answers, directory: Path) -> None:
        shutil.copytree(self.assignment.starter_directory, directory)
        self._replace_answers(answers, directory)

    def _replace_answers(self, answers: Answers, directory: Path) -> None:
        for name in self.solved:
            (directory / name).unlink(missing_ok=True)
        for name, source in answers.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(source)


def _read_modules(directory: Path) -> Answers:
    """Return the source of each Python file under `directory` that is not part of the test suite."""
    return {
        path.as_posix(): (directory / path).read_text()
        for path in list_files(directory)
        if path.suffix == ".py"
        and not re.fullmatch(r"conftest|tests?(_.*)?|.*_tests?", path.stem)
        and {"test", "tests"}.isdisjoint(path.parts)
    }


RUNNER_CLASSES: dict[str, type[PlainRunner]] = {
    "nbgrader": NbgraderRunner,
    "otter": OtterRunner,
    "project": ProjectRunner,
}
