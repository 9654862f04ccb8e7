"""The bundled exercise that is written as one notebook."""

import pytest
from support import REPOSITORY_ROOT
from support.notebooks import fill_answer_cells, get_question_scores

from grader.authoring.notebook.compile import compile_notebook
from grader.authoring.verify import list_stale_file_problems
from grader.exercise import mistakes
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission
from grader.submission.script_splitter import split_script

PRIVATE_DIRECTORY = REPOSITORY_ROOT / "solutions/capstone"
ANSWERS = [cell.source for cell in split_script((PRIVATE_DIRECTORY / "solution.py").read_text())[0]]
ANSWER_NAMES = ["scaled", "pipeline", "tuned", "test_f1", "plot", "model"]
LOGISTIC_MODEL_PREFIX = (
    "from sklearn.linear_model import LogisticRegression\nmodel = make_pipeline(StandardScaler(), LogisticRegression("
)


@pytest.fixture
def grade_answers(get_grader):
    grader = get_grader("capstone", official=True)

    def grade_answers(**overrides):
        answers = dict(zip(ANSWER_NAMES, ANSWERS, strict=True)) | overrides
        notebook = fill_answer_cells(build_starter_notebook(grader.exercise), *answers.values(), "It is partly luck.")
        return grader.grade_submission(parse_submission("a", notebook))

    return grade_answers


@pytest.mark.slow
def test_capstone_has_no_stale_files(get_grader):
    assert all(
        (REPOSITORY_ROOT / "exercises/capstone" / name).read_bytes() == content
        for name, content in compile_notebook(PRIVATE_DIRECTORY / "notebook.py").public.items()
    )
    assert list_stale_file_problems(get_grader("capstone", official=True).private_files) == []


def test_correct_submission_earns_every_automatic_point(grade_answers):
    result = grade_answers()
    assert (result.score, result.review_points, result.max_score, result.findings) == (11, 2, 13, ())
    assert result.questions[-1].answer == "It is partly luck."


@pytest.mark.slow
def test_each_known_mistake_gets_its_own_finding(get_grader):
    grader = get_grader("capstone")
    for mistake_submission in mistakes.build_mistake_submissions(get_grader("capstone", official=True).private_files):
        findings = grader.grade_submission(mistake_submission.submission).findings
        assert [finding.id for finding in findings if not finding.is_note] == [mistake_submission.mistake.id]


def test_follow_through_credits_an_answer_computed_from_a_wrong_k(grade_answers):
    result = grade_answers(tuned=ANSWERS[2].replace("max(scores)", "min(scores)"))
    assert (get_question_scores(result)["tuned"], get_question_scores(result)["test_f1"]) == (0, 1)
    assert [finding.id for finding in result.findings] == ["wrong-answer", "follow-through"]


@pytest.mark.parametrize(
    ("model", "expected_score"),
    [
        (LOGISTIC_MODEL_PREFIX + "class_weight={0: 1, 1: 3})).fit(X_train, y_train)", 2),
        (LOGISTIC_MODEL_PREFIX + ")).fit(X_train, y_train)", 1),
        ("model = KNeighborsClassifier(1).fit(X_test, y_test)", 1),
        ("class Nearly:\n    def predict(self, rows): return [0] + [1] * (len(rows) - 1)\nmodel = Nearly()", 1),
    ],
    ids=["the lowest band", "no band", "trained on the test set", "flags nearly everyone"],
)
def test_model_is_scored_by_bands_on_hidden_rows(grade_answers, model, expected_score):
    assert get_question_scores(grade_answers(model=model))["screening"] == expected_score
