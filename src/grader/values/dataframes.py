"""Serialize and deserialize pandas data frames, series, indexes and scalars, preserving their dtypes."""

import re
import sys
from typing import Any

from grader.values.scalars import deserialize_timezone, serialize_timezone
from grader.values.schema import (
    CallbackRef,
    InvalidMessageError,
    NotSerializableError,
    OmittedValue,
    PandasValue,
    PartSerializer,
    PickledObject,
    RemoteObject,
)

_MASKED_DTYPE_PATTERN = re.compile(r"boolean|U?Int\d{1,2}|Float\d\d")
_LIST_DTYPE_PATTERN = re.compile(r"str|string|period\[[\w-]{1,20}\]|interval\[[\w\[\], ]{1,40}\]")
_MAX_ROWS = 2**27


def serialize_pandas(value: Any, serializer: PartSerializer) -> PandasValue:
    kind, parts = _decompose_pandas(value, sys.modules["pandas"])
    serialized_parts = serializer.serialize_items(parts, len(parts))
    # Every part must be data, because a data frame cannot have a handle as a column.
    if any(isinstance(part, RemoteObject | PickledObject | CallbackRef | OmittedValue) for part in serialized_parts):
        raise NotSerializableError
    return PandasValue(kind, serialized_parts)


def _decompose_pandas(value: Any, pandas: Any) -> tuple[str, list[Any]]:
    """Return the `kind` and `parts` from which `deserialize_pandas` rebuilds `value`."""
    value_type = type(value)
    if value_type is pandas.DataFrame:
        columns = (_get_column_array(column, pandas) for _, column in value.items())
        return "frame", [value.index, value.columns, *columns]
    if value_type is pandas.Series:
        return "series", [value.index, value.name, _get_column_array(value, pandas)]
    if value_type is pandas.RangeIndex and len(value) <= _MAX_ROWS:
        return "range", [value.name, value.start, value.stop, value.step]
    if value_type is pandas.MultiIndex:
        return "levels", [value.get_level_values(level) for level in range(value.nlevels)]
    if isinstance(value, pandas.Index) and value_type is not pandas.RangeIndex:
        frequency = value.freqstr if value_type in (pandas.DatetimeIndex, pandas.TimedeltaIndex) else None
        return "index", [value.name, _get_column_array(value, pandas), frequency]
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return _decompose_extension_array(value, pandas)
    return _decompose_scalar(value, pandas)


def _get_column_array(column: Any, pandas: Any) -> Any:
    return column.array if isinstance(column.dtype, pandas.api.extensions.ExtensionDtype) else column.to_numpy()


def _decompose_extension_array(array: Any, pandas: Any) -> tuple[str, list[Any]]:
    dtype = array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return "categories", [array.codes, array.categories, array.ordered]
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return "zoned", [array.tz_convert(None).to_numpy(), serialize_timezone(dtype.tz)]
    if _MASKED_DTYPE_PATTERN.fullmatch(str(dtype)):
        return "masked", [str(dtype), array.to_numpy(dtype.numpy_dtype, na_value=0), array.isna()]
    if _LIST_DTYPE_PATTERN.fullmatch(str(dtype)):
        return "listed", [str(dtype), array.tolist()]
    raise NotSerializableError


def _decompose_scalar(value: Any, pandas: Any) -> tuple[str, list[Any]]:
    if value is pandas.NA or value is pandas.NaT:
        return "NA" if value is pandas.NA else "NaT", []
    if type(value) is pandas.Timestamp:
        return "timestamp", [value.to_datetime64(), serialize_timezone(value.tzinfo)]
    if type(value) is pandas.Timedelta:
        return "timedelta", [value.to_timedelta64()]
    if type(value) is pandas.Interval:
        return "interval", [value.left, value.right, value.closed]
    if type(value) is pandas.Period:
        return "period", [value.ordinal, value.freqstr]
    raise NotSerializableError


