"""Serialize a check's arguments for a child process, and apply the child's in-place changes to them."""

import inspect
import itertools
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grader.checks.proxy.failures import make_exercise_error
from grader.values.deserialization import deserialize_value
from grader.values.formatting import add_article
from grader.values.in_place_update import update_in_place
from grader.values.schema import Blob, CallbackRef, PickledObject, WireValue
from grader.values.serialization import serialize_value

# Ids are never reused, so a callback that the child retains from an earlier case resolves to nothing.
_id_counter = itertools.count()


@dataclass
class _Mutation:
    argument: object
    client: object  # the RpcClient whose call mutated `argument`
    before: WireValue
    after: WireValue
    restore: Callable[[], object]


class ArgumentMarshaller:
    """Tracks the callbacks, pickled objects and mutated arguments of one case, for both of its clients."""

    def __init__(self) -> None:
        self.callbacks: dict[int, Callable[..., Any]] = {}
        # By (id, pickle). Each value holds a reference to the object, so that CPython cannot reuse the id.
        self._pickled: dict[tuple[int, bytes], tuple[PickledObject, object]] = {}
        self._mutations: dict[int, _Mutation] = {}  # by the changed object's id

    @property
    def has_mutations(self) -> bool:
        return bool(self._mutations)

    def is_mutated(self, argument: object) -> bool:
        return id(argument) in self._mutations

    def serialize_argument(self, argument: object, serialize_proxy: Callable[[object], WireValue | None]) -> WireValue:
        """Serialize `argument`. `serialize_proxy` must serialize a handle or reference value, or else return None."""

        def serialize_object(value: object) -> WireValue:
            serialized = serialize_proxy(value)
            return self._serialize_by_pickle_or_callback(value) if serialized is None else serialized

        return serialize_value(argument, serialize_object, copy_tensors=True)

    def get_unmutated_value(self, argument: object, serialized: WireValue, client: object) -> WireValue:
        """Return `serialized`, or the original value of `argument` if a client other than `client` mutated it.

        The student's changes to an argument must not reach the solution, nor the reverse.
        """
        mutation = self._mutations.get(id(argument))
        if mutation and mutation.client is not client and mutation.after == serialized:
            return mutation.before
        return serialized

    def apply_mutation(
        self,
        argument: object,
        before: WireValue,
        new_value: object,
        client: object,
        reserialize: Callable[[], WireValue],
    ) -> None:
        """Update `argument` in place to `new_value`, and record how to undo that."""
        previous_mutation = self._mutations.get(id(argument))
        original = previous_mutation.before if previous_mutation else before
        restore = previous_mutation.restore if previous_mutation else _make_restore_function(argument)
        update_in_place(argument, new_value)
        self._mutations[id(argument)] = _Mutation(argument, client, original, reserialize(), restore)

    def undo_mutations(self) -> None:
        """Restore every mutated argument, since it may be module-level data that the next submission also gets."""
        for mutation in reversed(self._mutations.values()):
            mutation.restore()

    def _serialize_by_pickle_or_callback(self, value: object) -> WireValue:
        if not _is_author_defined(value):
            try:
                pickled = pickle.dumps(value)
                entry = PickledObject(Blob(pickled), next(_id_counter)), value
                return self._pickled.setdefault((id(value), pickled), entry)[0]
            except Exception as error:
                if not callable(value):
                    raise _make_unsupported_argument_error(value) from error
        if not callable(value) or inspect.isclass(value):
            raise _make_unsupported_argument_error(value)
        callback_id = next(_id_counter)
        self.callbacks[callback_id] = value
        return CallbackRef(callback_id)


def _make_restore_function(argument: object) -> Callable[[], object]:
    """Return a function that restores the current state of `argument`. Non-data objects keep their identity."""
    retained_objects: list[object] = []

    def retain_object(value: object) -> WireValue:
        retained_objects.append(value)
        return CallbackRef(len(retained_objects) - 1)

    snapshot = serialize_value(argument, retain_object, copy_tensors=True)
    return lambda: update_in_place(argument, deserialize_value(snapshot, lambda value: retained_objects[value.id]))  # type: ignore[union-attr]


def _is_author_defined(value: object) -> bool:
    """Return whether `value` is defined by the author, or is a bound method such as `calls.append`.

    A pickled copy of such a value would not have the effect that the check intends.
    """
    if inspect.isroutine(value) and not inspect.ismodule(getattr(value, "__self__", sys)):
        return type(getattr(value, "__self__", None)) in (list, dict, set) or inspect.ismethod(value)
    module_name = getattr(value, "__module__", None) or type(value).__module__
    return module_name not in sys.modules or module_name.startswith(("unittest.mock", "grader."))


def _make_unsupported_argument_error(argument: object) -> BaseException:
    return make_exercise_error(
        f"a check passes {add_article(type(argument).__name__)} to a function. "
        "An argument must be data, a library object, a function, or an object returned by the same process"
    )
