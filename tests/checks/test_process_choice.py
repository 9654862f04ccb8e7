"""A test cell that the judge cannot emulate runs in the submission's process, and gives Jupyter's verdict there."""

import json

import pytest
from support import replace_in_file, run_cli, write_files
from support.notebooks import build_notebook_grader, fill_answer_cells, make_source_notebook
from support.samples import get_failed_question_ids

from grader.errors import ExerciseError
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

PROVIDED_CODE = """
import dataclasses, functools, random, time, unittest
from unittest.mock import ANY, MagicMock, Mock, call, create_autospec, mock_open, patch
import numpy as np
from sklearn.linear_model import LinearRegression
"""
# By id: the solution, the test, and a wrong answer.
CASES = {
    "doctest": (
        'def double(x):\n    """\n    >>> double(3)\n    6\n    """\n    return 2 * x',
        "import doctest\nassert doctest.testmod().failed == 0",
        'def double(x):\n    """\n    >>> double(3)\n    6\n    """\n    return x',
    ),
    "unittest_runner": (
        "def negate(x): return -x",
        "class Negation(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(negate(1), -1)\nunittest.TextTestRunner().run(unittest.defaultTestLoader.loadTestsFromTestCase(Negation))",
        "def negate(x): return x",
    ),
    "patch_object": (
        "def draw(): return random.random()",
        "with patch.object(random, 'random', return_value=0.25):\n    assert draw() == 0.25",
        "def draw(): return 0.5",
    ),
    "call_list": (
        "def show(rows):\n    for row in rows: print(row)",
        "with patch('builtins.print') as printer:\n    show(['a', 'b'])\nassert printer.call_args_list == [call('a'), call(ANY)]",
        "def show(rows): print(rows)",
    ),
    "mock_argument": (
        "def train(model): model.fit(1, epochs=2)",
        "fake = MagicMock()\ntrain(fake)\nfake.fit.assert_called_once_with(1, epochs=2)",
        "def train(model): model.fit(1)",
    ),
    "patch_decorator": (
        "def read_first(path):\n    with open(path) as file: return file.readline()",
        "@patch('builtins.open', mock_open(read_data='x\\ny'))\ndef check_first_line():\n    assert read_first('any') == 'x\\n'\ncheck_first_line()",
        "def read_first(path): return open(path).read()",
    ),
    "magic": (
        "def greet(): return 'hi'",
        "%time greet()\ntiming = %timeit -o -q greet()\nassert timing.best < 60 and greet() == 'hi'",
        "def greet(): print('hi')",
    ),
    "capture": ("ten = 10", "%%capture printed\nprint(ten)\nassert ten == 10", "ten = 11"),
    "run_script": ("nine = 9", "%run -i check_nine.py", "nine = 8"),
    "dataclass": (
        "@dataclasses.dataclass(frozen=True)\nclass Point:\n    x: int",
        "assert dataclasses.asdict(dataclasses.replace(Point(1), x=2)) == {'x': 2}\nassert len({Point(1), Point(1)}) == 1",
        "@dataclasses.dataclass\nclass Point:\n    x: int",
    ),
    "decorator": (
        "def logged(function):\n    @functools.wraps(function)\n    def wrapper(): return function()\n    return wrapper",
        "@logged\ndef sample():\n    'Text.'\nassert (sample.__name__, sample.__doc__) == ('sample', 'Text.')",
        "def logged(function): return lambda: function()",
    ),
    "subclass": (
        "class Layer:\n    def run(self): return self.forward() + 1",
        "class One(Layer):\n    def forward(self): return 1\nassert One().run() == 2",
        "class Layer:\n    def run(self): return 1",
    ),
    "fitted_in_place": (
        "def fit_line(model): model.fit([[0], [1]], [0, 2])",
        "line = LinearRegression()\nfit_line(line)\nassert np.allclose(line.coef_, [2])",
        "def fit_line(model): LinearRegression().fit([[0], [1]], [0, 2])",
    ),
    "data_file": (
        "def load(path): return [int(row) for row in open(path)]",
        "assert load('prices.txt') == [1, 2]",
        "def load(path): return list(open(path))",
    ),
    "fortran_order": (
        "def is_column_major(matrix): return matrix.flags.f_contiguous",
        "assert is_column_major(np.ones((2, 3)).T)",
        "def is_column_major(matrix): return matrix.flags.c_contiguous",
    ),
    "clock": (
        "def wait(): return 1",
        "with patch('time.sleep') as sleeper:\n    start = time.perf_counter()\n    assert wait()\nassert time.perf_counter() - start < 600 and not sleeper.called",
        "def wait(): return not time.sleep(1)",
    ),
    "loaded_modules": (
        "two = 2",
        "import sys\nassert two == 2 and 'seaborn' not in sys.modules",
        "import seaborn\ntwo = 2",
    ),
    "many_calls": ("def same(x): return x", "assert all(same(n) == n for n in range(4000))", "def same(x): return 0"),
    "plain": ("def add(a, b): return a + b", "assert add(1, 2) == 3", "def add(a, b): return a - b"),
    "reads_earlier_test": ("step = 3", "assert line.fit_intercept and step == 3", "step = 4"),
    "each_item": ("def evens(): return [2, 4]", "for n in evens():\n    assert n % 2 == 0", "def evens(): return []"),
}
FILES = {"prices.txt": "1\n2\n", "check_nine.py": "assert nine == 9"}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [PROVIDED_CODE]
    for id, (solution, test, _) in CASES.items():
        cells += [f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION", f"# TEST {id}\n{test}"]
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells, files=FILES) as grader:
        grader.preload_snapshots()
        yield grader


