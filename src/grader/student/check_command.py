"""Implement `grader check`: find the submissions, grade them, write the reports and print the results."""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from grader.errors import GraderError, UsageError
from grader.file_io import replace_file
from grader.report.output_paths import can_overwrite, find_available_path
from grader.report.text import to_single_line
from grader.result import EXIT_STATUS, Result, make_ungraded_result
from grader.student import discovery, project_files
from grader.student.discovery import CheckTarget
from grader.student.local_grader import LocalGrader, filter_result_to_question
from grader.submission.parser import read_submitted_file

_MIN_FILES_TO_PRELOAD = 4
_find_cached_exercises = cache(discovery.find_candidate_exercises)


@dataclass
class CheckCommand:
    """One invocation of `grader check`."""

    local_grader: LocalGrader
    paths: list[Path]
    exercise_name: str | None
    prints_json: bool
    report_path: Path | None
    helper_paths: list[Path]
    question_id: str | None = None
    _printed_errors: set[str] = field(default_factory=set)
    _report_paths: dict[tuple[Path, str], Path] = field(default_factory=dict)  # by target path and exercise id

    def grade_targets(self, selected_paths: set[Path] | None = None) -> int:
        """Check every target, or only those in `selected_paths` if it is not empty. Return the highest exit status."""
        self._printed_errors.clear()
        targets = self._find_targets()
        self._assign_report_paths(_get_check_targets(targets))
        targets = [
            target
            for target in targets
            if not selected_paths or isinstance(target, Result) or target.path.resolve() in selected_paths
        ]
        self._validate_report_path([target.path for target in _get_check_targets(targets)])
        # With several paths, do not search for helper files: neighbouring files may belong to other students.
        helper_files = _read_helper_files(self.helper_paths) if self.helper_paths or self.paths[1:] else None
        exit_status = 0
        for index, target in enumerate(targets):
            if isinstance(target, CheckTarget):
                self._prepare_grader(target, should_preload=index == 0 and len(targets) >= _MIN_FILES_TO_PRELOAD)
                result = self.local_grader.check_target(target, helper_files)
            else:
                result = target
            displayed_result = filter_result_to_question(result, self.question_id) if self.question_id else result
            report_status = self._report_result(displayed_result, target, needs_separator=index > 0)
            exit_status = max(exit_status, EXIT_STATUS[displayed_result.status], report_status)
        return exit_status

    def watch_files(self) -> int:
        """Run the checks, and again after each change until Ctrl-C. Return the exit status of the last run."""
        directories = self._list_watched_directories()
        change_batches = _start_watching(directories)
        exit_status = self.grade_targets()
        with contextlib.suppress(KeyboardInterrupt):
            self._prepare_for_changes()
            while True:
                changed_paths = {Path(name) for _, name in next(change_batches)}
                removed_directories = {path for path in changed_paths & directories if not path.exists()}
                if removed_directories or any(path.is_dir() for path in changed_paths):  # either may be a package
                    previous_directories, directories = directories, self._list_watched_directories()
                    change_batches = (
                        change_batches if directories == previous_directories else _start_watching(directories)
                    )
                if watched_paths := removed_directories | set(filter(self._is_watched_file, changed_paths)):
                    exit_status = self._grade_changed_files(watched_paths)
        return exit_status

    def _grade_changed_files(self, changed_paths: set[Path]) -> int:
        target_paths = {target.path.resolve() for target in _get_check_targets(self._find_targets())}
        if not self.prints_json:
            print()
        exit_status = self.grade_targets(selected_paths=changed_paths & target_paths)
        self._prepare_for_changes()
        return exit_status

    def _list_watched_directories(self) -> set[Path]:
        directories = {(path if path.is_dir() else path.parent).resolve() for path in [*self.paths, *self.helper_paths]}
        if missing_directories := [directory for directory in directories if not directory.is_dir()]:
            raise UsageError(f"There is no folder {missing_directories[0]}.")
        for target in _get_check_targets(self._find_targets()):
            directories |= project_files.list_module_directories(target.exercise, target.path)
        return directories

    def _validate_report_path(self, target_paths: list[Path]) -> None:
        if not self.report_path:
            return
        if self.report_path.resolve() in {path.resolve() for path in target_paths}:
            raise UsageError(f"--report {self.report_path} would overwrite the work itself.")
        if not can_overwrite(self.report_path):
            raise UsageError(f"--report {self.report_path} exists, and is not a report. Name another file.")

    def _prepare_for_changes(self) -> None:
        with contextlib.suppress(GraderError):
            self.local_grader.preload_snapshots()
        print("Watching for changes. Ctrl-C stops.", file=sys.stderr, flush=True)

    def _is_watched_file(self, path: Path) -> bool:
        if not path.is_file() and path.suffix != ".py":  # of the deleted files, only a module can change a result
            return False
        is_listed = path in {listed_path.resolve() for listed_path in [*self.paths, *self.helper_paths]}
        is_checking_directory = any(listed_path.is_dir() for listed_path in self.paths)
        has_watched_suffix = path.suffix == ".py" or (is_checking_directory and path.suffix.lower() == ".ipynb")
        return is_listed or (has_watched_suffix and not path.name.startswith("."))

    def _find_targets(self) -> list[CheckTarget | Result]:
        return [target for path in self.paths for target in self._iter_path_targets(path)]

    def _iter_path_targets(self, path: Path) -> Iterator[CheckTarget | Result]:
        """Yield the targets for the file or directory `path`, or an ungraded Result if discovery fails."""
        try:
            directory = path if path.is_dir() else Path() if self.exercise_name else path.parent
            yield from discovery.find_path_targets(path, _find_cached_exercises(directory, self.exercise_name))
        except GraderError as error:
            yield make_ungraded_result(str(path), self.exercise_name or "", error)

    def _prepare_grader(self, target: CheckTarget, should_preload: bool) -> None:
        """Start the grader for `target`, and load the report template while the sandbox imports its libraries."""
        with contextlib.suppress(GraderError):  # check_target() hits the same error and reports it
            if target.path.exists():
                grader = self.local_grader.get_grader(target.exercise)
                from grader.report import html, terminal  # noqa: F401

                html.get_template("report.html")
                if should_preload:
                    grader.preload_snapshots()

    def _report_result(self, result: Result, target: CheckTarget | Result, needs_separator: bool) -> int:
        """Write the report and print `result`. Return 2 if the file from `--report` cannot be written, else 0."""
        report_path, exit_status = None, 0
        if isinstance(target, CheckTarget) and self._should_write_report(result, target):
            from grader.report import html

            report_path = self._report_paths[target.path, target.exercise.id]
            try:
                replace_file(report_path, html.render_report(result, target.exercise))
            except OSError as error:
                self._print_error_once(f"The report could not be written to {report_path}: {error.strerror}.")
                report_path = None
                exit_status = UsageError.exit_status if self.report_path else 0
        if result.score is None:
            self._print_error_once(result.findings[0].message)
        if self.prints_json:
            sys.stdout.buffer.write(result.to_json().encode() + b"\n")
        elif result.score is not None:
            from grader.report import terminal

            if needs_separator:
                print()
            terminal.print_result(result, report_path)
        sys.stdout.flush()
        return exit_status

    def _should_write_report(self, result: Result, target: CheckTarget) -> bool:
        """Return True if `result` has a score, an earlier report would look current, or `--report` requests one."""
        if result.score is not None or self._report_paths[target.path, target.exercise.id].is_file():
            return True
        return bool(self.report_path) and target.path.exists()

    def _assign_report_paths(self, targets: list[CheckTarget]) -> None:
        """Choose a report path for each target, from scratch, so that `--watch` writes the same files as one check."""
        used_paths: set[Path] = set()
        for target in targets:
            stem = target.path.stem[:100].strip(".") or target.exercise.id  # a project's directory may be "."
            report_path = find_available_path(self.report_path or Path("reports", f"{stem}.html"), used_paths)
            self._report_paths[target.path, target.exercise.id] = report_path
            used_paths.add(report_path)

    def _print_error_once(self, message: str) -> None:
        if message not in self._printed_errors:
            self._printed_errors.add(message)
            print(to_single_line(message), file=sys.stderr)


def _start_watching(directories: set[Path]) -> Iterator[Iterable[tuple[object, str]]]:
    """Return the batches of changes in `directories`, not files, since many editors save by renaming a new file."""
    import watchfiles

    change_batches = watchfiles.watch(
        *directories, debounce=100, step=15, recursive=False, rust_timeout=50, yield_on_timeout=True
    )
    next(change_batches)  # start the watcher now, so that no change is missed during the next check
    return change_batches


def _get_check_targets(targets: list[CheckTarget | Result]) -> list[CheckTarget]:
    return [target for target in targets if isinstance(target, CheckTarget)]


def _read_helper_files(paths: list[Path]) -> dict[str, bytes]:
    """Return the content of each of `paths` by file name, and also by path if that is relative and has no ".."."""
    files = {}
    for path in paths:
        files[path.name] = read_submitted_file(path)
        if not path.is_absolute() and ".." not in path.parts:
            files[path.as_posix()] = files[path.name]
    return files
