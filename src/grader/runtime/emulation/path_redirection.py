"""Redirect paths from the student's machine: reads to the exercise's data files, writes to the working directory."""

import builtins
import functools
import io
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy

from grader.runtime.protocol import RedirectedPath, SourceLine
from grader.runtime.tracebacks import get_current_line

_SAVED_DIRECTORY = ".saved"  # subdirectory that receives writes to paths outside the working directory
_SYSTEM_PREFIXES = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/")
_USER_PATH_PATTERN = re.compile(r"/(content|kaggle|Users|Volumes|home|media|mnt|tmp|var/folders)(/|$)|[A-Za-z]:")
_GRADESCOPE_PATH_PATTERN = re.compile(r"/autograder/(submission|source)(/.*|)")
_DRIVE_PATTERN = re.compile(r"[A-Za-z]:[/\\]")
_PARENT_PATH_PATTERN = re.compile(r"(?:\./)?(?:\.\./)+(.+?)/*")
_MAX_RECORDED_REDIRECTS = 20
_original_stat, _original_mkdir = os.stat, os.mkdir


@dataclass
class _RedirectionState:
    working_directory: str = ""  # empty between runs, which disables redirection
    data_files: Collection[str] = ()
    is_project: bool = False  # paths inside the working directory are left alone, as pytest and its tests expect
    excluded_prefixes: tuple[str, ...] = ()
    redirected_paths: dict[str, RedirectedPath] = field(default_factory=dict)


run_state = _RedirectionState()


def patch_file_functions() -> None:
    """Wrap the file functions of `io`, `os` and NumPy. Libraries that open files from C are not redirected."""
    builtins.open = io.open = _PathTranslatingWrapper(io.open, _translate_open_path)
    os.open = _PathTranslatingWrapper(os.open, _translate_os_open_path)
    for name in ("stat", "lstat", "access", "remove", "unlink", "chmod", "utime", "rmdir"):
        setattr(os, name, _PathTranslatingWrapper(getattr(os, name), _translate_read_path))
    for name in ("listdir", "scandir"):
        setattr(os, name, _PathTranslatingWrapper(getattr(os, name), _translate_listing_path))
    os.mkdir = _PathTranslatingWrapper(os.mkdir, _translate_write_path)
    os.chdir = _PathTranslatingWrapper(os.chdir, _translate_chdir_path)
    os.rename, os.replace = _wrap_rename(os.rename), _wrap_rename(os.replace)
    # NumPy's DataSource holds a reference to the unpatched `open`, so it needs its own wrapper.
    data_source_class = numpy.lib.npyio.DataSource
    original_open = data_source_class.open
    data_source_class.open = lambda self, path, *args, **kwargs: original_open(  # type: ignore[method-assign]
        self, _translate_read_path(path), *args, **kwargs
    )


def start_redirection(working_directory: str, data_files: Collection[str], is_project: bool = False) -> None:
    if not run_state.excluded_prefixes:
        directories = [path for path in (*sys.path, sys.prefix) if path and path != working_directory]
        run_state.excluded_prefixes = (*_SYSTEM_PREFIXES, *(os.path.join(directory, "") for directory in directories))
    run_state.working_directory, run_state.data_files, run_state.redirected_paths = working_directory, data_files, {}
    run_state.is_project = is_project


def pause_redirection() -> None:
    run_state.working_directory = ""


