"""Split a program's output into lines, parse the numbers on each, and pair them with the names that label them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from grader.checks.fixtures.alias_matcher import AliasMatch, AliasMatcher
from grader.runtime.protocol import SourceLine, StatementOutput

_ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_NUMBER_PATTERN = re.compile(
    r"""(?P<sign>(?<![^\s=:(\[{,])-)? (?:
        (?P<grouped> (?<![A-Za-z\d_.]) [1-9]\d{0,2}(?:,\d{3})+ (?![\d%]) (?:\.\d{1,30})? )   # 1,234.5
      | (?P<plain> (?<![\d_])(?<!\d\.) \d{1,30}\.\d{1,30}                # 0.95, even straight after a word
        | (?<![A-Za-z\d_])(?<!\d\.) \d{1,30} (?:,\d{1,20}(?![.\d]))?     # 95 or 0,95, but not the 64 of float64
        | (?<![\w.]) \.\d{1,30} )
    ) (?P<exponent>[eE][-+]?\d{1,2})? (?P<percent>\s?(?:\\?%|％|per\ ?cent))?""",
    re.VERBOSE,
)
_MAX_ROUNDING_ERROR = 0.01  # so "0.9" does not match 0.86
_MAX_LINE_LENGTH = 2_000
_MAX_LINES_PER_END = 1_000
_MAX_TABLE_ROWS = 12
_MAX_VALUES_PER_LINE = 8


class PrintedNumber(NamedTuple):
    """A number in a line of output. In its methods, `value / scale` is the quantity that the number represents."""

    value: float  # as written, so 95 for "95%"
    text: str
    start: int  # the index of `text` in its line
    is_percent: bool

    @property
    def is_integer(self) -> bool:
        return self.text.isdigit()

    def compute_tolerance(self, expected: float, scale: int) -> float:
        """Return the largest difference from `expected` that rounding explains, or for a percentage, truncation."""
        exponent = Decimal(f"{self.value:.10g}").normalize().as_tuple().exponent
        step = min(10.0 ** int(exponent) / scale, _MAX_ROUNDING_ERROR)
        if scale > 1 and self.value / scale < expected:
            return step + 1e-9
        return 0.55 * step + 1e-9  # just over half a step, since the value may have been rounded twice

    def matches_value(self, expected: float, scale: int) -> bool:
        difference = abs(self.value / scale - expected)
        return difference <= _MAX_ROUNDING_ERROR and difference <= self.compute_tolerance(expected, scale)


@dataclass(frozen=True, eq=False)
class PrintedLine:
    """A line of output, with the names and numbers that it contains."""

    text: str
    output: StatementOutput  # the output in which the line ends
    alias_matches: list[AliasMatch]
    numbers: list[PrintedNumber]

    @property
    def location(self) -> SourceLine:
        return SourceLine(self.output.position.cell, self.output.line)

    @property
    def values(self) -> list[PrintedNumber]:
        """The numbers that may be answers. Next to a decimal, an integer is likely part of a label or a formula."""
        return [number for number in self.numbers if not number.is_integer] or self.numbers

    @property
    def has_too_many_values(self) -> bool:
        """Whether the line has so many values, as in a wide table or a long array, that one may match by chance."""
        return len(self.values) > _MAX_VALUES_PER_LINE


class LabelledNumber(NamedTuple):
    """A printed number that may be the value of `name`."""

    name: str
    number: PrintedNumber
    line: PrintedLine
    is_unambiguous: bool  # there are as many values as names
    is_adjacent: bool  # the names and values also alternate, on one line


def parse_output_lines(outputs: list[StatementOutput], name_matcher: AliasMatcher) -> list[PrintedLine]:
    """Parse the non-blank lines of stdout and stderr in `outputs`, omitting the middle of a very long output."""
    texts, partial_line = [], ""
    for output in outputs:
        *complete_lines, partial_line = (partial_line + _ANSI_COLOR_PATTERN.sub("", output.stdout)).split("\n")
        texts += [(text, output) for text in (*complete_lines, *output.stderr.splitlines()) if text.strip()]
        partial_line = partial_line[-_MAX_LINE_LENGTH:]
    if partial_line:
        texts.append((partial_line, outputs[-1]))
    del texts[_MAX_LINES_PER_END:-_MAX_LINES_PER_END]
    return [parse_output_line(text[:_MAX_LINE_LENGTH], output, name_matcher) for text, output in texts]


def parse_output_line(text: str, output: StatementOutput, name_matcher: AliasMatcher) -> PrintedLine:
    """Parse the line `text` of `output`. Consecutive matches of the same name count as one."""
    text = re.sub(r"^\s*\d{1,2}[.)]\s", "", text)  # the marker of a numbered list
    numbers = []
    for match in _NUMBER_PATTERN.finditer(text):
        digits = match["grouped"].replace(",", "") if match["grouped"] else match["plain"].replace(",", ".")
        value = float(f"{match['sign'] or ''}{digits}{match['exponent'] or ''}")
        numbers.append(PrintedNumber(value, match[0], match.start(), bool(match["percent"])))
    if all(number.is_integer for number in numbers):
        fractions = re.finditer(r"\b(\d{1,9})/([1-9]\d{0,8})\b", text)
        numbers += [
            PrintedNumber(int(fraction[1]) / int(fraction[2]), fraction[0], fraction.start(), is_percent=False)
            for fraction in fractions
        ]
    alias_matches = name_matcher.find_matches(text)
    duplicates = [current for previous, current in pairwise(alias_matches) if previous.name == current.name]
    distinct_matches = [alias_match for alias_match in alias_matches if alias_match not in duplicates]
    return PrintedLine(text, output, distinct_matches, numbers)


def iter_labelled_numbers(lines: list[PrintedLine]) -> Iterator[LabelledNumber]:
    """Yield each number in `lines` with a name that may label it, from the same line or from a heading above."""
    heading, row_count = None, 0
    for line in lines:
        if line.alias_matches:
            yield from _iter_inline_labels(line)
            heading = line if all(number.is_integer for number in line.numbers) else None
            row_count = 0
        elif heading and line.numbers and row_count < _MAX_TABLE_ROWS:
            yield from _iter_column_labels(heading, line, is_first_row=not row_count)
            row_count += 1


def _iter_inline_labels(line: PrintedLine) -> Iterator[LabelledNumber]:
    """Pair the names on `line` with its numbers: in order if their counts are equal, and otherwise by position."""
    alias_matches = line.alias_matches
    values = line.numbers if len(line.numbers) == len(alias_matches) else line.values
    if len(values) == len(alias_matches):
        tokens = [(alias_match.start, "name") for alias_match in alias_matches]
        tokens += [(value.start, "value") for value in values]
        is_alternating = all(kind != next_kind for (_, kind), (_, next_kind) in pairwise(sorted(tokens)))
        for alias_match, value in zip(alias_matches, values, strict=True):
            yield LabelledNumber(alias_match.name, value, line, is_unambiguous=True, is_adjacent=is_alternating)
        if len(alias_matches) > 1:
            return
    # Each name labels the numbers after it if a value follows the last name, and otherwise the numbers before it.
    bounds = [0, *(alias_match.start for alias_match in alias_matches), len(line.text)]
    has_trailing_values = any(value.start > bounds[-2] for value in line.values)
    for index, alias_match in enumerate(alias_matches):
        start, stop = bounds[index + 1 : index + 3] if has_trailing_values else bounds[index : index + 2]
        for number in line.numbers:
            if len(alias_matches) == 1 or start <= number.start < stop:
                yield LabelledNumber(alias_match.name, number, line, is_unambiguous=False, is_adjacent=False)


def _iter_column_labels(heading: PrintedLine, row: PrintedLine, is_first_row: bool) -> Iterator[LabelledNumber]:
    """Pair the names in `heading` with the numbers in `row`. A table's columns are counted from the right."""
    is_unambiguous = is_first_row and len(row.values) == len(heading.alias_matches)
    for index, alias_match in enumerate(heading.alias_matches):
        column_from_right = len(re.findall(r"[^\s|,;]*\w[^\s|,;]*", heading.text[alias_match.start :]))
        if is_unambiguous:
            numbers = [row.values[index]]
        elif len(heading.alias_matches) == 1:
            numbers = row.values
        else:
            numbers = row.numbers[::-1][column_from_right - 1 : column_from_right]
        for number in numbers:
            yield LabelledNumber(alias_match.name, number, row, is_unambiguous, is_adjacent=False)
