"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell


CELLS_1 = [
    {'source': 'import numpy as np\n\nassert np.asarray(X_test_scaled) == reference.X_test_scaled', 'passes_on': ['*']},
]


@question(points=1, id='scaled', test_cell='scaled', variants=True)
def test_1(student, reference):
    'The test set, scaled by what was learnt from the training set.'
    for cell in CELLS_1:
        run_cell(student, reference, **cell)


CELLS_2 = [
    {'source': 'assert [type(step) for _, step in pipeline.steps] == [StandardScaler, KNeighborsClassifier]\nassert pipeline[-1].n_neighbors == 5', 'trusted': {'KNeighborsClassifier': 'from sklearn.neighbors import KNeighborsClassifier', 'StandardScaler': 'from sklearn.preprocessing import StandardScaler'}, 'passes_on': ['*'], 'hint': 'Give `make_pipeline` the scaler first, and the classifier second.'},
]


@question(points=1, id='pipeline', test_cell='pipeline', variants=False)
def test_2(student, reference):
    'A pipeline that scales, and then asks 5 neighbours.'
    for cell in CELLS_2:
        run_cell(student, reference, **cell)


CELLS_3 = [
    {'source': 'assert cv_f1 == reference.cv_f1', 'passes_on': ['*']},
]


@question(points=1, id='cv_f1', test_cell='cv_f1', variants=True)
def test_3(student, reference):
    'Its mean F1 over 5 folds of the training set.'
    for cell in CELLS_3:
        run_cell(student, reference, **cell)


CELLS_4 = [
    {'source': 'assert scores == reference.scores\nassert best_k == reference.best_k', 'passes_on': ['*']},
]


@question(points=2.0, id='tuned', test_cell='tuned', variants=True)
def test_4(student, reference):
    'The cross-validated score of each k, and the best k.'
    for cell in CELLS_4:
        run_cell(student, reference, **cell)


CELLS_5 = [
    {'source': 'assert test_f1 == reference.test_f1', 'passes_on': ['*']},
]


@question(points=1, id='test_f1', test_cell='test_f1', variants=True)
def test_5(student, reference):
    "The tuned model's F1 on the test set."
    for cell in CELLS_5:
        run_cell(student, reference, **cell)


CELLS_6 = [
    {'source': 'assert ax.lines, "Nothing is drawn on `ax` as a line."\nassert any(list(line.get_xdata()) == list(ks) and list(line.get_ydata()) == list(scores) for line in ax.lines), (\n    "No line has `ks` along the bottom and `scores` up the side."\n)\nassert ax.get_xlabel().strip() and ax.get_ylabel().strip(), "An axis has no label."', 'passes_on': ['*']},
]


@question(points=1, id='plot', test_cell='plot', variants=False)
def test_6(student, reference):
    'Your scores against k, with both axes labelled.'
    for cell in CELLS_6:
        run_cell(student, reference, **cell)


CELLS_7 = [
    {'source': 'assert set(model.predict(X_test)) == {0, 1}, "It should flag some of the test patients, as 1, and clear others, as 0."', 'passes_on': ['*']},
]


@question(points=1.0, id='screening', test_cell='screening', variants=False)
def test_7(student, reference):
    'A model that reaches a recall of 0.95 on new patients.'
    for cell in CELLS_7:
        run_cell(student, reference, **cell)


@question(points=2.0, id='explanation', manual=True)
def test_8(student):
    'Why the best of many test scores is too high.'
    return student.written('c811d418')
