"""Keep one event loop for a whole run, as a kernel does, so that one cell can await a task started in another."""

import asyncio
import inspect
import re
from functools import lru_cache
from types import CodeType
from typing import Any

_TASK_CALL_PATTERN = re.compile(r"\b(create_task|ensure_future|get_running_loop|gather)\(")
_LOOP_START_PATTERN = re.compile(r"\b(asyncio\.run|run_until_complete|run_forever)\(")
_loops: list[asyncio.AbstractEventLoop] = []  # at most one


def evaluate_code(code: CodeType, namespace: dict[str, Any], statement_source: str, program_source: str) -> object:
    """Evaluate `code` in `namespace`, inside the event loop if it needs one, and return its value.

    A kernel's loop is always running, and a script has none until it starts one. Code written for either works here.
    """
    if _needs_default_loop(program_source):
        asyncio.set_event_loop(_get_loop())
    is_coroutine = bool(code.co_flags & inspect.CO_COROUTINE)
    if not is_coroutine and not _needs_running_loop(statement_source, program_source):
        return eval(code, namespace)

    async def run_statement() -> object:
        value = eval(code, namespace)
        return await value if is_coroutine else value

    return _get_loop().run_until_complete(run_statement())


def _get_loop() -> asyncio.AbstractEventLoop:
    if not _loops or _loops[0].is_closed():
        _loops[:] = [asyncio.new_event_loop()]
    return _loops[0]


@lru_cache(maxsize=1)
def _needs_default_loop(program_source: str) -> bool:
    """Return whether the program gets the event loop without setting one. Python creates none implicitly."""
    return "get_event_loop" in program_source and "set_event_loop" not in program_source


def cancel_tasks() -> None:
    """Cancel the tasks that the previous run left pending."""
    for loop in _loops:
        for task in asyncio.all_tasks(loop):
            task.cancel()


def _needs_running_loop(statement_source: str, program_source: str) -> bool:
    if not _uses_tasks(program_source) or _LOOP_START_PATTERN.search(statement_source):
        return False
    return bool(_TASK_CALL_PATTERN.search(statement_source)) or not _LOOP_START_PATTERN.search(program_source)


@lru_cache(maxsize=1)
def _uses_tasks(program_source: str) -> bool:
    return "asyncio" in program_source and bool(_TASK_CALL_PATTERN.search(program_source))
