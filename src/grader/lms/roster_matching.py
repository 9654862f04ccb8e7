"""Match the students in a download to the rows of a gradebook, where the match is unambiguous."""

from collections import Counter
from dataclasses import dataclass

from grader.errors import UsageError
from grader.lms.base import GradebookIndex, GradebookRow, Upload
from grader.lms.download_parser import Download
from grader.lms.gradebook import Gradebook
from grader.lms.identifiers import RESAVE_ADVICE, has_lost_zeros, is_rounded_id


@dataclass(frozen=True)
class RosterMatch:
    """A student who has an upload, a gradebook row, or both."""

    id: str
    name: str
    upload: Upload | None
    row: GradebookRow | None
    problem: str = ""


def match_roster(download: Download, gradebook: Gradebook | None) -> list[RosterMatch]:
    """Return a match for every upload in `download`, then one for every unmatched row of `gradebook`.

    A group's upload has one match per member. Raise UsageError if damaged ids in `gradebook` prevent matching.
    """
    if not gradebook:
        return [RosterMatch(upload.id, upload.name, upload, None) for upload in download.uploads]
    index = GradebookIndex(download.lms, gradebook.lms, gradebook.rows)
    candidates = [(upload, *download.lms.match_rows(upload, index)) for upload in download.uploads]
    match_counts = Counter(row.id for _, rows, _ in candidates for row in rows)
    rounded_id = next((id for row in gradebook.rows for id in row.other_ids if is_rounded_id(id)), None)
    unmatched_uploads = [upload for upload, rows, _ in candidates if not rows]
    if rounded_id and unmatched_uploads and not index.is_same_lms:
        raise UsageError(
            f"{gradebook.table.path} has no row for {unmatched_uploads[0].id}, and has ids that were saved as numbers "
            f"and have lost digits, such as {rounded_id}. {RESAVE_ADVICE}"
        )
    matches = []
    for upload, rows, is_group in candidates:
        if rows and (is_group or len(rows) == 1) and all(match_counts[row.id] == 1 for row in rows):
            for row in rows:
                warning = row.warning or _check_leading_zeros(upload, row, gradebook, index.is_same_lms)
                student_id = row.id if is_group else upload.id
                matches.append(RosterMatch(student_id, row.name or upload.name, upload, row, warning))
        else:
            ids = ", ".join(row.id for row in rows)
            problem = (
                f"Cannot be matched to one gradebook row for certain ({ids})." if rows else "Not in the gradebook."
            )
            matches.append(RosterMatch(upload.id, upload.name, upload, None, f"{problem} Enter this grade yourself."))
    matched_pairs = [(match.upload, match.row) for match in matches if match.upload and match.row]
    matched_row_ids = {row.id for _, row in matched_pairs}
    used_ids = {match.id for match in matches}
    missing_reason = download.lms.explain_missing_submissions(matched_pairs)
    for row in gradebook.rows:
        if row.id not in matched_row_ids:
            problem = "Some unmatched work may be theirs." if match_counts[row.id] else missing_reason
            student_id = f"{row.id} (gradebook)" if row.id in used_ids else row.id
            matches.append(RosterMatch(student_id, row.name, None, row, problem))
    return matches


def _check_leading_zeros(upload: Upload, row: GradebookRow, gradebook: Gradebook, is_same_lms: bool) -> str:
    """Return a warning if `row.id` is `upload.id` without its leading zeros, and otherwise "".

    Raise UsageError instead if `is_same_lms`, since the download then has the id exactly as the LMS does.
    """
    is_verbatim = row.id in map(str.strip, row.cells)  # Brightspace's "#" prefix protects an id's zeros
    if gradebook.lms.has_internal_ids or not is_verbatim or not has_lost_zeros(row.id, upload.id):
        return ""
    message = (
        f"{gradebook.table.path} has the id {row.id} where the download has {upload.id}. If a spreadsheet or pandas "
        f"dropped its leading zeros, the LMS will not match the upload. {RESAVE_ADVICE}"
    )
    if is_same_lms:
        raise UsageError(message)
    return message
