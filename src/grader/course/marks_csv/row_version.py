"""Format and parse a row's `version` cell, which records the row's original content and the answer it is for."""

import hashlib
import re
from dataclasses import dataclass

from grader.course.model.answer_version import UNKNOWN_VERSION
from grader.course.model.event_log import AnswerVersion
from grader.course.model.rubric import Mark

_VERSION_1_PATTERN = re.compile(r"v1-(?P<student>\w{10})-(?P<submission>\w*)-(?P<signature>\w{10})")
# Version 3 has the same cell format, and adds rows for settings.
_VERSION_2_PATTERN = re.compile(
    r"v[23]-(?P<student>\w{10})-(?P<event_id>\w+)-(?P<signature>\w{10})"
    r"-(?P<submission>\w*)-(?P<answer>\w*)(?P<held>-held)?"
)
_FLAG_REFERENCE_PATTERN = re.compile(r"\[(?P<event_id>\w+)-(?P<answer>\w+)\]$")


@dataclass(frozen=True)
class RowVersion:
    """A parsed `version` cell. Every field has its default for a manually typed row."""

    text: str = ""
    student_digest: str = ""  # of the student id
    event_id: str = ""  # of the latest event when the row was written; empty in version 1
    signature: str = ""  # of the mark as it was written
    displayed_version: AnswerVersion | None = None  # the answer that an edit applies to; None for the last published
    marked_version: AnswerVersion = UNKNOWN_VERSION  # the answer that the original mark applied to
    is_confirmation: bool = False  # the version cell of a flagged row has been cleared


def format_version_cell(
    student_id: str, event_id: str, signature: str, displayed_version: AnswerVersion, is_held: bool
) -> str:
    digests = f"{displayed_version.submission_digest}-{displayed_version.answer_digest}"
    cell = f"v3-{compute_text_digest(student_id)}-{event_id}-{signature}-{digests}"
    return f"{cell}-held" if is_held else cell


def format_flag_reference(event_id: str, displayed_version: AnswerVersion) -> str:
    """Return the suffix of a `flag` cell, which makes clearing `version` confirm this answer and no later one."""
    return f"[{event_id}-{displayed_version.answer_digest}]"


def parse_row_version(version_cell: str, flag_cell: str) -> RowVersion:
    """Parse `version_cell`. If it has been cleared, fall back on the reference at the end of `flag_cell`."""
    if match := _VERSION_2_PATTERN.fullmatch(version_cell.lower()):
        displayed_version = AnswerVersion(match["submission"], match["answer"])
        marked_version = UNKNOWN_VERSION if match["held"] else displayed_version
        return RowVersion(
            match[0], match["student"], match["event_id"], match["signature"], displayed_version, marked_version
        )
    if match := _VERSION_1_PATTERN.fullmatch(version_cell.lower()):
        marked_version = AnswerVersion(match["submission"])
        return RowVersion(
            match[0], match["student"], "", match["signature"], None if flag_cell else marked_version, marked_version
        )
    if match := _FLAG_REFERENCE_PATTERN.search(flag_cell.lower()):
        return RowVersion(
            match[0],
            event_id=match["event_id"],
            displayed_version=AnswerVersion("", match["answer"]),
            is_confirmation=True,
        )
    return RowVersion("flagged", is_confirmation=True) if flag_cell else RowVersion()


def compute_row_signature(row_label: str, mark: Mark, notes: dict[str, str]) -> str:
    """Return a digest of a row's editable content. All blank rows have the same signature."""
    if mark == Mark() and not notes:
        return compute_text_digest(repr(None))
    points = None if mark.points is None else float(mark.points)
    return compute_text_digest(repr((row_label, points, mark.comment, sorted(notes.items()))))


def compute_text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
