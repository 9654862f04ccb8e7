"""Send one case's requests to the submission or the solution, and convert the responses to values and handles."""

import warnings
from collections import Counter, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.argument_marshalling import ArgumentMarshaller
from grader.checks.proxy.backends import Backend, UnrecordedRequest
from grader.checks.proxy.capture_state import CaptureState
from grader.checks.proxy.failures import CallFailure, make_exercise_error
from grader.checks.proxy.handle import Handle, get_handle_state
from grader.checks.proxy.remote_exceptions import RemoteError, RemoteErrorFactory
from grader.exercise.reference_schema import make_step_key
from grader.runtime.protocol import CallbackRequest, RpcRequest, RpcResponse
from grader.values import wire_format
from grader.values.deserialization import deserialize_for_display, deserialize_value
from grader.values.formatting import format_value
from grader.values.in_place_update import can_be_mutated
from grader.values.schema import (
    UNSET,
    ArgumentRef,
    ArrayValue,
    InvalidMessageError,
    MappingValue,
    OmittedValue,
    PandasValue,
    RaisedException,
    RemoteObject,
    SequenceValue,
    SparseValue,
    Unset,
    WireValue,
)
from grader.values.serialization import serialize_value
from grader.values.type_checks import Proxy

_READ_ONLY_ACTIONS = {"getattr", "as_data", "type", "len", "bool", "str", "repr", "format", "dir", "signature", "iter"}
_MAX_NESTED_CALLBACKS = 20
_MAX_TRACKED_COPIES = 8
_MAX_LOGGED_VALUES = 5_000
_MAX_LOGGED_VALUE_BYTES = 2**21


@dataclass
class CallLog:
    """The responses that one check received from the submission or the solution, across all its cases."""

    values: dict[str, WireValue | RaisedException] = field(default_factory=dict)  # by access path key
    names: dict[str, None] = field(default_factory=dict)  # the variables read, in order
    data_keys: list[str] = field(default_factory=list)  # the keys whose values contain no handle
    has_object_requests: bool = False  # true if any request did more than read a variable


@dataclass
class _TrackedCopy:
    """A local copy of remote data. An edit such as `model.weights[0] += 1` must be sent back to the original."""

    value: object
    remote_id: int
    last_serialized: WireValue


