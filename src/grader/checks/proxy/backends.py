"""Answer a check's requests from a child process or from a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import make_exercise_error
from grader.exercise.reference_schema import QuestionTrace, RecordedResult, Recording
from grader.runtime.protocol import CallbackRequest, RpcRequest, RpcResponse
from grader.runtime.testing.protocol import TestOutcome, TestRequest
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.deserialization import OpaqueObject, deserialize_value
from grader.values.schema import UNSET, CallbackRef, OmittedValue, PickledObject, WireValue

CallbackHandler = Callable[[CallbackRequest], RpcResponse]
_ARGUMENT_COMPARISON_OPTIONS = ComparisonOptions(tolerance=1e-9)


class Backend(Protocol):
    """The transport behind an `RpcClient`."""

    def send_request(
        self,
        access_path: AccessPath,
        request: RpcRequest,
        handle_callback: CallbackHandler,
        has_mutated_arguments: bool,
    ) -> RpcResponse:
        """Return the response to `request`.

        `has_mutated_arguments` is true if an earlier call changed the check's data, so that the arguments may differ
        from the recorded ones.
        """

    def run_test(self, access_path: AccessPath, request: TestRequest) -> TestOutcome:
        """Run a whole test in the program's process. A hang or a crash is attributed to `access_path`."""


@dataclass(eq=False)
class UnrecordedRequest(BaseException):
    """The recording has no response for `access_path`."""

    access_path: AccessPath


class ReplayBackend:
    """Answers one question's `reference` requests from the solution's recording of one run."""

    def __init__(self, recording: Recording, question_id: str) -> None:
        self.values = recording.values
        self.trace = recording.traces.get(question_id) or QuestionTrace([])

    def find_recorded(self, access_path: AccessPath) -> RecordedResult | None:
        """Return the result recorded for `access_path`. A variable falls back to its initial recorded value."""
        recorded = self.trace.results.get(access_path.key)
        if recorded or access_path.parent:
            return recorded
        if access_path.name in self.trace.results:
            return self.trace.results[access_path.name]
        return RecordedResult(self.values[access_path.name]) if access_path.name in self.values else None

    def get_value(self, key: str) -> WireValue:
        """Return the value recorded under `key`, or UNSET if there is none or the request raised."""
        recorded = self.trace.results.get(key)
        if recorded:
            return UNSET if recorded.raised else recorded.value
        return self.values.get(key, UNSET)

    def send_request(
        self,
        access_path: AccessPath,
        request: RpcRequest,
        handle_callback: CallbackHandler,
        has_mutated_arguments: bool,
    ) -> RpcResponse:
        recorded = self.find_recorded(access_path)
        if not recorded or isinstance(recorded.value, OmittedValue):
            raise self.make_unrecorded_error(access_path)
        if not has_mutated_arguments and not _has_same_arguments(access_path, recorded):
            raise self.make_unrecorded_error(access_path)
        return RpcResponse(recorded.value, recorded.raised, recorded.mutated_arguments)

    def run_test(self, access_path: AccessPath, request: TestRequest) -> TestOutcome:
        raise self.make_unrecorded_error(access_path)

    def make_unrecorded_error(self, access_path: AccessPath) -> BaseException:
        return make_exercise_error(
            f"a check asks for reference.{access_path.text}, which is not in reference.json. Run `grader build`. "
            "What a check asks of the reference must not depend on the student's answers"
        )


class HardcodedValuesBackend(ReplayBackend):
    """Simulates a submission that hardcodes the values of one recorded run."""

    def make_unrecorded_error(self, access_path: AccessPath) -> BaseException:
        return UnrecordedRequest(access_path)


class RecordingBackend:
    """Forwards `reference` requests to `live_backend`, and records the responses in `trace`."""

    def __init__(self, live_backend: Backend, trace: QuestionTrace) -> None:
        self._live_backend, self._recorded = live_backend, trace.results

    def send_request(
        self,
        access_path: AccessPath,
        request: RpcRequest,
        handle_callback: CallbackHandler,
        has_mutated_arguments: bool,
    ) -> RpcResponse:
        reply = self._live_backend.send_request(access_path, request, handle_callback, has_mutated_arguments)
        arguments = [_strip_identity(argument) for argument in access_path.arguments]
        keywords = {name: _strip_identity(argument) for name, argument in access_path.keywords.items()}
        recorded = RecordedResult(reply.value, reply.exception, arguments, keywords, reply.changed_arguments)
        if reply.value == UNSET:
            return reply
        # A variable is recorded a second time only if a call has changed its value.
        if access_path.parent or self._recorded.setdefault(access_path.name, recorded) != recorded:
            self._recorded[access_path.key] = recorded
        return reply

    def run_test(self, access_path: AccessPath, request: TestRequest) -> TestOutcome:
        return self._live_backend.run_test(access_path, request)


def _strip_identity(argument: WireValue) -> WireValue:
    """Replace a callback or pickled object, whose id varies between runs, with a constant placeholder."""
    return CallbackRef(0) if isinstance(argument, CallbackRef | PickledObject) else argument


def _has_same_arguments(access_path: AccessPath, recorded: RecordedResult) -> bool:
    if access_path.arguments == recorded.arguments and access_path.keywords == recorded.keywords:
        return True
    if len(access_path.arguments) != len(recorded.arguments) or access_path.keywords.keys() != recorded.keywords.keys():
        return False
    pairs = [*zip(access_path.arguments, recorded.arguments, strict=True)]
    pairs += [(value, recorded.keywords[name]) for name, value in access_path.keywords.items()]
    return all(
        is_equivalent(
            deserialize_value(current_value, _make_placeholder),
            deserialize_value(recorded_value, _make_placeholder),
            _ARGUMENT_COMPARISON_OPTIONS,
        )
        for current_value, recorded_value in pairs
    )


def _make_placeholder(value: WireValue) -> OpaqueObject:
    return OpaqueObject("object")
