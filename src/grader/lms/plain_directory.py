"""The fallback layout, for submissions that follow no LMS's naming scheme."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from grader.lms.base import Lms, ParsedEntries, ParsedEntry
from grader.submission.archives import FileEntry

_NON_SUBMISSION_SUFFIXES = (".csv", ".xlsx", ".xls", ".md", ".toml", ".yml", ".yaml", ".db")


class PlainDirectory(Lms):
    """Each student has one file or subdirectory, whose name is the student's id."""

    name = "folder"
    has_user_defined_ids = True

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        parsed_entries = {}
        for path in entries:
            top_level_name, _, subpath = path.partition("/")
            if subpath or not top_level_name.lower().endswith(_NON_SUBMISSION_SUFFIXES):
                id = top_level_name if subpath else re.sub(r"(?i)\.(ipynb|py)$", "", PurePosixPath(top_level_name).stem)
                parsed_entries[path] = [ParsedEntry(id, "", subpath or top_level_name)]
        return parsed_entries
