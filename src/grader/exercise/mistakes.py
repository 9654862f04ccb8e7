"""Build a submission for each mistake in mistakes.toml, by splicing its code into the solution."""

import ast
from dataclasses import dataclass

from msgspec.structs import replace

from grader.errors import ExerciseError
from grader.exercise.private_files import PrivateFiles
from grader.exercise.settings import Mistake
from grader.exercise.solution_merging import Solution, load_solution
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.name_analysis import iter_bindings
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell


@dataclass(frozen=True)
class MistakeSubmission:
    """The solution with `code`, one of the forms of `mistake`, spliced in."""

    mistake: Mistake
    code: str
    submission: Submission

    @property
    def title(self) -> str:
        return self.mistake.title or self.mistake.id.replace("-", " ").capitalize()


def build_mistake_submissions(private_files: PrivateFiles) -> list[MistakeSubmission]:
    """Return a submission for each form of each mistake. Raise ExerciseError if a form has a syntax error."""
    path = private_files.directory / "mistakes.toml"
    solution = load_solution(private_files)
    mistake_submissions = []
    for mistake in private_files.mistakes:
        for code in [mistake.code] if isinstance(mistake.code, str) else mistake.code:
            try:
                submission = _splice_mistake_code(solution, solution.submission, code)
            except SyntaxError as error:
                raise ExerciseError(f"{path}: `code` of {mistake.id}, line {error.lineno}: {error.msg}") from error
            mistake_submissions.append(MistakeSubmission(mistake, code, submission))
    return mistake_submissions


def build_partial_credit_submissions(private_files: PrivateFiles) -> list[MistakeSubmission]:
    """Return the submissions of the mistakes that have a nonzero `share`."""
    return [submission for submission in build_mistake_submissions(private_files) if submission.mistake.share]


def combine_mistakes(solution: Solution, first: MistakeSubmission, second: MistakeSubmission) -> MistakeSubmission:
    """Return a submission that makes both mistakes, and is attributed to `first`."""
    return MistakeSubmission(first.mistake, first.code, _splice_mistake_code(solution, first.submission, second.code))


def _splice_mistake_code(solution: Solution, base_submission: Submission, code: str) -> Submission:
    """Return `base_submission`, which has the cell layout of `solution`, with the statements of `code` spliced in.

    Each statement is spliced at the last one that binds the same name, preferring an answer to provided code. A
    statement with no such target goes with the next one, or else into a new last cell.
    """
    cells = list(base_submission.cells)
    provided_indices = {index for index, cell in enumerate(solution.solution_cells) if cell.is_provided}
    pending_statements = []
    for node in ast.parse(code).body:
        pending_statements.append(ast.get_source_segment(code, node) or "")
        bound_names = _get_bound_names(node)
        targets = [
            (index, statement)
            for index, cell in enumerate(cells)
            for statement in parse_cell_ast(cell).body
            if bound_names & _get_bound_names(statement)
        ]
        if targets:
            answer_targets = [(index, statement) for index, statement in targets if index not in provided_indices]
            index, old_node = (answer_targets or targets)[-1]
            cells[index] = _splice_statements(cells[index], old_node, node, pending_statements)
            pending_statements = []
    if any(statement.startswith("print(") for statement in pending_statements):
        _remove_last_prints(cells)  # the mistake's output replaces the solution's
    if pending_statements:
        cells.append(Cell("\n".join(pending_statements)))
    return replace(solution.submission, cells=cells)


def _splice_statements(cell: Cell, old_node: ast.stmt, new_node: ast.stmt, sources: list[str]) -> Cell:
    """Return `cell` with `old_node` replaced by `sources`, of which the last is the source of `new_node`.

    `old_node` is kept ahead of `sources` if `new_node` reads a name that it rebinds, or if `old_node` binds more names.
    """
    bound_names = _get_bound_names(new_node)
    read_names = {
        child.id for child in ast.walk(new_node) if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load)
    }
    needs_old_node = bound_names & read_names or _get_bound_names(old_node) - bound_names
    start = old_node.end_lineno if needs_old_node else old_node.lineno - 1
    lines = cell.source.split("\n")
    return replace(cell, source="\n".join([*lines[:start], *sources, *lines[old_node.end_lineno :]]))


def _remove_last_prints(cells: list[Cell]) -> None:
    """Remove the top-level `print` calls from the last of `cells` that has any."""
    for index in reversed(range(len(cells))):
        nodes = parse_cell_ast(cells[index]).body
        if any(map(_is_print_call, nodes)):
            source = "\n".join(ast.unparse(node) for node in nodes if not _is_print_call(node))
            cells[index] = replace(cells[index], source=source)
            return


def _get_bound_names(node: ast.stmt) -> set[str]:
    return {name for name, _ in iter_bindings(node)}


def _is_print_call(node: ast.stmt) -> bool:
    return ast.unparse(node).startswith("print(")
