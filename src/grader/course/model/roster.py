"""The stored description of a class, which lets marking and publishing run without the download or exercise."""

from msgspec import Struct, field

from grader.lms import registry
from grader.lms.base import Lms
from grader.lms.gradebook import ExportFile
from grader.report.charts import ReportOptions
from grader.result import Result

NO_SELECTED_FILE = ""


class QuestionInfo(Struct, frozen=True):
    """A question, as marking and publishing need it."""

    id: str  # as in a Result
    name: str  # the check's id, shown to the instructor; differs from `id` for a hidden check
    points: float
    title: str = ""
    rubric: tuple[str, ...] = ()  # the lines of the author's rubric


class StudentRecord(Struct, kw_only=True, omit_defaults=True):
    """One student's identity, upload and submission time."""

    id: str
    name: str = ""
    name_in_download: str = ""
    other_ids: tuple[str, ...] = ()
    gradebook_id: str | None = field(default=None, name="row")
    match_problem: str = field(default="", name="problem")  # from matching the upload to a gradebook row
    # Shared by the members of a group. None if the student submitted nothing.
    upload_id: str | None = field(default=None, name="hand_in")
    paths: dict[str, str] = {}  # by file name: the path in the download
    # By file name: the tag by which the LMS matches a feedback file to the submission.
    feedback_tags: dict[str, str] = field(default={}, name="tags")
    submission_digest: str = field(default="", name="work")  # of the uploaded files
    # By selected file, or NO_SELECTED_FILE: the key of the stored result.
    result_keys: dict[str, str] = field(default={}, name="keys")
    has_failed_regrade: bool = field(default=False, name="failed_regrade")  # the result is from an earlier run
    is_late: bool = field(default=False, name="late")  # according to the LMS
    submitted_at: str = field(default="", name="time")  # unparsed, as the LMS wrote it
    is_timed_by_gradebook: bool = False  # `submitted_at` comes from the gradebook export, not the download
    is_time_outdated: bool = False  # the submission is newer than that export
    extended_deadline: str = field(default="", name="extension")  # granted in the LMS; unparsed
    has_lms_penalty: bool = field(default=False, name="lms_penalises")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.name else self.id


class Roster(Struct, kw_only=True):
    """The students, questions and input files of one batch run."""

    exercise_id: str = field(name="exercise")
    report_options: ReportOptions = field(name="look")
    layout: str
    questions: list[QuestionInfo] = field(name="headings")
    records: list[StudentRecord]
    failures: dict[str, Result] = {}  # by result key; kept out of the results table so that the next run retries
    solution_key: str = field(default="", name="model")  # the result key of the solution
    unused_files: dict[str, str] = field(default={}, name="unused")  # by path in the download: why it is unused
    unexpected_files: list[str] = field(default=[], name="strays")  # the unused files to report
    gradebook_export: ExportFile | None = field(default=None, name="export")
    groups_export: ExportFile | None = field(default=None, name="groups")  # the group membership list
    overwrite: bool = False

    @property
    def lms(self) -> Lms:
        return registry.LMS_BY_NAME[self.layout]

    @property
    def max_score(self) -> float:
        return sum(question.points for question in self.questions)

    @property
    def result_keys(self) -> set[str]:
        return {self.solution_key, *(key for record in self.records for key in record.result_keys.values())}
