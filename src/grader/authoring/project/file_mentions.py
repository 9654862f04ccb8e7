"""Estimate from string literals whether some code reads a data file."""

import re
from collections.abc import Iterable
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from grader.authoring.project.imports import list_string_literals

_MAX_LITERAL_LENGTH = 300
_FORMAT_FIELD = re.compile(r"\{[^{}]*\}|%\d*[sd]")


class Mention(IntEnum):
    """How specifically code names a file."""

    NONE = 0
    SUFFIX = 1  # as in `name + ".npy"` or `"*.npy"`
    DIRECTORY = 2
    PATTERN = 3  # as in `f"case{index}.npy"`
    NAME = 4


class FileMentions:
    """The path components in the string literals of `modules`."""

    def __init__(self, modules: Iterable[bytes]) -> None:
        literals = {literal for content in modules for literal in list_string_literals(content)}
        self._components = {
            component
            for literal in literals
            if len(literal) <= _MAX_LITERAL_LENGTH
            for component in re.split(r"[/\\]", _FORMAT_FIELD.sub("*", literal))
        }
        self._patterns = [name for name in self._components if "*" in name and PurePosixPath(name).stem.strip("*_-. ")]

    def rank_mention(self, path: str) -> tuple[Mention, int]:
        """Return how specifically the code names `path`, and the depth of the innermost directory that it names."""
        file = PurePosixPath(path)
        depths = [depth for depth, name in enumerate(file.parts[:-1], 1) if name in self._components]
        return self._classify_mention(file, has_directory=bool(depths)), max(depths, default=0)

    def is_mentioned(self, path: str) -> bool:
        return self.rank_mention(path)[0] != Mention.NONE

    def _classify_mention(self, file: PurePosixPath, has_directory: bool) -> Mention:
        has_suffix = bool(file.suffix) and not self._components.isdisjoint((file.suffix, f"*{file.suffix}"))
        if file.name in self._components or (has_suffix and file.stem in self._components):
            return Mention.NAME
        if any(fnmatchcase(file.name, pattern) for pattern in self._patterns):
            return Mention.PATTERN
        if has_directory:
            return Mention.DIRECTORY
        return Mention.SUFFIX if has_suffix else Mention.NONE
