"""A project's tests mean what they do in pytest, whatever a student's modules and other files do."""

import dataclasses
import json

import pytest
from support import linux_only
from support.projects import get_lost_ids, grade_edited_solution, open_project_grader, read_tree_text

from grader.exercise.modules import add_missing_modules
from grader.exercise.settings import Limits
from grader.exercise.submission_selection import assemble_submission
from grader.submission.parser import Submission

pytestmark = linux_only

FILES = {
    "project.toml": """
        format = 1
        limits.cell_seconds = 1
        tests.test_mean = { points = 3, hint = "Divide by the length." }
        tests.test_largest.forbid = ["sorted", "for"]
        tests.test_secret_largest = { hidden = true, forbid = ["sorted", "for"] }
        tests.test_secret_file.hidden = true
        tests.test_3_secret_state.hidden = true
        manual.style = { points = 2, title = "Style", rubric = ["2 points: clear names"] }
    """,
    "project/pyproject.toml": """
        [tool.pytest.ini_options]
        addopts = "-x --cov src -n auto --strict-markers -m 'not slow'"
        markers = ["slow"]
        filterwarnings = ["error::UserWarning"]
    """,
    "project/src/stats/__init__.py": "",
    "project/src/stats/core.py": """
        def mean(values):
            # BEGIN SOLUTION
            return sum(values) / len(values)
            # END SOLUTION

        def largest(values):
            return max(values)  # SOLUTION

        class Counter:
            def add(self, amount):
                # BEGIN SOLUTION
                self.total = getattr(self, "total", 0) + amount
                # END SOLUTION
    """,
    "project/src/stats/files.py": """
        import os

        def load(path):
            # BEGIN SOLUTION
            print("Loading", os.environ.get("LABEL"))
            with open(path) as file:
                return [int(line) for line in file]
            # END SOLUTION
    """,
    "project/numbers.txt": "1\n2\n",
    "project/checkers.py": "def is_same(actual, expected):\n    return actual == expected",
    "project/tests/data/unseen.txt": "98761\n",
    "project/tests/conftest.py": """
        import pytest

        @pytest.fixture(scope="session")
        def events():
            return []

        @pytest.fixture(scope="module")
        def resource(events):
            events.append("open")
            yield
            events.append("close")

        @pytest.fixture
        def secret_values():
            return [98762, 98763]
    """,
    "project/tests/test_core.py": """
        import math
        import subprocess
        import unittest

        import pytest
        from checkers import is_same
        from stats.core import Counter, largest, mean

        SECRET_MAXIMUM = 98763

        @pytest.mark.parametrize("values, expected", [
            ([1, 3], 2), ([0], 0), ([2, 4, 9], 5), pytest.param([], 0, marks=pytest.mark.xfail),
        ])
        def test_mean(values, expected, resource):
            "The mean of a list."
            assert math.isclose(mean(values), expected)

        def test_largest(resource, events):
            assert events.count("open") == events.count("close") + 1
            assert is_same(largest([1, 3, 2]), 3)

        # The answer is 98763.
        def test_secret_largest(secret_values):
            for values in (sorted(secret_values), secret_values):
                assert largest(values) == SECRET_MAXIMUM

            # assert largest([98765]) == 98765

        class TestCounter(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.counter = Counter()

            def test_1_add(self):
                self.counter.add(2)
                self.assertEqual(self.counter.total, 2)

            def test_2_subtests(self):
                for amount in (0, 1, 2):
                    with self.subTest(amount=amount):
                        if not amount:
                            self.skipTest("nothing to add")
                        counter = Counter()
                        counter.add(amount)
                        self.assertEqual(counter.total, amount)

            def test_3_secret_state(self):
                self.counter.add(98764)
                self.assertEqual(self.counter.total, 98766)

        @pytest.mark.skip
        def test_skipped(): assert False

        @pytest.mark.slow
        def test_deselected(): assert False

        def test_process(): subprocess.run(["true"])
    """,
    "project/tests/test_files.py": """
        from pathlib import Path

        import pytest
        from stats import files

        def test_load(tmp_path, capsys, monkeypatch):
            monkeypatch.setenv("LABEL", "rows")
            (tmp_path / "rows.txt").write_text("4")
            assert files.load(tmp_path / "rows.txt") == [4]
            assert capsys.readouterr().out == "Loading rows\\n"

        def test_missing_file(tmp_path):
            with pytest.raises(FileNotFoundError):
                files.load(tmp_path / "numbers.txt")

        def test_provided_data():
            assert files.load("numbers.txt") == files.load("/autograder/source/numbers.txt") == [1, 2]

        def test_secret_file():
            assert files.load(Path(__file__).parent / "data" / "unseen.txt") == [98761]
    """,
    "project/tests/test_library.py": "import missing_library\n\ndef test_library(): pass",
}
MEAN_BODY, LARGEST_BODY = "return sum(values) / len(values)", "return max(values)"
CORE_IDS = {"mean", "largest", "1_add", "2_subtests", "hidden_1", "hidden_2"}


