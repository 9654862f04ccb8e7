"""Read a marimo notebook: unwrap each cell from its function, and order the cells by their dependencies."""

import heapq
import re
import textwrap
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise

from grader.submission.script_splitter import Cell, find_logical_lines

_APP = re.compile(r"^app *= *\w+\.App\(", re.MULTILINE)
_FIRST_CELL = re.compile(r"^(@app\.(cell|function|class_definition)|with app\.setup|app\._unparsable_cell)\b", re.M)
_BOILERPLATE = re.compile(r"import marimo\s*$|__generated_with\b|app *=|if __name__\b")
_UNPARSABLE = re.compile(r'app\._unparsable_cell\(\s*(r?)"""(.*)"""', re.DOTALL)
_MARKDOWN = re.compile(r'''\s*mo\.md\(\s*r?("""|\'\'\'|"|')((?:(?!\1).)*+)\1,?\s*\)\s*''', re.DOTALL)
_ANNOTATION = re.compile(r""":\s*("[^"]*"|'[^']*')|\[[^\[\]]*\]""")


class _Priority(IntEnum):
    """Among the cells whose dependencies have run, the one with the lowest value runs first."""

    SETUP = 0
    TOP_LEVEL = 1
    NORMAL = 2
    DISABLED = 3


@dataclass
class _Node:
    """A cell in the dependency graph, with the names that it reads and defines."""

    cell: Cell
    references: set[str] = field(default_factory=set)
    definitions: set[str] = field(default_factory=set)
    priority: _Priority = _Priority.NORMAL


def is_notebook(text: str) -> bool:
    return bool(_APP.search(text) and _FIRST_CELL.search(text))


def extract_cells(text: str) -> list[Cell]:
    """Return the cells in the order in which marimo runs them. Each text cell follows all the code above it."""
    lines = text.split("\n")
    logical_lines = [index for index in find_logical_lines(text, lines) if lines[index].strip()[:1] not in ("", "#")]
    blocks: list[list[int]] = []
    for index in logical_lines:
        if blocks and (lines[index][0] in " \t" or lines[blocks[-1][-1]].startswith("@")):
            blocks[-1].append(index)
        else:
            blocks.append([index])
    nodes = [_read_block(lines, block, next_block[0]) for block, next_block in pairwise([*blocks, [len(lines)]])]
    nonempty_nodes = [node for node in nodes if node and node.cell.source.strip()]
    code_cells = _sort_topologically([node for node in nonempty_nodes if not node.cell.is_text])
    positions = {cell.first_line: position for position, cell in enumerate(code_cells)}
    keyed_cells, last_position = [], -1
    for node in nonempty_nodes:
        position = last_position if node.cell.is_text else positions[node.cell.first_line]
        last_position = max(last_position, position)
        keyed_cells.append(((position, node.cell.is_text), node.cell))
    return [cell for _, cell in sorted(keyed_cells, key=lambda pair: pair[0])]


def _read_block(lines: list[str], block: list[int], stop: int) -> _Node | None:
    """Read the top-level statement whose logical lines start at the indices in `block`, and which ends at `stop`."""
    first_line_text = lines[block[0]]
    if _BOILERPLATE.match(first_line_text):
        return None
    if first_line_text.startswith("with app.setup"):
        return _Node(_dedent_body(lines, block[1], stop), priority=_Priority.SETUP) if block[1:] else None
    if first_line_text.startswith("@app.cell"):
        return _read_cell_function(lines, block, stop) if block[2:] else None
    if first_line_text.startswith("@app.") and block[1:]:  # a function or class, which cells use without declaring it
        cell = Cell("\n".join(lines[block[1] : stop]).rstrip(), block[1] + 1)
        return _Node(cell, priority=_Priority.TOP_LEVEL)
    source = "\n".join(lines[block[0] : stop]).rstrip()
    if match := _UNPARSABLE.match(source):
        code = match[2].replace('\\"', '"') if match[1] else re.sub(r'\\(["\\])', r"\1", match[2])
        first_line = block[0] + 1 + source.count("\n", 0, match.start(2))
        return _Node(Cell(textwrap.dedent(code).rstrip(), first_line))
    return _Node(Cell(source, block[0] + 1))


def _read_cell_function(lines: list[str], block: list[int], stop: int) -> _Node:
    """Read an `@app.cell` function, whose parameters are its references and whose return value its definitions."""
    decorator_start, signature_start, body_start = block[:3]
    signature = _ANNOTATION.sub("", "\n".join(lines[signature_start:body_start]).partition("(")[2].partition("):")[0])
    indent = _get_indent(lines[body_start])
    definitions = set()
    if re.match(rf"{indent}return\b", lines[block[-1]]):
        return_source = re.sub("#.*", "", "\n".join(lines[block[-1] : stop]))
        definitions = set(re.findall(r"\w+", return_source)) - {"return"}
        stop = block[-1]
    while lines[body_start - 1].strip()[:1] in ("", "#"):
        body_start -= 1
    references = set(re.findall(r"(?:^|,)\s*(\w+)", signature))
    node = _Node(_dedent_body(lines, body_start, stop, indent), references, definitions)
    if markdown := _MARKDOWN.fullmatch(node.cell.source):
        node.cell = Cell(textwrap.dedent(markdown[2]).strip(), node.cell.first_line, is_text=True)
    if "disabled=True" in "".join(lines[decorator_start:signature_start]):
        # A disabled cell may contain an answer. Running it last keeps it from affecting the other cells.
        node.priority = _Priority.DISABLED
    return node


def _get_indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _dedent_body(lines: list[str], start: int, stop: int, indent: str = "") -> Cell:
    indent = indent or _get_indent(lines[start])
    return Cell("\n".join(line.removeprefix(indent) for line in lines[start:stop]).rstrip(), start + 1)


def _sort_topologically(nodes: list[_Node]) -> list[Cell]:
    """Return the cells in dependency order, with cycles last. Break ties by priority, then by file order."""
    definers = {name: index for index, node in enumerate(nodes) for name in node.definitions}
    parents = [{definers.get(name, index) for name in node.references} - {index} for index, node in enumerate(nodes)]
    children: list[list[int]] = [[] for _ in nodes]
    for index, node_parents in enumerate(parents):
        for parent in node_parents:
            children[parent].append(index)
    ready_queue = sorted((node.priority, index) for index, node in enumerate(nodes) if not parents[index])
    order = []
    while ready_queue:
        _, index = heapq.heappop(ready_queue)
        order.append(index)
        for child in children[index]:
            parents[child].remove(index)
            if not parents[child]:
                heapq.heappush(ready_queue, (nodes[child].priority, child))
    order += [index for index, remaining_parents in enumerate(parents) if remaining_parents]
    return [nodes[index].cell for index in order]
