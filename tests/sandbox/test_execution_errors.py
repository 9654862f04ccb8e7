"""Code that runs in Jupyter runs in the grader, and an execution error affects only its own cell."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from support import (
    CHOICE_CODE,
    PRINT_CODE,
    PROVIDED_CODE,
    copy_course,
    linux_only,
    make_answer_code,
    make_metrics_code,
    make_notebook,
    make_script,
    make_solution_notebook,
    replace_in_file,
    run_cli,
)

from grader.engine.evaluator import evaluate_submission
from grader.engine.grader import Grader
from grader.exercise.loader import load_exercise
from grader.submission.parser import parse_submission

JUPYTER_CELLS = {
    "magics": "%matplotlib inline\n%load_ext autoreload\n%autoreload 2\n%config InlineBackend.figure_format='retina'\n%time x = 1\n%timeit x\n%env A=1\nx",
    "directories": "import os\nos.mkdir('out')\n%cd out\n%cd ..\n%pushd .\n%reset -f out\n%store cm",
    "the last value": "assert TP\nTP",
    "timed cell": "%%time\nimport os",
    "installs": "!pip install x\n%pip install x\n%conda install x\nfiles = !ls\nimport piplite\nawait piplite.install('x')",
    "pip by subprocess": "import subprocess, sys\nsubprocess.check_call([sys.executable, '-m', 'pip', 'install', 'x'])",
    "exported magics": "get_ipython().run_line_magic('matplotlib', 'inline')\nget_ipython().system('pip install x')",
    "display": "from IPython.display import Markdown, HTML, clear_output\ndisplay(Markdown('# a'), HTML('<b>b</b>'), KNeighborsClassifier())\nclear_output()",
    "stderr": "import sys, warnings, os\nwarnings.warn('w')\nprint('e', file=sys.stderr)\nos.write(1, b'\\xff')",
    "all cores": "from sklearn.ensemble import RandomForestClassifier\nRandomForestClassifier(4, n_jobs=-1).fit(X, y)",
    "files": "import pathlib, shutil, tempfile, joblib\npathlib.Path('a').touch()\nshutil.copy2('a', 'b')\njoblib.dump(cm, 'c')\ntempfile.mkdtemp()",
    "copying a path": "import pathlib\npathlib.Path('a').write_text('x')\npathlib.Path('a').copy('b').move('c')",
    "the current loop": "import asyncio\nasyncio.get_event_loop().run_until_complete(asyncio.sleep(0))",
    "interpreters": "import concurrent.futures as c\nassert c.InterpreterPoolExecutor(1).submit(abs, -1).result() == 1",
    "new syntax": "lazy import absent\ntype N = int\ndef f[T](a: Later): return t'{a}'\nprint([*row for row in cm], f'{'a'}')",
    "prompts": "name = input('Name? ')\nbreakpoint()\nimport pdb; pdb.set_trace()",
    "asyncio and threads": "import asyncio, concurrent.futures as c\nawait asyncio.sleep(0)\nlist(c.ThreadPoolExecutor(4).map(abs, range(9)))",
    "rewrapped stdout": "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding='utf-8')",
    "pickles its own class": "import pickle\nclass A: pass\npickle.loads(pickle.dumps(A()))",
    "checks itself": "import grader\ngrader.check()",
    "no grader names in the namespace": "assert {n for n in dir() if not n.startswith('_')} <= set('In Out get_ipython X y cm TP FN FP TN X_train X_test y_train y_test y_pred load_breast_cancer confusion_matrix train_test_split KNeighborsClassifier'.split())",
    "huge output": "for _ in range(100): print('x' * 10**6)",
    "lone surrogate": "print('\\ud800')",
}
FAILING_CELLS = {
    "exception": ("1 / 0", "exception"),
    "an error that cannot be shown": ("class E(BaseException):\n    __str__ = None\nraise E", "exception"),
    "exit": ("import sys; sys.exit()", "exception"),
    "recursion": ("def f(): f()\nf()", "exception"),
    "prose": ("My answer’s below", "syntax-error"),
    "deep nesting": ("x = " + "(" * 500 + ")" * 500, "syntax-error"),
    "loop": ("while True: pass", "timeout"),
    "loop that swallows interrupts": (
        "while True:\n    try:\n        while True: pass\n    except BaseException: pass",
        "timeout",
    ),
    "loop in C": ("sum(range(10**14))", "timeout"),
    "sleep": ("import time; time.sleep(1000)", "timeout"),
    "printing loop": ("while True: print('x' * 100)", "timeout"),
    "segfault": ("import ctypes; ctypes.string_at(0)", "exception"),
    "hard exit": ("import os; os._exit(0)", "exception"),
    "closed descriptors": ("import os; os.closerange(0, 256); os._exit(1)", "exception"),
    "memory": ("big = bytearray(8 * 2**30)", "memory"),
}


@pytest.mark.parametrize("name", JUPYTER_CELLS)
def test_valid_jupyter_cell_causes_no_findings(grade_file, name):
    result = grade_file(make_notebook(PROVIDED_CODE, JUPYTER_CELLS[name], make_answer_code()))
    assert result.score == 10
    assert [finding.message for finding in result.findings if finding.id != "ignored-command"] == []


@linux_only
@pytest.mark.parametrize("name", FAILING_CELLS)
def test_execution_error_affects_only_its_cell(grade_file, name):
    cell, expected = FAILING_CELLS[name]
    content = make_notebook(PROVIDED_CODE, make_metrics_code(), cell, PRINT_CODE + CHOICE_CODE)
    result = grade_file(content, timeout=0.5)
    assert (result.score, [(finding.id, finding.cell, finding.is_note) for finding in result.findings]) == (
        10,
        [(expected, 3, True)],
    )
    assert grade_file(content, timeout=0.5, warm=True) == result


def test_timeout_blocks_only_later_answers_in_its_cell(grade_file):
    result = grade_file(
        make_notebook(
            PROVIDED_CODE, make_metrics_code().replace("recall", "while True: pass\nrecall"), PRINT_CODE, CHOICE_CODE
        ),
        timeout=0.5,
    )
    assert [question.status for question in result.questions] == [
        "passed",
        "passed",
        "blocked",
        "blocked",
        "passed",
        "review",
    ]
    assert [(finding.id, finding.cell, finding.line) for finding in result.findings] == [("timeout", 2, 3)]


@pytest.mark.parametrize(
    ("loop", "expected_counts"), [("while True: pass", [1, 0, 0]), ("while TP != 38: pass", [0, 1, 1])]
)
def test_timeout_in_the_base_run_is_not_repeated_on_variants(get_grader, loop, expected_counts):
    grader = get_grader(timeout=0.5)
    submission = parse_submission("a", make_notebook(PROVIDED_CODE, loop, make_answer_code()))
    with grader.open_executor(submission, grader.plan) as executor:
        evaluation = evaluate_submission(grader.plan, executor, grader.plan.base_spec)
    assert [
        sum(error.kind == "timeout" for error in run.output.execution_errors) for run in evaluation.public_runs
    ] == expected_counts
    assert all("recall" in run.output.values for run in evaluation.public_runs)


@pytest.mark.parametrize(
    ("failing_line", "expected"), [("while True: pass", "timeout"), ("__import__('os')._exit(1)", "exception")]
)
def test_execution_error_inside_main_skips_only_its_line(grade_file, failing_line, expected):
    body = "".join(f"    {line}\n" for line in f"{make_answer_code()}{failing_line}".splitlines())
    content = make_script(PROVIDED_CODE, f"def main():\n{body}main()")
    result = grade_file(content, timeout=0.5)
    assert (
        result.score,
        [(finding.id, finding.source) for finding in result.findings if finding.id != "other-name"],
    ) == (
        10,
        [(expected, failing_line)],
    )


def test_frequently_called_function_reverts_to_original_bytecode(grade_file):
    template = "def {}():\n    x = 1\n    return x + 1\n"
    comparison = "for _ in range(200): hot()\nassert hot.__code__.co_code == plain.__code__.co_code"
    result = grade_file(
        make_notebook(
            PROVIDED_CODE, template.format("hot"), f"exec({template.format('plain')!r})", comparison, make_answer_code()
        )
    )
    assert (result.score, result.findings) == (10, ())


@linux_only
@pytest.mark.parametrize(
    "statement",
    [
        "subprocess.run(['ls'])",
        "os.system('ls')",
        "os.popen('ls')",
        "os.fork()",
        "multiprocessing.Process(target=print).start()",
        "multiprocessing.Manager()",
    ],
)
def test_starting_process_gives_explanatory_note(grade_file, statement):
    (note,) = grade_file(
        make_notebook(PROVIDED_CODE, f"import multiprocessing, os, subprocess\n{statement}", make_answer_code())
    ).findings
    assert (note.title, note.line) == ("No process can be started during grading", 2)


def test_timeout_in_loop_around_main_is_attributed_to_loop(grade_file):
    body = "".join(f"    {line}\n" for line in make_answer_code().splitlines())
    result = grade_file(make_script(PROVIDED_CODE, f"def main():\n{body}main()\nwhile True: main()"), timeout=0.5)
    assert (result.score, result.findings[0].source) == (10, "while True: main()")


def test_unknown_magic_is_skipped_and_error_under_capture_is_reported(grade_file):
    result = grade_file(
        make_notebook("%watermark\n" + PROVIDED_CODE, "%%capture\n" + make_metrics_code(recall="Fn"), CHOICE_CODE)
    )
    assert (result.score, result.findings[0].id, result.findings[0].line) == (6, "exception", 4)


def test_hanging_function_fails_only_its_question(grade_file):
    result = grade_file(
        make_solution_notebook("thresholds").replace(b"tp, fn, _, _ =", b"while True: tp ="),
        exercise="thresholds",
        timeout=0.5,
    )
    assert [question.id for question in result.questions if question.status == "failed"] == ["recall_at"]
    assert result.findings[0].id == "timeout"


def test_total_seconds_limits_whole_submission(tmp_path):
    directory = copy_course(tmp_path, "manual-metrics") / "exercises/manual-metrics"
    replace_in_file(directory / "exercise.toml", "total_seconds = 60", "total_seconds = 1")
    with Grader(load_exercise(directory)) as grader:
        result = grader.grade_submission(
            parse_submission(
                "a",
                make_notebook(
                    PROVIDED_CODE, make_metrics_code() + PRINT_CODE, "import time; time.sleep(5)", CHOICE_CODE
                ),
            )
        )
    assert (result.score, result.findings[0].title) == (8, "The time ran out")


def test_grading_finishes_when_hundreds_of_cells_crash(grade_file):
    result = grade_file(make_notebook(PROVIDED_CODE, make_answer_code(), *["import os; os._exit(1)"] * 300))
    assert result.score == 10


@linux_only
def test_cpu_contention_does_not_cause_timeout(get_grader):
    """The submission uses half its limit in CPU time, while eight other processes share its core."""
    cpu_bound_code = (
        "import time\nstart = time.process_time()\nwhile TP == 38 and time.process_time() - start < 0.25: pass"
    )
    core = {min(os.sched_getaffinity(0))}
    busy_loop = "import time\nend = time.time() + 30\nwhile time.time() < end: pass"
    with Grader(get_grader().exercise, timeout_seconds=0.5) as grader:
        assert grader.sandbox.server_info
        busy_processes = [subprocess.Popen([sys.executable, "-c", busy_loop]) for _ in range(8)]
        try:
            servers = [
                process for process in psutil.Process().children() if process.cwd() == grader.sandbox.temp_directory
            ]
            for process in (*servers, *busy_processes):
                os.sched_setaffinity(process.pid, core)
            result = grader.grade_submission(
                parse_submission("a", make_notebook(PROVIDED_CODE, cpu_bound_code + "\n" + make_answer_code()))
            )
        finally:
            for busy_process in busy_processes:
                busy_process.kill()
                busy_process.wait()
    assert (len(servers), result.score, result.findings) == (1, 10, ())


def test_long_output_is_truncated_to_head_and_tail(grade_file):
    output = grade_file(make_notebook(PROVIDED_CODE, "for n in range(200_000): print(n)")).listings[1].output
    assert output.startswith("0\n1\n")
    assert output.endswith("199999\n")
    assert len(output) < 10_000


def test_plots_and_final_expressions_are_displayed(grade_file):
    plot = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"
    result = grade_file(
        make_notebook(PROVIDED_CODE, make_metrics_code() + CHOICE_CODE, "accuracy, precision, recall", plot)
    )
    assert result.score == 10
    assert [(len(listing.images), listing.output) for listing in result.listings[3:]] == [(1, "")]


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("import no_such_lib\ncm = no_such_lib.cm", "The library no_such_lib is missing"),
        ("cm = open('/home/me/d.csv')", "The file /home/me/d.csv is missing"),
    ],
)
def test_missing_library_or_file_is_reported_as_only_cause(grade_file, line, title):
    result = grade_file(make_notebook(line, "(TP, FN), (FP, TN) = cm", make_metrics_code(), PRINT_CODE, CHOICE_CODE))
    assert [finding.title for finding in result.findings if finding.id != "not-run"] == [title]


def test_unused_missing_library_does_not_lower_score(grade_file):
    assert grade_file(make_notebook("import no_such_lib\n" + PROVIDED_CODE, make_answer_code())).score == 10


@pytest.mark.parametrize("name", ["sklearn.py", "conftest.py", "-x", "é [1].PY"])
def test_unusual_file_name_does_not_affect_score(grade_file, name):
    assert grade_file(make_script(PROVIDED_CODE, make_answer_code()), name=name).score == 10


def test_helper_module_is_rerun_for_each_variant(grade_file):
    content = make_notebook("from mine import *", make_answer_code())
    assert grade_file(content, helpers={"mine.py": PROVIDED_CODE.encode()}).score == 10


def test_answer_can_be_imported_lazily_from_helper_module(grade_file):
    content = make_notebook(
        PROVIDED_CODE, make_metrics_code() + PRINT_CODE, "lazy from mine import most_important, why"
    )
    assert grade_file(content, helpers={"mine.py": CHOICE_CODE.encode()}).score == 10


@pytest.mark.slow
def test_spawned_child_gives_same_result_as_forked_child(tmp_path):
    (tmp_path / "a.ipynb").write_bytes(
        make_notebook(PROVIDED_CODE, "while True: pass", make_answer_code(recall="0.88"))
    )
    results = [
        json.loads(run_cli("check", "a.ipynb", "--json", "--timeout=1", cwd=tmp_path, status=1, env=env).stdout)
        for env in ({}, {"GRADER_START": "spawn"})
    ]
    assert results[1] == results[0] | {"confinement": "none"}
    finding_ids = [finding["id"] for finding in results[1]["findings"] if finding["id"] != "other-libraries"]
    assert finding_ids == ["typed-number", "timeout"]