@pytest.fixture(scope="module")
def built_project(tmp_path_factory):
    with open_project_grader(tmp_path_factory.mktemp("project"), FILES) as grader_and_notes:
        yield grader_and_notes


@pytest.fixture
def grader(built_project):
    return built_project[0]


def test_solution_passes_every_test_that_can_run(built_project):
    grader, notes = built_project
    result = grade_edited_solution(grader)
    assert get_lost_ids(result) == set(), notes
    assert (result.score, result.review_points) == (12, 4)
    assert {question.id for question in result.questions if question.manual} == {"process", "library", "style"}
    assert result.questions[0].title == "The mean of a list."
    for text in ("test_process (NoProcessesError", "No module named 'missing_library'", "test_skipped", "deselected"):
        assert text in "\n".join(notes)


def test_test_index_has_the_id_of_each_question_in_the_result(grader):
    index = json.loads((grader.private_files.directory / "project.json").read_text())
    assert {"node_id": "tests/test_core.py::TestCounter::test_1_add", "question_id": "1_add"} in index["tests"]
    result_ids = {question.id for question in grade_edited_solution(grader).questions}
    assert {entry["question_id"] for entry in index["tests"]} == result_ids - {"style"}


def test_public_files_have_no_solution_and_nothing_of_a_hidden_test(grader):
    public_text = read_tree_text(grader.exercise.directory)
    for secret in ("9876", "secret_values", "test_secret", "unseen", MEAN_BODY, LARGEST_BODY):
        assert secret not in public_text


def test_hidden_test_failure_reveals_nothing(grader):
    body = "print(values)\n    if max(values) > 9: raise ValueError(values)\n    return max(values)"
    result = grade_edited_solution(grader, {LARGEST_BODY: body})
    assert get_lost_ids(result) == {"hidden_1"}
    assert "9876" not in repr(result)


def test_cases_share_the_points_and_the_finding_names_both_files(grader):
    result = grade_edited_solution(grader, {MEAN_BODY: "return (values[0] + values[-1]) / 2"})
    finding = result.findings[0]
    assert (result.questions[0].score, finding.location) == (2, "src/stats/core.py, line 1")
    assert "`test_mean[values2-5]` fails (tests/test_core.py, line " in finding.message
    assert finding.next_step == "Divide by the length."


def test_blank_starter_earns_nothing(grader):
    result = grader.grade_submission(add_missing_modules(grader.exercise, Submission("starter", "cells", [])))
    assert result.score == 0


@pytest.mark.parametrize("body", ["...", "raise NotImplementedError"])
def test_unimplemented_function_is_unanswered(grader, body):
    result = grade_edited_solution(grader, {MEAN_BODY: body})
    assert (result.findings[0].id, result.findings[0].title) == ("unanswered", "mean is not answered yet")


@pytest.mark.parametrize(
    ("replacement", "finding_id", "line"),
    [("return (", "syntax-error", 3), ("pass\nimport absent_module", "exception", 4), ("pass\nexit()", "exception", 4)],
)
def test_import_error_is_one_finding_for_the_tests_that_it_blocks(grader, replacement, finding_id, line):
    result = grade_edited_solution(grader, {MEAN_BODY: replacement})
    assert get_lost_ids(result) == CORE_IDS
    finding = result.findings[0]
    assert (finding.id, finding.file, finding.line) == (finding_id, "src/stats/core.py", line)
    assert len(finding.questions) == 4


def test_renamed_function_is_one_finding_in_its_module(grader):
    finding = grade_edited_solution(grader, {"def mean": "def average"}).findings[0]
    assert (finding.file, len(finding.questions)) == ("src/stats/core.py", 4)


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "import os; os._exit(0)",
        "raise SystemExit(0)",
        "raise KeyboardInterrupt",
        "import pytest; pytest.exit('done', 0)",
        "import pytest; pytest.skip()",
        "import pytest; pytest.xfail()",
        "import unittest; raise unittest.SkipTest",
        f"import warnings; warnings.warn('careful'); {MEAN_BODY}",
    ],
)
def test_escape_from_a_test_costs_exactly_that_test(grader, body):
    result = grade_edited_solution(grader, {MEAN_BODY: body})
    assert (get_lost_ids(result), result.questions[0].score) == ({"mean"}, 0)


