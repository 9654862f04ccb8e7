"""Build the exercises in tests/samples, and small exercises defined inside a test."""

import shutil
from pathlib import Path

from grader.authoring.build.command import build_exercise
from grader.engine.grader import Grader
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles

SAMPLES_DIRECTORY = Path(__file__).parents[1] / "samples"


def build_official_grader(directory, name):
    """Build the exercise `name` of the course in `directory`, and return a `Grader` with its private files."""
    build_exercise(PrivateFiles(load_exercise(directory / "exercises" / name), directory / "solutions" / name))
    exercise = load_exercise(directory / "exercises" / name)
    return Grader(exercise, PrivateFiles(exercise, directory / "solutions" / name))


def build_sample_grader(directory, name):
    """Copy the sample exercise `name` into `directory`, build it, and return its official `Grader`."""
    for part in ("exercises", "solutions"):
        shutil.copytree(SAMPLES_DIRECTORY / part / name, directory / part / name)
    return build_official_grader(directory, name)


def make_course_files(checks, solution, provided_code="import math", settings="", hidden_checks=None):
    """Return the files of an exercise named `e`, by path. Each `test_` function in `checks` becomes a question."""

    def make_checks_module(source):
        return "import pytest\nfrom grader import question\n" + source.replace("def test_", "@question()\ndef test_")

    files = {
        "exercises/e/exercise.toml": f'format = 1\ntitle = "E"\nlimits.cell_seconds = 1\n{settings}',
        "exercises/e/starter.py": f"# %%\n{provided_code}\n# %%\nx = ...",
        "exercises/e/checks.py": make_checks_module(checks),
        "solutions/e/solution.py": solution,
    }
    return files | ({"solutions/e/hidden_checks.py": make_checks_module(hidden_checks)} if hidden_checks else {})


def get_failed_question_ids(result):
    return [question.id for question in result.questions if question.status in ("failed", "blocked")]
