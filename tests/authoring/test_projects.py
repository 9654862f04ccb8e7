"""Create, import, build and verify projects from the command line."""

import pytest
from support import linux_only, make_notebook, replace_in_file, run_cli, write_files
from support.projects import (
    dedent_files,
    get_lost_ids,
    grade_edited_solution,
    open_project_grader,
    read_tree_text,
)

from grader.authoring.project.settings import matches_pattern
from grader.engine.grader import Grader
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.submission_selection import select_submission_files

pytestmark = linux_only

SOLVED_MODULE = "def double(x):\n    # BEGIN SOLUTION\n    return 2 * x\n    # END SOLUTION\n"
SIMPLE_TEST = "from answers import double\n\ndef test_double():\n    assert double(3) == 6\n"
SIMPLE_PROJECT = {
    "project.toml": "format = 1",
    "project/answers.py": SOLVED_MODULE,
    "project/test_answers.py": SIMPLE_TEST,
}
GRADESCOPE_FILES = {
    "solution/__init__.py": "",
    "solution/calculator.py": "from secret_helper import TWO\n\ndef double(x):\n    return TWO * x",
    "solution/secret_helper.py": "TWO = 2  # 98761",
    "solution/report.txt": "98762",
    "solution/.git/config": "",
    "solution/env/pyvenv.cfg": "",
    "solution/env/test_package.py": "def test_package(): pass",
    "solution/starter/calculator.py": "def double(x):\n    raise NotImplementedError",
    "autograder/run_autograder": "",
    "autograder/run_tests.py": "from gradescope_utils.autograder_utils.json_test_runner import JSONTestRunner",
    "autograder/calculator.py": "def double(x): return 98763",
    "autograder/tests/oracle.py": "def expect(x): return x + x  # 98764",
    "autograder/tests/test_calculator.py": """
        import unittest
        from gradescope_utils.autograder_utils.decorators import *
        from gradescope_utils.autograder_utils.files import check_submitted_files
        from calculator import double
        from oracle import expect

        LATER = "after_published"

        class TestDouble(unittest.TestCase):
            @weight(2)
            @number("1.1")
            @tags("basics")
            def test_small(self):
                '''Doubles a small number'''
                self.assertEqual(double(1), 2)

            def test_files(self):
                self.assertEqual(check_submitted_files(["calculator.py", "absent.py"]), ["absent.py"])

            @number(1.2)
            @partial_credit(4)
            def test_partial(self, set_score=None):
                set_score(sum(double(x) == 2 * x for x in range(4)))

            @weight(1)
            @hide_errors("Try a negative number.")
            def test_negative(self):
                self.assertEqual(double(-4), -8)

            @weight(1)
            def test_too_strict(self):
                self.assertEqual(double(1), 3)

            @leaderboard("speed")
            def test_speed(self, set_leaderboard_value=None):
                set_leaderboard_value(1)

        class TestUnseen(unittest.TestCase):
            def setUp(self):
                self.number = 98765

            @weight(5)
            @number("2")
            @visibility(LATER)
            def test_large(self):
                self.assertEqual(double(self.number), expect(self.number))

            @visibility("hidden")
            @unittest.skip("not ready")
            def test_unready(self):
                double(98766)
    """,
}


@pytest.fixture(scope="module")
def imported_course(tmp_path_factory):
    """Return the course directory after importing GRADESCOPE_FILES, and the report."""
    directory = write_files(tmp_path_factory.mktemp("course"), dedent_files(GRADESCOPE_FILES))
    arguments = ("solution", "--id", "e", "--starter", "solution/starter", "--tests", "autograder")
    return directory, run_cli("import", *arguments, cwd=directory).stdout


def test_import_reports_modules_points_and_failing_tests(imported_course):
    _, report = imported_course
    assert "Students complete: calculator.py\n" in report
    assert "only the solution has: report.txt, secret_helper.py" in report
    assert "Tested questions: 6, worth 13." in report
    assert "though the solution fails: tests/test_calculator.py::TestDouble::test_too_strict" in report
    assert "The blank starter passes all or part of: files." in report