class RpcClient:
    """The connection of one case to one program: the submission or the solution."""

    def __init__(
        self,
        backend: Backend,
        case_label: str,
        marshaller: ArgumentMarshaller,
        call_log: CallLog,
        *,
        is_seeded: bool,
        data_keys: Collection[str] = (),
        continue_on_mismatch: bool = False,
        on_value: Callable[[AccessPath, object], None] = lambda access_path, value: None,
    ) -> None:
        """Create a client that sends its requests to `backend`.

        `data_keys` are the access path keys at which the solution returned plain data. If `continue_on_mismatch` is
        true, a call that raises returns its exception instead. `on_value` is called with each value received.
        """
        self._backend = backend
        self._case_label = case_label
        self._marshaller = marshaller
        self.call_log = call_log
        self._needs_seed = is_seeded
        self._data_keys = data_keys
        self._continue_on_mismatch = continue_on_mismatch
        self._on_value = on_value
        self.last_result: tuple[AccessPath, object] | None = None
        self.errors: list[RemoteError] = []
        self.capture_state = CaptureState()
        self._copies: deque[_TrackedCopy] = deque(maxlen=_MAX_TRACKED_COPIES)
        self.is_closed = False
        self._call_counts: Counter[str] = Counter()  # state-changing requests, by variable name
        self._variables: dict[str, object] = {}
        self._exception_factory = RemoteErrorFactory()
        self._callback_depth = 0

    def get_variable(self, name: str) -> Any:
        """Return a copy of, or a handle to, the variable `name`, or UNSET if it has no value."""
        call_count = self.call_count
        key = make_step_key(name, self._case_label, call_count, "name") if call_count else name
        self.call_log.names[name] = None
        if name in self._variables and self._marshaller.is_mutated(self._variables[name]):
            return self._variables[name]  # a call mutated the check's copy, which now represents the variable
        reply = self._send_to_backend(AccessPath(name, key), RpcRequest("name", [name]), self._marshaller.has_mutations)
        self._variables[name] = self._process_reply(AccessPath(name, name), reply)
        return self._variables[name]

    def log_variable(self, name: str) -> bool:
        """Log the variable `name` as read, without making a copy of it. Return whether it has a value."""
        self.call_log.names[name] = None
        reply = self._send_to_backend(AccessPath(name, name), RpcRequest("name", [name]), has_mutated_arguments=False)
        self.call_log.values.setdefault(name, reply.exception or _omit_if_large(reply.value))
        return not isinstance(reply.value, Unset)

    def perform_action(
        self, handle: Handle, action: str, *arguments: object, keywords: Any = None, reflected: bool = False
    ) -> Any:
        """Apply `action` to the remote object of `handle`, and mirror any in-place changes to the arguments.

        If `reflected` is true, the remote object is the last operand instead of the first.
        """
        if self.is_closed:
            raise make_exercise_error(
                "a check uses an object from an earlier case. Read it from `student` or `reference` again"
            )
        handle_state = get_handle_state(handle)
        keywords = keywords or {}
        values = [*arguments, *keywords.values()]
        current_values = [self._serialize_argument(value) for value in values]
        sent_values = [
            self._marshaller.get_unmutated_value(*pair, self) for pair in zip(values, current_values, strict=True)
        ]
        positional = sent_values[: len(arguments)]
        keyword_values = dict(zip(keywords, sent_values[len(arguments) :], strict=True))
        access_path = self._extend_access_path(handle_state.access_path, action, positional, keyword_values)
        operands = [*positional, handle_state.remote] if reflected else [handle_state.remote, *positional]
        reply = self._send_request(access_path, action, operands, keyword_values)
        # The reply numbers the operands, with the remote object at 0, so `values` is offset by one.
        for operand_index, new_value in reply.changed_arguments.items():
            index = operand_index - 1
            was_sent_as_is = 0 <= index < len(values) and sent_values[index] is current_values[index]
            if was_sent_as_is and can_be_mutated(values[index]):
                self._apply_argument_mutation(access_path, values[index], sent_values[index], new_value)
        if isinstance(reply.value, ArgumentRef) and 0 < reply.value.argument_index <= len(values):
            index = reply.value.argument_index - 1
            returned_argument = reply.changed_arguments.get(reply.value.argument_index, sent_values[index])
            result_copy = self._process_reply(access_path, RpcResponse(returned_argument))
            return values[index] if sent_values[index] is current_values[index] else result_copy
        return self._process_reply(access_path, reply, handle_state.access_path.key if action == "as_data" else None)

    def evaluate_source(self, action: str, source: object, *scopes: object) -> Any:
        """Run `source` in the child, never in the judge. `action` is "eval" or "exec"."""
        serialized = [self._serialize_argument(value) for value in (source, *scopes)]
        access_path = self._extend_access_path(AccessPath(action, action), "call", serialized[:1], {})
        reply = self._send_request(access_path, action, serialized, {})
        for index, new_value in reply.changed_arguments.items():
            if 0 < index <= len(scopes):
                self._apply_argument_mutation(access_path, scopes[index - 1], serialized[index], new_value)
        return self._process_reply(access_path, reply)

    def import_module(self, name: str) -> Any:
        """Import the module `name` in the child and return a handle to it, leaving `last_result` unchanged."""
        access_path = self._extend_access_path(AccessPath(name, name), "module", [], {})
        last_result = self.last_result
        module = self._process_reply(access_path, self._send_request(access_path, "module", [name], {}))
        if not isinstance(module, Handle):
            raise CallFailure(access_path, RaisedException("crash", ""), is_terminated=True)
        get_handle_state(module).access_path = AccessPath(name, access_path.key)
        self.last_result = last_result
        return module

    def hash_files(self, relative_paths: list[str]) -> object:
        """Return the SHA-256 digests of `relative_paths` in the working directory, or None if no program is running."""
        request = RpcRequest("hash_files", [self._serialize_argument(relative_paths)])
        try:
            reply = self._send_to_backend(AccessPath("files", "files:hash"), request, has_mutated_arguments=True)
        except UnrecordedRequest:
            return None
        return [] if reply.exception else deserialize_for_display(reply.value)

    @property
    def call_count(self) -> int:
        """The number of requests so far that may have changed the child's state."""
        return self._call_counts.total()

    def _extend_access_path(
        self, parent: AccessPath, action: str, arguments: list[WireValue], keywords: dict[str, WireValue]
    ) -> AccessPath:
        """Return the path for `action` on `parent`, and count the request unless `action` is read-only."""
        if action not in _READ_ONLY_ACTIONS:
            self._call_counts[parent.name] += 1
        if action == "getattr":
            action, arguments = f".{arguments[0]}", []
        key = make_step_key(parent.key, self._case_label, self._call_counts[parent.name], action)
        return AccessPath(parent.name, key, parent, action, arguments, keywords)

    def call_remote_function(self, function: Any, arguments: tuple[object, ...], keywords: dict[str, object]) -> Any:
        """Call a library's `function` in the child, for functions that act on process state, as pyplot's do."""
        positional = [self._serialize_argument(value) for value in arguments]
        keyword_values = {name: self._serialize_argument(value) for name, value in keywords.items()}
        function_path = AccessPath(function.__name__, function.__name__)
        access_path = self._extend_access_path(function_path, "call", positional, keyword_values)
        operands = [self._serialize_argument(function), *positional]
        return self._process_reply(access_path, self._send_request(access_path, "call", operands, keyword_values))

    def is_same_remote_object(self, left: object, right: object) -> bool:
        """Return whether `left` and `right` are copies of the same remote object."""
        remote_ids = [copy.remote_id for value in (left, right) for copy in self._copies if copy.value is value]
        return len(remote_ids) == 2 and remote_ids[0] == remote_ids[1]

    def _send_request(
        self, access_path: AccessPath, action: str, arguments: list[WireValue], keywords: dict[str, WireValue]
    ) -> RpcResponse:
        self._sync_modified_copies(access_path)
        capture_state = self.capture_state
        request = RpcRequest(
            action,
            arguments,
            keywords,
            self._needs_seed,
            capture_state.is_catching_warnings,
            capture_state.float_errors,
        )
        self._needs_seed = False
        self.call_log.has_object_requests = True
        reply = self._send_to_backend(access_path, request, self._marshaller.has_mutations)
        capture_state.forward_output(reply.stdout)
        for raised in reply.warnings if request.capture_warnings else ():
            if isinstance(warning := self._make_remote_error(access_path, raised), Warning):
                warnings.warn(warning, stacklevel=1)
        return reply

    def _send_to_backend(
        self, access_path: AccessPath, request: RpcRequest, has_mutated_arguments: bool
    ) -> RpcResponse:
        return self._backend.send_request(access_path, request, self._handle_callback, has_mutated_arguments)

    def _sync_modified_copies(self, next_path: AccessPath) -> None:
        """Send the check's edits of tracked copies to the child, before the request for `next_path`."""
        for copy in self._copies:
            if (serialized := self._serialize_argument(copy.value)) != copy.last_serialized:
                copy.last_serialized = serialized
                access_path = AccessPath(next_path.name, f"{next_path.key} update", next_path, "update")
                request = RpcRequest("update", [RemoteObject(copy.remote_id, []), serialized])
                self._send_to_backend(access_path, request, has_mutated_arguments=True)

    def _process_reply(self, access_path: AccessPath, reply: RpcResponse, handle_key: str | None = None) -> Any:
        """Log `reply`, and return its value or raise its exception.

        If `reply` is the data of a handle, `handle_key` is that handle's key, under which the data is logged.
        """
        values = self.call_log.values
        if len(values) < _MAX_LOGGED_VALUES and not (handle_key and isinstance(reply.value, RemoteObject)):
            values[handle_key or access_path.key] = reply.exception or _omit_if_large(reply.value)
        if reply.exception:
            return self._handle_remote_exception(access_path, reply.exception)
        if isinstance(reply.value, Unset):
            return UNSET
        handles: list[Handle] = []
        result = self._deserialize_value(access_path, reply.value, handles)
        if not handles and len(self.call_log.data_keys) < _MAX_LOGGED_VALUES:
            self.call_log.data_keys.append(access_path.key)
        if reply.original_id is not None:
            self._copies.append(_TrackedCopy(result, reply.original_id, reply.value))
        if not access_path.is_implicit:
            self.last_result = access_path, result
        return result

    def _handle_remote_exception(self, access_path: AccessPath, raised: RaisedException) -> RaisedException:
        if access_path.action == "next" and raised.type_name == "StopIteration":
            raise StopIteration
        if self._continue_on_mismatch and access_path.action == "call":
            return raised
        if access_path.action == "iter" and raised.type_name == "TypeError":
            # The object is not iterable: the error belongs to the check's loop, not to the student's code.
            raise TypeError(raised.message)
        self.errors.append(self._make_remote_error(access_path, raised))
        raise self.errors[-1]

    def _make_remote_error(self, access_path: AccessPath, raised: RaisedException) -> RemoteError:
        def get_remote_attribute(name: str) -> Any:
            if not raised.error:
                raise AttributeError(name)
            return getattr(Handle(self, raised.error, access_path, False), name)

        return self._exception_factory.make_error(access_path, raised, get_remote_attribute)

    def _deserialize_value(self, access_path: AccessPath, value: WireValue, handles: list[Handle]) -> Any:
        """Deserialize `value`, appending to `handles` the handle created for each remote object in it."""

        def make_handle(part: WireValue) -> object:
            if not isinstance(part, RemoteObject):
                raise InvalidMessageError(f"a child may not send a {type(part).__name__}")
            if "builtins.Exception" in part.class_mro_names and part is value:
                return self._exception_factory.get_exception_class(part.class_mro_names)
            part_path = access_path
            if part is not value:
                part_key = make_step_key(access_path.key, self._case_label, len(handles), "part")
                part_path = AccessPath(access_path.name, part_key, access_path, "[...]")
            handles.append(Handle(self, part, part_path, access_path.key in self._data_keys))
            return handles[-1]

        try:
            result = deserialize_value(value, make_handle)
        except InvalidMessageError:
            raise CallFailure(access_path, RaisedException("crash", ""), is_terminated=True) from None
        self._on_value(access_path, result)
        if handles and isinstance(result, dict | list | tuple):
            for label, item in result.items() if isinstance(result, dict) else enumerate(result):
                if isinstance(item, Handle) and not isinstance(label, Handle):
                    state = get_handle_state(item)
                    action = f"[{format_value(label)}]"
                    state.access_path = AccessPath(access_path.name, state.access_path.key, access_path, action)
        return result

    def _apply_argument_mutation(
        self, access_path: AccessPath, argument: object, before: WireValue, new_value: WireValue
    ) -> None:
        self._marshaller.apply_mutation(
            argument,
            before,
            self._deserialize_value(access_path, new_value, []),
            self,
            lambda: self._serialize_argument(argument),
        )

    def _serialize_argument(self, argument: object) -> WireValue:
        return self._marshaller.serialize_argument(argument, self._serialize_proxy)

    def _serialize_proxy(self, value: object) -> WireValue | None:
        if isinstance(value, Handle):
            state = get_handle_state(value)
            if state.client is not self:
                raise make_exercise_error(
                    f"a check passes the object `{state.access_path.text}` between `student` and `reference`. "
                    "Only data can be passed from one to the other"
                )
            return state.remote
        if isinstance(value, Proxy):  # a reference value
            return serialize_value(value._get_data_or_handle(), self._serialize_argument, copy_tensors=True)
        return None

    def _handle_callback(self, request: CallbackRequest) -> RpcResponse:
        """Call a function that the check passed as an argument, on behalf of the child."""
        function = self._marshaller.callbacks.get(request.id)
        if not function or self._callback_depth >= _MAX_NESTED_CALLBACKS:
            message = "a check's function can be called only during that check"
            return RpcResponse(exception=RaisedException("RuntimeError", message))
        access_path = AccessPath("callback", "callback")
        arguments = [self._deserialize_value(access_path, value, []) for value in request.arguments]
        keywords = {name: self._deserialize_value(access_path, value, []) for name, value in request.keywords.items()}
        self._callback_depth += 1
        try:
            return RpcResponse(self._serialize_argument(function(*arguments, **keywords)))
        except (AssertionError, NameError, ImportError):  # these end the check instead of reaching the child
            raise
        except Exception as error:
            builtin_class = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
            return RpcResponse(exception=RaisedException(builtin_class.__name__, format_value(str(error))[1:-1]))
        finally:
            self._callback_depth -= 1


def _omit_if_large(value: WireValue) -> WireValue:
    if isinstance(value, int | float | str) or wire_format.measure_encoded_size(value) <= _MAX_LOGGED_VALUE_BYTES:
        return value
    if isinstance(value, ArrayValue | SequenceValue | MappingValue | PandasValue | SparseValue):
        return OmittedValue(value.kind)
    return OmittedValue("large value")
