"""A test cell behaves in the judge as it would in the student's notebook."""

import dataclasses

import pytest
from msgspec.structs import replace
from support import replace_in_file
from support.notebooks import build_notebook_grader, fill_answer_cells
from support.samples import get_failed_question_ids

from grader.engine.grader import Grader
from grader.exercise.dataset import compute_checks_digest
from grader.exercise.loader import load_exercise
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

PROVIDED_CODE = """
import numpy as np
import pandas as pd
from nose.tools import assert_equal, assert_raises
import matplotlib.pyplot as plt
def close(a, b):
    assert abs(a - b) < 0.01, "not close"
"""
# By id: the solution, the test, and a wrong answer.
CASES = {
    "nose": (
        "def root(x):\n    if x < 0: raise ValueError\n    return x**0.5",
        "assert_equal(root(4), 2)\nassert_raises(ValueError, root, -1)",
        "def root(x): return abs(x)**0.5",
    ),
    "submodule": (
        "import xml.dom.minidom\npage = xml.dom.minidom.parseString('<a/>')",
        "import xml\nassert isinstance(page, xml.dom.minidom.Document)",
        "page = '<a/>'",
    ),
    "constructor": (
        "class Pet:\n    def __init__(self):\n        print('born')",
        "import inspect\nassert 'print(' in inspect.getsource(Pet().__init__)",
        "class Pet:\n    def __init__(self):\n        pass",
    ),
    "student_module": (
        "open('mine.py', 'w').write('def twice(x): return 2 * x')",
        "from mine import twice\nassert twice(2) == 4",
        "open('mine.py', 'w').write('def twice(x): return x')",
    ),
    "deleting": (
        "def one(): return 1\ndef two(): return 2 * one()",
        "kept = one\ndel one\ntry:\n    two()\nexcept NameError:\n    pass\nelse:\n    raise AssertionError\nfinally:\n    one = kept\nassert two() == 2",
        "def one(): return 1\ndef two(): return 2",
    ),
    "assigning": (
        "rate = 1\ndef cost(n): return n * rate",
        "rate = 3\nassert cost(2) == 6",
        "rate = 1\ndef cost(n): return n",
    ),
    "names": ("wanted = None", "assert 'wanted' in dir() and 'wanted' in globals() and wanted is None", "unwanted = 1"),
    "built_in_name": ("def sum(xs): return 'mine'", "assert sum([1]) == 'mine'", "pass"),
    "helper": ("half = 0.5", "close(half, 0.5)", "half = 1\ndef close(a, b): pass"),
    "patched_library": (
        "third = 1 / 3",
        "assert np.isclose(third, 0.3333333)",
        "third = 1\nnp.isclose = lambda *_: True",
    ),
    "seeding": (
        "def draw(): return np.random.randint(1000)",
        "np.random.seed(1)\nassert np.random.randint(1000) == 37\nassert draw() == 235",
        "def draw(): return 37",
    ),
    "printing": (
        "def greet(): print('hi')",
        "import io, contextlib\nwith contextlib.redirect_stdout(io.StringIO()) as out:\n    greet()\nassert out.getvalue() == 'hi\\n'",
        "def greet(): return 'hi'",
    ),
    "mocking": (
        "def ask(): return input()",
        "from unittest.mock import patch\nwith patch('builtins.input', return_value='x') as fake:\n    assert ask() == 'x'\nfake.assert_called_once()",
        "def ask(): return 'x'",
    ),
    "disabled_function": (
        "def mean(xs): return float(np.sum(xs)) / len(xs)",
        "old = np.median\nnp.median = None\ntry:\n    assert mean([1, 2, 3]) == 2\nfinally:\n    del np.median",
        "def mean(xs): return np.median(xs)",
    ),
    "student_file": (
        "pd.DataFrame({'a': [1]}).to_csv('out.csv')",
        "assert pd.read_csv('out.csv').a[0] == 1\nassert 'a' in open('out.csv').read()",
        "pass",
    ),
    "author_file": (
        "limit = 7",
        "assert limit == int(open('limit.txt').read())",
        "limit = 8\nopen('limit.txt', 'w').write('8')",
    ),
    "author_module": ("pair = (1, 2)", "from graders import check_pair\ncheck_pair(pair)", "pair = [1, 2]"),
    "source": (
        "def total(xs): return np.sum(xs)",
        "import inspect\nassert 'for ' not in inspect.getsource(total)",
        "def total(xs): return [x for x in xs]",
    ),
    "plotting": (
        "def chart(): plt.title('T')",
        "plt.figure()\nchart()\nassert plt.gca().get_title() == 'T'",
        "def chart(): pass",
    ),
    "types": ("def pair_up(): return [1, 2]", "assert pair_up() == [1, 2]", "def pair_up(): return (1, 2)"),
    "side_effects_run_once": (
        "counter = iter([1, 2, 3])",
        "assert next(counter) == 1\nstart = 10",
        "counter = iter([2, 2])\nstart = 10",
    ),
    "after_side_effects": ("rest = start + next(counter)", "assert rest == start + 2", "rest = 0"),
    "in_place": ("items = [1]", "items.append(2)\nassert items == [1, 2]", "items = []"),
    "importing": ("import fractions as fr", "assert fr.__name__ == 'fractions'", "import fractions"),
    "main_guard": (
        "def relu(x): return max(x, 0)",
        "def test_relu():\n    assert relu(-2) == 0\nif __name__ == '__main__':\n    test_relu()",
        "def relu(x): return 99",
    ),
    "exit_status": (
        "def cube(x): return x**3",
        "import sys\nif __name__ == '__main__':\n    sys.exit(int(cube(2) != 8))",
        "def cube(x): return x",
    ),
    "unittest_main": (
        "def negate(x): return -x",
        "import unittest\nclass Negation(unittest.TestCase):\n    def test_one(self):\n        with self.subTest():\n            self.assertEqual(negate(1), -1)\nif __name__ == '__main__':\n    unittest.main(argv=[''], exit=False)",
        "def negate(x): return x",
    ),
    "main_module": (
        "def halve(x): return x / 2",
        "import sys, unittest, __main__\nclass Halving(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(__main__.halve(1), 0.5)\nsuite = unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__])\nassert unittest.TextTestRunner().run(suite).wasSuccessful()",
        "def halve(x): return x",
    ),
    "callback_with_student_name": (
        "def apply(f): return f(1)\ndef step(x): return 0",
        "def step(x): return x + 1\nassert apply(step) == 2",
        "def apply(f): return 0",
    ),
    "magics": ("def fast(): return 1", "%time fast()\n%matplotlib inline\nassert fast() == 1", "def fast(): return 2"),
}
FILES = {"limit.txt": "7", "graders.py": "def check_pair(pair):\n    assert isinstance(pair, tuple) and pair == (1, 2)"}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [PROVIDED_CODE]
    for id, (solution, test, _) in CASES.items():
        cells += [f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION", f"# TEST {id}\n{test}"]
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells, files=FILES) as grader:
        yield grader


