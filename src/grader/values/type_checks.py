"""Classify and normalize values without importing NumPy, pandas, SciPy or PyTorch."""

import datetime
import numbers
import sys
from collections import deque
from decimal import Decimal
from typing import Any, TypeGuard

from grader.values.times import is_numpy_time, simplify_numpy_time


class Proxy:
    """The base of objects that represent other data. `normalize_value` replaces a proxy with that data."""

    __slots__ = ()

    def _get_data(self) -> Any:
        raise NotImplementedError

    def _get_data_or_handle(self) -> Any:
        """Return the underlying data if it is local, and otherwise its handle."""
        return self


def is_library_instance(value: object, module_name: str, *class_names: str) -> bool:
    """Return whether `value` is an instance of one of `class_names`. Return False if `module_name` is not imported."""
    module = sys.modules.get(module_name)
    # any() with a generator would double the cost of every comparison.
    for class_name in class_names if module else ():  # noqa: SIM110
        if isinstance(value, getattr(module, class_name)):
            return True
    return False


def is_array(value: object) -> bool:
    return is_library_instance(value, "numpy", "ndarray")


def is_series(value: object) -> bool:
    return is_library_instance(value, "pandas", "Series")


def is_dataframe(value: object) -> bool:
    return is_library_instance(value, "pandas", "DataFrame")


def is_sparse(value: object) -> bool:
    return is_library_instance(value, "scipy.sparse", "spmatrix", "sparray")


def is_sequence(value: object) -> bool:
    return isinstance(value, list | tuple) or is_array(value) or is_series(value)


def is_number(value: object) -> TypeGuard[float]:
    """Return whether `value`, a result of `normalize_value`, is an int or a float. A bool is neither."""
    return type(value) in (int, float)


def is_temporal(value: object) -> bool:
    is_stdlib_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_stdlib_time or is_numpy_time(value) or is_library_instance(value, "pandas", "Period", "Interval")


def is_nat(value: object) -> bool:
    """Return whether `value` is NumPy's or pandas' missing time, which `normalize_value` converts to NaN."""
    if is_numpy_time(value):
        return bool(sys.modules["numpy"].isnat(value))
    return "pandas" in sys.modules and value is sys.modules["pandas"].NaT


def normalize_value(value: Any) -> Any:
    """Convert `value` to the canonical type for comparison.

    Any real number becomes an int or a float, a tensor or a pandas index an array, a range or a deque a list, and NA
    or NaT a NaN.
    """
    if type(value) in (int, float, str, bool, list, tuple, dict) or value is None:
        return value
    if is_library_instance(value, "numpy", "generic"):
        return _convert_numpy_scalar(value)
    if isinstance(value, Proxy):
        return normalize_value(value._get_data())
    if is_library_instance(value, "torch", "Tensor"):
        value = value.detach().numpy()
    if is_array(value) and not value.ndim:
        return normalize_value(value[()])
    if is_library_instance(value, "numpy", "matrix"):
        return value.A
    if isinstance(value, numbers.Real | Decimal):
        return _convert_real_number(value)
    if isinstance(value, deque | range):
        return list(value)
    if pandas := sys.modules.get("pandas"):
        if value is pandas.NA or value is pandas.NaT:
            return float("nan")
        if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
            return value.to_numpy()
    return value


def _convert_numpy_scalar(scalar: Any) -> Any:
    if scalar.dtype.kind in "Mm":
        return simplify_numpy_time(scalar)
    return float(scalar) if scalar.dtype.kind == "f" else scalar.item()


def _convert_real_number(number: Any) -> Any:
    try:
        return int(number) if number == int(number) and abs(number) > 2**53 else float(number)
    except (OverflowError, ValueError):
        return float("nan") if number != number else float("inf") * (1 if number > 0 else -1)


def list_items(sequence: Any) -> list[Any]:
    """Return the items along the first axis of `sequence`."""
    if isinstance(sequence, list | tuple):
        return list(sequence)
    if is_array(sequence) and (sequence.ndim > 1 or sequence.dtype.kind in "Mm"):
        return list(sequence)
    items: list[Any] = sequence.tolist()
    return items
