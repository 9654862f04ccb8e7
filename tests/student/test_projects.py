"""`release`, `start`, `check` and `ci` on a project."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest
from support import GRADER_COMMAND, make_zip, run_cli, write_files
from support.project_uploads import MODULES, PROJECT_SOURCE, add_prefix

from grader.exercise.source_files import read_directory_files

BROKEN_UTILS = {"ml/utils.py": "def mean(values):\n    return 1 / 0\n"}


@pytest.fixture(scope="module")
def released_handout(project_course, tmp_path_factory):
    directory = tmp_path_factory.mktemp("handout")
    run_cli("release", "tools", "--out", directory, cwd=project_course)
    return directory


@pytest.fixture
def handout(released_handout, tmp_path):
    return shutil.copytree(released_handout, tmp_path / "handout")


def run_pytest(directory):
    """Return the last line that plain `pytest` prints. `-P` keeps the directory off `sys.path`, as that command does."""
    command = [sys.executable, "-P", "-m", "pytest", "-q"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False).stdout.splitlines()[-1]


def check_scores(*arguments, cwd, status=0):
    output = run_cli("check", "--json", *arguments, cwd=cwd, status=status).stdout
    return [json.loads(line)["score"] for line in output.splitlines()]


def test_handout_has_no_solution_or_hidden_test_and_runs_under_plain_pytest(handout):
    contents = b"".join(path.read_bytes() for path in handout.rglob("*") if path.is_file())
    assert b"len(values)" not in contents
    assert b"secret  words" not in contents
    assert not list(handout.glob("tools.*"))
    assert run_pytest(handout).startswith("3 failed")
    assert run_pytest(write_files(handout, MODULES)).startswith("3 passed")


def test_start_writes_the_project_and_keeps_edited_modules(project_course, tmp_path):
    write_files(tmp_path, MODULES)
    output = run_cli("start", "tools", tmp_path, cwd=project_course).stdout
    assert "Fill in ml/model.py, ml/utils.py, text/utils.py, then" in output
    assert check_scores(cwd=tmp_path) == [3]
    assert (tmp_path / "reports/tools.html").is_file()


def test_check_accepts_a_directory_a_zip_or_a_module(handout):
    write_files(handout, MODULES | {"../hw.zip": make_zip(add_prefix("hw/", MODULES))})
    assert check_scores(".", "ml/model.py", "ml", "../hw.zip", cwd=handout) == [3, 3, 3, 3]
    assert check_scores(cwd=handout / "text") == [3]


def test_check_identifies_the_project_without_a_marker_file(project_course, tmp_path):
    write_files(tmp_path, add_prefix("ada/", MODULES) | {"bo.zip": make_zip(MODULES)})
    paths = [tmp_path / name for name in ("ada", "ada/ml/utils.py", "bo.zip")]
    assert check_scores(*paths, "--report", tmp_path / "report.html", cwd=project_course) == [3, 3, 3]


def test_check_reports_a_directory_without_modules_as_unreadable(project_course, tmp_path):
    assert check_scores("--exercise", project_course / "exercises/tools", cwd=tmp_path, status=2) == [None]


def test_watch_rechecks_after_a_module_in_any_package_changes_or_is_deleted(handout):
    command = ["timeout", "60", *GRADER_COMMAND, "check", "--watch", "--json"]
    with subprocess.Popen(command, cwd=handout, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            scores = [json.loads(process.stdout.readline())["score"]]
            for path in ("text/utils.py", "ml/utils.py"):
                write_files(handout, {"ml/.swap": MODULES[path]})
                (handout / "ml/.swap").replace(handout / path)
                scores.append(json.loads(process.stdout.readline())["score"])
            (handout / "ml/utils.py").unlink()
            scores.append(json.loads(process.stdout.readline())["score"])
            (handout / "text").rename(handout.parent / "text")
            scores.append(json.loads(process.stdout.readline())["score"])
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert scores == [0, 1, 2, 1, 0]


def test_github_annotation_names_the_module_in_the_repository(handout):
    write_files(handout, MODULES | BROKEN_UTILS)
    environment = {"GITHUB_WORKSPACE": str(handout.parent)}
    output = run_cli("ci", "github", cwd=handout, status=1, env=environment).stdout
    assert output.startswith("::error file=handout/ml/utils.py,line=2,")


def test_gradescope_zip_grades_flat_files_with_the_hidden_tests(project_course, tmp_path):
    run_cli("release", "tools", "--for", "gradescope", "--out", tmp_path, cwd=project_course)
    with zipfile.ZipFile(tmp_path / "tools-autograder.zip") as archive:
        archive.extractall(tmp_path / "source")
    write_files(tmp_path / "submission", {"utils.py": MODULES["text/utils.py"]})
    arguments = ["../submission", "--exercise", "exercises/tools", "--out", "../results"]
    run_cli("ci", "gradescope", *arguments, cwd=tmp_path / "source")
    tests = json.loads((tmp_path / "results/results.json").read_text())["tests"]
    assert sum(test.get("score", 0) for test in tests) == 2
    assert "ml/utils.py was not handed in" in tests[0]["output"]


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--for", "web"), "cannot edit a module"), (("--url", "https://example.edu/lab"), "Colab has nothing to open")],
)
def test_release_refuses_a_target_that_cannot_carry_a_project(project_course, tmp_path, options, message):
    assert message in run_cli("release", "tools", "--out", tmp_path, *options, cwd=project_course, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_worked_version_is_the_solved_project_and_stays_out_of_a_handout(project_course, tmp_path):
    run_cli("release", "tools", "--worked", "--out", tmp_path, cwd=project_course)
    assert run_pytest(tmp_path / "tools-solutions").startswith("3 passed")
    assert "is private" in run_cli("release", "tools", "--out", tmp_path, cwd=project_course, status=2).stderr


def test_project_with_a_notebook_grades_the_notebook_and_not_another_script(tmp_path):
    run_cli("new", "both", cwd=tmp_path)
    write_files(tmp_path / "solutions/both", PROJECT_SOURCE)
    run_cli("build", "both", cwd=tmp_path)
    run_cli("release", "both", cwd=tmp_path)
    handout = write_files(tmp_path / "dist", MODULES | {"train.py": "import os", "reports/both.html": "<html>"})
    files = read_directory_files(handout)
    write_files(tmp_path, {"all.zip": make_zip(files), "modules.zip": make_zip(MODULES | {"train.py": "import os"})})
    output = run_cli(
        "check", "--json", ".", "ml/model.py", "../all.zip", "../modules.zip", cwd=handout, status=2
    ).stdout
    results = [json.loads(line) for line in output.splitlines()]
    assert [result["score"] for result in results] == [3, 3, 3, None]
    assert results[0]["file"] == "both.ipynb"
    assert "There is no notebook or script" in results[-1]["findings"][0]["message"]
