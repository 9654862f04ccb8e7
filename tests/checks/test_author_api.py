"""Constructs that an author may use in a check, beyond those in the sample exercises."""

import re

import pytest
from support import make_notebook, write_files
from support.samples import build_official_grader, get_failed_question_ids, make_course_files

from grader.errors import ExerciseError
from grader.submission.parser import parse_submission


def grade_answer(grader, answer):
    return grader.grade_submission(parse_submission("a", make_notebook(answer)))


def grade_answers(tmp_path, checks, solution, *answers):
    with build_official_grader(write_files(tmp_path, make_course_files(checks, solution)), "e") as grader:
        return [grade_answer(grader, answer) for answer in answers]


def test_feedback_describes_the_failed_comparison(tmp_path):
    checks = """
def test_either(student, reference):
    assert student.a == reference.a or student.b == reference.b
    assert student.c > 10

def test_helper(student, reference):
    same = student.a == reference.a
    assert same

def test_derived(student, reference):
    assert len(student.rows) == reference.b
"""
    (result,) = grade_answers(tmp_path, checks, "a, b, c, rows = 1, 2, 30, [1, 2]", "a, b, c, rows = 5, 2, 3, [1]")
    assert [finding.message for finding in result.findings] == [
        "This should hold, but does not: `c > 10`. Here `c` is 3.",
        "`a` is 5, which is not right.",
        "`len(rows)` is 1, which is not right.",
    ]


def test_argument_mutations_are_isolated_between_student_and_reference(tmp_path):
    checks = """
def test_first(student, reference):
    rows = [1, 2]
    assert student.f(rows) == reference.f(rows)

def test_second(student, reference):
    rows = [1, 2]
    assert reference.f(rows).value[:] == student.f(rows)
"""
    in_place = "def f(rows):\n    rows.append(len(rows))\n    return rows"
    copying = "f = lambda rows: [*rows, len(rows)]"
    wrong = in_place.replace("len(rows)", "9")
    results = grade_answers(tmp_path, checks, in_place, in_place, copying, wrong)
    assert [get_failed_question_ids(result) for result in results] == [[], [], ["first", "second"]]


def test_check_observes_mutations_of_student_variables(tmp_path):
    checks = """
def test_copy(student):
    before = list(student.rows)
    student.f(student.rows)
    assert student.rows == before

def test_state(student, reference):
    student.add(), reference.add()
    assert student.log == reference.log == [1]
"""
    correct = "rows = [2, 1]\nf = sorted\nlog = []\nadd = lambda: log.append(1)"
    wrong = correct.replace("sorted", "list.sort").replace("log.append(1)", "0")
    results = grade_answers(tmp_path, checks, correct, correct, wrong)
    assert [get_failed_question_ids(result) for result in results] == [[], ["copy", "state"]]


def test_random_state_is_reseeded_before_each_case(tmp_path):
    checks = "def test_x(student, reference):\n    assert student.draw(3) == reference.draw(3)"
    correct = "import numpy\ndraw = lambda n: numpy.random.rand(n)"
    results = grade_answers(tmp_path, checks, correct, f"{correct}\ndraw(7)", correct.replace("rand(", "randn("))
    assert [result.score for result in results] == [1, 0]


def test_large_array_is_copied_but_not_recorded(tmp_path):
    checks = "def test_x(student):\n    x = student.x\n    assert (x.nbytes, x[-1]) == (320_000_000, 39_999_999)"
    correct = "import numpy\nx = numpy.arange(40_000_000)"
    files = make_course_files(checks, correct, settings="secret_variant = false")
    settings_path = "exercises/e/exercise.toml"
    files[settings_path] = files[settings_path].replace("cell_seconds = 1", "cell_seconds = 30")
    with build_official_grader(write_files(tmp_path, files), "e") as grader:
        assert grade_answer(grader, correct).score == 1
    assert (tmp_path / "exercises/e/reference.json").stat().st_size < 10_000


def test_check_in_a_class_runs_with_autouse_fixture(tmp_path):
    checks = """
@pytest.fixture(autouse=True)
def reset(student):
    student.log.clear()
    yield

class TestLog:
    @question()
    def test_empty (self, student):
        assert len(student.log) == 0
"""
    files = make_course_files("", "import collections\nlog = collections.UserList([1])")
    files["exercises/e/checks.py"] += checks
    with build_official_grader(write_files(tmp_path, files), "e") as grader:
        assert grade_answer(grader, files["solutions/e/solution.py"]).score == 1
        assert grade_answer(grader, "x = 1").score == 0


