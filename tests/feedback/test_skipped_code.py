"""Test that a grade is withheld if and only if skipped code may be the reason for lost points."""

import json

import pytest
from support import lab, run_cli, write_files
from support.notebooks import build_notebook_grader, make_source_notebook

from grader.submission.parser import parse_submission

PROVIDED_CODE = "values = [1, 2, 3, 4]"
WRONG_ANSWER = "total = max(values)"
POSSIBLE_CAUSES = {
    "direct": ["import absent\ntotal = absent.add(values)"],
    "skipped-loop": ["from absent import bar\ntotal = 0\nfor value in bar(values):\n    total += value"],
    "through-variables": ["import absent\nparts = []", "for x in absent.each(values):\n    parts.append(x)", "total = sum(parts)"],
    "mutated-argument": ["import absent\nparts = [0]\nabsent.fill(parts, values)\ntotal = sum(parts)"],
    "later-error": ["import absent\ncount = 0\ncount += absent.one()", "1 / count\ntotal = sum(values)"],
    "in-function": ["def add(x):\n    return absent.add(x)", "import absent", "total = add(values)"],
    "global-in-function": ["import absent\ntotal = 0\ndef add(x):\n    global total\n    total = absent.add(x)\nadd(values)"],
    "handled-import": ["try:\n    from absent import add\nexcept ImportError:\n    add = len\ntotal = add(values)"],
    "main": ["import absent\ndef main():\n    global total\n    total = 0\n    total += absent.add(values)\nmain()"],
    "marimo-widget": ["import marimo as mo", "count = mo.ui.slider(0, 4, value=4)", "total = sum(values[:count.value])"],
    "accessor": ["import absent\nimport pandas as pd", "total = pd.Series(values).absent.sum()"],
    "star-import": ["from absent import *", "total = add(values)"],
    "optional-dependency": ["import pandas as pd\ntotal = len(pd.Series(values).to_xarray())"],
    "timed": ["import absent\ntotal = 0\n%time total = absent.add(values)"],
    "captured": ["total = 0", "%%capture output\nimport absent\ntotal = absent.add(values)"],
    "cell-magic": ["total = 0", "%%memit\ntotal = sum(values)"],
    "line-magic": ["total = 0\n%memit total = sum(values)"],
    "other-language": ["%%R -i values -o total\ntotal <- sum(values)"],
    "missing-script": ["%run answers.py"],
    "written-file": ["%%writefile answers.py\ntotal = 10", "!python answers.py"],
    "shell-file": ["%%bash\necho 10 > total.txt", "total = int(open('total.txt').read())"],
    "shell-download": ["!wget -q example.invalid/parts.zip && unzip parts.zip", "import glob\ntotal = len(glob.glob('*.part'))"],
    "shell-output": ["lines = !seq 10\ntotal = len(lines)"],
}  # fmt: skip
UNRELATED_CASES = {
    "unused-import": ["import absent", WRONG_ANSWER],
    "plot": ["import plotly.absent as px\npx.bar(values)\nfigure = px.line(values)\nfigure.show()", WRONG_ANSWER, "px.bar([total])"],
    "main": ["import absent\ndef main():\n    total = max(values)\n    absent.save(total)\nmain()"],
    "plot-function": ["from absent import plot_values\nplot_values(values)", WRONG_ANSWER],
    "printed": ["import absent\nprint(absent.table(values))", WRONG_ANSWER],
    "other-variable": ["import absent\nextra = absent.add(values)", WRONG_ANSWER],
    "logging-in-loop": ["import absent\ntotal = 0\nfor value in values:\n    total -= value\n    absent.log(value)"],
    "installs": ["!pip install absent\n%pip install absent\n!nvidia-smi", "%%bash\nls -l", WRONG_ANSWER],
    "download": ["!wget example.invalid/values.csv", WRONG_ANSWER],
    "unknown-magic": ["%tensorflow_version 2.x", "%%sql\nSELECT 1", WRONG_ANSWER],
    "imported-file": ["%%writefile answers.py\ntotal = 4", "from answers import total"],
    "run-file": ["%%writefile answers.py\ntotal = 4", "%run answers.py"],
    "misspelt-name": ["from math import fsun\ntotal = fsun(values)"],
    "blank": ["import absent", "total = ..."],
}  # fmt: skip


