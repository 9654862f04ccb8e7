"""Render the checks for a project's questions."""

from collections.abc import Iterable
from pprint import pformat

from grader.authoring.project.questions import SuiteQuestion
from grader.authoring.project.settings import ManualSettings
from grader.runtime.testing.suite_protocol import LoadSuite

_FILE_HEADER = '''"""Written by `grader build` from the exercise's project."""

import pytest

from grader import ProjectSuite, question
'''


def render_checks(suite: LoadSuite, questions: list[SuiteQuestion], manual_questions: dict[str, ManualSettings]) -> str:
    """Return the source of a checks file for the automatic `questions` of `suite`, and `manual_questions` by id."""
    blocks = [_render_suite(suite, {question.test.node_id for question in questions})] if questions else []
    blocks += [_render_test_check(number, question) for number, question in enumerate(questions, 1)]
    blocks += [_render_manual_check(number, *item) for number, item in enumerate(manual_questions.items(), 1)]
    return "\n\n".join([_FILE_HEADER, *(blocks or ["ALL_ARE_HIDDEN = True\n"])])


def _find_prerequisites(node_ids: Iterable[str], scored_ids: set[str]) -> dict[str, list[str]]:
    """Return, for each of `scored_ids` that directly follows other `node_ids`, the list of those."""
    prerequisites, pending_ids = {}, list[str]()
    for node_id in node_ids:
        if node_id not in scored_ids:
            pending_ids.append(node_id)
        elif pending_ids:
            prerequisites[node_id], pending_ids = pending_ids, []
    return prerequisites


def _render_suite(suite: LoadSuite, scored_ids: set[str]) -> str:
    arguments = {
        "files": sorted(suite.files),
        "test_paths": suite.test_paths,
        "cases": suite.cases,
        "config_path": suite.config_path,
        "answer_functions": suite.answer_functions,
        "prerequisites": _find_prerequisites(suite.cases, scored_ids),
    }
    lines = [
        f"    {name}={pformat(value, width=200, compact=True, sort_dicts=False)},\n"
        for name, value in arguments.items()
        if value
    ]
    return f"SUITE = ProjectSuite(\n{''.join(lines)})\n"


def _render_test_check(number: int, question: SuiteQuestion) -> str:
    test = question.test
    optional_options = {
        "part_of": question.id if test.is_hidden else "",  # a hidden check is otherwise shown only by its position
        "forbid": test.settings.forbid,
        "solution_fails": bool(question.run.failure),
    }
    options = {"points": question.points, "id": question.id, "variants": False, "runs_in_submission": True}
    options |= {name: value for name, value in optional_options.items() if value}
    hint_argument = f", hint={test.settings.hint!r}" if test.settings.hint else ""
    return (
        f"@question({', '.join(f'{name}={value!r}' for name, value in options.items())})\n"
        f'@pytest.mark.parametrize("case_index", SUITE.cases[{test.node_id!r}])\n'
        f"def test_suite_{number}(case_index):\n"
        f"    {question.title!r}\n"
        f"    SUITE.run_test({test.node_id!r}, case_index{hint_argument})\n"
    )


def _render_manual_check(number: int, question_id: str, settings: ManualSettings) -> str:
    return (
        f"@question(points={settings.points!r}, id={question_id!r}, manual=True)\n"
        f"def test_manual_{number}():\n"
        f"    {settings.title or question_id!r}\n"
    )
