"""The judge's request to run a test in the submission's process, and the reply."""

from typing import Annotated

from msgspec import Meta, field

from grader.runtime.protocol import CheckReply, Message
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest, SuiteReport
from grader.values.schema import RaisedException, ShortString

MAX_OUTPUT_LENGTH = 200_000
MAX_ASSERTION_KEYS = 2_000
MAX_REPLACED_NAMES = 200


class RunTestCell(Message, frozen=True):
    """Run the test cell `source` in the namespace of the paused program. The reply is a TestOutcome."""

    source: str
    # By name, or "*": the author's import or definition, which takes the place of the student's during the test.
    trusted_definitions: dict[str, str] = {}
    student_names: list[str] = []  # the variables that the test reads, and that the notebook's code is meant to set
    files: dict[str, bytes] = {}  # the test's own files, by path in the working directory
    displays_values: bool = False  # each expression statement displays its value, as in a doctest
    is_isolated: bool = False  # later cells do not see the variables that the test sets


class TestOutcome(CheckReply, frozen=True, omit_defaults=True):
    """What happened in one test. It comes from a process that has run the student's code, so it may be forged."""

    exception: RaisedException | None = None  # None if the test ran to its end
    is_assertion_failure: bool = False  # `exception` is the test's own verdict, as opposed to an error
    failed_condition: ShortString = ""  # the source of the `assert` statement's condition
    # The source and the value of each operand of the comparison that failed, except literals.
    operands: Annotated[list[tuple[ShortString, ShortString]], Meta(max_length=2)] = []
    undefined_name: ShortString = ""  # of a NameError in the test's own code
    # What the test printed and displayed: as in a doctest, and then as in Jupyter.
    outputs: Annotated[list[Annotated[str, Meta(max_length=MAX_OUTPUT_LENGTH)]], Meta(max_length=2)] = []
    last_number: float | None = None  # the value of the last expression, if that is a number
    is_last_number_builtin: bool = True  # false for a NumPy scalar
    assertion_keys: Annotated[list[ShortString], Meta(max_length=MAX_ASSERTION_KEYS)] = []  # of those that passed
    # The built-ins and library functions that the test may use, and that have been replaced.
    replaced_names: Annotated[list[ShortString], Meta(max_length=MAX_REPLACED_NAMES)] = []
    suite: SuiteReport = field(default_factory=SuiteReport)


TestRequest = RunTestCell | LoadSuite | RunSuiteTest
