"""Update an object in place, to mirror the changes that a remote call made to its copy."""

from collections import deque
from collections.abc import Sequence
from typing import Any

from grader.values.type_checks import is_array, is_dataframe, is_library_instance, is_series, is_sparse

_IMMUTABLE_TYPES = (int, float, str, bool, bytes, type(None))


def can_be_mutated(value: object) -> bool:
    """Return False if `value` is an immutable scalar. Any other value may be or contain a mutable object."""
    return type(value) not in _IMMUTABLE_TYPES and not is_library_instance(value, "numpy", "generic")


def update_in_place(target: Any, source: Any) -> Any:
    """Mutate `target` recursively to equal `source` and return it, or return `source` if that is impossible."""
    if type(target) is not type(source):
        return source
    if isinstance(target, tuple):
        return _update_tuple(target, source)
    if isinstance(target, list):
        target[:] = _update_items(target, source) if len(target) == len(source) else source
    elif isinstance(target, dict):
        pairs = [(key, update_in_place(target[key], item) if key in target else item) for key, item in source.items()]
        target.clear()
        for key, item in pairs:  # Counter.update() would count the pairs.
            target[key] = item
    elif isinstance(target, set):
        target.clear()
        target.update(source)
    elif isinstance(target, deque | bytearray):
        target.clear()
        target.extend(source)
    else:
        return _update_library_object(target, source)
    return target


def _update_items(target: Sequence[Any], source: Sequence[Any]) -> list[Any]:
    return [update_in_place(*pair) for pair in zip(target, source, strict=True)]


def _update_tuple(target: tuple[Any, ...], source: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return `target` if every one of its items could be updated in place, and otherwise `source`."""
    if len(target) != len(source):
        return source
    updated_items = _update_items(target, source)
    return target if all(old is new for old, new in zip(target, updated_items, strict=True)) else source


def _update_library_object(target: Any, source: Any) -> Any:
    if is_array(target) and target.size == source.size and target.dtype == source.dtype and target.flags.writeable:
        if target.shape != source.shape:
            target.resize(source.shape, refcheck=False)  # safe: the size is equal, so nothing is reallocated
        target[...] = source
    elif is_dataframe(target) or is_series(target):
        type(target).__init__(target, source)  # pandas has no other public way to replace both data and labels
    elif is_sparse(target):
        vars(target).update(vars(source))
    elif is_library_instance(target, "torch", "Tensor"):
        target.data, target.grad = source.data, source.grad
    else:
        return source
    return target
