"""Resolve a test cell's imports to the author's modules in the judge, or to the student's modules in the child."""

import ast
import builtins
import sys
from functools import cache, cached_property, lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from grader.checks.cells import call_dispatch, file_access
from grader.checks.cells.file_access import has_solution_regions
from grader.checks.cells.student_modules import StudentModule
from grader.checks.fixtures.context import CaseContext
from grader.checks.proxy.failures import MissingAnswer
from grader.exercise.test_helpers import find_checker_names
from grader.submission.imports import find_imported_modules
from grader.submission.nose_stub import build_nose_modules

_get_nose_modules = cache(build_nose_modules)


class Importer:
    """The `__import__` of one case. Nothing is shared between cases, since a helper may import a student's module."""

    def __init__(self, case: CaseContext) -> None:
        self._case = case
        self._modules: dict[str, ModuleType] = dict(_get_nose_modules())
        self._author_modules: dict[str, ModuleType] = {}
        self.builtins: dict[str, Any] = vars(builtins) | {"__import__": self._import_module, "display": _ignore_call}

    def is_solution_module_import(self, source: str) -> bool:
        """Return whether `source` is an import statement for a module that students complete."""
        if not source.startswith(("import ", "from ")):
            return False
        specs = [self._find_spec(name) for name in find_imported_modules(source)]
        return any(spec and spec.origin and has_solution_regions(Path(spec.origin)) for spec in specs)

    def _import_module(
        self, name: str, scope: Any = None, _: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level:
            name = resolve_name("." * level + name, scope["__package__"])
        top_level_name = name.partition(".")[0]
        if name == "__main__":
            return self._case.get_main_module()
        if self._find_module(top_level_name):
            module = self._find_module(name)
        elif _is_installed(top_level_name):
            return builtins.__import__(name, None, None, fromlist)
        else:  # the student's code is expected to have written it
            self._modules[top_level_name] = self._import_student_module(top_level_name, None)
            module = self._import_student_module(name, None)
        if not module:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        for member in fromlist or ():
            is_found = member == "*" or hasattr(module, member) or self._find_module(f"{name}.{member}")
            if not is_found and isinstance(module, StudentModule):  # an ImportError would count as the test's fault
                raise MissingAnswer(f"{name}.{member}")
        return module if fromlist else self._modules[top_level_name]

    def _find_module(self, name: str) -> ModuleType | None:
        """Return the exercise's module `name`, or the student's version of it, or None if the exercise has none."""
        if name in self._modules:
            return self._modules[name]
        if not (spec := self._find_spec(name)):
            return None
        parent_name, _, short_name = name.rpartition(".")
        parent = self._find_module(parent_name) if parent_name else None
        if name not in self._modules:  # importing the parent may have imported it
            if spec.origin and self._is_student_file(Path(spec.origin)):
                self._modules[name] = self._import_student_module(name, spec)
            else:
                self._load_author_module(name, spec, self._modules)
            if type(parent) is ModuleType:
                setattr(parent, short_name, self._modules[name])
        return self._modules[name]

    def _find_spec(self, name: str) -> ModuleSpec | None:
        *packages, short_name = name.split(".")
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        directories = [directory.joinpath(*packages) for directory in self._case.directories]
        spec = PathFinder.find_spec(short_name, [str(directory) for directory in directories])
        if not spec or spec.origin:
            return spec
        # Any directory is a namespace package, so accept only one that contains Python files.
        has_code = any(any((directory / short_name).rglob("*.py")) for directory in directories)
        return spec if has_code else None

    def _is_student_file(self, path: Path) -> bool:
        if path.is_relative_to(self._case.directories[-1]):
            return self._has_student_code
        return has_solution_regions(path)

    @cached_property
    def _has_student_code(self) -> bool:
        """True if the student edits any module in data/. These may import each other, so all then run in the child."""
        paths = sorted(self._case.directories[-1].rglob("*.py"))
        return any(map(has_solution_regions, paths)) or file_access.has_modified_data_files(self._case, paths)

    def _import_student_module(self, name: str, spec: ModuleSpec | None) -> ModuleType:
        """Import `name` in the child and return a proxy for it. `spec` locates the author's copy, if there is one."""
        origin = Path(spec.origin) if spec and spec.origin else None
        is_provided = origin and not has_solution_regions(origin)

        def load_author_module() -> ModuleType:
            if not spec:
                raise ModuleNotFoundError(f"The exercise has no module named {name!r}", name=name)
            return self._author_modules.get(name) or self._load_author_module(name, spec, self._author_modules)

        return StudentModule(
            name,
            self._case.student_client.import_module(name),
            find_checker_names(origin.read_bytes()) if origin and is_provided else frozenset(),
            load_author_module,
            lambda short_name: self._find_module(f"{name}.{short_name}"),
        )

    def _load_author_module(self, name: str, spec: ModuleSpec, registry: dict[str, ModuleType]) -> ModuleType:
        """Execute the author's module in the judge, adding it to `registry` first so that circular imports work."""
        module = registry[name] = ModuleType(name)
        package = name if spec.submodule_search_locations is not None else name.rpartition(".")[0]
        vars(module).update(
            call_dispatch.CELL_GLOBALS, __builtins__=self.builtins, __file__=spec.origin, __package__=package
        )
        if package == name:
            module.__path__ = [str(directory.joinpath(*name.split("."))) for directory in self._case.directories]
        if spec.origin:
            try:
                exec(_compile_module(Path(spec.origin).read_bytes()), vars(module))
            except BaseException:
                del registry[name]
                raise
            if Path(spec.origin).is_relative_to(self._case.directories[-1]):  # so that its objects can be pickled
                self._case.cleanup.callback(_restore_module, name, sys.modules.get(name))
                sys.modules[name] = module
        return module


def _is_installed(top_level_name: str) -> bool:
    """Return whether `top_level_name` is a library. A module in the current directory is not: it may be a student's."""
    if top_level_name in sys.stdlib_module_names:
        return True
    # `find_spec` raises ValueError for an imported module that has no `__spec__`.
    if top_level_name in sys.modules and not getattr(sys.modules[top_level_name], "__spec__", None):
        return True
    if not (spec := find_spec(top_level_name)):
        return False
    locations = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    return not any(Path(location).parent == Path.cwd() for location in locations)


@lru_cache(maxsize=256)
def _compile_module(source: bytes) -> CodeType:
    return call_dispatch.compile_cell_tree(ast.parse(source, optimize=0))


def _restore_module(name: str, module: ModuleType | None) -> None:
    sys.modules.pop(name, None)
    if module:
        sys.modules[name] = module


def _ignore_call(*arguments: object, **options: object) -> None:
    pass
