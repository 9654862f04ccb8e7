"""Start child processes: from a fork server on Linux, and as new interpreters elsewhere."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

import platformdirs

from grader.errors import MachineError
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

_INHERITED_ENVIRONMENT_VARIABLES = "SYSTEMROOT WINDIR APPDATA PYTHONPATH PYTHONHOME LD_LIBRARY_PATH OPENBLAS_CORETYPE"


class ServerRequirements(NamedTuple):
    """What a child needs beyond the main fork server. Each distinct value gets its own subserver."""

    imports: tuple[str, ...] = ()
    uses_training: bool = False
    is_secondary: bool = False


class LaunchedProcess(NamedTuple):
    """A child process that has just been started."""

    pid: int
    channel: Channel
    reap: Callable[[bool], ExitStatus]  # takes `is_exiting`, kills the process if necessary, and waits for it


class Launcher(Protocol):
    """The platform-specific part of a `Sandbox`. Its methods raise OSError or ProtocolError if a process fails."""

    def get_server_info(self) -> ServerInfo: ...
    def launch_child(self, fork_request: ForkChild, requirements: ServerRequirements) -> LaunchedProcess: ...
    def spawn_spare_child(self) -> None: ...
    def recover(self, force: bool) -> None: ...
    def close(self) -> None: ...


class ForkLauncher(Launcher):
    """Forks each child from a server that has already imported the libraries."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._subserver_channels: dict[ServerRequirements, Channel] = {}
        self._server_info: ServerInfo | None = None  # None until the server has finished its imports
        self._has_failed = False  # communication with the server or a subserver has failed
        self._start_server()

    def _start_server(self) -> None:
        judge_socket, server_socket = socket.socketpair()
        with server_socket:
            server_fd = server_socket.fileno()
            self.process = _start_interpreter(self._config.temp_directory, ["fork", str(server_fd)], {}, (server_fd,))
        self._control_channel = Channel(judge_socket)
        self._control_channel.send(self._config)

    def get_server_info(self) -> ServerInfo:
        with self._record_failure():
            server_info: ServerInfo = self._server_info or self._control_channel.receive(ServerInfo)
        self._server_info = server_info
        return server_info

    def launch_child(self, fork_request: ForkChild, requirements: ServerRequirements) -> LaunchedProcess:
        self.get_server_info()  # the server sends it before any reply
        with self._record_failure():
            server_channel = self._ensure_server(requirements)
            child_channel = _request_fork(server_channel, fork_request)
            pid = server_channel.receive(int)
        return LaunchedProcess(pid, child_channel, partial(self._reap_child, server_channel))

    def _ensure_server(self, requirements: ServerRequirements) -> Channel:
        """Return the channel to the server that meets `requirements`, forking a subserver on first use."""
        if requirements == ServerRequirements():
            return self._control_channel
        if requirements not in self._subserver_channels:
            request = ForkSubserver(list(requirements.imports), requirements.uses_training)
            self._subserver_channels[requirements] = _request_fork(self._control_channel, request)
        return self._subserver_channels[requirements]

    def _reap_child(self, server_channel: Channel, is_exiting: bool) -> ExitStatus:
        with self._record_failure():
            server_channel.send(ReapChild(is_exiting))
            exit_status: ExitStatus = server_channel.receive(ExitStatus)
        return exit_status

    def spawn_spare_child(self) -> None:
        """Do nothing, since forking is fast."""

    def recover(self, force: bool) -> None:
        if not force and not self._has_failed and self.process.poll() is None:
            return
        self._kill_server()
        self._start_server()
        if self._server_info:
            # The caller has validated only the first server's confinement.
            expected, actual = self._server_info.confinement, self._control_channel.receive(ServerInfo).confinement
            if actual != expected:
                self._kill_server()
                raise MachineError(f"The restarted fork server has confinement {actual!r} instead of {expected!r}.")
        self._has_failed = False

    def _kill_server(self) -> None:
        """Kill the server before disconnecting, so that it cannot remove `temp_directory`.

        Its subservers and children receive SIGKILL as their parent-death signal.
        """
        self._has_failed = True
        self.process.kill()
        self.process.wait()
        self._close_channels()

    @contextmanager
    def _record_failure(self) -> Iterator[None]:
        try:
            yield
        except (ProtocolError, OSError):
            self._has_failed = True
            raise

    def close(self) -> None:
        self._close_channels()
        try:
            self.process.wait(EXIT_GRACE_SECONDS if self._server_info else 0)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _close_channels(self) -> None:
        """Disconnect from all servers. If the main server is running, it removes `temp_directory` and exits."""
        while self._subserver_channels:
            self._subserver_channels.popitem()[1].connection.close()
        self._control_channel.connection.close()


