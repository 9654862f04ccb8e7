"""Run the package on the Python and library versions of Colab, and of the lesson page's default Pyodide."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from io import BytesIO

import pytest
from support import (
    CORRECT_NOTEBOOK,
    REPOSITORY_ROOT,
    SWAPPED_NOTEBOOK,
    linux_only,
    make_notebook,
    make_solution_notebook,
    require_program,
    verdicts,
)

from grader.authoring.web import bundle, runtime
from grader.exercise import catalog

pytestmark = linux_only
COLAB_PYTHON_VERSION = "3.13"
LOWEST_PYTEST_VERSION = "8.4.2"  # that pyproject.toml allows
PYODIDE_PYTHON_VERSION = "3.14"
PYODIDE_PINS = REPOSITORY_ROOT / "tests/pins/pyodide.txt"
UV_COMMAND = [sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"]
PROJECT_TESTS = [
    "tests/checks/test_project_suite.py::test_solution_passes_every_test_that_can_run",
    "tests/checks/test_project_suite.py::test_one_subtest_that_fails_or_is_skipped_fails_the_test",
]
SELECTED_TESTS = [
    *PROJECT_TESTS,
    "tests/values/test_serialization.py::test_round_trip_preserves_pandas_dtypes_and_labels",
    "tests/submission/test_parser.py::test_cells_are_identical_across_encodings_and_formats",
    "tests/authoring/test_notebook.py::test_batch_grades_visible_and_hidden_tests",
    "tests/authoring/test_bundled_generators.py::test_same_key_gives_the_same_files_on_every_machine",
    "tests/course/test_lateness.py::test_late_penalty_applies_after_manual_marks_and_policy_is_remembered",
    "tests/student/test_kernels.py",
    "tests/evaluation/test_forbid.py",
]
# Emulates the lesson page's worker.js. The arguments are the site directory and the exercise ID. For each notebook in
# that directory, it writes the result to a JSON file with the same stem.
PAGE_SCRIPT = """
import json, os, pathlib, sys
directory = pathlib.Path(sys.argv[1])
os.environ.update(MPLBACKEND="module://grader.runtime.emulation.matplotlib_backend", JOBLIB_MULTIPROCESSING="0")
sys.path.insert(0, str(directory))
from grader.lesson.checker import PageChecker
checker = PageChecker(str(directory / "exercises" / sys.argv[2]), lambda position: None)
for path in sorted(directory.glob("*.ipynb")):
    path.with_suffix(".json").write_text(checker.check_notebook(path.read_text(), ""))
"""


def run_command(*command):
    process = subprocess.run(list(map(str, command)), cwd=REPOSITORY_ROOT, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def require_interpreter(version):
    """Return the path of an installed Python `version`. Without one, fail the test in CI and skip it elsewhere."""
    for directory in os.get_exec_path():
        interpreter = shutil.which(f"python{version}", path=directory)
        # A version manager's shim is on PATH even for a version that is not enabled, and then exits with an error.
        if interpreter and subprocess.run([interpreter, "--version"], capture_output=True, timeout=60).returncode == 0:
            return interpreter
    reason = f"python{version} is not on PATH, and tests download no interpreter"
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def test_selected_tests_pass_on_colab_python(tmp_path, monkeypatch):
    """Use the versions in tests/pins/colab.txt, and the lowest allowed version of every other direct dependency."""
    interpreter = require_interpreter(COLAB_PYTHON_VERSION)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # uv compiles no bytecode in advance
    python = tmp_path / "environment/bin/python"
    run_command(*UV_COMMAND, "venv", "--python", interpreter, tmp_path / "environment")
    version_options = ["--resolution=lowest-direct", "--requirements=tests/pins/colab.txt"]
    run_command(*UV_COMMAND, "pip", "install", "--python", python, *version_options, "--editable", ".")
    run_command(*UV_COMMAND, "pip", "install", "--python", python, "hypothesis", "pip", "playwright")
    assert "7.34" in run_command(python, "-m", "IPython", "--version")
    options = ["-pno:cacheprovider", f"--basetemp={tmp_path / 'nested'}"]
    assert "skipped" not in run_command(python, "-m", "pytest", *options, *SELECTED_TESTS)
    run_command(*UV_COMMAND, "pip", "install", "--python", python, f"pytest=={LOWEST_PYTEST_VERSION}")
    run_command(python, "-m", "pytest", *options, *PROJECT_TESTS)


def test_pyodide_pins_match_its_lock_file(tmp_path):
    npm = require_program("npm")
    run_command(npm, "pack", "--silent", f"--pack-destination={tmp_path}", f"pyodide@{runtime.PYODIDE_VERSION}")
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as archive:
        lock = json.load(archive.extractfile("package/pyodide-lock.json"))
    pins = dict(line.split("==") for line in PYODIDE_PINS.read_text().splitlines() if not line.startswith("#"))
    assert pins == {name: lock["packages"][name]["version"] for name in pins}
    assert lock["info"]["python"].startswith(f"{PYODIDE_PYTHON_VERSION}.")


@pytest.fixture(scope="module")
def pyodide_python(tmp_path_factory):
    """Return a native Python that has only the libraries of PYODIDE_PINS."""
    directory = tmp_path_factory.mktemp("pyodide")
    run_command(*UV_COMMAND, "venv", "--python", require_interpreter(PYODIDE_PYTHON_VERSION), directory)
    python = directory / "bin/python"
    run_command(*UV_COMMAND, "pip", "install", "--python", python, f"--requirements={PYODIDE_PINS}")
    return python


def summarize_result(result):
    scores = [(question["id"], question["score"]) for question in result["questions"]]
    finding_ids = [finding["id"] for finding in result["findings"] if finding["id"] != "other-libraries"]
    return result["status"], scores, finding_ids


@pytest.mark.parametrize("exercise_id", ["manual-metrics", pytest.param("thresholds", marks=pytest.mark.slow)])
def test_page_checker_agrees_with_check_on_pyodide_versions(
    pyodide_python, grade_file, tmp_path, monkeypatch, exercise_id
):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    for content in (bundle.build_libraries_zip(), bundle.build_lesson_zip(catalog.find_exercise(exercise_id), None)):
        zipfile.ZipFile(BytesIO(content)).extractall(tmp_path)
    submissions = []
    if exercise_id == "manual-metrics":
        submissions += [CORRECT_NOTEBOOK, SWAPPED_NOTEBOOK]
        for name in ("right/a_data_frame", "wrong/a_typo", "wrong/library", "wrong/other_split"):
            _, cells = verdicts.read_verdict_file(verdicts.VERDICTS_DIRECTORY / exercise_id / f"{name}.py", exercise_id)
            submissions.append(make_notebook(*cells))
    plot_code = "import matplotlib.pyplot as plt, pandas; plt.plot(pandas.Series([1, 2]))"
    submissions.append(make_solution_notebook(exercise_id, plot_code))
    for index, content in enumerate(submissions):
        (tmp_path / f"{index}.ipynb").write_bytes(content)
    run_command(pyodide_python, "-P", "-c", PAGE_SCRIPT, tmp_path, exercise_id)
    for index, content in enumerate(submissions):
        actual = json.loads((tmp_path / f"{index}.json").read_text())["result"]
        expected = json.loads(grade_file(content, f"{exercise_id}.ipynb", exercise_id).to_json())
        assert summarize_result(actual) == summarize_result(expected), f"{index}.ipynb"
