"""Render a `Result` as the HTML fragments that the lesson page shows beside each cell."""

import json
from typing import Any

from grader.checks.check import Check
from grader.checks.replay import find_requested_cell_ids
from grader.exercise.loader import Exercise
from grader.exercise.source_files import extract_code_lines
from grader.report import html, text
from grader.report.charts import build_report_options
from grader.result import Finding, Result
from grader.submission.parser import Submission


def map_questions_to_cells(checks: list[Check], exercise: Exercise) -> dict[str, str]:
    """Return the id of each question's answer cell, by question id."""
    return {check.id: _find_answer_cell_id(check, exercise) for check in checks}


def render_result_views(
    result: Result, submission: Submission, exercise: Exercise, cell_id_by_question: dict[str, str]
) -> dict[str, Any]:
    """Return the JSON object that `showResult` in lesson.js displays. An ungraded `result` has a "problem" key."""
    views = {
        "result": json.loads(result.to_json()),
        "headline": text.format_total_score(result),
        "pendingPoints": text.format_pending_points(result),
    }
    if result.score is None:
        return views | {"problem": result.findings[0].message}
    macros = vars(html.get_template("lesson_cell.html").module)
    options = build_report_options(exercise)
    cell_ids = [cell.id for cell in submission.cells]
    findings_by_cell: dict[str, list[Finding]] = {}
    for finding in result.findings:
        if finding.cell:
            cell_id = cell_ids[finding.cell - 1]
        else:
            cell_id = cell_id_by_question.get(finding.question or "", exercise.starter_cells[-1].id)
        findings_by_cell.setdefault(cell_id, []).append(finding)
    outputs = {cell_id: macros["output"](listing) for cell_id, listing in zip(cell_ids, result.listings, strict=True)}
    feedback = {}
    for cell_id in {*cell_id_by_question.values(), *findings_by_cell}:
        questions = [question for question in result.questions if cell_id_by_question[question.id] == cell_id]
        feedback[cell_id] = macros["feedback"](result, questions, findings_by_cell.get(cell_id, []), options.matrix)
    return views | {"outputs": outputs, "feedback": feedback, "slider": options.build_slider_data(result)}


def _find_answer_cell_id(check: Check, exercise: Exercise) -> str:
    """Return the id of the starter cell in which `check` is answered, or of the last cell if that is unknown."""
    checkpoints = exercise.reference.checkpoints or {}
    if not (checkpoint := checkpoints.get(check.id)):
        read_cell_ids = find_requested_cell_ids(exercise, check) if check.options.manual else set()
        read_cells = (cell for cell in exercise.starter_cells if cell.id in read_cell_ids)
        return next(read_cells, exercise.starter_cells[-1]).id
    code_cells, index = exercise.starter_code_cells, checkpoint.cell_index
    if exercise.has_cell_roles:
        answer_cells = (cell for cell in reversed(code_cells[: index + 1]) if cell.role == "answer")
        return next(answer_cells, code_cells[index]).id
    # A question that only prints the answers to other questions belongs to the empty cell that follows them.
    earlier_names = {
        name
        for question_id, other_checkpoint in checkpoints.items()
        if question_id != check.id and len(other_checkpoint.names) < len(checkpoint.names)
        for name in other_checkpoint.names
    }
    reads_only_earlier_names = checkpoint.names and earlier_names >= set(checkpoint.names)
    next_cells = code_cells[index + 1 : index + 2]
    if reads_only_earlier_names and next_cells and not extract_code_lines(next_cells):
        return next_cells[0].id
    return code_cells[index].id
