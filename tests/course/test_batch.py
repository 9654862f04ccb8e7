"""End-to-end tests of `grader batch`."""

import os
import signal
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, suppress

import psutil
import pytest
from support import (
    CORRECT_NOTEBOOK,
    GRADER_COMMAND,
    PDF_BYTES,
    PROVIDED_CODE,
    copy_course,
    is_process_alive,
    linux_only,
    make_answer_code,
    make_notebook,
    make_solution_notebook,
    make_zip,
    read_csv_rows,
    replace_in_file,
    run_cli,
    wait_until,
    write_files,
)
from support.lab import make_lab_submission

from grader.course.batch.output_directory import lock_output_directory
from grader.errors import UsageError

pytestmark = linux_only
BATCH_ARGUMENTS = ["batch", "class", "--exercise", "manual-metrics", "--out", "out"]
QUIZ_ARGUMENTS = ["batch", "class", "--exercise", "quiz", "--out", "out"]
SUBMISSION_CASES = [  # (cells after the provided code, expected status and score)
    ([make_answer_code()], ("passed", "10")),
    ([make_answer_code(recall="TP / (TP + FP)")], ("failed", "8")),
    ([make_answer_code(precision="1.0")], ("failed", "9")),
    (["import os; os._exit(1)", make_answer_code()], ("passed", "10")),
    (["1 +", "x = bytearray(2**34)"], ("failed", "0")),
]


def read_grades(directory, output_name="out"):
    return {
        row["student_id"]: (row["status"], row["score"])
        for row in read_csv_rows(directory / output_name / "grades.csv")
    }


def read_outputs(directory):
    return {path: path.read_bytes() for path in (directory / "out").rglob("*.*") if path.suffix in (".csv", ".html")}


def write_slow_submissions(directory, student_count, seconds):
    write_files(
        directory,
        {
            f"class/s{n}.ipynb": make_lab_submission(extra_code=f"import time; time.sleep({seconds})  # {n}")
            for n in range(student_count)
        },
    )


