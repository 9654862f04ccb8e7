"""Written by `grader build` from the exercise's notebook."""

import pytest

from grader import question, run_cell


CELLS_1 = [
    {'source': 'assert weight_shares == reference.weight_shares', 'passes_on': ['*']},
]


@question(points=3.0, id='weight_shares', test_cell='weight_shares', variants=True)
def test_1(student, reference):
    "Each parcel's share of the total weight."
    for cell in CELLS_1:
        run_cell(student, reference, **cell)


CELLS_2 = [
    {'source': 'assert last_scan == reference.last_scan', 'passes_on': ['*']},
]


@question(points=1, id='last_scan', test_cell='last_scan', variants=False)
def test_2(student, reference):
    'The time of the last scan.'
    for cell in CELLS_2:
        run_cell(student, reference, **cell)


CELLS_3 = [
    {'source': 'assert clip_weight(12, 10) == 10', 'passes_on': ['*']},
]


@question(points=2.0, id='clip_weight', test_cell='clip_weight', variants=False)
def test_3(student, reference):
    'Clip a weight to the range from 0 to the limit.'
    for cell in CELLS_3:
        run_cell(student, reference, **cell)


@question(points=3.0, id='why', manual=True)
def test_4(student):
    'Why is the median steadier?'
    return student.written('c811d418')
