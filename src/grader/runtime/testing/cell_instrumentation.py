"""Add calls to a test cell that observe its assertions and its values, and provide the functions that they call."""

import ast
import sys
import unittest
from typing import Any

from grader.runtime.testing.assertion_tracking import COMPARISON_OPERATORS, find_asserted_comparisons, mark_assertions
from grader.submission.name_analysis import find_read_names
from grader.values.tolerance import is_equal_number
from grader.values.type_checks import is_number

OBSERVER_NAME = "__grader_observer__"  # instrumented code calls the methods of this built-in, a CellObserver


class CellObserver:
    """What one instrumented test cell has done so far. With `displays_values`, it prints each expression's value."""

    def __init__(self, displays_values: bool) -> None:
        self._displays_values = displays_values
        self.assertion_keys: dict[str, None] = {}  # an ordered set
        self.operands: list[tuple[str, object]] = []  # of the latest comparison, each with its source
        self.failed_condition = ""
        self.last_value: object = None
        self.displayed_texts: list[str] = []

    def record_assertion(self, key: str) -> None:
        self.assertion_keys[key] = None
        self.operands = []

    def record_failure(self, condition: str, message: object = "") -> object:
        """Record that `condition` is false, and return the `message` of its `assert`."""
        self.failed_condition = condition
        return message

    def compare_operands(self, operation: str, left: Any, right: Any, sources: tuple[str, str]) -> Any:
        """Evaluate a comparison as Python does, except that two numbers may differ by rounding, as in the judge."""
        self.operands = [(source, value) for source, value in zip(sources, (left, right), strict=True) if source]
        if operation == "Eq" and is_number(left) and is_number(right) and is_equal_number(left, right):
            return True
        return COMPARISON_OPERATORS[operation](left, right)

    def observe_value(self, value: object, is_last: bool) -> None:
        """Handle the value of an expression statement. Raise AssertionError for the result of a suite that failed."""
        if is_last:
            self.last_value = value
        if self._displays_values and value is not None:
            self.displayed_texts.append(repr(value))
            print(self.displayed_texts[-1])
        test_count, failure_count = _count_suite_results(value)
        if failure_count:
            raise AssertionError(f"{failure_count} of {test_count} tests failed.")
        if test_count:
            self.assertion_keys["suite"] = None


def instrument_cell(tree: ast.Module, displays_values: bool = False) -> ast.Module:
    """Instrument `tree` in place, and return it. Only the cell's own statements are observed, not its functions'."""
    expression_statements = _list_expression_statements(tree.body)
    last_statement = tree.body[-1] if tree.body else None
    mark_assertions(tree)
    conditions = [node.test for node in ast.walk(tree) if isinstance(node, ast.Assert)]
    if displays_values and isinstance(last_statement, ast.Expr):
        conditions.append(last_statement.value)
    comparisons = {comparison for condition in conditions for comparison in find_asserted_comparisons(condition)}
    _AssertionObserver(comparisons).visit(tree)
    for node in expression_statements:
        node.value = _make_observer_call("observe_value", node.value, ast.Constant(node is last_statement))
    return ast.fix_missing_locations(tree)


def _list_expression_statements(statements: list[ast.stmt]) -> list[ast.Expr]:
    """Return the expression statements among `statements`, and in their `if` blocks, such as a `__main__` guard."""
    nested_statements = [_list_expression_statements(node.body) for node in statements if isinstance(node, ast.If)]
    top_level_statements = [node for node in statements if isinstance(node, ast.Expr)]
    return [*top_level_statements, *(node for nodes in nested_statements for node in nodes)]


class _AssertionObserver(ast.NodeTransformer):
    def __init__(self, comparisons: set[ast.Compare]) -> None:
        self._comparisons = comparisons

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        condition = ast.Constant(ast.unparse(node.test))
        self.generic_visit(node)
        node.msg = _make_observer_call("record_failure", condition, *filter(None, [node.msg]))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operation, operands = type(node.ops[0]).__name__, [node.left, *node.comparators]
        if node not in self._comparisons or len(operands) > 2 or operation not in COMPARISON_OPERATORS:
            return node
        sources = [ast.Constant(ast.unparse(operand) if find_read_names(operand) else "") for operand in operands]
        arguments = [ast.Constant(operation), *operands, ast.Tuple([*sources], ast.Load())]
        return ast.copy_location(_make_observer_call("compare_operands", *arguments), node)


def _make_observer_call(method_name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(OBSERVER_NAME, ast.Load()), method_name, ast.Load()), list(arguments), [])


def _count_suite_results(value: object) -> tuple[int, int]:
    """Return the number of tests and of failures, if `value` is what unittest or doctest returned, or else zeros."""
    if isinstance(value, unittest.TestProgram):
        value = value.result
    if isinstance(value, unittest.TestResult):
        return value.testsRun - len(value.skipped), len(value.failures) + len(value.errors)
    if (doctest := sys.modules.get("doctest")) and isinstance(value, doctest.TestResults):
        return value.attempted, value.failed
    return 0, 0
