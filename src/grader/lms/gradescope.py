"""Parse Gradescope's export of submissions."""

import re
from collections import Counter
from collections.abc import Collection

from grader.errors import UsageError
from grader.lms.base import GradebookIndex, GradebookRow, Lms, ParsedEntries, ParsedEntry, SubmissionTiming, Upload
from grader.lms.name_matching import tokenize_name
from grader.submission.archives import FileEntry

_METADATA_NAME = "submission_metadata.yml"


class Gradescope(Lms):
    """Each submission is a directory, whose submitters are listed in submission_metadata.yml."""

    name = "gradescope"

    def parse_entries(self, entries: dict[str, FileEntry], roster_ids: Collection[str]) -> ParsedEntries:
        if _METADATA_NAME not in entries:
            return {}
        submitters = _parse_submitters(entries[_METADATA_NAME].read_content())
        parsed_entries: ParsedEntries = {_METADATA_NAME: []}
        identities = {
            (submitter.get(":sid"), submitter.get(":email") or submitter.get(":name"))
            for group in submitters.values()
            for submitter in group
        }
        # Students type their own ids, so several may share one such as "N/A".
        sid_counts = Counter(sid for sid, _ in identities)
        for path in entries:
            directory, _, file = path.partition("/")
            if directory not in submitters:
                continue
            for submitter in submitters[directory] or [{}]:
                sid, email = submitter.get(":sid", ""), submitter.get(":email", "")
                id = (sid if sid_counts[sid] == 1 else "") or email or directory
                timing = SubmissionTiming(handed_in=submitter.get(":created_at", ""))
                parsed = ParsedEntry(
                    id, submitter.get(":name", ""), file or directory, timing=timing, other_ids=(email,)
                )
                parsed_entries.setdefault(path, []).append(parsed)
        return parsed_entries

    def match_rows(self, upload: Upload, index: GradebookIndex) -> tuple[list[GradebookRow], bool]:
        """Match by id if part of the name also matches, since students type their own ids. Otherwise match by name.

        A match by name is rejected if both sides have an email address, since the row then belongs to a namesake.
        """
        words = set(tokenize_name(upload.name))
        by_id = index.find_by_id(upload.id, *upload.other_ids)
        by_name = index.find_by_name(upload.name or upload.id)
        by_id = [row for row in by_id if not row.name or words & set(tokenize_name(row.name))]
        by_name = [row for row in by_name if "@" not in "".join(row.other_ids) or not any(upload.other_ids)]
        return by_id or by_name, False


def _parse_submitters(metadata: bytes) -> dict[str, list[dict[str, str]]]:
    """Map each submission's directory name to its submitters, each with the submission's `:created_at` added."""
    import yaml

    # Stored results and history can make the file huge, so remove them before parsing.
    trimmed_metadata = re.sub(rb"(?m)^  :(results|history):.*\n(?:(?:   |  -).*\n|\r?\n)*+", b"", metadata)
    try:  # BaseLoader leaves an id such as 0048213 as text
        document = yaml.load(trimmed_metadata, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {
            directory: [
                dict(submitter) | {":created_at": submission.get(":created_at", "")}
                for submitter in submission.get(":submitters") or ()
            ]
            for directory, submission in document.items()
        }
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise UsageError(f"submission_metadata.yml is not in Gradescope's format: {error}") from error