def deserialize_pandas(kind: str, parts: list[Any]) -> Any:
    """Build a pandas object from its deserialized `parts`. Raise InvalidMessageError if they do not match `kind`."""
    import numpy
    import pandas

    # Check the type of each part, because pandas would call or iterate over a handle.
    index_type, array_type = pandas.Index, numpy.ndarray
    column_types = (array_type, pandas.api.extensions.ExtensionArray)
    match kind, parts:
        case "frame", [index_type() as row_index, index_type() as column_index, *columns]:
            if all(isinstance(column, column_types) for column in columns):
                return _build_dataframe(row_index, column_index, columns, pandas)
        case "series", [index_type() as row_index, name, items] if isinstance(items, column_types):
            return pandas.Series(items, name=name, dtype=items.dtype).set_axis(row_index)
        case "range", [name, int(start), int(stop), int(step)] if len(range(start, stop, step)) <= _MAX_ROWS:
            return pandas.RangeIndex(start, stop, step, name=name)
        case "levels", levels if all(isinstance(level, index_type) for level in levels):
            return pandas.MultiIndex.from_arrays(levels)
        case "index", [name, items, None] if isinstance(items, column_types):
            return index_type(items, name=name, dtype=items.dtype, tupleize_cols=False)
        case "index", [name, items, str(frequency)] if isinstance(items, column_types):
            labels = index_type(items, name=name)
            return type(labels)(labels, freq=frequency[:30])
        case "categories", [array_type() as codes, index_type() as categories, bool(ordered)]:
            return pandas.Categorical.from_codes(codes, categories, ordered)
        case "zoned", [array_type() as instants, str() | float() as zone]:
            # Pass the zone by name, so that pandas picks its default class (pytz before 3.0) and dtypes compare equal.
            timezone = deserialize_timezone(zone)
            utc_index = pandas.DatetimeIndex(instants).tz_localize("UTC")
            return utc_index.tz_convert(getattr(timezone, "key", timezone)).array
        case "masked", [str(dtype), array_type() as items, array_type() as mask] if _MASKED_DTYPE_PATTERN.fullmatch(
            dtype
        ):
            masked_array = pandas.array(items, dtype=dtype)
            masked_array[mask.astype(bool)] = pandas.NA
            return masked_array
        case "listed", [str(dtype), list(items)] if _LIST_DTYPE_PATTERN.fullmatch(dtype):
            return pandas.array(items, dtype=dtype)
    return _deserialize_scalar(kind, parts, numpy, pandas)


def _build_dataframe(row_index: Any, column_index: Any, columns: list[Any], pandas: Any) -> Any:
    if columns:
        # The columns are numbered at first because the labels in `column_index` need not be unique.
        series_by_index = {index: pandas.Series(column, dtype=column.dtype) for index, column in enumerate(columns)}
        frame = pandas.DataFrame(series_by_index).set_axis(row_index)
    else:
        frame = pandas.DataFrame(index=row_index)
    return frame.set_axis(column_index, axis=1)


def _deserialize_scalar(kind: str, parts: list[Any], numpy: Any, pandas: Any) -> Any:
    match kind, parts:
        case (("NA" | "NaT"), []):
            return pandas.NA if kind == "NA" else pandas.NaT
        case "timestamp", [numpy.datetime64() as instant, None]:
            return pandas.Timestamp(instant)
        case "timestamp", [numpy.datetime64() as instant, str() | float() as zone]:
            return pandas.Timestamp(instant).tz_localize("UTC").tz_convert(deserialize_timezone(zone))
        case "timedelta", [numpy.timedelta64() as duration]:
            return pandas.Timedelta(duration)
        case "interval", [left, right, str(closed)]:
            return pandas.Interval(left, right, closed)
        case "period", [int(ordinal), str(frequency)]:
            return pandas.Period(ordinal=ordinal, freq=frequency[:30])
    raise InvalidMessageError(f"Invalid parts for a pandas value of kind {kind!r}")
