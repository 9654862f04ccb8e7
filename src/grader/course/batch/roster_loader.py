"""Build the roster of students and their uploads from the LMS download and the gradebook."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from grader.course.batch.earlier_attempts import add_earlier_files
from grader.course.batch.gradebook_sources import GradebookSources
from grader.course.batch.options import BatchOptions
from grader.course.model.roster import QuestionInfo, Roster, StudentRecord
from grader.errors import UsageError
from grader.exercise.model_answers import read_marking_settings
from grader.exercise.private_directories import find_private_directories
from grader.lms import download_parser, roster_matching
from grader.lms.base import Upload
from grader.lms.gradebook import Gradebook, add_groups, parse_gradebook
from grader.report.charts import build_report_options
from grader.submission.archives import MAX_STUDENT_BYTES, list_archive_entries, list_directory_entries

MAX_UNPACKED_BYTES = 50 * 2**30
# A file that is unused for any other reason is reported to the instructor.
_EXPECTED_UNUSED_REASONS = ("clutter", "a receipt", "an earlier attempt", "the LMS's own index")


def load_roster(options: BatchOptions, sources: GradebookSources) -> tuple[Roster, dict[str, Upload]]:
    """Return a roster that has no results yet, and the uploads by upload id."""
    exercise = options.exercise
    gradebook = parse_gradebook(sources.gradebook_export) if sources.gradebook_export else None
    if gradebook and sources.groups_export:
        gradebook = add_groups(gradebook, sources.groups_export)
    download = _read_download(options, gradebook, sources.paths)
    roster = Roster(
        exercise_id=exercise.id,
        report_options=build_report_options(exercise),
        layout=download.lms.name,
        questions=_collect_questions(options),
        records=[_build_student_record(match) for match in roster_matching.match_roster(download, gradebook)],
        unused_files=download.unused_entries,
        unexpected_files=[
            path for path, reason in download.unused_entries.items() if reason not in _EXPECTED_UNUSED_REASONS
        ],
        gradebook_export=sources.gradebook_export,
        groups_export=sources.groups_export,
        overwrite=options.overwrite,
    )
    return roster, {upload.id: upload for upload in download.uploads}


def _build_student_record(roster_match: roster_matching.RosterMatch) -> StudentRecord:
    record = StudentRecord(id=roster_match.id, name=roster_match.name, match_problem=roster_match.problem)
    if roster_match.row:
        record.gradebook_id, record.other_ids = roster_match.row.id, roster_match.row.other_ids
    if upload := roster_match.upload:
        record.upload_id, record.name_in_download, record.feedback_tags = upload.id, upload.name, upload.feedback_keys
        record.other_ids += upload.other_ids
        record.paths = {name: entry.path for name, entry in upload.files.items()}
        timing = upload.timing
        if roster_match.row and roster_match.row.timing and not timing.handed_in:
            timing, record.is_timed_by_gradebook = roster_match.row.timing, True
        record.is_late, record.submitted_at = timing.late or upload.timing.late, timing.handed_in
        record.extended_deadline, record.has_lms_penalty = timing.extension, timing.lms_penalises
    return record


def _read_download(
    options: BatchOptions, gradebook: Gradebook | None, gradebook_paths: Iterable[Path]
) -> download_parser.Download:
    source = options.source
    if not source.exists():
        raise UsageError(f"There is no directory or ZIP archive {source}.")
    excluded_paths = [
        options.output_directory,
        options.exercise.directory,
        options.policy_path,
        *gradebook_paths,
        *find_private_directories(options.exercise, options.solutions_directory),
    ]
    entries = (
        list_directory_entries(source, filter(None, excluded_paths))
        if source.is_dir()
        else list_archive_entries(source, str(source))
    )
    # An oversized file is never read and affects only its student, so it does not count towards the limit.
    if sum(entry.size for entry in entries if entry.size <= MAX_STUDENT_BYTES) > MAX_UNPACKED_BYTES:
        raise UsageError(f"{source} is over the limit of {MAX_UNPACKED_BYTES >> 30} GB, unpacked.")
    gradebook_ids = {row.id for row in gradebook.rows} if gradebook else ()
    download = download_parser.parse_download(entries, gradebook_ids, not source.is_dir(), options.layout)
    if not download.uploads:
        raise UsageError(f"{source} holds no submissions.")
    if download.lms.has_incremental_attempts:
        for upload in download.uploads:
            for path in add_earlier_files(upload, options.exercise):
                del download.unused_entries[path]
    return download


def _collect_questions(options: BatchOptions) -> list[QuestionInfo]:
    """Return the public and hidden questions. A hidden check with `part_of` adds its points to that question."""
    from grader.engine.grader import collect_checks
    from grader.feedback.hidden_scores import get_hidden_question_id

    public_checks, hidden_checks = collect_checks(options.exercise, options.private_files)
    rubric = read_marking_settings(options.private_files).rubric if options.private_files else {}
    questions = {
        check.id: QuestionInfo(check.id, check.id, check.options.points, check.title, tuple(rubric.get(check.id, ())))
        for check in public_checks
    }
    for check_number, check in enumerate(hidden_checks, 1):
        if parent_question := questions.get(check.options.part_of):
            questions[parent_question.id] = msgspec.structs.replace(
                parent_question, points=parent_question.points + check.options.points
            )
        else:
            question_id = get_hidden_question_id(check, check_number)
            questions[question_id] = QuestionInfo(
                question_id, check.id, check.options.points, check.title if question_id == check.id else ""
            )
    return list(questions.values())
