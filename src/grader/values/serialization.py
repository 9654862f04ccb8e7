"""Convert a Python object to a wire value, without loss."""

import math
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

from grader.values import arrays, dataframes, scalars
from grader.values.schema import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_ITEMS,
    Blob,
    BytesValue,
    MappingValue,
    NotSerializableError,
    SequenceValue,
    WireValue,
)

_COLLECTION_TYPES = (list, tuple, set, frozenset, deque)
_MAPPING_TYPES = (dict, OrderedDict, Counter)
_MAX_INLINE_TEXT_LENGTH = 10_000


class TooLargeError(Exception):
    """The value exceeds the limit on items, bytes or depth."""


def serialize_value(
    value: object,
    fallback: Callable[[Any], WireValue],
    *,
    copy_tensors: bool = False,
    max_items: int = MAX_ITEMS,
    max_bytes: int = MAX_BYTES,
    on_too_large: Callable[[Any], WireValue] | None = None,
) -> WireValue:
    """Return the wire value for `value`, calling `fallback` for each part that is not data.

    If `value` exceeds `max_items`, `max_bytes` or `MAX_DEPTH`, return `on_too_large(value)`, or by default
    `fallback(value)`. A PyTorch tensor counts as data only if `copy_tensors` is true.
    """
    try:
        return _Serializer(fallback, copy_tensors, max_items, max_bytes).serialize_value(value)
    except TooLargeError:
        return (on_too_large or fallback)(value)


class _Serializer:
    """Serializes one value, and enforces the limits on its item count, byte count and depth."""

    def __init__(
        self, fallback: Callable[[Any], WireValue], copy_tensors: bool, max_items: int, max_bytes: int
    ) -> None:
        self._fallback = fallback
        self._copy_tensors = copy_tensors
        self._remaining_items = max_items
        self._remaining_bytes = max_bytes
        self._depth = 0

    def serialize_value(self, value: Any) -> WireValue:
        value_type = type(value)
        if value is None or value_type is bool or (value_type is int and abs(value) < 2**63):
            return value  # type: ignore[no-any-return]
        if value_type is float and math.isfinite(value):
            return value  # type: ignore[no-any-return]
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise TooLargeError
            return self._serialize_compound(value, value_type)
        except NotSerializableError:
            return self._fallback(value)
        finally:
            self._depth -= 1

    def serialize_items(self, items: Iterable[object], item_count: int) -> list[WireValue]:
        self._consume_item_budget(item_count)
        return [self.serialize_value(item) for item in items]

    def create_blob(self, byte_count: int, read_bytes: Callable[[], bytes]) -> Blob:
        """Return a Blob of `read_bytes()`, which is called only if `byte_count` is within the remaining limit."""
        self._consume_item_budget(4)
        self._remaining_bytes -= byte_count
        if self._remaining_bytes < 0:
            raise TooLargeError
        return Blob(read_bytes())

    def _consume_item_budget(self, item_count: int) -> None:
        self._remaining_items -= item_count
        if self._remaining_items < 0:
            raise TooLargeError

    def _serialize_compound(self, value: Any, value_type: Any) -> WireValue:
        if value_type is str:
            return self._serialize_text(value)
        self._consume_item_budget(2)
        if value_type in _COLLECTION_TYPES:
            if value_type is deque and value.maxlen is not None:
                raise NotSerializableError
            return SequenceValue(value_type.__name__, self.serialize_items(value, len(value)))
        if value_type in _MAPPING_TYPES:
            keys = self.serialize_items(value, len(value))
            values = self.serialize_items(value.values(), len(value))
            return MappingValue(value_type.__name__, keys, values)
        if value_type in (bytes, bytearray):
            return BytesValue(value_type.__name__, self.create_blob(len(value), lambda: bytes(value)))
        library = str(value_type.__module__).partition(".")[0]
        if library in sys.modules:  # a library that is not imported cannot have created `value`
            if library == "numpy":
                return arrays.serialize_numpy(value, self)
            if library == "scipy":
                return arrays.serialize_sparse(value, self)
            if library == "pandas":
                return dataframes.serialize_pandas(value, self)
            if library == "torch" and self._copy_tensors:
                return arrays.serialize_tensor(value, self)
        return self._serialize_scalar(value, value_type)

    def _serialize_scalar(self, value: Any, value_type: type) -> WireValue:
        # Convert a subclass of int, float or str to its base type, so that an overridden __eq__ has no effect.
        if value_type not in (int, float) and not issubclass(value_type, Enum):
            for base, convert in ((int, int.__int__), (float, float.__float__), (str, str.__str__)):
                if issubclass(value_type, base):
                    return self.serialize_value(convert(value))
        return scalars.serialize_scalar(value, self)

    def _serialize_text(self, text: str) -> WireValue:
        if len(text) < _MAX_INLINE_TEXT_LENGTH and not _has_surrogates(text):
            self._consume_item_budget(len(text.encode()) // 16)
            return text
        return BytesValue("str", self.create_blob(len(text), lambda: text.encode(errors="surrogatepass")))


def _has_surrogates(text: str) -> bool:
    return not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text)
