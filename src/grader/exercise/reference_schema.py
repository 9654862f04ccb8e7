"""Define what `build` records: the solution's results for each check and dataset, and each known mistake's."""

import hashlib

from msgspec import Struct, field

from grader.values.schema import RaisedException, WireValue


class RecordedResult(Struct, frozen=True, omit_defaults=True):
    """The solution's result for one operation that a check performed on `reference`."""

    value: WireValue = None
    raised: RaisedException | None = None
    arguments: list[WireValue] = []  # recorded to detect a check that was edited after `build`
    keywords: dict[str, WireValue] = {}
    mutated_arguments: dict[int, WireValue] = field(default={}, name="changed")


class QuestionTrace(Struct, frozen=True):
    """The record of one question's check in one run of the solution."""

    names: list[str]  # the variables that the check reads from `student`
    # By access path key. A variable is included only if its value differs from the one in `Recording.values`.
    results: dict[str, RecordedResult] = field(default={}, name="recorded")
    data_keys: list[str] = []  # the keys at which the solution, run as the student, returned data instead of a handle
    raises: dict[str, str] = {}  # by key, the name of the exception that the solution raised when run as the student
    # The question is manually reviewed, so the recorded values of `names` are placeholders.
    is_redacted: bool = field(default=False, name="withheld")
    asserting_test_keys: list[str] = []  # of the tests in which an assertion ran; see `compute_test_key`
    replaced_names: list[str] = []  # the library functions that provided code or a test replaces


class Recording(Struct, frozen=True):
    """The record of one run of the solution, on one dataset."""

    values: dict[str, WireValue]  # by variable name
    traces: dict[str, QuestionTrace]  # by question id
    # For each partial credit rule, the values that its mistake gives: by question id, then by key.
    partial_credit_values: list[dict[str, dict[str, WireValue | RaisedException]]] = field(default=[], name="allowed")
    row_counts: dict[str, int] = {}  # by variable name, the length of each array that the provided code creates


class Checkpoint(Struct, frozen=True):
    """The point in the starter at which a question is asked."""

    cell_index: int = field(name="cell")  # among the starter's code cells
    names: list[str]  # the question's variables that the cell sets
    # Provided code or a later answer modifies `names`, so they cannot be checked at the end of the file.
    requires_checkpoint: bool = field(default=False, name="only_there")
    # If several cells ask for the same name: the index of this cell among them, and their number.
    occurrence_index: int = field(default=0, name="turn")
    occurrence_count: int = field(default=1, name="turns")
    # The number of following cells that must run before the check, such as one that fits the model.
    following_cell_count: int = field(default=0, name="given_cells")
    is_recorded_at_end: bool = False  # the solution's values are from the end of the file, not from this checkpoint

    @property
    def last_cell_index(self) -> int:
        return self.cell_index + self.following_cell_count

    @property
    def recording_cell_index(self) -> int | None:
        """The cell after which the solution's values are recorded, or None for the end of the file."""
        return None if self.is_recorded_at_end else self.last_cell_index


class Fingerprint(Struct, frozen=True):
    """The values by which a known mistake is recognized, and the feedback for it."""

    id: str
    title: str
    why: str
    next_step: str
    source_has: list[str]
    # The questions that read a variable which the mistake sets. The others fail only as a consequence.
    direct_question_ids: list[str] = field(name="direct")
    # The values that differ from the solution's: by question id, then by dataset index, then by key.
    differences: dict[str, list[dict[str, WireValue | RaisedException]]]


class PartialCreditRule(Struct, frozen=True):
    """A known mistake that earns `score_fraction` of the points of each question that it affects."""

    id: str
    title: str
    why: str
    next_step: str
    source_has: list[str]
    score_fraction: float = field(name="share")


class RuntimeProfile(Struct, frozen=True):
    """The run time of a slow solution. It sets time limits and chooses optimizations, and never affects a Result."""

    seconds: float  # for one run, rounded up


class Features(Struct, frozen=True):
    """What an exercise needs from the sandbox."""

    uses_torch: bool = False  # the public checks import PyTorch, so tensors are copied to them as data
    has_slow_training: bool = False  # the starter trains models whose fits are worth caching
    has_submission_tests: bool = False  # a public or hidden test runs in the submission's process


class Reference(Struct, frozen=True):
    """The contents of reference.json. A field's `name=` is its stored key, which must not change."""

    build_digest: str = field(name="built_from")
    libraries: dict[str, str]
    recordings: list[Recording] = field(name="runs")  # the base dataset's first, then each variant's
    checkpoints: dict[str, Checkpoint] = field(default={}, name="places")  # by question id
    # For each answer that the solution sorts by value, the columns that the sort names, if any.
    sort_columns: dict[str, list[str]] = field(default={}, name="sorted_by")
    fingerprints: list[Fingerprint] = []
    has_hidden_tests: bool = field(default=False, name="has_hidden")
    hidden_points: float = 0.0
    solution_digest: str | None = field(default=None, name="solution")
    checks_digest: str | None = field(default=None, name="checks")  # None in version 1
    partial_credit_rules: list[PartialCreditRule] = field(default=[], name="allowances")
    supports_secret_variants: bool | None = field(default=None, name="can_vary")  # None in version 1
    profile: RuntimeProfile | None = field(default=None, name="cost")
    stubbed_modules: list[str] = []  # in a handout: the modules in data/ that students complete
    input_digests: dict[str, str] | None = None  # see staleness.py. A build that predates them has none
    features: Features = Features()
    has_seeded_calls: bool = True  # the random generators were seeded before each call that was recorded


def make_step_key(parent_key: str, case_id: str, call_count: int, action: str) -> str:
    """Return the key of the access path that applies `action` to the variable or earlier step `parent_key`.

    `call_count` counts the calls on that variable. The key is stored in reference.json, so its input must never change.
    """
    digest = hashlib.blake2b(f"{parent_key} {case_id} {call_count} {action}".encode(errors="replace"), digest_size=6)
    return f"{parent_key.partition(':')[0]}:{digest.hexdigest()}"


def compute_test_key(test_text: str) -> str:
    """Return the key of the test whose source or node id is `test_text`. It is stored, so it must never change."""
    return hashlib.blake2b(test_text.encode(errors="replace"), digest_size=6).hexdigest()