def grade_answers(grader, **overrides):
    answers = [overrides.get(id, solution) for id, (solution, _, _) in CASES.items()]
    notebook = fill_answer_cells(build_starter_notebook(grader.exercise), *answers)
    return grader.grade_submission(parse_submission("a", notebook))


def test_correct_submission_passes_without_findings(grader):
    result = grade_answers(grader)
    assert (result.score, result.findings) == (len(CASES), ())


@pytest.mark.parametrize("question_id", CASES)
def test_wrong_answer_fails_only_its_question(grader, question_id):
    assert get_failed_question_ids(grade_answers(grader, **{question_id: CASES[question_id][2]})) == [question_id]


def test_blank_starter_earns_nothing(grader):
    result = grade_answers(grader, **dict.fromkeys(CASES))
    assert [question.id for question in result.questions if question.score] == ["doctest"]  # it has no examples to fail


def test_tests_that_agree_stay_in_the_judge_and_the_choice_is_recorded(grader):
    judge_ids = {check.id for check in grader.plan.public_checks if not check.options.runs_in_submission}
    reasons = json.loads((grader.exercise.directory.parents[1] / "solutions/e/compiled.json").read_text())[
        "submission_tests"
    ]
    assert {"plain", "each_item"} <= judge_ids
    assert reasons.keys() == CASES.keys() - judge_ids
    assert "too often" in reasons["many_calls"]
    assert reasons["clock"] == "it measures time or memory"


@pytest.mark.parametrize(
    ("question_id", "answer", "expected_text", "expected_source"),
    [
        ("patch_object", "def draw(): return 0.5", "Here `draw()` is 0.5.", "def draw"),
        ("unittest_runner", "def negate(x): return x", "1 != -1", "def negate"),
        ("unittest_runner", "def negate(x):\n    return x / 0", "ZeroDivisionError", "return x / 0"),
        ("mock_argument", "def train(model): raise NotImplementedError", "`train`", "def train"),
        ("subclass", "Layer = ...", "`Layer`", "Layer = ..."),
        ("data_file", "def load(path):\n    import os\n    os._exit(0)", "The process ended", "def load"),
        ("data_file", "def load(path):\n    raise SystemExit(0)", "exit", "raise SystemExit"),
    ],
)
def test_finding_describes_failure_at_students_line(grader, question_id, answer, expected_text, expected_source):
    result = grade_answers(grader, **{question_id: answer})
    (finding,) = [finding for finding in result.findings if not finding.is_note]
    assert finding.questions == (question_id,)
    assert expected_text in f"{finding.title} {finding.message} {finding.next_step}"
    assert expected_source in finding.source


def test_crash_in_one_test_keeps_the_variables_of_earlier_tests(grader):
    result = grade_answers(grader, plain="def add(a, b):\n    import os\n    os._exit(1)")
    assert get_failed_question_ids(result) == ["plain"]


SUBCLASS_CELLS = (
    "class Layer:\n    size = 2  # SOLUTION",
    "# TEST size\n{}\n# BEGIN HIDDEN TESTS\nclass Big(Layer): pass\nassert Big.size == int(open('size.txt').read())\n# END HIDDEN TESTS",
)


def test_build_stops_if_a_test_with_a_private_file_cannot_run_in_the_judge(tmp_path):
    with pytest.raises(ExerciseError, match=r"size does not mean the same .* private file size\.txt.*process = "):
        build_notebook_grader(tmp_path, SUBCLASS_CELLS[0], SUBCLASS_CELLS[1].format(""), files={"size.txt": "2"})


def test_process_option_overrides_the_choice(tmp_path):
    test = SUBCLASS_CELLS[1].format('# process = "submission"')
    with build_notebook_grader(tmp_path, SUBCLASS_CELLS[0], test, files={"size.txt": "2"}) as grader:
        handout = build_starter_notebook(grader.exercise)
        notebooks = [fill_answer_cells(handout, f"class Layer: size = {size}") for size in (2, 3)]
        assert [grader.grade_submission(parse_submission("a", notebook)).score for notebook in notebooks] == [1, 0]


def test_reference_cannot_be_read_in_the_submissions_process(tmp_path):
    with pytest.raises(ExerciseError, match="`reference` or `bands` cannot have process"):
        build_notebook_grader(
            tmp_path, "x = 1  # SOLUTION", '# TEST x\n# process = "submission"\nassert x == reference.x'
        )


def test_build_lists_moved_tests_and_judge_option_keeps_one(tmp_path):
    notebook = make_source_notebook("x = 1  # SOLUTION", "# TEST quick\n# points = 1\n%time x\nassert x == 1")
    write_files(tmp_path, {"solutions/e/notebook.ipynb": notebook})
    assert "quick runs in the submission's process: it uses a magic." in run_cli("build", cwd=tmp_path).stdout
    replace_in_file(tmp_path / "solutions/e/notebook.ipynb", "# points = 1", r"# process = \"judge\"")
    assert "submission's process" not in run_cli("build", cwd=tmp_path).stdout
