"""The layout that `pull` writes: files named as in a Canvas download, and a manifest of the LMS's metadata."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import msgspec
from msgspec import Struct

from grader.errors import UsageError
from grader.lms.base import GradebookRow, Lms, ParsedEntries, SubmissionTiming, Upload
from grader.lms.canvas import Canvas, parse_canvas_entry_name
from grader.submission.archives import FileEntry

PULL_MANIFEST_NAME = ".students.json"


class PulledStudent(Struct, frozen=True):
    """One student's entry in the manifest."""

    name: str
    other_ids: tuple[str, ...] = ()
    timing: SubmissionTiming = SubmissionTiming()
    paths: dict[str, str] = {}  # local file name -> path as submitted


class PullManifest(Struct, frozen=True):
    """The content of `.students.json`. `students` is keyed by the LMS's user id."""

    students: dict[str, PulledStudent] = {}
    format: Literal[1] = 1


def parse_pull_manifest(content: bytes) -> PullManifest:
    try:
        return msgspec.json.decode(content, type=PullManifest)
    except msgspec.DecodeError as error:
        raise UsageError(
            f"{PULL_MANIFEST_NAME} is damaged, or from a newer grader. Delete it, and pull again."
        ) from error


class PullLayout(Lms):
    """The base class for the layout of a directory that `pull` wrote."""

    marker_name = ""  # the file that records which assignment the directory was pulled from
    has_internal_ids = reports_lateness = True

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        """Use the first parse of each path, which is correct since `pull` strips underscores from student names."""
        manifest_entry = entries.get(PULL_MANIFEST_NAME)
        students = parse_pull_manifest(manifest_entry.read_content()).students if manifest_entry else {}
        parsed_entries = {}
        for path in entries:
            for parsed in parse_canvas_entry_name(path)[:1]:
                if student := students.get(parsed.id):
                    parsed = replace(parsed, name=student.name, other_ids=student.other_ids, timing=student.timing)
                    parsed = replace(parsed, file=student.paths.get(path, parsed.file))
                parsed_entries[path] = [replace(parsed, feedback_key=path)]
        return parsed_entries

    def explain_missing_submissions(self, matches: list[tuple[Upload, GradebookRow]]) -> str:
        """Return no note, since `pull` gives each member of a group a copy of the submission."""
        return ""


class CanvasPullLayout(PullLayout, Canvas):
    marker_name = ".canvas-pull"


class MoodlePullLayout(PullLayout):
    """Uses Moodle's user ids, which differ from the participant ids in its download and worksheet."""

    name = "moodle pull"
    marker_name = ".moodle-pull"
