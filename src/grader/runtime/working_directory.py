"""Give each run a working directory and process settings that retain nothing from the previous run."""

import contextlib
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from grader.runtime import process_settings


class WorkingDirectory:
    """The directory `root` in which a program runs. It also serves as the home and temporary directory."""

    def __init__(self, root: str) -> None:
        self.root, self.is_used = root, False
        self.module_count = len(sys.modules)
        self.sys_path = [*sys.path, root]
        self._initial_files: dict[str, tuple[int, bytes]] = {}  # by path, the modification time and the content
        self._overwritten_paths: set[str] = set()  # the program wrote these, and then `add_files` did
        tempfile.tempdir = root
        os.environ.update(HOME=root, TMPDIR=root)
        sys.dont_write_bytecode = True

    def reset_for_run(self, files: dict[str, bytes]) -> None:
        """Replace the directory's contents with `files`, and undo the previous run's settings and helper imports."""
        sys.path[:] = self.sys_path
        if self.is_used:
            process_settings.restore_settings()
        self.is_used = True
        os.chdir(self.root)
        for name in os.listdir():
            if os.path.isdir(name):
                shutil.rmtree(name, ignore_errors=True)
            else:
                os.unlink(name)
        self._initial_files, self._overwritten_paths = {}, set()
        self.add_files(files)
        if len(sys.modules) != self.module_count:
            self.unload_helper_modules()

    def add_files(self, files: dict[str, bytes]) -> None:
        """Write `files`, by relative path, as files that the program did not write."""
        self._overwritten_paths.update(filter(self._is_written, files))
        with contextlib.chdir(self.root):
            write_files(files)
            self._initial_files |= {
                path: (os.stat(path).st_mtime_ns, files[path]) for path in filter(os.path.isfile, files)
            }

    def list_written_files(self) -> list[str]:
        """Return the relative paths of the files that the program has created or rewritten since `reset_for_run`."""
        paths = [path.relative_to(self.root).as_posix() for path in Path(self.root).rglob("*")]
        return sorted({*filter(self._is_written, paths), *self._overwritten_paths})

    def _is_written(self, relative_path: str) -> bool:
        # The content counts too, since a write in the same clock tick leaves the time unchanged.
        path = Path(self.root, relative_path)
        return path.is_file() and self._initial_files.get(relative_path) != (path.stat().st_mtime_ns, path.read_bytes())

    def hash_files(self, relative_paths: list[str]) -> list[str]:
        """Return the SHA-256 digest of each of `relative_paths`, or "" for one that is not a file."""
        paths = [Path(self.root, path) for path in relative_paths]
        return [hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "" for path in paths]

    def unload_helper_modules(self) -> None:
        """Remove the modules that were imported from the directory, so that the next import runs them again."""
        for name, module in list(sys.modules.items()):
            attributes = vars(module) if hasattr(module, "__dict__") else {}
            # A namespace package has no file, and would keep the last run's submodules as attributes.
            origin = attributes.get("__file__") or next(iter(getattr(attributes.get("__path__"), "_path", ())), None)
            if name != "__main__" and isinstance(origin, str) and os.path.abspath(origin).startswith(self.root):
                del sys.modules[name]
        self.module_count = len(sys.modules)
        sys.path_importer_cache.pop(self.root, None)


def merge_files(
    student_files: dict[str, bytes], data_copies: dict[str, bytes], exercise_files: dict[str, bytes]
) -> dict[str, bytes]:
    """Return the contents of a run's working directory, by relative path.

    The exercise's file wins for data, and the student's for a module, unless `data_copies` has that path too.
    """
    student_modules = {
        path: content for path, content in student_files.items() if path.endswith(".py") and path not in data_copies
    }
    return student_files | data_copies | exercise_files | student_modules


def write_files(files: dict[str, bytes]) -> None:
    """Write `files`, a mapping of relative path to content, under the current directory."""
    for name, content in files.items():
        try:
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            with open(name, "wb") as file:
                file.write(content)
        except (FileExistsError, NotADirectoryError, IsADirectoryError):  # a file and a directory share a path
            continue
