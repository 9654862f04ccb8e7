"""Import nbgrader and Otter notebooks, and grade submissions made from those tools' handouts."""

import pytest
from nbformat.v4 import new_raw_cell
from support import make_zip, read_csv_rows, run_cli, write_files
from support.notebooks import make_nbgrader_cell, make_otter_question, make_source_notebook

PROVIDED_CODE = "import shapes\nsides = [float(line) for line in open('data/sides.txt')]"
VISIBLE_TEST = "assert area(2) == 4\n"


def make_nbgrader_notebook(area, longest, why="md:YOUR ANSWER HERE", hidden=""):
    return make_source_notebook(
        "md:# Squares",
        PROVIDED_CODE,
        make_nbgrader_cell("area", area, solution=True),
        make_nbgrader_cell("test-area", VISIBLE_TEST + hidden, 2),
        make_nbgrader_cell("longest", longest, solution=True),
        make_nbgrader_cell("test-longest", "from marking import same\nsame(longest, 3)", 1),
        make_nbgrader_cell("test-nothing", "assert True", 0.5),
        make_nbgrader_cell("test-online", "import urllib.request\nassert missing_library.answer() == longest", 1.5),
        make_nbgrader_cell("partly", "score = 1 + (longest == 3)\nscore", 2),
        make_nbgrader_cell("why", why, 3, solution=True),
    )


NBGRADER_SOURCE = make_nbgrader_notebook(
    "def area(side):\n    ### BEGIN SOLUTION\n    return shapes.squared(side)\n    ### END SOLUTION",
    "longest = max(sides)",
    "md:A model answer.",
    "### BEGIN HIDDEN TESTS\nassert area(3) == 9\n### END HIDDEN TESTS",
)
BLANK_ANSWER = "# YOUR CODE HERE\nraise NotImplementedError()"
OTTER_MASTER = make_source_notebook(
    new_raw_cell("# ASSIGNMENT CONFIG\ngenerate:\n    seed: 7"),
    "md:# Draws",
    "import numpy as np",
    *make_otter_question(
        "name: q1\npoints: 4",
        "def double(x):\n    return 2 * x  # SOLUTION",
        ("double(2) == 4", "True"),
        ('""" # BEGIN TEST CONFIG\nfailure_message: Try a list.\n""" # END TEST CONFIG\ndouble([1])', "[1, 1]"),
        (
            '""" # BEGIN TEST CONFIG\npoints: 3\nhidden: true\n""" # END TEST CONFIG\ndraw = 5\ndouble(draw) == 10',
            "True",
        ),
    ),
    *make_otter_question("name: q2", "draw = np.random.randint(100)  # SOLUTION", "# HIDDEN\nassert draw == 47"),
    *make_otter_question(
        "name: q3\nall_or_nothing: true",
        "half = draw / 2  # SOLUTION",
        "def test_sign(half):\n    assert half > 0\n\ntest_sign(half)  # IGNORE",
        "# HIDDEN\ndef test_value(half, np):\n    assert np.isclose(half, 23.5)",
    ),
    *make_otter_question("name: q4\nmanual: true\npoints: 2", "md:A model answer."),
)


def make_otter_handout(double, draw, half, why):
    leading_cells = [
        '# Initialize Otter\nimport otter\ngrader = otter.Notebook("draws.ipynb")',
        "md:# Draws",
        "import numpy as np",
    ]
    trailing_cells = [f"md:{why}", "md:<!-- END QUESTION -->", "grader.check_all()", "grader.export(pdf=False)"]
    return make_source_notebook(
        *leading_cells, double, 'grader.check("q1")', draw, half, 'grader.check("q3")', *trailing_cells
    )


@pytest.fixture(scope="module")
def imported_course(tmp_path_factory):
    """Return the course directory and the report of `grader import`."""
    directory = tmp_path_factory.mktemp("course")
    files = {
        "source/one/squares.ipynb": NBGRADER_SOURCE,
        "source/one/data/sides.txt": "1\n3\n",
        "source/one/shapes.py": "def squared(x): return x * x",
        "source/one/marking.py": "def same(a, b): assert a == b",
        "source/one/unused.csv": "x",
        "source/two/draws.ipynb": OTTER_MASTER,
        "release/one/squares.ipynb": make_nbgrader_notebook(BLANK_ANSWER, BLANK_ANSWER),
    }
    return directory, run_cli("import", write_files(directory / "old", files), cwd=directory).stdout


