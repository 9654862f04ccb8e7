"""Resolve a path in a test cell to an author's file, or to a file in the student's working directory."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grader.checks.fixtures.context import CaseContext
from grader.checks.proxy.handle import Handle
from grader.exercise.modules import make_stub

PATH_FUNCTIONS = {
    "builtins": ["open"],
    "os": ["listdir", "remove", "stat"],
    "os.path": ["exists", "isfile", "isdir", "getsize"],
    "pathlib": ["Path"],
    "numpy": ["load", "loadtxt", "genfromtxt"],
    "pandas": ["read_csv", "read_table", "read_json", "read_excel", "read_parquet", "read_pickle"],
    "scipy.io": ["loadmat"],
    "joblib": ["load"],
    "torch": ["load"],
}


def wrap_path_function(
    case: CaseContext, function: Callable[..., Any], module_name: str, name: str
) -> Callable[..., Any]:
    """Wrap `function`, which is `module_name`.`name`, to run in the judge only when it reads an author's file."""

    def dispatch_call(*arguments: Any, **keywords: Any) -> Any:
        path = arguments[0] if arguments else None
        if arguments and not isinstance(path, Handle | str | bytes | int | os.PathLike):  # an open file, or its lines
            return function(*arguments, **keywords)
        mode = keywords.get("mode", "".join(arguments[1:2])) if name == "open" else ""
        is_read = name != "remove" and not set(mode) & set("wax+")
        if is_read and (author_file := _find_author_file(case, path, is_opened_later=name == "Path")):
            with case.allow_author_file_access():
                return function(author_file, *arguments[1:], **keywords)
        return getattr(case.student_client.import_module(module_name), name)(*arguments, **keywords)

    return dispatch_call


def is_author_file(case: CaseContext, path: object) -> bool:
    return type(path) is str and any(Path(path).is_relative_to(directory) for directory in case.directories)


def has_solution_regions(path: Path) -> bool:
    return make_stub(path.read_bytes()) is not None


def has_modified_data_files(case: CaseContext, data_paths: list[Path]) -> bool:
    """Return whether the student's working directory has other content for any of `data_paths`, which are in data/."""
    digests = case.student_client.hash_files([path.relative_to(case.directories[-1]).as_posix() for path in data_paths])
    return digests is not None and digests != [hashlib.sha256(path.read_bytes()).hexdigest() for path in data_paths]


def _find_author_file(case: CaseContext, path: object, is_opened_later: bool) -> str | None:
    """Return the author's file that `path` refers to, or None if the student's working directory applies."""
    if isinstance(path, Handle) or not isinstance(path, str | os.PathLike):
        return None
    *_, public_assets_directory, data_directory = case.directories
    for directory in case.directories:
        file = Path(os.path.normpath(directory / path))
        if not file.is_relative_to(directory) or not os.path.isfile(file):
            continue
        if not case.provenance.can_select_file(path, is_public=directory == public_assets_directory):
            return None
        if directory == data_directory and _is_student_copy_current(case, file, is_opened_later):
            return None
        return str(file)
    return None


def _is_student_copy_current(case: CaseContext, data_file: Path, is_opened_later: bool) -> bool:
    """Return whether to read the student's copy of `data_file`, which a variant or the submission may replace."""
    if any(variant.data for variant in case.context.settings.variants):
        return True
    relative_path = data_file.relative_to(case.directories[-1]).as_posix()
    if case.rewritten_files is not None:
        return relative_path in case.rewritten_files
    return is_opened_later or has_modified_data_files(case, [data_file])
