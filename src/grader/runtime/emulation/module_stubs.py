"""Provide stubs for Colab, marimo, Otter, nose and grader's generated cells.

Only student code can import the stub modules, so a library that probes for one does not find it.
"""

import importlib.machinery
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import NoReturn

from IPython.display import Markdown

from grader.runtime.emulation import data_loaders, import_patches, path_redirection, progress_bars
from grader.submission.nose_stub import build_nose_modules


def install_stubs() -> None:
    vars(sys.modules["grader"]).update(check=_do_nothing, fetch=_do_nothing)
    sys.meta_path.insert(0, StubFinder({"google.colab", "marimo", "otter", "nose", "nose.tools"}))
    sys.meta_path.append(StubFinder({"google"}))  # last, since other packages share that name
    import_patches.install_patches(progress_bars.PATCHES | data_loaders.PATCHES)


class StubFinder:
    """The finder and loader of the stub modules in `names`."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names or not _is_called_by_student():
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType | None:
        return build_nose_modules()[spec.name] if spec.name.startswith("nose") else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ == "google.colab":
            drive = SimpleNamespace(mount=_do_nothing, flush_and_unmount=_do_nothing)
            vars(module).update(drive=drive, files=SimpleNamespace(upload=_simulate_upload, download=_do_nothing))
        if module.__name__ == "marimo":
            vars(module).update(md=Markdown, __getattr__=_raise_marimo_missing)
        if module.__name__ == "otter":
            vars(module).update(Notebook=_OtterNotebook)


class _OtterNotebook:
    """A no-op `otter.Notebook`: the judge runs the checks, and nothing needs exporting."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self.check = self.check_all = self.export = self.to_pdf = self.submit = _do_nothing


def _is_called_by_student() -> bool:
    """Return whether the caller's caller, ignoring importlib's frames, is in a cell, a test or a helper module."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen"):
        frame = frame.f_back
    prefixes = ("<cell ", "<test cell>", path_redirection.run_state.working_directory or "<cell ")
    return frame.f_code.co_filename.startswith(prefixes)


def _raise_marimo_missing(name: str) -> NoReturn:
    """Treat all of marimo but `md` as a missing library, so that its uses are skipped and tracked."""
    if name.startswith("_") or not _is_called_by_student():
        raise AttributeError(name)
    raise ModuleNotFoundError("No module named 'marimo'", name="marimo")


def _do_nothing(*args: object, **kwargs: object) -> None:
    pass


def _simulate_upload(*args: object, **kwargs: object) -> dict[str, bytes]:
    """Return the exercise's data files, as if the student had selected them in Colab's upload dialog."""
    state = path_redirection.run_state
    return {Path(name).name: Path(state.working_directory, name).read_bytes() for name in state.data_files}
