"""Find the files to check, the exercise that each belongs to, and its helper files."""

import contextlib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.errors import GraderError, UnreadableSubmissionError, UsageError
from grader.exercise import catalog
from grader.exercise.loader import Exercise, load_exercise
from grader.exercise.modules import add_missing_modules, get_module_stubs, is_module_name
from grader.exercise.private_directories import is_private_path
from grader.exercise.submission_selection import (
    compute_relevance,
    is_unmodified_starter,
    parse_programs,
    select_submission_files,
)
from grader.student import project_files
from grader.student.starter_files import MARKER_FILE, read_marker_file
from grader.submission.archives import is_ignored_path
from grader.submission.imports import find_imported_members, find_module_references
from grader.submission.parser import Submission, parse_submission, read_submitted_file

_PROGRAM_SUFFIXES = (".py", ".ipynb", ".txt", ".json")


@dataclass(frozen=True)
class CheckTarget:
    """A file to check, or the directory of a project without a notebook, and its exercise."""

    path: Path
    exercise: Exercise
    live_submission: Submission | None = None  # the cells of an open notebook, graded instead of `path`


def find_candidate_exercises(directory: Path, exercise_name: str | None) -> list[Exercise]:
    """Return the exercise `exercise_name`, else those in the marker file of `directory` or the cwd, else all.

    Inside a project, the marker file may be in a parent of `directory`.
    """
    if exercise_name:
        return [catalog.find_exercise(exercise_name)]
    for search_directory in (directory, Path()):
        if names := read_marker_file(search_directory):
            return [catalog.find_exercise(name, search_directory) for name in names]
    return _find_enclosing_projects(directory) or [
        load_exercise(path) for path in catalog.list_available_exercises().values()
    ]


def _find_enclosing_projects(directory: Path) -> list[Exercise]:
    for parent in directory.resolve().parents:
        with contextlib.suppress(GraderError, OSError):  # a marker file so far away may be anyone's
            if names := read_marker_file(parent):
                return [
                    exercise for name in names if (exercise := catalog.find_exercise(name, parent)).settings.modules
                ]
    return []


def find_path_targets(path: Path, exercises: list[Exercise]) -> list[CheckTarget]:
    """Return the targets for the file or directory `path`. A module stands for its whole project."""
    if path.is_dir():
        return find_directory_targets(path, exercises)
    target = resolve_file_target(path, exercises)
    exercise = target.exercise
    if exercise.settings.modules and not exercise.has_only_modules and is_module_name(exercise, path.name):
        return find_directory_targets(project_files.find_project_directory(exercise, path), [exercise])
    return [target]


def resolve_file_target(path: Path, exercises: list[Exercise]) -> CheckTarget:
    if len(exercises) > 1:
        exercises = _find_projects(path, exercises) or exercises
    if len(exercises) == 1:  # skip parsing, so that an unreadable file still gets a result for this exercise
        return CheckTarget(path, exercises[0])
    submission = parse_submission(path.name, read_submitted_file(path))
    return CheckTarget(path, identify_exercise(submission, exercises, path))


def _find_projects(path: Path, exercises: list[Exercise]) -> list[Exercise]:
    """Return the projects among `exercises` that have a module at or under `path`."""
    projects = [exercise for exercise in exercises if exercise.settings.modules]
    return [project for project in projects if project_files.has_project_modules(project, path)]


def identify_exercise(submission: Submission, exercises: list[Exercise], path: Path | None = None) -> Exercise:
    """Return the one of `exercises` that matches `submission`, or raise UsageError if there is no unique match.

    `path` is None for an open notebook.
    """
    if len(exercises) > 1:
        exercises = _find_best_matching_exercises(path.name if path else "", submission, exercises)
    if len(exercises) == 1:
        return exercises[0]
    if path:
        raise UsageError(f"Which exercise is {path} for? Name it with --exercise. `grader start` lists them.")
    raise UsageError('Which exercise is this? Run more of its cells first, or write grader.check(exercise="ID").')


def find_directory_targets(directory: Path, exercises: list[Exercise]) -> list[CheckTarget]:
    """Return the submissions in `directory`. Raise UsageError if there are none."""
    projects = [exercise for exercise in exercises if exercise.has_only_modules]
    targets = _find_program_targets(directory, exercises)
    targets += [
        CheckTarget(directory, project)
        for project in (_find_projects(directory, projects) if exercises[1:] else projects)
    ]
    if not targets:
        location = "this folder" if directory == Path() else directory
        raise UsageError(
            f"There is no notebook or script to check in {location}. Name one, or begin with `grader start`."
        )
    return targets