class _PathTranslatingWrapper:
    """Calls `original` with its path argument translated.

    This is a callable object because a function, unlike a builtin, becomes a method when stored on a class.
    """

    def __init__(self, original: Callable[..., Any], translate: Callable[..., str]) -> None:
        functools.update_wrapper(self, original)
        self._original, self._translate = original, translate
        self.__module__ = "io" if original is io.open else "os"  # pickle looks the wrapper up in this module

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and kwargs.get("dir_fd") is None and (path := _get_redirectable_path(args[0])):
            translated_path = self._translate(path, *args[1:2], **kwargs)
            if translated_path != path:
                args = (translated_path, *args[1:])
        return self._original(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._original.__name__


def _wrap_rename(original: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(original)
    def move_path(src: Any, dst: Any, **kwargs: Any) -> None:
        if not kwargs and (source := _get_redirectable_path(src)) and (target := _get_redirectable_path(dst)):
            src, dst = _translate_read_path(source), _translate_write_path(target)
        original(src, dst, **kwargs)

    return move_path


def _get_redirectable_path(path: object) -> str:
    """Return `path` as a string, or an empty string if it must not be redirected."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else ""
    if not run_state.working_directory or not isinstance(text, str) or "\0" in text:
        return ""
    if run_state.is_project and _is_in_working_directory(text):
        return ""
    is_excluded = text.startswith(run_state.excluded_prefixes) and not text.startswith(run_state.working_directory)
    return "" if is_excluded else text


def _translate_open_path(path: str, mode: str = "r", **_: object) -> str:
    return _translate_write_path(path) if set(mode) & set("wax") else _translate_read_path(path)


def _translate_os_open_path(path: str, flags: int = 0, **_: object) -> str:
    return _translate_write_path(path) if flags & os.O_CREAT else _translate_read_path(path)


def _translate_read_path(path: str, *_: object, **__: object) -> str:
    """Return `path` if it exists in the working directory, else its saved copy or matching data file, if any."""
    if not _get_redirectable_path(path) or (_is_in_working_directory(path) and _is_existing_path(path)):
        return path
    if _is_existing_path(_get_saved_path(path)):
        return _get_saved_path(path)
    if run_state.is_project and (match := _GRADESCOPE_PATH_PATTERN.fullmatch(path)):
        return run_state.working_directory + match[2]
    if name := _match_data_file(path):
        _record_redirect(path, name)
        return os.path.join(run_state.working_directory, name)
    if imported_path := _find_imported_path(path):
        return imported_path
    if not _is_existing_path(path) and _is_pandas_directory_check():
        return run_state.working_directory
    return path


def _find_imported_path(path: str) -> str:
    """Return where `grader import` stores `path` if that starts with `../` and is the exercise's, or else ""."""
    parent_match = _PARENT_PATH_PATTERN.fullmatch(path)
    name = parent_match[1] if parent_match else ""
    is_imported = name and any(f"{file}/".startswith(f"{name}/") for file in run_state.data_files)
    return os.path.join(run_state.working_directory, name) if is_imported else ""


def _is_pandas_directory_check() -> bool:
    """Return whether pandas is checking a parent directory before saving. Other callers must see it as missing."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "check_parent_directory":
        frame = frame.f_back
    return bool(frame)


def _translate_write_path(path: str, *_: object, **__: object) -> str:
    """Return a writable path for `path`, creating the parent directories that existed on the student's machine."""
    target = path if _is_in_working_directory(path) else _get_saved_path(path)
    _make_directories(os.path.dirname(os.path.abspath(target)))
    return target


def _translate_listing_path(path: str, **_: object) -> str:
    """Translate `path` for listing. A missing user directory is assumed to have held the exercise's files."""
    translated_path = _translate_read_path(path)
    if _USER_PATH_PATTERN.match(path) and not _is_existing_path(translated_path):
        return run_state.working_directory
    return translated_path


def _translate_chdir_path(path: str, **_: object) -> str:
    """Return `path` if it exists in the working directory. Otherwise record it, and return the current directory."""
    if _is_in_working_directory(path) and _is_existing_path(path):
        return path
    _record_redirect(path, "")
    return os.curdir


def _match_data_file(path: str) -> str | None:
    """Return the data file that shares the most trailing components with `path`, ignoring case, or None."""
    path_parts = re.split(r"[/\\]+", path.casefold())
    suffix_lengths = {
        name: _count_common_suffix(path_parts, name.casefold().split("/")) for name in run_state.data_files
    }
    max_length = max(suffix_lengths.values(), default=0)
    best_matches = [name for name, length in suffix_lengths.items() if length and length == max_length]
    if len(best_matches) > 1:  # a tie is ambiguous unless one file's whole relative path matches
        best_matches = [name for name in best_matches if suffix_lengths[name] == name.count("/") + 1]
    return best_matches[0] if best_matches else None


def _count_common_suffix(path_parts: list[str], candidate_parts: list[str]) -> int:
    count = 0
    while count < min(len(path_parts), len(candidate_parts)) and path_parts[-1 - count] == candidate_parts[-1 - count]:
        count += 1
    return count


def _is_in_working_directory(path: str) -> bool:
    if _DRIVE_PATTERN.match(path) and os.name != "nt":
        return False
    return os.path.join(os.path.abspath(path), "").startswith(os.path.join(run_state.working_directory, ""))


def _get_saved_path(path: str) -> str:
    absolute_path = path if _DRIVE_PATTERN.match(path) else os.path.abspath(path)
    parts = [part for part in re.split(r"[/\\:]", absolute_path) if part not in ("", ".", "..")]
    return os.path.join(run_state.working_directory, _SAVED_DIRECTORY, *parts)


def _is_existing_path(path: str) -> bool:
    try:
        _original_stat(path)
    except OSError:
        return False
    return True


def _make_directories(directory: str) -> None:
    if not _is_existing_path(directory):
        _make_directories(os.path.dirname(directory))
        _original_mkdir(directory)


def _record_redirect(path: str, data_file: str) -> None:
    if path not in run_state.redirected_paths and len(run_state.redirected_paths) < _MAX_RECORDED_REDIRECTS:
        escaped_path = ascii(path[-200:])[1:-1][-200:]
        line = get_current_line() or SourceLine(0, 0)
        run_state.redirected_paths[path] = RedirectedPath(escaped_path, data_file[:200], line)
