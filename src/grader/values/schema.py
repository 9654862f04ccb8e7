"""Define the closed set of wire types for values. None of them can name code for the judge to run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from msgspec import Meta, Struct, field

MAX_ITEMS = 1_500_000  # Python objects in one value; array elements count towards MAX_BYTES instead
MAX_BYTES = 2**30
MAX_DEPTH = 50
ShortString = Annotated[str, Meta(max_length=500)]
NonNegativeInt = Annotated[int, Meta(ge=0, lt=2**31)]
MroNames = Annotated[list[ShortString], Meta(max_length=100)]  # a class and its bases, each as module.name


class Blob:
    """Raw bytes that are sent out of band, after the encoded message."""

    def __init__(self, data: bytes | bytearray) -> None:
        self.data = data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Blob) and self.data == other.data


class _WireStruct(Struct, frozen=True, tag=True, omit_defaults=True):
    """The base of the wire types. Tags and field names are stored in `reference.json`, so they must not change."""


class ScalarValue(_WireStruct, frozen=True, tag="Atom"):
    """A small value that is built from a few parts, such as a date, a fraction or a very large integer."""

    kind: ShortString
    parts: list[WireValue]


class BytesValue(_WireStruct, frozen=True, tag="Bytes"):
    """A byte string, or a `str` that is long or contains surrogates."""

    kind: Literal["bytes", "bytearray", "str"]
    blob: Blob


class SequenceValue(_WireStruct, frozen=True, tag="Items"):
    """A list, tuple, set, frozenset or deque."""

    kind: Literal["list", "tuple", "set", "frozenset", "deque"]
    items: list[WireValue]


class MappingValue(_WireStruct, frozen=True, tag="Pairs"):
    """A mapping, as parallel lists of keys and values."""

    kind: Literal["dict", "OrderedDict", "Counter"]
    keys: list[WireValue]
    values: list[WireValue]


class ArrayValue(_WireStruct, frozen=True, tag="Array"):
    """A NumPy array, scalar or matrix, or a PyTorch tensor."""

    kind: Literal["ndarray", "scalar", "matrix", "tensor", "tensor with gradient"]
    dtype: ShortString
    shape: Annotated[list[NonNegativeInt], Meta(max_length=32)]
    blob: Blob | None = None
    objects: list[WireValue] = []  # the elements, instead of `blob`, if the dtype is object


class SparseValue(_WireStruct, frozen=True, tag="Sparse"):
    """A SciPy sparse matrix, in coordinate format."""

    kind: ShortString  # such as csr_matrix
    shape: tuple[NonNegativeInt, NonNegativeInt]
    rows: ArrayValue
    columns: ArrayValue
    data: ArrayValue


class PandasValue(_WireStruct, frozen=True, tag="Pandas"):
    """A pandas data frame, series, index, extension array or scalar."""

    kind: ShortString
    parts: list[WireValue]


class RemoteObject(_WireStruct, frozen=True, tag="Remote"):
    """A reference to an object that stays in the child process, such as a function or a fitted model."""

    id: int
    mro_names: MroNames = field(name="lineage")  # the MRO of its type, then the abstract base classes that it matches
    name: ShortString = ""  # module.name, for a function or a class
    class_mro_names: MroNames = field(default=[], name="own_lineage")  # its own MRO, if the object is a class


class OmittedValue(_WireStruct, frozen=True, tag="Omitted"):
    """A placeholder for data that was redacted, or was too large to send unrequested or to store."""

    kind: ShortString


class Unset(_WireStruct, frozen=True, tag="Blank"):
    """A placeholder for an answer that is undefined, or is still `...` or None."""


class ArgumentRef(_WireStruct, frozen=True, tag="SameAs"):
    """The result of a call that returned one of its own arguments."""

    argument_index: NonNegativeInt = field(name="argument")


class CallbackRef(_WireStruct, frozen=True, tag="Callback"):
    """A reference to a function of the check. Only a child receives this type."""

    id: int


class PickledObject(_WireStruct, frozen=True, tag="Pickled"):
    """A library object that a check passes in. Only a child receives this type: the judge never unpickles."""

    blob: Blob
    id: int = 0  # preserves identity in the child across calls, which a random generator needs


type WireValue = (
    bool
    | int
    | float
    | str
    | ScalarValue
    | BytesValue
    | SequenceValue
    | MappingValue
    | ArrayValue
    | SparseValue
    | PandasValue
    | RemoteObject
    | OmittedValue
    | Unset
    | ArgumentRef
    | CallbackRef
    | PickledObject
    | None
)
UNSET = Unset()


class TracebackFrame(NamedTuple):
    """A line of the student's code in the traceback of an exception."""

    function: ShortString
    cell: NonNegativeInt
    line: NonNegativeInt


TracebackFrames = Annotated[list[TracebackFrame], Meta(max_length=50)]  # outermost frame first


class RaisedException(_WireStruct, frozen=True, tag="Raised"):
    """The exception that a request raised instead of returning a value."""

    type_name: ShortString = field(name="kind")
    message: ShortString = field(name="text")
    mro_names: MroNames = field(default=[], name="lineage")
    frames: TracebackFrames = []
    error: RemoteObject | None = None


class PartSerializer(Protocol):
    """Serializes the parts of a compound value, and charges them to the size limits of the whole value."""

    def serialize_items(self, items: Iterable[object], item_count: int) -> list[WireValue]: ...

    def create_blob(self, byte_count: int, read_bytes: Callable[[], bytes]) -> Blob: ...


class PartDeserializer(Protocol):
    """Deserializes the parts of a compound value, and charges them to the size limits of the whole value."""

    def deserialize_items(self, values: list[WireValue]) -> list[Any]: ...


class NotSerializableError(Exception):
    """The object cannot be copied without loss, or is too large."""


class InvalidMessageError(Exception):
    """A message is malformed or exceeds a limit, so the grader's own serializer cannot have produced it."""
