"""Build, release and grade an exercise that is written as one notebook."""

import json
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from support import REPOSITORY_ROOT, read_csv_rows, replace_in_file, run_cli, write_files
from support.notebooks import fill_answer_cells, make_source_notebook

from grader.authoring.notebook.parser import load_notebook_node
from grader.engine.grader import collect_checks
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import load_exercise
from grader.lesson.views import map_questions_to_cells
from grader.values.deserialization import OpaqueObject

ATTACHMENTS = {"shown.png": {"image/png": "U0hPV04="}, "secret.png": {"image/png": "U0VDUkVU"}}
CELLS = [
    "# SETTINGS\n# secret_variant = false\nfrom grader import reference",
    new_markdown_cell("# Sums\n![](figure.png) ![](attachment:shown.png)", attachments=ATTACHMENTS),
    new_code_cell("xs = [int(line) for line in open('xs.txt')]", outputs=[new_output("stream", text="SECRET output")]),
    "# RAISES\nxs[99]",
    "def total(values):\n    # BEGIN SOLUTION\n    SECRET = sum(values)\n    return SECRET\n    # END SOLUTION",
    "# TEST total\n# points = 2\n# hint = 'Add them all.'\nassert total([1, 2]) == 3\n"
    "# BEGIN HIDDEN TESTS\nassert total([]) == int(open('SECRET.txt').read())\n# END HIDDEN TESTS",
    "largest = max(xs) + 0 * len('SECRET')  # SOLUTION",
    "# TEST largest\nassert isinstance(largest, int)",
    "# TEST largest\n# points = 3\n# BEGIN HIDDEN TESTS\nassert largest == 987654\n# END HIDDEN TESTS",
    "md:Why?",
    new_markdown_cell(
        "<!-- BEGIN SOLUTION -->\nSECRET ![](attachment:secret.png)\n<!-- END SOLUTION -->", attachments=ATTACHMENTS
    ),
    "# MANUAL why\n# points = 4\n# rubric = ['SECRET rubric']",
    "# MISTAKE first\n# why = 'That is only the first.'\ndef mistake():\n    def total(values):\n        return values[0]",
    "md:That is all.",
]
FILES = {"xs.txt": "1\n987654\n", "figure.png": "picture", "SECRET.txt": "0", "draft.txt": "SECRET"}
CORRECT_TOTAL = "def total(values): return sum(values)"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    write_files(directory / "solutions/sums", FILES | {"notebook.ipynb": make_source_notebook(*CELLS)})
    run_cli("build", cwd=directory)
    run_cli("release", "sums", "--out", "handout", cwd=directory)
    return directory


def read_all_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def test_handout_omits_solutions_hidden_tests_and_outputs(course):
    files = read_all_files(course / "handout")
    assert {name for name in files if "/" not in name} == {
        "sums.ipynb",
        "sums.py",
        "grader.toml",
        "xs.txt",
        "figure.png",
    }
    assert [
        name for name, content in files.items() if b"SECRET" in name.encode() + content or b"U0VDUkVU" in content
    ] == []
    assert b"data:image/png;base64,U0hPV04=" in files["sums.ipynb"]
    assert isinstance(
        decode_answer(load_exercise(course / "handout/exercises/sums").reference.recordings[0].values["largest"]),
        OpaqueObject,
    )


def test_capstone_handout_omits_its_solution_and_hidden_data(tmp_path):
    run_cli("release", "capstone", "--out", "handout", cwd=tmp_path)
    text = b"".join(read_all_files(tmp_path / "handout").values()).decode()
    solution = (REPOSITORY_ROOT / "solutions/capstone/solution.py").read_text().splitlines()
    solution_lines = [line for line in solution if line and not line.startswith(("#", "figure, ax"))]
    assert [line for line in [*solution_lines, "unseen.csv", "luckiest"] if line in text] == []


def test_batch_grades_visible_and_hidden_tests(course, tmp_path):
    handout = (course / "handout/sums.ipynb").read_bytes()
    submissions = {
        "right.ipynb": fill_answer_cells(handout, CORRECT_TOTAL, "largest = max(xs)", "Because."),
        "visible.ipynb": fill_answer_cells(handout, "def total(values): return 3", "largest = 1"),
        "wrong.ipynb": fill_answer_cells(handout, "def total(values): return 0", "largest = 0.5"),
    }
    run_cli("batch", write_files(tmp_path / "class", submissions), "-e", "sums", "--out", tmp_path / "out", cwd=course)
    grades = {
        row["student_id"]: (row["total"], row["largest"], row["max_score"])
        for row in read_csv_rows(tmp_path / "out/grades.csv")
    }
    assert grades == {"right": ("2", "4", "10"), "visible": ("0", "1", "10"), "wrong": ("0", "0", "10")}
    assert "Because." in (tmp_path / "out/marks.csv").read_text()
    result = json.loads(
        run_cli("check", tmp_path / "class/wrong.ipynb", "--json", cwd=course / "handout", status=1).stdout
    )
    assert (result["max_score"], result["hidden_points"], result["review_points"]) == (7, 3, 4)
    assert result["findings"][0]["next_step"] == "Add them all."
    assert [finding["id"] for finding in result["findings"] if finding["note"]] == ["blank-answer"]


