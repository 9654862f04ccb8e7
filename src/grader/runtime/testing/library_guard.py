"""Detect a built-in or a library function that the submission has replaced, and that a test may use.

Each module's attributes are recorded before any student code runs, or else as soon as the module is imported. This
finds a patch. It cannot stop code that attacks the grader's own objects, which share its process.
"""

import builtins
import linecache
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, wraps
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from itertools import chain
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from grader.exercise.test_helpers import find_checker_names
from grader.runtime.emulation import path_redirection
from grader.runtime.emulation.module_stubs import StubFinder

TEST_FILENAME = "<test cell>"
_ALWAYS_USED_PACKAGES = {"builtins", "unittest", "doctest", "pytest", "_pytest", "pluggy", "grader"}
_SCALAR_TYPES = (int, float, str, bool, type(None))


class _Baseline(NamedTuple):
    """The attributes of a module or a class, before the submission could change them."""

    dotted_name: str
    owner: Any
    attributes: dict[str, object]
    code_objects: dict[str, CodeType]  # of the attributes that are functions
    guarded_names: Collection[str] | None  # None if every attribute is guarded


_baselines: defaultdict[str, dict[str, list[_Baseline]]] = defaultdict(dict)  # by top-level package, then by module


@cache
def start_guarding() -> None:
    """Record every module that is loaded now or later. Call this before any student code runs."""
    for loader_class in (SourceFileLoader, ExtensionFileLoader, StubFinder):
        _record_after_execution(loader_class)
    for name, module in list(sys.modules.items()):
        if name != "__main__":
            _record_module(name, module)


def accept_patches(module_names: Iterable[str]) -> None:
    """Record `module_names` again, if they are guarded, after the grader itself has patched them."""
    for name in module_names:
        if name in _baselines.get(name.partition(".")[0], ()):
            _record_module(name, sys.modules[name])


def guard_test_modules(modules: Iterable[ModuleType]) -> None:
    """Record the test `modules` as part of pytest, since rebinding a library's name there is as good as a patch."""
    for module in modules:
        _baselines["pytest"][module.__name__] = _make_module_baselines(module.__name__, module)


def find_replaced_names(test_source: str, used_objects: Iterable[object]) -> list[str]:
    """Return the dotted names that were replaced in the packages that `test_source` names or `used_objects` are of."""
    identifiers = set(re.findall(r"\w+", test_source))
    packages = _ALWAYS_USED_PACKAGES | identifiers | {_get_package(value) for value in used_objects}
    replaced_names = _list_replaced_modules(packages, identifiers)
    for package in packages & _baselines.keys():
        for baseline in chain.from_iterable(list(_baselines[package].values())):
            names = _iter_replaced_attributes(baseline, identifiers)
            replaced_names += [f"{baseline.dotted_name}.{name}".removeprefix("builtins.") for name in names]
    return sorted(set(replaced_names))


def find_shadowed_builtins(names: Iterable[str], namespace: dict[str, Any]) -> list[str]:
    """Return the built-ins among `names` that `namespace` hides, other than by a library's own, such as NumPy's."""
    return sorted(
        name
        for name in names
        if name in namespace and name in vars(builtins) and callable(value := namespace[name])
        if not any(value is _get_original(package, name) for package in ("builtins", "math", _get_package(value)))
    )


def _record_after_execution(loader_class: Any) -> None:
    execute_module = loader_class.exec_module

    @wraps(execute_module)
    def execute_and_record(loader: Any, module: ModuleType) -> None:
        name = module.__name__
        execute_module(loader, module)
        _record_module(name, sys.modules.get(name, module))  # a module may replace its own entry

    loader_class.exec_module = execute_and_record


def _record_module(name: str, module: object) -> None:
    """Record `module` and the classes that it defines. Of a module in the working directory, guard the test helpers."""
    if not issubclass(type(module), ModuleType):
        return
    package, attributes = name.partition(".")[0], vars(module)
    path = attributes.get("__file__")
    if isinstance(path, str) and not _is_library_file(path):
        source = "".join(linecache.getlines(path)).encode(errors="replace")
        _baselines[package][name] = [_make_baseline(name, module, find_checker_names(source))]
        return
    _baselines[package][name] = _make_module_baselines(name, module)


def _make_module_baselines(name: str, module: object) -> list[_Baseline]:
    """Return the baseline of `module`, followed by those of the classes that it defines."""
    values = vars(module).values()
    classes = [value for value in values if issubclass(type(value), type) and _is_defined_in(value, name)]
    return [_make_baseline(name, module), *(_make_baseline(f"{name}.{cls.__name__}", cls) for cls in classes)]


def _is_defined_in(cls: type, module_name: str) -> bool:
    """Return whether `cls` is from `module_name`. A library may name a parent package instead, as pandas does."""
    return f"{module_name}.".startswith(f"{vars(cls).get('__module__')}.")


