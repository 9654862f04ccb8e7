import numpy as np
import pytest

from grader import question


@question(points=2)
def test_mean_kg(student, reference):
    """The mean weight."""
    assert student.mean_kg == reference.mean_kg


@question(points=1)
def test_by_zone(student, reference):
    """The mean weight in each zone."""
    assert student.by_zone == reference.by_zone


@question(points=2, variants=False)
@pytest.mark.parametrize("most", [3, np.float64(4.5)])
def test_clip(student, reference, most):
    """No weight above the limit."""
    for weights in ([1, 5], (2.5, 7.0, 4.0), np.array([[1, 9], [6, 2]])):
        assert student.clip(weights, most=most) == reference.clip(weights, most=most)


@question(points=2, variants=False)
def test_scale(student, reference):
    """An object that keeps what it has learnt."""
    ours, theirs = student.Scale(), reference.Scale()
    ours.fit([1, 2, 6]), theirs.fit([1, 2, 6])
    assert ours.mean == theirs.mean
    assert ours.apply(10) == theirs.apply(10)
    with pytest.raises(ZeroDivisionError):
        ours.fit([])


@question(points=1, variants=False)
def test_steadier(student, reference):
    """The measure that one heavy parcel moves less."""
    assert student.steadier == reference.steadier


@question(points=2, manual=True)
def test_why(student):
    """Your reason."""
    return student.why
