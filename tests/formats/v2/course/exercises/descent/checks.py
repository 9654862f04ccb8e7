from grader import question


@question(points=4)
def test_weights(student, reference):
    """The weights after 160 steps."""
    assert student.weights == reference.weights


@question(points=4)
def test_loss(student, reference):
    """Their mean squared error."""
    assert student.loss == reference.loss
