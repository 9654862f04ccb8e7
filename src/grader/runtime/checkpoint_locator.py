"""Find the positions at which a submission answers each question, from its source code alone."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from grader.runtime import cell_parser
from grader.runtime.cell_parser import Statement
from grader.runtime.execution_context import ExecutionContext
from grader.runtime.protocol import (
    END,
    PARSING,
    AnswerSpec,
    CheckpointAnchors,
    CheckpointCandidates,
    LocateCheckpoints,
    LocatedCheckpoints,
    Position,
    SkipList,
)
from grader.submission import name_analysis


@dataclass(frozen=True)
class _LocatedStatement:
    position: Position
    statement: Statement

    @cached_property
    def normalized_source(self) -> str:
        try:
            return ast.unparse(self.statement.node)
        except (RecursionError, ValueError):
            return ""

    @cached_property
    def modified_names(self) -> set[str]:
        return {name.lower() for name in name_analysis.find_modified_names(self.statement.node)}

    @cached_property
    def rebound_names(self) -> set[str]:
        return {name.lower() for name in name_analysis.find_overwritten_names(self.statement.node)}

    @cached_property
    def is_stub(self) -> bool:
        return name_analysis.is_stub(self.statement.node)

    def is_output_of(self, aliases: set[str]) -> bool:
        """Return whether the statement prints or displays a variable whose lowercase name is in `aliases`."""
        node = self.statement.node
        is_output = self.statement.echoes_value or self.normalized_source.startswith(("print(", "display("))
        return (
            is_output
            and isinstance(node, ast.Expr)
            and any(name.lower() in aliases for name in name_analysis.find_read_names(node))
        )


def locate_checkpoints(context: ExecutionContext, request: LocateCheckpoints) -> LocatedCheckpoints:
    """Return the candidate positions for each of `request.anchors`."""
    statements = [
        _LocatedStatement(position, statement) for position, statement in parse_statements(context, request.skip_list)
    ]
    return LocatedCheckpoints(
        [_CheckpointSearch(context, statements, anchors).find_candidates() for anchors in request.anchors]
    )


def parse_statements(context: ExecutionContext, skip_list: SkipList) -> Iterator[tuple[Position, Statement]]:
    """Yield the submission's top-level statements, skipping cells that are invalid or whose parsing hung before."""
    submission = context.load_request.submission
    for cell_number, cell in enumerate(submission.cells, 1):
        if Position(cell_number, PARSING) not in skip_list.statements:
            context.report_position(Position(cell_number, PARSING), 1)
            try:
                statements = cell_parser.parse_cell(cell_number, cell.source, submission.displays_last_expression)
            except cell_parser.PARSE_ERRORS:
                continue
            yield from ((Position(cell_number, index), statement) for index, statement in enumerate(statements))


