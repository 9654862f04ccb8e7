"""Load a batch's gradebook export and group list, from the options or from the previous run."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.course.batch.options import BatchOptions
from grader.course.batch.remembered_paths import GRADEBOOK_PATH_KEY, GROUPS_PATH_KEY, load_input_path
from grader.course.model.roster import Roster, StudentRecord
from grader.course.storage.database import DATABASE_NAME, open_store
from grader.errors import UsageError
from grader.lms.gradebook import ExportFile, parse_gradebook, read_export


@dataclass(frozen=True)
class GradebookSources:
    """The LMS exports that a batch uses."""

    gradebook_export: ExportFile | None = None
    groups_export: ExportFile | None = None
    paths: tuple[Path, ...] = ()  # the exports' files, which must not be graded as submissions
    # The previous run's roster, if `gradebook_export` is remembered from that run and not named by --gradebook.
    previous_roster: Roster | None = None


def load_gradebook_sources(options: BatchOptions) -> GradebookSources:
    """Return the exports that `options` names, with the previous run's in place of any that it omits."""
    previous = GradebookSources() if options.no_gradebook else _load_previous_sources(options)
    export, groups, encoding = previous.gradebook_export, previous.groups_export, options.csv_options.encoding
    if options.gradebook_path:
        export = read_export(
            options.gradebook_path, options.column, [options.exercise.id, options.exercise.settings.title], encoding
        )
    elif export and options.column:
        export = replace(export, column=options.column)
    if options.groups_path and not export:
        raise UsageError("--groups needs --gradebook too, which has the members' names.")
    if options.groups_path:
        groups = read_export(options.groups_path, None, [], encoding)
    paths = (*previous.paths, *filter(None, (options.gradebook_path, options.groups_path)))
    return GradebookSources(export, groups, paths, None if options.gradebook_path else previous.previous_roster)


def flag_outdated_times(roster: Roster, previous_roster: Roster | None) -> None:
    """Set `is_time_outdated` on each record whose submission is newer than the remembered export with its time."""
    if not (roster.gradebook_export and previous_roster and previous_roster.gradebook_export):
        return
    if roster.gradebook_export.content != previous_roster.gradebook_export.content:
        return
    previous_records = {record.id: record for record in previous_roster.records}
    for record in roster.records:
        previous = previous_records.get(record.id) or StudentRecord(id=record.id)
        has_changed = previous.submission_digest != record.submission_digest or previous.is_time_outdated
        record.is_time_outdated = record.is_timed_by_gradebook and has_changed


def _load_previous_sources(options: BatchOptions) -> GradebookSources:
    """Reread the previous run's exports, which may have been replaced. Use the stored copy of a missing file."""
    if not (options.output_directory / DATABASE_NAME).is_file():
        return GradebookSources()
    with open_store(options.output_directory) as store:
        roster = store.load_roster()
        gradebook_path = load_input_path(store, GRADEBOOK_PATH_KEY)
        groups_path = load_input_path(store, GROUPS_PATH_KEY)
    if not (roster and roster.gradebook_export and roster.exercise_id == options.exercise.id):
        return GradebookSources()
    export, groups, encoding = roster.gradebook_export, roster.groups_export, options.csv_options.encoding
    if gradebook_path and not options.gradebook_path:
        export = _reload_gradebook(export, gradebook_path, encoding)
    if groups and groups_path and not options.groups_path:
        groups = read_export(groups_path, None, [], encoding or groups.code_page)
    return GradebookSources(export, groups, tuple(filter(None, (gradebook_path, groups_path))), roster)


def _reload_gradebook(stored_export: ExportFile, path: Path, encoding: str | None) -> ExportFile:
    """Return the export at `path`, with the grade column of `stored_export`.

    Raise UsageError if it lists a different class.
    """
    current_export = read_export(path, stored_export.column, stored_export.hints, encoding or stored_export.code_page)
    if current_export.content == stored_export.content:
        return stored_export
    stored_gradebook = parse_gradebook(stored_export)
    current_export = replace(current_export, column=stored_gradebook.table.header[stored_gradebook.column.index])
    stored_students = {(row.id, row.name) for row in stored_gradebook.rows}
    shared_students = stored_students & {(row.id, row.name) for row in parse_gradebook(current_export).rows}
    if 2 * len(shared_students) < len(stored_students):
        raise UsageError(
            f"{path} was the gradebook of the last run, but now has only {len(shared_students)} of its "
            f"{len(stored_students)} students. Pass this assignment's export as --gradebook, or pass --no-gradebook."
        )
    return current_export
