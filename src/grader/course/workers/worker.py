"""Grade one student's files in a worker process.

Checks change process-wide state (stdout, warnings filters, random seeds, the environment), so a process grades one
submission at a time. Never call `grade_files` from several threads: submit to a `LocalPool`.
"""

import contextlib
import gc
import io
import multiprocessing
import os
import re
import shutil
import signal
import tempfile
import threading
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from traceback import format_exc

import msgspec

from grader.course.storage.database import PackedResult
from grader.engine.grader import Grader
from grader.errors import AmbiguousSubmissionError, GraderError, MachineError, UsageError
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.secret_variants import SecretVariantSet
from grader.exercise.submission_selection import assemble_submission
from grader.file_io import replace_file
from grader.report.charts import build_report_options
from grader.result import Result, make_ungraded_result
from grader.sandbox.confinement.validation import require_confinement

_MAX_ORIGINAL_BYTES = 20 * 2**20  # a larger unreadable upload is not stored with its result
_graders: dict[str, tuple[Grader, contextlib.ExitStack]] = {}  # by run ID


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker process needs to create its `Grader` for one batch run."""

    run_id: str
    exercise_directory: Path
    private_directory: Path | None
    timeout: float | None
    confine: bool
    protected_paths: tuple[Path, ...] = ()  # paths that submissions must be unable to read
    embedded_files: dict[Path, bytes] | None = None  # the exercise's files, for a worker with no shared disk
    fit_cache_directory: Path | None = None  # the fit cache that the workers on one machine share


def grade_files(
    config: WorkerConfig, variant_set: SecretVariantSet, files: dict[str, bytes], selected_file: str | None
) -> PackedResult:
    """Grade one student's `files`, and render the report. Raise only for a fault that would affect every student."""
    result, error_traceback = _try_grade_files(config, variant_set, files, selected_file)
    from grader.report import html

    page = html.render_anonymous_report(result, build_report_options(_get_grader(config).exercise))
    original_files = _pack_original_files(files) if result.status == "unreadable" else b""
    return PackedResult.from_result(result, page, original_files, error_traceback)


def _pack_original_files(files: dict[str, bytes]) -> bytes:
    """Return `files` as a ZIP archive with sanitized names, or b"" if they exceed `_MAX_ORIGINAL_BYTES`."""
    if sum(map(len, files.values())) > _MAX_ORIGINAL_BYTES:
        return b""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file_number, (name, content) in enumerate(files.items(), 1):
            archive.writestr(f"{file_number}-{re.sub(r'[^A-Za-z0-9.]+', '_', name)[-80:]}", content)
    return buffer.getvalue()


def preload_grader(config: WorkerConfig) -> None:
    """Create the grader for `config` now, so that the first submission does not wait for it."""
    _get_grader(config)


def prepare_variant_set(config: WorkerConfig) -> SecretVariantSet:
    """Return the exercise's secret variants, or an empty set if `config` has no private directory."""
    from grader.secret_variants.setup import prepare_secret_variants

    grader = _get_grader(config)
    return prepare_secret_variants(grader, grader.private_files) if grader.private_files else SecretVariantSet()


def close_grader(run_id: str) -> None:
    if run_id in _graders:
        _graders.pop(run_id)[1].close()


def initialize_worker(fit_cache_directory: Path) -> None:
    """Ignore SIGINT, which the parent process handles. When the parent dies, remove `fit_cache_directory` and exit.

    The sandbox's processes exit by themselves once this process has.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            shutil.rmtree(fit_cache_directory, ignore_errors=True)
            os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def _try_grade_files(
    config: WorkerConfig,
    variant_set: SecretVariantSet,
    files: dict[str, bytes],
    selected_file: str | None,
) -> tuple[Result, str]:
    """Return the result for `files`, and the traceback of the fault if that result is an error."""
    grader = _get_grader(config)
    file_name = next(iter(files), "")
    try:
        submission = assemble_submission(grader.exercise, files, selected_file)
        file_name = submission.name
        if grader.plan.variant_set.input_digest != variant_set.input_digest:
            grader.use_secret_variants(variant_set)
        return grader.grade_submission(submission), ""
    except AmbiguousSubmissionError as error:
        result = make_ungraded_result(file_name, grader.exercise.id, error)
        return msgspec.structs.replace(result, candidates=error.candidates), ""
    except GraderError as error:
        error_traceback = "" if isinstance(error, UsageError) else format_exc()
        return make_ungraded_result(file_name, grader.exercise.id, error), error_traceback
    except Exception as error:  # an internal error on one submission must not end the batch
        internal_error = MachineError(f"The grader itself failed: {type(error).__name__}.")
        return make_ungraded_result(file_name, grader.exercise.id, internal_error), format_exc()


def _get_grader(config: WorkerConfig) -> Grader:
    """Return this process's grader for `config.run_id`, creating it on first use."""
    if config.run_id not in _graders:
        with contextlib.ExitStack() as stack:
            create_grader = _create_embedded_grader if config.embedded_files else _create_local_grader
            grader = create_grader(config, stack)
            grader.validate_exercise()
            if config.confine:
                require_confinement(grader.get_server_info(), () if config.embedded_files else config.protected_paths)
            grader.preload_snapshots()
            if config.embedded_files and grader.private_files:
                _remove_extracted_files(grader.private_files)
            gc.freeze()  # later garbage collections skip the long-lived objects created so far
            _graders[config.run_id] = grader, stack.pop_all()
    return _graders[config.run_id][0]


def _remove_extracted_files(private_files: PrivateFiles) -> None:
    """Delete the extracted `private_files`, which are now in memory, unless a generator or assets still need them."""
    if not private_files.has_generator and not (private_files.directory / "assets").exists():
        shutil.rmtree(private_files.directory.parent)


def _create_local_grader(config: WorkerConfig, stack: contextlib.ExitStack) -> Grader:
    exercise = load_exercise(config.exercise_directory)
    private_files = PrivateFiles(exercise, config.private_directory) if config.private_directory else None
    grader = Grader(
        exercise,
        private_files,
        timeout_seconds=config.timeout,
        confine=config.confine,
        fit_cache_directory=config.fit_cache_directory,
        is_long_lived=True,
    )
    return stack.enter_context(grader)


def _create_embedded_grader(config: WorkerConfig, stack: contextlib.ExitStack) -> Grader:
    """Extract `config.embedded_files`, and return a grader for them.

    The private files go in the sandbox's temporary directory, which the fork server removes even if this worker is
    killed.
    """
    # `remove_temp_directories` finds directories by this prefix after the pool has killed this process.
    prefix = f"grader-{os.getpid()}-"
    public_directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix)))
    _extract_embedded_files(config, config.exercise_directory, public_directory)
    exercise_directory = public_directory / config.exercise_directory
    grader = _create_local_grader(replace(config, exercise_directory=exercise_directory, private_directory=None), stack)
    if config.private_directory:
        private_directory = Path(tempfile.mkdtemp(dir=grader.sandbox.temp_directory))
        _extract_embedded_files(config, config.private_directory, private_directory)
        grader.private_files = PrivateFiles(grader.exercise, private_directory / config.private_directory)
    return grader


def _extract_embedded_files(config: WorkerConfig, relative_directory: Path, output_directory: Path) -> None:
    (output_directory / relative_directory).mkdir(parents=True)
    for path, content in (config.embedded_files or {}).items():
        if path.is_relative_to(relative_directory):
            replace_file(output_directory / path, content)
