"""Decide whether numbers are close enough to count as equal, for scalars and for arrays."""

import math
from typing import Any

ABSOLUTE_TOLERANCE = 1e-9
_RELATIVE_TOLERANCE = 1e-5  # allows for float32, and for an epsilon added to a denominator
_MAX_RELATIVE_ROUNDING_ERROR = 0.05  # as a fraction of the expected value
_MAX_EXACT_INTEGER = 2**53


def is_close(actual: complex, expected: complex, tolerance: float | None = None) -> bool:
    """Return whether `actual` is within `tolerance` of `expected`. NaN equals NaN.

    If `tolerance` is None, allow floating-point error and modest rounding instead.
    """
    if actual == expected:
        return True
    if actual != actual or expected != expected:
        return actual != actual and expected != expected
    try:
        absolute_error = abs(actual - expected)
    except OverflowError:
        return False
    if absolute_error == float("inf"):
        return False
    if tolerance is not None:
        return bool(is_within_tolerance(absolute_error, expected, tolerance))
    if isinstance(expected, int):
        return absolute_error <= ABSOLUTE_TOLERANCE and abs(expected) < _MAX_EXACT_INTEGER
    if isinstance(actual, int) and isinstance(expected, float) and expected.is_integer():
        return absolute_error <= ABSOLUTE_TOLERANCE
    if is_float_noise(absolute_error, expected):
        return True
    return (
        absolute_error <= _MAX_RELATIVE_ROUNDING_ERROR * abs(expected)
        and isinstance(actual, int | float)
        and is_rounded(actual, absolute_error)
    )


def compute_close_mask(actual: Any, expected: Any, tolerance: float | None) -> Any:
    """Apply the rules of `is_close` elementwise to two numeric arrays of the same shape."""
    import numpy

    equal_mask = actual == expected
    if equal_mask.all():
        return equal_mask
    with numpy.errstate(all="ignore"):
        is_expected_integer = expected.dtype.kind in "biu"
        if is_expected_integer and actual.dtype.kind in "biu" and tolerance is None:
            return equal_mask
        is_actual_integer = actual.dtype.kind in "biu"
        actual, expected = actual.astype(float), expected.astype(float)
        equal_mask |= numpy.isnan(actual) & numpy.isnan(expected)
        absolute_error = numpy.where(numpy.isfinite(expected), abs(actual - expected), numpy.nan)
        if tolerance is not None:
            return equal_mask | is_within_tolerance(absolute_error, expected, tolerance)
        if is_expected_integer:
            return equal_mask | (absolute_error <= ABSOLUTE_TOLERANCE)
        small_error_mask = absolute_error <= _MAX_RELATIVE_ROUNDING_ERROR * abs(expected)
        close_mask = is_float_noise(absolute_error, expected) | (small_error_mask & is_rounded(actual, absolute_error))
        return equal_mask | (close_mask & (expected % 1 != 0) if is_actual_integer else close_mask)


def is_within_tolerance(absolute_error: Any, expected: Any, tolerance: float) -> Any:
    """Return `absolute_error <= tolerance`, with a margin so that an error of exactly `tolerance` passes."""
    return absolute_error <= tolerance * (1 + 1e-9) + 1e-15 * abs(expected)


def is_float_noise(absolute_error: Any, expected: Any) -> Any:
    return (absolute_error <= ABSOLUTE_TOLERANCE) | (absolute_error <= _RELATIVE_TOLERANCE * abs(expected))


def is_rounded(actual: Any, absolute_error: Any) -> Any:
    """Return whether `actual` has 2 to 8 decimals and `absolute_error` is at most half a unit in the last of them."""
    is_match: Any = False
    for decimal_count in range(2, 9):
        scaled = actual * 10**decimal_count
        fits_decimal_count = abs(scaled - (scaled + 0.5) // 1) <= 1e-7 * abs(scaled)  # float32 cannot hold 0.88 exactly
        is_match = is_match | (fits_decimal_count & (absolute_error <= 0.5 * 10**-decimal_count + ABSOLUTE_TOLERANCE))
    return is_match


def is_equal_number(left: float, right: float) -> bool:
    """Return whether `left` and `right` differ by no more than floating-point rounding."""
    if left == right:
        return True
    if isinstance(left, int) or isinstance(right, int):
        fits_float = max(abs(left), abs(right)) < 2**53
        return fits_float and abs(left - right) <= ABSOLUTE_TOLERANCE and (left != 0 or right == 0)
    return math.isclose(left, right, rel_tol=ABSOLUTE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE if right == 0 else 0)
