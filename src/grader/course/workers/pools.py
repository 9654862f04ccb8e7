"""Run grading tasks on a pool of local processes or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import secrets
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import psutil

from grader.course.storage.database import PackedResult
from grader.course.workers import worker
from grader.course.workers.worker import WorkerConfig
from grader.errors import MachineError, UsageError
from grader.exercise.library_versions import get_installed_versions
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.secret_variants import SecretVariantSet
from grader.sandbox.confinement import editable_installs
from grader.sandbox.sandbox import remove_temp_directories

_WORKER_TIMEOUT_SECONDS = 30  # long enough for Dask to restart a worker
_MAX_BYTES_IN_FLIGHT = 64 * 2**20


@dataclass(frozen=True)
class GradingTask:
    """One submission to grade. `key` is the key of its result in the store."""

    key: str
    files: dict[str, bytes]
    selected_file: str | None
    variant_set: SecretVariantSet

    @property
    def size_bytes(self) -> int:
        return sum(map(len, self.files.values()))


class WorkerPool(Protocol):
    """The interface of LocalPool and DaskPool."""

    worker_count: int
    worker_death_errors: tuple[type[BaseException], ...]  # what a future raises when its worker died

    def get_library_versions(self) -> object: ...
    def submit_task(self, task: GradingTask) -> Future[PackedResult]: ...
    def prepare_variant_set(self) -> SecretVariantSet: ...
    def check_workers(self) -> None: ...
    def close(self) -> None: ...


def count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def grade_tasks(pool: WorkerPool, tasks: Iterable[GradingTask]) -> Iterator[tuple[str, PackedResult | None]]:
    """Yield each task's key and result in order of completion, keeping only a few tasks in memory.

    A task whose worker dies is retried alone. Its result is None if the worker dies again.
    """
    running_tasks: dict[Future[PackedResult], GradingTask] = {}
    retry_tasks: list[GradingTask] = []

    def collect_results() -> Iterator[tuple[str, PackedResult]]:
        for future in _wait_for_first_completed(pool, running_tasks):
            task = running_tasks.pop(future)
            if isinstance(future.exception(), pool.worker_death_errors):
                retry_tasks.append(task)
            else:
                yield task.key, future.result()

    for task in tasks:
        running_tasks[pool.submit_task(task)] = task
        while (
            len(running_tasks) >= 3 * pool.worker_count
            or sum(running_task.size_bytes for running_task in running_tasks.values()) > _MAX_BYTES_IN_FLIGHT
        ):
            yield from collect_results()
    while running_tasks:
        yield from collect_results()
    for task in retry_tasks:
        (future,) = _wait_for_first_completed(pool, [pool.submit_task(task)])
        yield task.key, None if isinstance(future.exception(), pool.worker_death_errors) else future.result()


def _wait_for_first_completed(pool: WorkerPool, futures: Iterable[Future[PackedResult]]) -> set[Future[PackedResult]]:
    while True:
        if done := wait(futures, timeout=1, return_when=FIRST_COMPLETED).done:
            return done
        pool.check_workers()


class LocalPool:
    """A pool of worker processes, started on demand. Each is a judge with its own fork server."""

    worker_death_errors: tuple[type[BaseException], ...] = (BrokenProcessPool,)

    def __init__(self, config: WorkerConfig, worker_count: int | None, imports: list[str]) -> None:
        # The first cached fit creates this directory.
        self._fit_cache_directory = Path(tempfile.gettempdir(), f"grader-fits-{secrets.token_hex(8)}")
        self.config = replace(config, fit_cache_directory=self._fit_cache_directory)
        self.worker_count = worker_count or count_cpus()
        self.imports = imports
        self._executor = self._create_executor()

    def _create_executor(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self.worker_count, context, worker.initialize_worker, (self._fit_cache_directory,))

    def get_library_versions(self) -> object:
        return get_installed_versions(), editable_installs.get_source_mtimes(self.imports)

    def prepare_variant_set(self) -> SecretVariantSet:
        """Prepare the variant set in one worker, while the other workers preload the grader."""
        future = self._executor.submit(worker.prepare_variant_set, self.config)
        for _ in range(min(self.worker_count, count_cpus()) - 1):
            self._executor.submit(worker.preload_grader, self.config)
        try:
            return future.result()
        except BrokenProcessPool as error:
            raise MachineError("A worker died while it was starting. Run the same command again.") from error

    def check_workers(self) -> None:
        """Do nothing, because the executor detects a dead worker itself."""

    def submit_task(self, task: GradingTask) -> Future[PackedResult]:
        try:
            return self._executor.submit(
                worker.grade_files, self.config, task.variant_set, task.files, task.selected_file
            )
        except BrokenProcessPool:
            self._executor = self._create_executor()
            return self.submit_task(task)

    def close(self) -> None:
        """Kill the workers, even during a task. Each fork server cleans up after its worker."""
        # Not active_children(): a Dask worker can hold the pools of several runs.
        workers = list(self._executor._processes.values())
        child_processes = [
            child for process in workers if process.is_alive() for child in psutil.Process(process.pid).children()
        ]
        for process in workers:
            process.kill()
        self._executor.shutdown(cancel_futures=True)
        _wait_for_exit(child_processes)
        for process in workers:
            remove_temp_directories(process.pid or 0)
        shutil.rmtree(self._fit_cache_directory, ignore_errors=True)


def _wait_for_exit(processes: list[psutil.Process]) -> None:
    def is_running(process: psutil.Process) -> bool:
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    deadline = time.monotonic() + 5
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


_dask_worker_pools: dict[tuple[str, str], LocalPool] = {}  # by run ID and Dask worker address
_dask_worker_lock = threading.Lock()


def _grade_on_dask_worker(config: WorkerConfig, task: GradingTask) -> PackedResult:
    """Grade `task` in a subprocess, one per Dask thread, since the threads share process-wide state."""
    import distributed

    dask_worker = distributed.get_worker()
    key = config.run_id, dask_worker.address
    with _dask_worker_lock:
        if key not in _dask_worker_pools:
            # A nanny makes its worker daemonic, which forbids subprocesses because they could be orphaned.
            # These cannot be: they exit with their parent (`worker.initialize_worker`).
            multiprocessing.current_process().daemon = False
            _dask_worker_pools[key] = LocalPool(config, dask_worker.state.nthreads, imports=[])
        future = _dask_worker_pools[key].submit_task(task)
    return future.result()


def _close_dask_worker_pools(run_id: str) -> None:
    with _dask_worker_lock:
        for key in [key for key in _dask_worker_pools if key[0] == run_id]:
            _dask_worker_pools.pop(key).close()


class DaskPool:
    """A pool on the Dask cluster at `address`. The exercise's grading files are sent with each task."""

    def __init__(
        self, config: WorkerConfig, address: str, exercise: Exercise, private_files: PrivateFiles | None
    ) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError(
                '--scheduler needs Dask. Install it in the grader\'s directory: pip install ".[dask]"'
            ) from error
        public_directory, private_directory = Path("exercises", exercise.id), Path("solutions", exercise.id)
        embedded_files = {public_directory / name: content for name, content in exercise.grading_files.items()}
        if private_files:
            embedded_files |= {
                private_directory / name: content for name, content in private_files.grading_files.items()
            }
        self.config = replace(
            config,
            exercise_directory=public_directory,
            private_directory=private_directory if private_files else None,
            embedded_files=embedded_files,
        )
        self.worker_death_errors: tuple[type[BaseException], ...] = (
            distributed.KilledWorker,
            *LocalPool.worker_death_errors,
        )
        try:
            self._client = distributed.Client(address, timeout=15, set_as_default=False)
            self._client.wait_for_workers(1, timeout=120)
        except (OSError, ValueError) as error:
            raise MachineError(f"No Dask scheduler with workers answers at {address}: {error}") from error
        self.worker_count = sum(self._client.nthreads().values())
        self._executor = self._client.get_executor(pure=False)
        self._address, self._local_config = address, replace(config, confine=False)

    def get_library_versions(self) -> object:
        return sorted({repr(versions) for versions in self._client.run(get_installed_versions).values()})

    def submit_task(self, task: GradingTask) -> Future[PackedResult]:
        future: Future[PackedResult] = self._executor.submit(_grade_on_dask_worker, self.config, task)
        return future

    def prepare_variant_set(self) -> SecretVariantSet:
        """Prepare the variant set locally, so that the solution never leaves this machine.

        Only the author's code runs, so it needs no confinement.
        """
        try:
            return worker.prepare_variant_set(self._local_config)
        finally:
            worker.close_grader(self._local_config.run_id)

    def check_workers(self) -> None:
        """Wait for a worker if none is left. Raise MachineError if none appears in time."""
        try:
            if not self._client.nthreads():
                print(
                    f"No Dask worker is left. Waiting {_WORKER_TIMEOUT_SECONDS} s for one.", file=sys.stderr, flush=True
                )
                self._client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except OSError as error:
            raise MachineError(
                f"No Dask worker answers at {self._address}. Results so far are kept: run the same command to carry on."
            ) from error

    def close(self) -> None:
        with contextlib.suppress(Exception), self._client:  # The cluster may be unreachable.
            self._executor.shutdown(wait=False)
            self._client.run(_close_dask_worker_pools, self.config.run_id, on_error="ignore")
