"""The judge's requests to a child, and the replies."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from grader.exercise.dataset import Dataset
from grader.result import DisplayedTable
from grader.submission.parser import Submission
from grader.values.schema import Blob, RaisedException, ShortString, TracebackFrames, WireValue

MAX_IMAGES, MAX_TABLES = 12, 30
MAX_SKIPPED = 100
MAX_FIT_BYTES = 64 * 2**20  # the limit for a cached fit's request, and for its result
ExecutionErrorKind = Literal[
    "syntax-error", "exception", "timeout", "out-of-time", "memory", "crash", "disk", "threads"
]
SkipReason = Literal["library", "magic", "command", "written-file"]
UInt32 = Annotated[int, Meta(ge=0, lt=2**32)]


class Position(NamedTuple):
    """A top-level statement, ordered by execution."""

    cell: UInt32  # from 1
    statement: UInt32  # from 0


class SourceLine(NamedTuple):
    """A line as the student sees it."""

    cell: UInt32  # from 1. `Submission.modules` are numbered after the cells
    line: UInt32  # from 1, within the cell


# Special values of `Position.statement`: parsing the cell, and drawing its figures.
PARSING, DRAWING = 2**30, 2**31
NO_CELL = 0  # between runs, and while a check's request is being handled
END = Position(2**31, 0)  # after the last statement


class Message(Struct, frozen=True, tag=True):
    """A struct that is tagged with its class name, so that a union of messages can be decoded."""


class AnswerSpec(Struct, frozen=True):
    """An answer variable, and the other names that a student may give it."""

    name: str
    aliases: list[str]
    is_number: bool


class ForbidRules(Struct, frozen=True):
    """What any question of the exercise forbids."""

    names: list[str] = []  # dotted names of functions and classes, and "for" and "while"
    provided_lines: list[tuple[str, str]] = []  # exempt lines: the top-level definition's name or "", and the text


class ForbiddenUse(Struct, frozen=True):
    """One execution of something that a question forbids."""

    name: ShortString  # one of `ForbidRules.names`
    line: SourceLine | None  # the innermost line of the student's on the call stack


class LoadSubmission(Message, frozen=True):
    """The first message to a child."""

    submission: Submission
    answer_specs: list[AnswerSpec]
    data_file_copies: dict[str, str] = {}  # maps each helper file that is a copy of a data file to that file's name
    allow_tensors: bool = False  # the checks accept PyTorch tensors as data
    patch_sklearn: bool = False  # patch scikit-learn for the fit cache
    use_fit_cache: bool = False  # send FitRequests to the judge
    report_row_counts: bool = False  # fill in `RunOutput.row_counts`
    forbid_rules: ForbidRules = ForbidRules()
    runs_tests: bool = False  # tests may run in the child, so it must notice a replaced library function


class Snapshot(Message, frozen=True):
    """The state after the exercise's leading provided statements. The judge never unpickles it."""

    statement_keys: list[str]
    state: bytes  # a pickled SnapshotState


class SkipList(Struct, frozen=True):
    """The code to skip, because it failed in an earlier attempt or in the base run."""

    statements: list[Position] = []  # these hung or killed the process
    lines: list[SourceLine] = []  # these did so inside a function such as main()
    stop_positions: list[Position] = []  # in the base run, their cells stopped here
    last_position: Position | None = None  # time ran out here
    pause_after_statements: bool = False  # pause after slow statements, to locate an exceeded limit exactly


class StartRun(Message, frozen=True):
    """Run the submission from its start. The reply is a RunOutput."""

    dataset: Dataset
    prefetch_names: list[str] = []  # variables whose values are included in the RunOutput
    stop_position: Position = END  # the run pauses before this statement
    is_base_run: bool = True  # the run on the base dataset, which determines the statements of later runs
    perturbed: bool = False
    skip_list: SkipList = SkipList()
    snapshot: Snapshot | None = None
    omit_values: bool = False  # prefetch nothing, which is faster for a run with many pauses
    test_cells: list[int] = []  # cells to skip, because the judge has run their tests


