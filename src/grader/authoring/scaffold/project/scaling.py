import numpy as np


def center(values):
    """Return the array `values`, shifted so that its mean is 0."""
    # BEGIN SOLUTION
    return values - np.mean(values)
    # END SOLUTION


def standardize(values):
    """Return the array `values` with mean 0 and standard deviation 1. If all are equal, return zeros."""
    # BEGIN SOLUTION
    deviation = np.std(values)
    return center(values) / deviation if deviation else center(values)
    # END SOLUTION
