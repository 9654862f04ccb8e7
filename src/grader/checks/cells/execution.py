"""Run one test cell in the judge."""

import ast
import contextlib
import io
import random
import sys
from collections.abc import Collection, Mapping
from functools import lru_cache
from types import CodeType

from grader.checks.cells import call_dispatch
from grader.checks.cells.namespace import Namespace
from grader.checks.cells.results import is_implicit_assertion, validate_output, validate_score
from grader.checks.fixtures.reference import ReferenceView
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.failures import MissingAnswer
from grader.checks.proxy.remote_exceptions import RemoteError
from grader.checks.submission_tests import validate_passed_test
from grader.exercise.starter_parser import strip_magics
from grader.runtime.testing.assertion_tracking import mark_assertions
from grader.submission import name_analysis

_LAST_VALUE_NAME = "_grader_last_value"


def run_cell(
    student: StudentView,
    reference: ReferenceView,
    source: str,
    *,
    trusted: Mapping[str, str] = {},
    theirs: Collection[str] = (),
    passes_on: Collection[str] = (),
    output: str | None = None,
    hint: str = "",
    scored_out_of: float = 0,
    rewritten_files: Collection[str] | None = None,
) -> None:
    """Run the test cell `source` against the student's variables. `grader build` generates the calls.

    `trusted`, `theirs` and `passes_on` are the fields of `TestCellScope`, in authoring/notebook/scope.py.
    `output` is the text that the cell must display, and `hint` is added to any failure. If `scored_out_of` is not
    zero, a number in the cell's last expression is its score out of that many points.

    `rewritten_files` lists the files in data/ that the solution writes, which the test reads in the student's
    process. If it is None, that applies to every file in data/ that the student's run has changed.
    """
    case = student._case
    case.hint, case.rewritten_files = hint, rewritten_files
    code, mutated_names = _compile_cell(source, output, bool(scored_out_of))
    namespace = Namespace(student, reference, trusted, theirs, passes_on, mutated_names)
    captured_stdout = io.StringIO()
    _seed_random_generators()
    try:
        with contextlib.redirect_stdout(captured_stdout), contextlib.redirect_stderr(io.StringIO()):
            _execute_cell(code, namespace)
    except Exception as error:
        # The cell passed on the solution during `grader build`, so an undefined name is a missing answer.
        if isinstance(error, NameError) and not isinstance(error, RemoteError):
            raise MissingAnswer(error.name or "an answer") from None
        namespace.export_variables()  # as in Jupyter, later cells see the assignments made before the error
        raise
    namespace.export_variables()
    validate_score(dict.get(namespace, _LAST_VALUE_NAME), scored_out_of)
    if output is not None and not is_implicit_assertion(source, output):
        validate_output(source, [captured_stdout.getvalue()], output)
    validate_passed_test(case, source, replaced_names=[])


def _execute_cell(code: CodeType, namespace: Namespace) -> None:
    """Run `code`. A call of `sys.exit` ends the cell and not the judge, and its status is the test's result."""
    try:
        exec(code, namespace)
    except SystemExit as error:
        if error.code:
            raise AssertionError(f"The test ended with status {error.code}.") from None


def _seed_random_generators() -> None:
    """Seed the judge's generators, so that randomly drawn test data is the same for every submission."""
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)


@lru_cache(maxsize=1000)
def _compile_cell(source: str, expected_output: str | None, keeps_last_value: bool) -> tuple[CodeType, frozenset[str]]:
    """Return the code for `source`, and the names of the variables that it mutates in place."""
    tree = ast.parse(strip_magics(source), optimize=0)
    mutated_names = {
        name
        for node in tree.body
        for name in name_analysis.find_modified_names(node) - dict(name_analysis.iter_bindings(node)).keys()
    }
    mark_assertions(tree)
    if keeps_last_value and tree.body and isinstance(last_statement := tree.body[-1], ast.Expr):
        assignment = ast.Assign([ast.Name(_LAST_VALUE_NAME, ast.Store())], last_statement.value)
        tree.body[-1] = ast.copy_location(assignment, last_statement)
    elif expected_output is not None and tree.body:
        tree.body[:-1] = [_add_display_call(node) for node in tree.body[:-1]]
        tree.body[-1] = _rewrite_last_statement(tree.body[-1], source, expected_output)
    return call_dispatch.compile_cell_tree(ast.fix_missing_locations(tree)), frozenset(mutated_names)


def _rewrite_last_statement(node: ast.stmt, source: str, expected_output: str) -> ast.stmt:
    """Convert `node` to an assertion if it must display `True`, for better feedback. Otherwise display its value."""
    if not (isinstance(node, ast.Expr) and is_implicit_assertion(source, expected_output)):
        return _add_display_call(node)
    test = node.value
    if not isinstance(test, ast.Compare):
        test = ast.Compare(test, [ast.Is()], [ast.Constant(True)])
    return ast.copy_location(ast.Assert(test), node)


def _add_display_call(node: ast.stmt) -> ast.stmt:
    """Make an expression statement print its value, as the interactive interpreter does."""
    if isinstance(node, ast.Expr):
        node.value = ast.Call(ast.Name("_grader_show", ast.Load()), [node.value], [])
    return node
