"""Validate and lock the output directory, which must be the grader's own, for this exercise and this class."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from grader.course.batch.options import BatchOptions
from grader.course.marks_csv import reader
from grader.course.model.roster import StudentRecord
from grader.course.storage.database import DATABASE_NAME, PublishedGrade, Store
from grader.errors import UsageError
from grader.file_io import get_relative_path
from grader.lms.name_matching import sort_name_letters
from grader.submission.archives import repair_zip_name

_OUTPUT_NAMES = ("grades.csv", "files.csv", "index.html", "feedback", "upload")


def prepare_directory(options: BatchOptions) -> None:
    """Create the output directory. Raise UsageError if a run would overwrite an input or an unrelated file.

    Call this before opening the store, so that a rejected run leaves no database behind.
    """
    output_directory = options.output_directory
    output_paths = [(output_directory / name).resolve() for name in (reader.MARKS_CSV_NAME, *_OUTPUT_NAMES)]
    input_paths = options.source, options.gradebook_path, options.policy_path, options.csv_options.external_path
    for path in filter(None, input_paths):
        is_inside_output = any(map(path.resolve().is_relative_to, output_paths))
        if is_inside_output or path.resolve() == output_directory.resolve():
            raise UsageError(
                f"{path} would be overwritten or graded by a run into {output_directory}. Choose another --out."
            )
    if not (output_directory / DATABASE_NAME).exists():
        _validate_existing_outputs(output_directory)
    output_directory.mkdir(parents=True, exist_ok=True)


def claim_directory(options: BatchOptions, store: Store, previous_grades: dict[str, PublishedGrade]) -> None:
    """Record the exercise id in `store`.

    Raise UsageError if the directory has another exercise's grades or unrelated outputs.
    """
    if not store.load_output_digests():
        _validate_existing_outputs(options.output_directory)
    exercise_id = store.get_metadata("exercise")
    if previous_grades and exercise_id != options.exercise.id:
        raise UsageError(
            f"{options.output_directory} holds the results and marks of {exercise_id}. Choose another --out."
        )
    store.set_metadata("exercise", options.exercise.id)


def _validate_existing_outputs(output_directory: Path) -> None:
    """Raise UsageError if an output's path exists and no marks.csv shows that a batch wrote it."""
    existing_paths = [output_directory / name for name in _OUTPUT_NAMES if os.path.lexists(output_directory / name)]
    if existing_paths and not reader.is_generated_marks_csv(output_directory / reader.MARKS_CSV_NAME):
        raise UsageError(
            f"{existing_paths[0]} is not from `grader batch`, and would be replaced. Choose another --out."
        )


def validate_same_class(
    options: BatchOptions, records: list[StudentRecord], store: Store, previous_grades: dict[str, PublishedGrade]
) -> None:
    """Raise UsageError if `records` and `previous_grades` appear to be different classes.

    Equal ids are not enough, because Moodle numbers the participants of each assignment from the start. The name, the
    source path or the submission digest must match too.
    """
    if options.is_same_class or not previous_grades:
        return
    is_same_source = store.get_metadata("source") == get_relative_path(options.output_directory, options.source)
    records_by_id = {record.id: record for record in records}
    matched_ids, unmatched_count = set(), 0
    for student_id, previous_grade in previous_grades.items():
        record = records_by_id.get(student_id) or records_by_id.get(repair_zip_name(student_id))
        if not record or _has_different_name(record, previous_grade):
            unmatched_count += 1
        elif (
            (previous_grade.name and record.name)
            or is_same_source
            or record.submission_digest == previous_grade.submission_digest
        ):
            matched_ids.add(record.id)
    if matched_ids >= {record.id for record in records if record.upload_id is not None}:
        return
    if 2 * len(matched_ids) < len(previous_grades) or unmatched_count >= len(matched_ids):
        raise UsageError(
            f"{options.output_directory} seems to hold another class: of its {len(previous_grades)} students, "
            f"{len(matched_ids)} are recognised in {options.source}. "
            "Choose another --out, or pass --same-class to replace its grades."
        )


def _has_different_name(record: StudentRecord, previous_grade: PublishedGrade) -> bool:
    if not (previous_grade.name and record.name):
        return False
    return sort_name_letters(previous_grade.name) not in (
        sort_name_letters(record.name),
        sort_name_letters(record.name_in_download),
    )


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[None]:
    """Hold the batch lock, or raise UsageError if another run has it. The OS releases it if the process dies."""
    try:
        with FileLock(output_directory / f"{DATABASE_NAME}-batch", timeout=0):
            yield
    except Timeout:
        raise UsageError(f"Another run is using {output_directory}. Wait for it to finish.") from None
