"""Store fit results in a directory that several judges can use at once and no child can read."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from grader.file_io import replace_file
from grader.runtime.protocol import FitResult
from grader.sandbox.protocol import POLL_SECONDS
from grader.values import wire_format

MAX_BYTES = 256 * 2**20
MAX_ENTRIES = 5_000


class FitCache:
    """An on-disk cache that evicts the least recently used entries beyond MAX_BYTES or MAX_ENTRIES."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load_fit(self, key: str, update_mtime: bool = True) -> FitResult | None:
        """Return the result stored under `key`, or None. `update_mtime` marks it as recently used."""
        path = self._directory / f"{key}.fit"
        try:
            result: FitResult = wire_format.loads(path.read_bytes(), FitResult)
            if update_mtime:
                os.utime(path)
        except (OSError, ValueError):
            return None
        return result

    def store_fit(self, key: str, result: FitResult) -> None:
        """Store `result` under `key`, unless the disk is so full that submissions might run out of space."""
        with contextlib.suppress(OSError):
            if shutil.disk_usage(self._directory).free > 4 * MAX_BYTES:
                replace_file(self._directory / f"{key}.fit", wire_format.dumps(result))
                self._evict_entries()

    @contextlib.contextmanager
    def lock_key(self, key: str, on_poll: Callable[[], None]) -> Iterator[None]:
        """Lock `key`, so that two judges do not compute the same fit at once. Call `on_poll` while waiting."""
        from filelock import FileLock, Timeout

        self._directory.parent.mkdir(mode=0o700, exist_ok=True)
        self._directory.mkdir(exist_ok=True)
        lock = FileLock(self._directory / f"{key[:3]}.lock")
        while not lock.is_locked:
            on_poll()
            with contextlib.suppress(Timeout):
                lock.acquire(timeout=POLL_SECONDS, poll_interval=0.005)
        try:
            yield
        finally:
            lock.release()

    def _evict_entries(self) -> None:
        entries = [(path.stat(), path) for path in self._directory.glob("*.fit")]
        entries.sort(key=lambda entry: entry[0].st_mtime_ns, reverse=True)
        total_bytes = 0
        for entry_count, (file_stat, path) in enumerate(entries, 1):
            total_bytes += file_stat.st_size
            if total_bytes > MAX_BYTES or entry_count > MAX_ENTRIES:
                path.unlink(missing_ok=True)
