"""Brightspace's bulk download, grade files and feedback ZIP."""

import re
from collections.abc import Collection

from grader.errors import UsageError
from grader.lms.base import (
    CsvDialect,
    GradebookColumn,
    GradebookContents,
    GradebookIndex,
    GradebookRow,
    Lms,
    ParsedEntries,
    ParsedEntry,
    SubmissionTiming,
    Upload,
)
from grader.lms.csv_io import CsvTable, get_cells, parse_cell_number
from grader.lms.name_matching import make_name_key
from grader.result import Result
from grader.submission.archives import FileEntry

_ENTRY_PATTERN = re.compile(
    r"(?P<directory>(?P<id>\d+)-\d+ - (?P<name>[^/]+?) - (?P<timestamp>(?:(?! - )[^/])*\d{4}(?:(?! - )[^/])*))"
    r"(?:/| - )(?P<file>.+)"
)
_TIMESTAMP_FORMAT = "{}-{:02}-{:02}T{:02}:{:02}"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_COLUMN_PATTERN = re.compile(r"(?i)(.*) Points Grade(?: <(?:.*Max ?Points: ?([\d.,]*\d))?.*>)?")


class Brightspace(Lms):
    """Entries are named `USERID-ASSIGNMENTID - NAME - TIMESTAMP`, followed by `/FILE` or ` - FILE`."""

    name = "brightspace"
    has_incremental_attempts = accepts_feedback_zip = True
    dialect = CsvDialect(last_column=("End-of-Line Indicator", "#"))

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        parsed_entries: ParsedEntries = {"index.html": []} if "index.html" in entries else {}
        for path in entries:
            if match := _ENTRY_PATTERN.fullmatch(path):
                timestamp = _parse_timestamp(match["timestamp"])
                submitted_at = timestamp if isinstance(timestamp, str) else _TIMESTAMP_FORMAT.format(*timestamp)
                timing = SubmissionTiming(handed_in=submitted_at)
                parsed_entries[path] = [
                    ParsedEntry(match["id"], match["name"], match["file"], timestamp, timing, match["directory"])
                ]
        return parsed_entries

    def matches_header(self, header: list[str]) -> bool:
        return "end-of-line indicator" in header or any(" points grade" in cell for cell in header)

    def read_gradebook(self, table: CsvTable) -> GradebookContents:
        id_indexes = [index for name in ("OrgDefinedId", "Username") if (index := table.find_column(name)) is not None]
        if not id_indexes:
            raise UsageError(f"{table.path} has neither OrgDefinedId nor Username. Export it again with one of them.")
        rows = []
        for _, row in table.restore_ids(id_indexes).rows:
            if row_ids := [cell.lstrip("#") for cell in get_cells(row, *id_indexes) if cell.lstrip("#")]:
                name = " ".join(get_cells(row, table.find_column("First Name"), table.find_column("Last Name")))
                other_ids = (*row_ids[1:], *get_cells(row, table.find_column("Email")))
                rows.append(GradebookRow(row_ids[0], name, other_ids, row))
        columns = [
            GradebookColumn(index, match[1], parse_cell_number(match[2] or ""))
            for index, title in enumerate(table.header)
            if (match := _COLUMN_PATTERN.fullmatch(title.strip()))
        ]
        return GradebookContents(rows, columns, id_indexes)

    def match_rows(self, upload: Upload, index: GradebookIndex) -> tuple[list[GradebookRow], bool]:
        """Match by name, since no gradebook has the download's ids. Some sites put the username before the name."""
        if not index.has_names:
            raise UsageError("A Brightspace download is matched by name. Export the gradebook again with names.")
        username, _, full_name = upload.name.partition(" ")
        by_username = [row for row in index.find_by_id(username) if make_name_key(row.name) == make_name_key(full_name)]
        return index.find_by_name(upload.name) or by_username, False

    def build_feedback_entry(self, feedback_key: str, result: Result, report_html: bytes) -> tuple[str, bytes] | None:
        return f"{feedback_key}/feedback.html", report_html


def _parse_timestamp(text: str) -> tuple[int, ...] | str:
    """Parse `text` such as `Oct 5, 2026 203 PM` (14:03) into (year, month, day, hour, minute), or return `text`."""
    match = re.fullmatch(
        r"(?:(\w+)\.? (\d+)|(\d+)\.? (\w+)\.?),? (\d{4}),? (\d{1,2})(\d\d)\s*(?:([ap])\.?m\.?)?", text.lower()
    )
    if not match:
        return text
    month_first, day_second, day_first, month_second, year, hour, minute, meridiem = match.groups()
    month = (month_first or month_second)[:3]
    if month not in _MONTHS:
        return text
    hour_24 = int(hour) % 12 if meridiem else int(hour)
    if meridiem == "p":
        hour_24 += 12
    return int(year), _MONTHS.index(month) + 1, int(day_first or day_second), hour_24, int(minute)
