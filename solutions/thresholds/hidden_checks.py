import random

import numpy as np

from grader import question


@question(points=1)
def test_unseen_inputs(student, reference):
    """All three functions on inputs that the public checks do not use."""
    chance = random.Random(7)
    for t in (0.15, 0.45, 0.8):
        case = np.array(chance.choices((0, 1), k=30)), np.array([chance.randrange(21) / 20 for _ in range(30)]), t
        for name in ("counts_at", "precision_at", "recall_at"):
            assert student[name](*case) == reference[name](*case)
