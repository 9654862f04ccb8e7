import random

import numpy as np

from grader import fail, question

# Small cases come first, so that a failure shows one that can be worked by hand.
CASES = [
    ([1, 1, 1, 0, 0, 0], [0.9, 0.4, 0.2, 0.6, 0.1, 0.1], 0.5),
    ([1, 1, 1, 0, 0, 0], [0.9, 0.4, 0.35, 0.6, 0.1, 0.1], 0.3),
    ([1, 1, 0, 0], [0.8, 0.3, 0.3, 0.1], 0.3),
    ([1, 0], [0.6, 0.2], 0.9),
    ([1, 0], [0.6, 0.2], 0.5),
    ([1, 0], [0.6, 0.2], 0.0),
    ([0, 0], [0.6, 0.2], 0.5),
]
chance = random.Random(1)
CASES += [(chance.choices((0, 1), k=12), [chance.randrange(11) / 10 for _ in range(12)], t) for t in (0.2, 0.4, 0.7)]


def cases(reference):
    lesson = [(reference.y_test.value, reference.scores.value.round(4), t) for t in (0.5, 0.1)]
    return [(np.array(labels), np.array(scores), t) for labels, scores, t in CASES + lesson]


@question(points=1)
def test_baseline(student, reference):
    """The accuracy of calling every tumour benign."""
    assert student.baseline == reference.baseline


@question(points=2)
def test_counts_at(student, reference):
    """The four counts at a threshold."""
    for case in cases(reference):
        assert student.counts_at(*case) == reference.counts_at(*case)


@question(points=1, needs="counts_at")
def test_precision_at(student, reference):
    """Precision at a threshold."""
    for case in cases(reference):
        assert student.precision_at(*case) == reference.precision_at(*case)


@question(points=1, needs="counts_at")
def test_recall_at(student, reference):
    """Recall at a threshold."""
    for case in cases(reference):
        assert student.recall_at(*case) == reference.recall_at(*case)


@question(points=2, variants=False)
def test_safe_threshold(student, reference):
    """The highest threshold that misses no tumour, judged by the patients that it flags."""
    # The student's own scores, if they are the lesson's: the last digits differ from one machine to another.
    own = student.has("scores") and student.scores == reference.scores
    scores = np.ravel(student.scores if own else reference.scores.value)
    malignant = reference.y_test.value == 1
    flagged = scores >= student.safe_threshold
    if missed := (malignant & ~flagged).sum():
        fail(
            "misses-a-tumour",
            "This threshold misses a tumour",
            f"At {float(student.safe_threshold):.6g}, it clears {missed} of {malignant.sum()} patients with cancer.",
            "Find the score that decides it. If you round, round down: any step above it lets that patient through.",
        )
    if extra := (flagged & (scores < scores[malignant].min())).sum():
        fail(
            "threshold-too-low",
            "A higher threshold would also miss nothing",
            f"At {float(student.safe_threshold):.6g}, {extra} more healthy patients are called back than need be.",
            "Raise it until the next step would miss a tumour. Only the actual scores are worth trying.",
        )


@question(points=1, variants=False, needs="safe_threshold")
def test_false_alarms(student, reference):
    """The false alarms at that threshold."""
    assert student.false_alarms == reference.false_alarms


@question(points=2, manual=True)
def test_screening(student):
    """Your threshold for screening, and your reason."""
    return ": ".join(str(student[name]) for name in ("screening_threshold", "reason") if student.has(name))
