"""Find the executed statements that a variable's value depends on: a backward program slice."""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from grader.runtime.access_analysis import AccessAnalyzer
from grader.runtime.cell_parser import Statement
from grader.runtime.forbidden.monitor import DetectedUse
from grader.runtime.forbidden.writes import find_written_names
from grader.runtime.shell_commands import inline_python_magics
from grader.submission import name_analysis

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BLOCK_FIELDS = ("body", "orelse", "handlers", "finalbody", "cases")


@dataclass(frozen=True, eq=False)
class _Step:
    """A simple statement, or the header of a compound one, within a top-level statement that has run."""

    reads: set[str]
    writes: set[str]
    overwrites: set[str]  # the `writes` whose earlier values no longer matter to the steps in the same block
    uses: list[DetectedUse]
    body: "list[_Step]"  # the steps that this header controls
    is_loop: bool


class ProgramSlicer:
    """Holds the top-level statements that have run in `namespace`, each with its uses of forbidden code."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._analyzer = AccessAnalyzer(namespace)
        self._steps: list[_Step] = []

    def add_statement(self, statement: Statement, uses: list[DetectedUse]) -> None:
        """Record `statement`, which has just run."""
        node = inline_python_magics(statement.node) if "get_ipython" in statement.source else statement.node
        if statement.is_definition and not statement.is_import:
            self._analyzer.definitions.update(dict.fromkeys(statement.bound_names, node))
        self._steps.append(self._build_step(node, uses, is_inlined=node is not statement.node))

    def find_uses(self, answer_names: set[str], other_answer_names: set[str]) -> list[DetectedUse]:
        """Return the uses in the steps that `answer_names` depend on, latest first, except in other answers."""
        uses: list[DetectedUse] = []

        def visit_block(steps: list[_Step], needed_names: set[str]) -> bool:
            """Update `needed_names` from the end of `steps` to their start. Return whether any step was needed."""
            is_block_needed = False
            for step in reversed(steps):
                body_names, is_needed = set(needed_names), False
                for _ in range(2 if step.is_loop else 1):  # a value may come from the previous iteration
                    is_needed |= visit_block(step.body, body_names)
                    needed_names |= body_names  # the body may not have run, so it overwrites nothing for certain
                    body_names = set(needed_names)
                is_other_answer = step.writes & other_answer_names and not step.writes & answer_names
                is_needed |= bool(step.writes & needed_names) and not is_other_answer
                needed_names -= step.overwrites
                if is_needed:
                    needed_names |= {name for name in step.reads if name.partition("[")[0] not in other_answer_names}
                    uses.extend(step.uses)
                is_block_needed |= is_needed
            return is_block_needed

        visit_block(
            self._steps, {name for answer in answer_names for name in self._analyzer.get_reads(ast.Name(answer))}
        )
        return uses

    def _build_step(self, node: ast.stmt, uses: list[DetectedUse], is_inlined: bool = False) -> _Step:
        """Split `node` into nested steps, and give each the `uses` on its lines. A magic's code has no such lines."""
        children = [] if is_inlined or isinstance(node, _DEFINITIONS) else list(_iter_child_statements(node))
        body = []
        for child in children:
            child_uses = [use for use in uses if child.lineno <= use.top_level_line <= (child.end_lineno or 0)]
            uses = [use for use in uses if use not in child_uses]
            body.append(self._build_step(child, child_uses))
        header = _strip_child_statements(node) if children else node
        writes = find_written_names(header, self._analyzer.definitions, self._namespace)
        overwrites = {name + suffix for name in name_analysis.find_overwritten_names(header) for suffix in ("", "[]")}
        is_loop = isinstance(node, ast.For | ast.While)
        reads, writes = _separate_items(header, self._analyzer.get_reads(header), writes)
        return _Step(reads, writes, overwrites, uses, body, is_loop)


def _separate_items(node: ast.stmt, reads: set[str], writes: set[str]) -> tuple[set[str], set[str]]:
    """Return `reads` and `writes`, treating an item such as `results["a"]` as a variable of its own.

    Reading that item needs it and `results[]`, which stands for any change to `results` other than assigning an item.
    """
    item_reads, item_writes, container_nodes = set(), set(), set()
    for child in ast.walk(node):
        match child:
            case ast.Subscript(ast.Name(name) as container, ast.Constant(str(key)), context):
                container_nodes.add(container)
                if isinstance(context, ast.Load) or isinstance(node, ast.AugAssign):
                    item_reads |= {f"{name}[{key!r}]", f"{name}[]"}
                if isinstance(context, ast.Store):
                    item_writes.add(f"{name}[{key!r}]")
    whole_names = {child.id for child in ast.walk(node) if isinstance(child, ast.Name) and child not in container_nodes}
    keyed_names = {container.id for container in container_nodes} - whole_names
    whole_writes = {f"{name}[]" for name in writes if name not in keyed_names or not item_writes}
    return (reads - keyed_names) | item_reads, writes | item_writes | whole_writes


def _iter_child_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements directly under `node`, including those in its `except` and `case` clauses."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _iter_child_statements(child)


def _strip_child_statements(node: ast.stmt) -> ast.stmt:
    header = copy.copy(node)
    vars(header).update({field: [] for field in _BLOCK_FIELDS if hasattr(node, field)})
    return header