@pytest.fixture
def course(imported_course):
    return imported_course[0]


def grade_batch(course, tmp_path, exercise_id, submissions, question_ids):
    run_cli(
        "batch", write_files(tmp_path / "class", submissions), "-e", exercise_id, "--out", tmp_path / "out", cwd=course
    )
    return {
        row["student_id"]: [float(row[question_id]) for question_id in question_ids]
        for row in read_csv_rows(tmp_path / "out/grades.csv")
    }


@pytest.mark.slow
def test_import_reports_failed_and_weak_tests(imported_course):
    course, report = imported_course
    assert "test-online (1.5 points) goes to a person: NameError: name 'missing_library' is not defined" in report
    assert "Tested questions: 4, worth 5.5. For a person: 2, worth 4.5." in report
    assert "The blank starter passes all or part of: test-nothing." in report
    assert "small changes to the solution keep full marks" in report
    data = course / "exercises/squares/data"
    assert {path.relative_to(data).as_posix() for path in data.rglob("*.*")} == {"data/sides.txt", "shapes.py"}


def test_nbgrader_submissions_get_the_same_scores_as_in_nbgrader(course, tmp_path):
    correct_notebook = make_nbgrader_notebook("def area(side): return side**2", "longest = max(sides)", "md:My reason.")
    submissions = {
        "right.ipynb": correct_notebook,
        "blank.ipynb": make_nbgrader_notebook(BLANK_ANSWER, BLANK_ANSWER),
        "visible.ipynb": make_nbgrader_notebook("def area(side): return 2 * side", "longest = 1"),
        "several.zip": make_zip({"a.ipynb": make_otter_handout("1", "2", "3", "4"), "b.ipynb": correct_notebook}),
    }
    grades = grade_batch(
        course, tmp_path, "squares", submissions, ["test-area", "test-longest", "test-nothing", "partly"]
    )
    assert grades == {
        "right": [2, 1, 0.5, 2],
        "several": [2, 1, 0.5, 2],
        "blank": [0, 0, 0.5, 0],
        "visible": [0, 0, 0.5, 1],
    }
    assert "My reason." in (tmp_path / "out/marks.csv").read_text()


def test_otter_submissions_get_the_same_scores_as_in_otter(course, tmp_path):
    submissions = {
        "right.ipynb": make_otter_handout(
            "double = lambda x: x + x", "draw = np.random.randint(100)", "half = draw / 2", "My reason."
        ),
        "blank.ipynb": make_otter_handout(
            "def double(x):\n    ...", "draw = ...", "half = ...", "_Type your answer here, replacing this text._"
        ),
        "partly.ipynb": make_otter_handout("double = lambda x: x * x", "draw = 47", "half = 1", "Mine."),
    }
    assert grade_batch(course, tmp_path, "draws", submissions, ["q1", "q2", "q3"]) == {
        "right": [4, 1, 1],
        "blank": [0, 0, 0],
        "partly": [0.5, 1, 0],
    }
    answers = [row["answer"] for row in read_csv_rows(tmp_path / "out/marks.csv") if row["question"] == "q4"]
    assert [answer for answer in answers if answer] == ["Mine.", "My reason."]
    assert "Try a list." in (tmp_path / "out/feedback/partly.html").read_text()
    assert "otter" not in (tmp_path / "out/feedback/right.html").read_text().partition("Your code")[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_source_notebook("x = 1"), "neither an nbgrader source notebook"),
        (make_source_notebook(make_nbgrader_cell("a", "x = 1", solution=True)), "nothing to grade"),
        (
            make_source_notebook(make_nbgrader_cell("a", "### BEGIN SOLUTION\nx = 1", solution=True)),
            "has no END SOLUTION",
        ),
        (NBGRADER_SOURCE[:300], "cannot be read as a notebook"),
    ],
    ids=["plain", "no tests", "unclosed", "truncated"],
)
@pytest.mark.slow
def test_import_rejects_an_invalid_notebook_and_leaves_no_files(tmp_path, content, message):
    write_files(tmp_path, {"lab.ipynb": content})
    assert message in run_cli("import", "lab.ipynb", cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.rglob("*.*")] == ["lab.ipynb"]


