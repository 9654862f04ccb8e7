"""Group a notebook's TEST and MANUAL cells into questions."""

import ast
import re
from dataclasses import dataclass, field

from grader.authoring.notebook.parser import ManualCellOptions, SourceCell, TestCellOptions
from grader.errors import ExerciseError
from grader.exercise import regions
from grader.exercise.starter_parser import strip_magics
from grader.submission import name_analysis

JUDGE_ONLY_NAMES = {"reference", "bands"}


@dataclass(frozen=True)
class DraftCase:
    """The visible or the hidden version of a test cell's source, and the points that it earns."""

    cell: SourceCell
    source: str
    points: float

    @property
    def options(self) -> TestCellOptions:
        return self.cell.parse_options(TestCellOptions)


@dataclass
class TestedQuestion:
    """A question that consists of consecutive test cells with the same id."""

    id: str
    cells: list[SourceCell] = field(default_factory=list)
    visible_cases: list[DraftCase] = field(default_factory=list)
    hidden_cases: list[DraftCase] = field(default_factory=list)

    @property
    def options(self) -> TestCellOptions:
        return self.cells[0].parse_options(TestCellOptions)

    @property
    def title(self) -> str:
        visible_source = regions.remove_regions(self.cells[0].body, "HIDDEN TESTS")
        docstring = re.match(r'\s*"""(.*?)"""', visible_source, re.DOTALL)
        return " ".join((self.options.title or (docstring[1] if docstring else "") or self.id).split())

    @property
    def reads_reference(self) -> bool:
        cases = (*self.visible_cases, *self.hidden_cases)
        return any("reference" in find_names_read_by_source(case.source) for case in cases)

    @property
    def has_variants(self) -> bool:
        return self.reads_reference if self.options.variants is None else self.options.variants

    @property
    def process(self) -> str | None:
        """Where the author says that the cells run, or None. A question's cells all run in one process."""
        return next((cell.header["process"] for cell in self.cells if "process" in cell.header), None)

    @property
    def solution_fails(self) -> bool:
        return any(cell.header.get("solution_fails") for cell in self.cells)


@dataclass(frozen=True)
class ManualQuestion:
    """A `# MANUAL` question, with the answer cells that precede it."""

    id: str
    options: ManualCellOptions
    answer_cells: list[SourceCell]


def collect_questions(cells: list[SourceCell]) -> list[TestedQuestion | ManualQuestion]:
    """Return the questions in `cells`, in order. Raise ExerciseError if two have the same id."""
    questions: list[TestedQuestion | ManualQuestion] = []
    answer_cells: list[SourceCell] = []
    has_question = False  # true once a question has followed `answer_cells`
    for previous_cell, cell in zip([None, *cells], cells, strict=False):
        if cell.is_answer:
            answer_cells = [cell] if has_question else [*answer_cells, cell]
            has_question = False
        if cell.kind not in ("test", "manual"):
            continue
        has_question = True
        is_continuation = previous_cell and previous_cell.kind == cell.kind == "test" and previous_cell.id == cell.id
        if not is_continuation:
            if any(cell.id == question.id for question in questions):
                raise ExerciseError(f"{cell.location}: an earlier question also has the id {cell.id}. Rename one")
            if cell.kind == "test":
                questions.append(TestedQuestion(cell.id))
            else:
                questions.append(ManualQuestion(cell.id, cell.parse_options(ManualCellOptions), answer_cells))
        if isinstance(questions[-1], TestedQuestion):
            _add_cases(questions[-1], cell)
    return questions


def _add_cases(question: TestedQuestion, cell: SourceCell) -> None:
    """Add the test `cell` to `question`, as a visible case, a hidden case or both."""
    options = cell.parse_options(TestCellOptions)
    visible_source = regions.remove_regions(cell.body, "HIDDEN TESTS")
    full_source = regions.strip_region_markers(cell.body, "HIDDEN TESTS")
    question.cells.append(cell)
    if options.hidden_points > options.points:
        raise ExerciseError(
            f"{cell.location}: hidden_points = {options.hidden_points:g} exceeds points = {options.points:g}, "
            "which includes them"
        )
    if options.process not in (None, question.process):
        raise ExerciseError(f"{cell.location}: an earlier cell of {cell.id} has process = {question.process!r}")
    if question.process == "submission" and find_names_read_by_source(full_source) & JUDGE_ONLY_NAMES:
        raise ExerciseError(
            f'{cell.location}: a test that uses `reference` or `bands` cannot have process = "submission"'
        )
    if visible_source.strip() == full_source.strip():
        question.visible_cases.append(DraftCase(cell, full_source, options.points))
    elif _can_fail(visible_source):
        question.visible_cases.append(DraftCase(cell, visible_source, options.points - options.hidden_points))
        # The hidden region may depend on the visible statements, so its case runs the whole cell.
        question.hidden_cases.append(DraftCase(cell, full_source, options.hidden_points))
    elif options.points or not question.visible_cases or question.options.all_or_nothing:
        question.hidden_cases.append(DraftCase(cell, full_source, options.points))


def _can_fail(source: str) -> bool:
    """Return whether `source` appears to assert something, rather than only set up the hidden region."""
    try:
        tree = ast.parse(strip_magics(source))
    except SyntaxError:  # the hidden region was the entire body of a block
        return False
    if any(isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(tree)):
        return True
    calls = [ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return any(re.search("assert|test|check|bands|ok_|eq_", call, re.IGNORECASE) for call in calls)


def find_names_read_by_source(source: str) -> set[str]:
    """Return the names that `source` reads, or an empty set if it has a syntax error."""
    try:
        return name_analysis.find_read_names(ast.parse(strip_magics(source)))
    except SyntaxError:
        return set()
