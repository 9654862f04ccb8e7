"""Read and write CSV files, as an LMS exports them or a spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from itertools import dropwhile
from pathlib import Path

from grader.errors import UsageError
from grader.file_io import decode_text
from grader.lms.identifiers import RESAVE_ADVICE, is_rounded_id, restore_id
from grader.report.text import replace_control_characters

MAX_CSV_BYTES = 100 * 2**20
_MAX_HEADER_SEARCH_ROWS = 20
# pandas writes its index under an empty heading, and renames that "Unnamed: 0" when it reads the file again.
_INDEX_HEADING_PATTERN = re.compile(r"\s*(Unnamed: [\d.]+)?\s*")
# A spreadsheet that expects another delimiter also starts a cell after these characters, regardless of quoting.
_CELL_START_REGEX = r"(^|[;\t\n])"
_FORMULA_REGEX = r'(?=[ "]*[=+\-@])'


@dataclass(frozen=True)
class CsvTable:
    """A parsed CSV file, with the format details needed to write a file like it."""

    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]  # (line number, cells padded to the header's width); no blank rows
    delimiter: str
    encoding: str  # a codec's name
    line_terminator: str
    is_ascii: bool
    has_legacy_encoding: bool  # the code page is unknown, and Windows-1252 was assumed

    def find_column(self, *names: str) -> int | None:
        """Return the index of the first column headed by any of `names`, ignoring case, or None."""
        folded_names = [name.casefold() for name in names]
        return next((index for index, name in enumerate(self.header) if name.strip().casefold() in folded_names), None)

    def restore_ids(
        self, key_indexes: Collection[int | None], other_indexes: Collection[int | None] = ()
    ) -> "CsvTable":
        """Return a copy with `restore_id` applied to the columns `key_indexes` and `other_indexes`.

        Raise UsageError if a column in `key_indexes` has an id that was rounded.
        """
        for line_number, row in self.rows:
            for index in key_indexes:
                if index is not None and is_rounded_id(row[index]):
                    raise UsageError(
                        f"{self.path}, line {line_number}: the {self.header[index].strip()} {row[index].strip()} "
                        f"was saved as a number, and has lost digits. {RESAVE_ADVICE}"
                    )
        id_indexes = {*key_indexes, *other_indexes}
        rows = [
            (line_number, [restore_id(cell) if index in id_indexes else cell for index, cell in enumerate(row)])
            for line_number, row in self.rows
        ]
        return replace(self, rows=rows)

    def validate_name_encoding(self, name: str) -> None:
        """Raise UsageError if `name` suggests the wrong code page.

        A non-Latin code page that is decoded as Windows-1252 gives words that have only accented letters.
        """
        if self.has_legacy_encoding and any(len(word) > 3 and min(word) > "~" for word in name.split()):
            raise UsageError(
                f"{self.path} has an encoding that cannot be detected reliably. "
                "Save it as CSV UTF-8, or name its code page with --encoding."
            )


def read_csv_table(
    path: Path, is_header: Callable[[list[str]], bool], description: str, code_page: str | None = None
) -> CsvTable:
    """Read and parse the file at `path`. See `parse_csv_table` for the other parameters."""
    return parse_csv_table(path, read_csv_bytes(path), is_header, description, code_page)


def read_csv_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if path.stat().st_size > MAX_CSV_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_CSV_BYTES >> 20} MB.")
    return path.read_bytes()


def parse_csv_table(
    path: Path, content: bytes, is_header: Callable[[list[str]], bool], description: str, code_page: str | None
) -> CsvTable:
    """Parse `content`, detecting its encoding and delimiter. `path` and `description` are for error messages.

    The header is the first row whose stripped, case-folded cells `is_header` accepts, so title rows above it are
    skipped. Leading columns with no heading, such as a pandas index, are dropped. `code_page` is used only if
    `content` is not in a Unicode encoding.
    """
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a spreadsheet workbook. Save it as CSV.")
    text, encoding = decode_text(content)
    has_legacy_encoding = encoding == "cp1252" or (encoding == "utf-8" and text.encode() != content)
    has_legacy_encoding = has_legacy_encoding and not content.isascii()
    if has_legacy_encoding and code_page:
        text, encoding, has_legacy_encoding = content.decode(code_page, errors="replace"), code_page, False
    csv.field_size_limit(MAX_CSV_BYTES)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        for _, cells in zip(range(_MAX_HEADER_SEARCH_ROWS), reader, strict=False):
            header = list(dropwhile(_INDEX_HEADING_PATTERN.fullmatch, cells))
            if len(header) > 1 and is_header([cell.strip().casefold() for cell in header]):
                numbered_rows = ((reader.line_num, row[len(cells) - len(header) :]) for row in reader)
                rows = _pad_rows(path, numbered_rows, len(header), delimiter)
                line_terminator = "\r\n" if "\r\n" in text else "\n"
                return CsvTable(
                    path, header, rows, delimiter, encoding, line_terminator, content.isascii(), has_legacy_encoding
                )
    raise UsageError(f"{path} does not look like {description}.")


def _pad_rows(
    path: Path, numbered_rows: Iterable[tuple[int, list[str]]], column_count: int, delimiter: str
) -> list[tuple[int, list[str]]]:
    """Drop blank rows and pad the others to `column_count`. Raise UsageError if a row has text beyond that width."""
    rows = []
    for line_number, row in numbered_rows:
        if "".join(row[column_count:]).strip():
            raise UsageError(
                f"{path}, line {line_number}: more cells than the header. Is a {delimiter!r} not in quotes?"
            )
        if "".join(row).strip():
            rows.append((line_number, row + [""] * (column_count - len(row))))
    return rows


def get_cells(row: list[str], *indexes: int | None) -> tuple[str, ...]:
    """Return the stripped cells of `row` at `indexes`, skipping any index that is None."""
    return tuple(row[index].strip() for index in indexes if index is not None)


def parse_cell_number(cell: str) -> float | None:
    """Parse `cell` as a number with a decimal point or a decimal comma. Return None if it is not a number."""
    cell = cell.strip()
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", cell):
        cell = re.sub(r"[.,](?=.*[.,])", "", cell)
    return float(cell.replace(",", ".")) if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)", cell) else None


def encode_csv(
    rows: Iterable[Iterable[str]],
    delimiter: str = ",",
    encoding: str = "utf-8-sig",
    line_terminator: str = "\r\n",
    quotes_all: bool = False,
) -> bytes:
    buffer = io.StringIO()
    quoting = csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL
    csv.writer(buffer, delimiter=delimiter, lineterminator=line_terminator, quoting=quoting).writerows(rows)  # type: ignore[arg-type, unused-ignore]
    return buffer.getvalue().encode(encoding)


def encode_excel_csv(rows: Iterable[Iterable[str]]) -> bytes:
    """Encode `rows` with a BOM, so that Excel detects UTF-8, and escape cells that would run as formulas."""
    return encode_csv(map(_escape_excel_cell, row) for row in rows)


def _escape_excel_cell(cell: str) -> str:
    return re.sub(_CELL_START_REGEX + _FORMULA_REGEX, r"\1'", replace_control_characters(cell))


def unescape_excel_cell(cell: str) -> str:
    """Strip `cell`, and remove the apostrophes that `encode_excel_csv` adds."""
    return re.sub(_CELL_START_REGEX + "'" + _FORMULA_REGEX, r"\1", cell.strip()).strip()
