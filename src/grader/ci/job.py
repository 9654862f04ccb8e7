"""Implement `grader ci`: grade one submission, and always write a result file for the platform."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from grader.ci import github, gradescope, junit, prairielearn, result_summary
from grader.engine.grader import Grader
from grader.errors import GraderError, LibraryMismatchError, MachineError, UnreadableSubmissionError, UsageError
from grader.exercise import catalog
from grader.exercise.loader import Exercise
from grader.exercise.private_directories import find_private_directories, is_private_path
from grader.exercise.private_files import PrivateFiles, resolve_private_files
from grader.exercise.submission_selection import assemble_submission
from grader.file_io import replace_file
from grader.report import html, text
from grader.report.log import log_errors_to
from grader.report.output_paths import find_available_path
from grader.result import EXIT_STATUS, Result, make_ungraded_result
from grader.sandbox.confinement.validation import require_confinement
from grader.secret_variants import setup
from grader.student import discovery
from grader.student.project_files import find_project_directory
from grader.submission.archives import list_directory_entries, read_entries
from grader.submission.parser import Submission, read_submitted_file

_INFRASTRUCTURE_ERROR_MESSAGE = (
    "Your work was not graded, through no fault of yours. Please tell your instructor: the reason is in the job's log."
)


@dataclass(frozen=True)
class AuthoringHooks:
    """The functions that a job needs from the `authoring` package, which `ci` may not import."""

    # Takes the private directory.
    validate_is_built: Callable[[Path], None]
    # Builds a temporary copy, for when the installed libraries give other values than the reference has.
    rebuild: Callable[[PrivateFiles], AbstractContextManager[PrivateFiles]]


@dataclass(frozen=True)
class PlatformConfig:
    """A CI platform's default paths and result format."""

    submission_path: str
    output_directory: str
    result_file: str
    format_result: Callable[[Result], bytes]
    is_official: bool  # the grade counts: hidden checks run, and the exit status is 0 once there is a result file


PLATFORMS = {
    "github": PlatformConfig(".", "reports", "junit.xml", junit.format_junit_xml, is_official=False),
    "gitlab": PlatformConfig(".", "reports", "junit.xml", junit.format_junit_xml, is_official=False),
    "gradescope": PlatformConfig(
        "/autograder/submission",
        "/autograder/results",
        "results.json",
        gradescope.format_gradescope_results,
        is_official=True,
    ),
    "prairielearn": PlatformConfig(
        "/grade/student", "/grade/results", "results.json", prairielearn.format_prairielearn_results, is_official=True
    ),
}


@dataclass(frozen=True)
class CiJob:
    """The command-line options of `grader ci`. A path that is None takes its default."""

    platform: str
    submission_path: Path | None
    exercise: str | None
    output_directory: Path | None
    timeout: float | None
    memory_mb: int | None
    solutions_directory: Path | None
    public_only: bool
    confine: bool


def run_ci_job(job: CiJob, hooks: AuthoringHooks) -> int:
    """Grade the submission, write the result file and the report, and return the exit status."""
    platform = PLATFORMS[job.platform]
    submission_path = job.submission_path or Path(platform.submission_path)
    output_directory = job.output_directory or Path(platform.output_directory)
    result_path = output_directory / platform.result_file
    # Write a fallback result first, in case this process is killed.
    result = make_ungraded_result(submission_path.name, job.exercise or "", MachineError(_INFRASTRUCTURE_ERROR_MESSAGE))
    replace_file(result_path, platform.format_result(result))
    exercise, exit_status = None, 3
    try:
        with log_errors_to(output_directory):
            exercise = _resolve_exercise(job, platform, submission_path)
            result = _grade_with_rebuild(job, platform, exercise, submission_path, output_directory, hooks)
        exit_status = EXIT_STATUS[result.status]
        if platform.is_official and result.skipped_code_findings:
            _log_withheld_result(result)
            result = result_summary.withhold_score(result)
    except Exception as error:
        exit_status = error.exit_status if isinstance(error, GraderError) else 3
        reason = str(error) if isinstance(error, GraderError) else f"The grader itself failed: {error!r}"
        _log_message(reason)
        if isinstance(error, UnreadableSubmissionError):
            result = make_ungraded_result(submission_path.name, exercise.id if exercise else "", error)
        elif not platform.is_official:  # on an official platform, `reason` could reveal hidden checks
            result = make_ungraded_result(submission_path.name, result.exercise, MachineError(reason))
    replace_file(result_path, platform.format_result(result))
    if exercise:
        replace_file(find_available_path(output_directory / "report.html"), html.render_report(result, exercise))
    if job.platform == "github":
        _report_to_github(result, exercise, submission_path)
    _log_message(result_summary.format_score_headline(result))
    if result.questions:
        _log_findings(result)
    return 0 if platform.is_official else exit_status


def _resolve_exercise(job: CiJob, platform: PlatformConfig, submission_path: Path) -> Exercise:
    """Return the exercise to grade against, or raise UsageError.

    An official job needs `job.exercise`, located outside `submission_path`, where the student cannot have edited it.
    """
    if not platform.is_official:
        exercises = _find_matching_exercises(submission_path, job.exercise)
        if len(exercises) == 1:
            return exercises[0]
    elif job.exercise:
        exercise = catalog.find_exercise(job.exercise)
        if not exercise.directory.is_relative_to(submission_path.resolve()):
            return exercise
    raise UsageError("Name the exercise with --exercise. For official grades it must lie outside the student's files.")


