"""Implement `student.prints`: check that a program printed its own answers, and diagnose why it did not."""

import re

from grader.analysis.output_parser import (
    LabelledNumber,
    PrintedLine,
    PrintedNumber,
    iter_labelled_numbers,
    parse_output_lines,
)
from grader.checks.fixtures.alias_matcher import AliasMatcher
from grader.checks.fixtures.student import StudentView
from grader.checks.proxy.failures import CustomFailure, ManualReviewRequired, MissingAnswer
from grader.evaluation.runs import decode_answer
from grader.values.formatting import format_value
from grader.values.schema import UNSET
from grader.values.type_checks import is_number, is_sequence, list_items, normalize_value

_ValueHistories = dict[str, list[float]]  # by name: every number that the variable held, in order


class PrintAssertingStudentView(StudentView):
    """The `student` fixture, extended with `prints`."""

    def prints(self, *names: str) -> bool:
        """Return True if the output shows the student's own value of each of `names`, or else raise a CheckFailure."""
        output, settings = self.output, self._context.settings
        histories = {name: history for name in names if (history := self._get_value_history(name))}
        name_matcher = AliasMatcher({name: settings.get_answer_rules(name).aliases for name in histories})
        lines = parse_output_lines(self._context.run_output.statement_outputs, name_matcher)
        labelled_numbers = list(iter_labelled_numbers(lines))
        missing_names = [
            name
            for name in histories
            if not _is_value_printed(name, histories, lines, labelled_numbers)
            or _find_unformatted_placeholder(name, output)
        ]
        if missing_names:
            raise _make_not_printed_failure(missing_names, histories, lines, output)
        return True

    def _get_value_history(self, name: str) -> list[float]:
        """Return every number that `name` has held, ending with its final value. Percentages become fractions.

        If `name` never held a number, the list is empty. Raise MissingAnswer if its value is not printed either.
        """
        value = normalize_value(self._case.student_client.get_variable(name))
        if is_sequence(value) and len(value) == 1:
            value = normalize_value(list_items(value)[0])
        history = list(self._context.value_history.get(name, ()))
        if is_number(value) and abs(value) < 1e30:
            history.append(value)
        if not history:
            if value is UNSET:
                raise MissingAnswer(name)
            if (value if isinstance(value, str) else format_value(value)) not in self.output:
                raise MissingAnswer(name)
        expected = decode_answer(self._context.replay.get_value(name))
        return [number / 100 if _is_percentage_of(number, expected) else number for number in history]


def _is_percentage_of(value: float, expected: object) -> bool:
    return isinstance(expected, float) and expected <= 1 < value and abs(value / 100 - expected) <= 0.01


def _matches_any_value(number: PrintedNumber, values: list[float]) -> bool:
    """Return whether `number` is one of `values`, allowing for rounding, percentages and decimal commas."""
    scales = [100] if number.is_percent else [1, 100] if number.value > 1 else [1]
    if re.fullmatch(r"\d,\d{3}", number.text):  # the comma may be a decimal separator
        scales.append(1000)
    return any(
        any(number.matches_value(value, scale) for scale in scales) or (value > 1 and number.matches_value(value, 1))
        for value in values
    )


def _is_value_printed(
    name: str, histories: _ValueHistories, lines: list[PrintedLine], labelled_numbers: list[LabelledNumber]
) -> bool:
    """Return whether `lines` show a value of `name`. Raise a CheckFailure if `name` labels another answer's value."""
    history = histories[name]
    labelled_as_name = [labelled for labelled in labelled_numbers if labelled.name == name]
    correctly_labelled = [labelled for labelled in labelled_as_name if _matches_any_value(labelled.number, history)]
    if any(labelled.line.alias_matches for labelled in correctly_labelled):
        return True
    labelled_as_other = {
        (labelled.line, labelled.number)
        for labelled in labelled_numbers
        if labelled.is_unambiguous and labelled.name != name
    }
    occurrences = {
        (line, number)
        for line in lines
        for number in line.numbers
        if _matches_any_value(number, history)
        if not line.has_too_many_values and not _is_incidental_integer(number, line)
    }
    is_under_other_label = bool(occurrences & labelled_as_other)
    for labelled in labelled_as_name:
        number = labelled.number
        is_over_rounded = number.value == round(history[-1], 1) and len(number.text) <= len("0.9")
        if is_over_rounded and not is_under_other_label:
            continue
        matching_names = [other for other in histories if _matches_any_value(number, histories[other])]
        labels_other_value = labelled.is_unambiguous and matching_names and name not in matching_names
        if labels_other_value and (is_under_other_label or not occurrences):
            raise _make_wrong_label_failure(labelled, matching_names[0], history[-1])
    return bool(occurrences - labelled_as_other or correctly_labelled)


