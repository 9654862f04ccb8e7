"""Proxy an object that stays in a child process."""

import inspect
import operator
import sys
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from grader.checks.proxy.access_path import AccessPath
from grader.values.deserialization import OpaqueObject, get_remote_type_name
from grader.values.schema import RemoteObject
from grader.values.type_checks import Proxy, is_library_instance, normalize_value

# Other special attributes are never forwarded: a library could act on them in the judge, as NumPy does on the
# memory address in `__array_interface__`.
_FORWARDED_DUNDER_WORDS = """name qualname doc module dict bases mro annotations defaults code slots cause init len
iter next getitem call repr str eq enter exit sklearn_clone sklearn_tags sklearn_is_fitted"""
_FORWARDED_DUNDERS = {f"__{word}__" for word in _FORWARDED_DUNDER_WORDS.split()}
_NON_INSTANTIABLE_TYPES = {"builtins.generator": types.GeneratorType, "builtins.function": types.FunctionType}
_ARITHMETIC_OPERATORS = "add sub mul matmul truediv floordiv mod pow and_ or_ xor lshift rshift"


class HandleClient(Protocol):
    """The part of `RpcClient` that a handle uses."""

    is_closed: bool

    def perform_action(
        self, handle: "Handle", action: str, *arguments: object, keywords: Any = None, reflected: bool = False
    ) -> Any: ...


@dataclass
class HandleState:
    """A handle's own data, kept apart from its attributes. Read it with `get_handle_state`."""

    client: HandleClient
    remote: RemoteObject
    access_path: AccessPath
    # The solution has plain data at `access_path`. Operations then run on a local copy, so that the remote object
    # never sees the value that it is compared with.
    expects_data: bool


