"""Blackboard's bulk download and Grade Center files."""

import re
from collections.abc import Collection

from grader.lms.base import (
    CsvDialect,
    GradebookColumn,
    GradebookContents,
    GradebookRow,
    Lms,
    ParsedEntries,
    ParsedEntry,
    SubmissionTiming,
)
from grader.lms.csv_io import CsvTable, get_cells, parse_cell_number
from grader.submission.archives import FileEntry

_ENTRY_PATTERN = re.compile(r"(?P<prefix>[^/]+?)_attempt_(?P<timestamp>\d{4}(?:-\d\d){5})(?:\.txt|_(?P<file>.+))")
_COLUMN_PATTERN = re.compile(r"(.*?) *\[[^\d\]]*(\d[\d.,]*)? *([^\]]*)\] *\|\d+")
_RECEIPT_STUDENT_PATTERN = re.compile(r"[^:\n]+: *(.*) \((.+)\) *\n")  # the name and the username
_RECEIPT_FILE_PATTERN = re.compile(r"\t[^:\n]+: ([^/\\\n]+)\n\t[^:\n]+: (.+)")  # the original and the stored name
_MAX_RECEIPT_BYTES = 2**20


class Blackboard(Lms):
    """Entries are named `TITLE_USERNAME_attempt_TIMESTAMP_FILE`, and each attempt has a `.txt` receipt."""

    name = "blackboard"
    has_incremental_attempts = True
    dialect = CsvDialect(accepts_utf_16=True, quotes_all=True)

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        matches = {path: match for path in entries if (match := _ENTRY_PATTERN.fullmatch(path))}
        receipts = {
            (match["prefix"], match["timestamp"]): _read_receipt(entries[path])
            for path, match in matches.items()
            if not match["file"] and entries[path].size < _MAX_RECEIPT_BYTES
        }
        title_end = _find_title_end(sorted({match["prefix"] for match in matches.values()}), roster_ids)
        parsed_entries = {}
        for path, match in matches.items():
            receipt = receipts.get((match["prefix"], match["timestamp"]), "")
            student_match = _RECEIPT_STUDENT_PATTERN.match(receipt)
            if student_match and match["prefix"].endswith(f"_{student_match[2]}"):
                name, id = student_match.groups()
            else:
                name, id = "", match["prefix"][title_end + 1 :]
            # The last pair for a stored name wins, since the student's comment comes first and can imitate a pair.
            original_names = {stored: original for original, stored in _RECEIPT_FILE_PATTERN.findall(receipt)}
            file = match["file"] and original_names.get(path, match["file"])
            file = match["file"] if file in (".", "..") else file
            timestamp = tuple(map(int, match["timestamp"].split("-")))
            timing = SubmissionTiming(handed_in="{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*timestamp))
            parsed_entries[path] = [ParsedEntry(id, name, file, timestamp, timing)]
        return parsed_entries

    def matches_header(self, header: list[str]) -> bool:
        return any(re.search(r"\] *\|\d+$", cell) for cell in header)

    def read_gradebook(self, table: CsvTable) -> GradebookContents:
        title_matches = [
            (index, match)
            for index, title in enumerate(table.header)
            if (match := _COLUMN_PATTERN.fullmatch(title.strip()))
        ]
        id_index = table.find_column("Username")
        if id_index is None:  # in a translated header, the username follows the two name columns
            has_names = bool(title_matches) and title_matches[0][0] > 2
            id_index = 2 if has_names else 0
        name_indexes: tuple[int | None, ...] = (1, 0)[:id_index]
        if (last_name_index := table.find_column("Last Name")) is not None:
            name_indexes = (table.find_column("First Name"), last_name_index)
        student_id_index = table.find_column("Student ID")
        table = table.restore_ids([id_index], [student_id_index])
        rows = [
            GradebookRow(id, " ".join(get_cells(row, *name_indexes)), get_cells(row, student_id_index), row)
            for _, row in table.rows
            if (id := row[id_index].strip())
        ]
        columns = []
        for index, match in title_matches:
            display_type = match[3].lower()
            if display_type not in ("letter", "text", "complete/incomplete") and "up to" not in match[0]:
                max_points = 100 if display_type == "percentage" else _parse_max_points(match[2] or "")
                columns.append(GradebookColumn(index, match[1], max_points))
        first_grade_index = title_matches[0][0] if title_matches else 0
        return GradebookContents(rows, columns, sorted({id_index, *range(first_grade_index)}))

    def parse_existing_grade(self, cell: str) -> str:
        """Strip the status from `cell`. In `Needs Grading(9.5)`, 9.5 is the grade of an earlier attempt."""
        grade = re.sub(r"(?i)^(needs (grading|marking)|in progress)\s*", "", cell).strip("()")
        return super().parse_existing_grade(grade)


def _read_receipt(entry: FileEntry) -> str:
    return entry.read_content().decode("utf-8-sig", "replace").replace("\r", "")


def _find_title_end(prefixes: list[str], roster_ids: Collection[str]) -> int:
    """Return the index of the underscore that separates title and username in the sorted `prefixes`, or -1.

    Both parts may contain underscores. Among the underscores in the part that all `prefixes` share, choose the one
    that yields the most usernames in `roster_ids`, and the last one in a tie.
    """
    separator_indexes = [
        index
        for index, character in enumerate(prefixes[0] if prefixes else "")
        if character == "_" and prefixes[-1][: index + 1] == prefixes[0][: index + 1]
    ]
    known_ids = {id.casefold() for id in roster_ids}
    return max(
        reversed(separator_indexes),
        key=lambda index: sum(prefix[index + 1 :].casefold() in known_ids for prefix in prefixes),
        default=-1,
    )


def _parse_max_points(text: str) -> float | None:
    return parse_cell_number(re.sub(r",(?=\d{3}$)", "", text))  # a comma before three digits separates thousands
