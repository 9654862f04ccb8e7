"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell


CELLS_1 = [
    {'source': 'assert rolls == reference.rolls', 'passes_on': ['*']},
]


@question(points=2.0, id='rolls', test_cell='rolls', variants=True)
def test_1(student, reference):
    'rolls'
    for cell in CELLS_1:
        run_cell(student, reference, **cell)
