"""Render checks.py and hidden_checks.py for a notebook's questions."""

from collections.abc import Collection

from grader.authoring.notebook.cell_arguments import CellArgumentBuilder
from grader.authoring.notebook.questions import ManualQuestion, TestedQuestion
from grader.checks.check import Check

_FILE_HEADER = '''"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell{}
'''


def render_public_checks(
    questions: list[TestedQuestion | ManualQuestion], builder: CellArgumentBuilder, submission_ids: Collection[str]
) -> str:
    """Return the source of checks.py. The questions in `submission_ids` run in the submission's process."""
    functions = []
    for number, question in enumerate(questions, 1):
        if isinstance(question, ManualQuestion):
            functions.append(_render_manual_check(number, question))
        elif question.visible_cases:
            functions.append(_render_test_check(number, question, builder, question.id in submission_ids, True))
    return _render_file(functions or ["ALL_ARE_HIDDEN = True\n"], submission_ids)


def render_hidden_checks(
    questions: list[TestedQuestion | ManualQuestion], builder: CellArgumentBuilder, submission_ids: Collection[str]
) -> str:
    """Return the source of hidden_checks.py, or "" if no question has a hidden case."""
    functions = [
        _render_test_check(number, question, builder, question.id in submission_ids, False)
        for number, question in enumerate(questions, 1)
        if isinstance(question, TestedQuestion) and question.hidden_cases
    ]
    return _render_file(functions, submission_ids) if functions else ""


def _render_file(functions: list[str], submission_ids: Collection[str]) -> str:
    return "\n\n".join([_FILE_HEADER.format(", run_cell_in_submission" if submission_ids else ""), *functions])


def get_cell_arguments(check: Check) -> list[dict[str, object]]:
    """Return the arguments of `run_cell` for each cell of `check`. A check that was written by hand has none."""
    number = check.function.__name__.removeprefix("test_")
    cells: list[dict[str, object]] = check.function.__globals__.get(f"CELLS_{number}", [])
    return cells if check.options.test_cell else []


def get_hidden_check_id(question: TestedQuestion) -> str:
    """Return the id of the check that runs the hidden cases of `question`."""
    return f"{question.id} (hidden)" if question.visible_cases else question.id


def _render_manual_check(number: int, question: ManualQuestion) -> str:
    return (
        f"@question(points={question.options.points!r}, id={question.id!r}, manual=True)\n"
        f"def test_{number}(student):\n"
        f"    {question.options.title or question.id!r}\n"
        f"    return student.written({', '.join(repr(cell.id) for cell in question.answer_cells)})\n"
    )


def _render_test_check(
    number: int, question: TestedQuestion, builder: CellArgumentBuilder, runs_in_submission: bool, is_visible: bool
) -> str:
    """Return the source of the check for the visible or hidden cases of `question`, with its `CELLS_<number>` list."""
    cases = question.visible_cases if is_visible else question.hidden_cases
    options = _build_question_options(question, runs_in_submission, is_visible)
    build_arguments = builder.build_submission_arguments if runs_in_submission else builder.build_judge_arguments
    argument_lines = "".join(f"    {build_arguments(case, is_visible)},\n" for case in cases)
    fixtures = "student" if runs_in_submission else "student, reference"
    call = f"{'run_cell_in_submission' if runs_in_submission else 'run_cell'}({fixtures}, **cell)"
    if question.options.all_or_nothing or len(cases) == 1:
        parametrize_line, parameters = "", fixtures
        body = f"    for cell in CELLS_{number}:\n        {call}\n"
    else:
        options["weights"] = tuple(case.points for case in cases)
        parametrize_line, parameters = f'@pytest.mark.parametrize("cell", CELLS_{number})\n', f"{fixtures}, cell"
        body = f"    {call}\n"
    return (
        f"CELLS_{number} = [\n{argument_lines}]\n\n\n"
        f"@question({', '.join(f'{name}={value!r}' for name, value in options.items())})\n"
        f"{parametrize_line}def test_{number}({parameters}):\n    {question.title!r}\n{body}"
    )


def _build_question_options(question: TestedQuestion, runs_in_submission: bool, is_visible: bool) -> dict[str, object]:
    """Return the arguments of `@question` for the visible or hidden cases of `question`."""
    cases = question.visible_cases if is_visible else question.hidden_cases
    points = sum(case.points for case in cases)
    if question.options.all_or_nothing and question.visible_cases:
        points = sum(case.points for case in (*question.visible_cases, *question.hidden_cases)) if is_visible else 0
    options: dict[str, object] = {
        "points": points,
        "id": question.id if is_visible else get_hidden_check_id(question),
        "test_cell": question.id,
        "variants": question.has_variants,
    }
    if is_visible and question.options.by_hand:
        options["by_hand"] = True
    if question.options.forbid:
        options["forbid"] = question.options.forbid
    if is_visible and question.options.needs:
        options["needs"] = tuple(question.options.needs)
    if not is_visible and question.visible_cases:
        options["part_of"] = question.id
    if runs_in_submission:
        options["runs_in_submission"] = True
    if question.solution_fails:
        options["solution_fails"] = True
    return options
