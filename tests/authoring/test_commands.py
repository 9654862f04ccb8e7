"""The `new`, `build`, `verify` and `release` commands, on exercises that are written as files."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import REPOSITORY_ROOT, make_solution_notebook, replace_in_file, run_cli, write_files


@pytest.fixture(scope="module")
def scaffolded_course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    run_cli("new", "iris", "--files", cwd=directory)
    return directory


@pytest.fixture
def course(scaffolded_course, tmp_path):
    return shutil.copytree(scaffolded_course, tmp_path / "course")


def test_new_exercise_verifies_and_is_never_overwritten(course):
    assert "0 of" in run_cli("verify", cwd=course).stdout
    assert "exists already" in run_cli("new", "iris", cwd=course, status=2).stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "expected_message"),
    [
        (
            "exercises/iris/starter.py",
            "mean = ...\nspread = ...",
            "spread = ...\nmean = lengths.mean()",
            "it earns points for mean",
        ),
        ("solutions/iris/mistakes.toml", "> 5).sum()", "> 5.01).mean()", "is not caught"),
        (
            "solutions/iris/mistakes.toml",
            "why =",
            'why = "A."\n[[mistake]]\nid = "twin"\ncode = "share_long = sum(lengths > 5)"\nwhy =',
            "is reported as count-not-share",
        ),
    ],
)
@pytest.mark.slow
def test_verify_reports_a_passing_starter_or_a_misdiagnosed_mistake(course, file, old, new, expected_message):
    replace_in_file(course / file, old, new)
    run_cli("build", cwd=course)
    assert expected_message in run_cli("verify", "iris", cwd=course, status=1).stdout


def test_verify_reports_a_solution_edited_since_the_build(course):
    replace_in_file(course / "solutions/iris/solution.py", "lengths.mean()", "lengths.mean() + 1")
    assert "stale" in run_cli("verify", cwd=course, status=1).stdout


def test_build_warns_when_zero_would_pass_for_a_tiny_value(course):
    replace_in_file(course / "solutions/iris/solution.py", "lengths.mean()", "lengths.mean() * 6e-13")
    assert "`mean` is as small as 3e-12, so zero would pass" in run_cli("build", cwd=course).stdout
    replace_in_file(course / "exercises/iris/exercise.toml", "variants =", "answers.mean.tolerance = 3e-15\nvariants =")
    assert "Note" not in run_cli("build", cwd=course).stdout
    write_files(course, {"w.py": "mean = 0"})
    assert json.loads(run_cli("check", "w.py", "-e", "iris", "--json", cwd=course, status=1).stdout)["score"] == 0


def test_build_rejects_an_answer_that_contains_a_timing(course):
    timed_source = "from sklearn import model_selection, svm\nmean = model_selection.cross_validate(svm.SVC(), *load_iris(return_X_y=True))"
    replace_in_file(course / "solutions/iris/solution.py", "mean = lengths.mean()", timed_source)
    assert "at the key 'fit_time'" in run_cli("build", cwd=course, status=3).stderr


def test_verify_lists_mutants_that_survive_a_weak_check(course):
    replace_in_file(course / "exercises/iris/checks.py", "student.spread == reference.spread", "student.spread > 0")
    run_cli("build", cwd=course)
    assert "line 2: spread = lengths.max() + lengths.min()" in run_cli("verify", cwd=course).stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "expected_message"),
    [
        ("solutions/iris/solution.py", "lengths.min()", "lengths.least()", "solution.py, line 2: AttributeError"),
        ("exercises/iris/starter.py", ".data[", ".dat[", "starter.py, line 7: AttributeError"),
        (
            "solutions/iris/mistakes.toml",
            "why =",
            "because =",
            "mistakes.toml: Object contains unknown field `because`",
        ),
        ("solutions/iris/mistakes.toml", "> 5)", "> 5", "`code` of count-not-share, line 1"),
        (
            "exercises/iris/checks.py",
            "@question(points=1)\ndef test_mean",
            "def test_mean",
            "checks.py, line 4: test_mean needs @question",
        ),
        (
            "exercises/iris/checks.py",
            "test_mean(student,",
            "test_mean(student, tmp_pth,",
            "there is no fixture `tmp_pth`",
        ),
        ("exercises/iris/checks.py", "assert student.mean", "return student.mean", "must assert"),
        (
            "solutions/iris/solution.py",
            "lengths.mean()",
            "__import__('time').perf_counter() % 1",
            "not the same on two runs",
        ),
        (
            "exercises/iris/checks.py",
            "assert student.mean == reference.mean",
            "assert (student.mean == 1, 'no')",
            "line 7: this assertion is always true",
        ),
        (
            "exercises/iris/checks.py",
            "== reference.mean",
            "== reference.mean or math.isnan(1)",
            "line 7: undefined name 'math'",
        ),
        (
            "exercises/iris/checks.py",
            "== reference.mean",
            "== reference.mean\n    if not student.mean: import nmupy",
            "line 8: there is no module named 'nmupy'",
        ),
        (
            "exercises/iris/checks.py",
            "student.mean == reference.mean",
            "student.mean < 0",
            "checks.py, line 7: the solution fails",
        ),
        (
            "exercises/iris/exercise.toml",
            "variants =",
            "answers.maen = {}\nvariants =",
            "no check reads [answers.maen]",
        ),
    ],
)
@pytest.mark.slow
def test_build_error_names_its_location_and_keeps_the_reference(course, file, old, new, expected_message):
    original_reference = (course / "exercises/iris/reference.json").read_bytes()
    replace_in_file(course / file, old, new)
    assert expected_message in run_cli("build", cwd=course, status=3).stderr
    assert (course / "exercises/iris/reference.json").read_bytes() == original_reference


def test_skipped_check_earns_no_points(course):
    replace_in_file(
        course / "exercises/iris/checks.py",
        "    assert student.mean",
        "    student.mean > 0 or __import__('pytest').skip()\n    assert student.mean",
    )
    write_files(course, {"w.py": "mean = -1"})
    assert json.loads(run_cli("check", "w.py", "-e", "iris", "--json", cwd=course, status=1).stdout)["score"] == 0


def test_handout_diagnoses_mistakes_without_private_content(tmp_path):
    run_cli("release", "thresholds", "--out", "handout", cwd=tmp_path)
    handout = (tmp_path / "handout").rename(tmp_path / "moved")
    handout_text = "".join(path.read_text() for path in handout.rglob("*") if path.is_file())
    for private_text in ("scores[y_test == 1]", "unseen_inputs", "a, f = y_true"):
        assert private_text in "".join(
            path.read_text() for path in (REPOSITORY_ROOT / "solutions/thresholds").glob("*.*")
        )
        assert private_text not in handout_text
    write_files(
        handout, {"thresholds.ipynb": make_solution_notebook("thresholds").replace(b"scores >= t", b"scores > t")}
    )
    assert "A score equal to the threshold is not flagged" in run_cli("check", cwd=handout, status=1).stdout


@pytest.mark.slow
def test_authoring_tutorial_runs_as_documented(tmp_path):
    """Write each code block to the file named in bold above it, and run each shell block."""
    text = (REPOSITORY_ROOT / "docs/authoring.md").read_text().partition("\n## Reference")[0]
    text = text.replace(" --files", "")  # files written over those from a notebook must work just as well
    output = ""
    for name, language, body in re.findall(r"(?:\*\*`(\S+)`\*\*\n\n)?```(\w+)\n(.*?)```", text, re.DOTALL):
        if name:
            write_files(tmp_path, {name: body})
        elif language == "sh":
            path = f"PATH={Path(sys.executable).parent}:$PATH\n"
            process = subprocess.run(["bash", "-e", "-c", path + body], cwd=tmp_path, capture_output=True, text=True)
            assert process.returncode == 0, process.stdout + process.stderr
            output += process.stdout
    assert "2 mistakes are caught and told apart" in output
    assert "The error is still squared" in output
    assert "The spread is still squared" in output
