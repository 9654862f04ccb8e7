"""Diagnose why and where a child was terminated."""

import signal

from grader.errors import InterruptedRunError
from grader.runtime.protocol import ExecutionError, ExecutionErrorKind, Position, SourceLine
from grader.sandbox.protocol import ExecutionProgress, ExitStatus, ProtocolError
from grader.sandbox.watchdog import LimitError, Watchdog

# A confined child cannot send signals, so these come from another process.
_EXTERNAL_SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT")


def get_fatal_signal(exit_status: ExitStatus) -> signal.Signals | None:
    """Return the signal that ended the child, or None if it exited or the grader killed it."""
    if exit_status.was_killed or -exit_status.return_code not in list(signal.Signals):
        return None
    return signal.Signals(-exit_status.return_code)


def get_error_kind(error: LimitError | ProtocolError) -> ExecutionErrorKind:
    return error.kind if isinstance(error, LimitError) else "crash"


def diagnose_termination(
    kind: ExecutionErrorKind, fatal_signal: signal.Signals | None, progress: ExecutionProgress, watchdog: Watchdog
) -> ExecutionError:
    """Return an error located at the code that the child was running according to `progress`.

    Raise InterruptedRunError if `fatal_signal` came from another process, which is not the submission's fault.
    """
    if fatal_signal and fatal_signal.name in _EXTERNAL_SIGNALS:
        raise InterruptedRunError(
            f"The submission's process was ended from outside, by {fatal_signal.name}. "
            "The machine may be out of memory."
        )
    # If a loop calls main() endlessly, blame the loop rather than the line of main() that happened to be running.
    is_step_slow = watchdog.current_step_seconds > watchdog.current_cell_seconds / 2
    in_function = bool(progress.cell and progress.inner_cell) and (kind == "crash" or is_step_slow)
    if in_function:
        source_line = SourceLine(progress.inner_cell, progress.inner_line)
    else:
        source_line = SourceLine(progress.cell, progress.line)
    message = (signal.strsignal(fatal_signal) or "") if fatal_signal else ""
    position = Position(progress.cell, progress.statement)
    return ExecutionError(kind, position, source_line, message=message, in_function=in_function)
