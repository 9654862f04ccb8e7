"""Find the names that a statement binds, modifies and reads, and detect unfilled stubs."""

import ast
from collections.abc import Iterator

_SCOPE_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MUTATING_METHODS = {"add", "append", "clear", "discard", "extend", "insert", "pop", "remove", "setdefault", "update"}
_MUTATING_METHODS |= {"fill", "resize", "reverse", "sort", "fit", "partial_fit", "set_params"}


def iter_bindings(root: ast.AST) -> Iterator[tuple[str, int]]:
    """Yield each name that `root` binds, with its line number. Skip the bodies of functions and classes."""
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if isinstance(node, _SCOPE_NODES):
            yield node.name, node.lineno
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0], node.lineno
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, node.lineno
        elif not isinstance(node, ast.BinOp | ast.Call | ast.JoinedStr | ast.comprehension):
            nodes += ast.iter_child_nodes(node)


def find_assigned_values(node: ast.AST) -> list[tuple[str, ast.expr]]:
    """Return each variable with its value, if `node` is an assignment. `a, b = 1, 2` counts as two."""
    if isinstance(node, ast.Assign):
        return [pair for target in node.targets for pair in _pair_with_values(target, node.value)]
    if isinstance(node, ast.AnnAssign) and node.value:
        return _pair_with_values(node.target, node.value)
    return []


def _pair_with_values(target: ast.expr, value: ast.expr) -> list[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        return [(target.id, value)]
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple) and len(target.elts) == len(value.elts):
        return [pair for parts in zip(target.elts, value.elts, strict=True) for pair in _pair_with_values(*parts)]
    return []


def find_read_names(root: ast.AST) -> set[str]:
    names = {node.id for node in ast.walk(root) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    for node in ast.walk(root):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.add(node.target.id)
    return names


def find_overwritten_names(statement: ast.stmt) -> set[str]:
    """Return the names that `statement` binds without reading their previous values."""
    bound_names = {name for name, _ in iter_bindings(statement)}
    return bound_names if isinstance(statement, _SCOPE_NODES) else bound_names - find_read_names(statement)


def find_modified_names(statement: ast.stmt) -> set[str]:
    """Return the names that `statement` binds, deletes or visibly mutates, as in `x[0] = 1` or `x.append(1)`."""
    names = {name for name, _ in iter_bindings(statement)}
    if isinstance(statement, _SCOPE_NODES):
        return names
    for node in ast.walk(statement):
        if isinstance(node, ast.Subscript | ast.Attribute | ast.Name) and not isinstance(node.ctx, ast.Load):
            if not isinstance(node, ast.Name) or isinstance(node.ctx, ast.Del):
                names |= _find_base_name(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            has_inplace_keyword = any(keyword.arg == "inplace" for keyword in node.keywords)
            if has_inplace_keyword or node.func.attr in _MUTATING_METHODS:
                names |= _find_base_name(node.func)
    return names


def _find_base_name(node: ast.expr) -> set[str]:
    """Return `{"x"}` for a `node` such as `x.a[0]`, or an empty set if its base is not a name."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()


def has_ellipsis_placeholder(root: ast.AST) -> bool:
    """Return whether `root` contains a `...` to fill in. One in a tuple index, as in `X[..., 0]`, does not count."""
    nodes = [root]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.Constant) and node.value is ...:
            return True
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple):
            nodes.append(node.value)
        else:
            nodes += ast.iter_child_nodes(node)
    return False


def is_stub(statement: ast.stmt) -> bool:
    """Return whether `statement` is a placeholder: `x = ...`, `x = None`, or a function or class that does nothing."""
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return isinstance(statement.value, ast.Constant) and statement.value.value in (..., None)
    return isinstance(statement, _SCOPE_NODES) and all(map(_is_no_op, statement.body))


def _is_no_op(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Raise):
        return "NotImplementedError" in find_read_names(statement)
    if isinstance(statement, ast.FunctionDef):
        return is_stub(statement)
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Pass)
