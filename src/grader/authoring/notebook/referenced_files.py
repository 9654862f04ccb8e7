"""Find the files beside a notebook that its code and text use."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from grader.exercise.source_files import read_directory_files
from grader.submission.imports import find_imported_modules, find_module_references

_STRING_LITERAL = re.compile(r"""(?=["']([^"'\n]{1,300})["'])""")
_RUN_MAGIC = re.compile(r"^[ \t]*%run +(?:-\w+ +)*(\S+)", re.MULTILINE)
_LINK_TARGET = re.compile(r"""\]\(<?([^()\s>]+)|src=["']([^"']+)""")


def find_files_used_by_code(sources: Iterable[str], directory: Path, excluded_names: Collection[str]) -> set[str]:
    """Return the files in `directory` that a string literal or an import in `sources` names, transitively.

    A directory's name stands for all of its files.
    """
    paths: set[str] = set()
    pending_sources = list(sources)
    while pending_sources:
        source = re.sub(r"^[ \t]*#.*", "", pending_sources.pop(), flags=re.MULTILINE)
        patterns = [*_STRING_LITERAL.findall(source), *_RUN_MAGIC.findall(source), *_list_module_patterns(source)]
        new_paths = resolve_file_patterns(patterns, directory, excluded_names) - paths
        paths |= new_paths
        pending_sources += [
            (directory / name).read_text(errors="replace") for name in new_paths if name.endswith(".py")
        ]
    return paths


def find_module_dependencies(module_path: str, directory: Path, excluded_names: Collection[str]) -> set[str]:
    """Return `module_path`, its packages' `__init__.py` files, and whatever their code names."""
    initializers = [(parent / "__init__.py").as_posix() for parent in PurePosixPath(module_path).parents[:-1]]
    paths = {path for path in (module_path, *initializers) if (directory / path).is_file()}
    sources = [(directory / path).read_text(errors="replace") for path in paths]
    package = PurePosixPath(module_path).parent
    relative_imports = [
        name[1:] for source in sources for name in find_imported_modules(source) if name.startswith(".")
    ]
    siblings = [f"{package}/{name.replace('.', '/') or '*'}.py" for name in relative_imports]
    return (
        paths
        | resolve_file_patterns(siblings, directory, excluded_names)
        | find_files_used_by_code(sources, directory, excluded_names)
    )


def find_linked_files(sources: Iterable[str], directory: Path, excluded_names: Collection[str]) -> set[str]:
    """Return the files in `directory` that a link or an image in the Markdown `sources` points to."""
    links = [unquote("".join(match)) for source in sources for match in _LINK_TARGET.findall(source)]
    return resolve_file_patterns(
        [link for link in links if os.path.isfile(directory / link[:300])], directory, excluded_names
    )


def resolve_file_patterns(patterns: Iterable[str], directory: Path, excluded_names: Collection[str]) -> set[str]:
    """Return the relative paths of the files in `directory` that match `patterns`.

    A pattern is a path, a glob or a format string. Paths under `excluded_names` are omitted, and so is every notebook,
    since it may be the source of another exercise.
    """
    paths: set[str] = set()
    for pattern in set(patterns):
        path = PurePosixPath(re.sub(r"\{[^{}]*\}|%[sd]", "*", pattern.partition("?")[0]).replace("\\", "/"))
        is_specific = any(part.strip("*. ") for part in path.parts) and "\0" not in pattern
        is_outside = path.is_absolute() or ".." in path.parts
        is_top_level_wildcard = path.name.startswith("*") and not path.parent.name
        if not is_specific or is_outside or is_top_level_wildcard:
            continue
        matches = [str(path)] if os.path.exists(directory / path) else glob.glob(str(path), root_dir=directory)
        for match in matches:
            name = Path(match).as_posix()
            if (directory / name).is_dir():
                paths |= {f"{name}/{relative_path}" for relative_path in read_directory_files(directory / name)}
            else:
                paths.add(name)
    return {name for name in paths if not name.endswith(".ipynb") and name.partition("/")[0] not in excluded_names}


def _list_module_patterns(source: str) -> list[str]:
    top_level_names = [parts[0] for parts in find_module_references(source)]
    return [
        path
        for module_name in top_level_names
        for path in (f"{module_name}.py", f"{module_name}/*.py", f"{module_name}/*/*.py")
    ]
