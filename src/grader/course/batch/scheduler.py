"""Get each student's result from the result cache if its inputs are unchanged, and otherwise from a worker."""

import hashlib
import logging
import secrets
from collections.abc import Callable, Iterable, Iterator

import msgspec

from grader.course.batch.options import BatchOptions
from grader.course.model.roster import NO_SELECTED_FILE, Roster, StudentRecord
from grader.course.storage.database import Store
from grader.course.workers.pools import DaskPool, GradingTask, LocalPool, WorkerPool, grade_tasks
from grader.course.workers.worker import WorkerConfig
from grader.errors import MachineError, UnreadableSubmissionError
from grader.exercise.model_answers import build_solved_notebook, get_solved_modules
from grader.exercise.private_files import SECRET_VARIANTS_FILE
from grader.exercise.secret_key import get_exercise_key
from grader.exercise.secret_variants import SecretVariantSet, decode_variant_set, encode_variant_set
from grader.exercise.source_files import read_directory_files, read_package_files
from grader.exercise.staleness import compute_digest
from grader.lms.base import Upload
from grader.result import Result, make_ungraded_result
from grader.submission.archives import read_entries

_logger = logging.getLogger(__name__)

ProgressCallback = Callable[[int, int], None]  # takes the number of newly finished tasks and the total


def create_pool(options: BatchOptions) -> WorkerPool:
    """Return a Dask pool if `options` has a scheduler address, and otherwise a local process pool."""
    private_directory = options.private_files.directory if options.private_files else None
    protected_paths = tuple(
        filter(None, [options.source, options.output_directory, options.gradebook_path, private_directory])
    )
    config = WorkerConfig(
        secrets.token_hex(8),
        options.exercise.directory,
        private_directory,
        options.timeout,
        options.confine,
        protected_paths,
    )
    if options.scheduler_address:
        return DaskPool(config, options.scheduler_address, options.exercise, options.private_files)
    return LocalPool(config, options.worker_count, options.exercise.imports)


