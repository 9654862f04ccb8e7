"""Detect that the provided code behaves differently on this machine than it did for the exercise's author."""

from msgspec.structs import replace

from grader.evaluation.runs import decode_answer
from grader.exercise.loader import Exercise
from grader.result import Finding, FindingId, Result
from grader.sandbox.session import Session
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import OmittedValue, WireValue


def find_environment_problem(exercise: Exercise, session: Session) -> str:
    """Run `session`'s provided code on each public dataset. Return why it fails or differs here, or else ""."""
    reference = exercise.reference
    later_cells = exercise.starter_statement_groups[len(exercise.provided_cells) :]
    reassigned_names = {name for groups in later_cells for group in groups for name in group.modified_names}
    names = [name for name in exercise.settings.provided_names if name not in reassigned_names]
    for dataset, recording in zip(exercise.datasets, reference.recordings, strict=True):
        output = session.start_run(dataset, names)
        for error in output.execution_errors:
            reason = f"{error.exception_name or error.kind}: {error.message}"
            return f"The exercise's given code fails on this machine ({reason})."
        for name, value in output.values.items():
            if _is_different_value(value, recording.values.get(name)):
                versions = ", ".join(f"{library} {version}" for library, version in reference.libraries.items())
                return f"The libraries here give another `{name}` than the author's did. Install {versions}."
    return ""


def add_library_version_note(result: Result, version_differences: str) -> Result:
    """Return `result` with a note about `version_differences`, unless its only failures are blank answers."""
    blank_ids = (FindingId.UNANSWERED, FindingId.BLANK_ANSWER)
    if not version_differences or all(finding.is_note or finding.id in blank_ids for finding in result.findings):
        return result
    note = Finding(
        id="other-libraries",
        title="The libraries here are not the author's",
        message=f"This computer has {version_differences}. "
        "That can change results, so right work may be marked wrong here.",
        next_step="If you think that your answer is right, install the author's versions and check again.",
        is_note=True,
    )
    return replace(result, findings=(*result.findings, note))


def _is_different_value(actual: WireValue, expected: WireValue) -> bool:
    values = decode_answer(actual), decode_answer(expected)
    is_omitted = isinstance(actual, OmittedValue)
    return not is_omitted and not is_equivalent(*values) and not is_equivalent(*values, ComparisonOptions(1e-3))
