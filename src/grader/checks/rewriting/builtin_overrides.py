"""Adapt built-ins and library calls to proxies, and block a check's unsafe unpickling and file access.

`transformer` generates calls to the public functions here by name.
"""

import inspect
import os
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

from grader.checks.fixtures.context import get_current_case
from grader.checks.fixtures.reference import Expected
from grader.checks.proxy.failures import CustomFailure, make_exercise_error
from grader.checks.proxy.handle import Handle, get_handle_state, get_qualified_name
from grader.result import FindingId
from grader.values.type_checks import Proxy, is_library_instance

_NUMPY_TYPE_NAMES = {int: "integer", float: "floating", bool: "bool_"}
_LIBRARY_NAMES = ("numpy", "pandas", "scipy", "sklearn", "torch", "_pytest", "math", "copy")


def resolve_callee(function: Any) -> Any:
    """Return the function to call in place of `function`.

    A library function receives unwrapped reference values. A pyplot function runs in the child, which has the figures.
    """
    case = get_current_case()
    if not case or isinstance(function, Proxy):
        return function
    module_name = getattr(function, "__module__", None) or type(getattr(function, "__self__", None)).__module__
    if module_name == "matplotlib.pyplot":
        return lambda *arguments, **keywords: case.student_client.call_remote_function(function, arguments, keywords)
    if function is inspect.isclass:
        return lambda value: isinstance_(value, type)
    if module_name.partition(".")[0] in _LIBRARY_NAMES:
        return lambda *arguments, **keywords: function(*_unwrap_expected(arguments), **_unwrap_expected(keywords))
    return function


def _unwrap_expected(value: Any, depth: int = 0) -> Any:
    """Replace each `Expected` in `value` with its value. Return `value` itself, not a copy, if it contains none."""
    if isinstance(value, Expected):
        return value.value
    if type(value) not in (list, tuple, dict) or depth > 3:
        return value
    items = list(value.values() if isinstance(value, dict) else value)
    unwrapped_items = [_unwrap_expected(item, depth + 1) for item in items]
    if all(new is old for new, old in zip(unwrapped_items, items, strict=True)):
        return value
    return dict(zip(value, unwrapped_items, strict=True)) if isinstance(value, dict) else type(value)(unwrapped_items)


def isinstance_(value: Any, classes: Any) -> bool:
    """Evaluate `isinstance` on proxies. NumPy scalars count as Python numbers, since students rarely know which."""
    value = value.value if isinstance(value, Expected) else value
    if isinstance(value, Handle):
        return _is_subclass_by_name(get_handle_state(value).remote.mro_names, classes)
    return any(_is_local_instance(value, cls) for cls in _flatten_classes(classes))


def _is_local_instance(value: object, cls: Any) -> bool:
    if isinstance(cls, Handle):
        return get_handle_state(cls).remote.name in map(get_qualified_name, type(value).__mro__)
    if isinstance(value, cls):
        return True
    return cls in _NUMPY_TYPE_NAMES and is_library_instance(value, "numpy", _NUMPY_TYPE_NAMES[cls])


def issubclass_(subclass: Any, classes: Any) -> bool:
    if isinstance(subclass, Handle):
        return _is_subclass_by_name(get_handle_state(subclass).remote.class_mro_names, classes)
    if any(isinstance(cls, Handle) for cls in _flatten_classes(classes)):
        return _is_subclass_by_name([get_qualified_name(cls) for cls in subclass.__mro__], classes)
    return issubclass(subclass, classes)


def type_(value: Any, *other_arguments: Any) -> Any:
    value = value.value if isinstance(value, Expected) else value
    if isinstance(value, Handle):
        return get_handle_state(value).client.perform_action(value, "type")
    return type(value, *other_arguments)


def callable_(value: Any) -> bool:
    if isinstance(value, Handle):
        return "collections.abc.Callable" in get_handle_state(value).remote.mro_names
    return callable(value)


def _is_subclass_by_name(mro_names: list[str], classes: Any) -> bool:
    class_names = [
        get_handle_state(cls).remote.name if isinstance(cls, Handle) else get_qualified_name(cls)
        for cls in _flatten_classes(classes)
    ]
    return any(name in mro_names for name in class_names)


def _flatten_classes(classes: Any) -> list[Any]:
    if isinstance(classes, Handle):
        return [classes]
    if isinstance(classes, types.UnionType):
        classes = classes.__args__
    if isinstance(classes, tuple):
        return [cls for member in classes for cls in _flatten_classes(member)]
    return [typing.get_origin(classes) or classes]


def _make_remote_builtin(action: str, builtin: Callable[..., Any]) -> Callable[..., Any]:
    """Return a version of `builtin` that runs in the student's process whenever a case is running."""

    def evaluate_source(source: Any, *scopes: Any) -> Any:
        case = get_current_case()
        if case:
            return case.student_client.evaluate_source(action, source, *scopes)
        return builtin(source, *(scopes or [sys._getframe(1).f_globals, sys._getframe(1).f_locals]))

    return evaluate_source


eval_ = _make_remote_builtin("eval", eval)
exec_ = _make_remote_builtin("exec", exec)


def _block_unpickling(event: str, arguments: tuple[Any, ...]) -> None:
    """Abort the case if it unpickles after reading from the student, since a pickle can run arbitrary code."""
    case = get_current_case() if event == "pickle.find_class" else None
    if case and case.context.call_log.names and not case.is_reading_author_file:
        raise make_exercise_error(
            "a check may not unpickle once it has read from the student, since that could run student code "
            "in the judge. Load your own files at the top of the module"
        )


def _block_tainted_path(event: str, arguments: tuple[Any, ...]) -> None:
    """Fail the case if a library that runs in the judge opens a file of the exercise by a path from the student."""
    case = get_current_case() if event == "open" else None
    if not case or case.is_reading_author_file or not isinstance(arguments[0], str | os.PathLike):
        return
    path = os.path.realpath(arguments[0])
    is_exercise_file = path.startswith(tuple(os.path.join(directory.parent, "") for directory in case.directories))
    if is_exercise_file and case.provenance.is_tainted_path(path):
        message = "Your answer must be the path of a file that your own code writes."
        raise CustomFailure(FindingId.WRONG_ANSWER, "", message)


sys.addaudithook(_block_unpickling)
sys.addaudithook(_block_tainted_path)
