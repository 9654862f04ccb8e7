"""Implement `grader import DIRECTORY` for a project: copy it into solutions/<id>, build it, and report on its tests."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import tomli_w

from grader.authoring.build.command import build_exercise
from grader.authoring.compiled_files import write_compiled_files
from grader.authoring.importing.strength_report import report_test_strength
from grader.authoring.project.compile import list_imported_libraries
from grader.authoring.project.layout import ProjectLayout, classify_files
from grader.authoring.project.report import format_names
from grader.authoring.project.settings import SETTINGS_FILE
from grader.authoring.project.source import (
    PROJECT_DIRECTORY,
    STARTER_DIRECTORY,
    load_project_source,
    read_project_files,
)
from grader.authoring.scaffolding import validate_new_exercise_id
from grader.engine.grader import Grader
from grader.errors import ExerciseError, UsageError
from grader.exercise.loader import load_exercise
from grader.exercise.modules import add_missing_modules
from grader.exercise.private_files import PrivateFiles
from grader.file_io import replace_file
from grader.submission.parser import Submission

_GRADESCOPE_SETUP_FILES = {"run_autograder", "setup.sh", "deploy_key", "ssh_config"}


@dataclass(frozen=True)
class ProjectDirectories:
    """The directories that the command line names."""

    solution: Path
    starter: Path | None = None
    tests: Path | None = None


def import_project(directories: ProjectDirectories, exercise_id: str, course_directory: Path) -> Iterator[str]:
    """Import the project as `exercise_id`, and yield the lines of the report. If that fails, leave nothing behind."""
    validate_new_exercise_id(exercise_id, course_directory)
    public_directory = course_directory / "exercises" / exercise_id
    private_directory = course_directory / "solutions" / exercise_id
    try:
        layout = _copy_project(directories, course_directory, private_directory)
        yield f"Students complete: {format_names(sorted(layout.stubs))}"
        if solution_only_paths := sorted(layout.solution_files.keys() - layout.stubs.keys()):
            yield f"Students do not get, since only the solution has: {format_names(solution_only_paths)}"
        yield from write_compiled_files(private_directory / PROJECT_DIRECTORY, public_directory)
        if helper_paths := _list_public_helpers(layout, public_directory):
            yield f"Students get these, since visible tests import them: {format_names(helper_paths)}"
        build_exercise(PrivateFiles(load_exercise(public_directory), private_directory.resolve()))
    except BaseException as error:
        for directory in (public_directory, private_directory):
            shutil.rmtree(directory, ignore_errors=True)
        if isinstance(error, ExerciseError):  # the directory is a command-line argument, and not yet an exercise
            copy_path = str(private_directory / PROJECT_DIRECTORY)
            raise UsageError(str(error).replace(copy_path, str(directories.solution))) from error
        raise
    yield from _report_test_strength(PrivateFiles(load_exercise(public_directory), private_directory.resolve()))


def _copy_project(directories: ProjectDirectories, course_directory: Path, private_directory: Path) -> ProjectLayout:
    """Write project/, starter/ and project.toml under `private_directory`, and return their layout."""
    named_directories = [directories.solution, directories.starter, directories.tests]
    # Any of these may be inside another.
    course_directories = [course_directory / "exercises", course_directory / "solutions"]
    excluded_directories = tuple(path.resolve() for path in (*named_directories, *course_directories) if path)
    solution_files, starter_files, test_files = (
        _read_directory(directory, excluded_directories) if directory else {} for directory in named_directories
    )
    if directories.tests:
        test_files = _locate_test_files(test_files, directories.tests, solution_files | starter_files)
    for directory_name, files in ((PROJECT_DIRECTORY, solution_files | test_files), (STARTER_DIRECTORY, starter_files)):
        for path, content in files.items():
            replace_file(private_directory / directory_name / path, content)
    settings: dict[str, object] = {"format": 1, "title": private_directory.name}
    if test_files:
        settings["test_files"] = _summarize_paths(test_files, solution_files | starter_files)
    replace_file(private_directory / SETTINGS_FILE, tomli_w.dumps(settings).encode())
    layout = classify_files(load_project_source(private_directory))
    settings["libraries"] = _find_distributions(list_imported_libraries(layout))
    replace_file(private_directory / SETTINGS_FILE, tomli_w.dumps(settings).encode())
    return layout


def _read_directory(directory: Path, excluded_directories: tuple[Path, ...]) -> dict[str, bytes]:
    if not directory.is_dir():
        raise UsageError(f"There is no directory {directory}.")
    files = read_project_files(directory, excluded_directories)
    if not any(path.endswith(".py") for path in files):
        raise UsageError(
            f"{directory} holds no Python module, no nbgrader source notebook and no Otter master notebook."
        )
    return {path: content for path, content in files.items() if path not in _GRADESCOPE_SETUP_FILES}


def _locate_test_files(files: dict[str, bytes], directory: Path, project_files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the `files` of `directory` by their path in the project, without its copies of the project's own files.

    A directory named like `tests` keeps its name. Any other, such as an autograder's, is merged into the top level.
    """
    name = directory.resolve().name
    prefix = f"{name}/" if "test" in name.lower() and not any(path.startswith("tests/") for path in files) else ""
    return {
        f"{prefix}{path}": content
        for path, content in files.items()
        if f"{prefix}{path}" not in project_files or "test" in f"{prefix}{path}".lower()
    }


def _summarize_paths(test_files: dict[str, bytes], project_files: dict[str, bytes]) -> list[str]:
    """Return patterns for `test_files`: a top-level directory where the project has nothing else in it, else a path."""
    shared_directories = {path.partition("/")[0] for path in project_files.keys() - test_files.keys()}
    return sorted({path if (top := path.partition("/")[0]) in shared_directories else top for path in test_files})


def _list_public_helpers(layout: ProjectLayout, public_directory: Path) -> list[str]:
    """Return the suite's released helper modules that the starter lacks. One may be a reference implementation."""
    paths = layout.suite_files.keys() - set(layout.test_paths) - (layout.source.starter_files or {}).keys()
    modules = [path for path in paths if path.endswith(".py") and not path.endswith(("conftest.py", "__init__.py"))]
    return sorted(path for path in modules if (public_directory / "assets" / path).is_file())


def _find_distributions(module_names: list[str]) -> list[str]:
    distributions_by_module = metadata.packages_distributions() if module_names else {}
    return sorted({name for module in module_names for name in distributions_by_module.get(module, ())[:1]})


def _report_test_strength(private: PrivateFiles) -> Iterator[str]:
    exercise = private.exercise
    with Grader(exercise, private if private.has_hidden_tests else None) as grader:
        result = grader.grade_submission(add_missing_modules(exercise, Submission("starter", "cells", [])))
        passed_ids = [question.id for question in result.questions if question.status == "passed" or question.score]
        yield from report_test_strength(private, passed_ids, grader.sandbox)
