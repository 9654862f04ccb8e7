"""`grader start` and `grader check`, run through the command line."""

import json
import os
import re
import signal
import subprocess

import pytest
from support import (
    CORRECT_NOTEBOOK,
    GRADER_COMMAND,
    PDF_BYTES,
    PROVIDED_CODE,
    SWAPPED_NOTEBOOK,
    copy_course,
    make_answer_code,
    make_notebook,
    make_script,
    make_solution_notebook,
    replace_in_file,
    run_cli,
    write_files,
)

from grader.exercise.loader import load_exercise
from grader.exercise.reference_file import write_reference


def parse_results(process):
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_check_without_arguments_finds_started_exercise(tmp_path):
    assert "thresholds" in run_cli("start", cwd=tmp_path).stdout
    run_cli("start", "manual-metrics", cwd=tmp_path)
    (starter_result,) = parse_results(run_cli("check", "--json", cwd=tmp_path, status=1))
    assert starter_result["score"] == 0
    (tmp_path / "manual-metrics.py").write_bytes(make_script("from setup_copy import *", make_answer_code()))
    (tmp_path / "setup_copy.py").write_text(PROVIDED_CODE)
    assert "Kept your manual-metrics.py" in run_cli("start", "manual-metrics", cwd=tmp_path).stdout
    output = run_cli("check", cwd=tmp_path).stdout
    assert "10 of 10 points" in output
    assert "Not judged here" not in output
    assert (tmp_path / output.rpartition("Report: ")[2].strip()).is_file()


def test_check_selects_edited_file_among_several_exercises(tmp_path):
    for exercise in ("manual-metrics", "thresholds", "accuracy-trap"):
        run_cli("start", exercise, "lab", cwd=tmp_path)
    write_files(tmp_path, {"lab/mine.ipynb": make_solution_notebook("thresholds")})
    output = run_cli("check", cwd=tmp_path / "lab").stdout
    assert "mine.ipynb  thresholds  8 of 10 points" in output
    assert "2 points that a person will mark and 1 point more in hidden checks" in " ".join(output.split())
    assert "manual-metrics" not in output


def test_json_prints_one_line_per_file_and_exits_with_highest_status(tmp_path):
    write_files(tmp_path, {"a/w.ipynb": CORRECT_NOTEBOOK, "b/w.ipynb": SWAPPED_NOTEBOOK, "w.pdf": PDF_BYTES})
    files = ["a/w.ipynb", "b/w.ipynb", "w.pdf", "gone.py"]
    results = parse_results(run_cli("check", "--json", "-e", "manual-metrics", *files, cwd=tmp_path, status=2))
    assert [(result["file"], result["status"], result["score"]) for result in results] == list(
        zip(files, ["passed", "failed", "unreadable", "unreadable"], [10, 6, None, None], strict=True)
    )
    assert results[2]["questions"] == []
    finding = results[1]["findings"][0]
    assert (finding["id"], finding["question"], finding["cell"], finding["line"]) == ("swapped", "precision", 2, 2)
    assert sorted(os.listdir(tmp_path / "reports")) == ["w-2.html", "w.html"]


def test_report_overwrites_only_earlier_reports(tmp_path):
    write_files(tmp_path, {"lab.ipynb": CORRECT_NOTEBOOK, "reports/lab.html": "<!doctype html>my write-up"})
    for _ in range(2):
        assert "reports/lab-2.html" in run_cli("check", "lab.ipynb", cwd=tmp_path).stdout
    process = run_cli("check", "lab.ipynb", "--report", "reports/lab.html", cwd=tmp_path, status=2)
    assert "reports/lab.html exists, and is not a report" in process.stderr
    assert (tmp_path / "reports/lab.html").read_text() == "<!doctype html>my write-up"


def test_sibling_files_are_unavailable_without_marker_file_or_with_option(tmp_path):
    correct_script = make_script(PROVIDED_CODE, make_answer_code())
    write_files(tmp_path, {"mine.py": "from theirs import *", "theirs.py": correct_script})
    (result,) = parse_results(run_cli("check", "mine.py", "--json", "-e", "manual-metrics", cwd=tmp_path, status=1))
    assert result["score"] == 0
    run_cli("check", "mine.py", "--with", "theirs.py", "-e", "manual-metrics", cwd=tmp_path)


