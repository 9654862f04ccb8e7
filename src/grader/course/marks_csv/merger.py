"""Decide what each row of a marks CSV adds to the event log: nothing, a new value, or a conflicting value.

The file may be current, left open across runs, an old copy, or one of several markers' copies. Where those cases cannot
be distinguished, the row becomes a conflict for the instructor to resolve.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marks_csv.reader import MarksRow
from grader.course.marks_csv.row_version import compute_row_signature
from grader.course.marks_csv.setting_merger import build_setting_event
from grader.course.model.event_log import AnswerVersion, Event, EventKey, generate_id
from grader.course.model.student_settings import get_row_label
from grader.course.storage.database import ImportedRow

EXTERNAL_SOURCE_PREFIX = "--marks "  # followed by the path; each such file is assumed to have a single copy


@dataclass
class MergeResult:
    """The events and the import records to store for a set of rows."""

    events: list[Event] = field(default_factory=list)
    imported_rows: list[ImportedRow] = field(default_factory=list)
    missing_count: int = 0  # rows that are blank in this copy, but were marked in another


class RowMerger:
    """Merges the rows of one marks CSV. `external_source` identifies a --marks file, and is "" for marks.csv."""

    def __init__(
        self,
        assignment: AssignmentState,
        imported_rows: list[ImportedRow],
        get_published_version: Callable[[EventKey], AnswerVersion],
        external_source: str,
    ) -> None:
        self._assignment = assignment
        self._event_log = assignment.event_log
        self._get_published_version = get_published_version
        self._external_source = external_source
        # By student id and row label.
        self._imported_rows: defaultdict[tuple[str, str], list[ImportedRow]] = defaultdict(list)
        for row in imported_rows:
            if external_source == (row.copy_id if row.copy_id.startswith(EXTERNAL_SOURCE_PREFIX) else ""):
                self._imported_rows[row.student_id, row.row_label].append(row)

    def merge_rows(self, rows: list[MarksRow]) -> MergeResult:
        """Return the events that `rows` add, skipping each row that is unchanged since its last import."""
        merge_result = MergeResult()
        copy_id = self._external_source or self._identify_copy(rows)
        for row in rows:
            previous_imports = self._find_previous_imports(row)
            last_import = previous_imports[-1] if previous_imports else None
            if last_import and last_import.version == row.version.text and last_import.signature == row.signature:
                continue
            if not last_import and not self._has_new_content(row):
                continue
            if last_import and row.is_unmodified and row.is_blank and last_import.copy_id != copy_id:
                merge_result.missing_count += 1
                continue
            label = get_row_label(row.event_key)
            merge_result.imported_rows.append(
                ImportedRow(row.event_key.student_id, label, row.version.text, row.signature, copy_id)
            )
            merge_row = self._merge_mark if row.event_key.kind == "mark" else self._merge_setting
            if event := merge_row(row, previous_imports):
                merge_result.events.append(event)
        return merge_result

    def _find_previous_imports(self, row: MarksRow) -> list[ImportedRow]:
        """Return the earlier imports of `row`, from any copy of the file, oldest first."""
        imported_rows = self._imported_rows.get((row.event_key.student_id, get_row_label(row.event_key)), [])
        if self._external_source:
            return imported_rows
        return [imported_row for imported_row in imported_rows if imported_row.version == row.version.text]

    def _identify_copy(self, rows: list[MarksRow]) -> str:
        """Return the id of an earlier copy with at least half of its edits still in `rows`, or else a new id."""
        edit_counts: Counter[str] = Counter()
        retained_counts: Counter[str] = Counter()
        for row in rows:
            last_imports = {imported_row.copy_id: imported_row for imported_row in self._find_previous_imports(row)}
            for copy_id, last_import in last_imports.items():
                edit_counts[copy_id] += 1
                retained_counts[copy_id] += int(last_import.signature == row.signature)
        for copy_id, count in retained_counts.most_common():
            if count and 2 * count >= edit_counts[copy_id]:
                return copy_id
        if edit_counts.total() == 1 and all(row.is_unmodified for row in rows):
            # This may be the same copy, with its only edit reverted.
            return next(iter(edit_counts))
        return generate_id()

    def _has_new_content(self, row: MarksRow) -> bool:
        """Return whether `row`, which has not been imported before, has anything that the event log lacks.

        An unmodified row does if it was written from another store, or from one that has been lost.
        """
        if not row.is_unmodified:
            return bool(row.version.signature) or not row.is_blank or bool(self._event_log.get_events(row.event_key))
        events = self._event_log.get_events(row.event_key)
        if row.is_blank:
            return False
        if not row.version.event_id:
            return all(event.is_corrupt for event in events)
        return all(event.event_id != row.version.event_id for event in events)

    def _merge_mark(self, row: MarksRow, previous_imports: list[ImportedRow]) -> Event | None:
        """Return the event that changes, confirms, annotates or conflicts with the current mark, or None."""
        current_event = self._event_log.get_current(row.event_key)
        has_conflicts = bool(self._event_log.get_conflicts(row.event_key))
        answer_version = (
            row.version.marked_version
            if row.is_unmodified
            else row.version.displayed_version or self._get_published_version(row.event_key)
        )
        event = Event(
            key=row.event_key,
            points=row.mark.points,
            text=row.mark.comment,
            notes=row.notes,
            answer_version=answer_version,
            author=row.author,
            source=self._external_source or "sheet",
        )
        has_seen_current = self._has_seen_current_event(row, current_event, has_conflicts)
        current_mark = self._assignment.compute_mark(current_event)
        if row.mark != current_mark or current_event.is_corrupt:
            may_replace = has_seen_current or (
                not has_conflicts and self._is_same_author(row, event.source, current_event, previous_imports)
            )
            is_stale_comment = event.text == current_mark.comment and not self._matches_current_answer(current_event)
            if is_stale_comment and self._matches_current_answer(event) and not row.is_unmodified:
                event = replace(event, text="")
            return replace(event, is_conflicting=not may_replace)
        confirming_event = replace(
            event,
            points=current_event.points,
            text=current_event.text,
            items=current_event.items,
            accepted_points=current_event.accepted_points,
        )
        if row.version.is_confirmation and has_seen_current:
            return self._assignment.get_rubric(row.event_key.question).accept_excess(confirming_event)
        is_version_cleared = bool(self._external_source and previous_imports and previous_imports[-1].version)
        if (
            not has_conflicts
            and (row.version.text or is_version_cleared)
            and self._matches_current_answer(event)
            and not self._matches_current_answer(current_event)
        ):
            return confirming_event
        notes = row.notes if has_seen_current else current_event.notes | row.notes
        if notes != current_event.notes:
            return replace(
                confirming_event,
                notes=notes,
                answer_version=current_event.answer_version,
                is_conflicting=has_conflicts and not has_seen_current,
            )
        return None

    def _merge_setting(self, row: MarksRow, previous_imports: list[ImportedRow]) -> Event | None:
        current_event = self._event_log.get_current(row.event_key)
        conflicts = self._event_log.get_conflicts(row.event_key)
        source = self._external_source or "sheet"
        row_digest = (row.version.displayed_version or AnswerVersion()).submission_digest
        submission_digest = row_digest or self._get_published_version(row.event_key).submission_digest
        if self._external_source:  # A --marks file is authoritative, so it resolves a conflict among its own events.
            is_same_source = all(event.source == source for event in (current_event, *conflicts) if event.event_id)
        else:
            is_same_source = not conflicts and self._is_same_author(row, source, current_event, previous_imports)
        may_replace = is_same_source or self._has_seen_current_event(row, current_event, bool(conflicts))
        return build_setting_event(self._assignment, row, submission_digest, source, may_replace)

    def _has_seen_current_event(self, row: MarksRow, current_event: Event, has_conflicts: bool) -> bool:
        """Return whether `row` was written with the current value, so that an edit to it is no conflict."""
        if row.version.event_id == self._event_log.get_latest_id(row.event_key):
            return True
        if has_conflicts:
            return False
        if not current_event.event_id or current_event.is_corrupt:
            return True
        return row.version.signature == compute_row_signature(
            get_row_label(row.event_key), self._assignment.compute_mark(current_event), current_event.notes
        )

    def _is_same_author(
        self, row: MarksRow, source: str, current_event: Event, previous_imports: list[ImportedRow]
    ) -> bool:
        """Return whether `row` comes from the author of `current_event`, and may therefore replace it.

        A --marks file always replaces its own events. In marks.csv, only a typed or generated row (one with no version)
        does, and only if the same content has not been imported before.
        """
        if current_event.source != source:
            return False
        if self._external_source:
            return True
        is_unversioned = not row.version.signature and not row.version.event_id
        return (
            is_unversioned
            and current_event.author == row.author
            and all(imported_row.signature != row.signature for imported_row in previous_imports)
        )

    def _matches_current_answer(self, event: Event) -> bool:
        record, question = self._assignment.records.get(event.key.student_id), event.key.question
        return bool(
            record
            and question in self._assignment.questions
            and self._assignment.matches_current_answer(event.answer_version, record, question)
        )
