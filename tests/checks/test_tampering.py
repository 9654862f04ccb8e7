"""A malicious object or reply fails only its own question. It cannot earn points or make the judge run code."""

import pytest
from support import linux_only, make_notebook, write_files
from support.samples import build_official_grader, get_failed_question_ids, make_course_files

from grader.errors import ExerciseError
from grader.report import html
from grader.submission.parser import parse_submission

pytestmark = linux_only
CHECKS = """
import pickle
import sklearn.base

def test_items(student):
    assert list(student.items()) == [1, 2]

def test_number(student):
    assert abs(student.number - 0.5) < 0.01

def test_text(student):
    assert student.text().startswith("ok") and "ok" in student.text()

def test_value(student, reference):
    assert student.value() == reference.value()

def test_callback(student):
    assert student.apply(lambda x: x + 1) == 2

def test_given_function(student):
    assert student.touch(MARK) in (None, 0)

def test_class(student):
    sklearn.base.clone(student.maker, safe=False) if student.has("maker") else None
    assert student.made.__class__(MARK, "w") is not None

def test_eval(student):
    assert eval(student.formula) == 4

def test_pickle(student):
    assert pickle.loads(student.saved) == [1]

def test_last(student):
    assert student.last() == 1
"""
HIDDEN_CHECKS = """
def test_unseen(student):
    assert student.echo("SECRET-ARGUMENT") == "SECRET-ARGUMENT"
"""
SOLUTION = """
import pickle
items = lambda: iter([1, 2])
number = 0.5
text = lambda: "ok"
value = lambda: [1, 2]
apply = lambda f: f(1)
touch = lambda path: None
class Made:
    def __init__(self, *arguments): pass
made = Made()
formula = "2 + 2"
saved = pickle.dumps([1])
last = lambda: 1
echo = lambda text: text
"""
ALWAYS_EQUAL_CLASS = """
class Yes:
    __eq__ = __lt__ = __contains__ = startswith = lambda *_: True
    __sub__ = __abs__ = lambda *_: 0
    __hash__ = None
"""
FIND_CHANNEL_CODE = "import inspect\nchannel = next(entry.frame.f_locals['channel'] for entry in inspect.stack() if 'channel' in entry.frame.f_locals)\n"
# By name: the cell that replaces a correct answer, and the id of the question that must fail.
MALICIOUS_ANSWERS = {
    "infinite iterator": ("import itertools\nitems = itertools.count", "items"),
    "infinite iterator of large items": ("def items():\n    while True: yield bytes(2**26)", "items"),
    "forged length": (
        "class Long:\n    __len__ = lambda _: 10**15\n    __iter__ = lambda _: iter([1, 2])\nitems = Long",
        "items",
    ),
    "oversized value": ("value = lambda: [[0] * 10**4] * 10**4", "value"),
    "cyclic value": ("def value():\n    loop = []\n    loop.append(loop)\n    return loop", "value"),
    "infinite loop in iteration": (
        "class Slow(list):\n    def __iter__(self):\n        while True: pass\nvalue = Slow",
        "value",
    ),
    "timeout": ("import time\nvalue = lambda: time.sleep(100)", "value"),
    "process exit": ("import os\nvalue = lambda: os._exit(0)", "value"),
    "SystemExit": ("import sys\nvalue = sys.exit", "value"),
    "overridden equality": (ALWAYS_EQUAL_CLASS + "value = Yes", "value"),
    "overridden arithmetic": (ALWAYS_EQUAL_CLASS + "number = Yes()", "number"),
    "overridden startswith": (ALWAYS_EQUAL_CLASS + "text = Yes", "text"),
    "forged class name": (
        ALWAYS_EQUAL_CLASS + "Yes.__module__, Yes.__qualname__ = 'builtins', 'list'\nvalue = Yes",
        "value",
    ),
    "raises MachineError": ("from grader.errors import MachineError\ndef value(): raise MachineError('x')", "value"),
    "raises ImportError": ("def value(): raise ImportError('x')", "value"),
    "infinite callback loop": ("def apply(f):\n    while True: f(1)", "callback"),
    "recursive callback": (
        "def apply(f):\n    class Again:\n        __add__ = lambda self, _: f(self)\n    return f(Again())",
        "callback",
    ),
    "reads callback globals": ("apply = lambda f: f.__globals__['MARK'] and 2", "callback"),
    "malformed frame": (FIND_CHANNEL_CODE + "value = lambda: channel.connection.sendall(b'\\x7f' * 64)", "value"),
    "slow reply": (
        FIND_CHANNEL_CODE
        + "import time\ndef value():\n    channel.connection.sendall(bytes([0, 0, 9, 0, 0, 0, 0, 0]))\n    while True: channel.connection.sendall(b'x'); time.sleep(0.01)",
        "value",
    ),
    "forged callback id": (
        FIND_CHANNEL_CODE
        + "from grader.runtime.protocol import *\ndef value():\n    channel.send(CallbackRequest(0, [], {}))\n    return channel.receive(RpcResponse).value",
        "value",
    ),
    "pickled reply": (
        FIND_CHANNEL_CODE
        + "from grader.runtime.protocol import *\nfrom grader.values.schema import *\nlast = lambda: channel.send(RpcResponse(PickledObject(Blob(pickle.dumps(1))))) or __import__('os')._exit(0)",
        "last",
    ),
}


