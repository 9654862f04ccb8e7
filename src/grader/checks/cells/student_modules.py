"""Proxy, in the judge, the student's version of one of the exercise's modules."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from grader.checks.proxy.handle import Handle, get_handle_state


class StudentModule(ModuleType):
    """Reads attributes from `handle`, except for `checker_names`, which come from the author's copy."""

    def __init__(
        self,
        name: str,
        handle: Handle,
        checker_names: frozenset[str],
        load_author_module: Callable[[], ModuleType],
        find_submodule: Callable[[str], ModuleType | None],
    ) -> None:
        super().__init__(name)
        self.__handle, self.__checker_names = handle, checker_names
        self.__load_author_module, self.__find_submodule = load_author_module, find_submodule

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [attribute_name for attribute_name in dir(self) if not attribute_name.startswith("_")]
        if name in self.__checker_names:
            return getattr(self.__load_author_module(), name)
        try:
            value = getattr(self.__handle, name)
        except AttributeError:
            if submodule := self.__find_submodule(name):
                return submodule
            raise
        is_module = isinstance(value, Handle) and "builtins.module" in get_handle_state(value).remote.mro_names
        return (self.__find_submodule(name) or value) if is_module else value

    def __dir__(self) -> list[str]:
        return sorted({name for name in dir(self.__handle) if isinstance(name, str)} | self.__checker_names)