def _hash_parts(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()


def _compute_environment_digest(options: BatchOptions, pool: WorkerPool) -> bytes:
    """Hash everything that a result depends on except the submission, including the grader's own code."""
    files = [
        *options.exercise.grading_files.values(),
        *(options.private_files.grading_files.values() if options.private_files else ()),
        *read_package_files().values(),
    ]
    settings = repr((pool.get_library_versions(), options.timeout, options.confine)).encode()
    return _hash_parts([*files, settings]).encode()


def _load_secret_variants(
    options: BatchOptions, store: Store, pool: WorkerPool, environment_digest: bytes
) -> SecretVariantSet:
    """Return the stored variant set, or generate and store a new one if its inputs have changed."""
    private_files = options.private_files
    if not private_files:
        return SecretVariantSet()
    source_paths = [private_files.directory / name for name in ("solution.py", "mistakes.toml", SECRET_VARIANTS_FILE)]
    source_paths += sorted(private_files.directory.glob("right/*.py"))
    if private_files.has_generator:  # The generator may read any private file.
        source_paths += [private_files.directory / name for name in read_directory_files(private_files.directory)]
    key = get_exercise_key(private_files) if private_files.has_solution else ""
    source_digest = _hash_parts(
        [environment_digest, key.encode(), *(path.read_bytes() for path in source_paths if path.exists())]
    )
    variant_set = decode_variant_set((store.get_metadata("secret") or "").encode())
    if not variant_set or variant_set.input_digest != source_digest:
        variant_set = msgspec.structs.replace(pool.prepare_variant_set(), input_digest=source_digest)
        store.set_metadata("secret", encode_variant_set(variant_set).decode())
    return variant_set


def assign_submission_digests(roster: Roster, uploads: dict[str, Upload]) -> None:
    """Set each record's `submission_digest`, and record a failure for each unreadable upload."""
    for record in roster.records:
        if record.upload_id is None:
            continue
        upload = uploads[record.upload_id]
        try:
            record.submission_digest = _hash_parts(sorted(read_entries(upload.files).values()))[:12]
            if upload.ambiguity:
                raise UnreadableSubmissionError(upload.ambiguity)
        except UnreadableSubmissionError as error:
            record.result_keys[NO_SELECTED_FILE] = key = f"unreadable {record.id}"
            roster.failures[key] = make_ungraded_result("", roster.exercise_id, error)


class GradingScheduler:
    """Grades a roster's submissions on a pool, and fills in each record's `result_keys`."""

    def __init__(
        self, options: BatchOptions, roster: Roster, store: Store, pool: WorkerPool, on_progress: ProgressCallback
    ) -> None:
        self._options = options
        self._roster = roster
        self._store = store
        self._pool = pool
        self._on_progress = on_progress
        environment_digest = _compute_environment_digest(options, pool)
        self._variant_set = _load_secret_variants(options, store, pool, environment_digest)
        seeds = [variant.shuffle_seed for variant in self._variant_set.variants]
        self._environment_digest = environment_digest + repr((self._variant_set.question_ids, seeds)).encode()
        if generated_data := self._variant_set.generated_data:
            self._environment_digest += compute_digest(generated_data.files).encode()
        # By result key. Identical submissions share a key, and are graded once.
        self._results: dict[str, Result] = {}
        self._seen_keys: set[str] = set()  # includes the keys of tasks that are still running
        self._graded_keys: set[str] = set()

    def grade_class(self, uploads: dict[str, Upload], candidate_files: dict[str, list[str]]) -> int:
        """Grade every readable upload, and return the number of students who needed a new result.

        Every candidate file is graded, including those in `candidate_files` (by student id), so that selecting one
        later needs no regrade. Raise MachineError if grader errors left no submission with a score.
        """
        records = [record for record in self._roster.records if record.upload_id is not None and not record.result_keys]
        uploads_by_student = {
            record.id: uploads[record.upload_id] for record in records if record.upload_id is not None
        }
        default_selections = [(record, NO_SELECTED_FILE) for record in records]
        self._run_tasks(self._iter_tasks(default_selections, uploads_by_student), len(records))
        candidate_selections = []
        for record in records:
            result = self._results[record.result_keys[NO_SELECTED_FILE]]
            names = dict.fromkeys([*result.candidates, *filter(None, candidate_files.get(record.id, ()))])
            candidate_selections += [(record, name) for name in names]
        self._run_tasks(self._iter_tasks(candidate_selections, uploads_by_student), len(candidate_selections))
        results = [self._results[key] for record in records for key in record.result_keys.values()]
        errors = [result for result in results if result.status == "error"]
        if errors and all(result.score is None for result in results):
            raise MachineError(f"Nothing could be graded, so nothing was replaced. {errors[0].findings[0].message}")
        return sum(bool(self._graded_keys.intersection(record.result_keys.values())) for record in records)

    def grade_solution(self) -> None:
        """Grade the solution if any question needs manual review, so that markers can see its answers."""
        private_files = self._options.private_files
        questions = (question for result in self._results.values() for question in result.questions)
        if private_files and private_files.has_solution and any(question.status == "review" for question in questions):
            files = {"solution.ipynb": build_solved_notebook(private_files)} | get_solved_modules(private_files)
            self._roster.solution_key, task = self._create_task(files, NO_SELECTED_FILE)
            self._run_tasks([task] if task else [], 1)

    def _iter_tasks(
        self, selections: list[tuple[StudentRecord, str]], uploads_by_student: dict[str, Upload]
    ) -> Iterator[GradingTask]:
        """Assign a result key to each (record, selected file) pair, and yield the tasks that need to run."""
        for record, selected_file in selections:
            files = read_entries(uploads_by_student[record.id].files)
            record.result_keys[selected_file], task = self._create_task(files, selected_file)
            if task:
                yield task
            else:
                self._on_progress(1, len(selections))

    def _create_task(self, files: dict[str, bytes], selected_file: str) -> tuple[str, GradingTask | None]:
        """Return the result key of `files`, and a task unless that result is already cached or scheduled."""
        key = self._compute_cache_key(files, selected_file)
        if key in self._seen_keys:
            return key, None
        self._seen_keys.add(key)
        if cached_result := self._store.load_result(key):
            self._results[key] = cached_result
            return key, None
        return key, GradingTask(key, files, selected_file or None, self._variant_set)

    def _compute_cache_key(self, files: dict[str, bytes], selected_file: str) -> str:
        """Return a digest of everything that the result for `files` depends on."""
        return _hash_parts([self._environment_digest, repr((list(files), selected_file)).encode(), *files.values()])

    def _run_tasks(self, tasks: Iterable[GradingTask], total_count: int) -> None:
        """Run `tasks` and store the results. A grader error goes in `roster.failures`, so the next run retries it."""
        for key, packed_result in grade_tasks(self._pool, tasks):
            worker_error = MachineError("The worker that graded it died.")
            result = (
                packed_result.result
                if packed_result
                else make_ungraded_result("", self._roster.exercise_id, worker_error)
            )
            if packed_result and result.status != "error":
                self._store.save_result(key, packed_result)
            else:
                self._roster.failures[key] = result
            self._log_result(key, result, packed_result.error_traceback if packed_result else str(worker_error))
            self._results[key] = result
            self._graded_keys.add(key)
            self._on_progress(1, total_count)

    def _log_result(self, key: str, result: Result, error_traceback: str) -> None:
        """Log `result`, which is stored under `key`, with its `error_traceback` if it has one."""
        if error_traceback:
            student_ids = [record.id for record in self._roster.records if key in record.result_keys.values()]
            _logger.error("Grading failed: students=%s file=%r\n%s", student_ids, result.file, error_traceback.rstrip())
        else:
            _logger.info("Graded: file=%r status=%s score=%s", result.file, result.status, result.score)
