from grader import question


@question(points=1, variants=False)
def test_negative(student, reference):
    """Weights below zero are left alone."""
    assert student.clip([-4, 20], 10) == reference.clip([-4, 20], 10)
