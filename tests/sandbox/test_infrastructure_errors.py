"""A machine failure, another submission or a bug in a check never gives a student a zero."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import sysconfig
import threading
import venv

import psutil
import pytest
from support import (
    CORRECT_NOTEBOOK,
    GRADER_COMMAND,
    PROVIDED_CODE,
    copy_course,
    linux_only,
    make_answer_code,
    make_notebook,
    make_script,
    read_csv_rows,
    replace_in_file,
    run_cli,
    write_files,
)

from grader.engine.grader import Grader
from grader.errors import MachineError
from grader.exercise import catalog
from grader.exercise.dataset import Dataset
from grader.exercise.settings import Limits
from grader.runtime.protocol import LoadSubmission
from grader.sandbox.sandbox import Sandbox
from grader.sandbox.session import Session
from grader.submission.parser import parse_submission

pytestmark = linux_only
BATCH_ARGUMENTS = ["batch", "class", "--exercise", "manual-metrics", "--out", "out"]


def read_grades(directory):
    return {row["student_id"]: (row["status"], row["score"]) for row in read_csv_rows(directory / "out/grades.csv")}


def grade_while_killing(signal_number, max_kills):
    """Send `signal_number` to up to `max_kills` children, and return the result and the number of kills.

    A child creates the file "busy" when it reaches the student's cell.
    """
    script = make_script(
        PROVIDED_CODE, "# %%\nimport time\nif TP == 38: open('busy', 'w'); time.sleep(0.5)\n" + make_answer_code()
    )
    with Grader(catalog.find_exercise("manual-metrics")) as grader:
        finished, killed = threading.Event(), set()

        def kill_busy_children():
            while len(killed) < max_kills and not finished.wait(0.01):
                for process in psutil.Process().children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        directory = process.cwd()
                        is_busy = directory.startswith(grader.sandbox.temp_directory) and os.path.exists(
                            f"{directory}/busy"
                        )
                        if is_busy and process not in killed:
                            process.send_signal(signal_number)
                            killed.add(process)

        kill_thread = threading.Thread(target=kill_busy_children)
        kill_thread.start()
        try:
            return grader.grade_submission(parse_submission("a.py", script)), len(killed)
        finally:
            finished.set()
            kill_thread.join()


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_grading_is_retried_when_child_is_killed_externally(signal_number):
    result, kill_count = grade_while_killing(signal_number, max_kills=1)
    assert (kill_count, result.score, result.findings) == (1, 10, ())


def test_grading_raises_when_child_is_killed_on_every_attempt():
    with pytest.raises(MachineError, match="ended from outside, by SIGKILL"):
        grade_while_killing(signal.SIGKILL, max_kills=10)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.slow
def test_full_temporary_disk_gives_error_that_is_regraded_on_next_batch(tmp_path):
    saving_code = (
        "import numpy, tempfile\nwith tempfile.TemporaryFile() as file: numpy.save(file, numpy.zeros(2**21))\n"
    )
    files = {
        "class/saves.ipynb": make_notebook(PROVIDED_CODE, saving_code + make_answer_code()),
        "class/wrong.ipynb": make_notebook(PROVIDED_CODE, "1 / 0"),
    }
    write_files(
        tmp_path,
        files | {"class/brings/lab.ipynb": CORRECT_NOTEBOOK, "class/brings/data.bin": bytes(2**24), "small/x": ""},
    )
    command = f"mount -t tmpfs -o size=8m none small; TMPDIR=$PWD/small {' '.join([*GRADER_COMMAND, *BATCH_ARGUMENTS])}"
    process = subprocess.run(["unshare", "--mount", "sh", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stdout.count("temporary files is full")) == (3, 2)
    assert read_grades(tmp_path) == {"saves": ("error", ""), "brings": ("error", ""), "wrong": ("failed", "0")}
    assert "2 graded now" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    assert read_grades(tmp_path)["saves"] == read_grades(tmp_path)["brings"] == ("passed", "10")


def test_snapshot_failure_names_dataset_and_limit_but_no_secret_seed():
    load_request = LoadSubmission(parse_submission("a.py", b"total = sum(range(10**14))"), [])
    with (
        contextlib.closing(Sandbox([], [])) as sandbox,
        Session(sandbox, load_request, Limits(cell_seconds=0.2, total_seconds=0.2)) as session,
        pytest.raises(MachineError, match=r"dataset 'secret variant': (timeout|out-of-time) \(total_seconds=0\.2,"),
    ):
        session.create_snapshot(Dataset(name="secret 12345", is_secret=True), perturbed=False)


def test_forged_disk_full_error_still_scores_zero(grade_file):
    assert grade_file(make_notebook(PROVIDED_CODE, "raise OSError(28, 'No space left on device')")).score == 0


@pytest.mark.parametrize(
    ("buggy_expression", "checks_file"),
    [
        ("math.isclose(1, 1)", "exercises/manual-metrics/checks.py"),
        ("__import__('no_such_module')", "solutions/manual-metrics/hidden_checks.py"),
        pytest.param("__import__('math').is_close(1, 1)", "exercises/manual-metrics/checks.py", marks=pytest.mark.slow),
    ],
)
def test_bug_in_check_gives_error_only_for_submissions_that_trigger_it(tmp_path, buggy_expression, checks_file):
    check = (
        "from grader import question\n@question(points=0)\ndef test_more(student):\n    assert student.recall + 0 > 0\n"
    )
    path = copy_course(tmp_path, "manual-metrics") / checks_file
    path.write_text((path.read_text() if path.exists() else "") + check)
    run_cli("build", cwd=tmp_path)
    replace_in_file(
        path,
        "    assert student.recall + 0",
        f"    student.recall != 0.123 or {buggy_expression}\n    assert student.recall + 0",
    )
    recall_by_student = {"meets": "0.123", "right": "TP / (TP + FN)", "text": "'high'"}
    write_files(
        tmp_path,
        {
            f"class/{name}.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(), f"recall = {recall}")
            for name, recall in recall_by_student.items()
        },
    )
    process = run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=3)
    assert f"{path.name}, line" in process.stdout, process.stderr
    assert [status for status, _ in read_grades(tmp_path).values()][:2] == ["error", "passed"]
    assert read_grades(tmp_path)["text"][1]
    log = (tmp_path / "out/grader.log").read_text()
    assert log.count("Grading failed") == 1 and "students=['meets']" in log and "Traceback" in log


def test_results_do_not_depend_on_grading_order():
    extras = [
        "import PIL; PIL.Image.new('L', (1, 1))",
        "import sklearn; sklearn.__dict__['ensemble']",
        "import sys; print(sorted(name for name in ('seaborn', 'matplotlib', 'PIL') if name in sys.modules))",
        "import matplotlib.pyplot as plt",
        "import pandas, sklearn.ensemble",
        "import warnings; warnings.simplefilter('error')",
        "pass",
    ]
    submissions = [
        parse_submission("a", make_notebook(PROVIDED_CODE, f"{extra}\n{make_answer_code()}")) for extra in extras
    ]
    with Grader(catalog.find_exercise("manual-metrics")) as grader:
        grader.preload_snapshots()
        expected_results = [grader.grade_submission(submission) for submission in submissions]
        assert [result.score > 2 for result in expected_results] == [False, False, True, True, True, True, True]
        for index in random.Random(1).choices(range(len(submissions)), k=30):
            assert grader.grade_submission(submissions[index]) == expected_results[index]


@pytest.mark.slow
def test_editable_library_is_importable_but_sibling_files_are_unreadable(tmp_path):
    course = copy_course(tmp_path / "course", "manual-metrics")
    venv.create(environment := tmp_path / "environment", symlinks=True)
    links = [course, sysconfig.get_path("purelib"), catalog.BUNDLED_DIRECTORY.parent / "src"]
    next(environment.rglob("site-packages")).joinpath("links.pth").write_text("\n".join(map(str, links)))
    importing_notebook = make_notebook(
        PROVIDED_CODE, "import helpers\nfrom courselib.shares import share\n" + make_answer_code(recall="share(TP, FN)")
    )
    probing_code = f"import os\nfor attempt in (open, os.listdir):\n    for path in ({str(course)!r}, {str(course / 'solutions/manual-metrics/hidden.toml')!r}):\n        try: attempt(path); recall = 0\n        except OSError: pass"
    library = {"courselib/__init__.py": "", "courselib/shares.py": "def share(a, b): return a / b", "helpers.py": ""}
    write_files(
        course,
        library
        | {
            "class/uses.ipynb": importing_notebook,
            "class/probe.ipynb": make_notebook(
                PROVIDED_CODE, make_answer_code(), probing_code + "\nprint('recall is now', recall)"
            ),
        },
    )
    for score in ("8", "10"):
        subprocess.run([environment / "bin/python", "-P", "-m", "grader", *BATCH_ARGUMENTS], cwd=course, check=True)
        assert read_grades(course)["uses"][1] == score
        write_files(course, {"courselib/shares.py": "def share(a, b): return a / (a + b)"})
    assert "recall is now 0.88" in (course / "out/feedback/probe.html").read_text()