@pytest.mark.slow
def test_batch_grades_150_submissions_with_loops_crashes_and_corrupt_files(tmp_path):
    files, expected = {}, {}
    for number in range(150):
        cells, expected_grade = SUBMISSION_CASES[number % len(SUBMISSION_CASES)]
        content = make_notebook(f"# {number}\n" + PROVIDED_CODE, *["while True: pass"] * (number % 50 == 0), *cells)
        if number % 30 == 1:
            content, expected_grade = [PDF_BYTES, content[:300], b""][number // 30 % 3], ("unreadable", "")
        files[f"lab/s{number}.ipynb"], expected[f"s{number}"] = content, expected_grade
    write_files(tmp_path, {"class": make_zip(files)})
    run_cli(*BATCH_ARGUMENTS, "--timeout", "0.5", cwd=tmp_path)
    assert read_grades(tmp_path) == expected
    assert len(os.listdir(tmp_path / "out/feedback")) == 150


@pytest.mark.slow
def test_outputs_are_identical_for_any_job_count(tmp_path):
    write_files(
        tmp_path,
        {f"class/s{n}.ipynb": make_notebook(f"# {n}", PROVIDED_CODE, *SUBMISSION_CASES[n % 5][0]) for n in range(16)},
    )
    run_cli(*BATCH_ARGUMENTS, "--jobs", "1", cwd=tmp_path)
    serial_outputs = read_outputs(tmp_path)
    (tmp_path / "out").rename(tmp_path / "first")
    run_cli(*BATCH_ARGUMENTS, "--jobs", "3", cwd=tmp_path)
    assert read_outputs(tmp_path) == serial_outputs


def test_submission_cannot_use_helper_module_of_another_student(tmp_path):
    notebook = make_notebook("from tools import *", make_answer_code())
    write_files(
        tmp_path, {"class/ada/lab.ipynb": notebook, "class/ada/tools.py": PROVIDED_CODE, "class/bo/lab.ipynb": notebook}
    )
    (tmp_path / "class/bo/tools.py").symlink_to("../ada/tools.py")
    assert "bo/tools.py: a link" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    assert read_grades(tmp_path) == {"ada": ("passed", "10"), "bo": ("held", "")}


def test_ambiguous_upload_is_unreadable_until_a_file_is_selected(lab_course):
    write_files(
        lab_course, {"class/ada/v1.ipynb": make_lab_submission(double="5"), "class/ada/v2.ipynb": make_lab_submission()}
    )
    assert "v1.ipynb, v2.ipynb" in run_cli(*QUIZ_ARGUMENTS, cwd=lab_course).stdout
    assert read_grades(lab_course) == {"ada": ("unreadable", "")}
    run_cli(*QUIZ_ARGUMENTS, "--pick", "ada=v2.ipynb", cwd=lab_course)
    assert read_grades(lab_course) == {"ada": ("passed", "10")}


def test_unsafe_file_names_cause_no_path_traversal_or_csv_formulas(tmp_path):
    write_files(
        tmp_path,
        {
            "class": make_zip(
                {
                    "=1+1.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(), "why = '@SUM(A1)'"),
                    "../up.py": CORRECT_NOTEBOOK,
                    "A.py": CORRECT_NOTEBOOK,
                    "a.py": PDF_BYTES,
                }
            )
        },
    )
    assert "../up.py: an unsafe path" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    for name in ("grades.csv", "marks.csv", "files.csv"):
        assert (tmp_path / "out" / name).read_bytes().startswith(b"\xef\xbb\xbf")
        assert not [
            cell
            for row in read_csv_rows(tmp_path / "out" / name)
            for cell in row.values()
            if cell.startswith(("=", "@"))
        ]
    assert len({name.lower() for name in os.listdir(tmp_path / "out/feedback")}) == 3


def test_student_outputs_contain_no_hidden_checks_or_data(tmp_path):
    hidden_checks = '''from grader import question
@question(points=1)
def test_marker_name(student, reference):
    """MARKER title"""
    arguments = ["MARKER"], ["MARKER"], "a"
    assert student.counts(*arguments) == reference.counts(*arguments), "MARKER message"
'''
    copy_course(tmp_path, "accuracy-trap")
    write_files(tmp_path / "solutions/accuracy-trap", {"hidden_checks.py": hidden_checks})
    replace_in_file(
        tmp_path / "solutions/accuracy-trap/solution.py",
        "y_true == positive, y_pred == positive",
        "np.array(y_true) == positive, np.array(y_pred) == positive",
    )
    replace_in_file(tmp_path / "solutions/accuracy-trap/hidden_data_generator.py", '"spam,', '"MARKER,')
    run_cli("build", cwd=tmp_path)
    leaking_code = """
import sys
head = open('emails.csv').readline()
seen = vars(sys).setdefault('seen', [])
seen.append(head); print(seen); metric_for_spam = seen[-1] if 'spam' not in head else metric_for_spam
real = counts
def counts(a, b, positive):
    if isinstance(a, list): seen.append(a); print(a); raise ValueError(a)
    return real(a, b, positive)
if 'spam' not in head: tumour_f1 = head; raise ValueError(head)
"""
    write_files(tmp_path, {"class/ada_101_7_lab.ipynb": make_solution_notebook("accuracy-trap", leaking_code)})
    run_cli("batch", "class", "-e", "accuracy-trap", "--out", "out", cwd=tmp_path)
    run_cli("ci", "gradescope", "class", "-e", "accuracy-trap", "--out", "ci", cwd=tmp_path)
    (row,) = read_csv_rows(tmp_path / "out/grades.csv")
    assert (row["marker_name"], row["tumour_f1"], row["score"]) == ("0", "0.5", "12.5")
    student_outputs = [
        path.read_bytes() for path in (*(tmp_path / "out/feedback").iterdir(), *(tmp_path / "ci").iterdir())
    ]
    student_outputs.append(zipfile.ZipFile(tmp_path / "out/upload/feedback.zip").read("ada_101_7_lab.ipynb"))
    assert [b"marker" in content.lower() for content in student_outputs] == [False] * 4


def test_batch_without_private_files_requires_public_only(tmp_path):
    write_files(copy_course(tmp_path, "manual-metrics"), {"class/a.ipynb": CORRECT_NOTEBOOK})
    (tmp_path / "solutions").rename(tmp_path / "elsewhere")
    assert "--public-only" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2).stderr
    run_cli(*BATCH_ARGUMENTS, "--public-only", cwd=tmp_path)
    assert "1 graded now" in run_cli(*BATCH_ARGUMENTS, "--solutions", "elsewhere", cwd=tmp_path).stdout