class ResumeRun(Message, frozen=True):
    """Continue the paused run. The reply is a RunOutput."""

    stop_position: Position
    test_cells: list[int] = []


class CreateSnapshot(Message, frozen=True):
    """Run the provided code. The reply is a Snapshot, or None."""

    dataset: Dataset
    perturbed: bool


class CheckpointAnchors(Struct, frozen=True):
    """Features of the starter that identify a question's answer cell in a submission."""

    cell_id: str
    last_cell_id: str  # equals `cell_id`, unless later provided cells must run first
    other_cell_ids: list[str]
    names: list[str]  # variables that the cell sets
    provided_before: list[str]  # provided statements since the previous cell that asks for one of `names`
    provided_after: list[str]  # provided statements in later cells
    later_names: list[str]  # other variables, which later cells ask for
    provided_statements: list[str]  # all provided statements
    occurrence_index: int = 0  # how many earlier cells ask for one of `names`
    occurrence_count: int = 1


class LocateCheckpoints(Message, frozen=True):
    """Find where each question is answered. The reply is a LocatedCheckpoints."""

    anchors: list[CheckpointAnchors]
    skip_list: SkipList = SkipList()


class CheckpointCandidates(Struct, frozen=True):
    """The positions at which one question can be checked."""

    positions: Annotated[list[Position], Meta(min_length=1, max_length=2)]  # best first
    is_answered: bool = True  # whether any statement of the student's sets the question's names


class LocatedCheckpoints(Message, frozen=True):
    candidates: list[CheckpointCandidates]


class DataFlowQuery(Struct, frozen=True):
    """A question that may earn follow-through credit."""

    overrides: list[tuple[Position, str]]  # each variable that is set to the solution's value, and where
    stop_position: Position  # the last position at which the question can be checked
    answer_names: list[str]  # the variables that its answer sets, with their aliases. Empty if provided code does
    checked_names: list[str]  # all the variables that its check reads
    is_called: bool  # whether an answer is a function or another object, rather than data


class TraceDataFlow(Message, frozen=True):
    """Find which overridden variables each answer depends on. The reply is a DataFlow."""

    queries: list[DataFlowQuery]
    starter_lines: list[str]  # without indentation
    skip_list: SkipList = SkipList()


class DataFlow(Message, frozen=True):
    overrides_read: list[list[ShortString]]  # per query, the overridden variables that the student's own code reads


class RpcRequest(Message, frozen=True):
    """Perform `action` on the paused program's objects. The actions are defined in rpc_server.py."""

    action: str
    arguments: list[WireValue]
    keywords: dict[str, WireValue] = {}
    reseed: bool = False  # start from the same random state as the solution did
    capture_warnings: bool = False  # the check is catching warnings
    float_errors: dict[str, str] = {}  # NumPy's floating-point error settings, if the check changed them


class CheckReply(Message, frozen=True, kw_only=True):
    """The fields of every reply to a request that a check makes of the paused program."""

    used_library: bool = False
    is_disk_full: bool = False


class RpcResponse(CheckReply, frozen=True, omit_defaults=True):
    """The result of an RpcRequest or a CallbackRequest."""

    value: WireValue = None
    exception: RaisedException | None = None
    changed_arguments: dict[UInt32, WireValue] = {}  # mutated arguments by index, keyword arguments last
    original_id: UInt32 | None = None  # the handle of the object that `value` copies, if that object is mutable
    warnings: Annotated[list[RaisedException], Meta(max_length=100)] = []
    stdout: str = ""


class CallbackRequest(Message, frozen=True):
    """Sent by the child during an RpcRequest, when the student's code calls a function that the check passed in."""

    id: int
    arguments: Annotated[list[WireValue], Meta(max_length=1000)]
    keywords: Annotated[dict[ShortString, WireValue], Meta(max_length=1000)]