def _is_incidental_integer(number: PrintedNumber, line: PrintedLine) -> bool:
    """Return whether `number` is like the 1 in "Step 1". An integer that is alone or beside decimals may be a value."""
    return all(other.is_integer for other in line.numbers) and line.text.strip() != number.text


def _make_wrong_label_failure(
    labelled: LabelledNumber, other_name: str, value: float
) -> CustomFailure | ManualReviewRequired:
    """Return the failure for a label that is on the value of `other_name`, rather than on `value`."""
    # A sentence need not list its values in the same order as its names.
    if labelled.line.alias_matches and not labelled.is_adjacent:
        advice = "To have it marked at once, print each value straight after its name."
        return ManualReviewRequired(labelled.line.text, advice)
    return CustomFailure(
        "wrong-label",
        "A value is printed under the wrong label",
        f"The output has {labelled.number.text} under the label {labelled.name}. That is your {other_name}; "
        f"your {labelled.name} is {format_value(value)}.",
        "Check that each label in your print is followed by its own variable.",
        is_about_output=True,
        printed_at=labelled.line.location,
    )


def _find_unformatted_placeholder(name: str, output: str) -> re.Match[str] | None:
    """Find a literal `{name}` in `output`, as printed by a format string that lacks its `f` prefix."""
    return re.search(rf"\{{[^{{}}\n'\"]{{0,20}}{re.escape(name)}[^{{}}\n'\"]{{0,30}}\}}", output)


def _make_not_printed_failure(
    missing_names: list[str], histories: _ValueHistories, lines: list[PrintedLine], output: str
) -> CustomFailure:
    """Return the failure for `missing_names`, naming the formatting mistake if the first of them has a known one."""
    name = missing_names[0]
    value = histories[name][-1]
    percentages = [(line, number) for line in lines for number in line.numbers if number.is_percent and value]
    location = None
    if placeholder := _find_unformatted_placeholder(name, output):
        finding_id, title = "missing-f-prefix", "The braces were printed, not the value"
        message = f"The output has {placeholder[0]} as it was typed, because the text is not an f-string."
        next_step = "Put an f before the opening quote."
        location = next((line.location for line in lines if placeholder[0] in line.text), None)
    elif double_scaled := [(line, number) for line, number in percentages if number.matches_value(value, 10_000)]:
        finding_id, title = "percent-twice", "A percentage was multiplied by 100 twice"
        line, number = double_scaled[0]
        message = f"The output has {number.text}. The % format multiplies by 100 itself."
        next_step, location = "Keep the % format or the * 100.", line.location
    elif unscaled := [(line, number) for line, number in percentages if abs(number.value - value) <= 0.05]:
        finding_id, title = "percent-sign", "A fraction was printed with a % sign"
        line, number = unscaled[0]
        message = f"The output has {number.text}, but {format_value(value)} is {value:.1%}."
        next_step, location = "Use the % format, or drop the sign.", line.location
    else:
        finding_id, title = "not-printed", "Not every value is printed"
        missing_values = [f"{missing} ({format_value(histories[missing][-1])})" for missing in missing_names]
        message = f"The output does not show your {', '.join(missing_values)}."
        next_step = "Print each value after its name, as a percentage or with at least two decimals."
    return CustomFailure(finding_id, title, message, next_step, is_about_output=True, printed_at=location)
