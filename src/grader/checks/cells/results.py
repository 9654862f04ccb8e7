"""Judge what a test cell displays and scores, in whichever process it ran."""

import re
from collections.abc import Sequence

from grader.checks.proxy.failures import CustomFailure
from grader.result import FindingId
from grader.values.formatting import format_value
from grader.values.type_checks import is_number, normalize_value

_NUMPY_REPR_PATTERN = re.compile(r"np\.(?:(True|False)_|(?:u?int\d+|float\d+|str_)\(([^()]*)\))")


def validate_score(last_value: object, max_points: float) -> None:
    """Raise a failure with partial credit if `last_value` is a number below `max_points`. A boolean is not a score."""
    score = normalize_value(last_value)
    if is_number(score) and (earned_points := max(0, score)) < max_points:
        message = f"The test gives {earned_points:g} of {max_points:g}."
        raise CustomFailure(FindingId.WRONG_ANSWER, "", message, score_fraction=earned_points / max_points)


def validate_output(source: str, actual_outputs: Sequence[str], expected_output: str, detail: str = "") -> None:
    """Raise a failure unless one of `actual_outputs`, the forms of the cell's output, is `expected_output`.

    `detail` is added to the message. A cell that must display `True` may print anything before that.
    """
    outputs = [_normalize_output(output) for output in actual_outputs] or [""]
    if is_implicit_assertion(source, expected_output):
        outputs = [output.rpartition("\n")[2] for output in outputs]
    if _normalize_output(expected_output) not in outputs:
        last_line = source.strip().splitlines()[-1][:200]
        message = f"`{last_line}` shows {format_value(outputs[0])}, which is not right. {detail}"
        raise CustomFailure(FindingId.WRONG_ANSWER, "", message.strip())


def is_implicit_assertion(source: str, expected_output: str) -> bool:
    """Return whether `source` ends in a top-level expression that must display `True`."""
    if _normalize_output(expected_output) != "True":
        return False
    return not source.strip().splitlines()[-1].startswith(("print(", " "))


def _normalize_output(text: str) -> str:
    """Strip trailing whitespace from `text`, and convert NumPy 2 scalar reprs to their NumPy 1 form."""
    lines = _NUMPY_REPR_PATTERN.sub(lambda match: match[1] or match[2], text).strip().splitlines()
    return "\n".join(line.rstrip() for line in lines)
