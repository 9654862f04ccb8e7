"""The judge's requests to collect and run a project's pytest suite, and the suite's part of each reply."""

from typing import Annotated

from msgspec import Meta, Struct

from grader.runtime.protocol import Message
from grader.values.schema import RaisedException, ShortString, TracebackFrame


class LoadSuite(Message, frozen=True):
    """Start a pytest session, and collect its tests. The reply is a TestOutcome."""

    files: dict[str, bytes]  # the suite's files, by path in the working directory
    test_paths: list[str]  # the `files` to collect tests from
    config_path: str = ""
    cases: dict[str, list[int]] = {}  # by node id, the indexes of the cases that will be requested, in order
    answer_functions: dict[str, list[str]] = {}  # by module path, the qualified names of the functions left to write
    lists_tests: bool = False  # fill in `SuiteReport.tests` and `SuiteReport.collection_errors`


class RunSuiteTest(Message, frozen=True):
    """Run one case of a test in the loaded suite. The reply is a TestOutcome."""

    node_id: str  # without parameters
    case_index: int
    is_scored: bool = True  # false if it runs only for the state that it leaves


class CollectedTest(Struct, frozen=True):
    """A test function, with what its docstring and its Gradescope decorators state."""

    node_id: str  # without parameters
    definition_id: str = ""  # the node id of the `def`, which differs for an inherited or imported test
    case_count: int = 1
    title: str = ""
    weight: float | None = None
    number: str = ""
    visibility: str = ""
    is_leaderboard_entry: bool = False


class SuiteReport(Struct, frozen=True, omit_defaults=True):
    """The fields of a TestOutcome that only a suite has."""

    needs_loading: bool = False  # no session has collected the test's file, so nothing ran
    is_skipped: bool = False  # the exception is a skip or an expected failure
    case_name: ShortString = ""  # with its parameters
    failed_line: ShortString = ""  # the file and number of the test's own line in the traceback
    replacement_message: ShortString = ""  # from `@hide_errors`
    score_fraction: Annotated[float, Meta(ge=0, le=1)] | None = None  # from `set_score`
    stub_name: ShortString = ""  # of a function that the test needed, and that is not written yet
    subject: TracebackFrame | None = None  # the definition of the student's function that the failed line is about
    tests: list[CollectedTest] = []
    collection_errors: dict[str, RaisedException] = {}  # by the node id of a file or a directory
