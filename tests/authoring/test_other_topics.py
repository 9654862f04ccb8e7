"""Build and grade exercises on topics other than those of the bundled exercises."""

from contextlib import ExitStack

import pytest
from support import make_script, write_files

from grader.authoring.build.command import build_exercise
from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles, resolve_private_files
from grader.submission.parser import parse_submission

EQUALITY_CHECK = "def test_x(student, reference):\n    assert student.x == reference.x"


@pytest.fixture
def make_scorer(tmp_path):
    """Yield a function that builds an exercise and returns a scorer, which grades with and without snapshots."""
    with ExitStack() as stack:

        def make_scorer(provided_code, solution, check=EQUALITY_CHECK, toml=""):
            files = {
                "exercises/e/exercise.toml": f'format = 1\ntitle = "E"\nlimits.cell_seconds = 0.5\n{toml}',
                "exercises/e/starter.py": f"# %%\n{provided_code}\n# %%\nx = ...",
                "exercises/e/checks.py": f"import pytest\nfrom grader import question\n@question(points=4)\n{check}",
                "solutions/e/solution.py": solution,
            }
            write_files(tmp_path, files)
            build_exercise(PrivateFiles(load_exercise(tmp_path / "exercises/e"), tmp_path / "solutions/e"))
            plain_grader, snapshot_grader = (
                stack.enter_context(Grader(load_exercise(tmp_path / "exercises/e"))) for _ in range(2)
            )
            snapshot_grader.preload_snapshots()

            def score_answer(answer):
                submission = parse_submission("a.py", make_script(provided_code, answer))
                result = plain_grader.grade_submission(submission)
                assert snapshot_grader.grade_submission(submission) == result
                return result.score

            return score_answer

        yield make_scorer


def test_check_sees_object_state_and_expected_exceptions(make_scorer):
    solution = "class Mean:\n    m = 0\n    def fit(self, v): self.m = sum(v) / len(v)"
    check = """def test_x(student, reference):
    actual, expected, fresh = student.Mean(), reference.Mean(), student.Mean()
    assert actual.m == expected.m
    actual.fit([1, 2, 6]), expected.fit([1, 2, 6])
    assert (actual.m, fresh.m) == (3, 0)
    with pytest.raises(ZeroDivisionError):
        actual.fit([])"""
    score_answer = make_scorer("import math", solution, check)
    assert score_answer(solution) == 4
    assert score_answer(solution.replace("self.m =", "m =")) == 0
    assert score_answer(solution.replace("len(v)", "(len(v) or 1)")) == 0


def test_timeout_fails_only_its_own_case(make_scorer):
    check = "@pytest.mark.parametrize('n', [1, 0, 2, 3])\ndef test_x(student, reference, n):\n    assert student.f(n) == reference.f(n)"
    assert (
        make_scorer("import math", "def f(n): return n", check)("def f(n):\n    while not n: pass\n    return n") == 3
    )


@pytest.mark.parametrize(
    "provided_code",
    ["from sklearn import datasets\nv = datasets.load_iris().data[:9, 0]", "import numpy\nv = numpy.random.rand(9)"],
)
def test_shuffle_varies_bundled_and_generated_data(make_scorer, provided_code):
    score_answer = make_scorer(provided_code, "x = v.mean()", toml="variants = [{ shuffle = 1 }]")
    assert score_answer("x = v.mean()") == 4


def test_build_rejects_a_variant_that_changes_no_value(make_scorer):
    with pytest.raises(ExerciseError, match="variant 1 changes no value"):
        make_scorer("v = 3", "x = v", toml="variants = [{ shuffle = 1 }]")


def test_library_settings_do_not_reach_the_next_variant(make_scorer):
    provided_code = "from sklearn import datasets, preprocessing\nv = preprocessing.StandardScaler().fit_transform(datasets.load_iris().data)"
    score_answer = make_scorer(provided_code, "x = v[0, 0]", toml="variants = [{ shuffle = 1 }]")
    assert score_answer("x = v[0, 0]\nimport sklearn\nsklearn.set_config(transform_output='pandas')") == 4


@pytest.mark.parametrize(
    ("provided_code", "answer"),
    [
        ("import numpy\na = numpy.arange(6)\nb = a[:2]", "b[:] = 9\nx = a.sum()"),
        ("words = set(str(n) for n in range(0, 900, 7)) - set(map(str, range(500)))", "x = list(words)"),
    ],
)
def test_snapshot_is_not_used_for_state_that_copying_would_change(make_scorer, provided_code, answer):
    assert make_scorer(provided_code, answer)(answer) == 4


def test_check_can_read_output_through_a_helper(make_scorer):
    score_answer = make_scorer(
        "import math",
        "print('hi')",
        "def test_x(student):\n    assert 'hi' in get_output(student)\ndef get_output(s): return s.output",
    )
    assert [score_answer("print('hi')"), score_answer("print('no')")] == [4, 0]


@pytest.mark.parametrize(
    ("check", "toml", "message"),
    [
        (EQUALITY_CHECK.replace("assert ", ""), "", "line 5: this comparison has no `assert`"),
        (EQUALITY_CHECK, 'by_hand = ["numpy.meen"]', "by_hand names numpy.meen"),
    ],
)
def test_build_reports_an_invalid_check_or_setting(make_scorer, check, toml, message):
    with pytest.raises(ExerciseError, match=message):
        make_scorer("import math", "x = 1", check, toml)


def test_official_grading_rejects_an_edited_solution(make_scorer, tmp_path):
    make_scorer("import math", "x = 1")
    write_files(tmp_path, {"solutions/e/solution.py": "x = 2"})
    with pytest.raises(ExerciseError, match="has changed since it was built"):
        resolve_private_files(load_exercise(tmp_path / "exercises/e"), None, False)
