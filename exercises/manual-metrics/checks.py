from grader import question


@question(points=2, by_hand=True)
def test_accuracy(student, reference):
    """Accuracy: the share of all patients who got the right call."""
    assert student.accuracy == reference.accuracy


@question(points=2, by_hand=True)
def test_precision(student, reference):
    """Precision: of the tumours called malignant, the share that really are."""
    assert student.precision == reference.precision


@question(points=2, by_hand=True)
def test_recall(student, reference):
    """Recall: the share of malignant tumours that were caught."""
    assert student.recall == reference.recall


@question(points=2, variants=False)
def test_printed(student):
    """Your three values appear in the output."""
    assert student.prints("accuracy", "precision", "recall")


@question(points=2, variants=False)
def test_most_important(student, reference):
    """The metric that matters most for detecting cancer."""
    assert student.most_important == reference.most_important


@question(points=0, manual=True)
def test_why(student):
    """Your reason, which your instructor will read."""
    return student.why
