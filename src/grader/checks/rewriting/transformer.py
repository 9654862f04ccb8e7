"""Rewrite an author's code so that its comparisons and calls go through `comparisons` and `builtin_overrides`."""

import ast
from pathlib import Path
from types import ModuleType, SimpleNamespace

from grader.checks.rewriting import builtin_overrides, comparisons
from grader.errors import ExerciseError
from grader.runtime.testing.assertion_tracking import find_asserted_comparisons
from grader.submission.name_analysis import iter_bindings

HELPERS_NAME = "_grader"
DEFAULT_HELPERS = vars(comparisons) | vars(builtin_overrides)
_OVERRIDDEN_BUILTINS = {"isinstance", "issubclass", "type", "callable", "eval", "exec"}
_ALWAYS_REWRITTEN_OPERATORS = (ast.Eq, ast.NotEq, ast.Is, ast.IsNot)
_ALWAYS_TRUE_NODES = (ast.Tuple, ast.GeneratorExp, ast.JoinedStr, ast.Lambda)


def load_rewritten_module(path: Path) -> ModuleType:
    """Rewrite and execute the module at `path`. Any exception that the module raises propagates."""
    # `optimize=0` keeps `if __debug__` blocks and docstrings, which are question titles, under `python -O` and `-OO`.
    tree = ast.parse(path.read_bytes(), str(path), optimize=0)
    _validate_assertions(path, tree)
    module = ModuleType(f"exercise.{path.stem}")
    vars(module).update({"__file__": str(path), HELPERS_NAME: SimpleNamespace(**DEFAULT_HELPERS)})
    exec(compile(rewrite_tree(tree), str(path), "exec", dont_inherit=True, optimize=0), vars(module))
    return module


def rewrite_tree(tree: ast.Module) -> ast.Module:
    """Rewrite `tree` in place and return it. A built-in that `tree` rebinds at top level is not overridden."""
    bound_names = {name for node in tree.body for name, _ in iter_bindings(node)}
    rewritten_tree: ast.Module = _Rewriter(_OVERRIDDEN_BUILTINS - bound_names).visit(tree)
    return ast.fix_missing_locations(rewritten_tree)


def _validate_assertions(path: Path, tree: ast.Module) -> None:
    """Raise ExerciseError if `tree` has a comparison without `assert`, or an assertion that is always true."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Compare):
            raise ExerciseError(f"{path}, line {node.lineno}: this comparison has no `assert`, so anything would pass")
        if isinstance(node, ast.Assert) and isinstance(node.test, _ALWAYS_TRUE_NODES):
            raise ExerciseError(
                f'{path}, line {node.lineno}: this assertion is always true. Write `assert x, "message"` with no '
                "parentheses around the two, and put a loop in `all(...)`"
            )


class _Rewriter(ast.NodeTransformer):
    def __init__(self, overridden_builtins: set[str]) -> None:
        self.overridden_builtins = overridden_builtins
        self.asserted_comparisons: set[ast.AST] = set()  # comparisons that decide an assertion
        self.elementwise_nodes: set[ast.AST] = set()  # nodes that must yield an array, as in `(a == b).all()`

    def visit_Assert(self, node: ast.Assert) -> list[ast.stmt]:
        """Replace `assert` with an `if` that raises FailedAssertion, which `python -O` does not remove."""
        source, is_bare_name = ast.unparse(node.test), isinstance(node.test, ast.Name)
        self.asserted_comparisons.update(find_asserted_comparisons(node.test))
        self.generic_visit(node)
        error_call = make_helper_call("make_assertion_error", ast.Constant(source), *filter(None, [node.msg]))
        begin_call = make_helper_call("begin_assertion", ast.Constant(is_bare_name))
        end_call = make_helper_call("end_assertion")
        is_false = ast.UnaryOp(ast.Not(), node.test)
        statements = [ast.Expr(begin_call), ast.If(is_false, [ast.Raise(error_call)], [ast.Expr(end_call)])]
        return [ast.copy_location(statement, node) for statement in statements]

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sources = ast.Constant((ast.unparse(node.left), ast.unparse(node.comparators[0])))  # type: ignore[arg-type]
        self.generic_visit(node)
        is_asserted = node in self.asserted_comparisons
        if len(node.ops) > 1 or not (is_asserted or isinstance(node.ops[0], _ALWAYS_REWRITTEN_OPERATORS)):
            return node
        arguments = [ast.Constant(type(node.ops[0]).__name__), node.left, node.comparators[0]]
        if is_asserted:
            call = make_helper_call("evaluate_asserted_comparison", *arguments, sources)
        elif node in self.elementwise_nodes:
            call = make_helper_call("compare_elementwise", *arguments)
        else:
            call = make_helper_call("compare_operands", *arguments)
        return ast.copy_location(call, node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("all", "any", "mean", "sum", "count_nonzero"):
            self.elementwise_nodes.update(node.args)
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in self.overridden_builtins:
            node.func = ast.copy_location(make_helper_call(f"{node.func.id}_").func, node.func)
        elif node.args or node.keywords or isinstance(node.func, ast.Attribute):
            node.func = wrap_in_helper_call("resolve_callee", node.func)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.elementwise_nodes.add(node.value)
        self.generic_visit(node)
        if node.attr == "__class__" and isinstance(node.ctx, ast.Load):
            return ast.copy_location(make_helper_call("type_", node.value), node)
        return node


def wrap_in_helper_call(name: str, node: ast.expr, *arguments: ast.expr) -> ast.Call:
    """Return a call of the helper `name` on `node` and `arguments`, at the source location of `node`."""
    return ast.copy_location(make_helper_call(name, node, *arguments), node)


def make_helper_call(name: str, *arguments: ast.expr) -> ast.Call:
    """Return a call of the helper `name`, which rewritten code looks up on the global named by `HELPERS_NAME`."""
    return ast.Call(ast.Attribute(ast.Name(HELPERS_NAME, ast.Load()), name, ast.Load()), list(arguments), [])
