"""Fail a blank submission when no automatic question can: every question is manual, or its tests are hidden."""

import re

from grader.exercise.loader import Exercise
from grader.exercise.source_files import extract_code_lines
from grader.result import Finding, FindingId, QuestionResult
from grader.submission.generated_cells import is_check_cell, is_generated_cell
from grader.submission.parser import Submission

_MAX_LISTED_NAMES = 8


def diagnose_blank_submission(
    exercise: Exercise, submission: Submission, questions: list[QuestionResult], blank_ids: set[str], has_text: bool
) -> list[Finding]:
    """Return the findings that say what is blank. There are none if any of `questions` is graded automatically.

    `blank_ids` are the questions with no answer for a marker, and `has_text` says whether the student wrote any text.
    """
    if not all(question.manual for question in questions):
        return []
    student_lines = _find_student_lines(exercise, submission)
    has_student_module = any(module.is_edited for module in submission.modules)
    has_hidden_tests = bool(exercise.reference.hidden_points) or not questions
    findings = []
    if has_hidden_tests:
        if has_student_module or _has_filled_stub(exercise, submission, student_lines):
            return []
        findings.append(_describe_blank_code(exercise))
    question_ids = tuple(question.id for question in questions)
    is_unmodified = not (student_lines or has_student_module or has_text)
    if question_ids and (is_unmodified or blank_ids >= set(question_ids)):
        findings.append(_describe_blank_answers(question_ids))
    return findings


def _find_student_lines(exercise: Exercise, submission: Submission) -> set[str]:
    cells = [cell for cell in submission.cells if not is_generated_cell(cell) and not is_check_cell(cell)]
    return set(extract_code_lines(cells)) - set(extract_code_lines(exercise.starter_code_cells))


def _get_stub_names(exercise: Exercise) -> list[str]:
    stubs = [group for groups in exercise.starter_statement_groups for group in groups if group.is_stub]
    return list(dict.fromkeys(name for stub in stubs for name in sorted(stub.modified_names)))


def _has_filled_stub(exercise: Exercise, submission: Submission, student_lines: set[str]) -> bool:
    """Return whether `student_lines` may answer a stub, unlike an import or a line that sets the student's name."""
    stub_names = _get_stub_names(exercise)
    has_empty_answer_cell = any(
        cell.role == "answer" and not extract_code_lines([cell]) for cell in exercise.starter_code_cells
    )
    if not student_lines or not stub_names or has_empty_answer_cell:
        return bool(student_lines)
    if not set(extract_code_lines(exercise.starter_code_cells)) <= set(extract_code_lines(submission.cells)):
        return True
    if any(line[0] in " \t" for line in student_lines):  # an indented line may be inside a stub function
        return True
    return not {name.lower() for name in stub_names}.isdisjoint(re.findall(r"\w+", "\n".join(student_lines).lower()))


def _describe_blank_code(exercise: Exercise) -> Finding:
    stub_names = [*_get_stub_names(exercise), *exercise.settings.modules]
    names = ", ".join(f"`{name}`" for name in stub_names[:_MAX_LISTED_NAMES])
    return Finding(
        id=FindingId.UNANSWERED,
        title="Your code is still blank",
        message=f"Nothing is filled in for {names or 'the answer cells'}, so the hidden checks have nothing to test.",
        next_step="Write your answers where the starter leaves room for them, and save the file.",
    )


def _describe_blank_answers(question_ids: tuple[str, ...]) -> Finding:
    listed_ids = ", ".join(question_ids[:_MAX_LISTED_NAMES])
    return Finding(
        id=FindingId.BLANK_ANSWER,
        title="Your answers are blank" if len(question_ids) > 1 else f"Your answer to {question_ids[0]} is blank",
        message=f"A person marks {listed_ids}, and there is nothing for them to read yet.",
        next_step="Write your answers where the starter leaves room for them, and save the file.",
        question=question_ids[0],
        questions=question_ids,
    )
