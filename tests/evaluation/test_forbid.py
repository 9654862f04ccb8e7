"""`forbid` fails an answer that executes a listed function or loop, and no other."""

import pytest
from support import make_script, write_files
from support.notebooks import build_notebook_grader, fill_answer_cells, get_question_scores
from support.samples import build_official_grader, make_course_files
from support.slow_exercises import make_submission

from grader.errors import ExerciseError
from grader.exercise.submission_selection import assemble_submission
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

PROVIDED_CODE = """import numpy as np
values = [3, 1, 2]
rows = np.array([[1.0, 2.0], [3.0, 6.0]])

def is_ordered(xs):
    return list(xs) == sorted(xs)"""
INSERTION_SORT = """def order(xs):
    result = []
    for x in xs:
        result.insert(sum(y < x for y in result), x)
    return result"""
LOOP_TOTAL = "def loop_total(a):\n    total = 0\n    for x in a.flat:\n        total += x\n    return total"
VECTOR_TOTAL = "def total(a):\n    return a.sum()"
CENTRED = "centred = rows - rows.sum(axis=0) / len(rows)"
SOLUTIONS = {"order": INSERTION_SORT, "loop_total": LOOP_TOTAL, "total": VECTOR_TOTAL, "centred": CENTRED}
TESTS = {
    "order": '# points = 2\n# hidden_points = 1\n# forbid = ["sorted", "list.sort"]\nassert order(values) == [1, 2, 3]\n'
    "# BEGIN HIDDEN TESTS\nassert order([5, 4] * 3) == sorted([5, 4] * 3)\n# END HIDDEN TESTS",
    "loop_total": "assert loop_total(rows) == 12",
    "total": '# forbid = ["for", "while"]\nassert loop_total(rows) == total(rows) == 12',
    "centred": '# forbid = ["numpy.mean", "for"]\nassert centred.tolist() == [[-1, -2], [1, 2]]',
}
FULL_SCORES = {"order": 2, "loop_total": 1, "total": 1, "centred": 1}

# By description: the question, its answer, and the line that the finding must point at.
VIOLATIONS = {
    "call": ("order", "def order(xs):\n    return sorted(xs)", "return sorted(xs)"),
    "method": ("order", "def order(xs):\n    xs = list(xs)\n    xs.sort()\n    return xs", "xs.sort()"),
    "bound method": ("order", "def order(xs):\n    xs = xs[:]\n    f = xs.sort\n    f()\n    return xs", "f()"),
    "alias": ("order", "tidy = sorted\ndef order(xs):\n    return tidy(xs)", "return tidy(xs)"),
    "the function itself": ("order", "order = sorted", "order = sorted"),
    "helper": ("order", "def tidy(a):\n    return sorted(a)\ndef order(xs):\n    return tidy(xs)", "return sorted(a)"),
    "argument": ("order", "order = lambda xs: next(map(sorted, [xs]))", "order = lambda xs: next(map(sorted, [xs]))"),
    "getattr": ("order", "import builtins\ndef order(xs):\n    return getattr(builtins, 'sorted')(xs)", "return getattr(builtins, 'sorted')(xs)"),
    "comprehension": ("total", "def total(a):\n    return sum([x for x in a.flat])", "return sum([x for x in a.flat])"),
    "generator": ("total", "def total(a):\n    return sum(x for x in a.flat)", "return sum(x for x in a.flat)"),
    "while": ("total", "def total(a):\n    while True:\n        return a.sum()", "while True:"),
    "another answer's loop": ("total", "def total(a):\n    return loop_total(a)", "for x in a.flat:"),
    "variable": ("centred", "centred = rows - np.mean(rows, axis=0)", "centred = rows - np.mean(rows, axis=0)"),
    "imported alias": ("centred", "from numpy import mean as m\nmu = m(rows, 0)\ncentred = rows - mu", "mu = m(rows, 0)"),
    "top-level loop": ("centred", "centred = rows.copy()\nfor j in (0, 1):\n    centred[:, j] -= rows[:, j].sum() / 2", "for j in (0, 1):"),
    "alias of another answer": ("total", "total = loop_total", "for x in a.flat:"),
    "timed": ("centred", "%time mu = np.mean(rows, 0)\ncentred = rows - mu", "%time mu = np.mean(rows, 0)"),
    "view": ("centred", "centred = rows.copy()\nview = centred[:]\nview -= np.mean(rows, 0)", "view -= np.mean(rows, 0)"),
    "loop over views": ("centred", "centred = rows.copy()\nfor c in centred.T:\n    c -= c.sum() / 2", "for c in centred.T:"),
    "out parameter": ("centred", "centred = rows.copy()\nnp.subtract(rows, np.mean(rows, 0), out=centred)", "np.subtract(rows, np.mean(rows, 0), out=centred)"),
    "inside a block": ("centred", "if rows.ndim == 2:\n    mu = np.mean(rows, 0)\n    centred = rows - mu", "mu = np.mean(rows, 0)"),
    "item": ("centred", "r = {}\nr['mu'] = np.mean(rows, 0)\ncentred = rows - r['mu']", "r['mu'] = np.mean(rows, 0)"),
    "item of a literal": ("centred", "r = {'mu': np.mean(rows, 0)}\ncentred = rows - r['mu']", "r = {'mu': np.mean(rows, 0)}"),
    "in-place helper": ("centred", "def shift(a):\n    a[:] = a - np.mean(a, 0)\ncentred = rows.copy()\nshift(centred)", "a[:] = a - np.mean(a, 0)"),
}  # fmt: skip
PERMITTED = {
    "comment and string": ("order", f"# not sorted(xs)\nnote = 'sorted(xs)'\n{INSERTION_SORT}"),
    "cross-check": ("order", f"{INSERTION_SORT}\nassert order(values) == sorted(values)"),
    "unused helper": ("order", f"def cheat(xs):\n    return sorted(xs)\n{INSERTION_SORT}"),
    "branch not taken": ("order", INSERTION_SORT.replace("return result", "return result if xs else sorted(xs)")),
    "provided function": ("order", INSERTION_SORT.replace("return result", "return is_ordered(result) and result")),
    "library's inner call": ("order", "import heapq\ndef order(xs):\n    return heapq.nsmallest(len(xs), xs)"),
    "own function of that name": ("order", f"{INSERTION_SORT.replace('order', 'sorted')}\norder = lambda xs: sorted(xs)"),
    "another method of that name": ("centred", "centred = rows - rows.mean(axis=0)"),
    "replaced first attempt": ("centred", f"centred = rows - np.mean(rows, axis=0)\n{CENTRED}"),
    "assertion on the answer": ("centred", f"{CENTRED}\nnp.testing.assert_allclose(centred, rows - np.mean(rows, 0))"),
    "loop that prints": ("centred", f"{CENTRED}\nfor row in centred:\n    print(row)"),
    "changed copy": ("centred", f"{CENTRED}\ncopy = centred.copy()\ncopy -= np.mean(copy)"),
    "helper that changes a copy": ("centred", f"def f(a):\n    a = a.copy()\n    a -= np.mean(a)\n{CENTRED}\nf(centred)"),
    "cross-check in the same block": ("centred", f"try:\n    {CENTRED}\n    print(np.mean(centred))\nexcept ValueError:\n    pass"),
    "printing loop in the same block": ("centred", f"if rows.ndim == 2:\n    {CENTRED}\n    for row in centred:\n        print(row)"),
    "another item": ("centred", "r = {}\nr['own'] = rows - [2, 4]\nr['check'] = np.mean(rows)\ncentred = r['own']"),
    "checking helper": ("centred", f"def show(a):\n    for row in a:\n        print(row)\n{CENTRED}\nshow(centred)"),
}  # fmt: skip


