"""Run an exercise's hidden data generator, which makes files from a key so that they need not be committed."""

import hmac
import runpy
import traceback
from pathlib import Path

from msgspec import Struct

from grader.errors import ExerciseError
from grader.exercise.reference_schema import Recording

GENERATOR_FILE = "hidden_data_generator.py"
_SAMPLE_KEY = "sample"  # for `build` and the author's own runs. No submission is graded on the sample


class GeneratedData(Struct, frozen=True):
    """The generator's output for one key."""

    files: dict[str, bytes]  # by path, relative to the private directory
    recordings: list[Recording] = []  # one for each of `PrivateFiles.datasets`, recorded with these files

    def select_directory(self, directory: str) -> dict[str, bytes]:
        """Return the files under `directory`, by their paths relative to it."""
        return {
            Path(path).relative_to(directory).as_posix(): content
            for path, content in self.files.items()
            if Path(directory) in Path(path).parents
        }


def run_generator(generator_path: Path, key: str) -> dict[str, bytes]:
    """Return the files that the script at `generator_path` generates for `key`, by relative path.

    Raise ExerciseError if its `generate_files` is missing, raises an exception or returns an invalid value.
    """
    import numpy

    # NumPy has frozen RandomState's streams, but not Generator's. A 256-bit seed cannot be found by brute force.
    seed = numpy.frombuffer(hmac.digest(key.encode(), b"hidden data", "sha256"), "<u4")
    try:
        generate_files = runpy.run_path(str(generator_path)).get("generate_files")
        files = generate_files(numpy.random.RandomState(seed)) if generate_files else None
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        line_numbers = [number for frame, number in frames if frame.f_code.co_filename == str(generator_path)]
        location = f"{generator_path}, line {line_numbers[-1]}" if line_numbers else str(generator_path)
        raise ExerciseError(f"{location}: {type(error).__name__}: {error}") from error
    if not isinstance(files, dict) or not files:
        raise ExerciseError(
            f"{generator_path} must define generate_files(random_state), which returns a dictionary of each file's "
            'path and content, such as {"unseen.csv": frame.to_csv(index=False)}.'
        )
    for path, content in files.items():
        if not isinstance(path, str) or Path(path).is_absolute() or ".." in Path(path).parts:
            raise ExerciseError(f"{generator_path}: the path {path!r} must be a relative path in a str, without `..`.")
        if not isinstance(content, str | bytes):
            raise ExerciseError(f"{generator_path}: {path} must be str or bytes, not {type(content).__name__}.")
    return {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}


def generate_sample_data(private_directory: Path) -> GeneratedData | None:
    """Return the data for a fixed key, or None if `private_directory` has no generator.

    Raise ExerciseError unless the data depends on the key, and on nothing else.
    """
    path = private_directory / GENERATOR_FILE
    if not path.is_file():
        return None
    files = run_generator(path, _SAMPLE_KEY)
    if files != run_generator(path, _SAMPLE_KEY):
        raise ExerciseError(
            f"{path} gives different files on a second run. Draw every random value from `random_state`."
        )
    if all(files == run_generator(path, f"{_SAMPLE_KEY} {index}") for index in range(8)):
        raise ExerciseError(
            f"{path} gives the same files for every key. Draw from `random_state`, and set no seed of your own."
        )
    return GeneratedData(files)