class _CheckpointSearch:
    """The search for one question's checkpoint.

    Every index refers to `statements`, and a span is a (start, stop) pair of indices.
    """

    def __init__(
        self, context: ExecutionContext, statements: list[_LocatedStatement], anchors: CheckpointAnchors
    ) -> None:
        self.submission, self.statements, self.anchors = context.load_request.submission, statements, anchors
        self.alias_groups = [_get_aliases(name, context.load_request.answer_specs) for name in anchors.names]
        self.answer_names = {alias for aliases in self.alias_groups for alias in aliases}
        self.later_names = {name.lower() for name in anchors.later_names} - self.answer_names
        self.has_later_occurrence = anchors.occurrence_index < anchors.occurrence_count - 1
        self.cell_ids = [self.submission.cells[statement.position.cell - 1].id for statement in statements]
        self.later_provided_indices = self._find_later_provided_indices()
        earlier_sources = set(anchors.provided_statements) - set(anchors.provided_after)
        self.provided_indices = self.later_provided_indices | {
            index for index, statement in enumerate(statements) if statement.normalized_source in earlier_sources
        }

    def find_candidates(self) -> CheckpointCandidates:
        """Return up to two positions, best first.

        In order of preference: the end of the question's cell (found by its id), the next anchor statement, and the
        first statement that displays the answer.
        """
        cell_answer_indices = [
            index
            for index in self._find_answer_indices(self.answer_names)
            if self.cell_ids[index] == self.anchors.cell_id
        ]
        spans = [span for aliases in self.alias_groups if (span := self._find_span(aliases, cell_answer_indices))]
        if not spans:
            stop = min(self.later_provided_indices, default=len(self.statements))
            return CheckpointCandidates([self._get_position(stop)], is_answered=False)
        start, stop = max(span[0] for span in spans), min(span[1] for span in spans)
        positions = [self._find_next_anchor(start, stop), self._find_first_output(start)]
        if cell_answer_indices and self.anchors.last_cell_id in self.cell_ids[cell_answer_indices[-1] :]:
            positions.insert(0, self._find_cell_end(cell_answer_indices[-1]))
        return CheckpointCandidates(list(dict.fromkeys(positions))[:2])

    def _find_later_provided_indices(self) -> set[int]:
        """Return the indices of the provided statements that follow the question.

        An answer may have the same source as a later provided statement. The last match then counts as the provided
        one.
        """
        modifying_indices = [
            index
            for index, statement in enumerate(self.statements)
            if statement.modified_names & self.answer_names and not statement.is_stub
        ]
        first_answer_index = next(
            (index for index in modifying_indices if self.cell_ids[index] == self.anchors.cell_id), None
        )
        remaining_counts, indices = Counter(self.anchors.provided_after), set()
        for index, statement in reversed(list(enumerate(self.statements))):
            if remaining_counts[statement.normalized_source] and index != first_answer_index:
                remaining_counts[statement.normalized_source] -= 1
                indices.add(index)
        return indices

    def _find_answer_indices(self, aliases: set[str]) -> list[int]:
        """Return the indices of the student's statements that modify a name in `aliases`, excluding stubs."""
        return [
            index
            for index, statement in enumerate(self.statements)
            if statement.modified_names & aliases and not statement.is_stub and index not in self.provided_indices
        ]

    def _find_span(self, aliases: set[str], cell_answer_indices: list[int]) -> tuple[int, int] | None:
        """Return the span from this question's first answer in `aliases` to the next question's, or None."""
        anchors, answer_indices = self.anchors, self._find_answer_indices(aliases)
        if anchors.occurrence_count == 1:
            candidates = [index for index in answer_indices if index in cell_answer_indices] or answer_indices
            return (candidates[0], len(self.statements)) if candidates else None
        is_set_in_other_cell = any(self.cell_ids[index] in anchors.other_cell_ids for index in answer_indices)
        if anchors.cell_id in self.cell_ids or is_set_in_other_cell:
            return self._find_span_by_cell_ids(answer_indices, cell_answer_indices)
        for anchor_index, statement in enumerate(self.statements):
            if statement.normalized_source in anchors.provided_before:
                remaining_count = anchors.occurrence_count - anchors.occurrence_index
                later_indices = [index for index in answer_indices if index > anchor_index]
                occurrences = self._find_occurrences(aliases, later_indices, remaining_count, anchor_index)
                return self._find_span_by_order(occurrences, 0, remaining_count)
        occurrences = self._find_occurrences(aliases, answer_indices, anchors.occurrence_count, anchor_index=-1)
        return self._find_span_by_order(occurrences, anchors.occurrence_index, anchors.occurrence_count)

    def _find_span_by_cell_ids(
        self, answer_indices: list[int], cell_answer_indices: list[int]
    ) -> tuple[int, int] | None:
        """Return the answer's span in the question's cell, in new cells below it, or in the statement just before it.

        If the question's cell was deleted, search the new cells in order.
        """
        anchors, other_cell_ids = self.anchors, self.anchors.other_cell_ids
        new_cell_indices = [index for index in answer_indices if self.cell_ids[index] not in other_cell_ids]
        if anchors.cell_id not in self.cell_ids:
            return self._find_span_by_order(new_cell_indices, anchors.occurrence_index, anchors.occurrence_count)
        cell_start = self.cell_ids.index(anchors.cell_id)
        stop = len(self.statements)
        for index in range(cell_start, len(self.statements)):
            if self.cell_ids[index] in other_cell_ids and self.statements[index].modified_names & self.answer_names:
                stop = index
                break
        candidates = [index for index in answer_indices if index in cell_answer_indices]
        candidates = candidates or [index for index in answer_indices if cell_start <= index < stop]
        if candidates:
            return candidates[0], stop if stop > candidates[0] else len(self.statements)
        return (cell_start - 1, cell_start) if cell_start - 1 in new_cell_indices else None

    def _find_occurrences(
        self, aliases: set[str], answer_indices: list[int], occurrence_count: int, anchor_index: int
    ) -> list[int]:
        """Return the index at which each answer starts after `anchor_index`, for a name that several questions share.

        A blank stub counts as an occurrence if that makes the total equal `occurrence_count`.
        """
        rebinding_indices = [
            index
            for index, statement in enumerate(self.statements)
            if index > anchor_index and statement.rebound_names & aliases and index not in self.provided_indices
        ]
        answered_indices = [index for index in rebinding_indices if index in answer_indices]
        for occurrences in (
            self._select_first_per_cell(rebinding_indices),
            rebinding_indices,
            answered_indices,
            self._select_first_per_cell(answer_indices),
        ):
            if len(occurrences) == occurrence_count:
                return occurrences
        for occurrences in (self._select_first_per_cell(answered_indices), answered_indices):
            if len(occurrences) > occurrence_count:
                return occurrences
        return answer_indices

    def _find_span_by_order(
        self, occurrences: list[int], occurrence_index: int, occurrence_count: int
    ) -> tuple[int, int] | None:
        """Return the span from occurrence `occurrence_index` up to the occurrences that later questions need.

        If there are more than `occurrence_count` occurrences, the span includes the surplus.
        """
        if not occurrences:
            return None
        start = occurrences[min(occurrence_index, len(occurrences) - 1)]
        later_count = occurrence_count - 1 - occurrence_index
        stop = occurrences[-later_count] if 0 < later_count <= len(occurrences) else len(self.statements)
        return start, stop if stop > start else len(self.statements)

    def _select_first_per_cell(self, indices: list[int]) -> list[int]:
        return sorted({self.statements[index].position.cell: index for index in reversed(indices)}.values())

    def _find_next_anchor(self, start: int, stop: int) -> Position:
        """Return the position of the first anchor between `start` and `stop`, or else the position of `stop`.

        An anchor is a later provided statement, the answer to a later question, or a stub that would reset this answer.
        """
        for index in range(start + 1, stop):
            statement = self.statements[index]
            if (
                index in self.later_provided_indices
                or statement.rebound_names & self.later_names
                or (statement.is_stub and statement.modified_names & self.answer_names)
            ):
                return statement.position
        return self._get_position(stop)

    def _find_first_output(self, start: int) -> Position:
        """Return the position of the first statement after `start` that displays the answer.

        The end of a notebook cell, later provided code or a later answer takes precedence if it comes first. If there
        is none of these, return the position at which a script first rebinds the answer, or END.
        """
        cell, rebinding_positions = self.statements[start].position.cell, []
        needs_provided_code = self.anchors.last_cell_id != self.anchors.cell_id
        for index, statement in list(enumerate(self.statements))[start + 1 :]:
            if self.submission.displays_last_expression and statement.position.cell != cell and not needs_provided_code:
                return Position(cell, PARSING)
            is_later_answer = (
                self.has_later_occurrence
                and statement.modified_names & self.answer_names
                and index not in self.provided_indices
            )
            if statement.is_output_of(self.answer_names) or index in self.later_provided_indices or is_later_answer:
                return statement.position
            if statement.rebound_names & self.answer_names and not self.submission.displays_last_expression:
                rebinding_positions.append(statement.position)
        return rebinding_positions[0] if rebinding_positions else END

    def _find_cell_end(self, last_answer_index: int) -> Position:
        """Return the position at which the cell `anchors.last_cell_id` ends.

        Of consecutive copies with that id, the last counts. If a later provided cell was merged into it, it ends at
        that cell's first statement.
        """
        last_index = last_answer_index + self.cell_ids[last_answer_index:].index(self.anchors.last_cell_id)
        cell = self.statements[last_index].position.cell
        for index in range(last_index + 1, len(self.statements)):
            if index in self.later_provided_indices and self.statements[index].position.cell == cell:
                return self.statements[index].position
            if self.statements[index].position.cell != cell and self.cell_ids[index] != self.anchors.last_cell_id:
                return Position(self.statements[index - 1].position.cell, PARSING)
        return END

    def _get_position(self, index: int) -> Position:
        return self.statements[index].position if index < len(self.statements) else END


def _get_aliases(name: str, answer_specs: list[AnswerSpec]) -> set[str]:
    """Return `name` and its aliases, in lowercase."""
    aliases = [alias for answer_spec in answer_specs if answer_spec.name == name for alias in answer_spec.aliases]
    return {alias.lower() for alias in (name, *aliases)}
