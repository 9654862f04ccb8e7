"""Find an exercise by its id or its path."""

import difflib
from pathlib import Path

from grader.errors import UsageError
from grader.exercise.loader import Exercise, load_exercise

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
BUNDLED_DIRECTORY = (
    _PACKAGE_DIRECTORY / "exercises"
    if (_PACKAGE_DIRECTORY / "exercises").is_dir()
    else _PACKAGE_DIRECTORY.parents[1] / "exercises"
)


def find_exercise_directories(parent: Path) -> dict[str, Path]:
    """Return the subdirectories of `parent` that have an exercise.toml, by exercise id."""
    return {path.parent.name: path.parent for path in sorted(parent.glob("*/exercise.toml"))}


def list_available_exercises() -> dict[str, Path]:
    """Return the directories of the bundled exercises by id, overridden by those in ./exercises."""
    return find_exercise_directories(BUNDLED_DIRECTORY) | find_exercise_directories(Path.cwd() / "exercises")


def find_exercise(name: str, relative_to: Path = Path()) -> Exercise:
    """Load the exercise `name`, which is an id or a path from `relative_to`. Raise UsageError if there is none."""
    path = relative_to / name
    if path.name == "exercise.toml" and path.is_file():
        return load_exercise(path.parent)
    directories_by_id = list_available_exercises()
    if (path / "exercise.toml").is_file() or (name not in directories_by_id and (path / "checks.py").is_file()):
        return load_exercise(path)
    if name in directories_by_id:
        return load_exercise(directories_by_id[name])
    close_matches = difflib.get_close_matches(name.lower(), directories_by_id, n=1, cutoff=0.4)
    hint = f"Did you mean {close_matches[0]}?" if close_matches else f"There are: {', '.join(directories_by_id)}."
    raise UsageError(f"There is no exercise {name!r}. {hint}")
