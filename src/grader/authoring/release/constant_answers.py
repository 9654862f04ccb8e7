"""Keep answers that no variant changes out of a handout's reference.json, since pasting them would earn points."""

from collections.abc import Sequence

from grader.authoring.build.redaction import omit_values
from grader.authoring.release.check_analysis import find_reference_names, list_check_literals, list_starter_literals
from grader.checks.check import Check
from grader.checks.proxy.backends import ReplayBackend
from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Recording, Reference
from grader.exercise.starter_parser import parse_cell_ast
from grader.secret_variants import setup
from grader.submission.name_analysis import iter_bindings
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import UNSET, OmittedValue, RemoteObject

_Answer = tuple[Check, str]  # a check, and a variable that it reads from the student


def is_from_earlier_release(reference: Reference) -> bool:
    """Return whether `reference` predates redaction. Such a reference is released unredacted until it is rebuilt."""
    return reference.input_digests is None


def redact_constant_answers(
    reference: Reference, exercise: Exercise, private: PrivateFiles | None, checks: list[Check]
) -> Reference:
    """Return `reference` without the constant answers that `checks` do not need.

    Raise ExerciseError if a check needs one. No encoding could protect it: whatever lets `grader check` accept a
    short answer also lets a student search for it.
    """
    if is_from_earlier_release(reference):
        return reference
    answers = _find_undisclosed_answers(reference, exercise, checks)
    variant_recordings = [*reference.recordings[1:], *(private.recordings[1:] if private else ())]
    constant_answers = [answer for answer in answers if _is_constant(exercise, answer, variant_recordings)]
    if (
        private
        and exercise.reference.supports_secret_variants is not False
        and any(check.options.variants for check, _ in constant_answers)
    ):
        constant_answers = _select_constant_on_secret_variants(private, constant_answers)
    varying_names = {name for check, name in answers if (check, name) not in constant_answers}
    required_names = {name for check in checks for name in find_reference_names(exercise, check)}
    if exposed_answers := [(check, name) for check, name in constant_answers if name in required_names - varying_names]:
        raise _make_exposure_error(exposed_answers)
    return omit_values(reference, {name for _, name in constant_answers} - required_names)


def _find_undisclosed_answers(reference: Reference, exercise: Exercise, checks: list[Check]) -> list[_Answer]:
    """Return the answers whose values are in `reference`, and in no check or starter that students can read anyway."""
    public_answers = exercise.settings.public_answers
    if public_answers is True:
        return []
    provided_names = {name for cell in exercise.provided_cells for name, _ in iter_bindings(parse_cell_ast(cell))}
    public_names = {*provided_names, *exercise.settings.provided_names, *(public_answers or ())}
    answers = []
    for check in checks:
        backend = ReplayBackend(reference.recordings[0], check.id)
        check_literals = list_check_literals(exercise, check)
        for name in () if backend.trace.is_redacted else backend.trace.names:
            value = backend.get_value(name)
            if name in public_names or value == UNSET or isinstance(value, RemoteObject | OmittedValue):
                continue
            literals = [*check_literals, *list_starter_literals(exercise, name)]
            options = _get_comparison_options(exercise, name)
            if any(is_equivalent(literal, decode_answer(value), options) for literal in literals):
                public_names.add(name)
            answers.append((check, name))
    return [(check, name) for check, name in answers if name not in public_names]


def _is_constant(exercise: Exercise, answer: _Answer, variant_recordings: Sequence[Recording]) -> bool:
    """Return whether the base value of `answer` is also correct on each of `variant_recordings` that its check uses."""
    check, name = answer
    if not check.options.variants:
        return True
    base_value = decode_answer(ReplayBackend(exercise.reference.recordings[0], check.id).get_value(name))
    values = (decode_answer(ReplayBackend(recording, check.id).get_value(name)) for recording in variant_recordings)
    return all(is_equivalent(base_value, value, _get_comparison_options(exercise, name)) for value in values)


def _select_constant_on_secret_variants(private: PrivateFiles, answers: list[_Answer]) -> list[_Answer]:
    """Return the `answers` that the first secret variant does not change."""
    with Grader(private.exercise, private) as grader:
        variant_set = setup.prepare_secret_variants(grader, private)
    variant_recordings = [variant.recording for variant in variant_set.variants[:1]]
    return [
        (check, name)
        for check, name in answers
        if check.id not in variant_set.question_ids or _is_constant(private.exercise, (check, name), variant_recordings)
    ]


def _get_comparison_options(exercise: Exercise, name: str) -> ComparisonOptions:
    return ComparisonOptions(exercise.settings.get_answer_rules(name).tolerance)


def _make_exposure_error(answers: list[_Answer]) -> ExerciseError:
    questions = ", ".join(dict.fromkeys(check.id for check, _ in answers))
    names = ", ".join(dict.fromkeys(f'"{name}"' for _, name in answers))
    return ExerciseError(
        f"Nothing was released. No variant changes {names}, so students could read the value in the handout's "
        f"reference.json, and paste it for the points of: {questions}. Compare it with `reference` only in a hidden "
        f"test, or add a variant that changes it. To release it as it is, add `public_answers = [{names}]` to the "
        "exercise's settings."
    )