def _make_baseline(dotted_name: str, owner: object, guarded_names: Collection[str] | None = None) -> _Baseline:
    attributes = dict(vars(owner))
    code_objects = {name: value.__code__ for name, value in attributes.items() if type(value) is FunctionType}
    return _Baseline(dotted_name, owner, attributes, code_objects, guarded_names)


def _get_original(module_name: str, name: str) -> object:
    baselines = _baselines.get(module_name, {}).get(module_name)
    return baselines[0].attributes.get(name) if baselines else None


def _list_replaced_modules(packages: set[str], identifiers: set[str]) -> list[str]:
    """Return the entries of `sys.modules` that no import put there, and that a test of `packages` may reach."""
    replaced_names = []
    for name, module in list(sys.modules.items()):
        if (package := name.partition(".")[0]) in packages and name != "__main__":
            baselines = _baselines.get(package, {}).get(name)
            is_suspect = module is not baselines[0].owner if baselines else identifiers >= set(name.split(".")[1:])
            if is_suspect and not _is_library_object(module):
                replaced_names.append(name)
    return replaced_names


def _iter_replaced_attributes(baseline: _Baseline, identifiers: set[str]) -> Iterator[str]:
    """Yield the names that have changed since `baseline`, except by a library. The test mentions `identifiers`."""
    originals = baseline.attributes
    for name, value in [item for item in vars(baseline.owner).items() if originals.get(item[0]) is not item[1]]:
        if baseline.guarded_names is None or name in baseline.guarded_names:
            original = originals[name] if name in originals else _get_hidden_attribute(baseline.owner, name)
            if _is_function_like(original):
                if not _is_harmless(value, original, is_mentioned=name in identifiers):
                    yield name
            elif name in identifiers and name not in originals and _is_fake_submodule(baseline.owner, value):
                yield name
    for name, code in baseline.code_objects.items():
        function: Any = originals[name]
        if function.__code__ is not code and not _is_library_file(function.__code__.co_filename):
            yield name


def _get_hidden_attribute(owner: object, name: str) -> object:
    """Return what a new attribute `name` of `owner` hides: a base class's attribute, or for a module a built-in."""
    scopes = owner.__mro__[1:] if isinstance(owner, type) else (builtins,)
    return next((vars(scope)[name] for scope in scopes if name in vars(scope)), None)


def _is_fake_submodule(owner: object, value: object) -> bool:
    """Return whether `value`, a new attribute of `owner`, may hide a submodule that is imported at its first use."""
    is_package = isinstance(owner, ModuleType) and "__path__" in vars(owner)
    return is_package and hasattr(value, "__dict__") and not _is_library_object(value)


def _is_function_like(value: object) -> bool:
    return callable(value) or isinstance(value, ModuleType | classmethod | property)


def _is_harmless(replacement: object, original: object, is_mentioned: bool) -> bool:
    """Return whether `replacement` is a slip such as `np.random.seed = 1`, or a library's patch, or a test's.

    Libraries patch one another. But a function that the test mentions must at least keep its name.
    """
    if replacement is original or type(replacement) in _SCALAR_TYPES:
        return True
    replacement = _get_implementation(replacement)
    if type(replacement) is FunctionType and replacement.__code__.co_filename == TEST_FILENAME:
        return True
    if not _is_library_object(replacement):
        return False
    has_same_name = getattr(replacement, "__name__", None) == getattr(_get_implementation(original), "__name__", "")
    return has_same_name or not (is_mentioned or isinstance(replacement, BuiltinFunctionType))


def _get_implementation(value: object) -> object:
    """Return the function inside a method, a property or a cache, or else `value`."""
    if isinstance(value, MethodType | classmethod | staticmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    return vars(value)["__wrapped__"] if type(value).__name__ == "_lru_cache_wrapper" else value


def _is_library_object(value: object) -> bool:
    """Return whether an installed file defines `value`. A mock, a `partial` or a namespace may hold anything."""
    if isinstance(value, FunctionType):
        return _is_library_file(value.__code__.co_filename)
    if type(value) is ModuleType:
        origin = getattr(vars(value).get("__spec__"), "origin", None)
        return isinstance(origin, str) and _is_library_file(origin)
    package = _get_package(value)
    is_installed = any(baselines[0].guarded_names is None for baselines in _baselines.get(package, {}).values())
    return is_installed and (isinstance(value, type | BuiltinFunctionType) or package not in sys.stdlib_module_names)


def _is_library_file(filename: str) -> bool:
    if filename.startswith("<"):  # a cell, or code from `exec`
        return filename.startswith("<frozen ")
    working_directory = path_redirection.run_state.working_directory
    return not (working_directory and filename.startswith(working_directory))


def _get_package(value: object) -> str:
    """Return the top-level package of `value`, if it is a module, a function or a class, or else of its type."""
    if isinstance(value, ModuleType):
        module_name = vars(value).get("__name__")
    elif isinstance(value, type | FunctionType | BuiltinFunctionType):
        module_name = value.__module__
    else:
        module_name = type(value).__module__
    return str(module_name).partition(".")[0]
