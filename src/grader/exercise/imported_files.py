"""Find the student's other modules by following imports, and restore the path of one that an LMS has changed."""

import posixpath
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from grader.exercise.module_matching import PythonFile, list_python_files
from grader.submission.imports import find_imported_members, find_imported_modules

_MAX_FILES = 100
_MAX_IMPORTS_PER_FILE = 500


def find_imported_files(
    code: str,
    matches: Mapping[str, str],
    files: Mapping[str, bytes],
    submitted_paths: Mapping[str, str],
    project_paths: Collection[str],
) -> dict[str, str]:
    """Return each other file that `code` or a module of `matches` imports, directly or not.

    The result, `matches` and `submitted_paths` map a path in the working directory to a path in `files`. An import that
    finds no file takes the only one of that name, if it belongs in a directory of the exercise's `project_paths`.
    """
    project_directories = {PurePosixPath()}.union(*(PurePosixPath(path).parents for path in project_paths))
    loose_files = _index_loose_files(files, matches, submitted_paths)
    imported_paths: dict[str, str] = {}
    pending_sources = deque([("", code)])
    pending_sources += [(path, PythonFile(name, files[name]).text) for path, name in matches.items()]
    while pending_sources:
        for candidate_paths in _iter_import_candidates(*pending_sources.popleft()):
            found_paths = {path: submitted_paths[path] for path in candidate_paths if path in submitted_paths}
            found_paths = found_paths or _place_loose_file(candidate_paths, loose_files, project_directories)
            for path, name in found_paths.items():
                if path not in matches and path not in imported_paths and len(imported_paths) < _MAX_FILES:
                    imported_paths[path] = name
                    pending_sources.append((path, PythonFile(name, files[name]).text))
    return dict(sorted(imported_paths.items()))


def _index_loose_files(
    files: Mapping[str, bytes], matches: Mapping[str, str], submitted_paths: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return, by stem, the other Python files that are at the top level or beside a submitted module."""
    directories = {posixpath.dirname(name) for name in matches.values()}
    names = {name for path, name in submitted_paths.items() if "/" not in path}
    names |= {name for name in submitted_paths.values() if posixpath.dirname(name) in directories}
    names_by_stem: dict[str, list[str]] = {}
    for file in list_python_files({name: files[name] for name in names.difference(matches.values())}):
        names_by_stem.setdefault(file.stem, []).append(file.path)
    return names_by_stem


def _place_loose_file(
    candidate_paths: list[str], loose_files: Mapping[str, list[str]], project_directories: Collection[PurePosixPath]
) -> dict[str, str]:
    """Map the first of `candidate_paths` in `project_directories` to the only loose file of its name, if any."""
    for path in map(PurePosixPath, candidate_paths):
        names = loose_files.get(path.stem.casefold(), [])
        if len(names) == 1 and path.stem != "__init__" and path.parent in project_directories:
            return {path.as_posix(): names[0]}
    return {}


def _iter_import_candidates(importer_path: str, source: str) -> Iterator[list[str]]:
    """Yield the paths at which each import in `source` may be found, outermost first.

    Any directory that contains `importer_path` may be on `sys.path`, as src/ often is.
    """
    names = find_imported_modules(source) + find_imported_members(source)
    parents = list(PurePosixPath(importer_path).parents) or [PurePosixPath()]
    for name in list(dict.fromkeys(names))[:_MAX_IMPORTS_PER_FILE]:
        level = len(name) - len(name.lstrip("."))
        directories = parents[level - 1 : level] if level else parents[::-1]
        bases = [directory.joinpath(*name[:200].split(".")).as_posix() for directory in directories]
        yield [f"{base}{suffix}" for base in bases for suffix in (".py", "/__init__.py")]
