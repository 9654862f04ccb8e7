"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell


CELLS_3 = [
    {'source': 'assert clip_weight(12, 10) == 10\nassert clip_weight(-2, 10) == 0'},
]


@question(points=1.0, id='clip_weight (hidden)', test_cell='clip_weight', variants=False, part_of='clip_weight')
def test_3(student, reference):
    'Clip a weight to the range from 0 to the limit.'
    for cell in CELLS_3:
        run_cell(student, reference, **cell)
