"""A check can use any remote object as a plain pytest test would. The exercises and answers are in tests/samples."""

import re

import pytest
from support import make_notebook
from support.samples import SAMPLES_DIRECTORY, build_sample_grader, get_failed_question_ids

from grader.submission.parser import parse_submission

# A fragment of the feedback on wrong.py, by exercise and then by question.
EXPECTED_FEEDBACK = {
    "objects": {
        "pipeline": "`isinstance(model, Pipeline)`. Here `model` is a DummyClassifier.",
        "large": "Here `large.shape` is (10, 60000).",
        "tuple": "Here `bounds([4, 1, 9])` is [9, 1].",
        "dense_twin": "item (2, 2) is 3.0",
        "ranking": "not in the right order",
        "any_exception": "`parse` returns nothing",
    },
    "network": {"parameters": "is 10"},
}


@pytest.fixture(scope="module", params=["objects", pytest.param("network", marks=pytest.mark.torch)])
def grader(request, tmp_path_factory):
    with build_sample_grader(tmp_path_factory.mktemp("course"), request.param) as grader:
        yield grader


def grade_answer_file(grader, path):
    notebook = make_notebook(grader.exercise.provided_cells[0].source, path.read_text())
    return grader.grade_submission(parse_submission("a", notebook))


def test_solution_and_alternative_answer_pass_every_question(grader):
    exercise_id = grader.exercise.id
    for path in (
        SAMPLES_DIRECTORY / f"solutions/{exercise_id}/solution.py",
        SAMPLES_DIRECTORY / f"answers/{exercise_id}/differently_right.py",
    ):
        result = grade_answer_file(grader, path)
        assert ([finding.message for finding in result.findings], get_failed_question_ids(result)) == ([], [])


def test_wrong_answer_scores_zero_without_affecting_next_submission(grader):
    exercise_id = grader.exercise.id
    result = grade_answer_file(grader, SAMPLES_DIRECTORY / f"answers/{exercise_id}/wrong.py")
    assert [question.id for question in result.questions if question.score] == []
    assert grade_answer_file(grader, SAMPLES_DIRECTORY / f"solutions/{exercise_id}/solution.py").status == "passed"


def test_feedback_is_short_and_describes_student_values(grader):
    result = grade_answer_file(grader, SAMPLES_DIRECTORY / f"answers/{grader.exercise.id}/wrong.py")
    messages = {question_id: finding.message for finding in result.findings for question_id in finding.questions}
    for message in messages.values():
        assert len(message) <= 400
        assert not re.search("Handle|Remote|Expected|OpaqueObject|0x", message)
    for question_id, fragment in EXPECTED_FEEDBACK[grader.exercise.id].items():
        assert fragment in messages[question_id]


def test_unmodified_starter_scores_zero(grader):
    assert grader.grade_submission(parse_submission("a", grader.exercise.starter_text.encode())).score == 0
