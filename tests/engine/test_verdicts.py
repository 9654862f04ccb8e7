"""Each sample submission under tests/verdicts gets the verdict that its header states.

A sample's header is the comments before its first cell, read as TOML. An omitted list is empty by default.

- `fails`, `review`: the automatic questions that fail, or go to manual review. All others must pass.
- `fails_officially`: all the questions that fail with the hidden checks and variants. The default is `fails`.
- `finding`: the id of the only finding that is not a note.
- `blames`, `says`: that finding's source line, and a substring of its message.
- `notes`: the ids of all the notes, each listed once.
- `notes_as_script`: the same, for a sample whose notes differ when it is submitted as a script. The default is `notes`.
- `never_says`: text that neither the report nor the JSON may contain.
- `marker_sees`: the answer that is sent to manual review.

A cell marked `given` or `solution` is replaced by the exercise's provided code or solution.
"""

import pytest
from support import make_notebook, make_script
from support.verdicts import VERDICTS_DIRECTORY, read_verdict_file

from grader.exercise import catalog
from grader.report import html


def get_question_ids(result, *statuses):
    """Return the ids of `result`'s automatic questions that have one of `statuses`."""
    return [question.id for question in result.questions if question.status in statuses and not question.manual]


def assert_verdict(result, expected, exercise_id):
    assert get_question_ids(result, "failed", "blocked") == expected.get("fails", [])
    assert get_question_ids(result, "review") == expected.get("review", [])
    error_findings = [finding for finding in result.findings if not finding.is_note]
    assert [finding.id for finding in error_findings] == ([expected["finding"]] if "finding" in expected else [])
    if "blames" in expected:
        assert error_findings[0].source == expected["blames"]
    if "says" in expected:
        assert expected["says"] in error_findings[0].message
    if "never_says" in expected:
        page = html.render_report(result, catalog.find_exercise(exercise_id)).decode().partition("<script")[0]
        assert expected["never_says"] not in page + result.to_json()
    if "marker_sees" in expected:
        (answer,) = {question.answer for question in result.questions if question.id in expected["review"]}
        assert answer.removeprefix("md:\n") == expected["marker_sees"]


@pytest.mark.parametrize(
    "path", sorted(VERDICTS_DIRECTORY.rglob("*.py")), ids=lambda path: str(path.relative_to(VERDICTS_DIRECTORY))
)
def test_sample_submission_gets_expected_verdict(grade_file, path):
    exercise_id = path.relative_to(VERDICTS_DIRECTORY).parts[0]
    expected, cells = read_verdict_file(path, exercise_id)
    has_markdown_cells = any(cell.startswith("md:") for cell in cells)
    for make_file in [make_notebook] if has_markdown_cells else [make_notebook, make_script]:
        result = grade_file(make_file(*cells), exercise=exercise_id)
        assert grade_file(make_file(*cells), exercise=exercise_id, warm=True) == result
        assert_verdict(result, expected, exercise_id)
        expected_notes = expected.get("notes", [])
        if make_file is make_script:
            expected_notes = expected.get("notes_as_script", expected_notes)
        assert {finding.id for finding in result.findings if finding.is_note} == set(expected_notes)
    official_result = grade_file(make_notebook(*cells), exercise=exercise_id, warm=True, official=True)
    assert official_result.status == result.status
    expected_failed_ids = expected.get("fails_officially", expected.get("fails", []))
    assert get_question_ids(official_result, "failed", "blocked") == expected_failed_ids
