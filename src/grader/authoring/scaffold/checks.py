from grader import question


@question(points=1)
def test_mean(student, reference):
    """The mean length."""
    assert student.mean == reference.mean


@question(points=1)
def test_spread(student, reference):
    """The range: the longest less the shortest."""
    assert student.spread == reference.spread


@question(points=1)
def test_share_long(student, reference):
    """The share that are longer than 5 cm."""
    assert student.share_long == reference.share_long
