"""Define and read project.toml. docs/projects.md describes its keys."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from grader.exercise.settings import LimitSettings, read_toml

SETTINGS_FILE = "project.toml"
Points = Annotated[float, Meta(ge=0, lt=1e6)]
QuestionId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class TestSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A [tests.PATTERN] table. A key that is None keeps the value from the test or from an earlier table."""

    points: Points | None = None
    hidden: bool | None = None
    title: str | None = None
    hint: str | None = None
    forbid: str | list[str] | None = None


class ManualSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A [manual.ID] table: a question that a person marks."""

    points: Points = 1
    title: str = ""
    rubric: list[str] = []


class ProjectSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of project.toml."""

    format: Literal[1]
    title: str = ""
    libraries: list[str] = []
    test_files: list[str] = []  # patterns of further files that belong to the suite
    files: list[str] = []  # patterns of files that students get, although no code seems to use them
    private_files: list[str] = []  # patterns of files that only the hidden tests get
    limits: LimitSettings = LimitSettings()
    tests: dict[str, TestSettings] = {}  # by pattern
    manual: dict[QuestionId, ManualSettings] = {}

    def get_test_settings(self, node_id: str) -> TestSettings:
        """Return the merged settings of the tables that match `node_id`. A later table overrides an earlier one."""
        tables = [asdict(table) for pattern, table in self.tests.items() if matches_pattern(node_id, pattern)]
        return TestSettings(**{key: value for table in tables for key, value in table.items() if value is not None})


def read_project_settings(private_directory: Path) -> ProjectSettings:
    path = private_directory / SETTINGS_FILE
    return read_toml(path, ProjectSettings) if path.exists() else ProjectSettings(format=1)


def matches_pattern(node_id: str, pattern: str) -> bool:
    """Return whether the glob `pattern` matches consecutive components of `node_id`, which may also be a plain path."""
    components, pattern_components = (re.split(r"/|::", text.strip("/")) for text in (node_id, pattern))
    last_offset = len(components) - len(pattern_components)
    return any(all(map(fnmatchcase, components[offset:], pattern_components)) for offset in range(last_offset + 1))


def matches_any_pattern(node_id: str, patterns: Iterable[str]) -> bool:
    return any(matches_pattern(node_id, pattern) for pattern in patterns)
