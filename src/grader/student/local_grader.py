"""Grade a student's submission locally, keeping a `Grader` for each exercise so that later checks are quick."""

import logging
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from grader.engine.grader import Grader
from grader.errors import GraderError, UsageError
from grader.exercise.loader import Exercise
from grader.exercise.private_directories import find_private_directories
from grader.result import Result, make_ungraded_result
from grader.student.discovery import CheckTarget, load_submission

_logger = logging.getLogger(__name__)


class LocalGrader(ExitStack):
    """Runs the public checks on a student's files. Use it in `with`, which closes its graders."""

    def __init__(self, timeout: float | None = None, *, is_long_lived: bool) -> None:
        super().__init__()
        self._timeout_seconds = timeout
        self._is_long_lived = is_long_lived
        self._graders: dict[Path, Grader] = {}  # by exercise directory

    def get_grader(self, exercise: Exercise) -> Grader:
        """Return the grader for `exercise`, creating it on first use. Raise ExerciseError if `exercise` is invalid."""
        if exercise.directory not in self._graders:
            grader = Grader(
                exercise,
                timeout_seconds=self._timeout_seconds,
                is_long_lived=self._is_long_lived,
                parallel_variants=True,
            )
            self._graders[exercise.directory] = self.enter_context(grader)
        grader = self._graders[exercise.directory]
        grader.validate_exercise()
        return grader

    def check_target(self, target: CheckTarget, helper_files: dict[str, bytes] | None = None) -> Result:
        """Grade `target`. A GraderError becomes an ungraded Result.

        If `helper_files` is None, the files beside `target.path` are used, if that directory is the student's own.
        """
        try:
            submission = load_submission(target, find_private_directories(target.exercise, None), helper_files)
            return self.get_grader(target.exercise).grade_submission(submission)
        except GraderError as error:
            _logger.debug("Check failed: file=%s", target.path, exc_info=True)
            if error.exit_status == 3 and (failed_grader := self._graders.pop(target.exercise.directory, None)):
                failed_grader.sandbox.close()  # it may be broken, so the next check creates a new grader
            return make_ungraded_result(str(target.path), target.exercise.id, error)

    def preload_snapshots(self) -> None:
        for grader in self._graders.values():
            grader.preload_snapshots()


def filter_result_to_question(result: Result, question_id: str) -> Result:
    """Return `result` with only the score and findings of `question_id`, plus the findings that name no question.

    An ungraded `result` is returned unchanged. Raise UsageError if there is no such question, ignoring case.
    """
    if result.score is None:
        return result
    matches = [question for question in result.questions if question.id.casefold() == question_id.casefold()]
    if not matches:
        question_ids = ", ".join(question.id for question in result.questions)
        raise UsageError(f"There is no question {question_id!r}. There are: {question_ids}.")
    question = matches[0]
    return replace(
        result,
        status="failed" if question.status in ("failed", "blocked") else "passed",
        score=question.score,
        max_score=question.max_score,
        review_points=question.max_score if question.status == "review" else 0.0,
        hidden_points=0.0,
        questions=(question,),
        findings=tuple(
            finding for finding in result.findings if question.id in finding.questions or not finding.questions
        ),
    )
