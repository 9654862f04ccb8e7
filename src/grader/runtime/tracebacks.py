"""Describe an exception that a student's code raised."""

import difflib
import errno
import opcode
import os
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

from grader.result import replace_surrogates
from grader.runtime.protocol import SourceLine
from grader.submission.parser import Submission
from grader.values.schema import TracebackFrame

_MAX_FRAMES = 20
_MAX_CHAIN_LENGTH = 20  # A chain of exceptions can be cyclic.
_RAISE_OPCODE = bytes([opcode.opmap["RAISE_VARARGS"]])
_FULL_DISK_ERRNOS = (errno.ENOSPC, errno.EDQUOT, None)  # NumPy reports a short write with no errno.
_module_numbers: dict[str, int] = {}  # the `SourceLine.cell` of each of the student's modules, by absolute path


def register_modules(submission: Submission, working_directory: str) -> None:
    """Treat the frames of `submission.modules`, which are under `working_directory`, as the student's from now on."""
    _module_numbers.clear()
    for number, module in enumerate(submission.modules, len(submission.cells) + 1):
        for directory in (working_directory, os.path.realpath(working_directory)):
            _module_numbers[os.path.abspath(os.path.join(directory, module.path))] = number


def is_disk_full_error(error: BaseException) -> bool:
    """Return whether `error`, or an exception that it replaced, may be a write that failed on a full disk."""
    current: BaseException | None = error
    for _ in range(_MAX_CHAIN_LENGTH):
        if current is None:
            break
        if type(current) is OSError and current.errno in _FULL_DISK_ERRNOS and _is_from_native_code(current):
            return True
        current = current.__cause__ or current.__context__
    return False


def _is_from_native_code(error: BaseException) -> bool:
    """Return whether `error` first came from a native call, as a failed write does, and not a `raise` statement."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is not None and not entry.tb_frame.f_code.co_code.startswith(_RAISE_OPCODE, entry.tb_lasti)


def extract_student_frames(error: BaseException) -> list[TracebackFrame]:
    """Return the innermost `_MAX_FRAMES` frames of `error`'s traceback that are in the student's cells or modules.

    A module with a syntax error never runs, so it gets a last frame at the line that Python could not read.
    """
    frames = _filter_student_frames(traceback.walk_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and type(error.filename) is str and type(error.lineno) is int:
        frames += _make_syntax_error_frames(error.filename, error.lineno)
    return frames[-_MAX_FRAMES:]


def _make_syntax_error_frames(filename: str, line_number: int) -> list[TracebackFrame]:
    module_number = _get_module_number(filename)
    return [TracebackFrame("<module>", module_number, min(max(line_number, 1), 2**31))] if module_number else []


def get_current_line() -> SourceLine | None:
    """Return the innermost line of the student's cells or modules on the call stack, or None if there is none."""
    frames = _filter_student_frames(traceback.walk_stack(None))
    return SourceLine(frames[0].cell, frames[0].line) if frames else None


def _filter_student_frames(stack: Iterable[tuple[FrameType, int]]) -> list[TracebackFrame]:
    frames = []
    for frame, line_number in stack:
        filename = frame.f_code.co_filename
        is_cell = filename.startswith("<cell ") and filename[6:-1].isdigit()
        if cell_number := int(filename[6:-1]) if is_cell else _get_module_number(filename):
            function_name = replace_surrogates(frame.f_code.co_name[:100])
            frames.append(TracebackFrame(function_name, cell_number, line_number or 1))
    return frames


def _get_module_number(filename: str) -> int | None:
    return _module_numbers.get(os.path.normpath(filename))


def format_name_suggestion(undefined_name: str | None, namespace: dict[str, Any]) -> str:
    """Return a "Did you mean" suffix with the name in `namespace` closest to `undefined_name`, or an empty string."""
    if not undefined_name:
        return ""
    names_by_lowercase = {name.lower(): name for name in list(namespace)[-500:] if type(name) is str and len(name) < 60}
    matches = difflib.get_close_matches(undefined_name.lower(), names_by_lowercase, n=1, cutoff=0.8)
    return replace_surrogates(f". Did you mean {names_by_lowercase[matches[0]]}?") if matches else ""


def get_exception_name(error: BaseException) -> str:
    return replace_surrogates(type(error).__name__[:100])


def get_exception_message(error: BaseException) -> str:
    """Return the truncated message of `error`, or an empty string if its `__str__` raises."""
    try:
        return replace_surrogates((error.msg if isinstance(error, SyntaxError) else str(error))[:400])
    except BaseException:
        return ""
