"""Classify a project's files as answer modules, provided files, suite files and files that only the solution has."""

import ast
import re
import warnings
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from grader.authoring.project.file_mentions import FileMentions
from grader.authoring.project.imports import ImportGraph
from grader.authoring.project.settings import matches_any_pattern
from grader.authoring.project.source import ProjectSource
from grader.errors import ExerciseError
from grader.exercise import regions
from grader.exercise.markers import REGION_NAMES, RegionError, validate_spelling
from grader.exercise.modules import make_stub

# In pytest's order of precedence, each with the text that makes it a pytest configuration file.
_CONFIG_MARKERS = {
    "pytest.toml": b"",
    "pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}
_PYTHON_FILES_OPTION = re.compile(r"^python_files\s*[=:]\s*(\[[^]]*\]|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_PYTEST_FILE_PATTERNS = ("test_*.py", "*_test.py")
_OTHER_FILE_PATTERNS = ("test*.py", "*_tests.py")  # unittest discovers the first
_ANY_TEST = re.compile(rb"^\s*(async )?def test|^class Test|TestCase|^test\w* *=|^from \S*test\S* import", re.MULTILINE)
_UNAMBIGUOUS_TEST = re.compile(rb"^\s*(async )?def test_|TestCase", re.MULTILINE)
_TEST_DIRECTORY_NAMES = {"test", "tests"}


@dataclass(frozen=True)
class ProjectLayout:
    """A project's files by role. No path is in two of `stubs`, `provided_files` and `suite_files`."""

    source: ProjectSource
    stubs: dict[str, bytes]  # the answer modules, as students receive them
    solution_files: dict[str, bytes]  # the solved answer modules, and the files that students do not receive
    provided_files: dict[str, bytes]
    suite_files: dict[str, bytes]  # the tests, with their helpers, data and configuration
    test_paths: list[str]  # the `suite_files` from which pytest collects tests
    config_path: str  # pytest's configuration file, or ""

    @cached_property
    def solved_files(self) -> dict[str, bytes]:
        """The working directory in which the author's suite passes."""
        return self.provided_files | self.suite_files | self.solution_files


def classify_files(source: ProjectSource) -> ProjectLayout:
    """Return the layout of `source`. Raise ExerciseError if it has no test or no answer module."""
    files = (source.starter_files or {}) | source.solution_files
    config_path = next((name for name, text in _CONFIG_MARKERS.items() if name in files and text in files[name]), "")
    file_patterns = _read_file_patterns(files.get(config_path, b""))
    test_paths = [path for path in files if _is_test_file(path, files[path], file_patterns, source)]
    suite_paths = {*test_paths, *(path for path in files if _is_support_file(path, source)), config_path} - {""}
    stubs = _find_stubs(source, files, test_paths, suite_paths)
    _validate_layout(source, test_paths, stubs)
    for path in (*test_paths, *stubs):
        _validate_syntax(files[path], source.format_path(path))
    suite_paths -= stubs.keys()
    solution_paths = stubs.keys() | _find_solution_only_paths(source, files, stubs, suite_paths)
    student_files = source.solution_files | (source.starter_files or {})
    return ProjectLayout(
        source,
        stubs,
        solution_files={path: files[path] for path in sorted(solution_paths)},
        provided_files={path: student_files[path] for path in sorted(files.keys() - suite_paths - solution_paths)},
        suite_files={path: files[path] for path in sorted(suite_paths)},
        test_paths=test_paths,
        config_path=config_path,
    )


def is_conftest(path: str) -> bool:
    return PurePosixPath(path).name == "conftest.py"


def _read_file_patterns(config: bytes) -> list[str]:
    """Return the value of `python_files` in the INI or TOML text `config`, or an empty list."""
    option = _PYTHON_FILES_OPTION.search(config.decode(errors="replace"))
    return [PurePosixPath(pattern).name for pattern in re.findall(r"[\w*?./-]+", option[1])] if option else []


def _is_test_file(path: str, content: bytes, configured_patterns: list[str], source: ProjectSource) -> bool:
    def has_matching_name(*patterns: str) -> bool:
        return any(fnmatchcase(PurePosixPath(path).name, pattern) for pattern in patterns)

    if not path.endswith(".py") or is_conftest(path):
        return False
    if configured_patterns:
        return has_matching_name(*configured_patterns) and (_is_support_file(path, source) or b"assert" in content)
    if has_matching_name(*_PYTEST_FILE_PATTERNS):
        return bool(_ANY_TEST.search(content))
    # A script such as test.py may evaluate a model, so it needs better evidence than its name.
    is_candidate = has_matching_name(*_OTHER_FILE_PATTERNS) or matches_any_pattern(path, source.settings.test_files)
    return is_candidate and bool(_UNAMBIGUOUS_TEST.search(content))


def _is_support_file(path: str, source: ProjectSource) -> bool:
    """Return whether `path` belongs to the suite by its location. A data directory such as data/test/ does not."""
    if is_conftest(path) or matches_any_pattern(path, source.settings.test_files):
        return True
    all_paths = [*source.solution_files, *(source.starter_files or ())]
    return any(
        other_path.endswith(".py") and other_path.startswith(f"{directory}/")
        for directory in PurePosixPath(path).parents
        if directory.name in _TEST_DIRECTORY_NAMES
        for other_path in all_paths
    )


def _find_stubs(
    source: ProjectSource, files: dict[str, bytes], test_paths: list[str], suite_paths: set[str]
) -> dict[str, bytes]:
    """Return the student's version of each answer module."""
    starter_files, stubs = source.starter_files or {}, {}
    graph = ImportGraph(files | starter_files)
    imported_paths = {
        path for importer in (*suite_paths, *starter_files) for path in graph.find_direct_imports(importer)
    }
    for path, content in files.items():
        if not path.endswith(".py") or path in test_paths or is_conftest(path):
            continue
        if path in starter_files and _normalize_text(starter_files[path]) != _normalize_text(content):
            stubs[path] = starter_files[path]
        elif stub := _make_validated_stub(content, source.format_path(path)):
            stubs[path] = stub
        elif _is_missing_from_starter(source, path) and path in imported_paths - suite_paths:
            stubs[path] = b""  # students write it from scratch
    return stubs


def _make_validated_stub(content: bytes, location: str) -> bytes | None:
    """Return `content` without its solution regions, or None if it has none. Raise ExerciseError for bad markup."""
    text = content.decode(errors="replace").replace("\r\n", "\n")
    try:
        validate_spelling(text, is_code=True)
        for region_name in REGION_NAMES:
            regions.remove_regions(text, region_name)
    except RegionError as error:
        raise ExerciseError(f"{location}: {error}") from error
    if stub := make_stub(content):
        _validate_syntax(content, location)
        _validate_syntax(stub, f"{location}, with its solution regions removed")
    return stub


def _validate_syntax(content: bytes, location: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            ast.parse(content)
    except SyntaxError as error:
        raise ExerciseError(f"{location}, line {error.lineno}: SyntaxError: {error.msg}") from error


def _find_solution_only_paths(
    source: ProjectSource, files: dict[str, bytes], stubs: dict[str, bytes], suite_paths: set[str]
) -> set[str]:
    """Return the files that may hold answers: those that the starter lacks and no code reads, and solved documents."""
    mentions = FileMentions(content for path, content in files.items() if path.endswith(".py"))
    return {
        path
        for path in files.keys() - suite_paths - stubs.keys() - (source.starter_files or {}).keys()
        if not matches_any_pattern(path, [*source.settings.files, *source.settings.private_files])
        if b"BEGIN SOLUTION" in files[path]
        or (_is_missing_from_starter(source, path) and (path.endswith(".py") or not mentions.is_mentioned(path)))
    }


def _is_missing_from_starter(source: ProjectSource, path: str) -> bool:
    if source.starter_files is None or path in source.starter_files:
        return False
    return bool(source.solution_files[path].strip())


def _normalize_text(content: bytes) -> list[bytes]:
    return [line.rstrip() for line in content.rstrip().splitlines()]


def _validate_layout(source: ProjectSource, test_paths: list[str], stubs: dict[str, bytes]) -> None:
    if not test_paths:
        raise ExerciseError(
            "The project has no tests: no file named test*.py or *_test.py defines a test function or a TestCase."
        )
    if not stubs and source.starter_files is not None:
        raise ExerciseError("No module differs between the solution and the starter, so students have nothing to do.")
    if not stubs:
        raise ExerciseError(
            "No module of the project has a solution region, and there is no starter. Put each answer between "
            "`# BEGIN SOLUTION` and `# END SOLUTION`, or supply the starter as a separate directory."
        )
