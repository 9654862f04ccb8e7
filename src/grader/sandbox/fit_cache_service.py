"""Answer a child's fit request from the cache, or compute the fit in a new confined process."""

import contextlib
import hashlib
from typing import Literal, NamedTuple

from grader.exercise.settings import Limits
from grader.runtime.protocol import MAX_FIT_BYTES, FitRequest, FitResult
from grader.sandbox.fit_cache import FitCache
from grader.sandbox.interfaces import Child, SandboxInterface
from grader.sandbox.protocol import ProtocolError
from grader.sandbox.watchdog import LimitError, Watchdog
from grader.values import wire_format

# A cache hit is observable through timing, so a process that has seen hidden or secret data uses "secret".
# The reference process uses "secondary": it must train again, or a nondeterministic value would appear repeatable.
FitCacheName = Literal["public", "secret", "secondary"]


class OverheadBudget(NamedTuple):
    """How much time one submission may lose to fit workers, which take about 40 ms to start.

    A fit that is quicker than `min_fit_seconds`, or not cacheable, counts as overhead. After `max_overhead_seconds`
    of overhead, the child computes all further fits itself.
    """

    min_fit_seconds: float
    max_overhead_seconds: float


SINGLE_CHECK_BUDGET = OverheadBudget(0.2, 0.4)
BATCH_BUDGET = OverheadBudget(0.02, 1.0)


class FitCacheService:
    """Handles one submission's fit requests. Its results and charged time are the same for a cache hit and a miss."""

    def __init__(self, sandbox: SandboxInterface, limits: Limits, cache_name: FitCacheName) -> None:
        self._sandbox, self._limits, self.cache_name = sandbox, limits, cache_name
        self._overhead_seconds = 0.0

    def handle_request(self, request: FitRequest, child: Child, watchdog: Watchdog) -> FitResult:
        """Return the result of `request`, and charge its CPU time to `watchdog`, which may raise LimitError."""
        budget = BATCH_BUDGET if self._sandbox.is_long_lived else SINGLE_CHECK_BUDGET
        if self._overhead_seconds >= budget.max_overhead_seconds:
            return FitResult(is_final=True)
        if wire_format.measure_encoded_size(request) > MAX_FIT_BYTES:
            return FitResult()
        result = FitResult()
        with watchdog.pause_wall_clock(), contextlib.suppress(OSError):  # the cache is not writable
            result = self._get_or_compute_fit(request, child, watchdog)
        if not result.effects or result.cpu_seconds < budget.min_fit_seconds:
            self._overhead_seconds += max(result.cpu_seconds, budget.min_fit_seconds)
        # Without `effects` the child repeats the fit and is charged then, unless the fit is known to time out.
        if result.effects or result.cpu_seconds > watchdog.cell_seconds:
            watchdog.charge_current_cell(result.cpu_seconds)
        return result

    def _get_or_compute_fit(self, request: FitRequest, child: Child, watchdog: Watchdog) -> FitResult:
        key = _hash_message([request.name, request.serialized_call])
        key_with_randomness = _hash_message([key, request.random_state])
        if cached_result := self._find_cached_fit(key, key_with_randomness):
            return cached_result
        cache = FitCache(self._sandbox.fit_cache_directory / self.cache_name)
        with cache.lock_key(key, watchdog.poll):
            if cached_result := self._find_cached_fit(key, key_with_randomness):
                return cached_result
            result = self._compute_fit(request, child, watchdog)
            # A failure may depend on the random state, so it must not be served to requests with another state.
            cache.store_fit(key if result.effects and not result.is_random else key_with_randomness, result)
        return result

    def _find_cached_fit(self, *keys: str) -> FitResult | None:
        """Return the first cached result for `keys`. "secret" also reads "public", without updating its mtimes."""
        for cache_name in ("secret", "public") if self.cache_name == "secret" else (self.cache_name,):
            cache = FitCache(self._sandbox.fit_cache_directory / cache_name)
            for key in keys:
                if cached_result := cache.load_fit(key, update_mtime=cache_name == self.cache_name):
                    return cached_result
        return None

    def _compute_fit(self, request: FitRequest, child: Child, child_watchdog: Watchdog) -> FitResult:
        with child.open_fit_worker(self._limits) as worker:
            worker_watchdog = _FitWorkerWatchdog(worker, self._limits, child_watchdog)
            try:
                result: FitResult = worker.send_request(request, FitResult, worker_watchdog)
            except ProtocolError:
                result = FitResult(None, worker_watchdog.spent_seconds)
        return result


class _FitWorkerWatchdog(Watchdog):
    """Monitors both a fit worker and the child that waits for it. Only the child's limits raise LimitError."""

    def __init__(self, worker: Child, limits: Limits, child_watchdog: Watchdog) -> None:
        super().__init__(worker, limits, child_watchdog.cell_seconds, child_watchdog.cell_seconds)
        self._child_watchdog = child_watchdog

    def poll(self) -> None:
        self._child_watchdog.poll()
        try:
            super().poll()
        except LimitError as error:
            raise ProtocolError(f"the fit worker exceeded a limit: {error.kind}") from error


def _hash_message(message: object) -> str:
    payload, blobs = wire_format.encode_message(message)
    digest = hashlib.sha256()
    for part in (payload, *blobs):
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()
