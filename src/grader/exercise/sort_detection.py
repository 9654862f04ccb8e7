"""Find the answers that a solution sorts by value, for which order is part of the answer."""

import ast

from grader.exercise.solution_merging import Solution

_SORTING_METHODS = {"sort_values", "nlargest", "nsmallest", "most_common", "sort"}
_ORDER_PRESERVING_METHODS = {
    *("head", "tail", "drop", "dropna"),
    *("abs", "round", "astype", "assign"),
    *("rename", "rename_axis", "reset_index", "set_index"),
    *("copy", "items", "to_dict", "to_frame"),
}
_ORDER_PRESERVING_CONSTRUCTORS = {"dict", "list", "tuple", "OrderedDict", "Series", "DataFrame", "reversed"}


def find_sorted_answers(solution: Solution) -> dict[str, list[str]]:
    """Return the columns that each sorted answer is sorted by, by name. A function counts if its result is sorted."""
    sort_columns: dict[str, list[str]] = {}
    answer_sort_columns: dict[str, list[str]] = {}
    for solution_cell in solution.solution_cells:
        _track_sorted_names([node for group in solution_cell.statement_groups for node in group.nodes], sort_columns)
        if not solution_cell.is_provided:
            answer_sort_columns |= {
                name: sort_columns[name]
                for group in solution_cell.statement_groups
                for name in group.modified_names
                if name in sort_columns
            }
    return answer_sort_columns


def _track_sorted_names(statements: list[ast.stmt], sort_columns: dict[str, list[str]]) -> None:
    """Update `sort_columns`, which has an entry for each sorted variable, with the effect of `statements`."""
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=value):
                _update_sort_columns(name, _infer_sort_columns(value, sort_columns), sort_columns)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "sort" | "sort_values" as method)) as call):
                is_in_place = method == "sort" or any(keyword.arg == "inplace" for keyword in call.keywords)
                if is_in_place or name in sort_columns:
                    _update_sort_columns(name, _infer_sort_columns(call, sort_columns), sort_columns)
            case ast.FunctionDef(name=name, body=[*body, ast.Return(ast.expr() as value)]):
                local_sort_columns = dict(sort_columns)
                _track_sorted_names(body, local_sort_columns)
                _update_sort_columns(name, _infer_sort_columns(value, local_sort_columns), sort_columns)


def _update_sort_columns(name: str, columns: list[str] | None, sort_columns: dict[str, list[str]]) -> None:
    if columns is None:
        sort_columns.pop(name, None)
    else:
        sort_columns[name] = columns


def _infer_sort_columns(value: ast.expr, sort_columns: dict[str, list[str]]) -> list[str] | None:
    """Return the columns that `value` is sorted by, or [] if none is named. Return None if it is not sorted."""
    match value:
        case ast.Name(name):
            return sort_columns.get(name)
        case ast.Subscript(inner) | ast.Attribute(inner, "iloc" | "loc"):
            return _infer_sort_columns(inner, sort_columns)
        case ast.DictComp(generators=[generator]) | ast.ListComp(generators=[generator]):
            return _infer_sort_columns(generator.iter, sort_columns)
        case ast.Call(ast.Attribute(attr=method)) if method in _SORTING_METHODS:
            keyword_values = [keyword.value for keyword in value.keywords if keyword.arg in ("by", "columns")]
            nodes = [node for argument in (*value.args, *keyword_values) for node in ast.walk(argument)]
            return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
        case ast.Call(ast.Name("sorted")):
            return [] if any(keyword.arg == "key" for keyword in value.keywords) else None
        case ast.Call(ast.Name(constructor) | ast.Attribute(attr=constructor), [inner, *_]) if (
            constructor in _ORDER_PRESERVING_CONSTRUCTORS
        ):
            return _infer_sort_columns(inner, sort_columns)
        case ast.Call(ast.Attribute(inner, method)) if method in _ORDER_PRESERVING_METHODS:
            return _infer_sort_columns(inner, sort_columns)
        case ast.Call(ast.Name(function)):
            return sort_columns.get(function)
    return None
