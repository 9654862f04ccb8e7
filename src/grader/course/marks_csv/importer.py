"""Import the edits in marks CSVs into the event log."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from grader.course.grades.assignment_state import AssignmentState
from grader.course.marks_csv.merger import EXTERNAL_SOURCE_PREFIX, RowMerger
from grader.course.marks_csv.reader import MARKS_CSV_NAME, MarksRow, read_marks_rows
from grader.course.model.answer_version import UNKNOWN_VERSION
from grader.course.model.event_log import AnswerVersion, Event, EventKey, assign_transaction, generate_id
from grader.course.storage.database import Store
from grader.file_io import get_relative_path
from grader.submission.archives import repair_zip_name

_EXTERNAL_PATHS_KEY = "marks files"


@dataclass(frozen=True)
class MarksCsvOptions:
    """The command-line options for reading marks CSVs."""

    encoding: str | None = None  # --encoding: the codec of a file that is not in Unicode
    external_path: Path | None = None  # --marks: a marks CSV outside the output directory


@dataclass
class ImportResult:
    """The outcome of `import_marks`."""

    # The bytes of marks.csv at import. Publishing does not replace a file that has changed since.
    content: bytes | None
    notices: list[str] = field(default_factory=list)


def read_bytes_or_none(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def read_marks_files(
    store: Store, assignment: AssignmentState, csv_options: MarksCsvOptions
) -> list[tuple[Path, list[MarksRow]]]:
    """Return the path and the rows of marks.csv and of every file that has ever been passed as --marks.

    A missing file is skipped, because a CI job passes --marks before anyone has created the file.
    """
    external_paths = {(store.directory / name).resolve() for name in _load_external_names(store)}
    if csv_options.external_path:
        external_paths.add(csv_options.external_path.resolve())
    paths = [path for path in (store.directory / MARKS_CSV_NAME, *sorted(external_paths)) if path.exists()]
    previous_grades = store.load_published_grades() if paths else {}
    return [(path, read_marks_rows(path, assignment, csv_options.encoding, previous_grades)) for path in paths]


def import_marks(store: Store, assignment: AssignmentState, csv_options: MarksCsvOptions) -> ImportResult:
    """Append the edits in every marks CSV to `store` and `assignment`, in one transaction."""
    import_result = ImportResult(read_bytes_or_none(store.directory / MARKS_CSV_NAME))
    marks_files = read_marks_files(store, assignment, csv_options)
    if csv_options.external_path and not csv_options.external_path.exists():
        import_result.notices.append(f"There is no {csv_options.external_path} yet, so no marks were read from it.")
    with store.begin_transaction():
        assignment.load_new_events(store)
        if csv_options.external_path:
            names = {*_load_external_names(store), get_relative_path(store.directory, csv_options.external_path)}
            store.set_metadata(_EXTERNAL_PATHS_KEY, json.dumps(sorted(names)))
        _append_events(store, assignment, _build_answer_version_updates(assignment))
        for path, rows in marks_files:
            _import_rows(store, assignment, path, rows, import_result)
        _append_events(store, assignment, _build_student_id_repairs(assignment))
        _append_events(store, assignment, _build_answer_version_updates(assignment))
    return import_result


def _load_external_names(store: Store) -> list[str]:
    names: list[str] = json.loads(store.get_metadata(_EXTERNAL_PATHS_KEY) or "[]")
    return names


def _append_events(store: Store, assignment: AssignmentState, events: list[Event]) -> None:
    store.append_events(events)
    assignment.add_events(events)


def _import_rows(
    store: Store, assignment: AssignmentState, path: Path, rows: list[MarksRow], import_result: ImportResult
) -> None:
    """Merge `rows`, which were read from `path`, into the event log."""
    previous_grades, is_external = store.load_published_grades(), path != store.directory / MARKS_CSV_NAME

    def get_published_version(event_key: EventKey) -> AnswerVersion:
        """Return the last published answer version, which is the one that a row with no version refers to."""
        record, previous_grade = assignment.records.get(event_key.student_id), previous_grades.get(event_key.student_id)
        if record and event_key.kind != "mark":
            return AnswerVersion(previous_grade.submission_digest if previous_grade else record.submission_digest)
        if not record or event_key.question not in assignment.questions:
            return AnswerVersion(previous_grade.submission_digest) if previous_grade else UNKNOWN_VERSION
        current_version = assignment.get_answer_version(record, event_key.question)
        result = assignment.get_result(record)
        is_same_file = previous_grade and result and previous_grade.result.file == result.file
        if not previous_grade or (
            previous_grade.submission_digest == record.submission_digest
            and (is_same_file or not previous_grade.result.answers)
        ):
            return current_version
        answer = previous_grade.result.answers.get(assignment.questions[event_key.question].id)
        answer_digest = answer.digest if answer else UNKNOWN_VERSION.answer_digest
        return AnswerVersion(previous_grade.submission_digest, answer_digest)

    external_source = EXTERNAL_SOURCE_PREFIX + get_relative_path(store.directory, path) if is_external else ""
    merger = RowMerger(assignment, store.load_imported_rows(), get_published_version, external_source)
    missing_count = 0
    for is_mark in (False, True):  # Settings first: the selected file determines which answer a mark applies to.
        merge_result = merger.merge_rows([row for row in rows if (row.event_key.kind == "mark") == is_mark])
        _append_events(store, assignment, assign_transaction(merge_result.events))
        store.add_imported_rows(merge_result.imported_rows)
        missing_count += merge_result.missing_count
    if missing_count:
        import_result.notices.append(
            f"{path} is an older copy, or another marker's. {missing_count} marks that it lacks are kept."
        )


def _build_answer_version_updates(assignment: AssignmentState) -> list[Event]:
    """Return events that add the current answer digest to marks that match only by submission digest.

    Such a mark then survives a resubmission that changes other answers.
    """
    updated_events = []
    for student_id in sorted(assignment.event_log.student_ids & assignment.records.keys()):
        record = assignment.records[student_id]
        result = assignment.get_result(record)
        for event_key in assignment.event_log.list_keys("mark", student_id):
            event = assignment.event_log.get_current(event_key)
            if (
                event.is_blank
                or event_key.question not in assignment.questions
                or assignment.event_log.get_conflicts(event_key)
            ):
                continue
            current_version = assignment.get_answer_version(record, event_key.question)
            needs_answer_digest = not event.answer_version.answer_digest or (
                event.answer_version.answer_digest != current_version.answer_digest
                and event.answer_version.submission_digest == current_version.submission_digest
            )
            if (
                needs_answer_digest
                and result
                and result.answers
                and current_version.answer_digest
                and assignment.matches_current_answer(event.answer_version, record, event_key.question)
            ):
                updated_events.append(replace(event, answer_version=current_version, event_id=generate_id()))
    return updated_events


def _build_student_id_repairs(assignment: AssignmentState) -> list[Event]:
    """Return events that move marks from an id that version 1 misdecoded from a ZIP entry to the correct id."""
    repair_events = []
    for student_id in assignment.event_log.student_ids - assignment.records.keys():
        repaired_id = repair_zip_name(student_id)
        if repaired_id not in assignment.records:
            continue
        for event_key in assignment.event_log.list_keys("mark", student_id):
            event = assignment.event_log.get_current(event_key)
            repaired_key = event_key._replace(student_id=repaired_id)
            if not event.is_blank and not assignment.event_log.get_events(repaired_key):
                repair_events += [replace(event, key=repaired_key), Event(key=event_key, author=event.author)]
    return assign_transaction(repair_events)
