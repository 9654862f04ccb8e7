"""List every test in a project's suite, and decide which are hidden."""

import ast
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.authoring.project.layout import ProjectLayout
from grader.authoring.project.settings import SETTINGS_FILE, TestSettings, matches_pattern
from grader.errors import ExerciseError
from grader.exercise.definitions import FunctionNode, get_line_numbers, iter_functions, parse_module
from grader.exercise.markers import LINE_MARKER, RegionError, find_delimiter, validate_spelling
from grader.runtime.testing.suite_protocol import CollectedTest

_HIDDEN_DIRECTORY = re.compile(r"(tests?[_-])?(hidden|private)([_-]tests?)?")


@dataclass(frozen=True)
class SuiteTest:
    """A test function, with its settings."""

    description: CollectedTest
    settings: TestSettings
    is_hidden: bool
    is_collected: bool  # false if pytest deselects or skips it, or cannot import its file

    @property
    def node_id(self) -> str:
        return self.description.node_id

    @property
    def path(self) -> str:
        return self.node_id.partition("::")[0]


def list_suite_tests(layout: ProjectLayout, collected_tests: list[CollectedTest]) -> list[SuiteTest]:
    """Return `collected_tests`, followed by the other tests in the source, which may need to be hidden too."""
    collected_ids = {node_id for test in collected_tests for node_id in (test.node_id, test.definition_id)}
    defined_tests, marked_ids = [], set()
    for path in layout.test_paths:
        marked_lines = find_marked_lines(layout.suite_files[path], layout.source.format_path(path))
        for names, function in iter_functions(parse_module(layout.suite_files[path])):
            node_id = "::".join((path, *names))
            if not marked_lines.isdisjoint(get_line_numbers(function)):
                marked_ids.add(node_id)
            if function.name.startswith("test") and node_id not in collected_ids and not _is_fixture(function):
                defined_tests.append(_describe_definition(node_id, function))
    default_visibility = _find_default_visibility(layout)
    tests = []
    for test in (*collected_tests, *defined_tests):
        settings = layout.source.settings.get_test_settings(test.node_id)
        is_marked = not marked_ids.isdisjoint((test.node_id, test.definition_id))
        is_hidden = _is_hidden_by_default(test, default_visibility) if settings.hidden is None else settings.hidden
        tests.append(SuiteTest(test, settings, is_hidden or is_marked, test.node_id in collected_ids))
    _validate_patterns(layout, tests)
    return tests


def find_marked_lines(content: bytes, location: str) -> set[int]:
    """Return the numbers of the lines of `content` that a solution marker or a hidden tests marker covers."""
    marked_lines, open_regions = set[int](), set[str]()
    try:
        for number, encoded_line in enumerate(content.splitlines(), 1):
            line = encoded_line.decode(errors="replace")
            validate_spelling(line, is_code=True)
            delimited_regions = {name for name in ("SOLUTION", "HIDDEN TESTS") if find_delimiter(line, name)}
            if open_regions or delimited_regions or LINE_MARKER.fullmatch(line):
                marked_lines.add(number)
            open_regions ^= delimited_regions
    except RegionError as error:
        raise ExerciseError(f"{location}: {error}") from error
    if open_regions:
        raise ExerciseError(f"{location}: BEGIN {min(open_regions)} and END {min(open_regions)} are not paired")
    return marked_lines


def _is_hidden_by_default(test: CollectedTest, default_visibility: str) -> bool:
    if test.visibility:
        return test.visibility != "visible"
    directory_names = PurePosixPath(test.node_id.partition("::")[0]).parts[:-1]
    return default_visibility != "visible" or any(map(_HIDDEN_DIRECTORY.fullmatch, directory_names))


def _find_default_visibility(layout: ProjectLayout) -> str:
    """Return the visibility that a Gradescope autograder's run_tests.py gives the tests that state none."""
    runner_sources = [content for content in layout.solved_files.values() if b"JSONTestRunner(" in content]
    for node in (node for content in runner_sources for node in ast.walk(parse_module(content))):
        match node:
            case ast.keyword("visibility", ast.Constant(str(visibility))):
                return visibility
    return "visible"


def _describe_definition(node_id: str, function: FunctionNode) -> CollectedTest:
    """Describe a test from its source alone. A visibility that is not a literal counts as hidden."""
    arguments: dict[str, object] = {}
    for decorator in function.decorator_list:
        match decorator:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [argument, *_]):
                arguments[name] = argument.value if isinstance(argument, ast.Constant) else ast.unparse(argument)
    weight = arguments.get("weight", arguments.get("partial_credit"))
    return CollectedTest(
        node_id,
        title=(ast.get_docstring(function) or "").partition("\n")[0],
        weight=weight if isinstance(weight, int | float) else None,
        number=str(arguments.get("number", "")),
        visibility=str(arguments.get("visibility", "")),
        is_leaderboard_entry="leaderboard" in arguments,
    )


def _is_fixture(function: FunctionNode) -> bool:
    return any(
        "fixture" in ast.unparse(decorator).partition("(")[0].split(".") for decorator in function.decorator_list
    )


def _validate_patterns(layout: ProjectLayout, tests: list[SuiteTest]) -> None:
    """Raise ExerciseError for a pattern that matches no test, since a misspelled one could release a hidden test."""
    for pattern in layout.source.settings.tests:
        if not any(matches_pattern(test.node_id, pattern) for test in tests):
            example = f" A test's full name is like {tests[0].node_id}." if tests else ""
            raise ExerciseError(
                f'{layout.source.directory / SETTINGS_FILE}: [tests."{pattern}"] matches no test.{example}'
            )
