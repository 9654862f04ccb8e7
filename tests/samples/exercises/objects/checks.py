import datetime
import inspect
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from grader import question

SHARED = np.array([3.0, 1.0, 2.0])


@question()
def test_pipeline(student):
    assert isinstance(student.model, Pipeline)
    assert student.model.named_steps["svc"].C == 10
    assert type(student.model[-1]) is SVC
    assert student.model.steps[-1][1].__class__.__name__ == "SVC"


@question()
def test_fixture(pipeline, tmp_path):
    assert len(pipeline) == 2 and tmp_path.is_dir()
    with pytest.raises(NotFittedError):
        clone(pipeline).predict([[1, 2, 3, 4]])


@question()
def test_score(student):
    assert student.model.score(student.X_test, student.y_test) > 0.9


@question()
def test_plot(student):
    assert list(student.ax.lines[0].get_ydata()) == [3, 9, 5, 9, 1]
    assert [label.get_text() for label in student.ax.get_xticklabels()] == list("abcde")


@question()
def test_generator(student):
    squares = student.squares()
    assert inspect.isgenerator(squares) or isinstance(squares, Iterator)
    assert [next(squares) for _ in range(4)] == [0, 1, 4, 9]


@question()
def test_callback(student, reference):
    seen = []
    assert student.twice(lambda x: seen.append(x) or x + 3, 1) == 7
    assert seen == [1, 4]
    assert student.twice(np.sqrt, 16) == reference.twice(np.sqrt, 16)
    assert list(inspect.signature(student.twice).parameters) == ["f", "x"]


@question()
def test_round_trip(student, word):
    assert student.decode(student.encode(word)) == word


@question()
def test_library_argument(student):
    assert student.fitted(LogisticRegression(max_iter=500)).coef_.shape == (3, 4)


@question()
def test_tuple(student):
    assert student.bounds([4, 1, 9]) == (1, 9)
    assert isinstance(student.bounds([1]), tuple)


@question()
def test_dtypes(student):
    assert student.small.dtype == np.float32
    assert student.tidy["shop"].dtype == "category"
    assert list(student.tidy["shop"].cat.categories) == list("abcde")


@question()
def test_dates(student, reference):
    assert student.tidy["day"].dt.day_of_week.tolist() == [0, 1, 2, 3, 4]
    assert student.tidy["day"][0].date() == datetime.date(2027, 3, 1)
    assert student.tidy == reference.tidy


@question()
def test_sparse(student):
    assert scipy.sparse.issparse(student.identity)
    assert (student.identity.shape, student.identity.nnz) == ((50_000, 50_000), 50_000)


@question()
def test_dense_twin(student, reference):
    assert student.diagonal == reference.diagonal


@question()
def test_large(student):
    assert student.large.shape == (60_000, 10)


@question()
def test_huge_integer(student, reference):
    assert student.huge == 10**25
    assert student.huge == reference.huge


@question()
def test_leaves_its_input(student):
    frame = pd.DataFrame({"a": [1.0, None]})
    student.centred(SHARED)
    student.complete(frame)
    assert SHARED.tolist() == [3, 1, 2] and len(frame) == 2


@question()
def test_centred(student, reference):
    assert student.centred(SHARED) == reference.centred(SHARED)


@question()
def test_in_place(student):
    rows = [[3, 1], [2, 0]]
    first = rows[0]
    student.sort_each(rows)
    assert (first, rows[1]) == ([1, 3], [0, 2])


@question()
def test_subclass(student):
    with pytest.raises(ValueError, match="negative"):
        student.root(-1)
    with pytest.raises(student.Negative):
        student.root(-2)


@question()
def test_any_exception(student):
    with pytest.raises(Exception):
        student.parse("?")
    with pytest.raises(Exception):
        student.Stack().pop()


@question()
def test_indexing(student, reference):
    assert student.bounds([4, 1, 9])[1] == reference.bounds([4, 1, 9])[1]
    assert student.tidy["sold"] == reference.tidy["sold"]
    assert student.model["svc"].kernel == reference.model.named_steps["svc"].kernel


@question()
def test_printing(student, capsys):
    student.greet("Ada")
    assert capsys.readouterr().out == "Hello, Ada\n"


@question()
def test_operators(student):
    total = student.Money(2) + student.Money(3) * 2
    assert total == student.Money(8)
    assert total.cents == 8


@question()
def test_tolerance(student, reference):
    assert student.step == reference.step


@question()
def test_literal(student):
    assert student.share == 0.3


@question()
def test_ranking(student, reference):
    assert student.ranking == reference.ranking


@question()
def test_ranked_rows(student, reference):
    assert student.best_first == reference.best_first


@question()
def test_any_order(student, reference):
    assert student.shuffled == reference.shuffled


@question()
def test_stated_order(student, reference):
    assert student.by_name == reference.by_name
