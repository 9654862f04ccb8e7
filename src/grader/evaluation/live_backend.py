"""Connect a check's `student` fixture to a paused run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from grader.checks.fixtures.inferred_answer import InferredAnswer
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.backends import CallbackHandler
from grader.checks.proxy.failures import CallFailure, CheckAbort
from grader.errors import GraderError
from grader.evaluation.executor import Executor
from grader.evaluation.run_spec import RunSpec
from grader.runtime.protocol import END, Position, RpcRequest, RpcResponse
from grader.runtime.testing.protocol import TestOutcome, TestRequest
from grader.sandbox.session import ChildTerminatedError
from grader.values.schema import UNSET, OmittedValue, RaisedException


class LiveBackend:
    """Answers a check's requests from the run `spec`, paused at `checkpoint`."""

    def __init__(
        self,
        executor: Executor,
        spec: RunSpec,
        checkpoint: Position,
        inferred_answers: Mapping[str, InferredAnswer] | None = None,
    ) -> None:
        self._executor, self._spec, self._checkpoint = executor, spec, checkpoint
        self._inferred_answers = inferred_answers or {}
        has_prefetched_values = not executor.exercise.has_cell_roles or checkpoint == END
        self._prefetched_names = spec.source.prefetched_names if has_prefetched_values else []
        # An iterator may never end, so the items that a check takes from it count against the memory limit.
        self._remaining_bytes = executor.session.limits.memory_mb * 2**20

    def send_request(
        self,
        access_path: AccessPath,
        request: RpcRequest,
        handle_callback: CallbackHandler,
        has_mutated_arguments: bool,
    ) -> RpcResponse:
        """Return the reply to `request`. Raise CallFailure if it terminates the child, or CheckAbort for our faults."""
        session = self._executor.session
        with _convert_errors(access_path):
            if request.action == "name" and (cached_reply := self._get_cached_reply(access_path.name)):
                return cached_reply
            initial_byte_count = session.received_bytes
            reply = self._executor.send_request(self._spec, self._checkpoint, request, handle_callback)
        if request.action == "next":
            self._remaining_bytes -= max(0, session.received_bytes - initial_byte_count)
            if self._remaining_bytes < 0:
                raise CallFailure(access_path, RaisedException("memory", ""), is_terminated=True)
        return reply

    def run_test(self, access_path: AccessPath, request: TestRequest) -> TestOutcome:
        with _convert_errors(access_path):
            return self._executor.send_check_request(self._spec, self._checkpoint, request, TestOutcome)

    def _get_cached_reply(self, name: str) -> RpcResponse | None:
        """Return the value of the variable `name`, if it is known without a request to the child."""
        if name in self._inferred_answers:
            return RpcResponse(self._inferred_answers[name].value)
        value = self._executor.get_output(self._spec, self._checkpoint).values.get(name, UNSET)
        is_current = name in self._prefetched_names and not self._executor.is_mutated(self._spec, self._checkpoint)
        return RpcResponse(value) if is_current and not isinstance(value, OmittedValue) else None


@contextmanager
def _convert_errors(access_path: AccessPath) -> Iterator[None]:
    """Raise CallFailure for a request that terminates the child, and CheckAbort for a fault of ours."""
    try:
        yield
    except ChildTerminatedError as error:
        raise CallFailure(access_path, RaisedException(error.kind, ""), is_terminated=True) from None
    except GraderError as error:
        raise CheckAbort(error) from None