def make_cells(solutions=SOLUTIONS, tests=TESTS):
    cells = [PROVIDED_CODE]
    for name, solution in solutions.items():
        cells += [f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION", f"# TEST {name}\n{tests[name]}"]
    return cells


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *make_cells()) as grader:
        yield grader


def grade_answer(grader, question_id, answer):
    return grader.grade_submission(make_submission(grader, *(SOLUTIONS | {question_id: answer}).values()))


@pytest.mark.parametrize("description", VIOLATIONS)
def test_answer_that_runs_forbidden_code_earns_nothing(grader, description):
    question_id, answer, expected_source = VIOLATIONS[description]
    result = grade_answer(grader, question_id, answer)
    assert get_question_scores(result) == FULL_SCORES | {question_id: 0}
    finding = result.findings[0]
    assert (finding.id, finding.questions, finding.source) == ("forbidden-code", (question_id,), expected_source)


@pytest.mark.parametrize("description", PERMITTED)
def test_answer_that_does_not_run_forbidden_code_earns_full_marks(grader, description):
    assert get_question_scores(grade_answer(grader, *PERMITTED[description])) == FULL_SCORES


def test_forbidden_code_that_only_a_hidden_case_reaches_is_not_located(grader):
    result = grade_answer(
        grader, "order", INSERTION_SORT.replace("return result", "return sorted(xs) if xs[3:] else result")
    )
    assert get_question_scores(result) == FULL_SCORES | {"order": 1}
    assert [finding.id for finding in result.findings] == ["hidden-check"]


def test_forbidden_code_in_a_submitted_module_names_its_file_and_line(grader):
    notebook = fill_answer_cells(
        build_starter_notebook(grader.exercise), *(SOLUTIONS | {"order": "from tools import order"}).values()
    )
    files = {"e.ipynb": notebook, "tools.py": b"def order(xs):\n    return sorted(xs)\n"}
    finding = grader.grade_submission(assemble_submission(grader.exercise, files)).findings[0]
    assert (finding.id, finding.location, finding.source) == ("forbidden-code", "tools.py, line 2", "return sorted(xs)")


def test_forbid_on_a_handwritten_check_applies_to_a_script(tmp_path):
    check = '@question(forbid="max")\ndef test_x(student, reference):\n    assert student.x == reference.x'
    files = make_course_files(f"from grader import question\n{check}", "x = sorted(values)[-1]", "values = [3, 9, 2]")
    with build_official_grader(write_files(tmp_path, files), "e") as grader:
        results = [
            grader.grade_submission(parse_submission("a.py", make_script("values = [3, 9, 2]", answer)))
            for answer in ("x = sorted(values)[2]\nprint(max(values))", "x = max(values)")
        ]
    assert [[finding.id for finding in result.findings] for result in results] == [[], ["forbidden-code"]]


@pytest.mark.parametrize(
    ("solution", "forbid", "message"),
    [
        ("order = lambda xs: sorted(xs)", '"sorted"', "order forbids 'sorted', but the solution's answer runs it: order = lambda"),
        (INSERTION_SORT, '["np.sort"]', "forbid has 'np.sort', which is not a function or a class"),
        (INSERTION_SORT, '["sorted()"]', "forbid takes names such as"),
    ],
    ids=["solution violates it", "abbreviated module", "not a name"],
)  # fmt: skip
def test_build_rejects_invalid_forbid_option(tmp_path, solution, forbid, message):
    cells = make_cells({"order": solution}, {"order": f"# forbid = {forbid}\nassert order(values) == [1, 2, 3]"})
    with pytest.raises(ExerciseError, match=message):
        build_notebook_grader(tmp_path, *cells)