def grade_cells(grader, *cells):
    return grader.grade_submission(parse_submission("lab.ipynb", make_source_notebook(*cells)))


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [PROVIDED_CODE, "total = sum(values)  # SOLUTION", "# TEST total\nassert total == 10"]
    with build_notebook_grader(tmp_path_factory.mktemp("skipped"), *cells) as grader:
        yield grader


@pytest.mark.parametrize("name", POSSIBLE_CAUSES)
def test_possible_cause_is_linked_to_its_question(grader, name):
    result = grade_cells(grader, PROVIDED_CODE, *POSSIBLE_CAUSES[name])
    assert {finding.questions for finding in result.skipped_code_findings} == {("total",)}, result.findings


@pytest.mark.parametrize("name", UNRELATED_CASES)
def test_unrelated_skipped_code_does_not_withhold_grade(grader, name):
    result = grade_cells(grader, PROVIDED_CODE, *UNRELATED_CASES[name])
    assert (result.score, result.skipped_code_findings) == (0, [])


def test_databricks_global_counts_as_a_missing_library(grader):
    text = f"# Databricks notebook source\n{PROVIDED_CODE}\n\n# COMMAND ----------\n\ntotal = spark.range(10).count()\n"
    (finding,) = grader.grade_submission(parse_submission("lab.py", text.encode())).skipped_code_findings
    assert (finding.title, finding.line) == ("Code that needs spark was not run", 6)


def test_only_the_dependent_hidden_question_is_linked(tmp_path):
    cells = [
        "def add(x):\n    return sum(x)  # SOLUTION",
        "# TEST add\nassert callable(add)\n# BEGIN HIDDEN TESTS\nassert add([1, 2]) == 3\n# END HIDDEN TESTS",
        "count = 4  # SOLUTION",
        "# TEST count\nassert count == 4",
    ]
    with build_notebook_grader(tmp_path, *cells) as grader:
        result = grade_cells(grader, "def add(x):\n    import absent\n    return absent.add(x)", "count = 5")
    (finding,) = result.skipped_code_findings
    assert finding.questions == ("add",)


WITHHELD_SUBMISSION = lab.make_lab_submission(double="0", extra_code="import absent\ndouble += absent.twice(base)")


@pytest.fixture
def withheld_course(lab_course):
    """Return a graded course in which 007's grade is withheld, and 008's is not."""
    unaffected_submission = lab.make_lab_submission(double="5", extra_code="import absent")
    write_files(lab_course, {"class/007.ipynb": WITHHELD_SUBMISSION, "class/008.ipynb": unaffected_submission})
    assert "1 held back" in lab.run_lab_batch(lab_course, exercise="quiz")
    return lab_course


def test_batch_withholds_grade_until_question_is_marked(withheld_course):
    row = lab.read_grades_csv(withheld_course)["007"]
    assert [row[column] for column in ("status", "score", "double", "why")] == ["held", "", "", "4"]
    assert "Code that needs absent was not run (cell 2, line 2)" in row["notes"]
    assert lab.read_uploaded_grades(withheld_course) == {"008": "4"}
    lab.save_marks_csv(withheld_course, [{"student_id": "007", "question": "double", "points": "6"}], name="marks.csv")
    lab.run_lab_batch(withheld_course, "--marks", "marks.csv", exercise="quiz")
    assert lab.read_uploaded_grades(withheld_course) == {"007": "10", "008": "4"}
    assert "Your instructor has looked at this" in lab.read_feedback_page(withheld_course, "007")


@pytest.mark.parametrize("platform", ["gradescope", "prairielearn"])
def test_official_ci_reports_no_score_for_withheld_grade(lab_course, platform):
    write_files(lab_course, {"submission.ipynb": WITHHELD_SUBMISSION})
    process = run_cli("ci", platform, "submission.ipynb", "-e", "quiz", "--out", "ci", cwd=lab_course)
    results_json = (lab_course / "ci/results.json").read_text()
    document = json.loads(results_json)
    assert (document["extra_data"]["graded"] if platform == "gradescope" else document["gradable"]) is False
    assert "Code that needs absent was not run" in results_json
    assert "Held back for the instructor" in process.stderr
    assert "4 of 10" in process.stderr
