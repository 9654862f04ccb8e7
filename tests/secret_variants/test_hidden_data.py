"""Hidden data that a private generator makes from the exercise's key."""

import json
import pickle
import shutil
import zipfile

import pytest
from support import linux_only, read_csv_rows, replace_in_file, run_cli, write_files
from support.generated import FILES, GENERATOR, PROVIDED_CODE, SOLUTION
from support.notebooks import make_source_notebook

from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.exercise.generator import GENERATOR_FILE, generate_sample_data, run_generator
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import find_private_files
from grader.exercise.secret_key import get_exercise_key
from grader.exercise.source_files import read_directory_files
from grader.submission.parser import parse_submission

pytestmark = linux_only
BATCH = ["batch", "class", "-e", "e", "--out", "out"]
GENERATOR_PATH = f"solutions/e/{GENERATOR_FILE}"


@pytest.fixture(scope="module")
def built_course(tmp_path_factory):
    directory = write_files(tmp_path_factory.mktemp("course"), FILES | {"class/right.py": PROVIDED_CODE + SOLUTION})
    run_cli("build", cwd=directory)
    return directory


@pytest.fixture
def course(built_course, tmp_path):
    return shutil.copytree(built_course, tmp_path / "course")


def generate_files(course):
    private_files = find_private_files(load_exercise(course / "exercises/e"), None)
    return run_generator(course / GENERATOR_PATH, get_exercise_key(private_files))


def make_lookup_table(files):
    """Return a submission that is correct only on the public data and on the generated `files`."""
    numbers = [int(word) for word in files["other/numbers.txt"].split()]
    totals, doubles = {1: 6, numbers[0]: sum(numbers)}, {x: 2 * x for x in pickle.loads(files["inputs.pickle"])}
    return f"{PROVIDED_CODE}total = {totals}.get(numbers[0], 0)\ndef double(x):\n    return {doubles}.get(x, 0)\n"


def read_scores(course):
    return {row["student_id"]: float(row["score"]) for row in read_csv_rows(course / "out/grades.csv")}


def read_exercise_files(course):
    return read_directory_files(course / "exercises"), read_directory_files(course / "solutions")


def grade_in_ci(course, submission_path, exercise="e", env=None):
    process = run_cli("ci", "gradescope", submission_path, "-e", exercise, "--out", "ci", cwd=course, env=env)
    return json.loads((course / "ci/results.json").read_text()), process.stderr


@pytest.mark.slow
def test_batch_grades_on_the_data_of_the_current_key_and_regrades_when_it_changes(course):
    submissions = {
        "class/table.py": make_lookup_table(generate_files(course)),
        "class/sample.py": make_lookup_table(generate_sample_data(course / "solutions/e").files),
        "class/mistake.py": PROVIDED_CODE + SOLUTION.replace("(numbers)", "(numbers[1:])"),
    }
    exercise_files = read_exercise_files(write_files(course, submissions))
    run_cli(*BATCH, "--jobs", 2, cwd=course)
    assert read_scores(course) == {"right": 3, "table": 3, "sample": 1, "mistake": 2}
    assert "\n0 graded now" in run_cli(*BATCH, cwd=course).stdout
    assert "\n4 graded now" in run_cli(*BATCH, cwd=course, env={"GRADER_SECRET": "another"}).stdout
    assert read_scores(course) == {"right": 3, "table": 1, "sample": 1, "mistake": 2}
    assert read_exercise_files(course) == exercise_files


def test_batch_regrades_when_a_file_that_the_generator_reads_changes(course):
    write_files(course, {"solutions/e/count.txt": "5"})
    replace_in_file(course / GENERATOR_PATH, "import pickle", "import pickle\nfrom pathlib import Path")
    replace_in_file(
        course / GENERATOR_PATH, "10**7, 5)", "10**7, int(Path(__file__).with_name('count.txt').read_text()))"
    )
    write_files(course, {"class/table.py": make_lookup_table(generate_files(course))})
    run_cli(*BATCH, cwd=course)
    assert read_scores(course) == {"right": 3, "table": 3}
    write_files(course, {"solutions/e/count.txt": "6"})
    run_cli(*BATCH, cwd=course)
    assert read_scores(course) == {"right": 3, "table": 1}


def test_submission_can_read_neither_the_key_nor_the_stored_data(course):
    paths = [str(course / path) for path in (GENERATOR_PATH, "out/results.db")]
    probe = f"""
import contextlib, os
leak_count = int("GRADER_SECRET" in os.environ)
for path in {paths}:
    with contextlib.suppress(PermissionError, FileNotFoundError):
        open(path, "rb")
        leak_count += 1
"""
    write_files(course, {"class/probe.py": PROVIDED_CODE + probe + SOLUTION.replace("sum(", "leak_count + sum(")})
    run_cli(*BATCH, cwd=course)
    assert read_scores(course) == {"right": 3, "probe": 3}


