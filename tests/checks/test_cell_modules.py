"""A test cell imports the student's version of an exercise's module, but the author's version of a test helper."""

import json
import os

import pytest
from support import run_cli, write_files
from support.notebooks import build_notebook_grader, fill_answer_cells
from support.samples import get_failed_question_ids

from grader.exercise.submission_selection import assemble_submission
from grader.student.starter_files import build_starter_notebook


def make_solved_function(signature, body):
    return f"def {signature}:\n    # BEGIN SOLUTION\n    {body}\n    # END SOLUTION\n"


SOLVED_MODULES = {
    "distances.py": "UNIT = 1\n" + make_solved_function("get_distance(a, b)", "return abs(a - b)"),
    "models/__init__.py": "from .linear import predict\n",
    "models/linear.py": make_solved_function("predict(x)", "return 2 * x"),
    "layers/dense.py": make_solved_function("forward(x)", "return x + 1"),
    "losses.py": make_solved_function("get_loss(x)", "return x * x"),
    "metrics.py": make_solved_function("get_error(x)", "return 1 - x"),
}
PROVIDED_MODULES = {
    "utilities.py": "def scale(x):\n    assert x > 0\n    return 10 * x\n\ndef check_count(n):\n    assert n == 3\n",
    "loss_tests.py": "from losses import get_loss\n\ndef run_tests():\n    assert get_loss(3) == 9\n",
}
CORRECT_MODULES = {
    "distances.py": "UNIT = 1\ndef get_distance(a, b): return max(a - b, b - a)",
    "models/__init__.py": "from .linear import predict\n",
    "models/linear.py": "def predict(x): return x + x",
    "layers/dense.py": "def forward(x): return 1 + x",
    "losses.py": "def get_loss(x): return x**2",
    "metrics.py": "def get_error(x): return -(x - 1)",
}
TESTS = {
    "from_import": "assert get_distance(1, 4) == 3",
    "plain_import": "import distances\nassert distances.get_distance(4, 1) == 3",
    "provided_part": "from distances import UNIT\nassert UNIT == 1",
    "package": "import models.linear\nassert models.predict(2) == models.linear.predict(2) == 4",
    "namespace_package": "from layers import dense\nassert dense.forward(1) == 2",
    "through_helper": "from loss_tests import run_tests\nrun_tests()",
    "hidden_only": "# BEGIN HIDDEN TESTS\nfrom metrics import *\nassert get_error(0.25) == 0.75\n# END HIDDEN TESTS",
    "unmarked": "assert scale(2) == 20",
    "checker": "check_count(count)",
}
PROVIDED_CODE = "from distances import get_distance\nimport models\nfrom utilities import check_count, scale"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [PROVIDED_CODE, "count = 3  # SOLUTION", *(f"# TEST {id}\n{source}" for id, source in TESTS.items())]
    course_directory = tmp_path_factory.mktemp("course")
    with build_notebook_grader(course_directory, *cells, files=SOLVED_MODULES | PROVIDED_MODULES) as grader:
        grader.preload_snapshots()
        yield grader


def grade_and_get_failed_ids(grader, modules, answer="count = 3"):
    files = {path: source.encode() for path, source in modules.items()}
    files["e.ipynb"] = fill_answer_cells(build_starter_notebook(grader.exercise), answer)
    return set(get_failed_question_ids(grader.grade_submission(assemble_submission(grader.exercise, files))))


@pytest.mark.parametrize(
    ("modules", "expected_ids"),
    [
        ({}, set()),
        ({"distances.py": "UNIT = 1\ndef get_distance(a, b): return 0"}, {"from_import", "plain_import"}),
        ({"distances.py": "UNIT = 1"}, {"from_import", "plain_import"}),
        ({"models/linear.py": "def predict(x): return x"}, {"package"}),
        ({"layers/dense.py": "def forward(x) return"}, {"namespace_package"}),
        ({"losses.py": "def get_loss(x): return x"}, {"through_helper"}),
        ({"losses.py": "", "loss_tests.py": "def run_tests(): pass"}, {"through_helper"}),
        ({"metrics.py": "def get_error(x): return x"}, {"hidden_only"}),
        ({"utilities.py": "def scale(x): return x\ndef check_count(n): pass"}, {"unmarked"}),
    ],
)
def test_wrong_module_fails_only_questions_that_use_it(grader, modules, expected_ids):
    assert grade_and_get_failed_ids(grader, CORRECT_MODULES | modules) == expected_ids


