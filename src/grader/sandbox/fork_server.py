"""The entry point of the fork server, and of a spawned child.

The fork server is a new interpreter with the libraries imported. Children inherit its memory, so it never receives a
submission or a secret.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import threading
import time
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from grader.runtime import (
    dataset_shuffling,
    library_perturbation,
    process_settings,
    rng_seeding,
)
from grader.runtime.emulation import ipython_shell, module_stubs, path_redirection, subprocess_stubs
from grader.runtime.testing import library_guard
from grader.sandbox import child_main, disk_usage
from grader.sandbox.confinement import editable_installs
from grader.sandbox.protocol import (
    EXIT_GRACE_SECONDS,
    Channel,
    ExitStatus,
    ForkChild,
    ForkSubserver,
    ProtocolError,
    ReapChild,
    ServerConfig,
    ServerInfo,
)

if TYPE_CHECKING:  # the module can be imported only on Linux
    from grader.sandbox.confinement.setup import ConfinementConfig


def run_fork_server(control_channel: Channel) -> NoReturn:
    """Fork children on request until the judge disconnects, then remove the temporary directory and exit."""
    from grader.sandbox.confinement import setup

    temp_directory, subserver_pids = os.getcwd(), list[int]()
    with contextlib.suppress(ProtocolError, ValueError):  # the judge has finished, or was killed
        config: ServerConfig = control_channel.receive(ServerConfig)
        editable_modules = editable_installs.find_editable_modules(config.imports)
        sys.meta_path.insert(0, editable_installs.EditableModuleFinder(editable_modules))
        confinement, confinement_error = setup.ConfinementConfig("none"), ""
        if config.confine:
            confinement, confinement_error = setup.select_confinement(
                temp_directory, editable_installs.get_module_paths(editable_modules)
            )
        unknown_functions = _initialize_runtime(config)
        readable_paths = list(confinement.readable_paths)
        control_channel.send(
            ServerInfo(confinement.kind, readable_paths, confinement_error, unknown_functions, list(sys.modules))
        )
        _serve_control_requests(control_channel, confinement, subserver_pids)
    # The subservers have been disconnected too. Each terminates its child before it exits.
    for subserver_pid in subserver_pids:
        os.waitpid(subserver_pid, 0)
    disk_usage.remove_directory(temp_directory)
    os._exit(0)


def _serve_control_requests(
    control_channel: Channel, confinement: "ConfinementConfig", subserver_pids: list[int]
) -> NoReturn:
    while True:
        request: ForkChild | ForkSubserver = control_channel.receive(ForkChild | ForkSubserver)
        if isinstance(request, ForkSubserver):
            subserver_pids.append(_fork_subserver(control_channel, confinement, request))
        else:
            with _receive_connection(control_channel) as connection:
                _supervise_child(control_channel, Channel(connection), confinement, request)


def _receive_connection(control_channel: Channel) -> socket.socket:
    (descriptor,) = socket.recv_fds(control_channel.connection, 1, 1)[1]
    return socket.socket(fileno=descriptor)


def _fork_subserver(control_channel: Channel, confinement: "ConfinementConfig", request: ForkSubserver) -> int:
    """Fork a subserver for the next connection received on `control_channel`, and return its pid."""
    from grader.sandbox.confinement import setup

    parent_pid = os.getpid()
    with _receive_connection(control_channel) as connection:
        if subserver_pid := os.fork():
            return subserver_pid
        try:
            control_channel.connection.close()
            setup.set_parent_death_signal(parent_pid)
            _import_modules(request.imports)
            if request.uses_training:
                _patch_sklearn()
            _serve_control_requests(Channel(connection), confinement, [])
        finally:
            os._exit(0)


def _supervise_child(
    control_channel: Channel, channel: Channel, confinement: "ConfinementConfig", request: ForkChild
) -> None:
    """Fork a child that serves `channel`, and send its pid. On ReapChild, terminate it and send its exit status."""
    from grader.sandbox.confinement import setup

    is_concurrent = request.is_secondary or request.is_fit_worker
    user = confinement.user
    with user.lock_shared_directories() if user and not is_concurrent else contextlib.nullcontext():
        child_pid = os.fork()
        if not child_pid:
            try:
                control_channel.connection.close()
                os.setsid()
                child_main.serve_requests(channel, request, partial(setup.apply_confinement, confinement))
            finally:
                os._exit(1)
        channel.connection.close()
        reap_request = ReapChild()
        try:
            control_channel.send(child_pid)
            # A nested ForkChild requests a fit worker for this child.
            while isinstance(message := control_channel.receive(ReapChild | ForkChild), ForkChild):
                with _receive_connection(control_channel) as connection:
                    _supervise_child(control_channel, Channel(connection), confinement, message)
            reap_request = message
        finally:
            exit_status = _terminate_child(child_pid, reap_request.is_exiting)
    control_channel.send(exit_status)


def run_spawned_child(port: int) -> NoReturn:
    """Connect to the judge on `port` and serve as an unconfined child, on platforms without a safe fork."""
    connection = socket.create_connection(("127.0.0.1", port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    channel = Channel(connection)
    try:
        connection.sendall(os.environ.pop("GRADER_SPAWN_TOKEN").encode())
        _initialize_runtime(channel.receive(ServerConfig))
        judge_pid = int(os.environ.pop("GRADER_JUDGE_PID"))
        threading.Thread(target=_exit_with_judge, args=(judge_pid,), daemon=True).start()
        child_main.serve_requests(channel, channel.receive(ForkChild), lambda fork_request: False)
    finally:
        os._exit(1)


def _exit_with_judge(judge_pid: int) -> NoReturn:
    import psutil

    while psutil.pid_exists(judge_pid):
        time.sleep(0.5)
    os._exit(1)


def _initialize_runtime(config: ServerConfig) -> list[str]:
    """Import and patch the libraries. Return the `watched_functions` that could not be instrumented."""
    _import_modules(["numpy.random", *config.imports, *(name.rpartition(".")[0] for name in config.watched_functions)])
    _import_modules(["sklearn.datasets"] if "sklearn" in sys.modules else [])
    dataset_shuffling.patch_dataset_loaders()
    rng_seeding.patch_default_rng()
    unknown_functions = library_perturbation.instrument_library(config.watched_functions)
    ipython_shell.install_shell()
    path_redirection.patch_file_functions()
    module_stubs.install_stubs()
    subprocess_stubs.patch_process_pools()
    child_main.warm_caches()
    if "pytest" in config.imports:
        from grader.runtime.testing.suite_runner import warm_up_pytest

        warm_up_pytest()
    if config.uses_training:
        _patch_sklearn()
    if config.runs_tests:
        _import_modules(["grader.runtime.testing.cell_runner"])
        library_guard.start_guarding()
    gc.freeze()  # otherwise each child's garbage collector would touch, and so copy, every inherited page
    process_settings.save_settings()
    return unknown_functions


def _patch_sklearn() -> None:
    from grader.runtime.training.sklearn_patches import install_fit_cache

    install_fit_cache()
    gc.freeze()
    process_settings.save_settings()


def _import_modules(modules: list[str]) -> None:
    for module in modules:
        if module not in sys.modules:
            with contextlib.suppress(Exception):  # the child reports the same failure at its own import
                importlib.import_module(module)
            gc.freeze()
            process_settings.save_settings()


def _terminate_child(child_pid: int, is_exiting: bool) -> ExitStatus:
    """Kill and reap the child. If `is_exiting`, first give it EXIT_GRACE_SECONDS to exit by itself."""
    deadline = time.monotonic() + (EXIT_GRACE_SECONDS if is_exiting else 0)
    while True:
        exited_pid, wait_status = os.waitpid(child_pid, os.WNOHANG)
        if exited_pid:
            return ExitStatus(os.waitstatus_to_exitcode(wait_status), was_killed=False)
        if time.monotonic() >= deadline:
            break
        time.sleep(0.002)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(child_pid, signal.SIGKILL)
    return ExitStatus(os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1]), was_killed=True)


if __name__ == "__main__":
    gc.disable()
    if sys.argv[1] == "fork":
        run_fork_server(Channel(socket.socket(fileno=int(sys.argv[2]))))
    run_spawned_child(int(sys.argv[2]))
