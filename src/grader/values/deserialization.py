"""Convert a wire value, which may come from a hostile process, to a Python object."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grader.values import arrays, dataframes, scalars
from grader.values.schema import (
    MAX_DEPTH,
    MAX_ITEMS,
    ArrayValue,
    BytesValue,
    InvalidMessageError,
    MappingValue,
    OmittedValue,
    PandasValue,
    RemoteObject,
    ScalarValue,
    SequenceValue,
    SparseValue,
    Unset,
    WireValue,
)

_COLLECTION_TYPES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
_MAPPING_TYPES: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}
_MAX_HASH_COLLISIONS = 1_000
_PRIMITIVE_TYPES = (int, float, str, bool, type(None))


@dataclass(frozen=True)
class OpaqueObject:
    """A placeholder for an object whose data is unavailable."""

    type_name: str


def make_placeholder(value: WireValue) -> object:
    """Return a placeholder for the non-data `value`, which can be compared and formatted but not used."""
    if isinstance(value, Unset):
        return value
    if isinstance(value, RemoteObject):
        return OpaqueObject(get_remote_type_name(value))
    return OpaqueObject(value.kind if isinstance(value, OmittedValue) else "function or object")


def get_remote_type_name(remote: RemoteObject) -> str:
    """Return the unqualified name of the type of `remote`, or "class" if it is a class."""
    return "class" if remote.class_mro_names else "".join(remote.mro_names[:1]).rpartition(".")[2]


def deserialize_value(value: WireValue, fallback: Callable[[WireValue], object] = make_placeholder) -> Any:
    """Return the Python object for `value`, calling `fallback` for each part that is not data.

    Raise InvalidMessageError if `value` is malformed or too large.
    """
    if type(value) in _PRIMITIVE_TYPES:
        return value
    try:
        return _Deserializer(fallback).deserialize_value(value)
    except InvalidMessageError:
        raise
    except Exception as error:  # a library may raise any exception for inconsistent parts
        raise InvalidMessageError(f"Deserializing a {type(value).__name__} raised {type(error).__name__}") from error


def deserialize_for_display(value: WireValue) -> Any:
    """Return the Python object for `value`, or an OpaqueObject if `value` is malformed."""
    try:
        return deserialize_value(value)
    except InvalidMessageError:
        return OpaqueObject("value that cannot be read")


class _Deserializer:
    """Deserializes one value, and enforces the limits on its item count and depth."""

    def __init__(self, fallback: Callable[[WireValue], object]) -> None:
        self._fallback = fallback
        self._remaining_items = 2 * MAX_ITEMS
        self._depth = 0

    def deserialize_items(self, values: list[WireValue]) -> list[Any]:
        self._remaining_items -= len(values)
        self._depth += 1
        if self._remaining_items < 0 or self._depth > 2 * MAX_DEPTH:
            raise InvalidMessageError(f"Value exceeds {2 * MAX_ITEMS} items or a depth of {2 * MAX_DEPTH}")
        items = [value if type(value) in _PRIMITIVE_TYPES else self.deserialize_value(value) for value in values]
        self._depth -= 1
        return items

    def deserialize_value(self, value: WireValue) -> Any:
        match value:
            case ArrayValue():
                return arrays.deserialize_array(value, self)
            case SequenceValue(kind, items):
                elements = self.deserialize_items(items)
                return _COLLECTION_TYPES[kind](_validate_keys(elements) if "set" in kind else elements)
            case MappingValue(kind, keys, values):
                pairs = zip(_validate_keys(self.deserialize_items(keys)), self.deserialize_items(values), strict=True)
                return _MAPPING_TYPES[kind](dict(pairs))
            case ScalarValue(kind, parts):
                return scalars.deserialize_scalar(kind, self.deserialize_items(parts))
            case BytesValue("str", blob):
                return blob.data.decode(errors="surrogatepass")
            case BytesValue(kind, blob):
                return bytes(blob.data) if kind == "bytes" else bytearray(blob.data)
            case SparseValue():
                return arrays.deserialize_sparse(value, self)
            case PandasValue(kind, parts):
                return dataframes.deserialize_pandas(kind, self.deserialize_items(parts))
        return self._fallback(value)


def _validate_keys(keys: list[Any]) -> list[Any]:
    """Return `keys`, unless so many share a hash that building a dict or set would take quadratic time."""
    if len(keys) > _MAX_HASH_COLLISIONS and Counter(map(hash, keys)).most_common(1)[0][1] > _MAX_HASH_COLLISIONS:
        raise InvalidMessageError(f"Over {_MAX_HASH_COLLISIONS} of {len(keys)} keys have the same hash")
    return keys