def test_import_turns_asserts_into_tests_when_no_cell_has_points(tmp_path):
    provided_code = "\nassert len(rows) == 3\nrows = rows[:2]\nassert sum(rows) == 3"
    source = make_source_notebook(
        make_nbgrader_cell(
            "rows", f"### BEGIN SOLUTION\nrows = [1, 2, 3]\n### END SOLUTION{provided_code}", solution=True
        )
    )
    submissions = {"right": "rows = [1, 2, 3]", "wrong": "rows = [2, 2, 2]"}
    write_files(
        tmp_path,
        {
            f"class/{name}.ipynb": make_source_notebook(make_nbgrader_cell("rows", code + provided_code, solution=True))
            for name, code in submissions.items()
        },
    )
    write_files(tmp_path, {"lab.ipynb": source})
    assert "Tested questions: 1, worth 0. For a person: 0" in run_cli("import", "lab.ipynb", cwd=tmp_path).stdout
    run_cli("batch", "class", "-e", "lab", "--out", "out", cwd=tmp_path)
    assert [row["status"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["passed", "failed"]


def test_autotest_can_call_a_helper_defined_in_its_cell(tmp_path):
    test = "def is_even(call): return call() % 2 == 0\n### AUTOTEST is_even(lambda: twice(3)); twice(4)"
    write_files(
        tmp_path,
        {
            "lab.ipynb": make_source_notebook(
                make_nbgrader_cell("a", "def twice(x): return 2 * x", solution=True), make_nbgrader_cell("t", test, 2)
            )
        },
    )
    assert "Tested questions: 1, worth 2" in run_cli("import", "lab.ipynb", cwd=tmp_path).stdout


def test_import_does_not_overwrite_an_existing_exercise(course):
    original_notebook = (course / "solutions/draws/notebook.ipynb").read_bytes()
    assert "exists already" in run_cli("import", "old/source/two/draws.ipynb", cwd=course, status=2).stderr
    assert (course / "solutions/draws/notebook.ipynb").read_bytes() == original_notebook


@pytest.mark.slow
def test_partial_credit_is_decided_by_the_value_of_the_last_line(tmp_path):
    hidden = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
    cases = {  # by id: the test, and the expected score of 2 when `correct_count` is 1 instead of 2
        "call": ("def get_score(): return correct_count\nget_score()", 1),
        "subscript": ("[0, 0.5, 2][correct_count]", 0.5),
        "numpy-scalar": ("np.float64(correct_count)", 1),
        "boolean": ("bool(correct_count - 1)", 2),
        "text": ("str(correct_count)", 2),
        "semicolon": ("abs(correct_count) ;  # silent", 2),
        "above-maximum": ("abs(4 - correct_count)", 2),
        "negative": ("int(3 * correct_count - 4)", 0),
        "incidental-negative": ("assert correct_count\nfloat(-correct_count)", 2),
        "incidental-numpy": ("assert correct_count\nnp.mean([0.1])", 2),
        "hidden": ("assert correct_count\nabs(0)\n" + hidden.format("abs(correct_count)"), 1),
        "hidden-middle": ("assert correct_count\n" + hidden.format("pass") + "\nabs(correct_count)", 1),
    }

    def make_notebook(correct_count):
        tests = [make_nbgrader_cell(question_id, source, 2) for question_id, (source, _) in cases.items()]
        return make_source_notebook(
            "import numpy as np", make_nbgrader_cell("a", f"correct_count = {correct_count}", solution=True), *tests
        )

    write_files(tmp_path, {"lab.ipynb": make_notebook(2)})
    assert "For a person: 0" in run_cli("import", "lab.ipynb", cwd=tmp_path).stdout
    submissions = {"right.ipynb": make_notebook(2), "half.ipynb": make_notebook(1)}
    grades = grade_batch(tmp_path, tmp_path, "lab", submissions, cases)
    assert grades == {"right": [2] * len(cases), "half": [expected for _, expected in cases.values()]}
