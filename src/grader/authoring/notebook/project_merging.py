"""Combine the compiled files of a notebook with those of the project beside it."""

import tomllib
from typing import Any

import tomli_w

_CONCATENATED_FILES = ("checks.py", "hidden_checks.py")
_TOML_FILES = ("exercise.toml", "marking.toml")


def merge_compiled_files(notebook_files: dict[str, bytes], project_files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the files of both. The suite's questions follow the notebook's, and the notebook's settings win."""
    files = project_files | notebook_files
    for name in notebook_files.keys() & project_files.keys():
        if name in _CONCATENATED_FILES:
            files[name] = b"\n\n".join([notebook_files[name], project_files[name]])
        elif name in _TOML_FILES:
            project_table, notebook_table = (
                tomllib.loads(source[name].decode()) for source in (project_files, notebook_files)
            )
            project_table.pop("secret_variant", None)  # a suite has no use for one, but a test cell may
            files[name] = tomli_w.dumps(_merge_tables(project_table, notebook_table)).encode()
    return files


def _merge_tables(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = base | overrides
    for key in base.keys() & overrides.keys():
        if isinstance(base[key], dict):
            merged[key] = base[key] | overrides[key]
        elif isinstance(base[key], list):
            merged[key] = list(dict.fromkeys([*base[key], *overrides[key]]))
    return merged