class FitRequest(Message, frozen=True):
    """Sent by the child during a run or an RpcRequest, before the student's code trains a library's model."""

    name: ShortString  # of the class or the function
    serialized_call: Annotated[list[WireValue], Meta(max_length=1000)]
    random_state: WireValue


class FitResult(Message, frozen=True):
    """The reply to a FitRequest."""

    effects: Blob | None = None  # pickled by a fit worker for the child. If None, the child computes the fit itself
    cpu_seconds: float = 0.0
    is_random: bool = False  # the fit used NumPy's global random state
    is_final: bool = False  # the child should send no further FitRequests


class ExecutionError(Struct, frozen=True):
    """An exception, hang, crash or exceeded limit in one statement."""

    kind: ExecutionErrorKind
    position: Position
    source_line: SourceLine  # may be inside a function from another cell
    exception_name: ShortString = ""
    message: ShortString = ""
    blocked_names: list[ShortString] = []  # names left unset because of this error
    undefined_names: list[ShortString] = []  # names that the statement used and that had no value
    in_function: bool = False
    frames: TracebackFrames = []


class StatementOutput(Struct, frozen=True):
    """What one statement printed or displayed."""

    position: Position
    stdout: str = ""
    stderr: str = ""
    images: list[bytes] = []
    line: UInt32 = 1  # of its statement, within the cell
    tables: list[DisplayedTable] = []


class RedirectedPath(Struct, frozen=True):
    """A path from the student's machine that the grader redirected or ignored."""

    path: ShortString
    data_file: ShortString  # the file that was read instead. Empty for an ignored change of directory
    line: SourceLine


class SkippedCode(Struct, frozen=True):
    """Code that did not run here but may have run for the student, and what may depend on it."""

    line: SourceLine
    reason: SkipReason
    subject: ShortString  # the library, magic, command or file
    names: list[ShortString] = []  # variables whose values may differ as a result
    printed_words: list[ShortString] = []  # in the source of the affected statements that print
    defines_unknown_names: bool = False  # as `import *` or `%run` would have
    creates_files: bool = False


class VariableChange(Struct, frozen=True):
    """An assignment of a new value to an answer variable."""

    name: ShortString
    position: Position
    line: SourceLine
    number: float | int | None = None  # the new value, if it is a number
    is_unset: bool = False


class RunOutput(Message, frozen=True):
    """The results of a run, up to the position where it is paused."""

    values: dict[str, WireValue] = {}
    variable_by_answer: dict[str, ShortString] = {}
    function_local_answers: list[ShortString] = []  # answers that were found among a function's own variables
    changes: Annotated[list[VariableChange], Meta(max_length=50_000)] = []
    float_variables: Annotated[dict[ShortString, float], Meta(max_length=500)] = {}
    statement_outputs: Annotated[list[StatementOutput], Meta(max_length=20_000)] = []
    execution_errors: Annotated[list[ExecutionError], Meta(max_length=500)] = []
    stop_positions: list[Position] = []
    aborted_lines: Annotated[list[SourceLine], Meta(max_length=500)] = []  # the rest of each cell did not run
    redirected_paths: Annotated[list[RedirectedPath], Meta(max_length=50)] = []
    ignored_command_lines: Annotated[list[SourceLine], Meta(max_length=100)] = []  # commands that did nothing
    skipped_code: Annotated[list[SkippedCode], Meta(max_length=MAX_SKIPPED)] = []
    vectors: Annotated[list[WireValue], Meta(max_length=50)] = []  # one-dimensional arrays, under any name
    used_library: bool = False
    used_snapshot: bool = False
    row_counts: Annotated[dict[ShortString, UInt32], Meta(max_length=500)] = {}  # by variable, the length of each array
    is_disk_full: bool = False  # a write failed with an error that indicates a full disk
