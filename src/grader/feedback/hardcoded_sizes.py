"""Detect a hard-coded number for a value that a variant changes: a row count, or a variable in `set`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from grader.checks.proxy.failures import Mismatch
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.overrides import evaluate_constant
from grader.exercise.source_files import extract_code_lines
from grader.feedback.messages import format_comparison
from grader.feedback.source_index import SourceIndex
from grader.result import Finding, FindingId
from grader.runtime.protocol import SourceLine

_NUMBER_PATTERN = re.compile(r"(?<![\w.])\d[\d_]*(?:\.\d*)?(?:e[-+]?\d+)?(?![\w.])", re.IGNORECASE)
_STRING_OR_COMMENT_PATTERN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|#.*""")
_COMMON_CONSTANTS = {0, 1, 2}  # formulas contain these for other reasons


@dataclass(frozen=True)
class _Size:
    """A quantity that differs between the base dataset and a variant."""

    number: float  # its value on the base dataset
    expression: str  # the Python expression that gives its value on any dataset
    explanation: str  # for the student


def find_hardcoded_size(
    scored: ScoredQuestion, source_index: SourceIndex, answer_location: SourceLine | None
) -> tuple[Finding, SourceLine] | None:
    """Return a finding and its line, if `scored` fails only on variants that change a hard-coded number."""
    if scored.check_result.spec.is_base_dataset or not isinstance(scored.failure, Mismatch):
        return None
    sizes = list(_iter_changed_sizes(scored))
    if not sizes:
        return None
    for location, numbers in _iter_numeric_literals(scored, source_index, answer_location):
        if size := next((size for size in sizes if size.number in numbers), None):
            finding = Finding(
                id=FindingId.TYPED_NUMBER,
                title=f"{size.number:g} is typed in place of {size.expression}",
                message=f"{format_comparison(scored)} This line has the number {size.number:g}. {size.explanation}",
                next_step=f"Write `{size.expression}` there, so that your code follows it.",
            )
            return finding, location
    return None


def _iter_changed_sizes(scored: ScoredQuestion) -> Iterator[_Size]:
    """Yield the sizes that every failed variant changes."""
    failed_specs = [check_result.spec for check_result in scored.check_results if not check_result.has_passed]
    for name, override in failed_specs[0].dataset.overrides.items():
        number = evaluate_constant(override.starter_sources[0])
        if isinstance(number, int | float) and all(name in spec.dataset.overrides for spec in failed_specs):
            explanation = f"That is `{name}` in the lesson, but the work is also run with `{name} = {override.source}`."
            yield _Size(number, name, explanation)
    base_counts = scored.check_results[0].spec.recording.row_counts
    # Label arrays come first, because `len(y_test)` is the clearest suggestion.
    for name in sorted(base_counts, key=lambda name: (not name.startswith("y"), len(name))):
        if all(spec.recording.row_counts.get(name, base_counts[name]) != base_counts[name] for spec in failed_specs):
            explanation = f"That is the length of `{name}` on the lesson's data, and other data has another length."
            yield _Size(base_counts[name], f"len({name})", explanation)


def _iter_numeric_literals(
    scored: ScoredQuestion, source_index: SourceIndex, answer_location: SourceLine | None
) -> Iterator[tuple[SourceLine, set[float]]]:
    """Yield the numbers on each line that the student wrote: the answer's line, those above it, then those below."""
    starter_lines = {line.strip() for line in extract_code_lines(scored.check_result.exercise.starter_code_cells)}
    locations = [
        SourceLine(cell_number, line_number)
        for cell_number, cell in enumerate(source_index.submission.cells, 1)
        for line_number, line in enumerate(cell.source.split("\n"), 1)
        if line.strip() not in starter_lines and not line.lstrip().startswith(("print(", "assert "))
    ]
    preceding_locations = [location for location in locations if not answer_location or location <= answer_location]
    for location in [*reversed(preceding_locations), *locations[len(preceding_locations) :]]:
        code = _STRING_OR_COMMENT_PATTERN.sub("", source_index.get_line_text(location)[:1000])
        numbers = {float(literal.replace("_", "")) for literal in _NUMBER_PATTERN.findall(code)}
        yield location, numbers - _COMMON_CONSTANTS
