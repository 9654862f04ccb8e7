"""Prepare the working directory for a suite, so that only the author's files decide how its tests run."""

import linecache
import os
import sys
from collections.abc import Collection
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path, PurePosixPath

from grader.runtime.emulation import path_redirection
from grader.runtime.testing.test_files import install_test_files
from grader.runtime.working_directory import WorkingDirectory

_IMPORTABLE_SUFFIXES = (".py", ".pyc", ".so", ".pyd")
_SOURCE_DIRECTORY = "src"


def prepare_directory(directory: WorkingDirectory, suite_files: dict[str, bytes], data_paths: Collection[str]) -> None:
    """Install `suite_files`, and make the project importable afresh. `data_paths` are the exercise's other files."""
    root = directory.root
    path_redirection.start_redirection(root, {*data_paths, *suite_files}, is_project=True)
    os.chdir(root)
    _remove_interfering_files(directory, suite_files.keys(), data_paths)
    directory.unload_helper_modules()
    _unload_shadowed_libraries([*data_paths, *suite_files])
    install_test_files(suite_files, directory)
    linecache.checkcache()  # an earlier run may have had the files without their hidden tests
    has_source_directory = any(path.startswith(f"{_SOURCE_DIRECTORY}/") for path in data_paths)
    sys.path[:0] = [root, os.path.join(root, _SOURCE_DIRECTORY)] if has_source_directory else [root]
    if os.path.exists("__init__.py"):
        _register_root_package(root)


def _remove_interfering_files(
    directory: WorkingDirectory, suite_paths: Collection[str], data_paths: Collection[str]
) -> None:
    """Delete each added module that pytest would load, or that could be imported in place of a test's or a library."""
    author_paths = {*suite_paths, *data_paths}
    author_directories = {parent for path in author_paths for parent in PurePosixPath(path).parents}
    suite_names = {PurePosixPath(path).stem for path in suite_paths if path.endswith(".py")} - {"__init__"}
    suite_names |= {name for path in suite_paths for name in PurePosixPath(path).parts[:-1]}
    suite_directories = {parent for path in suite_paths for parent in PurePosixPath(path).parents}
    library_directories = [entry for entry in directory.sys_path if entry != directory.root]

    def is_interfering(path: PurePosixPath) -> bool:
        parent = next(parent for parent in path.parents if parent in author_directories)
        name = path.relative_to(parent).parts[0].partition(".")[0]
        if path.stem == "conftest" or path.suffix == ".pyc":
            return True
        if parent in suite_directories and (name == "__init__" or name in suite_names):
            return True
        if (parent / "__init__.py").as_posix() in author_paths and parent.name:
            return False
        return name in sys.stdlib_module_names or bool(PathFinder.find_spec(name, library_directories))

    for file in list(Path().rglob("*")):
        path = PurePosixPath(file.as_posix())
        is_added_module = path.suffix in _IMPORTABLE_SUFFIXES and str(path) not in author_paths and file.is_file()
        if is_added_module and is_interfering(path):
            file.unlink()


def _unload_shadowed_libraries(author_paths: list[str]) -> None:
    """Unload each library, such as `statistics`, that only the grader has imported and the project has a module for."""
    for path in author_paths:
        name = path.removeprefix(f"{_SOURCE_DIRECTORY}/").removesuffix("/__init__.py").removesuffix(".py")
        if path.endswith(".py") and name.isidentifier() and name not in ("grader", "__main__"):
            sys.modules.pop(name, None)


def _register_root_package(root: str) -> None:
    """Make `root` importable by its own name, as pytest expects of a package. Its parent directory is unreadable."""
    spec = ModuleSpec(os.path.basename(root), None, is_package=True)
    spec.submodule_search_locations = [root]
    package = sys.modules[spec.name] = module_from_spec(spec)
    package.__file__ = os.path.join(root, "__init__.py")
