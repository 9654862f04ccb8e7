"""Match a student's files to the modules of an exercise, wherever an archive or an LMS has put or renamed them.

A file belongs to the exercise's file of the same name whose directories it shares most, and then whose text it shares
most. A module that no file is named after takes a file that defines most of its functions.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import PurePosixPath

from grader.errors import AmbiguousSubmissionError, UnreadableSubmissionError
from grader.submission.module_text import DEFINITION_PATTERN, decode_source_text
from grader.submission.parser import MAX_CODE_LENGTH

# An LMS's prefix ends with an id or a time (Canvas, Blackboard), "_file_" (Moodle) or " - " (Brightspace).
# The copy suffix is a browser's " (1)", or Canvas's "-1" or "-<uuid>".
_FILE_NAME_PATTERN = re.compile(
    r"(?:.*(?:_\d+_\d+_|anon_\w+?_\d+_|_attempt_[\d-]+_|_assignsubmission_file_| - )(?!copy\.))?"
    r"(?P<stem>.+?)(?P<copy_suffix>(?: ?\(\d+\)|-\d{1,3}|-[\da-f-]{36}){0,4})(?:\.py){1,2}(?:\.txt)?"
)


@dataclass(frozen=True)
class PythonFile:
    """A submitted Python file, or one of the exercise's."""

    path: str
    content: bytes

    @cached_property
    def stem(self) -> str:
        """The casefolded name without what an LMS or a browser adds, or "" if this is not a Python file."""
        return self._name_match["stem"] if self._name_match else ""

    @cached_property
    def copy_suffix(self) -> str:
        return self._name_match["copy_suffix"] if self._name_match else ""

    @cached_property
    def text(self) -> str:
        return decode_source_text(self.content[: 4 * MAX_CODE_LENGTH])

    @cached_property
    def lines(self) -> list[str]:
        """The lines that are not blank, without trailing whitespace."""
        return [line.rstrip() for line in self.text.split("\n") if line.strip()]

    @cached_property
    def defined_names(self) -> set[str]:
        return set(DEFINITION_PATTERN.findall(self.text))

    @cached_property
    def _name_match(self) -> re.Match[str] | None:
        return _FILE_NAME_PATTERN.fullmatch(PurePosixPath(self.path).name.casefold())


def list_python_files(files: Mapping[str, bytes]) -> list[PythonFile]:
    """Return the Python files among `files`, sorted by path."""
    return [file for path in sorted(files) if (file := PythonFile(path, files[path])).stem]


def get_project_root(file_path: str, module_path: str) -> str:
    """Return the directories of `file_path` that precede those it shares with `module_path`, with a trailing "/"."""
    directories = PurePosixPath(file_path).parent.parts
    root_length = len(directories) - _count_shared_directories(file_path, module_path)
    return "".join(f"{directory}/" for directory in directories[:root_length])


def match_modules(
    stubs: Mapping[str, bytes], provided_files: Mapping[str, bytes], files: Mapping[str, bytes], anchor_path: str = ""
) -> dict[str, str]:
    """Return the path in `files` of each module of `stubs` that was submitted, by the module's path.

    `provided_files` are the exercise's other files, whose copies answer no module. Of several versions of a module,
    the one nearest to `anchor_path` is used. Raise UnreadableSubmissionError if the match is still not unique.
    """
    modules = list_python_files(stubs)
    exercise_files = list_python_files({**provided_files, **stubs})
    originals_by_file = _assign_originals(list_python_files(files), exercise_files)
    unnamed_files = [file for file, originals in originals_by_file.items() if not originals]
    matches = {}
    for module in modules:
        named_files = [file for file, originals in originals_by_file.items() if originals == [module]]
        if not named_files:
            _validate_no_undecided_file(module, originals_by_file)
        other_files = [file for file in unnamed_files if not named_files or file.path == anchor_path]
        candidates = named_files + [file for file in other_files if _find_defined_modules(file, modules) == [module]]
        if candidates:
            matches[module.path] = _select_version(module, candidates, PythonFile(anchor_path, b"")).path
    return matches


