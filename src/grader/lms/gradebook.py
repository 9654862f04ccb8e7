"""Read an instructor's gradebook export, and write the upload that fills one of its columns."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from grader.errors import UsageError
from grader.lms import registry
from grader.lms.base import GradebookColumn, GradebookRow, Lms
from grader.lms.csv_io import CsvTable, encode_csv, parse_csv_table, read_csv_bytes
from grader.lms.name_matching import normalize_student_id
from grader.report.text import format_points
from grader.result import replace_surrogates


@dataclass(frozen=True)
class Gradebook:
    """A parsed gradebook export, with the `column` that receives the grades."""

    lms: Lms
    table: CsvTable
    rows: list[GradebookRow]
    column: GradebookColumn
    upload_column_indexes: list[int]  # the export's columns to copy to the upload, in order

    @cached_property
    def rows_by_id(self) -> dict[str, GradebookRow]:
        return {row.id: row for row in self.rows}

    def scale_score(self, score_fraction: float, max_score: float) -> float:
        """Convert `score_fraction` to points out of the column's maximum, or else out of `max_score`, or else 1."""
        return round(score_fraction * (self.column.max_points or max_score or 1), 2)

    def get_existing_grade(self, row: GradebookRow) -> str:
        """Return the exported grade of `row`, or "" if the cell is empty or only says that grading is pending."""
        return self.lms.parse_existing_grade(row.cells[self.column.index].strip())

    def build_upload_csv(self, grades: list[tuple[GradebookRow, float]]) -> bytes:
        """Return a CSV file with only the rows in `grades`, and no other assignment's column.

        In most LMSs, uploading a blank or stale cell overwrites the current grade.
        """
        table, dialect = self.table, self.lms.dialect
        delimiter = table.delimiter if table.delimiter in dialect.delimiters else ","
        uses_decimal_comma = (
            dialect.accepts_decimal_commas and delimiter == table.delimiter and self._has_decimal_commas()
        )
        header = [table.header[index].strip() for index in self.upload_column_indexes]
        output_rows = [[*header, *dialect.last_column[:1]]]
        for row, grade in grades:
            grade_text = format_points(grade).replace(".", "," if uses_decimal_comma else ".")
            cells = [
                grade_text if index == self.column.index else row.cells[index].strip()
                for index in self.upload_column_indexes
            ]
            output_rows.append([*cells, *dialect.last_column[1:]])
        return encode_csv(
            output_rows, delimiter, self._choose_upload_encoding(), table.line_terminator, quotes_all=dialect.quotes_all
        )

    def _choose_upload_encoding(self) -> str:
        """Return the export's encoding if the LMS can import it, and otherwise UTF-8."""
        encoding = self.table.encoding
        if encoding.startswith("utf-16") and self.lms.dialect.accepts_utf_16:
            return "utf-16"
        if encoding == "utf-8" or self.table.is_ascii:
            return "utf-8"
        return "utf-8-sig"

    def _has_decimal_commas(self) -> bool:
        cells = [self.table.header[self.column.index], *(row[self.column.index] for _, row in self.table.rows)]
        return any(re.search(r"(^|Pts: )\d+,\d{1,2}\b", cell.strip()) for cell in cells)


class ExportFile(Struct, frozen=True):
    """The unparsed content of a gradebook or group list, with the options for parsing it."""

    path: str
    content: bytes
    column: str | None = None  # the value of --column
    hints: list[str] = []  # column titles to look for if `column` is None
    code_page: str | None = None


def read_export(path: Path, column: str | None, hints: list[str], code_page: str | None = None) -> ExportFile:
    return ExportFile(replace_surrogates(str(path)), read_csv_bytes(path), column, hints, code_page)


def parse_gradebook(export: ExportFile) -> Gradebook:
    """Detect the LMS, parse `export` and select the grade column. Raise UsageError if `export` is unusable."""
    path = Path(export.path)
    description = "a Canvas, Moodle, Blackboard or Brightspace export"
    table = parse_csv_table(
        path, export.content, lambda header: bool(_find_matching_formats(header)), description, export.code_page
    )
    lms = _find_matching_formats([cell.strip().casefold() for cell in table.header])[0]
    rows, columns, identity_indexes = lms.read_gradebook(table)
    if not rows:
        raise UsageError(f"{path} lists no students.")
    rows_by_id: dict[str, GradebookRow] = {}
    for row in rows:
        table.validate_name_encoding(row.name.replace(",", " "))
        if rows_by_id.setdefault(row.id, row).cells != row.cells:
            raise UsageError(f"{path} has two different rows for the student {row.id}. Export it again.")
    column = _select_column(table, columns, export.column, export.hints)
    if column.problem:
        raise UsageError(f"{path}: the column {column.title!r} cannot be filled in. {column.problem}")
    upload_column_indexes = list(dict.fromkeys([*identity_indexes, column.index]))
    return Gradebook(lms, table, list(rows_by_id.values()), column, upload_column_indexes)


def add_groups(gradebook: Gradebook, export: ExportFile) -> Gradebook:
    """Return `gradebook` with each row's group set from `export`, a CSV file such as a Canvas group set's export."""
    id_headings, group_headings = {"canvas_user_id", "id"}, {"group_name", "group"}
    description = "a list of groups, with canvas_user_id and group_name"
    table = parse_csv_table(
        Path(export.path),
        export.content,
        lambda header: bool(id_headings & set(header) and group_headings & set(header)),
        description,
        export.code_page,
    )
    id_index, group_index = table.find_column(*id_headings) or 0, table.find_column(*group_headings) or 0
    groups_by_id = {
        normalize_student_id(row[id_index].strip()): row[group_index].strip()
        for _, row in table.restore_ids([id_index], [group_index]).rows
    }
    rows = [replace(row, group=groups_by_id.get(normalize_student_id(row.id), row.group)) for row in gradebook.rows]
    return replace(gradebook, rows=rows)


def _find_matching_formats(header: list[str]) -> list[Lms]:
    return [lms for lms in registry.GRADEBOOK_FORMATS if lms.matches_header(header)]


def _select_column(
    table: CsvTable, columns: list[GradebookColumn], requested: str | None, hints: list[str]
) -> GradebookColumn:
    """Return the column whose title or LMS id is `requested`. Raise UsageError unless exactly one column fits.

    Without `requested`, return the column whose title is in `hints`, or else the only column.
    """
    names = [_normalize_title(name) for name in ([requested] if requested else hints)]
    matches = [
        column
        for column in columns
        if {_normalize_title(column.title), _normalize_title(table.header[column.index])} & set(names)
    ]
    if requested and not matches and requested.isdigit():  # the LMS's numeric id for the column
        matches = [
            column for column in columns if re.search(rf"[(|]{requested}\)?$", table.header[column.index].strip())
        ]
    matches = matches or ([] if requested else columns)
    if len(matches) == 1:
        return matches[0]
    if not columns:
        raise UsageError(f"{table.path} has no column that takes points. Create the assignment, and export again.")
    problem = f"{requested!r} does not identify exactly one column" if requested else "the grade column is ambiguous"
    choices = "".join(f"\n  {table.header[column.index]}" for column in matches or columns)
    raise UsageError(f"{table.path}: {problem}. Pass one of these to --column:{choices}")


def _normalize_title(title: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", title.casefold()))