def test_import_releases_no_solution_and_no_hidden_test(imported_course):
    public_text = read_tree_text(imported_course[0] / "exercises")
    for secret in ("9876", "TestUnseen", "oracle", "TWO", "run_tests", "test_package"):
        assert secret not in public_text


def test_gradescope_decorators_decide_ids_points_and_messages(imported_course):
    exercise = load_exercise(imported_course[0] / "exercises/e")
    with Grader(exercise, PrivateFiles(exercise, imported_course[0] / "solutions/e")) as grader:
        result = grade_edited_solution(grader, extra_files={"calculator.py": "def double(x): return x * x + (x == 1)"})
    scores = {question.id: (question.score, question.max_score) for question in result.questions}
    assert scores == {
        "files": (0, 0),
        "negative": (0, 1),
        "1.2": (3, 4),
        "1.1": (2, 2),
        "too_strict": (0, 1),
        "2": (0, 5),
    }
    assert "Doubles a small number" in [question.title for question in result.questions]
    assert result.findings[0].message == "Try a negative number."


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"p/notes.txt": ""}, (), "holds no Python module"),
        ({"p/answers.py": SOLVED_MODULE}, (), "has no tests"),
        ({"p/answers.py": "x = 1", "p/test_a.py": SIMPLE_TEST}, (), "solution region, and there is no starter"),
        ({"p/answers.py": "x = 1", "p/test_a.py": SIMPLE_TEST}, ("--starter", "p"), "No module differs"),
        ({"p/answers.py": SOLVED_MODULE}, ("--tests", "absent"), "There is no directory absent"),
        ({"p/answers.py": "# BEGIN SOLUTION", "p/test_a.py": SIMPLE_TEST}, (), "p/answers.py: BEGIN SOLUTION has no"),
        ({"p/answers.py": "# begin solution", "p/test_a.py": SIMPLE_TEST}, (), "looks like a marker"),
        ({"p/answers.py": SOLVED_MODULE, "p/test_a.py": SIMPLE_TEST + "("}, (), "test_a.py, line 5: SyntaxError"),
        ({"p/answers.py": SOLVED_MODULE, "p/test_a.py": "import absent\n" + SIMPLE_TEST}, (), "No test can run"),
    ],
)
def test_import_rejects_an_unusable_project_and_leaves_nothing(tmp_path, files, arguments, message):
    assert message in run_cli("import", "p", *arguments, cwd=write_files(tmp_path, files), status=2).stderr
    assert not list(tmp_path.glob("*/p"))


def test_suite_that_reads_sys_modules_sees_no_preloaded_library(tmp_path):
    suite = "import sys, answer\ndef test_no_pandas():\n    assert 'pandas' not in sys.modules\ndef test_size():\n    import pandas\n    assert answer.size == 1"
    write_files(tmp_path, {"p/answer.py": "size = 1  # SOLUTION\n", "p/test_answer.py": suite})
    write_files(tmp_path, {"right/answer.py": "size = 1", "wrong/answer.py": "import pandas\nsize = 1"})
    run_cli("import", "p", cwd=tmp_path)
    assert "2 of 2 points" in run_cli("check", "right", "-e", "p", cwd=tmp_path).stdout
    assert "1 of 2 points" in run_cli("check", "wrong", "-e", "p", cwd=tmp_path, status=1).stdout


def test_new_project_verifies_and_an_edit_needs_a_build(tmp_path):
    run_cli("new", "e", "--project", cwd=tmp_path)
    assert "scaling.py, line 15: return (center(values) // deviation)" in run_cli("verify", cwd=tmp_path).stdout
    replace_in_file(tmp_path / "solutions/e/project.toml", "test_constant_values", "test_misspelled")
    assert "project has changed" in run_cli("verify", cwd=tmp_path, status=1).stdout
    assert '[tests."test_misspelled"] matches no test' in run_cli("build", cwd=tmp_path, status=3).stderr