def _find_matching_exercises(submission_path: Path, exercise_name: str | None) -> list[Exercise]:
    """Return the only candidate exercise, or else the candidates that a file at `submission_path` answers."""
    directory = submission_path if submission_path.is_dir() else submission_path.parent
    exercises = discovery.find_candidate_exercises(directory, exercise_name)
    if len(exercises) == 1:
        return exercises
    targets = discovery.find_path_targets(submission_path, exercises)
    return list({target.exercise.id: target.exercise for target in targets}.values())


def _grade_with_rebuild(
    job: CiJob,
    platform: PlatformConfig,
    exercise: Exercise,
    submission_path: Path,
    output_directory: Path,
    hooks: AuthoringHooks,
) -> Result:
    """Grade the submission. After a LibraryMismatchError, retry on a rebuilt copy if there are private files."""
    is_public_only = job.public_only or not (platform.is_official or job.solutions_directory)
    private_files = resolve_private_files(exercise, job.solutions_directory, is_public_only)
    if private_files:
        hooks.validate_is_built(private_files.directory)
    protected_paths = find_private_directories(exercise, job.solutions_directory)
    try:
        return _grade_once(job, exercise, private_files, submission_path, output_directory, protected_paths)
    except LibraryMismatchError:
        if not private_files:
            raise
        protected_paths = [*protected_paths, exercise.directory]
        with hooks.rebuild(private_files) as rebuilt:
            return _grade_once(job, rebuilt.exercise, rebuilt, submission_path, output_directory, protected_paths)


def _grade_once(
    job: CiJob,
    exercise: Exercise,
    private_files: PrivateFiles | None,
    submission_path: Path,
    output_directory: Path,
    protected_paths: list[Path],
) -> Result:
    with Grader(
        exercise, private_files, timeout_seconds=job.timeout, memory_mb=job.memory_mb, confine=job.confine
    ) as grader:
        grader.validate_exercise()
        if private_files and submission_path.resolve().is_relative_to(private_files.directory):
            raise UsageError(f"{submission_path} is in the exercise's private half, so it cannot be a student's work.")
        submission = _load_submission(exercise, submission_path, output_directory, protected_paths)
        if job.confine:
            unreadable_paths = [output_directory, *(protected_paths if private_files else [])]
            require_confinement(grader.get_server_info(), unreadable_paths)
        if private_files:
            grader.use_secret_variants(setup.prepare_secret_variants(grader, private_files))
        return grader.grade_submission(submission)


def _load_submission(
    exercise: Exercise, submission_path: Path, output_directory: Path, protected_paths: list[Path]
) -> Submission:
    if submission_path.is_dir():
        excluded_paths = [output_directory, exercise.directory, *protected_paths]
        entries = list_directory_entries(submission_path, excluded_paths=excluded_paths)
        files = read_entries({entry.path: entry for entry in entries if not entry.skip_reason})
        return assemble_submission(exercise, files)
    if is_private_path(submission_path, protected_paths, submission_path.parent):
        raise UsageError(f"{submission_path} is in an exercise's private half, so it cannot be a student's work.")
    if exercise.settings.modules:
        target, *_ = discovery.find_path_targets(submission_path, [exercise])
        return discovery.load_submission(target, protected_paths)
    submission = assemble_submission(exercise, {submission_path.name: read_submitted_file(submission_path)})
    return discovery.add_local_files(exercise, submission_path, submission, protected_paths)


def _report_to_github(result: Result, exercise: Exercise | None, submission_path: Path) -> None:
    """Append `result` to the job summary, and print its annotations for the files at `submission_path`."""
    if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary_path, "a", encoding="utf-8") as file:
            file.write(github.format_job_summary(result))
    if submission_path.is_dir():
        directory, path = submission_path, submission_path / result.file
    else:
        directory = find_project_directory(exercise, submission_path) if exercise else submission_path.parent
        path = Path(result.file) if exercise and exercise.settings.modules else submission_path
    paths: dict[str | None, Path] = {name: directory / file for name, file in result.modules.items()}
    if not result.has_only_modules:
        paths[None] = path
    workspace = os.environ.get("GITHUB_WORKSPACE", ".")
    relative_paths = {
        name: Path(os.path.relpath(path, workspace)).as_posix() for name, path in paths.items() if path.is_file()
    }
    content = path.read_bytes() if result.notebook and path.is_file() else b""
    for command in github.format_annotations(result, relative_paths, content):
        print(command)


def _log_withheld_result(result: Result) -> None:
    headline = result_summary.format_score_headline(result)
    _log_message(f"Held back for the instructor. Without the code that was not run: {headline}.")
    _log_findings(result)


def _log_findings(result: Result) -> None:
    for finding in result.findings:
        _log_message(text.format_finding(finding))


def _log_message(message: str) -> None:
    """Print `message` to stderr, prefixed and sanitized so that a CI runner cannot parse any line as a command."""
    for line in message.split("\n"):
        print("grader:", text.sanitize_log_line(line), file=sys.stderr)
