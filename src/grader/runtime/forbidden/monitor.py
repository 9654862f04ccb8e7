"""Detect the forbidden functions and loops that the student's own code executes, with `sys.monitoring`.

Only the student's code objects get instruction events, so what a library calls internally is never a use. Each event
disables itself until `restart_events`, so a hot loop runs at full speed after its first iteration.
"""

import builtins
import dis
import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from types import BuiltinMethodType, CodeType, FrameType, MethodType
from typing import Any, NamedTuple

from grader.runtime import tracebacks
from grader.runtime.protocol import ForbiddenUse, ForbidRules

_TOOL_ID = 3  # Python reserves 0, 1, 2 and 5
_EVENTS = sys.monitoring.events
_WHILE_PATTERN = re.compile(r"\s*while\b")
_MISSING = object()


class DetectedUse(NamedTuple):
    use: ForbiddenUse
    callers: frozenset[str]  # the student's top-level functions and classes that were on the call stack
    top_level_line: int  # of the outermost frame, within its cell


class _Site(NamedTuple):
    """An instruction that may be a use: part of a loop, or the load of a global name with its attributes."""

    loop_keyword: str = ""
    dotted_name: tuple[str, ...] = ()


class ForbiddenCodeMonitor:
    """Collects the uses of `rules.names` in the submission's cells, and in the modules under `working_directory`."""

    def __init__(self, rules: ForbidRules, working_directory: str) -> None:
        self._names, self._provided_lines = rules.names, set(rules.provided_lines)
        self._module_prefix = os.path.join(working_directory, "")
        self._uses: list[DetectedUse] = []
        # By id(): the code object, which is held so that its id is not reused, and its sites by offset.
        self._sites: dict[int, tuple[CodeType, dict[int, _Site]]] = {}
        if not sys.monitoring.get_tool(_TOOL_ID):
            sys.monitoring.use_tool_id(_TOOL_ID, "grader")
        sys.monitoring.register_callback(_TOOL_ID, _EVENTS.PY_START, self._handle_function_start)
        sys.monitoring.register_callback(_TOOL_ID, _EVENTS.INSTRUCTION, self._handle_instruction)
        sys.monitoring.register_callback(_TOOL_ID, _EVENTS.CALL, self._handle_call)
        sys.monitoring.set_events(_TOOL_ID, _EVENTS.PY_START)

    def take_uses(self) -> list[DetectedUse]:
        """Return the uses since the previous call, and detect each of them afresh if it executes again."""
        uses, self._uses = self._uses, []
        sys.monitoring.restart_events()
        return uses

    def _is_submission_code(self, code: CodeType) -> bool:
        return code.co_filename.startswith(("<cell ", "<timed ", self._module_prefix))  # %time compiles its own code

    def _handle_function_start(self, code: CodeType, _offset: int) -> object:
        if self._is_submission_code(code) and id(code) not in self._sites:
            self._sites[id(code)] = code, dict(_iter_sites(code))
            sys.monitoring.set_local_events(_TOOL_ID, code, _EVENTS.INSTRUCTION | _EVENTS.CALL)
        return sys.monitoring.DISABLE

    def _handle_instruction(self, code: CodeType, offset: int) -> object:
        if id(code) in self._sites and (site := self._sites[id(code)][1].get(offset)):
            frame = sys._getframe(1)
            if site.loop_keyword in self._names:
                self._record_use(site.loop_keyword, frame)
            elif site.dotted_name:  # this finds a function that is passed on uncalled, as in `map(sorted, rows)`
                self._match_object(_resolve_name(site.dotted_name, frame.f_globals), frame)
        return sys.monitoring.DISABLE

    def _handle_call(self, _code: CodeType, _offset: int, function: object, first_argument: object) -> object:
        for value in (function, first_argument):
            self._match_object(value, sys._getframe(1))
        return sys.monitoring.DISABLE

    def _match_object(self, value: object, frame: FrameType) -> None:
        """Record a use if `value` is a forbidden function or class, or a method bound to one."""
        if type(value) is MethodType:
            value = value.__func__
        elif type(value) is BuiltinMethodType:
            value = inspect.getattr_static(type(value.__self__), value.__name__, value)
        for name in self._names if value is not _MISSING else ():
            if value is _resolve_name(tuple(name.split(".")), sys.modules):
                self._record_use(name, frame)

    def _record_use(self, name: str, frame: FrameType) -> None:
        filename, line = frame.f_code.co_filename, frame.f_lineno or 1
        if (get_top_level_name(frame.f_code), linecache.getline(filename, line).strip()) in self._provided_lines:
            return
        use = ForbiddenUse(name, tracebacks.get_current_line())
        frames = [caller for caller in _iter_stack(frame) if self._is_submission_code(caller.f_code)]
        callers = frozenset(get_top_level_name(caller.f_code) for caller in frames)
        self._uses.append(DetectedUse(use, callers, frames[-1].f_lineno or 0))


def _iter_sites(code: CodeType) -> Iterator[tuple[int, _Site]]:
    """Yield each instruction of `code` that may be a use, by offset. A comprehension is a `for` loop."""
    instructions = [instruction for instruction in dis.get_instructions(code) if instruction.opname != "EXTENDED_ARG"]
    previous_line = None
    for index, instruction in enumerate(instructions):
        line = instruction.line_number
        if instruction.opname == "FOR_ITER":
            yield instruction.offset, _Site(loop_keyword="for")
        elif line != previous_line and _WHILE_PATTERN.match(linecache.getline(code.co_filename, line or 0)):
            yield instruction.offset, _Site(loop_keyword="while")
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            following = (instructions[later_index] for later_index in range(index + 1, len(instructions)))
            attributes = takewhile(lambda later: later.opname == "LOAD_ATTR", following)
            yield instruction.offset, _Site(dotted_name=(instruction.argval, *(load.argval for load in attributes)))
        previous_line = line


def _resolve_name(parts: tuple[str, ...], namespace: dict[str, Any]) -> object:
    """Return the object that the dotted name `parts` has in `namespace` or the built-ins, without running any code."""
    root = namespace.get(parts[0], vars(builtins).get(parts[0], _MISSING))
    return reduce(lambda owner, name: inspect.getattr_static(owner, name, _MISSING), parts[1:], root)


def get_top_level_name(code: CodeType) -> str:
    """Return the top-level function or class that contains `code`, or "" if there is none."""
    name = code.co_qualname.partition(".")[0]
    return "" if name.startswith("<") else name


def _iter_stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