def test_reference_call_with_student_argument_raises_exercise_error(tmp_path):
    checks = "def test_x(student, reference):\n    assert student.f(student.x) == reference.f(student.x)"
    with pytest.raises(ExerciseError, match="must not depend on the student's answers"):
        grade_answers(tmp_path, checks, "x = 1\nf = abs", "x = 2\nf = abs")


# By name: the body of a check, a correct answer and a wrong answer.
IDIOMS = {
    "warns": (
        "with pytest.warns(DeprecationWarning, match='old'): student.f()",
        "f = lambda: warnings.warn('old', DeprecationWarning, 2)",
        "f = lambda: 1",
    ),
    "no warning": ("with warnings.catch_warnings(action='error'): student.f(1000.0)", "f = np.tanh", "f = np.exp"),
    "no overflow": ("with np.errstate(over='raise'): student.f(1000.0)", "f = np.tanh", "f = np.exp"),
    "approx": ("assert [student.f] == pytest.approx([reference.f])", "f = 0.1 + 0.2", "f = 0.31"),
    "pandas assertion": (
        "pd.testing.assert_series_equal(student.f, reference.f)",
        "f = pd.Series([1, 2])",
        "f = pd.Series([1, 3])",
    ),
    "all": ("assert (student.f == reference.f).all()", "f = np.arange(3)", "f = np.ones(3)"),
    "elementwise mean": ("assert np.mean(student.f == reference.f) > 0.5", "f = np.arange(3)", "f = np.ones(3)"),
    "iterator": (
        "assert list(student.f()) == list(reference.f())",
        "f = lambda: iter([(1, 1 / 3)])",
        "f = lambda: iter([(1, 0.3)])",
    ),
    "column vector": ("assert student.f == [0.2, 0.8]", "f = np.array([0.2, 0.8])", "f = np.array([[0.2], [0.8]])"),
    "mutated attribute": (
        "m = student.f(); m.w[0] += 1; assert m.total() == 1",
        "class f:\n    def __init__(m): m.w = np.zeros(2)\n    total = lambda m: m.w.sum()",
        "class f:\n    w = [0]\n    total = lambda m: 0",
    ),
    "shared class attribute": (
        "assert student.f().log is not student.f().log",
        "class f:\n    def __init__(m): m.log = []",
        "class f:\n    log = []",
    ),
    "deepcopy": (
        "assert inspect.isclass(student.f) and copy.deepcopy(student.f()).n == 1",
        "class f:\n    n = 1",
        "class f:\n    n = 2",
    ),
    "reused random generator": (
        "rng = np.random.default_rng(0); assert student.f(rng) != student.f(rng)",
        "f = lambda rng: rng.random()",
        "f = lambda rng: 0.5",
    ),
    "pyplot": (
        "_, ax = plt.subplots(); student.f(ax); assert len(plt.gca().patches) == 2; plt.close(ax.figure)",
        "f = lambda ax: ax.bar([0, 1], [1, 2])",
        "f = lambda ax: ax.plot([1, 2])",
    ),
}


def test_pytest_idioms_pass_correct_and_fail_wrong_answers(tmp_path):
    imports = "import copy, inspect, warnings\nimport matplotlib.pyplot as plt, numpy as np, pandas as pd\n"
    checks, correct, wrong = imports, imports, imports
    for index, sources in enumerate(IDIOMS.values()):
        body, correct_answer, wrong_answer = (re.sub(r"\bf\b", f"f{index}", source) for source in sources)
        checks += f"def test_{index}(student, reference):\n    {body}\n"
        correct += f"{correct_answer}\n"
        wrong += f"{wrong_answer}\n"
    correct_result, wrong_result = grade_answers(tmp_path, checks, correct, correct, wrong)
    assert get_scores_by_idiom(correct_result) == dict.fromkeys(IDIOMS, 1)
    assert get_scores_by_idiom(wrong_result) == dict.fromkeys(IDIOMS, 0)


def get_scores_by_idiom(result):
    return {name: question.score for name, question in zip(IDIOMS, result.questions, strict=True)}
