import random

import numpy as np
import pytest

from grader import question

# Small cases come first, so that a failure shows one that can be worked by hand.
LABELS = [
    ([1, 1, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0], 1),
    ([1, 1, 1, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 1], 0),
    ([0, 0], [0, 0], 1),
    ([1], [1], 1),
]
COUNTS = [(3, 1, 2, 5), (1, 3, 0, 2), (2, 0, 3, 0), (1, 0, 0, 0), (0, 2, 1, 4), (2, 2, 2, 2)]
UNDEFINED = [(0, 2, 0, 5), (0, 0, 2, 5), (0, 0, 0, 5), (0, 0, 0, 0)]

chance = random.Random(1)
LABELS += [(chance.choices((0, 1), k=size), chance.choices((0, 1), k=size), size % 2) for size in (9, 12, 25, 40)]
COUNTS += [tuple(chance.choices(range(1, 30), k=4)) for _ in range(4)]
COUNTS += UNDEFINED + [tuple(np.array(case)) for case in UNDEFINED[:3]]


@question(points=2, variants=False)
def test_counts(student, reference):
    """The four counts, from two sequences of labels and the positive label."""
    for truth, predicted, positive in LABELS:
        case = np.array(truth), np.array(predicted), positive
        assert student.counts(*case) == reference.counts(*case)


@question(points=1, variants=False)
def test_precision(student, reference):
    """Precision from the counts, and 0.0 when nothing was flagged."""
    for case in COUNTS:
        assert student.precision(*case) == reference.precision(*case)


@question(points=1, variants=False)
def test_recall(student, reference):
    """Recall from the counts, and 0.0 when there is nothing to find."""
    for case in COUNTS:
        assert student.recall(*case) == reference.recall(*case)


@question(points=2, variants=False, needs=("precision", "recall"))
def test_f1(student, reference):
    """F1 from the counts, and 0.0 when it is undefined."""
    for case in COUNTS:
        assert student.f1(*case) == reference.f1(*case)


@question(points=1, needs="counts")
def test_spam_accuracy(student, reference):
    """The accuracy of the filter that never flags."""
    assert student.spam_accuracy == reference.spam_accuracy


@question(points=1, needs=("counts", "recall"))
def test_spam_recall(student, reference):
    """The share of spam that it catches."""
    assert student.spam_recall == reference.spam_recall


@question(points=1, needs=("counts", "f1"))
def test_tumour_f1(student, reference):
    """The tumour model's F1, with malignant as positive."""
    assert student.tumour_f1 == reference.tumour_f1


@question(points=1.5, variants=False)
@pytest.mark.parametrize("name", ["report_precision", "report_recall", "report_support"])
def test_report(student, reference, name):
    """Three figures from the classification report."""
    assert student[name] == reference[name]


@question(points=0.5, variants=False)
def test_worse_error(student, reference):
    """The worse error in cancer screening."""
    assert student.worse_error == reference.worse_error


@question(points=0.5, variants=False)
def test_metric_for_cancer(student, reference):
    """The metric for cancer detection."""
    assert student.metric_for_cancer == reference.metric_for_cancer


@question(points=0.5, variants=False)
def test_metric_for_spam(student, reference):
    """The metric for a spam filter."""
    assert student.metric_for_spam == reference.metric_for_spam


@question(points=0.5, variants=False)
def test_metric_for_fraud(student, reference):
    """The metric for fraud, where both errors cost."""
    assert student.metric_for_fraud == reference.metric_for_fraud


@question(points=0.5, variants=False)
def test_metric_for_balanced(student, reference):
    """The metric for balanced classes and equal concern."""
    assert student.metric_for_balanced == reference.metric_for_balanced
