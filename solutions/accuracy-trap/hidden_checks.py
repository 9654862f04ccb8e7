import random

import numpy as np

from grader import question


@question(points=1, variants=False)
def test_unseen_inputs(student, reference):
    """All four functions on inputs that the public checks do not use."""
    chance = random.Random(7)
    for size in (7, 18, 33):
        case = np.array(chance.choices((0, 1), k=size)), np.array(chance.choices((0, 1), k=size)), size % 2
        assert student.counts(*case) == reference.counts(*case)
        counts = chance.choices(range(1, 200), k=4)
        for name in ("precision", "recall", "f1"):
            assert student[name](*counts) == reference[name](*counts)
