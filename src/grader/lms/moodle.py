"""Moodle's bulk download, grading worksheet and feedback ZIP formats. The API client is in moodle_api.py."""

import html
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
from grader.lms.name_matching import make_name_key, tokenize_name
from grader.result import Result
from grader.submission.archives import FileEntry

_ENTRY_PATTERN = re.compile(r"(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+(?:_?/|_)(?P<file>.+)")
_PARTICIPANT_PATTERN = re.compile(r"\D+?(\d+)")
_TRANSLATIONS_OF_NO = {
    "no", "nein", "non", "não", "nee", "nej", "nei", "ei", "nie", "ne", "nem", "nu",
    "hayır", "нет", "ні", "否", "いいえ",
}  # fmt: skip
_GROUP_HEADINGS = ("Group", "Gruppe", "Groupe", "Grupo", "Gruppo", "Groep", "Grupp", "Grupa", "Группа")
_NO_ID_MESSAGE = (
    "Moodle gave this no id, as it does for students in no group, so it cannot be told whose it is. "
    "Put them in a group and download again, or mark it in Moodle."
)


class Moodle(Lms):
    """Entries are named `NAME_PARTICIPANTID_assignsubmission_PLUGIN`, followed by a separator and the file name."""

    name = "moodle"
    has_internal_ids = accepts_feedback_zip = True
    accepts_extra_credit = False  # Moodle silently skips a grade above the maximum
    dialect = CsvDialect(delimiters=",;\t", accepts_decimal_commas=False)

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        parsed_entries = {}
        for path in entries:
            if match := _ENTRY_PATTERN.fullmatch(path):
                name, id, file = match["name"], match["id"], match["file"]
                parsed_entries[path] = [
                    ParsedEntry(id, name, file, feedback_key=f"{name}_{id}")
                    if id
                    else ParsedEntry(name, name, file, ambiguity=_NO_ID_MESSAGE)
                ]
        return parsed_entries

    def matches_header(self, header: list[str]) -> bool:
        """Match English headings, or the prefix shared by a translated "Last modified (submission)" and "(grade)"."""
        heading_prefixes = [
            cell.partition("(")[0] for cell in header if cell.endswith(")") and not re.search(r"\(\d+\)", cell)
        ]
        return {"identifier", "grade"} <= set(header) or len(heading_prefixes) > len(set(heading_prefixes))

    def read_gradebook(self, table: CsvTable) -> GradebookContents:
        id_index = table.find_column("Identifier") or 0
        group_index = table.find_column(*_GROUP_HEADINGS)
        table = table.restore_ids([], [group_index, table.find_column("ID number"), table.find_column("Username")])
        students = [
            (match[1], row) for _, row in table.rows if (match := _PARTICIPANT_PATTERN.fullmatch(row[id_index].strip()))
        ]
        maximum_index = _find_maximum_column(table, [row for _, row in students])
        if students and maximum_index is None:
            raise UsageError(f"{table.path} has no maximum grade. Only assignments graded in points can be filled in.")
        grade_index = table.find_column("Grade") or (maximum_index or 1) - 1
        name_index = table.find_column("Full name") or (
            1 if grade_index > 2 and table.find_column("Status") != 1 else None
        )
        email_index = table.find_column("Email address")
        other_id_indexes = [table.find_column("ID number", "Username"), email_index]
        if email_index is None:  # the header is translated
            other_id_indexes += [
                index for index in range(1, grade_index) if all("@" in row[index] for _, row in students)
            ]
        parenthesized_indexes = [index for index, title in enumerate(table.header) if title.strip().endswith(")")]
        modified_index = parenthesized_indexes[-2] if len(parenthesized_indexes) > 1 else None
        editable_index = table.find_column("Grade can be changed") or (modified_index and modified_index - 1)
        rows = []
        for participant_id, row in students:
            status = "".join(get_cells(row, table.find_column("Status")))
            rows.append(
                GradebookRow(
                    participant_id,
                    "".join(get_cells(row, name_index)),
                    get_cells(row, *other_id_indexes),
                    row,
                    group="".join(get_cells(row, group_index)),
                    timing=_parse_timing(status, "".join(get_cells(row, modified_index)).strip("-")),
                    warning="This was graded, but Moodle has it as a draft." if status.startswith("Draft") else "",
                    is_locked="".join(get_cells(row, editable_index)).casefold() in _TRANSLATIONS_OF_NO,
                )
            )
        # Omit the feedback comments, so that the upload can neither erase them nor strip their formatting.
        # Under a translated heading, they are the columns after the final "Last modified (...)".
        column_count = len(table.header)
        if (comments_index := table.find_column("Feedback comments")) is not None:
            upload_column_indexes = [index for index in range(column_count) if index != comments_index]
        else:
            upload_column_indexes = list(range(max(parenthesized_indexes, default=column_count - 1) + 1))
        max_points = _read_max_points(table, [row[maximum_index or 0] for _, row in students]) if students else None
        grade_column = GradebookColumn(grade_index, table.header[grade_index], max_points)
        return GradebookContents(rows, [grade_column], upload_column_indexes)

    def match_rows(self, upload: Upload, index: GradebookIndex) -> tuple[list[GradebookRow], bool]:
        if members := index.by_group.get(_normalize_group_name(upload.name)):
            return members, True  # ignore `upload.id`, which is the group's id and may equal a student's
        rows, _ = super().match_rows(upload, index)
        # Participant ids differ between assignments, so the name must match too.
        return [row for row in rows if _is_same_student(upload.name, row)], False

    def get_group_keys(self, group: str) -> set[str]:
        """Include the HTML-escaped form of `group`: since Moodle 4.1, `B & C` is downloaded as `B amp; C`."""
        return {_normalize_group_name(group), _normalize_group_name(html.escape(group, quote=False))}

    def build_feedback_entry(self, feedback_key: str, result: Result, report_html: bytes) -> tuple[str, bytes] | None:
        return f"{feedback_key}_assignsubmission_file_/feedback.html", report_html


