"""Configure the `grader` logger: progress on stderr with --verbose, and tracebacks in a results directory."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from grader.errors import LibraryMismatchError, UsageError
from grader.file_io import iter_numbered_paths
from grader.report.text import sanitize_log_line

LOG_FILE_NAME = "grader.log"
_logger = logging.getLogger("grader")


class _EscapingFormatter(logging.Formatter):
    """Escape control characters and indent continuation lines, so that a student's text cannot forge a record."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return "\n  | ".join(sanitize_log_line(line) for line in super().format(record).split("\n"))


class _ErrorFileHandler(logging.FileHandler):
    """Create the file at the first error record. A failure to write the log must not mask the logged error."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, encoding="utf-8", errors="replace", delay=True)
        self.setLevel(logging.ERROR)
        self.setFormatter(_EscapingFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            super().emit(record)
        except OSError:  # Opening the file failed. The base class handles write errors itself.
            self.handleError(record)

    def handleError(self, record: logging.LogRecord) -> None:
        _logger.warning("Could not write %s: %s", self.baseFilename, sys.exception())

    def close(self) -> None:
        with suppress(OSError):  # a full disk fails the final flush too
            super().close()


def configure_console_logging(is_verbose: bool) -> None:
    """Write every record to stderr if `is_verbose`, and otherwise none."""
    handler = logging.StreamHandler(sys.stderr) if is_verbose else logging.NullHandler()
    handler.setFormatter(_EscapingFormatter())
    _logger.addHandler(handler)
    _logger.setLevel(logging.DEBUG if is_verbose else logging.ERROR)
    _logger.propagate = False


@contextmanager
def log_errors_to(directory: Path) -> Iterator[None]:
    """Append each error record to grader.log in `directory`, and any exception but a UsageError that ends the block."""
    # In CI, a student's repository could hold a symbolic link named grader.log.
    log_path = next(path for path in iter_numbered_paths(directory / LOG_FILE_NAME) if not path.is_symlink())
    handler = _ErrorFileHandler(log_path)
    _logger.addHandler(handler)
    try:
        yield
    except (UsageError, LibraryMismatchError):  # After LibraryMismatchError, the caller rebuilds and continues.
        raise
    except Exception:
        _logger.exception("The command failed: directory=%s", directory)
        raise
    finally:
        _logger.removeHandler(handler)
        handler.close()