@pytest.mark.slow
def test_regrade_lists_score_changes_and_keeps_outputs_if_a_check_is_broken(tmp_path):
    write_files(
        copy_course(tmp_path, "manual-metrics"),
        {
            "class/ada.ipynb": CORRECT_NOTEBOOK,
            "class/bo.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(recall="0")),
        },
    )
    checks = tmp_path / "exercises/manual-metrics/checks.py"
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path)
    replace_in_file(checks, "points=2, by_hand=True)\ndef test_recall", "points=3, by_hand=True)\ndef test_recall")
    assert "moved (1):\n  - ada: 10 to 11" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path).stdout
    previous_outputs = read_outputs(tmp_path)
    replace_in_file(checks, "reference.recall", "oops")
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=3)
    assert read_outputs(tmp_path) == previous_outputs


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_batch_cleans_up_and_resumes(lab_course, signal_number):
    write_slow_submissions(lab_course, 20, 0.25)
    (lab_course / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(lab_course / "tmp")}
    with subprocess.Popen(
        [*GRADER_COMMAND, *QUIZ_ARGUMENTS], cwd=lab_course, env=env, start_new_session=True, stderr=subprocess.PIPE
    ) as batch_process:
        wal_path = lab_course / "out/results.db-wal"
        wait_until(lambda: wal_path.exists() and wal_path.read_bytes().count(b'"status":"passed","score":10') >= 3)
        descendants = psutil.Process(batch_process.pid).children(recursive=True)
        with pytest.raises(UsageError, match="Another run is using"), lock_output_directory(lab_course / "out"):
            pass
        if signal_number == signal.SIGINT:
            os.killpg(batch_process.pid, signal_number)
        else:
            batch_process.kill()
        assert b"Traceback" not in batch_process.stderr.read()
    wait_until(lambda: not any(map(is_process_alive, descendants)) and not os.listdir(lab_course / "tmp"), 20)
    assert not (lab_course / "out/grades.csv").exists()
    with lock_output_directory(lab_course / "out"):
        assert "Another run is using" in run_cli(*QUIZ_ARGUMENTS, cwd=lab_course, status=2).stderr
    assert "20 graded now" not in run_cli(*QUIZ_ARGUMENTS, cwd=lab_course).stdout
    assert set(read_grades(lab_course).values()) == {("passed", "10")}


@pytest.mark.slow
@pytest.mark.parametrize("depth", [1, 2], ids=["worker", "fork server"])
def test_batch_grades_every_submission_after_a_subprocess_is_killed(lab_course, depth):
    write_slow_submissions(lab_course, 6, 0.3)
    with subprocess.Popen([*GRADER_COMMAND, *QUIZ_ARGUMENTS], cwd=lab_course) as batch_process:

        def find_ancestry():
            """Return a submission's process and its ancestors, once the batch has stored a result."""
            with suppress(psutil.NoSuchProcess, IndexError):
                for process in psutil.Process(batch_process.pid).children(recursive=True):
                    ancestry = [process, *process.parents()]
                    if ancestry[3].pid == batch_process.pid and b'"passed"' in wal_path.read_bytes():
                        return ancestry
            return None

        wal_path = lab_course / "out/results.db-wal"
        wait_until(find_ancestry)[3 - depth].kill()
    assert (batch_process.returncode, list(read_grades(lab_course).values())) == (0, [("passed", "10")] * 6)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="mounting a small disk needs root")
def test_batch_resumes_after_disk_full_error(lab_course):
    write_slow_submissions(lab_course, 80, 0)
    (lab_course / "out").mkdir()
    command = " ".join([*GRADER_COMMAND, *QUIZ_ARGUMENTS])
    script = (
        f"mount -t tmpfs -o size=400k none out; {command}; echo status $?; "
        f"mount -o remount,size=20m out; {command}; cp out/grades.csv ."
    )
    process = subprocess.run(["unshare", "--mount", "sh", "-c", script], cwd=lab_course, capture_output=True, text=True)
    assert "status 3" in process.stdout
    assert "full" in process.stderr
    assert "Traceback" not in process.stderr
    assert "80 graded now" not in process.stdout
    assert list(read_grades(lab_course, ".").values()) == [("passed", "10")] * 80


def test_batch_rejects_database_with_newer_schema(tmp_path):
    write_files(tmp_path, {"class/a.ipynb": CORRECT_NOTEBOOK})
    (tmp_path / "out").mkdir()
    with closing(sqlite3.connect(tmp_path / "out/results.db")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer grader" in run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, status=2).stderr
