"""Define the result of grading one submission. It contains no hidden data, so the student may see any part of it."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

import msgspec
from msgspec import Struct, field

from grader.errors import GraderError

Status = Literal["passed", "failed", "unreadable", "error"]
QuestionStatus = Literal["passed", "failed", "blocked", "review"]
EXIT_STATUS: dict[Status, int] = {"passed": 0, "failed": 1, "unreadable": 2, "error": 3}
PENDING_REVIEW_MESSAGE = "An official grade waits until your instructor has looked at this."  # ends a `not-run` message
_JSON_EXCLUDED_FIELDS = ("listings", "texts", "answers", "candidates", "adjustments")


class FindingId(StrEnum):
    """The finding ids that code branches on. Any other id, such as an author's, is only displayed and counted."""

    WRONG_ANSWER = "wrong-answer"
    TYPED_NUMBER = "typed-number"
    CHANGED_SETUP = "changed-setup"
    HIDDEN_VARIANT = "hidden-variant"
    HIDDEN_CHECK = "hidden-check"
    UNANSWERED = "unanswered"
    SYNTAX_ERROR = "syntax-error"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    REVIEW = "review"
    BLANK_ANSWER = "blank-answer"
    MISSING_MODULE = "missing-module"
    NOT_RUN = "not-run"  # its questions may depend on skipped code, so an official grade is withheld


class Finding(Struct, frozen=True, kw_only=True):
    """One cause of lost points, or a note. It is reported once, however many questions it affects."""

    id: str
    title: str
    message: str
    next_step: str = ""
    question: str | None = None
    questions: tuple[str, ...] = ()
    file: str | None = None  # the path of the module that `line` is in. `cell` is None then
    cell: int | None = None
    line: int | None = None
    location: str = field(default="", name="place")
    source: str = ""
    is_note: bool = field(default=False, name="note")  # whether the finding cost no points
    # Whether the cause is a missing library or file, which the instructor may be able to supply.
    is_missing_dependency: bool = field(default=False, name="lacks_something")


class QuestionResult(Struct, frozen=True, kw_only=True):
    """The status and score of one question."""

    id: str
    title: str
    status: QuestionStatus
    score: float
    max_score: float
    answer: str = ""
    expected: str = ""
    manual: bool = False
    hidden: bool = False
    comment: str = ""


class TableCell(Struct, frozen=True, array_like=True):
    """A cell of a DisplayedTable."""

    text: str
    is_header: bool
    column_span: int
    row_span: int


class DisplayedTable(Struct, frozen=True):
    """A data frame that the student's code displayed."""

    plain_text: str = field(name="plain")  # the table's text in Listing.output
    rows: list[list[TableCell]]


class Listing(Struct, frozen=True, kw_only=True):
    """A code cell of the submission, with its output on the base dataset, or one of its modules."""

    cell: int
    first_line: int
    source: str
    output: str = ""
    errors: str = ""
    images: tuple[bytes, ...] = ()
    tables: tuple[DisplayedTable, ...] = ()
    file: str = ""  # a module's path in the project


class TextCell(Struct, frozen=True, kw_only=True):
    """A text cell that the student wrote."""

    after_cell: int  # the number of preceding code cells
    source: str  # Markdown
    images: dict[str, str] = field(default={}, name="pasted")  # the data URI of each image, by its URL in `source`


class Answer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A student's answer to one question, as manual marking identifies and displays it."""

    digest: str  # identifies the version of the answer that a mark applies to
    # Equal for answers that can be marked as a group. Empty for a blank answer.
    group_key: str = field(default="", name="likeness")
    text: str = field(default="", name="words")  # the text that the check returned, unless the cells repeat it
    summary: str = ""  # the whole answer as plain text
    cells: tuple[int, ...] = ()  # indices into Result.listings
    texts: tuple[int, ...] = ()  # indices into Result.texts


class Result(Struct, frozen=True, kw_only=True):
    """The score, findings and listings of one submission. `score` is None if it could not be graded."""

    format: int = 1
    file: str
    exercise: str
    status: Status
    score: float | None = None
    max_score: float | None = None
    review_points: float = 0.0  # the part of max_score that awaits manual review
    hidden_points: float = 0.0  # the points of hidden checks that were not run; not part of max_score
    questions: tuple[QuestionResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    confinement: str = "none"
    comment: str = ""
    numbers: dict[str, float] = {}  # the student's numeric answers, by name
    notebook: bool = False
    modules: dict[str, str] = {}  # by its path in the project, each module's path in the upload, or "" if it is missing
    listings: tuple[Listing, ...] = ()
    texts: tuple[TextCell, ...] = ()
    answers: dict[str, Answer] = {}  # by question id
    candidates: tuple[str, ...] = ()  # the files that could be the submission, if that is ambiguous
    adjustments: tuple[str, ...] = ()  # why `score` differs from the sum over `questions`, such as a late penalty

    def get_question_findings(self, question: QuestionResult) -> list[Finding]:
        return [finding for finding in self.findings if question.id in finding.questions]

    def get_answer_modules(self, answer: Answer) -> list[str]:
        """Return the paths of the modules that are part of `answer`."""
        return [listing.file for index, listing in enumerate(self.listings) if listing.file and index in answer.cells]

    @property
    def has_only_modules(self) -> bool:
        """Return whether this is a project without a notebook. `listings` must be loaded."""
        return bool(self.listings) and all(listing.file for listing in self.listings)

    @property
    def graded_files(self) -> list[str]:
        """Return the paths in the upload of the notebook or script and of the modules."""
        return [self.file, *filter(None, self.modules.values())]

    @property
    def skipped_code_findings(self) -> list[Finding]:
        """Return the findings that withhold an official grade until the instructor has reviewed them."""
        return [finding for finding in self.findings if finding.id == FindingId.NOT_RUN]

    def to_json(self) -> str:
        """Return the output of `--json`, which omits `_JSON_EXCLUDED_FIELDS`."""
        fields = msgspec.structs.asdict(self)
        included_fields = {name: value for name, value in fields.items() if name not in _JSON_EXCLUDED_FIELDS}
        return msgspec.json.encode(included_fields).decode()


def compute_total_score(questions: Iterable[QuestionResult]) -> float:
    return round(sum(question.score for question in questions), 4)


def compute_max_score(questions: Iterable[QuestionResult]) -> float:
    return round(sum(question.max_score for question in questions), 4)


def detect_image_type(image: bytes) -> str:
    """Return the MIME type of `image` if it is a PNG, JPEG or GIF, and otherwise an empty string."""
    mime_types = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}
    return next((mime_type for signature, mime_type in mime_types.items() if image.startswith(signature)), "")


def make_ungraded_result(file: str, exercise_id: str, error: GraderError) -> Result:
    """Return a Result that reports `error`. Its score is None, not zero."""
    status: Status = "unreadable" if error.exit_status == EXIT_STATUS["unreadable"] else "error"
    title = "This file cannot be graded" if status == "unreadable" else "The grader failed; this is not your fault"
    finding = Finding(id=status, title=title, message=replace_surrogates(str(error)))
    return Result(file=replace_surrogates(file), exercise=exercise_id, status=status, findings=(finding,))


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate in `text` with "?". File names and notebooks can contain them, but UTF-8 cannot."""
    return text.encode(errors="replace").decode()