def test_transitive_helper_files_keep_their_relative_paths(tmp_path):
    script = make_script(PROVIDED_CODE, "import math as m, first\n" + make_answer_code(recall="first.share(TP, FN)"))
    helpers = {"first.py": "from tools.ratios import share", "tools/ratios.py": "def share(a, b): return a / (a + b)"}
    write_files(tmp_path, {"mine.py": script} | helpers)
    run_cli("check", "mine.py", "--with", "first.py", "--with", "tools/ratios.py", "-e", "manual-metrics", cwd=tmp_path)
    run_cli("start", "manual-metrics", cwd=tmp_path)
    assert "10 of 10 points" in run_cli("check", "mine.py", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "gone.py", "-e", "manual-metrics"], "There is no file gone.py."),
        (["check", "w.ipynb", "-e", "manual-metric"], "Did you mean manual-metrics?"),
        (["start", "treshold"], "Did you mean thresholds?"),
        (["check", "w.ipynb", "--report", "w.ipynb"], "would overwrite the work"),
        (["check", "empty"], "no notebook or script"),
        (["start", "thresholds", "w.ipynb"], "w.ipynb"),
    ],
)
def test_usage_error_prints_one_line(tmp_path, arguments, message):
    write_files(tmp_path, {"w.ipynb": CORRECT_NOTEBOOK, "empty/notes.md": ""})
    process = run_cli(*arguments, cwd=tmp_path, status=2)
    assert (process.stdout, process.stderr.count("\n")) == ("", 1)
    assert message in process.stderr


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("exercise.toml", "cell_seconds = 10", 'cell_seconds = "ten"', "limits.cell_seconds"),
        ("exercise.toml", "[limits]", "[limits", "line "),
        ("exercise.toml", "shuffle = 165", "shuffle = 1", "stale"),
        ("checks.py", "import question", "import questions", "checks.py, line 1: ImportError"),
        ("checks.py", "== reference.recall", "== refrence.recall", "checks.py, line 19"),
        ("checks.py", "student.recall ==", "student.recal ==", "Run `grader build`"),
        ("reference.json", '"format":2', '"format":3', "newer grader"),
    ],
)
def test_broken_exercise_gives_error_status_and_no_score(tmp_path, file, old, new, message):
    write_files(copy_course(tmp_path, "manual-metrics"), {"w.ipynb": CORRECT_NOTEBOOK})
    replace_in_file(tmp_path / "exercises/manual-metrics" / file, old, new)
    process = run_cli("check", "w.ipynb", "-e", "exercises/manual-metrics", "--json", cwd=tmp_path, status=3)
    assert [(result["status"], result["score"]) for result in parse_results(process)] == [("error", None)]
    assert message in process.stderr
    assert process.stderr.count("\n") == 1


def test_library_mismatch_is_reported_as_exercise_error(tmp_path):
    write_files(copy_course(tmp_path, "manual-metrics"), {"w.ipynb": CORRECT_NOTEBOOK})
    path = tmp_path / "exercises/manual-metrics/reference.json"
    reference = load_exercise(path.parent).reference
    reference.libraries["scikit-learn"] = "0.1"
    reference.recordings[0].values.update({"TP": 37, "recall": 37 / 42})
    write_reference(path, reference)
    assert "scikit-learn 0.1" in run_cli("check", "w.ipynb", "-e", path.parent, cwd=tmp_path, status=3).stderr


def test_exercise_with_bom_and_crlf_is_graded(tmp_path):
    write_files(copy_course(tmp_path, "accuracy-trap"), {"w.ipynb": make_solution_notebook("accuracy-trap")})
    for path in (tmp_path / "exercises").rglob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" * (path.suffix != ".csv") + path.read_bytes().replace(b"\n", b"\r\n"))
    run_cli("check", "w.ipynb", "-e", "exercises/accuracy-trap", cwd=tmp_path)


def test_terminal_output_neutralizes_student_escape_codes_and_markup(tmp_path):
    notebook = make_notebook(PROVIDED_CODE, "raise ValueError('\x1b[2J[bold]x')\n" + make_answer_code())
    write_files(tmp_path, {"w.ipynb": notebook})
    output = run_cli("check", "w.ipynb", cwd=tmp_path, status=1).stdout
    assert "\x1b" not in output
    assert "[bold]x" in output


def test_watch_rechecks_after_write_or_rename(tmp_path):
    write_files(tmp_path, {"w.ipynb": SWAPPED_NOTEBOOK})
    command = ["timeout", "60", *GRADER_COMMAND, "check", "w.ipynb", "-e", "manual-metrics", "--watch", "--json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            scores = [json.loads(process.stdout.readline())["score"]]
            write_files(tmp_path, {".w.swp": CORRECT_NOTEBOOK})
            (tmp_path / ".w.swp").replace(tmp_path / "w.ipynb")
            scores.append(json.loads(process.stdout.readline())["score"])
            write_files(tmp_path, {"w.ipynb": make_notebook(PROVIDED_CODE)})
            scores.append(json.loads(process.stdout.readline())["score"])
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert scores == [6, 10, 0]


def test_question_option_filters_score_and_unreadable_file_replaces_report(tmp_path):
    write_files(tmp_path, {"w.ipynb": SWAPPED_NOTEBOOK})
    assert "2 of 2 points" in run_cli("check", "w.ipynb", "-q", "Accuracy", cwd=tmp_path).stdout
    assert re.search(r"checked \d{4}-", (tmp_path / "reports/w.html").read_text())
    write_files(tmp_path, {"w.ipynb": SWAPPED_NOTEBOOK[:200]})
    run_cli("check", "w.ipynb", "-e", "manual-metrics", cwd=tmp_path, status=2)
    assert "Not graded" in (tmp_path / "reports/w.html").read_text()
