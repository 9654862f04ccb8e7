"""Parse a marks CSV, which a spreadsheet may have reformatted, into one row per student and question or setting."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marks_csv.row_version import (
    RowVersion,
    compute_row_signature,
    compute_text_digest,
    parse_row_version,
)
from grader.course.model.event_log import EventKey
from grader.course.model.rubric import Mark, parse_points
from grader.course.model.student_settings import (
    SETTING_LABELS,
    get_row_label,
    normalize_setting_value,
    parse_setting_label,
)
from grader.errors import UsageError
from grader.lms.csv_io import CsvTable, parse_cell_number, read_csv_table, unescape_excel_cell
from grader.lms.name_matching import sort_name_letters, tokenize_name
from grader.report.text import replace_control_characters
from grader.result import replace_surrogates

MARKS_CSV_NAME = "marks.csv"
MARKS_CSV_COLUMNS = ["student_id", "name", "question", "answer", "max_points", "points", "comment", "flag", "version"]
_REQUIRED_COLUMNS = {"student_id", "question", "points"}
# A student id that a spreadsheet has reformatted as a number or a date.
_MANGLED_ID_PATTERN = re.compile(r"[\d.,]+E\+\d+|\d+[-./]\w+([-./]\d+)?")
_NON_BMP_PATTERN = re.compile(r"[\U00010000-\U0010ffff]")


@dataclass(frozen=True)
class MarksRow:
    """One parsed row. The value of a setting is in `mark.comment`."""

    event_key: EventKey
    mark: Mark
    notes: dict[str, str]  # the cells of user-added columns, by column name
    version: RowVersion
    author: str
    line_number: int

    @property
    def signature(self) -> str:
        return compute_row_signature(get_row_label(self.event_key), self.mark, self.notes)

    @property
    def is_unmodified(self) -> bool:
        return self.signature == self.version.signature

    @property
    def is_blank(self) -> bool:
        return self.mark == Mark() and not self.notes


def is_generated_marks_csv(path: Path) -> bool:
    """Return whether `path` has the columns that a batch writes, regardless of later edits to its rows."""
    try:
        read_csv_table(path, lambda header: set(header) >= {*_REQUIRED_COLUMNS, "flag", "version"}, MARKS_CSV_NAME)
    except UsageError:
        return False
    return True


def read_marks_rows(
    path: Path, assignment: AssignmentState, encoding: str | None, previous_student_ids: Iterable[str]
) -> list[MarksRow]:
    """Return one row per event key. Raise UsageError, with the line number, if any row is invalid.

    `encoding` is the codec of a file that is not in Unicode. `previous_student_ids` are accepted as well as the
    roster's.
    """
    description = f"{MARKS_CSV_NAME}, with {', '.join(sorted(_REQUIRED_COLUMNS))}"
    table = read_csv_table(path, lambda header: set(header) >= _REQUIRED_COLUMNS, description, encoding)
    parser = _RowParser(table, assignment, previous_student_ids)
    rows: dict[EventKey, MarksRow] = {}
    for line_number, cells in table.rows:
        try:
            row = parser.parse_row(line_number, cells)
            if row:
                rows[row.event_key] = _choose_edited_row(rows.get(row.event_key), row)
        except UsageError as error:
            raise UsageError(f"{path}, line {line_number}: {error} Nothing in the file has been applied.") from error
    return list(rows.values())


def _choose_edited_row(first: MarksRow | None, second: MarksRow) -> MarksRow:
    """Return whichever of two rows with the same key was edited. Raise UsageError if they have different edits."""
    if not first or first.is_unmodified or (first.is_blank and not first.version.signature):
        return second
    if (
        second.is_unmodified
        or second.signature == first.signature
        or (second.is_blank and not second.version.signature)
    ):
        return first
    noun, label = "mark" if first.event_key.kind == "mark" else "value", get_row_label(first.event_key)
    raise UsageError(
        f"{first.event_key.student_id} already has another {noun} for {label}, on line {first.line_number}."
    )


class _RowParser:
    def __init__(self, table: CsvTable, assignment: AssignmentState, previous_student_ids: Iterable[str]) -> None:
        self._table, self._assignment = table, assignment
        self._columns = [
            name.strip().casefold() if name.strip().casefold() in MARKS_CSV_COLUMNS else name for name in table.header
        ]
        student_ids = {*previous_student_ids, *assignment.event_log.student_ids, *assignment.records}
        self._student_ids = (
            {_normalize_student_id(student_id): student_id for student_id in student_ids}
            | {compute_text_digest(student_id): student_id for student_id in student_ids}
            | {student_id: student_id for student_id in student_ids}
        )
        marked_questions = {event.key.question for event in assignment.event_log.events if event.key.kind == "mark"}
        self._question_names = {name.casefold(): name for name in (*marked_questions, *assignment.questions)}
        self._records_by_name = {
            tuple(sort_name_letters(record.name)): record for record in assignment.roster.records if record.name
        }

    def parse_row(self, line_number: int, cells: list[str]) -> MarksRow | None:
        """Return the parsed row, or None if it has an unknown student or question and no points or comment."""
        row = dict.fromkeys(MARKS_CSV_COLUMNS, "")
        row.update(zip(self._columns, map(unescape_excel_cell, cells), strict=False))
        row_version = parse_row_version(row["version"], row["flag"])
        student_id = self._resolve_student_id(row["student_id"], row_version.student_digest)
        question = self._question_names.get(row["question"].casefold())
        event_key = (
            EventKey("mark", student_id or "", question)
            if question
            else parse_setting_label(student_id or "", row["question"])
        )
        if not (student_id and event_key):
            if not (row["points"] or row["comment"]):
                return None
            if not student_id:
                raise UsageError(f"there is no student with the id {row['student_id']!r}.")
            labels = [
                *self._assignment.questions,
                *(label for kind, label in SETTING_LABELS.items() if kind != "dismissed"),
            ]
            raise UsageError(f"{row['question']!r} is not a question. Use one of: {', '.join(labels)}.")
        if row_version.student_digest and row_version.student_digest != compute_text_digest(student_id):
            row_version = RowVersion()  # The row was copied from another student's, so its version does not apply.
        notes = {name: cell for name, cell in row.items() if cell and name not in MARKS_CSV_COLUMNS}
        if event_key.kind != "mark" and row["points"]:
            raise UsageError(
                f"{get_row_label(event_key)} takes no points, but has {row['points']!r}. Its value goes in comment."
            )
        comment = normalize_setting_value(event_key.kind, row["comment"].replace("\r\n", "\n"))
        mark = Mark(parse_cell_number(row["points"]), comment)
        if compute_row_signature(get_row_label(event_key), mark, notes) != row_version.signature:
            mark, notes = self._restore_texts(event_key, mark, notes)
        markers = (cell for name, cell in notes.items() if name.strip().casefold() == "marker")
        author = replace_surrogates(next(markers, self._table.path.name))
        marks_row = MarksRow(event_key, mark, notes, row_version, author, line_number)
        if not marks_row.is_unmodified or (row["points"] and mark.points is None):
            parse_points(row["points"], self._assignment.questions.get(event_key.question))
            self._validate_student_name(row["name"], student_id, is_id_verified=bool(row_version.student_digest))
        return marks_row

    def _resolve_student_id(self, cell: str, student_digest: str) -> str | None:
        """Return the id that `cell` stands for, undoing a spreadsheet's reformatting, or None if it is unknown.

        `student_digest` is the digest of the id that the row was written with.
        """
        if student_digest == compute_text_digest(cell):
            return cell
        original_id = self._student_ids.get(student_digest)
        is_mangled = _MANGLED_ID_PATTERN.fullmatch(cell) or not cell.isascii() or "?" in cell
        if original_id and (
            _normalize_student_id(original_id) == _normalize_student_id(cell)
            or (is_mangled and cell not in self._student_ids)
        ):
            return original_id
        return self._student_ids.get(cell) or self._student_ids.get(_normalize_student_id(cell))

    def _validate_student_name(self, name: str, student_id: str, is_id_verified: bool) -> None:
        """Raise UsageError if `name` suggests that the row is meant for a student other than `student_id`."""
        record = self._assignment.records.get(student_id)
        if not (name and record and record.name) or sort_name_letters(name) == sort_name_letters(record.name):
            return
        is_legible = "?" not in name and (name.isascii() or not self._table.has_legacy_encoding)
        expected_name = "".join(tokenize_name(record.name))
        is_different_name = (
            is_legible and not is_id_verified and not all(word in expected_name for word in tokenize_name(name)[-1:])
        )
        if is_different_name or tuple(sort_name_letters(name)) in self._records_by_name:
            raise UsageError(f"the id {student_id} is {record.name}'s, but the name is {name!r}. Correct one of them.")

    def _restore_texts(self, event_key: EventKey, mark: Mark, notes: dict[str, str]) -> tuple[Mark, dict[str, str]]:
        """Return `mark` and `notes` with any characters that a spreadsheet lost restored from the event log."""
        events = self._assignment.event_log.get_events(event_key)[::-1]
        comment = self._restore_text(mark.comment, [self._assignment.compute_mark(event).comment for event in events])
        restored_notes = {}
        for heading, cell in notes.items():
            name = self._restore_text(heading, [name for event in events for name in event.notes])
            restored_notes[name] = self._restore_text(cell, [event.notes.get(name, "") for event in events])
        return Mark(mark.points, comment), restored_notes

    def _restore_text(self, cell: str, stored_texts: list[str]) -> str:
        """Return the first of `stored_texts` that `cell` is a copy of, or else `cell`, which is then new text.

        Raise UsageError if new text may have been decoded wrongly.
        """
        for stored_text in stored_texts:
            # The writer replaces control characters.
            if cell == stored_text or _is_lossy_copy(cell, replace_control_characters(stored_text)):
                return stored_text
        if "\N{REPLACEMENT CHARACTER}" in cell or (self._table.has_legacy_encoding and not cell.isascii()):
            raise UsageError(
                f"cannot decode {cell[:40]!r}. Save the file as CSV UTF-8, "
                "or name its encoding with --encoding, such as --encoding cp1252."
            )
        return cell


def _is_lossy_copy(cell: str, original: str) -> bool:
    """Return whether `cell` equals `original`, except for any non-ASCII characters that have become "?".

    A spreadsheet writes "?" for a character that its encoding lacks, or "??" for one outside the BMP, such as an emoji.
    """
    return any(
        len(cell) == len(candidate)
        and all(new == old or (new == "?" and not old.isascii()) for new, old in zip(cell, candidate, strict=True))
        for candidate in (original, _NON_BMP_PATTERN.sub("??", original))
    )


def _normalize_student_id(student_id: str) -> str:
    return student_id.casefold().lstrip("0")
