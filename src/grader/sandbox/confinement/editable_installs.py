"""Find libraries that are installed by a link to their source: a .pth file, an editable install or PYTHONPATH.

Such a link often points at a whole course directory, so a child may read only the importable modules in it.
"""

import importlib.util
import json
import os
import pkgutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path

_SITE_DIRECTORY_NAMES = ("site-packages", "dist-packages", "lib-dynload")


def find_site_directories() -> list[str]:
    return [path for path in sys.path if os.path.basename(path) in _SITE_DIRECTORY_NAMES]


def find_editable_modules(imports: Iterable[str]) -> dict[str, ModuleSpec]:
    """Return the specs by top-level name. A directory with no __init__.py counts only if `imports` names it."""
    standard_directories = {*find_site_directories(), sysconfig.get_path("stdlib")}
    search_path = sys.path if sys.flags.safe_path else sys.path[1:]  # sys.path[0] is only the startup directory
    directories = [path for path in search_path if path not in standard_directories and os.path.isdir(path)]
    names = {module.name for module in pkgutil.iter_modules(directories)} | _find_editable_names()
    for name in {module.partition(".")[0] for module in imports}:
        if any(Path(directory, name).is_dir() for directory in directories):
            names.add(name)
    specs = {name: importlib.util.find_spec(name) for name in sorted(names - {"__main__", "grader"})}
    return {name: spec for name, spec in specs.items() if spec}


def get_module_paths(modules: dict[str, ModuleSpec]) -> list[str]:
    """Return the package directories and module files of `modules`."""
    paths: list[str] = []
    for spec in modules.values():
        if spec.submodule_search_locations:
            paths += spec.submodule_search_locations
        elif spec.origin and spec.has_location:
            paths.append(spec.origin)
    return paths


def get_source_mtimes(imports: Iterable[str]) -> list[tuple[str, int]]:
    """Return the path and mtime of each editable source file, since these change without a new version number."""
    files = []
    for path in map(Path, get_module_paths(find_editable_modules(imports))):
        files += sorted(path.rglob("*.py")) if path.is_dir() else [path]
    return [(str(file), file.stat().st_mtime_ns) for file in files if file.exists()]


class EditableModuleFinder:
    """A meta path finder for editable modules, since a confined child cannot list their parent directories."""

    def __init__(self, modules: dict[str, ModuleSpec]) -> None:
        self.modules = modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return self.modules.get(name)


def _find_editable_names() -> set[str]:
    """Return the top-level names of editable installs, which may use an import hook instead of sys.path."""
    names: set[str] = set()
    for directory in find_site_directories():
        for direct_url_path in Path(directory).glob("*.dist-info/direct_url.json"):
            top_level_path = direct_url_path.with_name("top_level.txt")
            if top_level_path.exists() and json.loads(direct_url_path.read_bytes()).get("dir_info", {}).get("editable"):
                names.update(name for name in top_level_path.read_text().split() if name.isidentifier())
    return names
