"""Resolve the imports between a project's modules, without running them."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from grader.exercise.definitions import parse_module

_DYNAMIC_IMPORT = re.compile(rb"import_module|__import__|pytest_plugins|spec_from_file_location|runpy")


class ImportGraph:
    """The imports of `files`. Any directory that is not a package may be on `sys.path`, since tests often add one."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._modules = {path: content for path, content in files.items() if path.endswith(".py")}
        self._paths_by_name = defaultdict[str, set[str]](set)
        for path in self._modules:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for index in range(len(parts)):
                if not index or posixpath.join(*parts[:index], "__init__.py") not in self._modules:
                    self._paths_by_name[".".join(parts[index:])].add(path)

    def find_direct_imports(self, path: str) -> set[str]:
        """Return the project's modules that the module at `path` names in an import."""
        names = _list_imported_names(path, self._modules.get(path, b""))
        return {imported_path for name in names for imported_path in self._resolve_name(name, path)}

    def find_closure(self, paths: Iterable[str], includes_packages: bool = True) -> set[str]:
        """Return `paths` and all that they import.

        With `includes_packages`, a module also imports the `__init__.py` of each package that contains it.
        """
        closure, pending_paths = set[str](), set(paths)
        while pending_paths:
            path = pending_paths.pop()
            closure.add(path)
            pending_paths |= self.find_direct_imports(path) - closure
            if includes_packages:
                initializers = {(parent / "__init__.py").as_posix() for parent in PurePosixPath(path).parents}
                pending_paths |= (initializers & self._modules.keys()) - closure
        return closure

    def list_libraries(self, paths: Iterable[str]) -> set[str]:
        """Return the dotted names of the modules outside the project that the modules at `paths` import."""
        local_names = {name.partition(".")[0] for name in self._paths_by_name}
        libraries = set[str]()
        for path in paths:
            for node in ast.walk(parse_module(self._modules.get(path, b""))):
                if isinstance(node, ast.Import):
                    libraries.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                    libraries.add(node.module)
        return {name for name in libraries if name.partition(".")[0] not in local_names}

    def _resolve_name(self, name: str, importer_path: str) -> set[str]:
        """Return the modules that `name` may be: those at the root or beside the importer, or else any."""
        sibling_name = ".".join((*PurePosixPath(importer_path).parent.parts, name))
        siblings = self._paths_by_name.get(sibling_name, set())
        candidates = self._paths_by_name.get(name, set())
        return siblings | ({path for path in candidates if path.startswith(name.replace(".", "/"))} or candidates)


def list_string_literals(content: bytes) -> list[str]:
    """Return the strings in the module `content`. In an f-string, each replacement field becomes `*`."""
    literals = []
    for node in ast.walk(parse_module(content)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            literals.append(node.value)
        elif isinstance(node, ast.JoinedStr):
            literals.append("".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values))
    return literals


@lru_cache(maxsize=1024)
def _list_imported_names(path: str, content: bytes) -> list[str]:
    names = [name for node in ast.walk(parse_module(content)) for name in _iter_imported_names(node, path)]
    if _DYNAMIC_IMPORT.search(content):
        names += [text.removesuffix(".py").replace("/", ".") for text in list_string_literals(content)]
    return names


def _iter_imported_names(node: ast.AST, path: str) -> Iterator[str]:
    """Yield the absolute name of each module that `node`, in the file at `path`, may import."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        package_parts = path.split("/")[: -node.level] if node.level else []
        parts = [*package_parts, *filter(None, [node.module])]
        yield ".".join(parts)
        yield from (".".join([*parts, alias.name]) for alias in node.names)
