"""Instrument a test cell's expressions, so that `Provenance` can follow a student's string through them."""

import ast
from types import CodeType
from typing import Any

from grader.checks.fixtures.context import get_current_case
from grader.checks.provenance import register_literal
from grader.checks.rewriting import transformer

_COMPUTED_NODES = (ast.BinOp, ast.JoinedStr, ast.Call, ast.Subscript, ast.Attribute)
_SKIPPED_FIELDS = ("annotation", "returns", "pattern", "type_params")  # their syntax is restricted, or never evaluated


def instrument_expressions(node: ast.AST) -> None:
    """Wrap each variable under `node` in `record_use`, and each computed value in `end_expression`."""
    for field, value in ast.iter_fields(node):
        if field in _SKIPPED_FIELDS:
            continue
        if isinstance(value, list):
            value[:] = [_instrument_child(node, field, child) for child in value]
        else:
            setattr(node, field, _instrument_child(node, field, value))


def _instrument_child(parent: ast.AST, field: str, child: Any) -> Any:
    if not isinstance(child, ast.AST):
        return child
    instrument_expressions(child)
    if isinstance(child, ast.AugAssign) and isinstance(child.target, ast.Name):
        return _instrument_augmented_assignment(child, child.target.id)
    if isinstance(getattr(child, "ctx", None), ast.Store | ast.Del) or not isinstance(child, ast.expr):
        return child
    if isinstance(child, ast.Name) and child.id != transformer.HELPERS_NAME:
        return transformer.wrap_in_helper_call("record_use", child)
    # In `frame.loc[0].name` only the whole chain is a value: its parts need not hold strings themselves.
    is_inside_chain = field in ("func", "format_spec") or (field == "value" and isinstance(parent, _COMPUTED_NODES))
    if isinstance(child, _COMPUTED_NODES) and not is_inside_chain:
        return ast.copy_location(_make_tracked_expression(child), child)
    return child


def _make_tracked_expression(node: ast.expr) -> ast.Call:
    return transformer.make_helper_call("end_expression", transformer.make_helper_call("begin_expression"), node)


def _instrument_augmented_assignment(statement: ast.AugAssign, name: str) -> ast.stmt:
    """Turn `path += value` into `path = end_expression(begin_expression(), iadd(path, value))`."""
    if not isinstance(statement.op, ast.Add | ast.Div):  # no other operator joins paths
        return statement
    operation = "iadd" if isinstance(statement.op, ast.Add) else "itruediv"
    current_value = transformer.make_helper_call("record_use", ast.Name(name, ast.Load()))
    value = _make_tracked_expression(transformer.make_helper_call(operation, current_value, statement.value))
    return ast.copy_location(ast.Assign([statement.target], value), statement)


def register_literals(constant: object) -> None:
    """Register every string in `constant`, which is a code object or one of its constants."""
    if isinstance(constant, str):
        register_literal(constant)
    elif isinstance(constant, CodeType | tuple | frozenset):
        for item in constant.co_consts if isinstance(constant, CodeType) else constant:
            register_literals(item)


def record_use(value: Any) -> Any:
    case = get_current_case()
    return case.provenance.record_use(value) if case else value


def begin_expression() -> tuple[int, int] | None:
    case = get_current_case()
    return case.provenance.begin_expression() if case else None


def end_expression(counts: tuple[int, int] | None, result: Any) -> Any:
    case = get_current_case()
    return case.provenance.end_expression(counts, result) if case and counts else result
