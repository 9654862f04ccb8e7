"""When questions build on one another, each reference value is the one that a student has at that question."""

import json

import pytest
from support import write_files
from support.samples import build_official_grader, get_failed_question_ids, make_course_files

from grader.errors import ExerciseError
from grader.submission.parser import parse_submission

FRAME = "import pandas as pd; df = pd.DataFrame({'a': [1, None, 3, 8]})"
FILL_COLUMN = "df['a'] = df['a'].fillna(0)"
WRONG_FILL_COLUMN = "df['a'] = df['a'].fillna(-5)"
FILTER_ROWS = "df = df[df['a'] > 2]"
RIDGE = "from sklearn.linear_model import Ridge; X, y = [[0], [1], [2]], [0, 2, 4]"
# Each case has the starter, with cells separated by " | ", the expression that both questions check, the two correct
# answers, and a wrong first answer.
EXERCISES = {
    "bare stub, then variable": (f"{FRAME} | ... | df = ...", "df['a']", FILL_COLUMN, FILTER_ROWS, WRONG_FILL_COLUMN),
    "column, then variable": (
        f"{FRAME} | df['a'] = ... | df = ...",
        "df['a']",
        FILL_COLUMN,
        FILTER_ROWS,
        WRONG_FILL_COLUMN,
    ),
    "variable twice": (f"{FRAME} | df = ... | df = ...", "df", "df = df.fillna(0)", FILTER_ROWS, "df = df.fillna(-5)"),
    "two bare stubs": (
        f"{FRAME} | ... | ...",
        "df",
        "df['b'] = df['a'] * 2",
        "df.dropna(inplace=True)",
        "df['b'] = df['a'].fillna(-5) * 2",
    ),
    "provided code fits each model": (
        f"{RIDGE} | model = ... | model.fit(X, y) | model = ... | model.fit(X, y)",
        "model.predict([[5]])",
        "model = Ridge(1)",
        "model = Ridge(9)",
        "model = Ridge(500)",
    ),
}


def build_grader(directory, starter, solution, *checked_expressions):
    """Build an exercise with one question for each of `checked_expressions`, and return its `Grader`."""
    checks = "".join(
        f"def test_q{number}(student, reference):\n    assert student.{expression} == reference.{expression}\n"
        for number, expression in enumerate(checked_expressions, 1)
    )
    starter_text = "".join(f"# %%\n{cell}\n" for cell in starter.split(" | "))
    files = make_course_files(checks, solution) | {"exercises/e/starter.py": starter_text}
    return build_official_grader(write_files(directory, files), "e")


def grade_cells(grader, cells):
    """Return the ids of the failed questions for `cells`, which are pairs of a starter cell id (or None) and code.

    The result must be the same for a notebook with cell ids, a notebook without them, and a plain script.
    """
    contents = [
        json.dumps({"cells": [{"id": has_ids and cell_id, "source": source} for cell_id, source in cells]})
        for has_ids in (True, False)
    ]
    contents.append("\n".join(source for _, source in cells))
    results = [grader.grade_submission(parse_submission("a", content.encode())) for content in contents]
    with_ids, without_ids, as_script = map(get_failed_question_ids, results)
    assert with_ids == without_ids == as_script
    return with_ids


def grade_answers(grader, *answers):
    """Return the ids of the failed questions when `answers` replace the stubs in order. None leaves a stub as it is."""
    answers = iter(answers)
    cells = [
        (cell.id, (next(answers) or cell.source) if "..." in cell.source else cell.source)
        for cell in grader.exercise.starter_code_cells
    ]
    return grade_cells(grader, cells)


@pytest.mark.parametrize("marker", ["", "# %%\n"], ids=["no cell markers", "cell markers"])
@pytest.mark.parametrize("name", EXERCISES)
def test_each_question_is_recorded_before_the_next_is_answered(tmp_path, name, marker):
    starter, expression, first, second, wrong_first = EXERCISES[name]
    with build_grader(tmp_path, starter, f"{marker}{first}\n{marker}{second}", expression, expression) as grader:
        assert grade_answers(grader, first, second) == []
        assert grade_answers(grader, first, None) == ["q2"]
        assert grade_answers(grader, wrong_first, second) == ["q1"]
        assert "q1" in grade_answers(grader, None, second)


def test_statement_that_could_answer_either_stub_requires_cell_markers(tmp_path):
    starter = f"{FRAME} | df = ... | df = ..."
    statements = ["df = df.fillna(0)", "df = df * 2", FILTER_ROWS]
    with pytest.raises(ExerciseError, match="line 2: several stubs ask for `df`"):
        build_grader(tmp_path, starter, "\n".join(statements), "df", "df")
    with build_grader(tmp_path, starter, "# %%\n{}\n{}\n# %%\n{}".format(*statements), "df", "df") as grader:
        assert grade_answers(grader, "df = 2 * df.fillna(0)", None) == ["q2"]


@pytest.mark.parametrize(
    ("starter", "solution", "submitted_cells"),
    [
        (
            "v = [3, 1, 2] | n = ... | print(n) | n = ...",
            "n = sum(v)\nn = max(v)",
            [("c1", "n = 12"), (None, "n = sum(v)"), ("c2", "print(n)"), ("c3", "n = max(v)")],
        ),
        (
            "v = [3, 1, 2] | n = ... | n = ...",
            "n = sum(v)\nn = max(v)",
            [("c1", "n = sum(v)"), ("c2", "n = max(v)"), (None, "n = 99")],
        ),
        ("v = [3, 1, 2] | n = ... | n = n[:2]", "n = sorted(v)", [("c1", "n = sorted(v)\nn = n[:2]")]),
        ("v = [3, 1, 2] | n = 0 | n = ...", "n = max(v)", [("c1", "n = 0"), ("c2", "n = max(v)"), (None, "n = 99")]),
    ],
    ids=["corrected in a later cell", "reassigned after both", "merged with provided code", "never displayed"],
)
def test_correct_answer_passes_when_its_variable_is_reassigned(tmp_path, starter, solution, submitted_cells):
    with build_grader(tmp_path, starter, solution, *["n"] * starter.count("...")) as grader:
        assert grade_cells(grader, [("c0", "v = [3, 1, 2]"), *submitted_cells]) == []


def test_opaque_object_inside_an_answer_is_reported_as_a_wrong_value(tmp_path):
    submission = parse_submission("a", f"{RIDGE}\nscores = {{1: Ridge()}}".encode())
    with build_grader(tmp_path, f"{RIDGE} | scores = ...", "scores = {1: 0.5}", "scores") as grader:
        (finding,) = grader.grade_submission(submission).findings
    assert "`scores` is {1: a Ridge}, which is not right" in finding.message