def _find_program_targets(directory: Path, exercises: list[Exercise]) -> list[CheckTarget]:
    """Return the edited notebooks and scripts in `directory`, or the unmodified starters if there are none."""
    files = _read_files(path for path in sorted(directory.iterdir()) if path.suffix.lower() in _PROGRAM_SUFFIXES)
    programs = parse_programs(files)
    exercises_by_file = {
        name: _find_best_matching_exercises(name, program, exercises) for name, program in programs.items()
    }
    corrupt_names = {name for name in files.keys() - programs if name.lower().endswith((".ipynb", ".py"))}
    targets = []
    for exercise in (exercise for exercise in exercises if not exercise.has_only_modules):
        file_names = {name for name in programs if len(exercises) == 1 or exercises_by_file[name] == [exercise]}
        file_names |= {name for name in corrupt_names if len(exercises) == 1 or exercise.id in name}
        selected_names = select_submission_files(exercise, {name: files[name] for name in sorted(file_names)})
        targets += [CheckTarget(directory / name, exercise) for name in selected_names]
    edited_targets = [
        target
        for target in targets
        if target.path.name not in programs or not is_unmodified_starter(target.exercise, programs[target.path.name])
    ]
    return edited_targets or targets


def load_submission(
    target: CheckTarget, private_directories: list[Path], helper_files: dict[str, bytes] | None = None
) -> Submission:
    """Read `target` with `helper_files`, or if that is None, with the student's files from the same directory.

    A project's own files are read in either case.
    """
    exercise, path = target.exercise, target.path
    if exercise.has_only_modules or (exercise.settings.modules and project_files.is_archive(path)):
        return replace(
            project_files.load_project(exercise, path, private_directories, helper_files or {}), name=str(path)
        )
    submission = target.live_submission or parse_submission(str(path), read_submitted_file(path))
    if exercise.settings.modules:
        return project_files.add_project_files(exercise, path, submission, private_directories, helper_files or {})
    if helper_files is None:
        return add_local_files(exercise, path, submission, private_directories)
    return add_missing_modules(exercise, replace(submission, helper_files=helper_files))


def add_local_files(
    exercise: Exercise, path: Path, submission: Submission, private_directories: list[Path]
) -> Submission:
    """Add to `submission`, which was read from `path`, the student's files from the same directory."""
    module_paths = {*get_module_stubs(exercise), *(name for name in exercise.datasets[0].files if name.endswith(".py"))}
    missing_paths = {module.path for module in submission.modules if not module.submitted_path}
    submitted_files = {name: content for name, content in submission.helper_files.items() if name not in missing_paths}
    helper_files = read_local_helper_files(path, submission, private_directories, module_paths) | submitted_files
    return add_missing_modules(exercise, replace(submission, helper_files=helper_files))


def read_local_helper_files(
    path: Path, submission: Submission, private_directories: list[Path], module_paths: Collection[str] = ()
) -> dict[str, bytes]:
    """Return the contents of the `module_paths` that exist in the directory of `path`.

    If that directory has a marker file, also include the files that the code refers to, transitively. Skip any
    file for which `is_private_path` is true.
    """
    has_marker_file = (path.parent / MARKER_FILE).is_file()
    helper_files: dict[str, bytes] = {}
    pending_sources = [submission.code]
    while pending_sources:
        code = pending_sources.pop()
        names = {*module_paths, *(_find_referenced_files(code) if has_marker_file else ())}
        for name in sorted(names - {path.name} - helper_files.keys()):
            helper_path = path.parent / name
            # Comparing the resolved paths rejects a symbolic link in any component of `name`.
            is_regular_file = os.path.isfile(helper_path) and helper_path.resolve() == path.parent.resolve() / name
            if not is_regular_file or is_private_path(helper_path, private_directories, path.parent):
                continue
            if readable_files := _read_files([helper_path]):
                helper_files[name] = readable_files[helper_path.name]
                if name.endswith(".py"):
                    pending_sources.append(helper_files[name].decode(errors="replace"))
    return helper_files


def _find_referenced_files(code: str) -> set[str]:
    """Return the relative paths that `code` may refer to, through string literals or imports."""
    names = set(re.findall(r"""["'](?:\./)?(\w[\w ./-]{0,200})["']""", code))
    for parts in find_module_references(code) + [name.split(".") for name in find_imported_members(code)]:
        names.add("/".join(parts) + ".py")
        names |= {"/".join(parts[:length]) + "/__init__.py" for length in range(1, len(parts) + 1)}
    return {name for name in names if ".." not in name and not name.startswith("/")}


def _read_files(paths: Iterable[Path]) -> dict[str, bytes]:
    """Return the contents of `paths` by file name, skipping ignored and unreadable files."""
    files = {}
    for path in paths:
        with contextlib.suppress(UnreadableSubmissionError):
            if not is_ignored_path(path.name):
                files[path.name] = read_submitted_file(path)
    return files


def _find_best_matching_exercises(file_name: str, submission: Submission, exercises: list[Exercise]) -> list[Exercise]:
    """Return the exercise with the longest id in `file_name`, or else the most relevant ones, if any is relevant."""
    if name_matches := [exercise for exercise in exercises if exercise.id in file_name]:
        return [max(name_matches, key=lambda exercise: len(exercise.id))]
    scores = [compute_relevance(exercise, submission) for exercise in exercises]
    return [exercise for exercise, score in zip(exercises, scores, strict=True) if score == max(scores) >= 0.5]
