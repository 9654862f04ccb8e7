"""Find the functions that a project's modules define, without running them."""

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef


@lru_cache(maxsize=1024)
def parse_module(content: bytes) -> ast.Module:
    """Return the syntax tree of the module `content`, or an empty tree for a syntax error. Do not modify it."""
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return ast.parse(content)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def iter_functions(scope: ast.AST, prefix: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], FunctionNode]]:
    """Yield each function and method in `scope`, with the names of its classes and itself. Omit local functions."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield (*prefix, node.name), node
        elif isinstance(node, ast.ClassDef):
            yield from iter_functions(node, (*prefix, node.name))
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from iter_functions(node, prefix)


def get_line_numbers(node: ast.stmt) -> range:
    """Return the numbers of the lines of `node`, including its decorators."""
    first_line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first_line, (node.end_lineno or node.lineno) + 1)


def index_functions(content: bytes) -> dict[str, FunctionNode]:
    """Return the functions and methods of the module `content` by qualified name."""
    return {".".join(names): function for names, function in iter_functions(parse_module(content))}


def list_answer_functions(stub: bytes, solution: bytes) -> list[str]:
    """Return the qualified names of the functions in `stub` that `solution` changes."""
    solved_functions = {name: ast.dump(function) for name, function in index_functions(solution).items()}
    return [name for name, node in index_functions(stub).items() if solved_functions.get(name) != ast.dump(node)]


def has_placeholder(function: FunctionNode) -> bool:
    """Return whether `function` has only a docstring, or a statement such as `pass`, `...` or `loss = None`."""
    if len(function.body) == 1 and ast.get_docstring(function) is not None:
        return True
    for node in ast.walk(function):
        match node:
            case ast.Pass() | ast.Return(value=None):
                return True
            case ast.Expr(value=ast.Constant(value)) if value is ...:
                return True
            case ast.Return(value=ast.Constant(value)) | ast.Assign(value=ast.Constant(value)) if value in (None, ...):
                return True
    return False