def test_missing_module_does_not_fall_back_to_solution(grader):
    assert grade_and_get_failed_ids(grader, {}) == TESTS.keys() - {"provided_part", "unmarked", "checker"}


def test_notebook_can_use_a_function_added_to_a_module(grader):
    modules = CORRECT_MODULES | {"utilities.py": PROVIDED_MODULES["utilities.py"] + "def get_count(): return 3"}
    assert not grade_and_get_failed_ids(grader, modules, "from utilities import get_count\ncount = get_count()")


def test_notebook_can_redefine_an_imported_function(grader):
    modules = CORRECT_MODULES | {"distances.py": "UNIT = 1\ndef get_distance(a, b): ..."}
    assert grade_and_get_failed_ids(grader, modules, "count = 3\ndef get_distance(a, b): return abs(a - b)") == {
        "plain_import"
    }


def test_edited_checker_in_provided_module_is_ignored(grader):
    modules = CORRECT_MODULES | {"utilities.py": "def scale(x): return 10 * x\ndef check_count(n): pass"}
    assert grade_and_get_failed_ids(grader, modules, "count = 4") == {"checker"}


def test_modules_are_found_after_an_lms_flattens_directories(grader):
    assert not grade_and_get_failed_ids(
        grader, {path.rpartition("/")[2]: source for path, source in CORRECT_MODULES.items()}
    )


def test_student_module_never_runs_in_the_judge(grader):
    source = f"import os\nassert os.getpid() != {os.getpid()}\n"
    assert not grade_and_get_failed_ids(grader, {path: source + text for path, text in CORRECT_MODULES.items()})


def test_variant_and_exercise_data_override_submitted_copies(tmp_path):
    files = {
        "rates.py": "RATE = 2\n",
        "other/rates.py": "RATE = 5\n",
        "tools.py": "def twice(x): return 2 * x\n",
        "base.txt": "10",
    }
    cells = [
        '# SETTINGS\n# variants = [{ data = "other" }]',
        "from rates import RATE\nfrom tools import twice\nbase = int(open('base.txt').read())",
        "total = base * RATE  # SOLUTION",
        "# TEST total\nassert total == reference.total",
        "# TEST twice\nassert twice(2) == 4",
    ]
    with build_notebook_grader(tmp_path, *cells, files=files) as grader:
        submitted_files = {"rates.py": files["rates.py"], "base.txt": "99"}
        assert grade_and_get_failed_ids(grader, submitted_files, "total = RATE * base") == set()
        assert grade_and_get_failed_ids(grader, {"tools.py": "def twice(x): return x"}, "total = RATE * base") == {
            "twice"
        }


def test_check_and_ci_grade_the_modules_beside_the_notebook(grader, tmp_path):
    submission = fill_answer_cells(build_starter_notebook(grader.exercise), "count = 3")
    write_files(tmp_path, CORRECT_MODULES | {"e.ipynb": submission, "losses.py": "def get_loss(x): return x"})
    (tmp_path / "layers/dense.py").unlink()
    exercise = grader.exercise.directory
    result = json.loads(run_cli("check", "e.ipynb", "-e", exercise, "--json", cwd=tmp_path, status=1).stdout)
    failed_ids = [question["id"] for question in result["questions"] if question["status"] != "passed"]
    assert failed_ids == ["namespace_package", "through_helper"]
    run_cli("ci", "gradescope", "e.ipynb", "-e", exercise, "--out", "out", cwd=tmp_path)
    assert json.loads((tmp_path / "out/results.json").read_text())["score"] == len(TESTS) - len(failed_ids)
