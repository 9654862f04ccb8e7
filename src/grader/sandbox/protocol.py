"""The messages between the judge and the fork server, and the channel that carries all messages."""

import socket
import struct
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from grader.runtime.protocol import Message
from grader.values import wire_format
from grader.values.schema import MAX_BYTES

MAX_REPLY_BYTES = 32 * 2**20  # excluding blobs
MAX_BLOBS = 500_000
DECODED_SIZE_FACTOR = 10  # approximate bytes of Python objects per byte of payload
POLL_SECONDS = 0.05
EXIT_GRACE_SECONDS = 2  # a process closes its connections shortly before it exits
PROGRESS_STRUCT = struct.Struct("=7I")  # an ExecutionProgress, as stored in the child's progress file
_HEADER_STRUCT = struct.Struct("!II")  # the length of the message, and the number of blobs that follow it
_MAX_COALESCED_BYTES = 2**20

ConfinementKind = Literal["landlock", "jail", "user", "none"]


class ExecutionProgress(NamedTuple):
    """The code that a child is executing."""

    attempt: int
    cell: int
    statement: int
    line: int
    step_count: int  # the number of statements started inside functions such as main()
    inner_cell: int  # the cell of the current statement inside such a function, or 0
    inner_line: int


class ServerConfig(Message, frozen=True):
    """The first message to a fork server or a spawned child."""

    temp_directory: str
    imports: list[str]
    watched_functions: list[str]  # library functions and classes, whose results a perturbed run changes
    confine: bool
    uses_training: bool  # patch scikit-learn for the fit cache
    runs_tests: bool = False  # prepare to run tests in the children, which each would otherwise do for itself


class ServerInfo(Struct, frozen=True):
    """The fork server's reply to ServerConfig."""

    confinement: ConfinementKind = "none"
    readable_paths: list[str] = []
    confinement_error: str = ""  # why stronger kinds of confinement are unavailable
    unknown_functions: list[str] = []  # `watched_functions` that could not be instrumented
    imported_modules: list[str] = []  # modules that every child inherits


class ForkChild(Message, frozen=True):
    """Start a child with these limits. The server replies with its pid."""

    scratch_directory: str
    memory_mb: int
    disk_mb: int
    progress_path: str = ""
    is_secondary: bool = False  # it runs beside another child
    is_fit_worker: bool = False  # it computes one fit while the requesting child waits


class ForkSubserver(Message, frozen=True):
    """Fork a subserver that also imports `imports`, leaving the main server unchanged."""

    imports: list[str]
    uses_training: bool


class ReapChild(Message, frozen=True):
    """Terminate the most recently forked child. The server replies with its ExitStatus."""

    is_exiting: bool = False  # the child has disconnected, so it gets EXIT_GRACE_SECONDS to exit by itself


class ExitStatus(Message, frozen=True):
    return_code: int  # as in subprocess: negative for a signal
    was_killed: bool  # by the grader


class ProtocolError(Exception):
    """The peer closed the connection, or sent an invalid message."""


class ConnectionClosedError(ProtocolError):
    """The peer closed the connection."""


def _ignore_poll() -> None:
    pass


class Channel:
    """Sends and receives length-prefixed messages over a socket.

    `on_poll` is called before each socket operation, including after each socket timeout, and may raise to abort.
    """

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.received_bytes = 0  # the approximate memory that all received messages occupy once decoded

    def send(self, message: object, on_poll: Callable[[], None] = _ignore_poll) -> None:
        payload, blobs = wire_format.encode_message(message)
        blob_sizes = struct.pack(f"!{len(blobs)}Q", *map(len, blobs))
        parts = [_HEADER_STRUCT.pack(len(payload), len(blobs)), payload, blob_sizes, *blobs]
        for part in [b"".join(parts)] if sum(map(len, parts)) < _MAX_COALESCED_BYTES else parts:
            remaining = memoryview(part)
            while remaining:
                remaining = remaining[self._transfer_bytes(self.connection.send, remaining, on_poll) :]

    def receive(self, message_type: Any, on_poll: Callable[[], None] = _ignore_poll, is_trusted: bool = True) -> Any:
        """Return the next message as `message_type`, or raise ProtocolError. Limit its size unless `is_trusted`."""
        payload_length, blob_count = _HEADER_STRUCT.unpack(self._read_bytes(_HEADER_STRUCT.size, on_poll))
        if not is_trusted and (payload_length > MAX_REPLY_BYTES or blob_count > MAX_BLOBS):
            raise ProtocolError(f"the message is too long: {payload_length=}, {blob_count=}")
        payload = self._read_bytes(payload_length + 8 * blob_count, on_poll)
        blob_sizes = struct.unpack_from(f"!{blob_count}Q", payload, payload_length)
        if not is_trusted and sum(blob_sizes) > MAX_BYTES:
            raise ProtocolError(f"the message has {sum(blob_sizes)} bytes of blobs, over the limit of {MAX_BYTES}")
        del payload[payload_length:]
        self.received_bytes += DECODED_SIZE_FACTOR * payload_length + sum(blob_sizes)
        try:
            return wire_format.decode_message(payload, self._read_blobs(blob_sizes, on_poll), message_type)
        except ValueError as error:
            raise ProtocolError(str(error)) from error

    def _read_blobs(self, sizes: tuple[int, ...], on_poll: Callable[[], None]) -> list[wire_format.Buffer]:
        if sum(sizes) > _MAX_COALESCED_BYTES:
            return [self._read_bytes(size, on_poll) for size in sizes]
        buffer, offset = self._read_bytes(sum(sizes), on_poll), 0
        blobs: list[wire_format.Buffer] = []
        for size in sizes:
            blobs.append(buffer[offset : offset + size])
            offset += size
        return blobs

    def _read_bytes(self, length: int, on_poll: Callable[[], None]) -> bytearray:
        buffer = bytearray(length)
        with memoryview(buffer) as view:
            offset = 0
            while offset < length:
                offset += self._transfer_bytes(self.connection.recv_into, view[offset:], on_poll)
        return buffer

    def _transfer_bytes(
        self, transfer: Callable[[memoryview], int], buffer: memoryview, on_poll: Callable[[], None]
    ) -> int:
        on_poll()
        try:
            byte_count = transfer(buffer)
        except TimeoutError:
            return 0
        except OSError as error:
            raise ConnectionClosedError(str(error)) from error
        if not byte_count:
            raise ConnectionClosedError("connection closed")
        return byte_count
