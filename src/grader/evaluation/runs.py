"""Hold the output of a run, and the result of one question's check in a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from grader.checks.fixtures.context import CheckContext
from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.checks.proxy.failures import CallFailure, CheckFailure
from grader.evaluation.run_spec import RunSpec
from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import PartialCreditRule
from grader.runtime.protocol import END, Position, RunOutput
from grader.values.deserialization import deserialize_for_display
from grader.values.schema import UNSET, ArrayValue, Blob, RaisedException, WireValue
from grader.values.type_checks import normalize_value

AnswerValues = dict[str, WireValue | RaisedException]  # by variable name or access path key


def decode_answer(value: WireValue | RaisedException) -> Any:
    """Convert the wire `value` to a Python value that can be compared and displayed."""
    match value:
        case RaisedException():
            return value
        case ArrayValue(kind="scalar", shape=[], blob=Blob(data=content)) if len(content) <= 8:
            return _decode_scalar(value.dtype, bytes(content))
    return normalize_value(deserialize_for_display(value))


@lru_cache(maxsize=4096)  # the submissions of a class repeat the same few numbers
def _decode_scalar(dtype: str, content: bytes) -> Any:
    return normalize_value(deserialize_for_display(ArrayValue("scalar", dtype, [], Blob(content))))


@dataclass(frozen=True, eq=False)
class CompletedRun:
    """A run's state at the end of the file. A variable that is absent or left blank has the value UNSET."""

    exercise: Exercise
    spec: RunSpec
    output: RunOutput
    inferred_answers: Mapping[str, InferredAnswer]  # by name, for answers that have no variable

    def get_actual(self, name: str) -> Any:
        """Return the submission's value for `name`."""
        if name in self.inferred_answers:
            return decode_answer(self.inferred_answers[name].value)
        return decode_answer(self.output.values.get(name, UNSET))

    def get_expected(self, name: str) -> Any:
        """Return the solution's value for `name`."""
        return decode_answer(self.spec.recording.values.get(name, UNSET))


# Reads an answer that has no variable from the output of any run.
AnswerInferrer = Callable[[CompletedRun], InferredAnswer | None]


@dataclass(frozen=True, eq=False)
class CheckResult(CompletedRun):
    """One question's check in one run. Its values are those at `checkpoint`, not at the end of the file."""

    checkpoint: Position
    context: CheckContext
    failures: list[CheckFailure | None]  # by case; all None if `partial_credit_rule` gives full credit
    checkpoint_values: dict[str, WireValue]
    partial_credit_rule: PartialCreditRule | None = None  # the known mistake whose values the submission gave

    @property
    def has_passed(self) -> bool:
        return not any(self.failures)

    @property
    def is_terminated(self) -> bool:
        """Whether a case hung or crashed the child."""
        return any(isinstance(failure, CallFailure) and failure.is_terminated for failure in self.failures)

    @cached_property
    def answers(self) -> AnswerValues:
        """The values that the check received, and the variables that it would have read had it continued."""
        has_prefetched_values = not self.exercise.has_cell_roles or self.checkpoint == END
        names = self.context.replay.trace.names if has_prefetched_values else []
        values: AnswerValues = {name: self.checkpoint_values.get(name, UNSET) for name in names}
        values |= {name: answer.value for name, answer in self.inferred_answers.items() if name in values}
        return {**values, **self.context.call_log.values}

    def get_actual(self, name: str) -> Any:
        """Return the submission's value for `name`, which may also be the key of an access path."""
        return decode_answer(self.answers[name] if name in self.answers else self.checkpoint_values.get(name, UNSET))

    def get_expected(self, name: str) -> Any:
        """Return the solution's value for `name`, which may also be the key of an access path."""
        return decode_answer(self.context.replay.get_value(name))