def _assign_originals(files: list[PythonFile], exercise_files: list[PythonFile]) -> dict[PythonFile, list[PythonFile]]:
    """Return, for each of `files`, the `exercise_files` of which it is most likely a version."""
    # For each original, the most directories that any file of its name shares with it.
    best_counts = {
        original: max(
            (_count_shared_directories(file.path, original.path) for file in files if file.stem == original.stem),
            default=0,
        )
        for original in exercise_files
    }
    return {file: _find_originals(file, best_counts) for file in files}


def _find_originals(file: PythonFile, best_counts: Mapping[PythonFile, int]) -> list[PythonFile]:
    counts = {
        original: _count_shared_directories(file.path, original.path)
        for original in best_counts
        if original.stem == file.stem
    }
    originals = _keep_best(list(counts), lambda original: counts[original])
    originals = _keep_best(originals, lambda original: counts[original] == best_counts[original])
    originals = _keep_best(originals, lambda original: len(file.defined_names & original.defined_names))
    return _keep_best(originals, lambda original: len(set(file.lines).intersection(original.lines)))


def _find_defined_modules(file: PythonFile, modules: list[PythonFile]) -> list[PythonFile]:
    """Return the `modules` of which `file` defines the most functions and classes, if that is over half of them."""
    fractions = {
        module: len(file.defined_names & module.defined_names) / max(1, len(module.defined_names)) for module in modules
    }
    return _keep_best([module for module in modules if fractions[module] > 0.5], lambda module: fractions[module])


def _validate_no_undecided_file(module: PythonFile, originals_by_file: Mapping[PythonFile, list[PythonFile]]) -> None:
    for file, originals in originals_by_file.items():
        if module in originals and file.lines:
            raise UnreadableSubmissionError(
                f"{file.path} could be {' or '.join(original.path for original in originals)}. "
                "Hand in a ZIP file of the whole project, which keeps its folders."
            )


def _select_version(module: PythonFile, versions: list[PythonFile], anchor: PythonFile) -> PythonFile:
    """Return the one of `versions` of `module` to grade. Raise AmbiguousSubmissionError if several differ."""
    roots = {file: get_project_root(file.path, module.path) for file in versions}
    versions = _keep_best(versions, lambda file: file.path == anchor.path)
    versions = _keep_best(versions, lambda file: _is_attempt(file, module))
    versions = _keep_best(versions, lambda file: _count_shared_directories(file.path, module.path))
    versions = _keep_best(versions, lambda file: len(roots[file]) if anchor.path.startswith(roots[file]) else -1)
    versions = _keep_best(versions, lambda file: bool(anchor.stem) and file.copy_suffix == anchor.copy_suffix)
    # A copy inside the project, such as backup/ or build/lib/, yields to the project itself.
    shortest_root = min((roots[file] for file in versions), key=len)
    versions = [file for file in versions if roots[file] == shortest_root or not roots[file].startswith(shortest_root)]
    versions.sort(key=lambda file: (len(file.path), file.path))
    if any(file.lines != versions[0].lines for file in versions[1:]):
        paths = tuple(file.path for file in versions[:10])
        raise AmbiguousSubmissionError(
            f"Any of these could be your {module.path}: {', '.join(paths)}. They differ, so keep only one.", paths
        )
    return versions[0]


def _is_attempt(file: PythonFile, module: PythonFile) -> bool:
    """Return whether `file` is an edited version of the stub `module`, and not just another file of the same name."""
    if file.lines == module.lines:
        return False
    is_in_package = _count_shared_directories(file.path, module.path) > 0
    return is_in_package or not module.defined_names or bool(file.defined_names & module.defined_names)


def _count_shared_directories(file_path: str, module_path: str) -> int:
    """Return how many innermost directories the two paths have in common, ignoring case."""
    file_parts, module_parts = (path.casefold().split("/")[-2::-1] for path in (file_path, module_path))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(file_parts, module_parts, strict=False))))


def _keep_best(files: list[PythonFile], compute_rank: Callable[[PythonFile], float]) -> list[PythonFile]:
    """Return the `files` with the highest rank. A single file is not ranked, so it is not decoded."""
    if len(files) < 2:
        return files
    ranks = [compute_rank(file) for file in files]
    best_rank = max(ranks)
    return [file for file, rank in zip(files, ranks, strict=True) if rank == best_rank]
