import numpy as np
import pytest

from scaling import center, standardize


@pytest.mark.parametrize(("values", "expected"), [([1, 3], [-1, 1]), ([2, 4, 9], [-3, -1, 4])])
def test_center(values, expected):
    """center subtracts the mean."""
    assert center(np.array(values)) == pytest.approx(expected)


def test_standardize():
    """standardize divides by the standard deviation."""
    assert standardize(np.array([10, 20])) == pytest.approx([-1, 1])


def test_constant_values():
    assert standardize(np.array([5, 5, 5])) == pytest.approx([0, 0, 0])
