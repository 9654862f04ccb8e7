"""One student's final grade, and the issues with it that need the instructor's attention."""

from dataclasses import dataclass, field

from grader.ci.result_summary import compute_pass_fraction
from grader.course.model.answer_version import compute_repr_digest
from grader.course.model.roster import StudentRecord
from grader.course.model.rubric import Mark
from grader.result import Result

WAIVE_PENALTY_LABEL = "Waive the penalty"


@dataclass(frozen=True)
class Issue:
    """A problem with one student's grade that needs the instructor's attention."""

    message: str
    advice: str = ""
    blocks_upload: bool = False
    question: str = ""  # the name of the question whose mark has the problem
    unscored_ids: tuple[str, ...] = ()  # questions whose automatic scores are in doubt; a dismissal accepts them
    dismissal_label: str = ""  # the text of the button that dismisses the issue; empty if it cannot be dismissed

    @property
    def is_dismissible(self) -> bool:
        return bool(self.dismissal_label)

    @property
    def is_unknown_lateness(self) -> bool:
        return self.dismissal_label == WAIVE_PENALTY_LABEL

    @property
    def id(self) -> str:
        return compute_repr_digest(self.message)

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()


def make_warning(message: str, advice: str = "") -> Issue:
    """Return a dismissible issue that does not block the upload."""
    return Issue(message, advice, dismissal_label="Leave it as it is")


@dataclass
class StudentGrade:
    """A student's result after marks and the late penalty, as `compute_final_grade` returns it."""

    record: StudentRecord
    result_key: str = ""  # the key of the automatic result in the store
    result: Result | None = None  # None if there is no upload and no mark
    is_modified: bool = False  # `result` differs from the stored result
    marks: dict[str, Mark] = field(default_factory=dict)  # the applied marks, by question name
    penalty: float = 0  # the late penalty that was subtracted, in points
    penalty_fraction: float = 0  # of the maximum score; `penalty` is less if the raw score is lower
    late_reason: str = ""  # explains the penalty, or why a late submission has none
    is_withheld: bool = False  # left out of the upload, because the gradebook has a grade, an excusal or a lock
    ungraded_reason: str = ""  # why there was no automatic score, if a mark has supplied one
    report_path: str = ""
    issues: list[Issue] = field(default_factory=list)
    dismissed_issue_ids: set[str] = field(default_factory=set)

    @property
    def status(self) -> str:
        return self.result.status if self.result and self.record.upload_id is not None else "missing"

    @property
    def score(self) -> float | None:
        return self.result.score if self.result else None

    @property
    def score_fraction(self) -> float:
        """Return the score as a fraction of the maximum. An exercise with no points uses its pass fraction."""
        if not self.result or self.score is None:
            return 0
        if self.result.max_score:
            return self.score / self.result.max_score
        return max(0, compute_pass_fraction(self.result) - self.penalty_fraction)

    @property
    def raw_score(self) -> float | None:
        return None if self.score is None else round(self.score + self.penalty, 4)

    @property
    def manual_question_ids(self) -> set[str]:
        """Return the ids of the manually marked questions, which have no automatic score to override."""
        return {question.id for question in self.result.questions if question.manual} if self.result else set()

    @property
    def needs_review(self) -> bool:
        return bool(self.result and self.result.review_points)

    @property
    def is_held(self) -> bool:
        return any(issue.blocks_upload for issue in self.open_issues)

    @property
    def unscored_ids(self) -> set[str]:
        """Return the questions whose scores wait for the instructor because code was skipped."""
        return {question_id for issue in self.open_issues for question_id in issue.unscored_ids}

    @property
    def has_unknown_lateness(self) -> bool:
        return any(issue.is_unknown_lateness for issue in self.open_issues)

    @property
    def is_final(self) -> bool:
        """Return whether the score may be sent to the LMS."""
        return self.score is not None and not self.needs_review and not self.is_held

    @property
    def display_status(self) -> str:
        """Return `status`, or the reason why the grade is not being sent to the LMS."""
        if self.score is not None and (self.is_held or self.is_withheld):
            return "held back"
        if self.needs_review:
            return "awaiting review"
        return self.status

    @property
    def is_late(self) -> bool:
        return bool(self.late_reason) or self.record.is_late

    @property
    def open_issues(self) -> list[Issue]:
        return [issue for issue in self.issues if not (issue.is_dismissible and issue.id in self.dismissed_issue_ids)]
