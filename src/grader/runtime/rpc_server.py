"""Execute a check's requests on a paused program. Data is returned as a copy, and any other object as a handle."""

import builtins
import contextlib
import copy
import importlib
import operator
import pickle
import random
import sys
import threading
import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy
from msgspec.structs import replace

from grader.result import replace_surrogates
from grader.runtime import dataset_shuffling, introspection, library_perturbation, tracebacks, variable_lookup
from grader.runtime.execution_context import ExecutionContext
from grader.runtime.output_capture import BoundedStringIO
from grader.runtime.protocol import CallbackRequest, RpcRequest, RpcResponse
from grader.values import wire_format
from grader.values.deserialization import deserialize_value
from grader.values.in_place_update import can_be_mutated, update_in_place
from grader.values.schema import (
    UNSET,
    ArgumentRef,
    ArrayValue,
    CallbackRef,
    MappingValue,
    PandasValue,
    PickledObject,
    RaisedException,
    RemoteObject,
    SequenceValue,
    WireValue,
)
from grader.values.serialization import serialize_value

_MAX_EDITABLE_BYTES = 2**20
_OPERATOR_NAMES = (
    "add sub mul matmul truediv floordiv mod pow and_ or_ xor lshift rshift neg pos invert index "
    "eq ne lt le gt ge contains getitem setitem delitem call"
)
_BUILTINS = (getattr, setattr, delattr, iter, next, reversed, len, abs, round, dir)
_CONVERSIONS = (bool, int, float, str, repr, format, type)
_ACTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in _OPERATOR_NAMES.split()},
    **{function.__name__: function for function in _BUILTINS},
    **{function.__name__: function for function in _CONVERSIONS},
    "module": importlib.import_module,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "update": lambda original, edited: update_in_place(original, edited) is original,
    "as_data": introspection.convert_to_data,
    "signature": introspection.describe_signature,
}
_MUTATING_ACTIONS = ("call", "eval", "exec")


def _is_editable(value: WireValue) -> bool:
    """Return whether a check's edits to its copy of `value` are sent back. Diffing a large value is too slow."""
    if not isinstance(value, ArrayValue | SequenceValue | MappingValue | PandasValue):
        return False
    return value.kind not in ("scalar", "tuple") and wire_format.measure_encoded_size(value) <= _MAX_EDITABLE_BYTES


