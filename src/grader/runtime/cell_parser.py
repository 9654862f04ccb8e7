"""Parse a cell into top-level statements that can be run, skipped or suppressed individually."""

import __future__

import ast
import linecache
import re
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from grader.runtime import function_tracing
from grader.runtime.emulation import ipython_shell
from grader.runtime.error_suppression import suppress_errors
from grader.submission.name_analysis import iter_bindings

FUTURE_FLAGS = __future__.annotations.compiler_flag
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_PYTHON_CELL_MAGIC_PATTERN = re.compile(r"\A(\s*)%%((time|timeit|prun)\b.*|capture[ \t]*(?=\n))")
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


class Statement:
    """A top-level statement. `echoes_value` is True for a cell's last expression, whose value Jupyter displays."""

    def __init__(self, node: ast.stmt, cell: int, source: str, echoes_value: bool) -> None:
        self.node, self.cell, self.source, self.echoes_value = node, cell, source, echoes_value
        self.line, self.last_line = node.lineno, node.end_lineno or node.lineno
        self.is_import = isinstance(node, ast.Import | ast.ImportFrom)
        self.is_definition = self.is_import or isinstance(node, ast.FunctionDef | ast.ClassDef)
        self._code_cache: dict[tuple[int, frozenset[int]], CodeType] = {}

    @property
    def key(self) -> str:
        """Return a string that is equal for two statements only if they have the same effect."""
        if self.echoes_value and not self.source.startswith("print("):
            return self.source + "\n"
        return self.source

    @cached_property
    def bound_names(self) -> dict[str, int]:
        """Return the names that the statement may bind, each with the last line that binds it."""
        return dict(sorted(iter_bindings(self.node), key=lambda pair: pair[1]))

    @cached_property
    def used_names(self) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)} - self.bound_names.keys()

    def compile_code(self, flags: int, suppressed_lines: frozenset[int]) -> CodeType:
        """Compile the statement with the compiler `flags`, suppressing exceptions on `suppressed_lines`."""
        if (flags, suppressed_lines) not in self._code_cache:
            node: Any = suppress_errors(self.node, suppressed_lines) if suppressed_lines else self.node
            should_echo = self.echoes_value and not suppressed_lines
            self._code_cache[flags, suppressed_lines] = compile(
                ast.Expression(node.value) if should_echo else ast.Module([node], []),
                get_cell_filename(self.cell),
                "eval" if should_echo else "exec",
                flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT,
                optimize=0,
                dont_inherit=True,
            )
        return self._code_cache[flags, suppressed_lines]


def get_cell_filename(cell: int) -> str:
    return f"<cell {cell}>"


@lru_cache(maxsize=None)  # noqa: UP033
def parse_cell(cell: int, source: str, echo_last_expression: bool) -> list[Statement]:
    """Return the top-level statements of `source`, translating IPython syntax. Raise one of PARSE_ERRORS if invalid.

    With `echo_last_expression`, a final expression displays its value, as in Jupyter.
    """
    filename = get_cell_filename(cell)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    tree, source = parse_ipython_source(source, filename)
    lines = source.encode().split(b"\n")
    echoed_node = tree.body[-1] if echo_last_expression and tree.body and not source.rstrip().endswith(";") else None
    nodes = [child for node in tree.body for child in _unwrap_main_guard(node)]
    for node in nodes:
        function_tracing.instrument_function(node, cell)
    return [
        Statement(node, cell, _get_source_segment(node, lines), node is echoed_node and isinstance(node, ast.Expr))
        for node in nodes
    ]


def parse_ipython_source(source: str, filename: str) -> tuple[ast.Module, str]:
    """Translate the magics in `source` to Python, keeping its line numbers. Return the tree and its source."""
    source = _PYTHON_CELL_MAGIC_PATTERN.sub(r"\1", source)
    try:
        tree = ast.parse(source, filename)
    except SyntaxError:
        blank_line_count = source[: len(source) - len(source.lstrip())].count("\n")  # transform_cell drops these
        source = "\n" * blank_line_count + ipython_shell.get_shell().transform_cell(source)
        tree = ast.parse(source, filename)
    return tree, source


def guess_assigned_names(source: str) -> list[str]:
    """Return the names that `source`, which cannot be parsed, appears to assign."""
    targets = re.findall(
        r"^[ \t\xa0]*(?:(?:def|class|import)[ \t]+(\w+)|([\w, ()\xa0]{1,200})=(?!=| *\.\.\. *$))", source, re.MULTILINE
    )
    return [name for groups in targets for name in re.findall(r"\w+", "".join(groups))]


def _unwrap_main_guard(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and ast.unparse(node.test) in _MAIN_GUARDS:
        return node.body
    return [node]


def _get_source_segment(node: ast.stmt, lines: list[bytes]) -> str:
    node_lines = lines[node.lineno - 1 : node.end_lineno]
    if len(node_lines) == 1:
        return node_lines[0][node.col_offset : node.end_col_offset].decode()
    return b"\n".join(node_lines).decode()
