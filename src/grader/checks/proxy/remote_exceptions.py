"""Re-raise a child's exception in the judge, so that `pytest.raises` and `except` work on it."""

import sys
from collections.abc import Callable
from typing import Any

from grader.checks.proxy.access_path import AccessPath
from grader.values.schema import RaisedException


class RemoteError(Exception):
    """The base of each proxy exception class, which also derives from the real exception's library classes."""

    access_path: AccessPath
    raised: RaisedException
    _get_remote_attribute: Callable[[str], Any]


def _get_error_text(error: RemoteError) -> str:
    return error.raised.message


def _get_error_attribute(error: RemoteError, name: str) -> Any:
    if name.startswith("_") or name in ("access_path", "raised"):
        raise AttributeError(name)
    return error._get_remote_attribute(name)


class RemoteErrorFactory:
    """Creates and caches a `RemoteError` subclass for each exception class in a child."""

    def __init__(self) -> None:
        self._classes: dict[str, type[RemoteError]] = {}

    def get_exception_class(self, mro_names: list[str]) -> type[RemoteError]:
        """Return the proxy class for the remote exception class whose MRO has the qualified names `mro_names`."""
        name = "".join(mro_names[:1]) or "builtins.Exception"
        if name not in self._classes:
            exception_class = self._create_subclass(name, [])
            bases: list[type] = []
            for base_name in mro_names:
                base = self._classes.get(base_name) or _find_loaded_exception_class(base_name)
                if base and not any(issubclass(other, base) for other in bases):
                    try:
                        exception_class = self._create_subclass(name, [*bases, base])
                    except TypeError:  # `mro_names` is forged: no class can have these bases
                        continue
                    bases.append(base)
            self._classes[name] = exception_class
        return self._classes[name]

    def make_error(
        self, access_path: AccessPath, raised: RaisedException, get_remote_attribute: Callable[[str], Any]
    ) -> RemoteError:
        """Return a proxy for `raised`, without calling a library class's constructor."""
        exception_class = self.get_exception_class(raised.mro_names)
        builtin_class = next(cls for cls in exception_class.__mro__ if cls.__module__ == "builtins")
        error: RemoteError = builtin_class.__new__(exception_class)  # type: ignore[call-overload]
        error.args = (raised.message,)
        vars(error).update(access_path=access_path, raised=raised, _get_remote_attribute=get_remote_attribute)
        return error

    def _create_subclass(self, name: str, bases: list[type]) -> type[RemoteError]:
        if not any(issubclass(base, RemoteError) for base in bases):
            bases = [RemoteError, *bases]
        short_name = name.rpartition(".")[2].replace("\0", "")
        namespace = {"__str__": _get_error_text, "__getattr__": _get_error_attribute, "__module__": __name__}
        return type(short_name, tuple(bases), namespace)


def _find_loaded_exception_class(name: str) -> type[Exception] | None:
    """Return the exception class `name` if it is already imported and subclassing it would run none of its code."""
    module_name, _, short_name = name.rpartition(".")
    if module_name not in sys.modules or module_name.startswith(("grader", "_pytest", "__main__")):
        return None
    candidate = vars(sys.modules[module_name]).get(short_name)
    if not isinstance(candidate, type) or type(candidate) is not type or not issubclass(candidate, Exception):
        return None
    has_hook = any("__init_subclass__" in vars(cls) or "__del__" in vars(cls) for cls in candidate.__mro__[:-1])
    return None if has_hook or issubclass(candidate, BaseExceptionGroup) else candidate
