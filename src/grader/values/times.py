"""Compare and format dates and durations exactly, whatever their type and unit.

All arithmetic is on Python integers. NumPy's casts between units truncate, and wrap around on overflow.
"""

import datetime
import sys
from typing import Any, Literal, NamedTuple

_SECOND = 10**18  # in attoseconds, NumPy's smallest unit
_DAY = 86_400 * _SECOND
_MICROSECOND = 10**12
_ATTOSECONDS_BY_UNIT = {
    "W": 7 * _DAY,
    "D": _DAY,
    "h": 3_600 * _SECOND,
    "m": 60 * _SECOND,
    **{unit: _SECOND // 1000**power for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}
_MONTHS_BY_UNIT = {"Y": 12, "M": 1}
_CYCLE_YEARS, _CYCLE_DAYS = 400, 146_097  # The Gregorian calendar repeats with this period.
_EPOCH = datetime.datetime(1970, 1, 1)


class TimeKey(NamedTuple):
    """The canonical form of a date or duration. Two are equal if and only if their keys are equal."""

    kind: Literal["naive", "aware", "duration", "months"]  # A month has no fixed duration.
    amount: int  # attoseconds, since the epoch for a date; or months


def get_time_key(value: Any) -> TimeKey | None:
    """Return the key of a date or duration other than NaT, or None for any other `value`. A date counts as midnight."""
    if is_numpy_time(value):
        return _get_numpy_key(value)
    if isinstance(value, datetime.timedelta):
        if hasattr(value, "to_timedelta64"):  # pandas
            return _get_numpy_key(value.to_timedelta64())
        return TimeKey("duration", _count_attoseconds(value))
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset()
        if hasattr(value, "to_datetime64"):  # pandas, which returns UTC
            amount = _get_numpy_key(value.to_datetime64()).amount
        else:
            amount = _count_attoseconds(value.replace(tzinfo=None) - _EPOCH - (offset or datetime.timedelta()))
        return TimeKey("naive" if offset is None else "aware", amount)
    if isinstance(value, datetime.date):
        return TimeKey("naive", _count_attoseconds(value - _EPOCH.date()))
    return None


def is_numpy_time(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.datetime64 | numpy.timedelta64)


def simplify_numpy_time(scalar: Any) -> Any:
    """Convert `scalar` to a datetime or timedelta if that loses nothing, and NaT to NaN. Otherwise return it."""
    numpy = sys.modules["numpy"]
    if numpy.isnat(scalar):
        return float("nan")
    if numpy.datetime_data(scalar.dtype)[0] == "generic":  # a count with no unit
        return int(scalar.view("int64"))
    kind, amount = _get_numpy_key(scalar)
    if kind == "months" or amount % _MICROSECOND:
        return scalar
    try:
        duration = datetime.timedelta(microseconds=amount // _MICROSECOND)
        return duration if kind == "duration" else _EPOCH + duration
    except OverflowError:
        return scalar


def format_time(value: Any) -> str:
    """Return `str(value)`, but format a NumPy scalar like a datetime or timedelta, at full precision."""
    if not is_numpy_time(value):
        return str(value)
    kind, amount = _get_numpy_key(value)
    if kind == "months":
        return _format_count(amount, "month")
    days, time_of_day = divmod(amount, _DAY)
    if kind == "naive":
        cycles, day_index = divmod(days + _EPOCH.toordinal() - 1, _CYCLE_DAYS)
        date = datetime.date.fromordinal(day_index + 1)
        return f"{date.year + cycles * _CYCLE_YEARS:04}-{date:%m-%d} {_format_time_of_day(time_of_day, hour_width=2)}"
    return (f"{_format_count(days, 'day')}, " if days else "") + _format_time_of_day(time_of_day, hour_width=1)


def _get_numpy_key(scalar: Any) -> TimeKey:
    unit, step = sys.modules["numpy"].datetime_data(scalar.dtype)
    count = int(scalar.view("int64")) * step
    is_date = scalar.dtype.kind == "M"
    if unit not in _MONTHS_BY_UNIT:
        return TimeKey("naive" if is_date else "duration", count * _ATTOSECONDS_BY_UNIT[unit])
    months = count * _MONTHS_BY_UNIT[unit]
    if not is_date:
        return TimeKey("months", months)
    years, month_index = divmod(months, 12)
    cycles, years = divmod(years, _CYCLE_YEARS)
    days = (datetime.date(_EPOCH.year + years, month_index + 1, 1) - _EPOCH.date()).days
    return TimeKey("naive", (days + cycles * _CYCLE_DAYS) * _DAY)


def _count_attoseconds(duration: datetime.timedelta) -> int:
    return duration // datetime.timedelta(microseconds=1) * _MICROSECOND


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if abs(count) == 1 else 's'}"


def _format_time_of_day(attoseconds: int, hour_width: int) -> str:
    seconds, fraction = divmod(attoseconds, _SECOND)
    text = f"{seconds // 3600:0{hour_width}}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    digits = f"{fraction:018}"
    while digits.endswith("000"):
        digits = digits[:-3]
    return f"{text}.{digits:0<6}" if fraction else text
