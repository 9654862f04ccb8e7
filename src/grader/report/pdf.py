"""Write plain text as a PDF, for an LMS that shows feedback under the name of a submitted PDF."""

import io
import textwrap
from itertools import batched

from anyascii import anyascii
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

_FONT_FAMILY = "DejaVu Sans Mono"  # It is bundled with matplotlib.
_A4_INCHES = 8.27, 11.69
_COLUMN_COUNT, _ROW_COUNT = 80, 50


def render_pdf(text: str) -> bytes:
    """Return `text` wrapped and paginated, with any character that the font lacks transliterated."""
    code_points = get_font(findfont(_FONT_FAMILY)).get_charmap()
    text = "".join(char if char.isascii() or ord(char) in code_points else anyascii(char) for char in text)
    lines = [line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, _COLUMN_COUNT) or [""]]
    buffer = io.BytesIO()
    # Type 42 fonts keep the text selectable. With no creation date, equal text gives equal bytes.
    with (
        rc_context({"pdf.fonttype": 42, "text.usetex": False}),
        PdfPages(buffer, metadata={"CreationDate": None}) as pages,
    ):
        for page_lines in batched(lines, _ROW_COUNT, strict=False):
            figure = Figure(figsize=_A4_INCHES)
            figure.text(
                0.09,
                0.93,
                "\n".join(page_lines),
                family=_FONT_FAMILY,
                size=10,
                va="top",
                linespacing=1.4,
                parse_math=False,
            )
            pages.savefig(figure)
    return buffer.getvalue()