def _request_fork(server_channel: Channel, request: ForkChild | ForkSubserver) -> Channel:
    """Send `request` to a server, and return a channel to the process that it forks."""
    judge_socket, child_socket = socket.socketpair()
    with child_socket:
        # A large buffer lets a snapshot be sent in one call.
        judge_socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**20)
        server_channel.send(request)
        socket.send_fds(server_channel.connection, [b"."], [child_socket.fileno()])
    return Channel(judge_socket)


class SpawnLauncher(Launcher):
    """Starts a new, unconfined interpreter for each child."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self.spare_child: tuple[subprocess.Popen[bytes], Channel] | None = self._spawn_child()

    def _spawn_child(self) -> tuple[subprocess.Popen[bytes], Channel]:
        """Start an interpreter that connects back over loopback TCP, since Windows cannot pass it a socket.

        The child authenticates with a random token, because any local process can connect to the port.
        """
        token = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
            extra_environment = {"GRADER_SPAWN_TOKEN": token, "GRADER_JUDGE_PID": str(os.getpid())}
            process = _start_interpreter(self._config.temp_directory, ["spawn", str(port)], extra_environment, ())
            listener.settimeout(120)
            connection = listener.accept()[0]
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if connection.recv(len(token)) != token.encode():
            process.kill()
            raise OSError(f"a process other than the child connected to port {port}")
        channel = Channel(connection)
        channel.send(self._config)
        return process, channel

    def get_server_info(self) -> ServerInfo:
        return ServerInfo(confinement_error="submissions are confined only when forked, on Linux")

    def launch_child(self, fork_request: ForkChild, requirements: ServerRequirements) -> LaunchedProcess:
        process, channel = self.spare_child or self._spawn_child()
        self.spare_child = None
        channel.send(fork_request)
        return LaunchedProcess(process.pid, channel, partial(_reap_process, process))

    def spawn_spare_child(self) -> None:
        self.spare_child = self.spare_child or self._spawn_child()

    def recover(self, force: bool) -> None:
        """Do nothing, since children share no server."""

    def close(self) -> None:
        if self.spare_child:
            process, channel = self.spare_child
            _reap_process(process, is_exiting=False)
            channel.connection.close()


def _reap_process(process: subprocess.Popen[bytes], is_exiting: bool) -> ExitStatus:
    try:
        return ExitStatus(process.wait(EXIT_GRACE_SECONDS if is_exiting else 0), was_killed=False)
    except subprocess.TimeoutExpired:
        process.kill()
        return ExitStatus(process.wait(), was_killed=True)


def _start_interpreter(
    temp_directory: str, arguments: list[str], extra_environment: dict[str, str], pass_fds: tuple[int, ...]
) -> subprocess.Popen[bytes]:
    """Start the `fork_server` module with `arguments`, in a minimal environment, logging to `temp_directory`/log."""
    import site

    environment = {
        name: os.environ[name] for name in _INHERITED_ENVIRONMENT_VARIABLES.split() if name in os.environ
    } | extra_environment
    environment |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONUTF8"), "1")
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "IPYTHONDIR"), temp_directory)
    environment |= {
        "PATH": os.environ.get("PATH", "") if os.name == "nt" else os.defpath,
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": site.getuserbase(),
        "JOBLIB_MULTIPROCESSING": "0",
        "MPLBACKEND": "module://grader.runtime.emulation.matplotlib_backend",
        "MPLCONFIGDIR": str(platformdirs.user_cache_path("grader") / "matplotlib"),  # the font cache is slow to build
    }
    executable = sys.executable
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # A venv's python.exe only launches the interpreter, whose pid the watchdog needs. Bypass it as
        # multiprocessing does.
        executable, environment["__PYVENV_LAUNCHER__"] = sys._base_executable, sys.executable
    log_path = os.path.join(temp_directory, "log")
    with open(log_path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log_file:
        return subprocess.Popen(
            [executable, "-P", "-m", "grader.sandbox.fork_server", *arguments],
            env=environment,
            cwd=temp_directory,
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            pass_fds=pass_fds,
            start_new_session=True,
        )