def test_notebook_exercise_verifies(course):
    assert "1 mistake is caught" in run_cli("verify", "sums", cwd=course).stdout


def test_solution_notebook_has_solutions_but_no_hidden_tests(course, tmp_path):
    run_cli("release", "sums", "--solutions", "--out", tmp_path, cwd=course)
    text = (tmp_path / "sums-solutions.ipynb").read_text()
    assert all(part in text for part in ("SECRET = sum(values)", "SECRET rubric"))
    assert not any(part in text for part in ("SOLUTION", "SECRET.txt", "SECRET output"))
    assert (
        "holds a handout" in run_cli("release", "sums", "--out", "handout", "--solutions", cwd=course, status=2).stderr
    )


def test_solution_notebook_is_written_for_a_file_based_exercise(tmp_path):
    run_cli("release", "thresholds", "--solutions", cwd=tmp_path)
    assert "baseline = (y == 0).mean()" in (tmp_path / "dist-private/thresholds-solutions.ipynb").read_text()


def test_build_never_overwrites_an_edited_compiled_file(course, tmp_path):
    course_copy = shutil.copytree(course, tmp_path / "course")
    replace_in_file(course_copy / "exercises/sums/exercise.toml", "Sums", "My sums")
    assert "was not read" in run_cli("build", "sums", cwd=course_copy).stdout
    replace_in_file(course_copy / "solutions/sums/notebook.ipynb", "Why?", "Why so?")
    assert "was edited by hand" in run_cli("build", "sums", cwd=course_copy, status=2).stderr
    assert "has changed" in run_cli("verify", "sums", cwd=course_copy, status=1).stdout
    assert "My sums" in (course_copy / "exercises/sums/exercise.toml").read_text()


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("# BEGIN SOLUTION\nx = 1", "cell 2: BEGIN SOLUTION has no END"),
        ("# TEST b\n# point = 1\nassert x", "cell 2: Object contains unknown field `point`"),
        ("# TEST b\n# points = two\nassert x", "not TOML"),
        ("# TEST b\nassert (", "cell 2: '(' was never closed"),
        ("# TEST b\nassert x == 2", "the solution fails this check"),
        ("x\n# BEGIN HIDDEN TESTS\nassert x\n# END HIDDEN TESTS", "hidden tests belong in"),
        ("md:No questions", "has no questions"),
    ],
)
@pytest.mark.slow
def test_build_reports_an_invalid_notebook_cell(tmp_path, cell, message):
    write_files(tmp_path, {"solutions/e/notebook.ipynb": make_source_notebook("x = 1  # SOLUTION", cell)})
    assert message in run_cli("build", cwd=tmp_path, status=3).stderr


@pytest.mark.parametrize("name", ["new", "capstone"])
@pytest.mark.slow
def test_author_notebook_runs_in_plain_jupyter(tmp_path, name):
    from jupyter_client.manager import start_new_kernel

    if name == "new":
        run_cli("new", "e", cwd=tmp_path)
        path = tmp_path / "solutions/e/notebook.ipynb"
        nbformat.validate(nbformat.read(path, 4))
    else:
        path = REPOSITORY_ROOT / "solutions/capstone/notebook.py"
    manager, client = start_new_kernel(cwd=str(path.parent))
    try:
        client.execute_interactive("import numpy; numpy.random.seed(0)")
        for cell in (cell for cell in load_notebook_node(path).cells if cell.cell_type == "code"):
            reply = client.execute_interactive(cell.source, output_hook=lambda _: None)["content"]
            assert reply["status"] == "ok", (cell.source, reply)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_lesson_page_maps_a_manual_question_to_its_answer_cell(course):
    exercise = load_exercise(course / "handout/exercises/sums")
    (answer_cell,) = [cell for cell in exercise.starter_cells if cell.is_text and cell.role == "answer"]
    assert answer_cell != exercise.starter_cells[-1]
    assert map_questions_to_cells(collect_checks(exercise, None)[0], exercise)["why"] == answer_cell.id