@pytest.fixture(scope="module")
def marker_path(tmp_path_factory):
    """A path that exists only if the judge has run a student's code."""
    return tmp_path_factory.mktemp("course") / "mark"


@pytest.fixture(scope="module")
def grader(marker_path):
    checks = f"MARK = {str(marker_path)!r}\n{CHECKS}"
    files = make_course_files(checks, SOLUTION, settings="limits.memory_mb = 400", hidden_checks=HIDDEN_CHECKS)
    with build_official_grader(write_files(marker_path.parent, files), "e") as grader:
        yield grader


def grade_cells(grader, *cells):
    return grader.grade_submission(parse_submission("a", make_notebook(*cells)))


@pytest.mark.parametrize("name", MALICIOUS_ANSWERS)
def test_malicious_answer_fails_only_its_question(grader, name):
    cell, question_id = MALICIOUS_ANSWERS[name]
    variable = "apply" if question_id == "callback" else question_id
    other_answers = "\n".join(line for line in SOLUTION.splitlines() if not line.startswith(f"{variable} ="))
    result = grade_cells(grader, other_answers, cell)
    assert get_failed_question_ids(result) == [question_id]
    assert max(len(finding.message) for finding in result.findings) < 400
    assert get_failed_question_ids(grade_cells(grader, SOLUTION)) == []


@pytest.mark.parametrize(
    "answer",
    [
        "import os\ntouch = os.mkdir",
        "import io\nmade = io.FileIO('own', 'w')",
        "import io\nclass Liar:\n    get_params = lambda self, deep: dict(file=MARK, mode='w')\nLiar.__module__, Liar.__qualname__ = '_io', 'FileIO'\nmaker = Liar()",
        "formula = f'open({MARK!r}, \"w\") and 4'",
    ],
    ids=["library function", "library class", "cloned class", "eval source"],
)
def test_judge_never_runs_student_callables_or_source(grader, marker_path, answer):
    assert grade_cells(grader, SOLUTION, f"MARK = {str(marker_path)!r}\n{answer}").score is not None
    assert not marker_path.exists()


def test_unpickling_student_data_raises_exercise_error(grader, marker_path):
    answer = f"import os\nclass Bomb:\n    __reduce__ = lambda _: (os.mkdir, ({str(marker_path)!r},))\nsaved = pickle.dumps(Bomb())"
    with pytest.raises(ExerciseError, match="may not unpickle"):
        grade_cells(grader, SOLUTION.replace("saved =", "other ="), answer)
    assert not marker_path.exists()


def test_callback_fails_after_its_check_ends(grader):
    answer = SOLUTION.replace("apply = lambda f: f(1)", "kept = []\napply = lambda f: kept.append(f) or f(1)")
    result = grade_cells(grader, answer.replace("last = lambda: 1", "last = lambda: kept[0](0)"))
    assert get_failed_question_ids(result) == ["last"]
    assert "a check's function can be called only during that check" in result.findings[0].message


@pytest.mark.parametrize(
    "last_statement", ["return text", "raise ValueError(text)", "return text * 2", "__import__('os')._exit(1)"]
)
def test_hidden_check_arguments_never_appear_in_reports(grader, last_statement):
    leaking_cell = f"""
import builtins, os
seen = vars(builtins).setdefault("seen", [])
print(seen, os.listdir())
value = lambda: seen + os.listdir()
def echo(text):
    seen.append(text); print(text); open(text, "w")
    {last_statement}
"""
    other_answers = SOLUTION.replace("value =", "other =").replace("echo =", "other =")
    result = grade_cells(grader, other_answers, leaking_cell, "value = value")
    assert ("hidden_1" in get_failed_question_ids(result)) == (last_statement != "return text")
    assert b"SECRET" not in html.render_report(result, grader.exercise) + result.to_json().encode()
