"""Match a submission's cells with the starter's, by id or by text, to find its test cells and written answers."""

import re
from collections.abc import Collection
from functools import cached_property

from grader.exercise.loader import Exercise
from grader.exercise.source_files import extract_code_lines
from grader.submission import embedded_images
from grader.submission.generated_cells import is_check_cell
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell

# In an Otter handout, the cell that follows the last answer to a question.
_OTTER_QUESTION_END = re.compile(r"\s*(<!-- END QUESTION -->|grader\.(check_all|export)\()")
_ANSWER_PLACEHOLDER = re.compile(
    r"YOUR ANSWER HERE|_Type your answer here, replacing this text\._|raise NotImplementedError\(\)|\.\.\."
)


class CellMatcher:
    """A matching between the cells of an exercise's starter and those of a submission.

    An index counts both code cells and text cells, from 0. A cell number counts only code cells, from 1.
    """

    def __init__(self, exercise: Exercise, submission: Submission) -> None:
        self._starter_cells = exercise.starter_cells
        self._submission = submission

    @property
    def matched_fraction(self) -> float:
        """The fraction of the starter's cells that have a match."""
        return len(self._matches) / max(1, len(self._starter_cells))

    def locate_test_cell(self, test_id: str) -> tuple[int | None, bool]:
        """Return the number of code cells before the test cell `test_id`, and whether the submission has that cell.

        A missing test cell is positioned before the next matched cell. The count is None for the end of the file.
        """
        test_index = self._find_starter_index(test_id)
        if test_index is None:
            return None, False
        if test_index in self._matches:
            return self._count_code_cells_before(self._matches[test_index]), True
        _, next_index = _find_enclosing_indices(self._matches, test_index, test_index)
        return (None if next_index is None else self._count_code_cells_before(next_index)), False

    @cached_property
    def test_cell_numbers(self) -> set[int]:
        """The numbers of the cells that contain a visible test and no other code."""
        return {
            self._get_cell_number(index)
            for starter_cell, index in self._find_matches_with_role("test")
            if _get_normalized_lines(starter_cell) == _get_normalized_lines(self._cells[index])
        }

    @cached_property
    def expected_error_cell_numbers(self) -> set[int]:
        """The numbers of the cells in which an error is expected: tests, and cells with the role "raises"."""
        raising_numbers = {self._get_cell_number(index) for _, index in self._find_matches_with_role("raises")}
        return self.test_cell_numbers | raising_numbers

    def is_check_call_cell(self, cell_number: int) -> bool:
        """Return whether the cell `cell_number` contains only a call such as `grader.check("q1")`."""
        return bool(re.fullmatch(r"\s*\w+\.check\([^()]*\)\s*", self._submission.cells[cell_number - 1].source))

    def find_answer_cells(self, cell_ids: Collection[str]) -> list[Cell]:
        """Return the submitted cells that match the answer cells `cell_ids`, and any cells inserted next to them.

        Blank answers, unmodified placeholders and check cells are omitted.
        """
        answer_indices = [index for index, cell in enumerate(self._starter_cells) if cell.id in cell_ids]
        if not answer_indices:
            return []
        other_matches = {index: match for index, match in self._matches.items() if index not in answer_indices}
        submitted_indices = {self._matches[index] for index in answer_indices if index in self._matches}
        previous_index, next_index = _find_enclosing_indices(other_matches, answer_indices[0], answer_indices[-1])
        for index in range(previous_index + 1, len(self._cells) if next_index is None else next_index):
            if _OTTER_QUESTION_END.match(self._cells[index].source):
                break
            submitted_indices.add(index)
        cells = [self._cells[index] for index in sorted(submitted_indices.difference(other_matches.values()))]
        placeholder_texts = {_get_normalized_lines(self._starter_cells[index]) for index in answer_indices}
        return [
            cell
            for cell in cells
            if _get_normalized_lines(cell) not in placeholder_texts
            and not is_blank_answer(cell)
            and not is_check_cell(cell)
        ]

    def _find_starter_index(self, cell_id: str) -> int | None:
        return next((index for index, cell in enumerate(self._starter_cells) if cell.id == cell_id), None)

    def _find_matches_with_role(self, role: str) -> list[tuple[Cell, int]]:
        """Return each matched starter cell that has `role`, with the index of the submitted cell that it matches."""
        matches = [(self._starter_cells[index], submitted_index) for index, submitted_index in self._matches.items()]
        return [(cell, submitted_index) for cell, submitted_index in matches if cell.role == role]

    def _get_cell_number(self, submitted_index: int) -> int:
        return self._count_code_cells_before(submitted_index) + 1

    def _count_code_cells_before(self, submitted_index: int) -> int:
        return sum(not cell.is_text for cell in self._cells[:submitted_index])

    @cached_property
    def _cells(self) -> list[Cell]:
        """The submission's code cells and text cells, in document order."""
        code_cells = [(index, 1, cell) for index, cell in enumerate(self._submission.cells)]
        text_cells = [(cell.preceding_code_cell_count, 0, cell) for cell in self._submission.text_cells]
        return [cell for _, _, cell in sorted(code_cells + text_cells, key=lambda entry: entry[:2])]

    @cached_property
    def _matches(self) -> dict[int, int]:
        """The index of each matched submitted cell, by starter index. The most reliable strategy is tried first."""
        indices_by_key: dict[tuple[str, ...], list[int]] = {}
        for submitted_index, cell in enumerate(self._cells):
            for key in _make_submitted_cell_keys(cell):
                indices_by_key.setdefault(key, []).append(submitted_index)
        matches: dict[int, int] = {}
        used_indices: set[int] = set()
        for strategy in ("id", "test_id", "text", "first_line"):
            last_match_index = -1
            for starter_index, cell in enumerate(self._starter_cells):
                candidates = [] if starter_index in matches else indices_by_key.get(_make_match_key(strategy, cell), [])
                candidates = [
                    index
                    for index in candidates
                    if index not in used_indices and self._cells[index].is_text == cell.is_text
                ]
                if strategy in ("text", "first_line"):  # text may be repeated, so it must match in the starter's order
                    later_matches = [match for index, match in matches.items() if index > starter_index]
                    limit = min(later_matches, default=len(self._cells))
                    candidates = [index for index in candidates if last_match_index < index < limit]
                if candidates:
                    matches[starter_index] = candidates[-1] if strategy == "id" else candidates[0]
                    used_indices.add(matches[starter_index])
                last_match_index = matches.get(starter_index, last_match_index)
        return matches


