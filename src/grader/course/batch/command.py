"""Run one `grader batch`, from reading the download to publishing the outputs."""

import logging
from contextlib import closing

import msgspec

from grader.course.batch import output_directory, scheduler
from grader.course.batch.gradebook_sources import GradebookSources, flag_outdated_times, load_gradebook_sources
from grader.course.batch.options import BatchOptions
from grader.course.batch.remembered_paths import POLICY_PATH_KEY, load_input_path, save_input_paths
from grader.course.batch.roster_loader import load_roster
from grader.course.grades.assignment_state import AssignmentState, load_stored_policy
from grader.course.grades.late_waivers import make_waivers
from grader.course.marks_csv.importer import read_marks_files
from grader.course.marks_csv.reader import MarksRow
from grader.course.model.event_log import AnswerVersion, Event, EventKey, EventLog, assign_transaction
from grader.course.model.late_policy import LatePolicy, read_late_policy
from grader.course.model.roster import NO_SELECTED_FILE, Roster, StudentRecord
from grader.course.publishing.publish import PublishSummary, publish_outputs
from grader.course.storage.database import Store, open_store
from grader.errors import UsageError
from grader.exercise.submission_selection import matches_selected_file
from grader.file_io import get_relative_path
from grader.lms.base import Upload
from grader.report.log import log_errors_to
from grader.submission.archives import extract_archives, read_entries

_logger = logging.getLogger(__name__)


def run_batch(options: BatchOptions, on_progress: scheduler.ProgressCallback) -> PublishSummary:
    """Validate the inputs, grade each submission that has no stored result, and publish the outputs."""
    sources = load_gradebook_sources(options)
    roster, uploads = load_roster(options, sources)
    _validate_selected_files(options, roster, uploads)
    explicit_policy = read_late_policy(options.policy_path) if options.policy_path else None
    output_directory.prepare_directory(options)
    _logger.info("Read %s: layout=%s student_count=%d", options.source, roster.layout, len(roster.records))
    with log_errors_to(options.output_directory), open_store(options.output_directory) as store:
        previous_grades = store.load_published_grades()
        output_directory.claim_directory(options, store, previous_grades)
        scheduler.assign_submission_digests(roster, uploads)
        flag_outdated_times(roster, sources.previous_roster)
        identifying_records = _list_identifying_records(roster, sources)
        output_directory.validate_same_class(options, identifying_records, store, previous_grades)
        event_log = EventLog(store.load_events())
        assignment = AssignmentState(roster, {}, event_log, explicit_policy or _load_previous_policy(options, store))
        _validate_extensions(assignment)
        # Read the marks CSVs now, to report an error in one before the slow grading step.
        csv_rows = [row for _, rows in read_marks_files(store, assignment, options.csv_options) for row in rows]
        with output_directory.lock_output_directory(options.output_directory):
            graded_count = _grade_roster(options, assignment, uploads, csv_rows, store, on_progress)
            _save_batch_state(options, store, assignment)
            summary = publish_outputs(store, options.csv_options)
    summary.graded_count = graded_count
    return summary


def _list_identifying_records(roster: Roster, sources: GradebookSources) -> list[StudentRecord]:
    """Return the records that identify the class, which excludes those found only in a remembered gradebook."""
    return [record for record in roster.records if record.upload_id is not None or not sources.previous_roster]


def _validate_selected_files(options: BatchOptions, roster: Roster, uploads: dict[str, Upload]) -> None:
    """Raise UsageError if --pick names an unknown student or file.

    A selection is remembered, so a mistyped one would leave that student ungraded in every later run.
    """
    upload_ids = {record.id: record.upload_id for record in roster.records}
    for student_id, selected_file in options.selected_files.items():
        if student_id not in upload_ids:
            raise UsageError(f"--pick names the student {student_id!r}, who is not in {options.source}.")
        upload_id = upload_ids[student_id]
        names = list(extract_archives(read_entries(uploads[upload_id].files))) if upload_id is not None else []
        if selected_file and not any(matches_selected_file(name, selected_file) for name in names):
            uploaded_names = ", ".join(sorted(names)[:10]) or "nothing"
            raise UsageError(f"--pick names {selected_file!r}, but {student_id} handed in: {uploaded_names}.")


