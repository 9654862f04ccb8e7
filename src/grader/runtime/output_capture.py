"""Capture a program's text, images and tables, keeping only the head and tail of excessive output."""

import contextlib
import io
import sys
from typing import Any

from grader.result import DisplayedTable
from grader.runtime.protocol import MAX_IMAGES, MAX_TABLES, Position, StatementOutput

_HEAD_TAIL_BYTES = 16_000
_MAX_TOTAL_LENGTH = 500_000  # characters per run, after which each statement keeps only a short head and tail
_MAX_IMAGE_BYTES = 1_000_000
_MAX_OUTPUTS = 10_000
_MAX_REQUEST_OUTPUT_LENGTH = 100_000


class BoundedStringIO(io.StringIO):
    """Holds the start of what is printed during a check's request, and discards the rest."""

    def write(self, text: str) -> int:
        if self.tell() < _MAX_REQUEST_OUTPUT_LENGTH:
            super().write(text[:_MAX_REQUEST_OUTPUT_LENGTH])
        return len(text)


class _TruncatingStream(io.RawIOBase):
    def __init__(self) -> None:
        self.head, self.tail, self.overflow_bytes = bytearray(), bytearray(), 0
        self.limit_bytes = _HEAD_TAIL_BYTES

    def writable(self) -> bool:
        return True

    def close(self) -> None:
        """Stay open, because a student's wrapper around sys.stdout.buffer calls this when garbage collected."""

    def write(self, data: Any) -> int:
        remaining_bytes = self.limit_bytes - len(self.head)
        self.head += data[:remaining_bytes]
        if len(data) > remaining_bytes:
            self.overflow_bytes += len(data) - remaining_bytes
            self.tail += data[max(remaining_bytes, len(data) - self.limit_bytes) :]
            del self.tail[: -self.limit_bytes]
        return len(data)

    def drain_text(self) -> str:
        """Return the buffered text, with a marker for any omitted bytes, and clear the buffer."""
        omitted_bytes = self.overflow_bytes - len(self.tail)
        marker = f"\n[... {omitted_bytes:,} bytes left out ...]\n".encode() if omitted_bytes else b""
        content = self.head + marker + self.tail
        self.head, self.tail, self.overflow_bytes = bytearray(), bytearray(), 0
        return content.decode(errors="replace")


class OutputCapture:
    """The output of the current run, grouped by statement and limited by quotas."""

    def __init__(self) -> None:
        self.streams = _TruncatingStream(), _TruncatingStream()
        self.outputs: list[StatementOutput] = []
        self.images: list[bytes] = []
        self.tables: list[DisplayedTable] = []
        self.image_quota = self.table_quota = self.text_quota = 0
        self.captures_rich_output = False
        self.is_under_pytest = False  # until the run ends, `input` and `plt.show` behave as they do outside Jupyter

    def start_run(self, capture_rich_output: bool) -> None:
        """Clear the output and redirect stdout and stderr. Keep images and tables only if `capture_rich_output`."""
        self.outputs, self.images, self.tables = [], [], []
        self.captures_rich_output, self.is_under_pytest = capture_rich_output, False
        self.table_quota = MAX_TABLES if capture_rich_output else 0
        self.image_quota = MAX_IMAGES if capture_rich_output else 0
        self.text_quota = _MAX_TOTAL_LENGTH
        for stream in self.streams:
            stream.drain_text()
            stream.limit_bytes = _HEAD_TAIL_BYTES
        sys.stdout, sys.stderr = (
            io.TextIOWrapper(stream, "utf-8", "replace", newline="\n", write_through=True)  # type: ignore[type-var]
            for stream in self.streams
        )
        sys.__stdout__, sys.__stderr__ = sys.stdout, sys.stderr  # type: ignore[misc, assignment]
        self.installed_stdout = sys.stdout

    def can_add_image(self) -> bool:
        """Return whether the image quota allows another image. If it is exhausted, report that on stderr."""
        if self.captures_rich_output and not self.image_quota:
            self.report_omitted_figure(f"only the first {MAX_IMAGES} are")
        return bool(self.image_quota)

    def add_image(self, image: bytes) -> None:
        if len(image) > _MAX_IMAGE_BYTES:
            self.report_omitted_figure(f"it is over {_MAX_IMAGE_BYTES // 10**6} MB")
        else:
            self.image_quota -= 1
            self.images.append(image)

    def report_omitted_figure(self, reason: str) -> None:
        self.streams[1].write(f"A figure is not shown here: {reason}.\n".encode(errors="replace"))

    def collect_output(self, position: Position, line: int = 1) -> None:
        """Attribute all output since the previous call to the statement at `position`."""
        if sys.stdout is not self.installed_stdout:
            with contextlib.suppress(Exception):
                sys.stdout.flush()
        stdout, stderr = self.streams
        if stdout.head or stderr.head or self.images:
            output = StatementOutput(position, stdout.drain_text(), stderr.drain_text(), self.images, line, self.tables)
            self.images, self.tables = [], []
            if len(self.outputs) < _MAX_OUTPUTS:
                self.outputs.append(output)
            self.text_quota -= len(output.stdout) + len(output.stderr)
            stdout.limit_bytes = stderr.limit_bytes = _HEAD_TAIL_BYTES if self.text_quota > 0 else 200


capture = OutputCapture()  # one per process, like sys.stdout