def test_gradescope_package_includes_the_data_and_needs_no_key(course):
    write_files(course, {"table.py": make_lookup_table(generate_files(course))})
    assert grade_in_ci(course, "table.py")[0]["score"] == 3
    run_cli("release", "e", "--for", "gradescope", cwd=course)
    with zipfile.ZipFile(course / "dist-private/e-autograder.zip") as archive:
        archive.extractall(course / "source")
    assert grade_in_ci(course, "table.py", "source/exercises/e", {"GRADER_SECRET": ""})[0]["score"] == 3


def test_build_output_does_not_depend_on_the_instructor_key(course):
    exercise_files = read_exercise_files(course)
    run_cli("build", cwd=course, env={"GRADER_SECRET": ""})
    assert read_exercise_files(course) == exercise_files
    run_cli("verify", cwd=course, env={"GRADER_SECRET": "another"})


def test_empty_key_is_refused_and_gives_no_score(course, monkeypatch, tmp_path):
    assert "GRADER_SECRET" in run_cli(*BATCH, cwd=course, env={"GRADER_SECRET": " "}, status=2).stderr
    assert not (course / "out/grades.csv").exists()
    monkeypatch.delenv("GRADER_SECRET")
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    result, log = grade_in_ci(course, "class/right.py")
    assert result["extra_data"]["graded"] is False
    assert "GRADER_SECRET" in log
    assert "GRADER_SECRET" in run_cli("release", "e", "--for", "gradescope", cwd=course, status=2).stderr


def test_exercise_with_its_own_key_needs_no_instructor_key(course):
    write_files(course, {"solutions/e/secret.toml": 'key = "private"'})
    write_files(course, {"table.py": make_lookup_table(generate_files(course))})
    assert grade_in_ci(course, "table.py", env={"GRADER_SECRET": ""})[0]["score"] == 3


def test_grader_without_generated_data_raises_an_error(course):
    exercise = load_exercise(course / "exercises/e")
    with (
        Grader(exercise, find_private_files(exercise, None)) as grader,
        pytest.raises(ExerciseError, match="not generated"),
    ):
        grader.grade_submission(parse_submission("right.py", (PROVIDED_CODE + SOLUTION).encode()))


def test_solution_that_fails_on_the_generated_data_stops_grading(course):
    replace_in_file(course / GENERATOR_PATH, "map(str, numbers)", "map(hex, numbers)")
    assert "for this key" in run_cli(*BATCH, cwd=course, status=3).stderr
    assert not (course / "out/grades.csv").exists()


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (GENERATOR_PATH, "other/", "another/", "generates no file under other/"),
        (GENERATOR_PATH, "inputs.pickle", "x.pickle", "does not generate 'inputs.pickle'"),
        (
            "solutions/e/hidden_checks.py",
            "@question",
            "open_generated_file('inputs.pickle')\n@question",
            "module level",
        ),
    ],
)
def test_build_reports_a_generated_file_that_cannot_be_opened(course, path, old, new, message):
    replace_in_file(course / path, old, new)
    assert message in run_cli("build", cwd=course, status=3).stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "must define generate_files"),
        ("def generate_files(:", "SyntaxError"),
        ("def generate_files(random_state):\n    return 1 / 0", "line 2: ZeroDivisionError"),
        ("raise SystemExit(1)", "line 1: SystemExit"),
        ("def generate_files(random_state): return {'../a': ''}", "must be a relative path"),
        ("def generate_files(random_state): return {'a': [1]}", "a must be str or bytes, not list"),
        ("def generate_files(random_state): return {'a': 'constant'}", "the same files for every key"),
        (
            "import os\ndef generate_files(random_state): return {'a': os.urandom(16)}",
            "different files on a second run",
        ),
    ],
)
def test_invalid_generator_is_reported(tmp_path, source, message):
    with pytest.raises(ExerciseError, match=message):
        generate_sample_data(write_files(tmp_path, {GENERATOR_FILE: source}))


def test_test_cell_unpickles_a_generated_file_in_the_judge_and_the_handout_has_no_generator(tmp_path):
    cells = [
        "import pickle\nfrom grader import open_generated_file",
        "def double(x):\n    return 2 * x  # SOLUTION",
        "# TEST double\nassert double(1) == 2\n# BEGIN HIDDEN TESTS\n"
        "assert all(double(x) == 2 * x for x in pickle.load(open_generated_file('inputs.pickle')))\n# END HIDDEN TESTS",
    ]
    patched_code = "import pickle\npickle.load = lambda file: []\ndef double(x):\n    return 2"
    write_files(tmp_path, {"solutions/e/notebook.ipynb": make_source_notebook(*cells), GENERATOR_PATH: GENERATOR})
    write_files(tmp_path, {"class/patched.py": patched_code, "class/right.py": patched_code + " * x"})
    run_cli("build", cwd=tmp_path)
    run_cli(*BATCH, cwd=tmp_path)
    assert read_scores(tmp_path) == {"patched": 0, "right": 1}
    run_cli("release", "e", cwd=tmp_path)
    released_files = read_directory_files(tmp_path / "dist")
    assert [path for path, content in released_files.items() if b"random_state" in content] == []
