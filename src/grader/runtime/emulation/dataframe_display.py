"""Convert a displayed DataFrame to rows of plain text, so that no student markup reaches a report page."""

import html
import re
from typing import Any

from grader.result import DisplayedTable, TableCell

_MAX_HTML_LENGTH = 200_000


def build_table(dataframe: Any, plain_text: str) -> DisplayedTable | None:
    """Return `dataframe` truncated and rounded as in Jupyter, or None if its HTML is missing or too long."""
    markup = dataframe._repr_html_()
    if not markup or len(markup) > _MAX_HTML_LENGTH:
        return None
    rows = []
    for row in re.findall(r"<tr\b.*?</tr>", markup, re.DOTALL):
        cells = []
        for tag, attributes, text in re.findall(r"<(th|td)\b([^>]*)>(.*?)</\1>", row, re.DOTALL):
            column_span, row_span = _parse_span("col", attributes), _parse_span("row", attributes)
            cells.append(TableCell(html.unescape(text), tag == "th", column_span, row_span))
        rows.append(cells)
    return DisplayedTable(plain_text, rows)


def _parse_span(direction: str, attributes: str) -> int:
    match = re.search(rf'{direction}span="(\d+)"', attributes)
    return min(int(match[1]), 1000) if match else 1
