"""Split a student's code into display blocks, and highlight it line by line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from markupsafe import Markup, escape
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Number, Operator, String

from grader.result import DisplayedTable, Finding, Listing, Result, TextCell

_LEXER = PythonLexer(stripnl=False, ensurenl=False)
_CSS_CLASS_BY_TOKEN = ((Comment, "c"), (String, "s"), (Number, "n"), (Keyword, "k"), (Operator.Word, "k"))
_MULTILINE_DELIMITERS = ('"""', "'''", "\\\n")
_DEFINITION_START = re.compile(r"\n(?= {0,4}(?:def|class) )")
# Pygments can take quadratic time on adversarial input, so the length of its input is limited.
_MAX_HIGHLIGHTED_CELL_LENGTH = 8_000
_MAX_HIGHLIGHTED_TOTAL_LENGTH = 80_000
_MAX_MARKDOWN_LENGTH = 200_000


@dataclass
class ListingBlock:
    """Lines of code followed by their output, or a text cell."""

    heading: str
    # The number, HTML and findings of each line. Each finding is paired with its index in `Result.findings`.
    lines: list[tuple[int, Markup, list[tuple[int, Finding]]]] = field(default_factory=list)
    # The listing whose output is shown after `lines`.
    last_listing: Listing | None = None
    # Set only for a text cell, which leaves the other fields empty.
    text: TextCell | None = None


def build_listing_blocks(result: Result) -> list[ListingBlock]:
    """Return a block for each notebook cell and module. Merge a script's cells into one block until one has output."""
    findings_by_line: dict[tuple[str | int | None, int | None], list[tuple[int, Finding]]] = {}
    for index, finding in enumerate(result.findings):
        findings_by_line.setdefault((finding.file or finding.cell, finding.line), []).append((index, finding))
    blocks: list[ListingBlock] = []
    remaining_length = _MAX_HIGHLIGHTED_TOTAL_LENGTH
    text_blocks = _build_text_blocks(result.texts)
    for listing in result.listings:
        # Every text cell precedes the modules, even if a marking page omits the code cell that it follows.
        for cell_number in list(text_blocks) if listing.file else [listing.cell - 1]:
            blocks += text_blocks.pop(cell_number, [])
        previous_listing = blocks[-1].last_listing if blocks else None
        if listing.file:
            suffix = "" if result.modules.get(listing.file) else " (not handed in: this is the starter)"
            blocks.append(ListingBlock(listing.file + suffix))
        elif result.notebook or not previous_listing or _has_output(previous_listing):
            blocks.append(ListingBlock(f"Cell {listing.cell}" if result.notebook else ""))
        remaining_length -= len(listing.source)
        lines = _format_lines(listing, should_highlight=remaining_length > 0)
        for line_number, line in enumerate(lines, listing.first_line):
            line_findings = findings_by_line.get((listing.file or listing.cell, line_number), [])
            blocks[-1].lines.append((line_number, line, line_findings))
        blocks[-1].last_listing = listing
    # Drop trailing blank lines that have no finding.
    for block in blocks:
        while block.lines and not block.lines[-1][1].strip() and not block.lines[-1][2]:
            block.lines.pop()
    return blocks + [block for remaining_blocks in text_blocks.values() for block in remaining_blocks]


def _format_lines(listing: Listing, should_highlight: bool) -> Iterator[Markup]:
    """Yield the HTML for each line. A module is highlighted one definition at a time, since it may be long."""
    for source in _DEFINITION_START.split(listing.source) if listing.file else [listing.source]:
        is_highlighted = should_highlight and len(source) < _MAX_HIGHLIGHTED_CELL_LENGTH
        yield from _highlight_lines(source) if is_highlighted else map(escape, source.split("\n"))


def _has_output(listing: Listing) -> bool:
    return bool(listing.output or listing.errors or listing.images)


def _build_text_blocks(text_cells: tuple[TextCell, ...]) -> dict[int, list[ListingBlock]]:
    """Return the blocks for `text_cells` by the number of the preceding code cell, up to _MAX_MARKDOWN_LENGTH."""
    blocks_by_cell: dict[int, list[ListingBlock]] = {}
    remaining_length = _MAX_MARKDOWN_LENGTH
    for text_cell in text_cells:
        remaining_length -= len(text_cell.source) + 100
        if remaining_length > 0:
            blocks_by_cell.setdefault(text_cell.after_cell, []).append(ListingBlock("", text=text_cell))
    if remaining_length <= 0:
        blocks_by_cell[-1] = [ListingBlock("", text=TextCell(after_cell=0, source="Further text cells are left out."))]
    return blocks_by_cell


def split_output_by_tables(listing: Listing) -> list[str | DisplayedTable]:
    """Return the output of `listing` in parts, with the plain text of each data frame replaced by its table."""
    parts: list[str | DisplayedTable] = []
    remaining_output = listing.output
    for table in listing.tables:
        if table.plain_text and table.plain_text in remaining_output:
            preceding_text, _, remaining_output = remaining_output.partition(table.plain_text)
            parts += [preceding_text, table]
    return [part for part in (*parts, remaining_output) if not isinstance(part, str) or part.strip()]


def highlight_source(source: str) -> Markup:
    return Markup("\n").join(_highlight_lines(source))


def _highlight_lines(source: str) -> list[Markup]:
    """Return the HTML for each line of `source`.

    Lines are highlighted separately unless a token may span lines. That gives more cache hits, because
    submissions share far more lines than whole cells.
    """
    if any(delimiter in source for delimiter in _MULTILINE_DELIMITERS):
        return _highlight_fragment(source)
    return [_highlight_fragment(line)[0] for line in source.split("\n")]


@lru_cache(maxsize=4096)
def _highlight_fragment(source: str) -> list[Markup]:
    lines = [""]
    tokens = _LEXER.get_tokens_unprocessed(source)
    for css_class, token_group in groupby(tokens, key=lambda token: _get_css_class(token[1])):
        for index, segment in enumerate("".join(text for _, _, text in token_group).split("\n")):
            if index > 0:
                lines.append("")
            escaped = str(escape(segment))
            lines[-1] += f'<span class="{css_class}">{escaped}</span>' if css_class and segment else escaped
    return [Markup(line) for line in lines]


@lru_cache
def _get_css_class(token_type: Any) -> str:
    return next((css_class for parent_type, css_class in _CSS_CLASS_BY_TOKEN if token_type in parent_type), "")
