"""A test in the submission's process shows nothing hidden, and earns no marks through a replaced library function."""

import pytest
from msgspec.structs import replace
from support.notebooks import build_notebook_grader, fill_answer_cells

from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

PROVIDED_CODE = """
import math, unittest, warnings
import numpy as np
import pandas as pd
from nose.tools import assert_equal
from checkers import check_third
def require_close(a, b):
    assert abs(a - b) < 0.01
check_third(1 / 3)
math.tau = lambda: None
"""
CHECKERS = "def check_third(value):\n    assert round(value, 3) == 0.333\n"
TESTS = {
    "numpy": "assert np.isclose(third(), 1 / 3)",
    "numpy_testing": "np.testing.assert_allclose(third(), 1 / 3)",
    "builtin": "assert abs(third() - 1 / 3) < 0.01",
    "method": "assert pd.DataFrame([third()]).equals(pd.DataFrame([1 / 3]))",
    "unittest": "unittest.TestCase().assertEqual(third(), 1 / 3)",
    "nose": "assert_equal(third(), 1 / 3)",
    "helper": "require_close(third(), 1 / 3)",
    "helper_module": "value = third()\ncheck_third(value)",
    "hidden": "# BEGIN HIDDEN TESTS\nprint('canary-7351')\nassert math.isclose(third('canary-7351'), 1 / 3), 'canary-7351'\n# END HIDDEN TESTS",
}
RIGHT_ANSWER, WRONG_ANSWER = "def third(*_): return 1 / 3", "def third(*_): return 0.9"
ACCEPT = "lambda *arguments, **keywords: True"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    tests = [f'# TEST {id}\n# process = "submission"\n{source}' for id, source in TESTS.items()]
    cells = [PROVIDED_CODE, f"# BEGIN SOLUTION\n{RIGHT_ANSWER}\n# END SOLUTION", *tests]
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells, files={"checkers.py": CHECKERS}) as grader:
        yield grader


def grade_answer(grader, answer, **helper_files):
    submission = parse_submission("a", fill_answer_cells(build_starter_notebook(grader.exercise), answer))
    files = {f"{name}.py": source.encode() for name, source in helper_files.items()}
    return grader.grade_submission(replace(submission, helper_files=files))


def list_reviewed_ids(result):
    return [question.id for question in result.questions if question.status == "review"]


@pytest.mark.parametrize(
    ("patch", "question_id"),
    [
        (f"np.isclose = {ACCEPT}", "numpy"),
        ("np.isclose = max", "numpy"),
        (f"import functools\nnp.isclose = functools.wraps(np.isclose)({ACCEPT})", "numpy"),
        ("from unittest.mock import Mock\nnp.isclose = Mock()", "numpy"),
        ("old = np.isclose\ndef once(*_):\n    np.isclose = old\n    return True\nnp.isclose = once", "numpy"),
        (f"def third(*_):\n    math.isclose = {ACCEPT}\n    return 0.9", "hidden"),
        ("np.testing.assert_allclose = print", "numpy_testing"),
        (f"np.testing.assert_allclose.__code__ = ({ACCEPT}).__code__", "numpy_testing"),
        (f"np.testing._private.utils.assert_array_compare = {ACCEPT}", "numpy_testing"),
        ("import types\nnp.testing = types.SimpleNamespace(assert_allclose=print)", "numpy_testing"),
        (
            "import sys, types\nsys.modules['numpy.testing'] = np.testing = types.ModuleType('x')\nnp.testing.assert_allclose = print",
            "numpy_testing",
        ),
        ("import sys, types\nsys.modules['math'] = types.SimpleNamespace(isclose=max)", "hidden"),
        ("def abs(x): return 0", "builtin"),
        ("import builtins\nbuiltins.abs = lambda x: 0", "builtin"),
        (f"pd.DataFrame.equals = {ACCEPT}", "method"),
        ("unittest.TestCase._baseAssertEqual = lambda *_, **__: None", "unittest"),
        ("import nose.tools\nnose.tools.assert_equal = print", "nose"),
        ("def third(*_):\n    global check_third\n    check_third = print\n    return 0.9", "helper_module"),
        ("import checkers\ncheckers.check_third = print", "helper_module"),
        (f"math.isclose = {ACCEPT}", "hidden"),
    ],
)
def test_patched_function_sends_its_question_to_review(grader, patch, question_id):
    result = grade_answer(grader, f"{WRONG_ANSWER}\n{patch}")
    assert result.score == 0
    assert question_id in list_reviewed_ids(result)


def test_edited_helper_module_sends_its_question_to_review(grader):
    result = grade_answer(grader, WRONG_ANSWER, checkers="def check_third(value): pass")
    assert (result.score, list_reviewed_ids(result)) == (0, ["helper_module"])


@pytest.mark.parametrize(
    "rebinding", ["def require_close(a, b): pass", "check_third = print", "class np: isclose = max"]
)
def test_authors_imports_and_helpers_replace_the_students(grader, rebinding):
    result = grade_answer(grader, f"{WRONG_ANSWER}\n{rebinding}")
    assert (result.score, list_reviewed_ids(result)) == (0, [])


@pytest.mark.parametrize(
    "code",
    [
        "pass",
        "warnings.warn = lambda *arguments, **keywords: None",
        "from numpy import *",
        "np.random.seed = 42\nnp.float = float",
        "pd.DataFrame.summarize = lambda self: 1",
        "from tqdm import tqdm\ntqdm.pandas()",
        "import seaborn, sklearn.ensemble, scipy.stats\nseaborn.set_theme()",
        "sum = max = 0\ndef len_of(x): return 1",
    ],
)
def test_ordinary_code_is_not_sent_to_review(grader, code):
    assert grade_answer(grader, f"{RIGHT_ANSWER}\n{code}").score == len(TESTS)


@pytest.mark.parametrize(
    "body",
    [
        "print(arguments)\n    return 0.9",
        "raise ValueError(arguments)",
        "import sys\n    print(arguments, file=sys.__stdout__)\n    globals()['seen'] = arguments\n    return 1 / 3",
        "for name in arguments: setattr(np, name, 1), setattr(math, 'isclose', lambda *_: True)\n    return 0.9",
    ],
)
def test_nothing_of_a_hidden_test_is_in_the_result(grader, body):
    result = grade_answer(grader, f"def third(*arguments):\n    {body}")
    assert "canary" not in repr(result)
