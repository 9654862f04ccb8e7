"""Implement `grader.check()`, which grades the open notebook and displays the feedback in it."""

import atexit
import os
import sys
from functools import cache
from pathlib import Path

from IPython.core.getipython import get_ipython
from IPython.display import display
from msgspec.structs import replace

from grader.errors import GraderError
from grader.report import html, text
from grader.result import FindingId, Result
from grader.student import colab, discovery, execution_log
from grader.student.cell_ordering import order_executed_cells
from grader.student.discovery import CheckTarget
from grader.student.kernel_state import preserve_kernel_state
from grader.student.local_grader import LocalGrader, filter_result_to_question
from grader.submission.parser import Submission


@preserve_kernel_state()
def check(file: str | os.PathLike[str] | None = None, exercise: str | None = None, question: str | None = None) -> None:
    """Grade the cells of this notebook as they were last run, or the saved `file` if one is given.

    Pass a question's name, as `question` or as the first argument, to see only that question. Pass `exercise` if the
    grader cannot tell which exercise this is.
    """
    if isinstance(file, str) and not os.path.isfile(file) and not Path(file).suffix:
        file, question = None, file
    try:
        for target, caption in _find_targets(Path(file) if file else None, exercise):
            result = _drop_blank_answer_findings(_get_checker().check_target(target), target)
            result = filter_result_to_question(result, question) if question else result
            plain_text = f"{text.format_result_summary(result)}\n{caption}"
            if get_ipython():
                report = html.render_inline_report(result, target.exercise, caption)
                display({"text/html": report, "text/plain": plain_text}, raw=True)
            else:
                print(plain_text)
        _get_checker().preload_snapshots()
    except GraderError as error:
        print(error, file=sys.stderr)


def _find_targets(path: Path | None, exercise_name: str | None) -> list[tuple[CheckTarget, str]]:
    """Return each target with a caption that tells the student which version was graded."""
    if not path and get_ipython():
        return [_get_open_notebook_target(exercise_name)]
    script_path = vars(sys.modules["__main__"]).get("__file__")
    path = path or (Path(script_path) if script_path else None)
    exercises = discovery.find_candidate_exercises(path.parent if path else Path(), exercise_name)
    if path:
        targets = discovery.find_path_targets(path, exercises)
    else:
        targets = discovery.find_directory_targets(Path(), exercises)
    return [(target, f"This is {target.path.name or 'your project'}, as it was last saved.") for target in targets]


def _get_open_notebook_target(exercise_name: str | None) -> tuple[CheckTarget, str]:
    """Return the open notebook and its caption. No file is read, so renaming or copying the notebook has no effect."""
    directory = execution_log.get_notebook_directory()
    exercises = discovery.find_candidate_exercises(directory, exercise_name)
    if colab_notebook := colab.read_open_notebook():
        exercise = discovery.identify_exercise(colab_notebook, exercises)
        target = CheckTarget(directory / colab_notebook.name, exercise, colab_notebook)
        return target, "This is the notebook as it stands."
    executions = execution_log.get_executions()
    exercise = discovery.identify_exercise(Submission("", "notebook", order_executed_cells(executions, [])), exercises)
    submission = Submission("this notebook", "notebook", order_executed_cells(executions, exercise.starter_code_cells))
    target = CheckTarget(directory / submission.name, exercise, submission)
    return target, "These are your cells as you last ran them, counting only those. Save before you hand in."


def _drop_blank_answer_findings(result: Result, target: CheckTarget) -> Result:
    """Remove the blank-answer findings from `result` if `target` comes from a kernel, which never sees text cells."""
    has_written_answers = any(cell.is_text and cell.role for cell in target.exercise.starter_cells)
    lacks_text_cells = target.live_submission is not None and not target.live_submission.text_cells
    if result.score is None or not (has_written_answers and lacks_text_cells):
        return result
    findings = tuple(finding for finding in result.findings if finding.id != FindingId.BLANK_ANSWER)
    has_failed_question = any(question.status in ("failed", "blocked") for question in result.questions)
    has_failed = has_failed_question or any(not finding.is_note for finding in findings)
    return replace(result, findings=findings, status="failed" if has_failed else "passed")


@cache
def _get_checker() -> LocalGrader:
    local_grader = LocalGrader(is_long_lived=True)
    atexit.register(local_grader.close)
    return local_grader
