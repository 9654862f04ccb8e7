"""Define the exceptions that end a check without a pass."""

from dataclasses import dataclass, field

from grader.checks.proxy.access_path import AccessPath
from grader.errors import ExerciseError
from grader.runtime.protocol import ForbiddenUse, SourceLine
from grader.values.comparison import ComparisonOptions
from grader.values.schema import RaisedException


class CheckFailure(BaseException):
    """A case did not pass. This is a BaseException, so `pytest.raises(Exception)` and `except Exception` miss it."""

    location = ""  # the check's file and line
    hint = ""  # the author's hint for any failure of the case


@dataclass(eq=False)
class MissingAnswer(CheckFailure):
    """The variable `name` has no value, or a function returned None or is unimplemented."""

    name: str
    function_name: str = ""  # the function that returned nothing, if any


@dataclass(eq=False)
class Mismatch(CheckFailure):
    """The student's value differs from the reference value."""

    access_path: AccessPath
    actual: object
    expected: object
    detail: str
    author_message: str = ""
    subject: str = ""  # the student's expression, if it differs from `access_path.text`
    rule: ComparisonOptions = field(default_factory=ComparisonOptions)


@dataclass(eq=False)
class CallFailure(CheckFailure):
    """An operation on the student's object raised an exception, timed out or crashed."""

    access_path: AccessPath
    raised: RaisedException
    is_terminated: bool = False  # the call timed out or killed the process
    expected_exception: str = ""  # the type name of the exception that the solution raises instead


@dataclass(eq=False)
class CustomFailure(CheckFailure):
    """A failure that supplies the text of its own finding."""

    id: str
    title: str
    message: str
    next_step: str = ""
    is_about_output: bool = False
    printed_at: SourceLine | None = None
    score_fraction: float = 0.0  # the fraction of the points that is still awarded


@dataclass(eq=False)
class ForbiddenCodeFailure(CheckFailure):
    """The answer executed something that the question's `forbid` option lists."""

    use: ForbiddenUse


@dataclass(eq=False)
class ManualReviewRequired(CheckFailure):
    """The case cannot be graded automatically, so `answer` goes to manual review."""

    answer: str
    advice: str = ""


@dataclass(eq=False)
class CheckAbort(BaseException):
    """Propagates an exercise or machine `error` out of a check, past the check's own exception handlers."""

    error: Exception


def make_exercise_error(message: str) -> CheckAbort:
    """Return an exception that aborts the running check with `ExerciseError(message)`."""
    return CheckAbort(ExerciseError(message))


class BrokenCheckError(ExerciseError):
    """The check itself has a bug. `redacted_message` omits the details, which students must not see if it is hidden."""

    def __init__(self, message: str, redacted_message: str = "") -> None:
        super().__init__(message)
        self.redacted_message = redacted_message
