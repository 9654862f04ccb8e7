"""Search the lines of a submission that ran, and describe a location as the student's editor shows it."""

import re
from functools import cached_property

from msgspec.structs import replace

from grader.result import Finding
from grader.runtime.protocol import END, SourceLine
from grader.submission.module_text import DEFINITION_PATTERN
from grader.submission.parser import Module, Submission

LAST_LINE = SourceLine(END.cell, 0)


class SourceIndex:
    """The source of `submission`, by SourceLine. Locations come from the child, so any may be out of range.

    Each of `aborted_lines` is the first line of its cell that did not run.
    """

    def __init__(self, submission: Submission, aborted_lines: list[SourceLine]) -> None:
        self.submission = submission
        self._aborted_line_by_cell = {location.cell: location.line for location in reversed(aborted_lines)}

    def attach_location(self, finding: Finding, location: SourceLine | None) -> Finding:
        """Return `finding` with the cell or file, line and source of `location`, or unchanged if there is none."""
        if not location or not (lines := self._get_cell_lines(location.cell)):
            return finding
        location = SourceLine(location.cell, min(max(location.line, 1), len(lines)))
        module = self.get_module(location)
        return replace(
            finding,
            file=module.path if module else None,
            cell=None if module else location.cell,
            line=self._get_line_number(location),
            location=self.describe_line(location),
            source=self.get_line_text(location)[:200],
        )

    def get_module(self, location: SourceLine | None) -> Module | None:
        """Return the module that contains `location`, or None if it is not in a module."""
        index = location.cell - len(self.submission.cells) - 1 if location else -1
        return self.submission.modules[index] if 0 <= index < len(self.submission.modules) else None

    def describe_line(self, location: SourceLine) -> str:
        line_text = f"line {self._get_line_number(location)}"
        if module := self.get_module(location):
            return f"{module.path}, {line_text}"
        return f"cell {location.cell}, {line_text}" if self.submission.kind == "notebook" else line_text

    def describe_cell(self, cell_number: int) -> str:
        """Return a phrase that identifies a cell: by its number in a notebook, and by its first line in a script."""
        if self.submission.kind == "notebook":
            return f"cell {cell_number}"
        return f"the code at line {self._get_line_number(SourceLine(cell_number, 1))}"

    def get_line_text(self, location: SourceLine | None) -> str:
        """Return the stripped line at `location`, or "" if there is none."""
        if not location:
            return ""
        return "".join(self._get_cell_lines(location.cell)[location.line - 1 : location.line]).strip()

    def get_assigned_expression(self, location: SourceLine | None) -> str:
        """Return the text after the first `=` of the line at `location`, without any comment."""
        return self.get_line_text(location).partition("#")[0].partition("=")[2]

    def get_unexecuted_source(self, cell_number: int) -> str:
        """Return the cell's source from its aborted line onwards, or "" if the cell ran to its end."""
        aborted_line = self._aborted_line_by_cell.get(cell_number)
        if aborted_line is None:
            return ""
        return "\n".join(self._get_cell_lines(cell_number)[aborted_line - 1 :])

    def get_cell_source(self, cell_number: int) -> str:
        return "\n".join(self._get_cell_lines(cell_number))

    def find_last_match(self, pattern: str, before: SourceLine = LAST_LINE) -> SourceLine | None:
        """Return the last executed line that precedes `before` and matches the regular expression `pattern`."""
        regex = re.compile(pattern)
        for location, text in reversed(self._executed_lines):
            if location < before and regex.search(text):
                return location
        return None

    def find_line_containing(self, text: str) -> SourceLine | None:
        """Return the last executed line that contains `text`."""
        return self.find_last_match(re.escape(text))

    def find_assignment(self, name: str, before: SourceLine = LAST_LINE) -> SourceLine | None:
        """Return the last executed line that precedes `before` and appears to assign `name`."""
        return self.find_last_match(rf"^[\w, ()\[\]]{{0,200}}\b{re.escape(name)}\b[\w, ()\[\]]{{0,200}}=(?!=)", before)

    def find_module_definition(self, dotted_name: str) -> SourceLine | None:
        """Return the line of a module that defines the function or class `dotted_name`, if just one fits it best.

        Any parts before the last may name its module or its class.
        """
        *qualifiers, name = dotted_name.split(".")
        ranks = {
            location: (len(scope.intersection(qualifiers)), -len(scope))
            for location, scope in self._definitions.get(name, {}).items()
        }
        best_rank = max(ranks.values(), default=None)
        best_locations = [location for location, rank in ranks.items() if rank == best_rank]
        return best_locations[0] if len(best_locations) == 1 else None

    def _get_line_number(self, location: SourceLine) -> int:
        """Return the line number that the student's editor shows for `location`."""
        cells = self.submission.cells
        return location.line + (cells[location.cell - 1].first_line - 1 if 1 <= location.cell <= len(cells) else 0)

    def _get_cell_lines(self, cell_number: int) -> list[str]:
        return self._lines_by_cell[cell_number - 1] if 1 <= cell_number <= len(self._lines_by_cell) else []

    @cached_property
    def _lines_by_cell(self) -> list[list[str]]:
        sources = [*(cell.source for cell in self.submission.cells), *self.submission.module_sources]
        return [source.split("\n") for source in sources]

    @cached_property
    def _definitions(self) -> dict[str, dict[SourceLine, set[str]]]:
        """By name, each definition in a module, with the names of its module, packages and top-level class."""
        definitions: dict[str, dict[SourceLine, set[str]]] = {}
        for cell_number, module in enumerate(self.submission.modules, len(self.submission.cells) + 1):
            module_scope, top_level_name = set(module.path.removesuffix(".py").split("/")), ""
            for line_number, text in enumerate(self._get_cell_lines(cell_number), 1):
                if match := DEFINITION_PATTERN.match(text):
                    top_level_name = top_level_name if text[0].isspace() else match[1]
                    scope = module_scope | {top_level_name} if text[0].isspace() else module_scope
                    definitions.setdefault(match[1], {})[SourceLine(cell_number, line_number)] = scope
        return definitions

    @cached_property
    def _executed_lines(self) -> list[tuple[SourceLine, str]]:
        """The location and text of each line of a cell that ran, excluding comment lines."""
        executed_lines = []
        for cell_number, lines in enumerate(self._lines_by_cell[: len(self.submission.cells)], 1):
            aborted_line = self._aborted_line_by_cell.get(cell_number, len(lines) + 1)
            for line_number, text in enumerate(lines[: aborted_line - 1], 1):
                if not text.lstrip().startswith("#"):
                    executed_lines.append((SourceLine(cell_number, line_number), text))
        return executed_lines