def _grade_roster(
    options: BatchOptions,
    assignment: AssignmentState,
    uploads: dict[str, Upload],
    csv_rows: list[MarksRow],
    store: Store,
    on_progress: scheduler.ProgressCallback,
) -> int:
    """Grade the class and the solution, and return the number of students who were graded in this run."""
    selected_files = {record.id: assignment.get_setting("pick", record) for record in assignment.roster.records}
    selected_files |= options.selected_files
    candidate_files = {student_id: [name] for student_id, name in selected_files.items()}
    # The marks CSVs are merged after grading, and the files that they select must have results by then.
    for row in csv_rows:
        record = assignment.records.get(row.event_key.student_id)
        row_digest = (row.version.displayed_version or AnswerVersion()).submission_digest
        if row.event_key.kind == "pick" and record and row_digest in ("", record.submission_digest):
            candidate_files[record.id].append(row.mark.comment)
    with closing(scheduler.create_pool(options)) as pool:
        grading_scheduler = scheduler.GradingScheduler(options, assignment.roster, store, pool, on_progress)
        graded_count = grading_scheduler.grade_class(uploads, candidate_files)
        grading_scheduler.grade_solution()
    _restore_results_of_failed_regrades(assignment.roster, selected_files, store)
    return graded_count


def _load_previous_policy(options: BatchOptions, store: Store) -> LatePolicy | None:
    """Reread the remembered policy file, which may have been edited. Use the stored policy if the file is gone."""
    if options.no_policy or not store.get_metadata("policy"):
        return None
    path = load_input_path(store, POLICY_PATH_KEY)
    return read_late_policy(path) if path else load_stored_policy(store)


def _validate_extensions(assignment: AssignmentState) -> None:
    """Raise UsageError if the late policy has an extension for a student who is not in the gradebook."""
    if assignment.unknown_extension_ids and assignment.roster.gradebook_export:
        raise UsageError(
            f"The late policy has an extension for {assignment.unknown_extension_ids[0]}, who is not in the class."
        )


def _restore_results_of_failed_regrades(roster: Roster, selected_files: dict[str, str], store: Store) -> None:
    """Keep the published result of each unchanged submission whose regrade ended in a grader error."""
    previous_grades = store.load_published_grades() if roster.failures else {}
    for record in roster.records:
        selected_file = selected_files[record.id] or NO_SELECTED_FILE
        previous_grade = previous_grades.get(record.id)
        failure = roster.failures.get(record.result_keys.get(selected_file, ""))
        if (
            failure
            and failure.status == "error"
            and previous_grade
            and previous_grade.submission_digest == record.submission_digest
        ):
            previous_result = store.load_result(previous_grade.result_key)
            if previous_result and any(name.endswith(selected_file) for name in previous_result.graded_files):
                record.result_keys[selected_file] = previous_grade.result_key
                record.has_failed_regrade = True


def _save_batch_state(options: BatchOptions, store: Store, assignment: AssignmentState) -> None:
    """Save the roster, the late policy, the input paths and the events from --pick and --waive-late."""
    selection_events = []
    for student_id, selected_file in options.selected_files.items():
        record = assignment.records[student_id]
        if assignment.get_setting("pick", record) != selected_file:
            selection_events.append(
                Event(
                    key=EventKey("pick", student_id),
                    text=selected_file,
                    answer_version=AnswerVersion(record.submission_digest),
                    author="--pick",
                )
            )
    waivers = make_waivers(assignment, "--waive-late") if options.waives_unknown_lateness else []
    with store.begin_transaction():
        store.append_events(assign_transaction([*selection_events, *waivers]))
        policy_json = msgspec.json.encode(assignment.policy).decode() if assignment.policy else ""
        store.save_roster(assignment.roster, policy_json)
        store.set_metadata("source", get_relative_path(options.output_directory, options.source))
        save_input_paths(options, store)