class Handle(Proxy):
    """Forwards operations to a remote object. It has no public attributes, since they would shadow the object's."""

    __slots__ = ("_grader_state",)

    def __init__(self, client: HandleClient, remote: RemoteObject, access_path: AccessPath, expects_data: bool) -> None:
        object.__setattr__(self, "_grader_state", HandleState(client, remote, access_path, expects_data))

    def _get_data(self) -> Any:
        """Return the remote object converted to data, or an `OpaqueObject` if that is impossible."""
        state = get_handle_state(self)
        # Feedback is formatted after the case has ended, when the client accepts no more requests.
        data = self if state.client.is_closed else _perform_action(self, "as_data")
        return OpaqueObject(get_remote_type_name(state.remote)) if isinstance(data, Handle) else data

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The generator or function type, for `inspect`, or else `Handle`.

        With any other real class, a student could make a library instantiate that class in the judge.
        """
        return _NON_INSTANTIABLE_TYPES.get("".join(get_handle_state(self).remote.mro_names[:1]), Handle)

    @property
    def __signature__(self) -> inspect.Signature:
        empty = inspect.Parameter.empty
        parameters = [
            inspect.Parameter(name, kind, default=default if has_default else empty)
            for name, kind, has_default, default in _perform_action(self, "signature")
        ]
        return inspect.Signature(parameters)

    def __getattribute__(self, name: str) -> Any:
        if name in (
            "__doc__",
            "__module__",
            "__slots__",
            "__init__",
        ):  # `Handle` defines these, bypassing `__getattr__`
            return _perform_action(self, "getattr", name)
        return object.__getattribute__(self, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__") and name not in _FORWARDED_DUNDERS:
            raise AttributeError(name)
        if get_handle_state(self).expects_data:
            return getattr(_require_data(self), name)
        return _perform_action(self, "getattr", name)

    def __setattr__(self, name: str, value: object) -> None:
        _perform_action(self, "setattr", name, value)

    def __delattr__(self, name: str) -> None:
        _perform_action(self, "delattr", name)

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        state = get_handle_state(self)
        if state.expects_data:
            raise TypeError(f"{get_remote_type_name(state.remote)} is not what was asked for")
        return state.client.perform_action(self, "call", *arguments, keywords=keywords)

    def __getitem__(self, key: object) -> Any:
        if get_handle_state(self).expects_data:
            return _require_data(self)[key]
        return _perform_action(self, "getitem", key)

    def __setitem__(self, key: object, value: object) -> None:
        _perform_action(self, "setitem", key, value)

    def __delitem__(self, key: object) -> None:
        _perform_action(self, "delitem", key)

    def __iter__(self) -> Iterator[Any]:
        is_iterator = "collections.abc.Iterator" in get_handle_state(self).remote.mro_names
        iterator = self if is_iterator else _perform_action(self, "iter")
        return _HandleIterator(iterator) if isinstance(iterator, Handle) else iter(iterator)

    def __next__(self) -> Any:
        return _perform_action(self, "next")

    def __len__(self) -> int:
        remote = get_handle_state(self).remote
        if "collections.abc.Sized" not in remote.mro_names:
            raise TypeError(f"object of type {get_remote_type_name(remote)!r} has no len()")
        return int(_perform_action(self, "len"))

    def __contains__(self, item: object) -> bool:
        state = get_handle_state(self)
        if state.expects_data or "collections.abc.Container" not in state.remote.mro_names:
            return any(element == item for element in self)
        if {"collections.abc.Mapping", "collections.abc.Sequence"} & set(state.remote.mro_names):
            return item in list(self)
        return bool(_perform_action(self, "contains", item))

    def __eq__(self, other: object) -> Any:
        state = get_handle_state(self)
        if isinstance(other, Handle) and get_handle_state(other).client is state.client:
            if state.expects_data or get_handle_state(other).expects_data:
                return _require_data(self) == _require_data(other)
            return _perform_action(self, "eq", other)
        if isinstance(other, Proxy):
            return NotImplemented
        if state.remote.name or isinstance(other, type):
            return has_same_qualified_name(self, other)
        data = self._get_data()
        if isinstance(data, OpaqueObject):  # such as a PyTorch dtype, which only its repr identifies
            has_same_type = state.remote.mro_names[:1] == [get_qualified_name(type(other))]
            return has_same_type and repr(self) == repr(other)
        return _coerce_to_operand_type(data, other) == other

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        if equal is NotImplemented:
            return equal
        return not equal if isinstance(equal, bool) else ~equal

    def __hash__(self) -> int:
        remote = get_handle_state(self).remote
        return hash(remote.name or remote.id)

    def __bool__(self) -> bool:
        return bool(_perform_action(self, "bool"))

    def __index__(self) -> int:
        return int(_perform_action(self, "index"))

    def __format__(self, spec: str) -> str:
        return str(_perform_action(self, "format", spec))

    def __round__(self, *decimal_places: int) -> Any:
        if get_handle_state(self).expects_data:
            return round(_require_data(self), *decimal_places)
        return _perform_action(self, "round", *decimal_places)

    def __dir__(self) -> list[str]:
        return list(_perform_action(self, "dir"))

    def __copy__(self) -> Any:
        return _perform_action(self, "copy")

    def __deepcopy__(self, memo: object) -> Any:
        return _perform_action(self, "deepcopy")

    def __enter__(self) -> Any:
        return _perform_action(self, "getattr", "__enter__")()

    def __exit__(self, *_: object) -> None:
        _perform_action(self, "getattr", "__exit__")(None, None, None)

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        import numpy

        return numpy.asarray(_require_data(self), dtype)  # type: ignore[call-overload]

    @classmethod
    def __torch_function__(cls, function: Any, operand_types: object, arguments: Any = (), keywords: Any = None) -> Any:
        tensor_arguments = _convert_handles_to_tensors(arguments)
        tensor_keywords = {name: _convert_handles_to_tensors(value) for name, value in (keywords or {}).items()}
        return function(*tensor_arguments, **tensor_keywords)


class _HandleIterator:
    def __init__(self, iterator: Handle) -> None:
        self._iterator = iterator

    def __iter__(self) -> "_HandleIterator":
        return self

    def __next__(self) -> Any:
        return next(self._iterator)


def get_handle_state(handle: Handle) -> HandleState:
    state: HandleState = object.__getattribute__(handle, "_grader_state")
    return state


def get_qualified_name(value: Any) -> str:
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", "")
    return f"{getattr(value, '__module__', None)}.{name}"


def has_same_qualified_name(handle: Handle, local_object: object) -> bool:
    """Return whether `handle` is a function or class with the same qualified name as `local_object`."""
    remote_name = get_handle_state(handle).remote.name
    return bool(remote_name) and callable(local_object) and remote_name == get_qualified_name(local_object)


def _perform_action(handle: Handle, action: str, *arguments: object) -> Any:
    return get_handle_state(handle).client.perform_action(handle, action, *arguments)


def _require_data(handle: Handle) -> Any:
    """Return the data of `handle`, or raise TypeError if it cannot be converted."""
    data = handle._get_data()
    if isinstance(data, OpaqueObject):
        raise TypeError(f"{data.type_name} is not data")
    return data


def _coerce_to_operand_type(data: Any, other: object) -> Any:
    return sys.modules["torch"].as_tensor(data) if is_library_instance(other, "torch", "Tensor") else data


def _convert_handles_to_tensors(value: Any) -> Any:
    if isinstance(value, Handle):
        return sys.modules["torch"].as_tensor(_require_data(value))
    return type(value)(map(_convert_handles_to_tensors, value)) if type(value) in (list, tuple) else value


def _make_arithmetic_method(action: str, reflected: bool) -> Callable[[Handle, object], Any]:
    def apply_operator(handle: Handle, other: object) -> Any:
        if get_handle_state(handle).expects_data:
            operands = [_require_data(handle), other]
            return getattr(operator, action)(*(operands[::-1] if reflected else operands))
        return get_handle_state(handle).client.perform_action(handle, action, other, reflected=reflected)

    return apply_operator


def _make_ordering_method(action: str) -> Callable[[Handle, object], Any]:
    def compare_operands(handle: Handle, other: object) -> Any:
        if isinstance(other, Handle) and not get_handle_state(handle).expects_data:
            return _perform_action(handle, action, other)
        left = _coerce_to_operand_type(_require_data(handle), other)
        right = normalize_value(other) if isinstance(other, Proxy) else other
        return getattr(operator, action)(left, right)

    return compare_operands


def _make_unary_method(action: str, local_operator: Callable[[Any], Any]) -> Callable[[Handle], Any]:
    def apply_operator(handle: Handle) -> Any:
        if get_handle_state(handle).expects_data:
            return local_operator(_require_data(handle))
        return _perform_action(handle, action)

    return apply_operator


def _make_conversion_method(target_type: type) -> Callable[[Handle], Any]:
    return lambda handle: target_type(_perform_action(handle, target_type.__name__))


for _action in _ARITHMETIC_OPERATORS.split():
    setattr(Handle, f"__{_action.rstrip('_')}__", _make_arithmetic_method(_action, reflected=False))
    setattr(Handle, f"__r{_action.rstrip('_')}__", _make_arithmetic_method(_action, reflected=True))
for _action in ("lt", "le", "gt", "ge"):
    setattr(Handle, f"__{_action}__", _make_ordering_method(_action))
for _action in ("neg", "pos", "invert", "abs"):
    setattr(Handle, f"__{_action}__", _make_unary_method(_action, getattr(operator, _action)))
for _target_type in (int, float, str):
    setattr(Handle, f"__{_target_type.__name__}__", _make_conversion_method(_target_type))
setattr(Handle, "__repr__", lambda handle: str(_perform_action(handle, "repr")))  # noqa: B010
setattr(Handle, "__reversed__", lambda handle: iter(_perform_action(handle, "reversed")))  # noqa: B010
