"""Compile a notebook into a temporary exercise, on which its tests can be tried before anything is built."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from grader.authoring.notebook import parser
from grader.authoring.notebook.compile import WrittenFiles, compile_notebook, create_argument_builder
from grader.authoring.notebook.questions import DraftCase, TestedQuestion, collect_questions
from grader.engine.grader import Grader
from grader.exercise import regions
from grader.exercise.dataset import Dataset
from grader.exercise.features import reads_loaded_modules
from grader.exercise.generator import generate_sample_data
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.solution_merging import Solution, load_solution
from grader.exercise.starter_parser import strip_magics
from grader.file_io import replace_file
from grader.sandbox.interfaces import SandboxInterface

_GRADER_IMPORT = re.compile(r"^\s*(from|import) grader\b", re.MULTILINE)
_CLOCK_PATTERN = re.compile(
    r"\b(perf_counter|process_time|thread_time|monotonic|timeit|cProfile|tracemalloc)(_ns)?\b"
    r"|\btime(_ns)?\(\)|\bdatetime\.(utc)?now\("
)


@dataclass(frozen=True, eq=False)
class TrialTest:
    """One whole test cell, with its hidden lines."""

    question: TestedQuestion
    cell: parser.SourceCell
    judge_arguments: dict[str, Any]  # of `run_cell`
    submission_arguments: dict[str, Any]  # of `run_cell_in_submission`

    @property
    def code(self) -> str:
        """The cell's source, and the imports and helpers that it uses."""
        return "\n".join([self.judge_arguments["source"], *self.judge_arguments.get("trusted", {}).values()])

    @property
    def needs_judge(self) -> bool:
        """Whether the cell uses `reference`, or a function of grader's, which exist only in the judge."""
        return self.question.reads_reference or bool(_GRADER_IMPORT.search(self.code))

    @property
    def has_fixed_process(self) -> bool:
        return self.needs_judge or self.question.process is not None

    @property
    def reads_clock(self) -> bool:
        return bool(_CLOCK_PATTERN.search(self.code))

    @property
    def reason_to_skip_judge(self) -> str:
        """Why no comparison could show that the cell is safe in the judge, or "" if one could."""
        source = self.judge_arguments["source"]
        if self.reads_clock:
            return "it measures time or memory"
        if self.question.solution_fails:
            return "the solution does not reach its end"
        if strip_magics(source) != source:
            return "it uses a magic"
        if reads_loaded_modules(self.code):
            return "it reads sys.modules"
        return "it uses doctest" if re.search(r"\bdoctest\b", self.code) else ""


@dataclass(frozen=True)
class TrialExercise:
    """A compiled notebook that has no reference, and the grader that runs it."""

    private: PrivateFiles
    grader: Grader
    tests: list[TrialTest]  # in the notebook's order

    @cached_property
    def solution(self) -> Solution:
        return load_solution(self.private)

    @property
    def dataset(self) -> Dataset:
        """The base dataset, with the hidden tests' seed if they have their own."""
        dataset = self.private.exercise.datasets[0]
        return replace(dataset, cell_seed=self.private.settings.cell_seed or dataset.cell_seed)

    @property
    def file_directories(self) -> tuple[Path, ...]:
        """Where a hidden test finds the author's files, as in `Check.directories`."""
        public_directory = self.private.exercise.directory
        return self.private.directory / "assets", public_directory / "assets", public_directory / "data"

    def list_private_files(self, question: TestedQuestion) -> list[str]:
        """Return the files that the tests of `question` name, and that students do not get."""
        tests = [test for test in self.tests if test.question is question]
        paths = [path for test in tests for path in test.submission_arguments.get("files", [])]
        return [path for path in paths if (self.private.directory / "assets" / path).is_file()]

    def is_movable(self, test: TrialTest) -> bool:
        """Return whether `build` may move `test` out of the judge without the author's consent."""
        return test.question.process != "judge" and not self.list_private_files(test.question)


class TrialWorkspace:
    """Holds the temporary files and the one sandbox of every trial of the notebook at `notebook_path`."""

    def __init__(self, notebook_path: Path) -> None:
        self.notebook_path = notebook_path
        self.sandbox: SandboxInterface | None = None
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def compile_exercise(self, written_files: WrittenFiles | None) -> TrialExercise:
        """Compile the notebook as it now is. `written_files` is None while they are still unknown."""
        path = self.notebook_path
        files = compile_notebook(path, written_files)
        course_directory = Path(self._exit_stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        public_directory, private_directory = (course_directory / name / path.parent.name for name in ("e", "s"))
        for directory, contents in ((public_directory, files.public), (private_directory, files.private)):
            for relative_path, content in contents.items():
                replace_file(directory / relative_path, content)
        private = PrivateFiles(load_exercise(public_directory), private_directory, generate_sample_data(path.parent))
        grader = Grader.create_for_build(private.exercise, self.sandbox)
        if not self.sandbox:
            self.sandbox = self._exit_stack.enter_context(grader).sandbox
        return TrialExercise(private, grader, list_tests(path, written_files))


def list_tests(notebook_path: Path, written_files: WrittenFiles | None) -> list[TrialTest]:
    """Return the test cells of the notebook at `notebook_path`, in order."""
    cells = parser.parse_source_cells(notebook_path)
    builder = create_argument_builder(cells, notebook_path.parent, written_files.rewritten if written_files else None)
    questions = [question for question in collect_questions(cells) if isinstance(question, TestedQuestion)]
    tests = []
    for question in questions:
        for cell in question.cells:
            case = DraftCase(cell, regions.strip_region_markers(cell.body, "HIDDEN TESTS"), points=1)
            judge_arguments = builder.build_judge_arguments(case, is_visible=False)
            tests.append(TrialTest(question, cell, judge_arguments, builder.build_submission_arguments(case, False)))
    return tests