class RpcServer:
    """Serves requests during one pause of the program. Its handles are invalid after `close`."""

    def __init__(self, context: ExecutionContext, send_callback: Callable[[CallbackRequest], RpcResponse]) -> None:
        self._context, self._send_callback = context, send_callback
        self._objects: list[object] = []
        self._index_by_id: dict[int, int] = {}  # maps id(object) to its index in `_objects`
        self._callback_lock = threading.RLock()
        self._unpickled_objects: dict[int, object] = {}
        self._active_request_count = 0
        self._random_state = random.getstate(), numpy.random.get_state()

    def close(self) -> None:
        """Release all handles and restore the random state, so that checks do not affect the rest of the run."""
        random.setstate(self._random_state[0])
        numpy.random.set_state(self._random_state[1])
        self._objects.clear()

    def handle_request(self, request: RpcRequest) -> RpcResponse:
        """Execute `request`, and return its value or exception with the stdout and warnings that it produced."""
        if request.reseed:
            dataset_shuffling.seed_generators(0)
        stdout = BoundedStringIO()
        self._active_request_count += 1
        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(contextlib.redirect_stdout(stdout))
                if request.float_errors:
                    stack.enter_context(numpy.errstate(**request.float_errors))  # type: ignore[arg-type]
                caught_warnings = []
                if request.capture_warnings:
                    caught_warnings = stack.enter_context(warnings.catch_warnings(record=True, action="always"))
                response = self._execute_request(request)
        finally:
            self._active_request_count -= 1
        return replace(
            response,
            warnings=[
                self._serialize_exception(warning.message)
                for warning in caught_warnings[:100]
                if isinstance(warning.message, Warning)
            ],
            stdout=replace_surrogates(stdout.getvalue()),
            used_library=library_perturbation.run_state.used_library,
        )

    def _execute_request(self, request: RpcRequest) -> RpcResponse:
        tracked_arguments: dict[int, tuple[object, WireValue]] = {}
        try:
            arguments = [self._deserialize_value(argument) for argument in request.arguments]
            keywords = {name: self._deserialize_value(argument) for name, argument in request.keywords.items()}
            if request.action in _MUTATING_ACTIONS:
                if self._context.forbidden_uses:
                    self._context.forbidden_uses.collect_check_uses()
                serialized_arguments = [*request.arguments, *request.keywords.values()]
                tracked_arguments = self._track_arguments([*arguments, *keywords.values()], serialized_arguments)
            result = self._resolve_action(request.action)(*arguments, **keywords)
            for index, (argument, _) in tracked_arguments.items():
                if argument is result:
                    changed_arguments = self._find_changed_arguments(tracked_arguments)
                    return RpcResponse(ArgumentRef(index), changed_arguments=changed_arguments)
            value = UNSET if result is UNSET else self._serialize_value(result)
            original_id = None
            if request.action in ("getattr", "call") and _is_editable(value):
                original_id = self._register_object(result).id
            changed_arguments = self._find_changed_arguments(tracked_arguments)
            return RpcResponse(value, changed_arguments=changed_arguments, original_id=original_id)
        except BaseException as error:
            is_disk_full = tracebacks.is_disk_full_error(error)
            return RpcResponse(
                exception=self._serialize_exception(error),
                changed_arguments=self._find_changed_arguments(tracked_arguments),
                is_disk_full=is_disk_full,
            )

    def _resolve_action(self, name: str) -> Callable[..., Any]:
        if name == "name":
            return self._get_variable
        if name == "hash_files":
            return self._context.working_directory.hash_files
        if name == "list_written_files":
            return self._context.working_directory.list_written_files
        if name == "set":
            return self._context.namespace.__setitem__
        if name in ("eval", "exec"):
            evaluator = eval if name == "eval" else exec
            return lambda source, *scopes: evaluator(source, *(scopes or [self._context.namespace]))
        return _ACTIONS[name]

    def _get_variable(self, name: str) -> object:
        """Return the variable `name`, resolving aliases if it is an answer, or UNSET if it has no value."""
        variables, answer_specs = self._context.get_visible_variables(), self._context.load_request.answer_specs
        if any(answer_spec.name == name for answer_spec in answer_specs):
            name = variable_lookup.find_answer_variables(variables, answer_specs).get(name, "")
        value = variables.get(name)
        # A dictionary lookup does not resolve a lazy import.
        if sys.version_info >= (3, 15) and isinstance(value, types.LazyImportType):
            value = value.resolve()
        return UNSET if variable_lookup.is_unset(value) else value

    def _track_arguments(
        self, arguments: list[object], serialized_arguments: list[WireValue]
    ) -> dict[int, tuple[object, WireValue]]:
        """Return each mutable argument that was passed by copy, with its serialized value before the call, by index."""
        return {
            index: (argument, self._serialize_value(argument))
            for index, (argument, value) in enumerate(zip(arguments, serialized_arguments, strict=True))
            if can_be_mutated(argument) and not isinstance(value, RemoteObject | CallbackRef | PickledObject)
        }

    def _find_changed_arguments(self, tracked_arguments: dict[int, tuple[object, WireValue]]) -> dict[int, WireValue]:
        changes = {}
        for index, (argument, old_value) in tracked_arguments.items():
            with contextlib.suppress(Exception):
                if (new_value := self._serialize_value(argument)) != old_value:
                    changes[index] = new_value
        return changes

    def _serialize_exception(self, error: BaseException) -> RaisedException:
        handle = self._register_object(error)
        return RaisedException(
            tracebacks.get_exception_name(error),
            tracebacks.get_exception_message(error),
            handle.mro_names,
            tracebacks.extract_student_frames(error),
            handle,
        )

    def _serialize_value(self, value: object) -> WireValue:
        return serialize_value(value, self._register_object, copy_tensors=self._context.load_request.allow_tensors)

    def _register_object(self, value: object) -> RemoteObject:
        """Return a handle on `value`. The reference in `_objects` keeps CPython from reusing its id()."""
        if id(value) not in self._index_by_id:
            self._index_by_id[id(value)] = len(self._objects)
            self._objects.append(value)
        return introspection.describe_object(self._index_by_id[id(value)], value)

    def _deserialize_value(self, value: WireValue) -> Any:
        if isinstance(value, RemoteObject):
            return self._objects[value.id]
        return deserialize_value(value, self._resolve_reference)

    def _resolve_reference(self, value: WireValue) -> object:
        if isinstance(value, RemoteObject):
            return self._objects[value.id]
        if isinstance(value, PickledObject):
            if value.id not in self._unpickled_objects:
                self._unpickled_objects[value.id] = pickle.loads(value.blob.data)
            return self._unpickled_objects[value.id]
        if isinstance(value, CallbackRef):
            return self._make_callback(value.id)
        raise TypeError(f"Expected a RemoteObject, PickledObject or CallbackRef, got {type(value).__name__}")

    def _make_callback(self, callback_id: int) -> Callable[..., Any]:
        """Return a function that forwards its calls to the check's function `callback_id` in the judge."""

        def invoke_callback(*args: object, **kwargs: object) -> object:
            serialized_kwargs = {name: self._serialize_value(argument) for name, argument in kwargs.items()}
            with self._callback_lock:
                if not self._active_request_count:
                    raise RuntimeError("a check's function can be called only during the call that it was passed to")
                serialized_args = [self._serialize_value(argument) for argument in args]
                response = self._send_callback(CallbackRequest(callback_id, serialized_args, serialized_kwargs))
            if response.exception:
                exception_class = vars(builtins).get(response.exception.type_name, RuntimeError)
                raise exception_class(response.exception.message)
            return self._deserialize_value(response.value)

        return invoke_callback
