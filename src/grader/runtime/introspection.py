"""Describe objects to the judge, and convert them to plain data when a check compares them."""

import abc
import collections.abc
import dataclasses
import enum
import inspect
import numbers
from collections.abc import Mapping, MappingView, Sequence, Set
from typing import Any
from weakref import WeakKeyDictionary

from grader.result import replace_surrogates
from grader.values.schema import MAX_DEPTH, MAX_ITEMS, RemoteObject
from grader.values.type_checks import is_dataframe, is_library_instance, is_series

_ABSTRACT_CLASSES = [
    candidate
    for module in (collections.abc, numbers)
    for name, candidate in vars(module).items()
    if isinstance(candidate, abc.ABCMeta) and name != "ByteString"
]
_mro_names_cache: WeakKeyDictionary[type, list[str]] = WeakKeyDictionary()


def describe_object(object_id: int, value: Any) -> RemoteObject:
    """Return the handle `object_id` for `value`, with its type names and, for a class or function, its own name."""
    if isinstance(value, type):
        return RemoteObject(object_id, get_mro_names(type(value)), get_qualified_name(value), get_mro_names(value))
    is_named = (
        inspect.isroutine(value)
        or is_library_instance(value, "numpy", "ufunc")
        or type(value).__name__.endswith("Dispatcher")
    )
    return RemoteObject(object_id, get_mro_names(type(value)), get_qualified_name(value) if is_named else "")


def get_mro_names(cls: type) -> list[str]:
    """Return the qualified names of the classes in `cls.__mro__`, followed by its abstract base classes."""
    if cls not in _mro_names_cache:
        abstract_bases = [base for base in _ABSTRACT_CLASSES if issubclass(cls, base)]
        _mro_names_cache[cls] = [get_qualified_name(base) for base in (*cls.__mro__[:60], *abstract_bases)]
    return _mro_names_cache[cls]


def get_qualified_name(value: Any) -> str:
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    return replace_surrogates(f"{getattr(value, '__module__', None)}.{name}"[-500:])


def convert_to_data(value: Any, depth: int = 0) -> Any:
    """Return the closest plain-data equivalent of `value`, or else `value` itself. Never consume an iterator."""
    if depth > MAX_DEPTH or isinstance(value, str | bytes | type):
        return value
    if isinstance(value, enum.Enum):
        return convert_to_data(value.value, depth + 1)
    if is_library_instance(value, "torch", "Tensor"):
        return value.detach().cpu().to_dense().numpy()
    if is_library_instance(value, "numpy.ma", "MaskedArray"):
        return value.astype(float).filled(float("nan"))
    if is_dataframe(value) or is_series(value):
        return _convert_pandas(value)
    if isinstance(value, numbers.Number):
        return value if type(value).__module__ != "__main__" else float(value)  # type: ignore[arg-type]
    if dataclasses.is_dataclass(value):
        return {
            field.name: convert_to_data(getattr(value, field.name), depth + 1) for field in dataclasses.fields(value)
        }
    if isinstance(value, Mapping | Sequence | MappingView | Set) and len(value) <= MAX_ITEMS:
        return _convert_collection(value, depth + 1)
    if hasattr(type(value), "__array__"):
        import numpy

        array = numpy.asarray(value)
        return array.tolist() if array.dtype.names else array
    return value


def _convert_collection(collection: Any, depth: int) -> Any:
    if isinstance(collection, Mapping):
        return {key: convert_to_data(item, depth) for key, item in collection.items()}
    if isinstance(collection, Set) and not isinstance(collection, MappingView):
        return set(collection)
    items = [convert_to_data(item, depth) for item in collection]
    return tuple(items) if isinstance(collection, tuple) else items


def _convert_pandas(value: Any) -> Any:
    """Convert a pandas subclass, or a value with an unserializable dtype, to a plain DataFrame or Series."""
    import pandas

    return (pandas.DataFrame if is_dataframe(value) else pandas.Series)(value).astype(object).infer_objects()


def describe_signature(function: Any) -> list[tuple[str, int, bool, Any]]:
    """Return (name, kind, has_default, default) for each parameter of `function`."""
    descriptions = []
    for parameter in inspect.signature(function).parameters.values():
        has_default = parameter.default is not parameter.empty
        default = parameter.default if has_default else None
        descriptions.append((parameter.name, int(parameter.kind), has_default, default))
    return descriptions
