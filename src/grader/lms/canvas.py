"""Canvas's bulk download, gradebook and feedback ZIP formats. The API client is in canvas_api.py."""

import json
import re
from collections.abc import Collection
from dataclasses import replace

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
from grader.lms.identifiers import RESAVE_ADVICE
from grader.lms.name_matching import sort_name_letters
from grader.report import text
from grader.result import Listing, Result
from grader.submission.archives import FileEntry

_FILE_REGEX = r"(?:\d+_(?P<file>.+)|(?P<entry>text|link)\.html)"
_ENTRY_PATTERN = re.compile(r"(?P<name>.*?)_(?P<late>LATE_|late_)?(?P<id>\d+)_" + _FILE_REGEX)
_ANONYMOUS_ENTRY_PATTERN = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[^\W_]+)_" + _FILE_REGEX)
_DUPLICATE_SUFFIX_PATTERN = re.compile(r"-([1-7]|[0-9a-f]{8}-[0-9a-f-]{27})(?=\.\w+$)")
_TOTAL_COLUMN_PATTERN = re.compile(r"(Current|Final) (Score|Points|Grade)")


class Canvas(Lms):
    """Entries are named `NAME_USERID_ATTACHMENTID_FILE`, with `LATE_` before the user id of a late submission."""

    name = "canvas"
    has_internal_ids = reports_lateness = accepts_feedback_zip = True
    dialect = CsvDialect(delimiters=",;")

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        candidates_by_path = {path: candidates for path in entries if (candidates := parse_canvas_entry_name(path))}

        def measure_id_lengths(path: str, candidate: ParsedEntry) -> tuple[int, int]:
            return len(candidate.id), len(extract_attachment_id(path[len(candidate.name) :], candidate.id))

        typical_lengths = {
            measure_id_lengths(path, candidates[0])
            for path, candidates in candidates_by_path.items()
            if len(candidates) == 1
        }

        def rank_candidate(path: str, candidate: ParsedEntry) -> tuple[bool, int]:
            """Return a sort key, best first. In one course, ids of one kind have similar lengths.

            A number in a group's name is usually much shorter than a user id.
            """
            user_id_length, attachment_id_length = measure_id_lengths(path, candidate)
            distances = [
                abs(user_id_length - lengths[0]) + abs(attachment_id_length - lengths[1]) for lengths in typical_lengths
            ]
            is_confirmed = candidate.id in roster_ids or candidate.timing.late
            fallback_distance = 3 * (user_id_length < 3) + candidate.name.count("_")
            return not is_confirmed, min(distances, default=fallback_distance)

        parsed_entries = {}
        for path, candidates in candidates_by_path.items():
            best, *alternatives = sorted(candidates, key=lambda candidate: rank_candidate(path, candidate))
            if alternatives and rank_candidate(path, alternatives[0]) == rank_candidate(path, best):
                ambiguity = f"{path} could be {best.id}'s or {alternatives[0].id}'s. Pass --gradebook to settle it."
                best = replace(best, ambiguity=ambiguity)
            parsed_entries[path] = [best]
        return parsed_entries

    def is_plausible_download(self, parsed_entries: ParsedEntries) -> bool:
        """Reject ids that look like dates or a lab's number, which students also put in their own file names."""
        id_name_pairs = {(parsed.id, parsed.name) for owners in parsed_entries.values() for parsed in owners}
        ids = set(dict(id_name_pairs))
        is_single_short_id = len(parsed_entries) > 1 and len(ids) == 1 and len(min(ids)) < 3
        are_dates = all(re.fullmatch(r"20\d\d[01]\d[0-3]\d", id) for id in ids)
        return len(id_name_pairs) == len(ids) and not is_single_short_id and not are_dates

    def finalize_upload(self, upload: Upload) -> None:
        """Set the feedback keys, and restore names for `import`: Canvas renames helper.py to helper-1.py."""
        for file, entry in list(upload.files.items()):
            if ".ipynb" not in file:
                upload.files.setdefault(_DUPLICATE_SUFFIX_PATTERN.sub("", file), entry)
        upload.feedback_keys = {file: entry.path.rpartition("/")[2] for file, entry in upload.files.items()}

    def matches_header(self, header: list[str]) -> bool:
        return "id" in header and "section" in header and ("student" in header or "lastname" in header)

    def read_gradebook(self, table: CsvTable) -> GradebookContents:
        id_index, section_index = table.find_column("ID") or 0, table.find_column("Section") or 0
        name_indexes = [table.find_column(name) for name in ("Student", "LastName", "FirstName")]
        other_id_indexes = [table.find_column(name) for name in ("SIS User ID", "SIS Login ID", "Integration ID")]
        table = table.restore_ids([id_index], other_id_indexes)
        for line_number, row in table.rows:
            if row[id_index].strip() and not row[id_index].strip().isdecimal():
                raise UsageError(
                    f"{table.path}, line {line_number}: the ID {row[id_index]!r} is not an integer. {RESAVE_ADVICE}"
                )
        metadata_rows = [row for _, row in table.rows if not row[id_index].strip()]
        points_possible_row = next(
            (row for row in metadata_rows if any(parse_cell_number(cell) is not None for cell in row)), None
        )
        columns = []
        for index, title in enumerate(table.header):
            if match := re.fullmatch(r"(.*?) *\(\d+\)", title.strip()):
                max_points = parse_cell_number(points_possible_row[index]) if points_possible_row else None
                columns.append(GradebookColumn(index, match[1], max_points, _find_column_problem(table, index)))
        rows = []
        for _, row in table.rows:
            id, name = row[id_index].strip(), ", ".join(get_cells(row, *name_indexes))
            # Skip the Points Possible row, which has no id: in the upload it would set the assignment's maximum.
            if id and name != "Student, Test":
                rows.append(GradebookRow(id, name, get_cells(row, *other_id_indexes), row))
        # Canvas rejects an upload whose columns are in any other order.
        import_order = (*name_indexes, id_index, *other_id_indexes, table.find_column("Root Account"), section_index)
        return GradebookContents(rows, columns, [index for index in import_order if index is not None])

    def match_rows(self, upload: Upload, index: GradebookIndex) -> tuple[list[GradebookRow], bool]:
        """Match by id. A group's submission has the group's name and one member's id, and matches all members."""
        rows, _ = super().match_rows(upload, index)
        members = index.by_group.get(_normalize_group_name(upload.name), [])
        if len(rows) == 1 and rows[0] in members:
            return members, True
        return rows, False

    def get_group_keys(self, group: str) -> set[str]:
        return {_normalize_group_name(group)}

    def explain_missing_submissions(self, matches: list[tuple[Upload, GradebookRow]]) -> str:
        mismatch_count = sum(
            sort_name_letters(upload.name) != sort_name_letters(row.name) for upload, row in matches if not row.group
        )
        if 2 * mismatch_count > len(matches):
            return (
                "The download seems to be by group, and names one member of each. Pass --groups to credit the others."
            )
        return ""

    def build_feedback_entry(self, feedback_key: str, result: Result, report_html: bytes) -> tuple[str, bytes] | None:
        """Build feedback of the submitted file's type, since Canvas shows it under that file's name."""
        if feedback_key.lower().endswith(".ipynb"):
            return feedback_key, _build_feedback_notebook(result)
        if feedback_key.lower().endswith((".py", ".txt")):
            summary_comment = re.sub(r"(?m)^", "# ", f"Feedback\n\n{text.format_result_summary(result)}")
            sections = [summary_comment, *map(_format_listing, result.listings)]
            return feedback_key, "\n\n".join(sections).encode()
        return None


