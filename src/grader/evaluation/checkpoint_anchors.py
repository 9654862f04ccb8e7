"""Describe a question's checkpoint by the starter code around it, so that a child can locate it in a submission."""

from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import Checkpoint
from grader.exercise.starter_parser import StatementGroup, get_stub_names
from grader.runtime.protocol import CheckpointAnchors

# A student may repeat these statements anywhere, so they identify no position.
_AMBIGUOUS_PREFIXES = ("import ", "from ", "print(", "plt.", "pass")


def build_checkpoint_anchors(exercise: Exercise, checkpoint: Checkpoint) -> CheckpointAnchors:
    """Return the cell ids, names and provided statements that identify `checkpoint` in an edited starter."""
    cells = exercise.starter_statement_groups
    first_index, last_index = checkpoint.cell_index, checkpoint.last_cell_index
    later_cells = cells[last_index + 1 :]
    preceding_statements = _list_provided_statements(cells[: last_index + 1])

    # Where an earlier cell asks for the same names, the unique statements in between separate the two answers.
    earlier_indexes = [index for index in range(first_index) if get_stub_names(cells[index]) & set(checkpoint.names)]
    intervening_cells = cells[earlier_indexes[-1] + 1 : first_index] if earlier_indexes else []
    intervening_statements = _list_provided_statements(intervening_cells)

    later_names = {name for groups in later_cells for name in get_stub_names(groups)}
    cell_ids = [cell.id for cell in exercise.starter_code_cells]
    return CheckpointAnchors(
        cell_id=cell_ids[first_index],
        last_cell_id=cell_ids[last_index],
        other_cell_ids=cell_ids[:first_index] + cell_ids[last_index + 1 :],
        names=checkpoint.names,
        provided_before=[text for text in intervening_statements if preceding_statements.count(text) == 1],
        provided_after=[text for text in _list_provided_statements(later_cells) if text not in preceding_statements],
        later_names=sorted(later_names - set(checkpoint.names)),
        provided_statements=_list_provided_statements(cells),
        occurrence_index=checkpoint.occurrence_index,
        occurrence_count=checkpoint.occurrence_count,
    )


def _list_provided_statements(cells: list[list[StatementGroup]]) -> list[str]:
    texts = [text for groups in cells for group in groups if not group.is_stub for text in group.normalized_sources]
    return [text for text in texts if not text.startswith(_AMBIGUOUS_PREFIXES)]