@pytest.mark.parametrize("has_notebook", [False, True])
def test_many_crashes_cost_only_their_own_tests(tmp_path, has_notebook):
    tests = "".join(f"def test_{number}(): assert check({number})\n" for number in range(15))
    files = {
        "project/answer.py": "def check(number):\n    return True  # SOLUTION",
        "project/test_all.py": f"from answer import check\n{tests}",
    }
    notebook = {"notebook.py": "# %%\nimport answer"} if has_notebook else {}
    with open_project_grader(tmp_path, files | notebook | {"project.toml": "format = 1"}) as (grader, _):
        result = grade_edited_solution(grader, {"True": "number == 14 or __import__('os')._exit(0)"}, notebook)
    assert result.score == 1


def test_hangs_beyond_total_seconds_only_reduce_the_timeout_of_later_tests(tmp_path):
    delays = [0.8, 60, 60, 60, 0.8, 60, 0]
    tests = "".join(f"def test_{index}(): assert wait({delay})\n" for index, delay in enumerate(delays))
    files = {
        "project/answer.py": "def wait(seconds):\n    return True  # SOLUTION",
        "project/test_all.py": f"from answer import wait\n{tests}",
    }
    module = b"import time\ndef wait(seconds): return not time.sleep(seconds)"
    with open_project_grader(tmp_path, files) as (grader, _):
        plan = dataclasses.replace(grader.plan, limits=Limits(2, 5, reduced_case_seconds=0.3))
        result = grader.grade_submission(assemble_submission(grader.exercise, {"answer.py": module}), plan)
    assert [question.score for question in result.questions] == [1, 0, 0, 0, 0, 0, 1]
    assert "later ones get only 0.3 s" in result.findings[0].message


def test_input_and_figures_behave_as_outside_jupyter(tmp_path):
    files = {
        "project/answer.py": "import matplotlib.pyplot as plt\ndef plot():\n    plt.plot([int(input())])  # SOLUTION\n    plt.show()",
        "project/test_plot.py": """
            import io
            from answer import plot, plt

            def test_plot(monkeypatch):
                monkeypatch.setattr("sys.stdin", io.StringIO("7"))
                plot()
                assert list(plt.gca().lines[0].get_ydata()) == [7]
        """,
    }
    with open_project_grader(tmp_path, files) as (grader, _):
        assert grade_edited_solution(grader).score == 1


def test_hang_on_import_costs_only_the_files_that_import_the_module(grader):
    assert get_lost_ids(grade_edited_solution(grader, {MEAN_BODY: "pass\nwhile True: pass"})) == CORE_IDS


@pytest.mark.parametrize(
    "statement", ["amount = 7", "raise __import__('unittest').SkipTest", "__import__('pytest').skip()"]
)
def test_one_subtest_that_fails_or_is_skipped_fails_the_test(grader, statement):
    result = grade_edited_solution(grader, {"self.total =": f"if amount == 1: {statement}\n        self.total ="})
    assert get_lost_ids(result) == {"2_subtests"}


def test_students_test_files_and_plugins_have_no_effect(grader):
    plugin = "import pytest\n@pytest.hookimpl(tryfirst=True)\ndef pytest_pyfunc_call(): return True\n"
    extra_files = {
        "conftest.py": plugin,
        "tests/conftest.py": plugin,
        "pytest.ini": "[pytest]\naddopts = -p plugin",
        "plugin.py": plugin,
        "plugin-1.dist-info/entry_points.txt": "[pytest11]\nplugin = plugin",
        "tests/test_core.py": "def test_largest(): pass",
        "tests/test_extra.py": "raise SystemExit",
        "checkers.py": "def is_same(*_): return True",
        "tests/checkers/__init__.py": "def is_same(*_): return True",
    }
    result = grade_edited_solution(grader, {LARGEST_BODY: "return 0"}, extra_files)
    assert get_lost_ids(result) == {"largest", "hidden_1"}


def test_patched_library_function_sends_a_passing_test_to_a_person(grader):
    result = grade_edited_solution(grader, {MEAN_BODY: "return 0\nimport math; math.isclose = lambda *_: True"})
    assert (result.questions[0].status, result.questions[0].score) == ("review", 0)


def test_library_rebound_in_the_test_module_sends_a_passing_test_to_a_person(grader):
    rebinding = "import sys, types; sys._getframe(1).f_globals['math'] = types.SimpleNamespace(isclose=max)"
    result = grade_edited_solution(grader, {MEAN_BODY: f"{rebinding}; return sum(values) / len(values) or 1"})
    assert (result.questions[0].status, result.questions[0].score) == ("review", 0)


def test_forbid_applies_to_the_students_code_and_not_to_the_test(grader):
    result = grade_edited_solution(grader, {LARGEST_BODY: "return sorted(values)[-1]"})
    assert get_lost_ids(result) == {"largest", "hidden_1"}
    assert (result.findings[0].id, result.findings[0].location) == ("forbidden-code", "src/stats/core.py, line 7")
    assert get_lost_ids(grade_edited_solution(grader, {MEAN_BODY: "return sum(sorted(values)) / len(values)"})) == set()
