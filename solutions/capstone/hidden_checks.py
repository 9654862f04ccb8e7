"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell


CELLS_7 = [
    {'source': 'assert set(model.predict(X_test)) == {0, 1}, "It should flag some of the test patients, as 1, and clear others, as 0."\nunseen = pd.read_csv(open_generated_file("unseen.csv"))\nflagged = model.predict(unseen.drop(columns="ill"))\nassert precision_score(unseen["ill"], flagged) >= 0.5\nbands("recall", recall_score(unseen["ill"], flagged), {0.95: 1, 0.9: 2 / 3, 0.8: 1 / 3})', 'trusted': {'open_generated_file': 'from grader import open_generated_file', 'bands': 'from grader import bands', 'pd': 'import pandas as pd', 'recall_score': 'from sklearn.metrics import recall_score', 'precision_score': 'from sklearn.metrics import precision_score'}},
]


@question(points=3.0, id='screening (hidden)', test_cell='screening', variants=False, part_of='screening')
def test_7(student, reference):
    'A model that reaches a recall of 0.95 on new patients.'
    for cell in CELLS_7:
        run_cell(student, reference, **cell)
