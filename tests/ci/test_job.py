import json
import os
import re
import site
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest
from support import (
    CORRECT_NOTEBOOK,
    PDF_BYTES,
    PRINT_CODE,
    PROVIDED_CODE,
    REPOSITORY_ROOT,
    SWAPPED_NOTEBOOK,
    copy_course,
    linux_only,
    make_answer_code,
    make_metrics_code,
    make_notebook,
    make_script,
    make_solution_notebook,
    run_cli,
    write_files,
)

pytestmark = linux_only
SUBMISSIONS = {"correct": CORRECT_NOTEBOOK, "partly correct": SWAPPED_NOTEBOOK, "unreadable": PDF_BYTES}


def run_ci(directory, platform, content, *options, status=0, exercise="manual-metrics", name="lab.ipynb"):
    write_files(directory, {f"work/{name}": content, "work/README.md": "accuracy precision recall"})
    env = {"GITHUB_STEP_SUMMARY": str(directory / "summary.md"), "GITHUB_WORKSPACE": str(directory), "TOKEN": "hunter2"}
    return run_cli(
        "ci", platform, "work", "-e", exercise, "--out", "out", *options, cwd=directory, status=status, env=env
    )


def read_results(directory):
    return json.loads((directory / "out/results.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["github", "gitlab"])
@pytest.mark.parametrize(
    ("submission", "status", "failures", "errors"),
    [("correct", 0, "0", "0"), ("partly correct", 1, "2", "0"), ("unreadable", 2, "0", "1")],
)
def test_github_and_gitlab_jobs_write_junit_xml_and_a_report(tmp_path, platform, submission, status, failures, errors):
    process = run_ci(tmp_path, platform, SUBMISSIONS[submission], status=status)
    suite = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.get("errors")) == (failures, errors)
    assert (tmp_path / "out/report.html").is_file()
    if platform == "github":
        assert ["10 of 10", "6 of 10", "not graded"][status] in (tmp_path / "summary.md").read_text()
    if (platform, submission) == ("github", "partly correct"):
        line = next(number for number, text in enumerate(SWAPPED_NOTEBOOK.splitlines(), 1) if b"precision = TP" in text)
        assert process.stdout.startswith(f"::error file=work/lab.ipynb,line={line},title=Precision and recall")


@pytest.mark.slow
@pytest.mark.parametrize(("submission", "score"), [("correct", 10), ("partly correct", 6), ("unreadable", None)])
def test_gradescope_results_have_the_score_or_a_not_graded_placeholder(tmp_path, submission, score):
    run_ci(tmp_path, "gradescope", SUBMISSIONS[submission])
    results = read_results(tmp_path)
    assert (results["score"], results["extra_data"]["graded"], results["output_format"]) == (
        score or 0,
        bool(score),
        "text",
    )
    assert ("NOT GRADED" in results["output"]) == (score is None)
    assert sum(test.get("score", 0) for test in results["tests"]) == (score or 0)
    assert score or "PDF" in results["output"]


@pytest.mark.slow
@pytest.mark.parametrize(("submission", "score"), [("correct", 1), ("partly correct", 0.6), ("unreadable", None)])
def test_prairielearn_results_have_the_score_or_are_not_gradable(tmp_path, submission, score):
    run_ci(tmp_path, "prairielearn", SUBMISSIONS[submission])
    results = read_results(tmp_path)
    assert (results.get("score"), results["gradable"]) == (score, score is not None)
    assert score or "PDF" in results["format_errors"][0]


@pytest.mark.slow
def test_results_exclude_manual_points_and_defer_hidden_questions(tmp_path):
    run_ci(tmp_path, "gradescope", make_solution_notebook("thresholds"), exercise="thresholds")
    *_, manual_test, hidden_test = tests = read_results(tmp_path)["tests"]
    assert (read_results(tmp_path)["score"], sum(test.get("max_score", 0) for test in tests)) == (9, 9)
    assert "not part of the automatic score" in manual_test["output"]
    assert hidden_test["visibility"] == "after_published"
    run_ci(tmp_path, "prairielearn", make_solution_notebook("thresholds"), exercise="thresholds")
    assert read_results(tmp_path)["score"] == 1


def test_question_in_review_earns_no_points_and_explains_the_fix(tmp_path):
    run_ci(
        tmp_path,
        "prairielearn",
        make_script(PROVIDED_CODE, make_metrics_code(), PRINT_CODE, "print('I would watch recall.')"),
    )
    assert read_results(tmp_path)["score"] == 0.8
    assert "set `most_important`" in read_results(tmp_path)["tests"][4]["message"]


@pytest.mark.parametrize("options", [["--solutions", "work"], ["-e", "no-such-exercise"]])
def test_configuration_error_is_reported_as_not_graded(tmp_path, options):
    run_ci(tmp_path, "gradescope", CORRECT_NOTEBOOK, *options)
    assert (read_results(tmp_path)["extra_data"]["graded"], read_results(tmp_path)["tests"][0]["name"]) == (
        False,
        "NOT GRADED",
    )
    assert "no fault of yours" in read_results(tmp_path)["output"]


def test_github_job_escapes_student_text_and_confines_student_code(tmp_path):
    hostile_text = "\n::add-mask::x\n##[error]y </pre><h1>\x1b"
    cells = [
        f"import os; os.open({str(tmp_path / 'out/junit.xml')!r}, os.O_WRONLY)",
        f"raise ValueError({hostile_text!r} + str(os.environ.get('TOKEN')))",
    ]
    process = run_ci(tmp_path, "github", make_notebook(PROVIDED_CODE, *cells, make_answer_code()), name="a,b::c.ipynb")
    log = process.stdout + process.stderr
    assert [line.split()[0] for line in log.splitlines() if line.lstrip().startswith("::")] == ["::notice"] * 2
    assert all(text not in log for text in ("##[", "\x1b", "hunter2"))
    assert "file=work/a%2Cb%3A%3Ac.ipynb" in log
    assert "not allowed during grading" in log
    assert "<h1>" not in (tmp_path / "summary.md").read_text()
    assert ElementTree.parse(tmp_path / "out/junit.xml").getroot().tag == "testsuites"


def test_results_file_stays_under_the_gradescope_size_limit(tmp_path):
    run_ci(tmp_path, "gradescope", make_notebook(*["print('x' * 10**5); raise ValueError('y' * 10**6)"] * 300))
    assert (tmp_path / "out/results.json").stat().st_size < 100_000


@pytest.mark.slow
def test_gradescope_package_installs_and_grades(tmp_path):
    """Simulate Gradescope's image, whose python3 is too old. setup.sh really installs the dependencies."""
    run_cli("release", "accuracy-trap", "--for", "gradescope", "--out", ".", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "accuracy-trap-autograder.zip") as archive:
        assert not [
            name for name in archive.namelist() if name.startswith("solutions/") and name.endswith("solution.py")
        ]
        archive.extractall(tmp_path / "source")
    write_files(
        tmp_path,
        {"bin/python3": "#!/bin/sh\nexit 1\n", "submission/lab.ipynb": make_solution_notebook("accuracy-trap")},
    )
    (tmp_path / "bin/python3").chmod(0o755)
    (tmp_path / "bin/python{}.{}".format(*sys.version_info)).symlink_to(os.path.realpath(sys.executable))
    env = os.environ | {"AUTOGRADER_ROOT": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.defpath}"}
    env["PIP_COMPILE"] = "0"  # compiling modules that are never imported would take most of the time
    assert subprocess.run(["bash", "source/run_autograder"], cwd=tmp_path, env=env, capture_output=True).returncode
    assert "could not start" in (tmp_path / "results/results.json").read_text()
    for name in ("setup.sh", "run_autograder"):
        process = subprocess.run(
            ["bash", f"source/{name}"], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=400
        )
        assert process.returncode == 0, process.stderr[-3000:]
    assert json.loads((tmp_path / "results/results.json").read_text())["score"] == 14


@pytest.mark.slow
def test_gradescope_setup_fails_if_submissions_cannot_be_confined(lab_course):
    run_cli("release", "quiz", "--for", "gradescope", "--out", "private", cwd=lab_course)
    with zipfile.ZipFile(lab_course / "private/quiz-autograder.zip") as archive:
        archive.extractall(lab_course / "source")
    env = os.environ | {
        "AUTOGRADER_ROOT": str(lab_course),
        "PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}",
        "PYTHONPATH": os.pathsep.join(site.getsitepackages()),  # so that pip has nothing to install
        "GRADER_START": "spawn",  # this start method does not support confinement
    }
    process = subprocess.run(["bash", "source/setup.sh"], cwd=lab_course, env=env, capture_output=True, text=True)
    assert re.search(r"Confinement +none", process.stdout), process.stderr
    assert (process.returncode, "NOT GRADED" in process.stderr) == (1, True)


def test_prairielearn_recipe_rejects_an_allocation_that_would_fill_the_container(tmp_path):
    recipe = re.search(r"(?s)#!/bin/sh\n.*?(?=\n```)", (REPOSITORY_ROOT / "docs/ci.md").read_text())[0]
    copy_course(tmp_path / "serverFilesCourse", "manual-metrics")
    cells = [f"import numpy; numpy.empty({megabytes} * 2**20, 'uint8').size" for megabytes in (1000, 1900)]
    write_files(tmp_path, {"student/lab.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(), *cells)})
    command = f"{recipe} /grade/student --out /grade/out".replace("/grade", str(tmp_path))
    env = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.defpath}"}
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=env, check=True)
    assert read_results(tmp_path)["score"] == 1
    assert re.findall(r"out of memory \(cell (\d)", read_results(tmp_path)["message"]) == ["4"]
