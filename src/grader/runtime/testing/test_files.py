"""Give a test its own files, which the submission's process does not otherwise receive."""

import importlib
import sys
from pathlib import PurePosixPath

from grader.runtime.working_directory import WorkingDirectory


def install_test_files(files: dict[str, bytes], working_directory: WorkingDirectory) -> None:
    """Write `files` under `working_directory`, over any of the student's, and unload the modules that they replace."""
    if not files:
        return
    working_directory.add_files(files)
    for path in map(PurePosixPath, files):
        if path.suffix == ".py":
            sys.modules.pop(".".join(path.with_suffix("").parts).removesuffix(".__init__"), None)
    importlib.invalidate_caches()
