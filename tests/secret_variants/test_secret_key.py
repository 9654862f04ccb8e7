"""Secret variants are derived from a key, so they are the same on every run and machine, and after a comment edit."""

import json
import shutil
import stat
import zipfile

import pytest
from numpy.random import RandomState
from support import copy_course, linux_only, replace_in_file, run_cli, write_files
from support.notebooks import make_source_notebook

from grader.engine.grader import Grader
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import find_private_files
from grader.exercise.secret_key import get_exercise_key, get_instructor_key
from grader.exercise.secret_variants import decode_variant_set
from grader.secret_variants import setup

pytestmark = linux_only
PROVIDED_CODE = "import numpy as np\nmarks = np.random.randint(0, 100, 90)"
CELLS = [
    PROVIDED_CODE,
    "above_count = (marks > 50).sum()  # SOLUTION",
    "# TEST above\nassert above_count == reference.above_count",
]


@pytest.fixture(scope="module")
def built_course(tmp_path_factory):
    files = {
        "solutions/e/notebook.ipynb": make_source_notebook(*CELLS),
        "ann.py": f"{PROVIDED_CODE}\nabove_count = (marks >= 50).sum()",
    }
    directory = write_files(tmp_path_factory.mktemp("course"), files)
    run_cli("build", cwd=directory)
    return directory


@pytest.fixture
def course(built_course, tmp_path):
    return shutil.copytree(built_course, tmp_path / "course")


@pytest.fixture
def missing_key_path(monkeypatch, tmp_path):
    """Return the path of the instructor's key on a machine that has none yet."""
    monkeypatch.delenv("GRADER_SECRET")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return tmp_path / "config/grader/secret.key"


def get_seeds(course, exercise_id="e"):
    exercise = load_exercise(course / "exercises" / exercise_id)
    private_files = find_private_files(exercise, None)
    with Grader(exercise, private_files) as grader:
        seeds = [variant.shuffle_seed for variant in setup.prepare_secret_variants(grader, private_files).variants]
    assert len(seeds) == 3
    return seeds


def test_build_prefers_seeds_on_which_a_boundary_mutant_fails(course):
    assert all(50 in RandomState(seed).randint(0, 100, 90) for seed in get_seeds(course))
    run_cli("ci", "gradescope", "ann.py", "-e", "e", "--out", "out", cwd=course)
    assert json.loads((course / "out/results.json").read_text())["score"] == 0.5


def test_seeds_are_unchanged_by_another_machine_a_comment_or_a_rebuild(course, missing_key_path):
    seeds = get_seeds(course)
    replace_in_file(course / "exercises/e/exercise.toml", "format = 1", "format = 1  # a comment")
    assert get_seeds(course) == seeds
    run_cli("build", cwd=course)
    assert get_seeds(course) == seeds
    assert not missing_key_path.exists()


def test_different_key_gives_different_seeds(course):
    seeds = get_seeds(course)
    replace_in_file(course / "solutions/e/secret.toml", 'key = "', 'key = "0')
    assert not set(get_seeds(course)) & set(seeds)


def test_exercise_without_a_key_file_has_the_same_seeds_on_every_machine(course, monkeypatch):
    for name in ("secret.toml", "secret-variants.json"):
        (course / "solutions/e" / name).unlink()
    seeds = get_seeds(course)
    monkeypatch.setenv("GRADER_SECRET", "another")
    assert get_seeds(course) == seeds


@pytest.mark.slow
def test_public_exercise_uses_the_instructor_key_and_the_autograder_includes_its_seeds(tmp_path, monkeypatch):
    course = copy_course(tmp_path, "manual-metrics")
    seeds = get_seeds(course, "manual-metrics")
    run_cli("release", "manual-metrics", "--for", "gradescope", "--out", "private", cwd=course)
    with zipfile.ZipFile(course / "private/manual-metrics-autograder.zip") as archive:
        variant_set = decode_variant_set(archive.read("solutions/manual-metrics/secret-variants.json"))
    assert [variant.shuffle_seed for variant in variant_set.variants] == seeds
    monkeypatch.setenv("GRADER_SECRET", "another")
    assert not set(get_seeds(course, "manual-metrics")) & set(seeds)


def test_instructor_key_is_created_once_and_is_private(missing_key_path):
    key = get_instructor_key()
    assert len(key) == 64
    assert get_instructor_key() == key
    assert stat.S_IMODE(missing_key_path.stat().st_mode) == 0o600


def test_ci_machine_creates_no_key_that_the_next_job_would_lack(tmp_path, missing_key_path, monkeypatch):
    monkeypatch.setenv("CI", "true")
    exercise = load_exercise(copy_course(tmp_path, "thresholds") / "exercises/thresholds")
    private_files = find_private_files(exercise, None)
    key = get_exercise_key(private_files)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "next job"))
    assert (get_exercise_key(private_files), missing_key_path.exists()) == (key, False)
