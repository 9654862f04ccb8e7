"""Split a script into cells without Python's parser: the text may be invalid or hostile, and this runs in the judge."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise

from msgspec import Struct

_CELL_MARKER = re.compile(r"#\s*(%%|In\s*\[[\d *]*\]:?\s*$|<codecell>|<markdowncell>|COMMAND -{5,})")
_TEXT_CELL_MARKER = re.compile(r"\[(markdown|md|raw)\]|%%\s*(md|raw)\b|<markdowncell>")
_TAGS = re.compile(r"\bid=([\w.-]{1,64})(?: (answer|test|raises)\b)?")
_TOKEN = re.compile(
    r'''\#[^\n]*
    |"""(?:[^"\\]|\\.|"(?!""))*+(?:"""|(?P<open>\\?\Z)) | \'\'\'(?:[^'\\]|\\.|'(?!\'\'))*+(?:\'\'\'|(?P<open2>\\?\Z))
    |"(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'?
    |\\\n | [()\[\]{}]''',
    re.VERBOSE | re.DOTALL,
)
_CONTINUATION_LINE = re.compile(r"\s|$|[#)\]}]|(else|elif|except|finally)\b")


class Cell(Struct, frozen=True):
    """A code cell or a text cell of a notebook or a script."""

    source: str
    first_line: int = 1  # the 1-based line number in a script; always 1 in a notebook
    is_text: bool = False
    id: str = ""  # the notebook's cell id, which is stable across edits and moves
    role: str = ""  # "answer", "test" or "raises", if the cell marker in a starter has that tag
    preceding_code_cell_count: int = 0  # set only for the text cells of a Submission


def split_script(text: str, magic_cells: Sequence[range] = ()) -> tuple[list[Cell], bool]:
    """Return the cells of the script `text`, and whether it has cell markers.

    Without markers, each top-level statement is a cell, and so is each range of line indices in `magic_cells`.
    """
    lines = text.split("\n")
    logical_line_indices = find_logical_lines(text, lines)
    marker_indices = [index for index in logical_line_indices if _CELL_MARKER.match(lines[index])]
    if marker_indices:
        cells = _split_at_markers(lines, marker_indices)
    else:
        cells = _split_at_statements(lines, logical_line_indices, magic_cells)
    return [cell for cell in cells if cell.source.strip()], bool(marker_indices)


def _split_at_markers(lines: list[str], marker_indices: list[int]) -> list[Cell]:
    cells = []
    # The index -1 opens a cell for the lines above the first marker.
    for marker_index, end in pairwise([-1, *marker_indices, len(lines)]):
        marker = lines[marker_index] if marker_index >= 0 else ""
        body = lines[marker_index + 1 : end]
        tags = _TAGS.search(marker)
        cell_id, role = tags.groups("") if tags else ("", "")
        is_text = bool(_TEXT_CELL_MARKER.search(marker))
        source = "\n".join(map(uncomment_line, body)).strip() if is_text else "\n".join(body).rstrip()
        cells.append(Cell(source, marker_index + 2, is_text, cell_id, role))
    return cells


def _split_at_statements(lines: list[str], logical_line_indices: list[int], magic_cells: Sequence[range]) -> list[Cell]:
    boundaries = {0, len(lines), *_find_statement_starts(lines, logical_line_indices)[1:]}
    for magic_cell in magic_cells:
        boundaries.difference_update(magic_cell)
        boundaries.update((magic_cell.start, magic_cell.stop))
    return [Cell("\n".join(lines[start:end]), start + 1) for start, end in pairwise(sorted(boundaries))]


def find_string_literals(source: str) -> list[str]:
    """Return the text between the quotes of each string in `source`, with its escapes as they were typed."""
    return [token[0].strip(token[0][0]) for token in _TOKEN.finditer(source) if token[0][0] in "'\""]


def uncomment_line(line: str) -> str:
    return re.sub(r"^# ?", "", line)


def is_commented_operator(previous_line: str, line: str) -> bool:
    """Detect a wrapped `% (a, b)` in `line`: Colab and VS Code comment out every line that starts with %."""
    if not re.match(r"# [ \t]*(%(?!%)|!=)", line) or previous_line.lstrip().startswith("#"):
        return False
    is_open = previous_line.count("(") > previous_line.count(")") or previous_line.endswith("\\")
    return is_open or (line[2] in " \t" and previous_line.rstrip().endswith(("'", '"')))


def _find_statement_starts(lines: list[str], logical_line_indices: list[int]) -> list[int]:
    starts: list[int] = []
    follows_decorator = is_in_block = False
    for index in logical_line_indices:
        line = lines[index]
        is_code = line.strip() and not line.lstrip().startswith("#")
        has_unexpected_indent = is_code and line[0] in " \t" and not is_in_block and starts
        if has_unexpected_indent or not _CONTINUATION_LINE.match(line):
            if not follows_decorator:
                starts.append(index)
            follows_decorator = line.startswith("@")
            is_in_block = bool(re.match(r"\s*(if|for|while|def|class|try|with|match|async)\b", line))
    return starts


def find_logical_lines(text: str, lines: list[str]) -> list[int]:
    """Return the indices of the `lines` of `text` that start outside brackets and strings.

    A bracket or quote that is never closed encloses nothing, so it affects only its own statement.
    """
    spans, open_bracket_offsets = [], []
    for token in _TOKEN.finditer(text):
        if token[0] in "([{":
            open_bracket_offsets.append(token.start())
        elif token[0] in ")]}":
            if open_bracket_offsets:
                spans.append((open_bracket_offsets.pop(), token.end()))
        elif "\n" in token[0] and not token.lastgroup:
            spans.append((token.start(), token.end() + (token[0] == "\\\n")))
    spans.sort(reverse=True)
    logical_line_indices, span_end = [], 0
    for index, offset in enumerate(accumulate((len(line) + 1 for line in lines[:-1]), initial=0)):
        while spans and spans[-1][0] < offset:
            span_end = max(span_end, spans.pop()[1])
        if offset >= span_end:
            logical_line_indices.append(index)
    return logical_line_indices