def _find_column_problem(table: CsvTable, index: int) -> str:
    """Return why Canvas would not import points into the column at `index`, or ""."""
    if total_match := _TOTAL_COLUMN_PATTERN.search(table.header[index]):
        return f"Canvas ignores a name with {total_match[0]!r}, as if it were a total. Rename it, and export again."
    if any(row[index].strip().casefold() in ("complete", "incomplete") for _, row in table.rows):
        return "It is graded complete/incomplete, and takes no points. Display its grade as points, and export again."
    return ""


def _normalize_group_name(group: str) -> str:
    return re.sub(r"\W", "", group.lower())


def parse_canvas_entry_name(path: str) -> list[ParsedEntry]:
    """Return every possible parse of `path`, shortest name first. A name such as team_7 allows more than one."""
    candidates, start = [], 0
    while match := _ANONYMOUS_ENTRY_PATTERN.fullmatch(path[start:]) or _ENTRY_PATTERN.fullmatch(path, start):
        name = path[:start] + match["name"]
        if "/" in name or (start and match["name"]):
            break
        file = match["file"] or f"{match['entry']}.html"
        candidates.append(ParsedEntry(match["id"], name, file, timing=SubmissionTiming(late=bool(match["late"]))))
        if match.re is _ANONYMOUS_ENTRY_PATTERN or match["late"]:
            break
        start = match.end("id")
    return candidates


def extract_attachment_id(entry_name: str, user_id: str) -> str:
    """Return the attachment id that follows `user_id` in `entry_name`, or "" for a text or link entry."""
    match = re.search(rf"_{re.escape(user_id)}_(\d+)_", entry_name)
    return match[1] if match else ""


def _format_listing(listing: Listing) -> str:
    return f"# {text.to_single_line(listing.file)}\n{listing.source}" if listing.file else listing.source


def _build_feedback_notebook(result: Result) -> bytes:
    # Indentation makes a Markdown code block, in which nothing is interpreted as markup.
    indented_summary = re.sub(r"(?m)^", "    ", text.format_result_summary(result))
    cells: list[dict[str, object]] = [
        {"cell_type": "markdown", "metadata": {}, "source": f"# Feedback\n\n{indented_summary}"}
    ]
    cells += [
        {
            "cell_type": "code",
            "metadata": {},
            "source": _format_listing(listing),
            "outputs": [],
            "execution_count": listing.cell,
        }
        for listing in result.listings
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}, indent=1).encode()
