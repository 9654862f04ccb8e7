"""The interface and data types for an LMS's file formats. registry.py lists the subclasses of `Lms`."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from grader.lms.csv_io import CsvTable
from grader.lms.name_matching import make_name_key, normalize_student_id
from grader.result import Result
from grader.submission.archives import FileEntry


@dataclass(frozen=True)
class SubmissionTiming:
    """When a submission was made, with times in the LMS's own format.

    The field names are keys in a pull's `.students.json`, so they are a stored format.
    """

    late: bool = False
    handed_in: str = ""  # the submission time
    extension: str = ""  # the student's individual deadline
    lms_penalises: bool = False  # the LMS deducts its own late penalty


@dataclass(frozen=True)
class ParsedEntry:
    """The student, file and attempt that the path of one entry in a download identifies."""

    id: str
    name: str
    file: str | None  # None for a receipt
    attempt: tuple[int, ...] | str = ()  # a sortable timestamp, or the raw text if it could not be parsed
    timing: SubmissionTiming = SubmissionTiming()
    feedback_key: str = ""  # identifies the submission in the feedback ZIP
    other_ids: tuple[str, ...] = ()
    ambiguity: str = ""  # why the entry's owner is uncertain


# Maps an entry's path to one item per owner: several for a group's submission, none for the LMS's index file.
ParsedEntries = dict[str, list[ParsedEntry]]


@dataclass
class Upload:
    """One student's files in a download."""

    id: str
    name: str
    timing: SubmissionTiming = SubmissionTiming()
    other_ids: tuple[str, ...] = ()
    files: dict[str, FileEntry] = field(default_factory=dict)
    feedback_keys: dict[str, str] = field(default_factory=dict)  # by file name
    ambiguity: str = ""  # why the owner or the latest attempt is uncertain, which prevents grading
    # The (name, entry) pairs of earlier attempts, newest first.
    earlier_files: list[tuple[str, FileEntry]] = field(default_factory=list)


@dataclass(frozen=True)
class GradebookColumn:
    """An assignment's column in a gradebook."""

    index: int
    title: str
    max_points: float | None
    problem: str = ""  # why grades cannot be uploaded to this column


@dataclass(frozen=True)
class GradebookRow:
    """One student's row in a gradebook."""

    id: str
    name: str
    other_ids: tuple[str, ...]
    cells: list[str]
    group: str = ""
    timing: SubmissionTiming | None = None
    warning: str = ""  # shown to the instructor if this student has a submission
    is_locked: bool = False


class GradebookContents(NamedTuple):
    """The result of `Lms.read_gradebook`."""

    student_rows: list[GradebookRow]
    assignment_columns: list[GradebookColumn]
    upload_column_indexes: list[int]  # the columns that an upload keeps, in the order that the LMS requires


@dataclass(frozen=True)
class CsvDialect:
    """The CSV format that an LMS accepts for a gradebook upload."""

    delimiters: str = ",\t"
    accepts_decimal_commas: bool = True
    accepts_utf_16: bool = False
    quotes_all: bool = False
    last_column: tuple[str, ...] = ()  # the heading and cell value of a required final column


class GradebookIndex:
    """A gradebook's rows, indexed by the ids, names and groups that a download from `download_lms` can use."""

    def __init__(self, download_lms: "Lms", gradebook_lms: "Lms", rows: list[GradebookRow]) -> None:
        self.is_same_lms = download_lms.name == gradebook_lms.name
        self._by_id: defaultdict[str, list[GradebookRow]] = defaultdict(list)
        self._by_name: defaultdict[str, list[GradebookRow]] = defaultdict(list)
        self.by_group: defaultdict[str, list[GradebookRow]] = defaultdict(list)
        for row in rows:
            ids = (row.id, *row.other_ids)
            if gradebook_lms.has_internal_ids and not download_lms.has_user_defined_ids:
                ids = ids[:1] if self.is_same_lms else ids[1:]
            for id in set(map(normalize_student_id, ids)) - {""}:
                self._by_id[id].append(row)
            self._by_name[make_name_key(row.name)].append(row)
            for group_key in download_lms.get_group_keys(row.group) if row.group else ():
                self.by_group[group_key].append(row)
        self._by_name.pop("", None)
        self.has_names = bool(self._by_name)

    def find_by_id(self, *ids: str) -> list[GradebookRow]:
        """Return the rows that have any of `ids`, without duplicates."""
        return list({row.id: row for id in ids for row in self._by_id.get(normalize_student_id(id), [])}.values())

    def find_by_name(self, name: str) -> list[GradebookRow]:
        return self._by_name.get(make_name_key(name), [])


class Lms:
    """The base class for one LMS's bulk download, gradebook and feedback ZIP formats."""

    name = ""  # the value of --layout
    has_internal_ids = False  # the primary ids are meaningless to any other system
    has_user_defined_ids = False  # the ids may come from any system
    reports_lateness = False
    has_incremental_attempts = False  # an attempt holds only the files uploaded in that attempt
    accepts_feedback_zip = False
    accepts_extra_credit = True
    dialect = CsvDialect()

    # Bulk download

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        """Parse the paths in `entries`, omitting any that do not follow this LMS's naming scheme.

        `roster_ids` holds the gradebook's ids, which resolve paths that can be parsed in more than one way.
        """
        raise NotImplementedError

    def is_plausible_download(self, parsed_entries: ParsedEntries) -> bool:
        """Return False if the paths behind `parsed_entries` probably match this LMS's naming scheme by chance."""
        return True

    def finalize_upload(self, upload: Upload) -> None:
        """Adjust `upload` in place, after all of the student's files have been collected."""

    # Gradebook

    def matches_header(self, header: list[str]) -> bool:
        """Return whether `header`, whose cells are stripped and case-folded, is from this LMS's gradebook."""
        return False

    def read_gradebook(self, table: CsvTable) -> GradebookContents:
        raise NotImplementedError

    def parse_existing_grade(self, cell: str) -> str:
        """Return the grade in `cell`, or "" if `cell` is a placeholder for no grade."""
        return "" if cell == "-" else cell

    # Roster matching and feedback

    def match_rows(self, upload: Upload, index: GradebookIndex) -> tuple[list[GradebookRow], bool]:
        """Return the candidate rows for `upload`, and whether those rows are the members of one group."""
        if index.is_same_lms:
            return index.find_by_id(upload.id), False
        ids = upload.other_ids if self.has_internal_ids else (upload.id, *upload.other_ids)
        return index.find_by_id(*ids) or index.find_by_name(upload.name or upload.id), False

    def get_group_keys(self, group: str) -> set[str]:
        """Return the normalized names that a download may use for the gradebook's `group`."""
        return set()

    def explain_missing_submissions(self, matches: list[tuple[Upload, GradebookRow]]) -> str:
        """Return a note for the rows that have no submission, or "". `matches` holds the rows that have one."""
        return ""

    def build_feedback_entry(self, feedback_key: str, result: Result, report_html: bytes) -> tuple[str, bytes] | None:
        """Return the path and content of an entry in the feedback ZIP, or None for an unsupported file type."""
        raise NotImplementedError