def _find_enclosing_indices(matches: dict[int, int], first_index: int, last_index: int) -> tuple[int, int | None]:
    """Return the indices of the submitted cells that enclose the starter's cells from `first_index` to `last_index`.

    They are -1 and None if `matches` has no earlier cell or no later cell, respectively.
    """
    previous_index = max((match for index, match in matches.items() if index < first_index), default=-1)
    later_indices = [match for index, match in matches.items() if index > last_index and match > previous_index]
    return previous_index, min(later_indices, default=None)


def _make_match_key(strategy: str, cell: Cell) -> tuple[str, ...]:
    """Return the lookup key of the starter's `cell` under `strategy`, or () if `strategy` does not apply to it."""
    if strategy == "id" or (strategy == "test_id" and cell.role == "test"):
        return strategy, cell.id
    if strategy == "test_id" or cell.role == "answer":
        return ()
    lines = _get_normalized_lines(cell)
    return (strategy, *lines) if strategy == "text" else (strategy, *lines[:1])


def _make_submitted_cell_keys(cell: Cell) -> list[tuple[str, ...]]:
    """Return the keys by which `cell` can match. Otter's handout has `grader.check("q1")` instead of the test."""
    checked_ids = re.findall(r"""\A\s*(?:\w+\.check\(["']|# TEST )([\w.-]+)""", cell.source)
    return [
        ("id", cell.id),
        *(("test_id", test_id) for test_id in checked_ids),
        ("text", *_get_normalized_lines(cell)),
        ("first_line", *_get_normalized_lines(cell)[:1]),
    ]


def get_text_lines(cell: Cell) -> tuple[str, ...]:
    """Return the non-blank lines of `cell`, without inline image data or the HTML comments that handouts may have."""
    source = re.sub(r"<!--[^<>]*-->", "", embedded_images.extract_inline_images(cell.source)[0])
    return tuple(line.strip() for line in source.split("\n") if line.strip())


def _get_normalized_lines(cell: Cell) -> tuple[str, ...]:
    if cell.is_text:
        return get_text_lines(cell)
    return tuple(extract_code_lines([cell])) or (cell.source.strip(),)


def is_blank_answer(cell: Cell) -> bool:
    """Return whether `cell` is empty, apart from the placeholders that nbgrader and Otter put in a handout."""
    return not _ANSWER_PLACEHOLDER.sub("", "".join(_get_normalized_lines(cell))).strip()
