"""Find the Python modules of an exercise that students complete, and attach the submitted ones or their stubs."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from msgspec.structs import replace

from grader.errors import UnreadableSubmissionError
from grader.exercise import regions
from grader.exercise.imported_files import find_imported_files
from grader.exercise.loader import Exercise
from grader.exercise.markers import RegionError
from grader.exercise.module_matching import PythonFile, list_python_files, match_modules
from grader.submission.module_text import make_importable
from grader.submission.parser import MAX_CODE_LENGTH, Module, Submission

_PYTEST_FILES = ("conftest.py", "pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")


@lru_cache(maxsize=256)
def make_stub(module_source: bytes) -> bytes | None:
    """Return `module_source` without its solution regions, or None if it has none and so is provided code."""
    text = module_source.decode(errors="surrogateescape").replace("\r\n", "\n")
    try:
        if not regions.has_solution(text, is_code=True):
            return None
        stub = regions.replace_solutions_with_stubs(text, checked_names=set(re.findall(r"\w+", text)))
    except RegionError:  # an unpaired marker delimits no region
        return None
    return f"{stub}\n".encode(errors="surrogateescape")


def get_module_stubs(exercise: Exercise) -> dict[str, bytes]:
    """Return the stub of each module of `exercise` that has solution regions, by its path beside the notebook."""
    assets_directory = exercise.directory / "assets"  # earlier versions put a module there if only tests import it
    modules = {
        path.relative_to(assets_directory).as_posix(): path.read_bytes() for path in assets_directory.rglob("*.py")
    }
    modules |= {path: content for path, content in exercise.datasets[0].files.items() if path.endswith(".py")}
    stored_stubs = {path: modules[path] for path in (*exercise.settings.modules, *exercise.reference.stubbed_modules)}
    return {path: stub for path, content in modules.items() if (stub := make_stub(content))} | stored_stubs


def is_module_name(exercise: Exercise, path: str) -> bool:
    """Return whether the file at `path` is named after a module of `exercise` that students complete."""
    stem = PythonFile(path, b"").stem
    return bool(stem) and any(module.stem == stem for module in list_python_files(get_module_stubs(exercise)))


def remove_handout_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return `files` without the handout's copy of any exercise, which has stubs of the same names as the modules."""
    prefixes = tuple(path.removesuffix("exercise.toml") for path in files if path.endswith("/exercise.toml"))
    return {path: content for path, content in files.items() if not path.startswith(prefixes)}


def find_submitted_modules(exercise: Exercise, files: Mapping[str, bytes], anchor_path: str = "") -> dict[str, str]:
    """Return the path in `files` of each module of `exercise` that they include. See `match_modules`."""
    if stubs := get_module_stubs(exercise):
        return match_modules(stubs, exercise.supporting_files, remove_handout_files(files), anchor_path)
    return {}


def add_missing_modules(exercise: Exercise, submission: Submission) -> Submission:
    """Return `submission` with the modules among its helper files, and a stub for each one that is missing."""
    files = submission.helper_files
    return attach_files(exercise, submission, files, find_submitted_modules(exercise, files))


def attach_files(
    exercise: Exercise, submission: Submission, files: Mapping[str, bytes], matches: Mapping[str, str], root: str = ""
) -> Submission:
    """Return `submission` with `files` as its helper files, relative to the directory `root`, and with its modules.

    `matches` has the path in `files` of each submitted module. Any other module gets its stub, so that the solved one
    is never imported.
    """
    stubs = get_module_stubs(exercise)
    # Files under `root` sort last, so that they win a name collision once the prefix is removed.
    sorted_paths = sorted(files, key=lambda path: (path.startswith(root), path))
    submitted_paths = {path.removeprefix(root): path for path in sorted_paths}
    if exercise.settings.modules:
        submitted_paths = _remove_test_suite(exercise, submitted_paths)
    submitted_paths = {path: name for path, name in submitted_paths.items() if path not in stubs} | dict(matches)
    project_paths = [*stubs, *exercise.datasets[0].files]
    imported_paths = find_imported_files(submission.code, matches, files, submitted_paths, project_paths)
    helper_files = stubs | {path: files[name] for path, name in (submitted_paths | imported_paths).items()}
    helper_files |= {path: make_importable(helper_files[path]) for path in (*matches, *imported_paths)}
    originals = exercise.datasets[0].files | stubs
    modules = [
        Module(path, name, is_edited=not _has_same_lines(helper_files[path], originals.get(path, b"")))
        for path, name in (dict.fromkeys(sorted(stubs), "") | dict(matches) | imported_paths).items()
    ]
    modules = [module for module in modules if module.is_edited or module.path in stubs]
    return replace(submission, helper_files=helper_files, modules=_limit_modules(modules, helper_files, stubs))


def _remove_test_suite(exercise: Exercise, submitted_paths: dict[str, str]) -> dict[str, str]:
    """Return `submitted_paths` without the student's copy of the tests, and without any configuration of pytest."""
    suite_paths = exercise.supporting_files.keys() - exercise.datasets[0].files.keys()
    return {
        path: name
        for path, name in submitted_paths.items()
        if path in exercise.datasets[0].files or not (path in suite_paths or PurePosixPath(path).name in _PYTEST_FILES)
    }


def _has_same_lines(content: bytes, original: bytes) -> bool:
    return content == original or PythonFile("", content).lines == PythonFile("", original).lines


def _limit_modules(modules: list[Module], files: Mapping[str, bytes], stubs: Mapping[str, bytes]) -> list[Module]:
    """Return the `modules` that fit in a report. Raise UnreadableSubmissionError if one of `stubs` does not."""
    listed_modules, remaining_bytes = [], MAX_CODE_LENGTH + sum(map(len, stubs.values()))
    for module in modules:
        if len(files[module.path]) <= remaining_bytes:
            listed_modules.append(module)
            remaining_bytes -= len(files[module.path])
        elif module.path in stubs:
            raise UnreadableSubmissionError(
                f"{module.submitted_path or module.path} brings your code over the limit of {MAX_CODE_LENGTH >> 20} MB."
            )
    return listed_modules
