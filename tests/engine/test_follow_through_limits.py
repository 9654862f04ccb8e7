"""Follow-through credits a question only if the student's own code for it reads an overridden variable."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.notebooks import build_notebook_grader, fill_answer_cells, get_question_scores

from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

# By question id: the solution, a wrong answer, and the test.
QUESTIONS = {
    "rows": ("rows = list(range(10))", "rows = list(range(9))", "assert len(rows) == 10"),
    "height": ("height = 1.5", "height = 2", "assert height == 1.5"),
    "width": ("width = 2 * height", "width = 3 * height", "assert width == 3"),
    "extended": ("rows = [*rows, width]", "rows = [*rows, 0]", "assert rows[-1] == 3 and len(rows) == 11"),
    "area": ("area = height * width", "area = height + width + 1", "assert area == 4.5 and height == 1.5"),
    "scale": (
        "def scale(value):\n    return value * 2",
        "def scale(value):\n    return 0",
        "assert scale(height) == 3",
    ),
}
SOLUTIONS = {question_id: solution for question_id, (solution, _, _) in QUESTIONS.items()}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = []
    for question_id, (solution, _, test) in QUESTIONS.items():
        cells += [f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION", f"# TEST {question_id}\n{test}"]
        if question_id == "rows":
            cells += ["training_rows = rows[:10]", "# TEST split\nassert len(training_rows) == 10"]
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells) as grader:
        yield grader


def grade_answers(grader, answers, has_test_cells=True):
    document = json.loads(fill_answer_cells(build_starter_notebook(grader.exercise), *answers.values()))
    if not has_test_cells:
        document["cells"] = [cell for cell in document["cells"] if not "".join(cell["source"]).startswith("# TEST")]
    submission = parse_submission("e.ipynb", json.dumps(document).encode())
    return get_question_scores(grader.grade_submission(submission))


@pytest.mark.parametrize("has_test_cells", [True, False])
@pytest.mark.parametrize("blank", [None, "pass", "raise NotImplementedError()"])
def test_blank_submission_earns_nothing(grader, blank, has_test_cells):
    assert not any(grade_answers(grader, dict.fromkeys(QUESTIONS, blank), has_test_cells).values())


@pytest.mark.parametrize("has_test_cells", [True, False])
def test_student_code_that_reads_overridden_variable_keeps_its_points(grader, has_test_cells):
    scores = grade_answers(grader, SOLUTIONS | {"height": "height = 2"}, has_test_cells)
    assert [question_id for question_id, score in scores.items() if not score] == ["height"]


@pytest.mark.parametrize(
    ("answer", "expected_score"),
    [
        ("area = 4.5", 0),
        ("print(height)\narea = 4.5", 0),
        ("sides = [height, width]\narea = sides[0] * sides[1]", 1),
        ("def get_area():\n    return height * width\narea = get_area()", 1),
        ("area = 1\nfor side in (height, width):\n    area *= side", 1),
        ("import operator\nsides = []\nlist.extend(sides, [height, width])\narea = operator.mul(*sides)", 1),
    ],
)
def test_answer_is_credited_only_if_it_reads_overridden_variable(grader, answer, expected_score):
    assert grade_answers(grader, SOLUTIONS | {"height": "height = 2", "area": answer})["area"] == expected_score


def test_provided_code_earns_nothing_from_overridden_variable(grader):
    scores = grade_answers(grader, SOLUTIONS | {"rows": QUESTIONS["rows"][1]})
    assert (scores["rows"], scores["split"], scores["extended"]) == (0, 0, 1)


@settings(max_examples=25)
@given(
    answers=st.fixed_dictionaries(
        {
            question_id: st.sampled_from([solution, wrong_answer, "pass"])
            for question_id, (solution, wrong_answer, _) in QUESTIONS.items()
        }
    ),
    deleted_id=st.sampled_from(list(QUESTIONS)),
    has_test_cells=st.booleans(),
)
def test_deleted_answer_scores_zero_for_any_other_answers(grader, answers, deleted_id, has_test_cells):
    answers = {question_id: answers[question_id] for question_id in QUESTIONS}
    assert grade_answers(grader, answers | {deleted_id: "pass"}, has_test_cells)[deleted_id] == 0
