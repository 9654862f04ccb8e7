"""Instrument a test so that it records which of its assertions pass, in the judge and in the child alike."""

import ast
import hashlib
import operator
import re
from collections.abc import Callable
from typing import Any

RECORDER_NAME = "__grader_record_assertion__"  # instrumented code calls this global with an assertion's key
# By the name of the `ast.cmpop` class.
COMPARISON_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": lambda item, collection: item in collection,
    "NotIn": lambda item, collection: item not in collection,
}
_ASSERTING_FUNCTION = re.compile(r"assert|^(ok_|eq_|raises|warns)$", re.IGNORECASE)


def mark_assertions(tree: ast.Module) -> ast.Module:
    """Follow each assertion in `tree` with a call of `RECORDER_NAME`, in place, and return `tree`.

    A call that is the cell's last statement stays last, because Jupyter displays its value. Its mark precedes it.
    """
    last_statement = tree.body[-1] if tree.body else None
    _AssertionMarker().visit(tree)
    if isinstance(last_statement, ast.Expr) and tree.body[-1] is not last_statement:
        tree.body[-2:] = reversed(tree.body[-2:])
    return ast.fix_missing_locations(tree)


def find_asserted_comparisons(condition: ast.expr) -> list[ast.Compare]:
    """Return the comparisons that decide `condition`: itself, or those under `and`, `or`, `not`, `all` or `any`."""
    match condition:
        case ast.Compare():
            return [condition]
        case ast.BoolOp(values=values):
            return [comparison for value in values for comparison in find_asserted_comparisons(value)]
        case ast.UnaryOp(ast.Not(), operand):
            return find_asserted_comparisons(operand)
        case ast.Call(ast.Name("all" | "any"), [ast.GeneratorExp(element) | ast.ListComp(element)]):
            return find_asserted_comparisons(element)
    return []


class _AssertionMarker(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
        if not _is_assertion(node):
            return self.generic_visit(node)
        key = hashlib.blake2b(ast.unparse(node).encode(errors="replace"), digest_size=6).hexdigest()
        mark = ast.Expr(ast.Call(ast.Name(RECORDER_NAME, ast.Load()), [ast.Constant(key)], []))
        return [self.generic_visit(node), ast.copy_location(mark, node)]


def _is_assertion(node: ast.AST) -> bool:
    """Return whether `node` is an `assert`, a call such as `assert_allclose`, or a `with` block such as `raises`."""
    match node:
        case ast.Expr(expression) | ast.With([ast.withitem(expression), *_]):
            return _is_asserting_call(expression)
    return isinstance(node, ast.Assert)


def _is_asserting_call(expression: ast.expr) -> bool:
    match expression:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return bool(_ASSERTING_FUNCTION.search(name))
    return False
