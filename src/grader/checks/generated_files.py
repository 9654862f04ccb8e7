"""Give a hidden check access to the generated hidden data, which exists only in the judge's memory."""

import io
import sys
from pathlib import Path

from grader.checks.fixtures.context import get_current_case
from grader.checks.proxy.failures import make_exercise_error
from grader.errors import ExerciseError
from grader.exercise.generator import GENERATOR_FILE, generate_sample_data


class _GeneratedFile(io.BytesIO):
    name: str


def open_generated_file(path: str) -> io.BytesIO:
    """Open the generated file at `path` in binary mode. An author's own run of their notebook gets sample data."""
    case = get_current_case()
    if not case:
        if sys._getframe(1).f_globals is not vars(sys.modules["__main__"]):
            raise ExerciseError(f"Call open_generated_file({path!r}) inside a hidden check, not at module level.")
        sample = generate_sample_data(Path.cwd())
        if not sample or path not in sample.files:
            raise FileNotFoundError(f"{Path.cwd() / GENERATOR_FILE} is missing, or does not generate {path!r}.")
        return io.BytesIO(sample.files[path])
    if path not in case.generated_files:
        raise make_exercise_error(f"{GENERATOR_FILE} does not generate {path!r}, or this check is not hidden.")
    file = _GeneratedFile(case.generated_files[path])
    # A test cell's `pickle.load` runs in the judge only if the file's `name` is in one of `case.directories`.
    file.name = str(case.directories[0] / path)
    return file