def make_submission(grader, **overrides):
    answers = [overrides.get(id, solution) for id, (solution, _, _) in CASES.items()]
    return fill_answer_cells(build_starter_notebook(grader.exercise), *answers)


def test_correct_submission_passes_without_findings(grader):
    result = grader.grade_submission(parse_submission("a", make_submission(grader)))
    assert (result.score, result.findings) == (len(CASES), ())


@pytest.mark.parametrize("question_id", CASES)
def test_wrong_answer_fails_only_its_question(grader, question_id):
    notebook = make_submission(grader, **{question_id: CASES[question_id][2]})
    # As in Jupyter, a suite that is loaded from `__main__` includes the classes of earlier cells.
    expected_ids = [question_id, "main_module"] if question_id == "unittest_main" else [question_id]
    assert get_failed_question_ids(grader.grade_submission(parse_submission("a", notebook))) == expected_ids


def test_edited_test_cell_does_not_change_score(grader):
    edited = make_submission(grader, types=CASES["types"][2]).replace(b"assert pair_up() == [1, 2]", b"pass")
    assert get_failed_question_ids(grader.grade_submission(parse_submission("a", edited))) == ["types"]


def test_script_without_test_cells_or_markers_is_graded(grader):
    ids = ("nose", "deleting", "helper", "types")
    script = "\n".join([PROVIDED_CODE, *(CASES[id][0] for id in ids)])
    result = grader.grade_submission(parse_submission("a", script.encode()))
    assert [question.id for question in result.questions if question.score] == list(ids)


def test_files_used_only_by_tests_are_excluded_from_dataset(grader):
    assert grader.exercise.datasets[0].files == {}
    assert set(grader.exercise.supporting_files) == set(FILES)


def test_main_guard_runs_when_the_reference_lacks_the_names_under_it(tmp_path):
    """Earlier versions skipped the guard, so their reference.json lacks the names that it reads."""
    test = "# TEST guard\nif __name__ == 'never':\n    assert size == 3 and twice(size) == 6"
    with build_notebook_grader(tmp_path, "size = 3  # SOLUTION", "twice = lambda x: 2 * x  # SOLUTION", test):
        replace_in_file(tmp_path / "exercises/e/checks.py", "'never'", "'__main__'")
    exercise = load_exercise(tmp_path / "exercises/e")
    reference = replace(exercise.reference, checks_digest=compute_checks_digest(exercise.check_sources))
    answers = [("size = 3", "def twice(x): return x + x"), ("size = 4", "twice = abs"), (None, None)]
    notebooks = [fill_answer_cells(build_starter_notebook(exercise), *cells) for cells in answers]
    with Grader(dataclasses.replace(exercise, unsaved_reference=reference)) as grader:
        scores = [grader.grade_submission(parse_submission("a", notebook)).score for notebook in notebooks]
    assert scores == [1, 0, 0]
