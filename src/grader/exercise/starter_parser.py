"""Split an author's code into top-level statements, and classify a starter's as provided code or stubs."""

import ast
import contextlib
import re
from dataclasses import dataclass, replace
from functools import cached_property

from grader.submission import name_analysis
from grader.submission.script_splitter import Cell

_MAGIC = re.compile(r"^([ \t]*)(\w+ *= *)?[%!][%!\w].*$", re.MULTILINE)


@dataclass(frozen=True)
class StatementGroup:
    """A top-level statement, or several that share a line."""

    source: str
    first_line: int  # 1-based, in the source file
    nodes: tuple[ast.stmt, ...]
    starts_cell: bool = False
    is_stub: bool = False

    @property
    def last_line(self) -> int:
        return self.first_line + self.source.count("\n")

    @cached_property
    def normalized_sources(self) -> tuple[str, ...]:
        """The source of each statement, without its formatting or comments."""
        return tuple(map(ast.unparse, self.nodes))

    @cached_property
    def modified_names(self) -> set[str]:
        return {name for node in self.nodes for name in name_analysis.find_modified_names(node)}

    @cached_property
    def bound_names(self) -> set[str]:
        return {name for node in self.nodes for name, _ in name_analysis.iter_bindings(node)}

    @cached_property
    def overwritten_names(self) -> set[str]:
        return {name for node in self.nodes for name in name_analysis.find_overwritten_names(node)}

    @cached_property
    def read_names(self) -> set[str]:
        return {name for node in self.nodes for name in name_analysis.find_read_names(node)}


def parse_cell_ast(cell: Cell) -> ast.Module:
    """Parse an author's `cell` without its magics. Return an empty module if it still has a syntax error."""
    try:
        return ast.parse(strip_magics(cell.source))
    except SyntaxError:
        return ast.Module([], [])


def strip_magics(source: str) -> str:
    """Replace each IPython magic or shell line of `source` with `pass`, but keep a statement that `%time` times."""
    with contextlib.suppress(SyntaxError):
        ast.parse(source)
        return source
    return _MAGIC.sub(r"\1pass", re.sub(r"^([ \t]*)%time(it)? +(?!-)", r"\1", source, flags=re.MULTILINE))


def split_statement_groups(cell: Cell) -> list[StatementGroup]:
    """Return the top-level statements of `cell`. A cell magic or an unparsable cell is a single group."""
    nodes = parse_cell_ast(cell).body
    lines = cell.source.split("\n")
    if not nodes or cell.source.lstrip().startswith("%%"):
        has_code = any(line.strip() and not line.lstrip().startswith("#") for line in lines)
        return [StatementGroup(cell.source, cell.first_line, tuple(nodes), starts_cell=True)] if has_code else []
    node_groups: list[list[ast.stmt]] = []
    for node in nodes:
        if node_groups and node.lineno == node_groups[-1][-1].end_lineno:
            node_groups[-1].append(node)
        else:
            node_groups.append([node])
    statement_groups, start = [], 0
    for node_group in node_groups:  # each group includes the comments and decorators above it
        end = node_group[-1].end_lineno or start
        source = "\n".join(lines[start:end])
        statement_groups.append(
            StatementGroup(source, cell.first_line + start, tuple(node_group), starts_cell=not start)
        )
        start = end
    return statement_groups


def parse_starter_cells(cells: list[Cell], checked_names: set[str]) -> list[list[StatementGroup]]:
    """Return the statement groups of each of `cells`, with `is_stub` set.

    `checked_names` holds the names that the checks appear to read. A stub for one of them need not contain `...`.
    """
    return [
        [replace(group, is_stub=_is_stub_group(group, checked_names)) for group in split_statement_groups(cell)]
        for cell in cells
    ]


def _is_stub_group(group: StatementGroup, checked_names: set[str]) -> bool:
    if any(map(name_analysis.has_ellipsis_placeholder, group.nodes)):
        return True
    return bool(group.modified_names & checked_names) and all(map(name_analysis.is_stub, group.nodes))


def get_stub_names(groups: list[StatementGroup]) -> set[str]:
    """Return the variables that the stubs among `groups` assign or modify."""
    return {name for group in groups if group.is_stub for name in group.modified_names}
