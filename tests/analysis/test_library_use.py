"""An answer loses points if it depends on a library class that is listed in `by_hand`."""

import pytest
from support import make_script, write_files
from support.samples import build_official_grader

from grader.submission.parser import parse_submission

PROVIDED_CODE = """
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
X = np.random.normal(size=(30, 2))
y = X @ [2.0, -1.0] + np.random.normal(size=30)
labels = np.where(y > 0, "high", "low")
"""
SOLUTION = """
weights = np.linalg.lstsq(X, y, rcond=None)[0]
def nearest(points):
    return labels[((points[:, None] - X) ** 2).sum(axis=2).argmin(axis=1)]
"""
FILES = {
    "exercises/e/exercise.toml": """
format = 1
title = "E"
variants = [{ shuffle = 1 }]
by_hand = ["sklearn.linear_model.LinearRegression", "sklearn.neighbors.KNeighborsClassifier"]
""",
    "exercises/e/starter.py": f"# %%{PROVIDED_CODE}# %%\nweights = ...\ndef nearest(points):\n    ...",
    "exercises/e/checks.py": """
import numpy as np
from grader import question

@question(by_hand=True)
def test_weights(student, reference):
    assert student.weights == reference.weights

@question(by_hand=True)
def test_nearest(student, reference):
    assert student.nearest(np.ones((1, 2))) == reference.nearest(np.ones((1, 2)))
""",
    "solutions/e/solution.py": SOLUTION,
}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with build_official_grader(write_files(tmp_path_factory.mktemp("course"), FILES), "e") as grader:
        yield grader


@pytest.mark.parametrize(
    ("code", "question_id"),
    [
        ("weights = LinearRegression(fit_intercept=False).fit(X, y).coef_", "weights"),
        ("class Mine(LinearRegression): pass\nweights = Mine(fit_intercept=False).fit(X, y).coef_", "weights"),
        ("def nearest(points): return KNeighborsClassifier(1).fit(X, labels).predict(points)", "nearest"),
        ("model = KNeighborsClassifier(1).fit(X, labels)\nnearest = lambda points: model.predict(points)", "nearest"),
    ],
)
def test_answer_computed_by_listed_class_is_reported_as_not_by_hand(grader, code, question_id):
    result = grader.grade_submission(parse_submission("a", make_script(PROVIDED_CODE, SOLUTION, code)))
    assert [(finding.id, finding.question) for finding in result.findings] == [("not-by-hand", question_id)]
    assert result.score == 1.5


def test_cross_check_with_listed_class_keeps_full_score(grader):
    cross_check = """
model = LinearRegression(fit_intercept=False).fit(X, y)
assert isinstance(model, LinearRegression) and np.allclose(model.coef_, weights)
assert (KNeighborsClassifier(1).fit(X, labels).predict(X) == nearest(X)).all()
"""
    result = grader.grade_submission(parse_submission("a", make_script(PROVIDED_CODE, SOLUTION, cross_check)))
    assert (result.score, result.findings) == (2, ())