def _find_maximum_column(table: CsvTable, student_rows: list[list[str]]) -> int | None:
    """Return the index of "Maximum Grade". In a translated header, take the last column with one nonzero number."""
    if maximum_index := table.find_column("Maximum Grade"):
        return maximum_index
    constant_indexes = [
        index
        for index in range(1, len(table.header))
        if len({parse_cell_number(row[index]) for row in student_rows}) == 1
        and parse_cell_number(student_rows[0][index])
    ]
    return constant_indexes[-1] if constant_indexes and table.find_column("Grade") is None else None


def _read_max_points(table: CsvTable, cells: list[str]) -> float:
    """Return the one number in `cells`, the maximum grade of each student's row. Skip cells that hold no number."""
    maximums = {maximum for cell in cells if (maximum := parse_cell_number(cell))}
    if len(maximums) != 1:
        values = ", ".join(map(repr, list(dict.fromkeys(cells))[:3]))
        raise UsageError(f"{table.path} needs one number as the maximum grade, but has {values}. Export it again.")
    return maximums.pop()


def _parse_timing(status: str, submitted_at: str) -> SubmissionTiming:
    """Parse lateness and any extension from the worksheet's `status` cell. Only English is supported."""
    extension_match = re.search(r"Extension granted until: (.+?)(?: - |$)", status)
    is_late = bool(re.search(r"\blate\b", status))
    return SubmissionTiming(is_late, submitted_at, extension_match[1] if extension_match else "")


def _normalize_group_name(group: str) -> str:
    return re.sub(r"""[&<>"`|':\\/]""", "", group).replace("_", " ").casefold().strip()


def _is_same_student(directory_name: str, row: GradebookRow) -> bool:
    """Return whether `directory_name` can be the name of the student in `row`.

    A site may append a username, an archiver may corrupt accented letters, and anonymous marking hides names.
    """
    if not row.name or any(cell.startswith(directory_name) and cell.rstrip().endswith(row.id) for cell in row.cells):
        return True
    if set(tokenize_name(row.name)) <= set(tokenize_name(directory_name)):
        return True
    ascii_names = [name.encode("ascii", "ignore").decode() for name in (directory_name, row.name)]
    return make_name_key(ascii_names[0]) == make_name_key(ascii_names[1])
