"""Serialize and deserialize small standard-library values, such as dates, fractions and large integers."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from grader.values.arrays import parse_dtype
from grader.values.schema import InvalidMessageError, NotSerializableError, PartSerializer, ScalarValue

_MAX_DIGITS = 100_000  # arithmetic on longer numbers could stall the judge


def serialize_scalar(value: Any, serializer: PartSerializer) -> ScalarValue:
    kind, parts = _decompose_scalar(value)
    return ScalarValue(kind, serializer.serialize_items(parts, len(parts)))


def deserialize_scalar(kind: str, parts: list[Any]) -> Any:
    if not all(isinstance(part, _PART_TYPES) for part in parts) and kind != "slice":
        raise InvalidMessageError(f"A scalar of kind {kind!r} has a part that is not a number, a string or None")
    return _CONSTRUCTORS[kind](*parts)


def _decompose_scalar(value: Any) -> tuple[str, list[Any]]:
    value_type = type(value)
    if value_type is float:
        return "float", [repr(value)]
    if value_type is int and value.bit_length() < 3 * _MAX_DIGITS:
        return "int", [hex(value)]
    if value_type is complex:
        return "complex", [value.real, value.imag]
    if value_type is Fraction:
        return "Fraction", [value.numerator, value.denominator]
    if value_type is Decimal and _is_decimal_allowed(value):
        return "Decimal", [str(value)]
    if value_type is slice:
        return "slice", [value.start, value.stop, value.step]
    if value is Ellipsis:
        return "ellipsis", []
    return _decompose_time(value, value_type)


def _decompose_time(value: Any, value_type: type) -> tuple[str, list[Any]]:
    if value_type is datetime.date:
        return "date", [value.isoformat()]
    if value_type in (datetime.datetime, datetime.time):
        naive_text = value.replace(tzinfo=None).isoformat()
        return value_type.__name__, [naive_text, serialize_timezone(value.tzinfo), value.fold]
    if value_type is datetime.timedelta:
        return "timedelta", [value.days, value.seconds, value.microseconds]
    raise NotSerializableError


def serialize_timezone(zone: Any) -> str | float | None:
    """Return the name of `zone`, or its offset in seconds if it is a fixed offset."""
    if zone is None:
        return None
    if isinstance(zone, datetime.timezone):
        return zone.utcoffset(None).total_seconds()
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # `key` in zoneinfo, `zone` in pytz
    if not isinstance(name, str):
        raise NotSerializableError
    return name


def deserialize_timezone(zone: str | float | None) -> datetime.tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(datetime.timedelta(seconds=zone))


def _is_decimal_allowed(number: Decimal) -> bool:
    return not number.is_snan() and abs(number.adjusted()) + len(number.as_tuple().digits) < _MAX_DIGITS


def _parse_decimal(text: str) -> Decimal:
    if len(text) > 2 * _MAX_DIGITS or not _is_decimal_allowed(Decimal(text)):
        raise InvalidMessageError(f"Decimal is a signalling NaN or exceeds {_MAX_DIGITS} digits")
    return Decimal(text)


def _parse_hex_integer(text: str) -> int:
    if len(text) > _MAX_DIGITS:
        raise InvalidMessageError(f"Integer has {len(text)} hexadecimal digits; the limit is {_MAX_DIGITS}")
    return int(text, 16)


def _make_time_parser(time_type: Any) -> Callable[..., Any]:
    return lambda text, zone, fold: time_type.fromisoformat(text).replace(tzinfo=deserialize_timezone(zone), fold=fold)


_PART_TYPES = (int, float, str, type(None))
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "float": float,
    "int": _parse_hex_integer,
    "complex": lambda real, imaginary: complex(real, imaginary),
    # With a denominator of None, Fraction would parse a string numerator such as "1e999999999".
    "Fraction": lambda numerator, denominator: Fraction(numerator, denominator or 0),
    "Decimal": _parse_decimal,
    "slice": slice,
    "ellipsis": lambda: ...,
    "date": datetime.date.fromisoformat,
    "datetime": _make_time_parser(datetime.datetime),
    "time": _make_time_parser(datetime.time),
    "timedelta": datetime.timedelta,
    "dtype": parse_dtype,
}
