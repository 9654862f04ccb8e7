"""The child's main loop: apply confinement, load a submission, and handle the judge's requests."""

import gc
import mmap
import os
import signal
import socket
import sys
from collections.abc import Callable

from grader.exercise.dataset import Dataset
from grader.runtime import cell_parser
from grader.runtime.emulation import subprocess_stubs
from grader.runtime.protocol import (
    CallbackRequest,
    FitRequest,
    FitResult,
    LoadSubmission,
    Position,
    RpcRequest,
    RpcResponse,
    StartRun,
)
from grader.runtime.request_handler import RequestHandler
from grader.runtime.request_types import Request
from grader.runtime.testing import library_guard
from grader.sandbox.protocol import PROGRESS_STRUCT, Channel, ForkChild
from grader.submission.parser import Submission
from grader.submission.script_splitter import Cell
from grader.values import wire_format


class _SharedProgress:
    """Reports progress through a memory-mapped file, which the judge can read even after the child has died."""

    def __init__(self, path: str, connection: socket.socket) -> None:
        with open(path, "r+b", buffering=0) as file:
            self._mmap = mmap.mmap(file.fileno(), PROGRESS_STRUCT.size)
        self._connection, self._step_count = connection, 0

    def report_position(self, attempt: int, position: Position, line: int) -> None:
        try:
            self._connection.get_inheritable()
        except OSError:  # the previous statement closed the socket, so exit while the file still points at it
            os._exit(1)
        PROGRESS_STRUCT.pack_into(self._mmap, 0, attempt, *position, line, 0, 0, 0)

    def report_inner_line(self, cell: int, line: int) -> None:
        self._step_count = (self._step_count + 1) % 2**32
        top_level_progress = PROGRESS_STRUCT.unpack_from(self._mmap)[:4]
        PROGRESS_STRUCT.pack_into(self._mmap, 0, *top_level_progress, self._step_count, cell, line)


def serve_requests(channel: Channel, fork_request: ForkChild, apply_confinement: Callable[[ForkChild], bool]) -> None:
    """Confine this process, then handle requests from `channel` until the judge disconnects.

    `apply_confinement` returns whether the process is confined. The first message sent is the setup error, or "".
    """
    try:
        progress = _SharedProgress(fork_request.progress_path, channel.connection)
        devnull_fd = os.open(os.devnull, os.O_WRONLY)
        os.dup2(devnull_fd, 1)
        os.dup2(devnull_fd, 2)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # KeyboardInterrupt would look like the student's error
        is_confined = apply_confinement(fork_request)
    except Exception as error:
        channel.send(repr(error))
        return

    def invoke_callback(request: CallbackRequest) -> RpcResponse:
        channel.send(request)
        # Before it returns, the check's function may send requests of its own through a handle.
        while isinstance(message := channel.receive(RpcResponse | RpcRequest), RpcRequest):
            channel.send(request_handler.handle_request(message))
        reply: RpcResponse = message
        return reply

    channel.send("")
    subprocess_stubs.patch_forbidden_calls(is_confined)
    library_guard.accept_patches(subprocess_stubs.STUBBED_MODULES)
    if fork_request.is_fit_worker:
        _serve_fit_request(channel)
        return
    load_request: LoadSubmission = channel.receive(LoadSubmission)
    if load_request.patch_sklearn:
        _patch_sklearn(channel, load_request.use_fit_cache)
    request_handler = RequestHandler(load_request, fork_request.scratch_directory, progress, invoke_callback)
    channel.send("")  # after this acknowledgement, the judge attributes any failure to the submission
    gc.enable()
    while True:
        channel.send(request_handler.handle_request(channel.receive(Request)))


def _serve_fit_request(channel: Channel) -> None:
    from grader.runtime.training.fit_worker import run_fit

    gc.enable()
    channel.send(run_fit(channel.receive(FitRequest)))


def _patch_sklearn(channel: Channel, use_fit_cache: bool) -> None:
    from grader.runtime.training import fit_cache_client, sklearn_patches

    def request_fit(fit_request: FitRequest) -> FitResult:
        channel.send(fit_request)
        fit_result: FitResult = channel.receive(FitResult)
        return fit_result

    sklearn_patches.install_fit_cache()  # a forked child has already inherited the patches
    if use_fit_cache:
        fit_cache_client.client_state.request_fit = request_fit


def warm_caches() -> None:
    """Run slow first calls in the fork server, so that no child pays for them."""
    for message, message_type in (
        (LoadSubmission(Submission("", "cells", [Cell("")]), []), LoadSubmission),
        (StartRun(Dataset()), Request),
    ):
        wire_format.decode_message(*wire_format.encode_message(message), message_type)
    cell_parser.parse_cell(0, "%time 1", True)
    if sklearn_utils := sys.modules.get("sklearn.utils"):
        sklearn_utils.check_array([[0.0]])  # its first call searches every installed package for data frame plugins
    if threadpoolctl := sys.modules.get("threadpoolctl"):
        threadpoolctl.threadpool_info()  # caches the real path of every loaded shared library
