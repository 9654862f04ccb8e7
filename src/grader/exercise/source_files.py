"""Read an exercise's source and data files."""

import os
from collections.abc import Iterable
from importlib.util import decode_source
from pathlib import Path

from grader.errors import ExerciseError
from grader.submission.script_splitter import Cell


def read_source(path: Path) -> str:
    """Return the text of the Python file at `path`. Raise ExerciseError if it cannot be read or decoded."""
    try:
        return decode_source(path.read_bytes())
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}.") from error
    except (SyntaxError, UnicodeDecodeError) as error:
        raise ExerciseError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def extract_code_lines(cells: Iterable[Cell]) -> list[str]:
    """Return the lines of `cells` that are neither blank nor a comment, without trailing whitespace."""
    lines = (line.rstrip() for cell in cells for line in cell.source.split("\n"))
    return [line for line in lines if line and not line.lstrip().startswith("#")]


def strip_comments(source: str) -> list[str]:
    """Return the lines of `source` that are neither blank nor a comment."""
    return extract_code_lines([Cell(source)])


def read_directory_files(directory: Path) -> dict[str, bytes]:
    """Return the files under `directory` by relative POSIX path, omitting dotfiles and __pycache__."""
    paths = [Path(parent, name).relative_to(directory) for parent, _, names in os.walk(directory) for name in names]
    included_paths = [path for path in paths if not any(part.startswith((".", "__pycache__")) for part in path.parts)]
    return {path.as_posix(): (directory / path).read_bytes() for path in sorted(included_paths)}


def read_package_files() -> dict[str, bytes]:
    """Return the source files and templates of the `grader` package, without the bundled exercises."""
    files = read_directory_files(Path(__file__).parents[1])
    return {name: content for name, content in files.items() if not name.startswith("exercises/")}


def read_listed_files(parent: Path, names: list[str], directories: list[str | None]) -> dict[str, bytes]:
    """Return the existing files among `names` and all files under `directories`, by path relative to `parent`."""
    files = {name: (parent / name).read_bytes() for name in names if (parent / name).exists()}
    for directory in filter(None, directories):
        files |= {f"{directory}/{name}": content for name, content in read_directory_files(parent / directory).items()}
    return files
