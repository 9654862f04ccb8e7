"""An answer that no variant changes cannot be read from a handout, unless the author allows it."""

import hashlib

import pytest
from support import run_cli, write_files
from support.notebooks import fill_answer_cells, make_source_notebook

from grader.evaluation.runs import decode_answer
from grader.exercise.loader import load_exercise
from grader.values.schema import OmittedValue

ANSWER = "balanced accuracy"
SETUP = "import hashlib\nimport numpy as np\nvalues = np.random.normal(5, 1, 20)"
SOLUTION = f"mean = values.mean()  # SOLUTION\nmetric = '{ANSWER}'  # SOLUTION"
MEAN_TEST = "# TEST mean\nassert mean == reference.mean"


def build_exercise(directory, *cells, settings=""):
    header = f"# SETTINGS\n# {settings}\n\nfrom grader import reference"
    write_files(directory / "solutions/e", {"notebook.ipynb": make_source_notebook(header, SETUP, *cells)})
    run_cli("build", cwd=directory)


def read_released_values(directory):
    return load_exercise(directory / "dist/exercises/e").reference.recordings[0].values


def test_release_rejects_a_constant_answer_unless_it_is_in_public_answers(tmp_path):
    build_exercise(tmp_path, SOLUTION, MEAN_TEST, "# TEST which\nassert metric == reference.metric")
    for options in ([], ["--for", "web"], ["--url", "https://example.edu/lab"]):
        message = run_cli("release", "e", *options, cwd=tmp_path, status=3).stderr
        # `mean` is changed only by the secret variants.
        assert 'public_answers = ["metric"]' in message and "points of: which." in message
    assert not (tmp_path / "dist").exists()
    settings_path = tmp_path / "exercises/e/exercise.toml"
    settings_path.write_text('public_answers = ["metric"]\n' + settings_path.read_text())
    run_cli("release", "e", cwd=tmp_path)
    assert decode_answer(read_released_values(tmp_path)["metric"]) == ANSWER


@pytest.mark.slow
@pytest.mark.parametrize(
    "test",
    [
        f"assert hashlib.sha1(metric.encode()).hexdigest() == '{hashlib.sha1(ANSWER.encode()).hexdigest()}'",
        "assert isinstance(metric, str)\n# BEGIN HIDDEN TESTS\nassert metric == reference.metric\n# END HIDDEN TESTS",
    ],
)
def test_handout_omits_a_constant_answer_that_no_visible_test_needs(tmp_path, test):
    build_exercise(tmp_path, SOLUTION, MEAN_TEST, f"# TEST which\n{test}", settings="variants = [{ shuffle = 1 }]")
    run_cli("release", "e", cwd=tmp_path)
    assert isinstance(read_released_values(tmp_path)["metric"], OmittedValue)
    handout = tmp_path / "dist"
    starter = (handout / "e.ipynb").read_bytes()
    for metric, status, score in ((repr(ANSWER), 0, "2 of 2"), ("None", 1, "1 of 2")):
        write_files(handout, {"e.ipynb": fill_answer_cells(starter, f"mean = values.mean()\nmetric = {metric}")})
        output = run_cli("check", "e.ipynb", cwd=handout, status=status).stdout
        assert score in output and ANSWER not in output


def test_handout_keeps_a_value_that_its_test_states_for_follow_through(tmp_path):
    cells = ["height = 3  # SOLUTION", "# TEST height\nassert height == 3"]
    build_exercise(tmp_path, *cells, "area = height * 1.5  # SOLUTION", "# TEST area\nassert np.isclose(area, 4.5)")
    run_cli("release", "e", cwd=tmp_path)
    handout = tmp_path / "dist"
    write_files(
        handout, {"e.ipynb": fill_answer_cells((handout / "e.ipynb").read_bytes(), "height = 4", "area = height * 1.5")}
    )
    assert "1 of 2" in run_cli("check", "e.ipynb", cwd=handout, status=1).stdout


def test_checks_written_as_files_expose_a_constant_answer_only_through_reference(tmp_path):
    files = {
        "exercises/e/exercise.toml": 'format = 1\ntitle = "Quiz"\n',
        "exercises/e/starter.py": "depth = ...\n",
        "exercises/e/checks.py": "from grader import question\n\n@question(points=4, variants=False)\n"
        "def test_best(student, reference):\n    for name in ['depth']:\n        assert student[name] == reference[name]\n",
        "solutions/e/solution.py": "depth = 4\n",
    }
    write_files(tmp_path, files)
    run_cli("build", cwd=tmp_path)
    assert 'public_answers = ["depth"]' in run_cli("release", "e", cwd=tmp_path, status=3).stderr
    check = "def test_best(student):\n    assert 2 < student.depth < 9\n"
    write_files(tmp_path, {"exercises/e/checks.py": files["exercises/e/checks.py"].partition("def ")[0] + check})
    run_cli("release", "e", cwd=tmp_path)
    assert isinstance(read_released_values(tmp_path)["depth"], OmittedValue)
    write_files(tmp_path, {"dist/submission.py": "depth = 5"})
    run_cli("check", "submission.py", cwd=tmp_path / "dist")