@pytest.mark.parametrize("test_cell", ["", "# %%\n# TEST double\nassert four == 4 and answers.double(0) == 0"])
def test_project_with_a_notebook_has_the_questions_of_both(tmp_path, test_cell):
    notebook = f"# %%\nimport answers\nname = 'project'\n# %%\nfour = answers.double(2)  # SOLUTION\n{test_cell}"
    with open_project_grader(tmp_path, SIMPLE_PROJECT | {"notebook.py": notebook}) as (grader, _):
        notebook_file = {"work.ipynb": make_notebook("import answers", "four = 4").decode()}
        results = [grade_edited_solution(grader, edits, notebook_file) for edits in ({}, {"2 * x": "x"})]
    expected_ids = ["double", "double-2"] if test_cell else ["double"]
    assert [question.id for question in results[0].questions] == expected_ids
    assert [get_lost_ids(result) for result in results] == [set(), {expected_ids[-1]}]
    assert "2 * x" not in read_tree_text(tmp_path / "exercises")


@pytest.mark.parametrize(
    ("pattern", "is_match"),
    [("test_b", True), ("TestA::test_*", True), ("tests/", True), ("tests/*.py", True), ("test", False), ("A", False)],
)
def test_pattern_matches_whole_components_of_a_node_id(pattern, is_match):
    assert matches_pattern("tests/test_x.py::TestA::test_b", pattern) == is_match


def test_settings_and_markers_decide_which_files_students_get(tmp_path):
    files = {
        "project.toml": 'format = 1\nfiles = ["extra.bin"]\nprivate_files = ["labels.csv"]',
        "project/statistics.py": SOLVED_MODULE,  # the grader has imported the standard library's
        "project/labels.csv": "98761",
        "project/notes.md": "<!-- BEGIN SOLUTION -->\n98762\n<!-- END SOLUTION -->",
        "project/tests/extra.bin": "",
        "project/tests/hidden/test_more.py": "def test_more(): assert 98763",
        "project/tests/test_double.py": SIMPLE_TEST.replace("answers", "statistics")
        + "# BEGIN HIDDEN TESTS\ndef test_large(): assert double(98764)\n# END HIDDEN TESTS",
    }
    with open_project_grader(tmp_path, files) as (grader, _):
        result = grade_edited_solution(grader)
    assert [(question.id, question.score) for question in result.questions] == [
        ("double", 1),
        ("hidden_1", 1),
        ("hidden_2", 1),
    ]
    public_text = read_tree_text(tmp_path / "exercises")
    assert "extra.bin" in public_text
    assert "9876" not in public_text


def test_project_directories_are_a_notebooks_data_without_project_toml(tmp_path):
    data_files = {"project/helper.py": "OFFSET = 1", "project/a.txt": "2", "starter/b.txt": "3", "project.json": "4"}
    provided_code = "from project.helper import OFFSET\npaths = ['project/a.txt', 'starter/b.txt', 'project.json']"
    answer_code = "total = OFFSET + sum(int(open(path).read()) for path in paths)"
    notebook = f"# %%\n{provided_code}\n# %%\n{answer_code}  # SOLUTION\n# %%\n# TEST total\nassert total == 10"
    write_files(tmp_path / "solutions/e", data_files | {"notebook.py": notebook})
    write_files(tmp_path, {"work.ipynb": make_notebook(provided_code, answer_code)})
    run_cli("build", "e", cwd=tmp_path)
    run_cli("check", "work.ipynb", "--exercise", "e", cwd=tmp_path)
    run_cli("release", "e", "--out", "handout", cwd=tmp_path)
    assert {path: (tmp_path / "handout" / path).read_text() for path in data_files} == data_files


def test_any_script_stands_for_a_notebook_that_has_no_question(tmp_path):
    notebook = "# %%\nimport answers\n# %%\nfour = answers.double(2)  # SOLUTION"
    files = {"work.py": "print('done')", "conftest.py": "", "test_mine.py": "def test_mine(): pass"}
    with open_project_grader(tmp_path, SIMPLE_PROJECT | {"notebook.py": notebook}) as (grader, _):
        result = grade_edited_solution(grader, extra_files=files)
    assert (result.file, result.score) == ("work.py", 1)
    for name, content in {"e.py": b"x = 1", "lab.ipynb": make_notebook("x = 1")}.items():
        assert select_submission_files(grader.exercise, {"draft.py": b"y = 2", name: content}) == [name]
