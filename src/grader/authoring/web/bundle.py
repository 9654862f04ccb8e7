"""Build the ZIPs that a lesson page unpacks: this grader, its libraries, and the exercise's public files."""

import re
from importlib import metadata
from pathlib import PurePosixPath

from grader.authoring.release.archives import build_zip
from grader.authoring.release.handout import build_public_files
from grader.engine.grader import Grader
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.source_files import read_package_files
from grader.lesson.checker import SNAPSHOTS_FILE_NAME
from grader.lesson.snapshot import export_snapshot
from grader.values import wire_format

_LIBRARIES = ("pytest", "ipython", "jinja2", "platformdirs")
_EXCLUDED_LIBRARIES = {"jedi", "pexpect", "psutil", "colorama"}
_EXCLUDED_PACKAGE_PREFIXES = ("authoring/", "ci/", "cli/", "course/", "lms/")


def build_libraries_zip() -> bytes:
    """Return a ZIP of the installed `_LIBRARIES` and their dependencies, with their licences.

    Each is pure Python, or works without its C extension.
    """
    files, pending_names, seen_names = {}, list(_LIBRARIES), set(_EXCLUDED_LIBRARIES)
    while pending_names:
        name = pending_names.pop().lower().replace("_", "-")
        if name in seen_names or not (distribution := next(iter(metadata.distributions(name=name)), None)):
            continue
        seen_names.add(name)
        pending_names += [re.split(r"[^\w.-]", line)[0] for line in distribution.requires or () if "extra" not in line]
        for path in distribution.files or ():
            if _should_bundle_file(PurePosixPath(path)):
                files[str(path)] = path.read_binary()
    return build_zip(files)


def _should_bundle_file(path: PurePosixPath) -> bool:
    if ".." in path.parts or "tests" in path.parts:
        return False
    if path.parts[:2] == ("pygments", "lexers"):
        return path.stem in ("__init__", "_mapping", "python", "special", "diff")
    return path.suffix not in (".pyc", ".pyi", ".so", ".pyd", ".c") and path.name not in ("RECORD", "direct_url.json")


def build_lesson_zip(exercise: Exercise, private: PrivateFiles | None) -> bytes:
    """Return a ZIP of the grader's browser packages, the public files of `exercise`, and its snapshots."""
    files = {
        f"grader/{name}": content
        for name, content in read_package_files().items()
        if not name.startswith(_EXCLUDED_PACKAGE_PREFIXES)
    }
    files |= {
        f"exercises/{exercise.id}/{name}": content for name, content in build_public_files(exercise, private).items()
    }
    with Grader(exercise) as grader:
        snapshots = [
            export_snapshot(*dataset_key, snapshot) for dataset_key, snapshot in grader.build_public_snapshots().items()
        ]
    if not all(snapshots):
        snapshots = []  # the page then runs the provided code itself
    files[f"exercises/{exercise.id}/{SNAPSHOTS_FILE_NAME}"] = wire_format.dumps(snapshots)
    return build_zip(files)
