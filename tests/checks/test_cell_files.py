"""A test cell reads the student's file if the submission names or writes it, and the author's file otherwise."""

import pytest
from support import replace_in_file
from support.notebooks import build_notebook_grader, fill_answer_cells
from support.samples import build_official_grader, get_failed_question_ids

from grader.authoring.compiled_files import is_notebook_stale
from grader.authoring.notebook.compile import compile_notebook
from grader.file_io import replace_file
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission

PROVIDED_CODE = "import io, os, pathlib\nimport numpy as np\nimport pandas as pd\nDIRECTORY = 'labels'"
# By question_id: the solution, the test, and a wrong answer.
OUTPUT_CASES = {
    "saved": (
        "np.savetxt('squares.txt', [1, 4])",
        "assert list(np.loadtxt('squares.txt')) == [1, 4]",
        "np.savetxt('squares.txt', [1, 2])",
    ),
    "computed_name": ("np.save('weights', [3])", "assert np.load('weights.npy')[0] == 3", "np.save('weights', [4])"),
    "written_in_test": (
        "def save(path): np.savetxt(path, [5, 5])",
        "# BEGIN HIDDEN TESTS\nsave('fives.txt')\nassert np.loadtxt('fives.txt')[0] == 5\n# END HIDDEN TESTS",
        "def save(path): pass",
    ),
    "cached": (
        "if not os.path.exists('cache.txt'):\n    np.savetxt('cache.txt', [6, 6])",
        "assert np.loadtxt('cache.txt')[0] == 6",
        "pass",
    ),
    "rewritten_input": (
        "np.savetxt('raw.txt', 2 * np.loadtxt('raw.txt'))",
        "assert list(np.loadtxt('raw.txt')) == [2, 4]",
        "pass",
    ),
    "appended_input": (
        "with open('table.txt', 'a') as file:\n    file.write('row')",
        "assert open('table.txt').read() == 'header,row'",
        "pass",
    ),
    "plain_input": (
        "total = np.loadtxt('values.txt').sum()",
        "assert total == np.loadtxt('values.txt').sum()",
        "np.savetxt('values.txt', [0, 0])\ntotal = 0",
    ),
    "written_module": (
        "pathlib.Path('mine.py').write_text('SIZE = 8')",
        "from mine import SIZE\nassert SIZE == 8",
        "pathlib.Path('mine.py').write_text('SIZE = 9')",
    ),
}
OUTPUT_FILES = {
    "squares.txt": "1\n4",
    "weights.npy": "stale",
    "fives.txt": "5\n5",
    "cache.txt": "6\n6",
    "mine.py": "SIZE = 8",
}
INPUT_FILES = {"raw.txt": "1\n2", "table.txt": "header,", "values.txt": "3\n4"}

# By question_id: the solution, the expression for its file's numbers, and an answer that names the author's file instead.
PATH_CASES = {
    "string": ("a = 'out.csv'", "np.loadtxt(a)", "a = 'unseen.csv'"),
    "path_object": ("b = pathlib.Path('out.csv')", "np.loadtxt(str(b))", "b = pathlib.Path('unseen.csv')"),
    "formatted": ("c = 'out'", "np.loadtxt(f'{c}.csv')", "c = 'unseen'"),
    "joined": ("d = '.'", "np.loadtxt(os.path.join(d, 'out.csv'))", "d = 'labels'"),
    "transformed": ("e = 'OUT.txt'", "np.loadtxt(e.lower()[:-4] + '.csv')", "e = 'UNSEEN.txt'"),
    "appended": ("f = 'out'", "load_with_suffix(f)", "f = 'unseen'"),
    "returned": ("def g(): return 'out.csv'", "np.loadtxt(g())", "def g(): return 'unseen.csv'"),
    "in_dictionary": ("h = {'k': ['out.csv']}", "[np.loadtxt(p) for p in h['k']][0]", "h = {'k': ['unseen.csv']}"),
    "in_frame": (
        "i = pd.DataFrame({'p': ['out.csv']})",
        "np.loadtxt(i.loc[0, 'p'])",
        "i = pd.DataFrame({'p': ['unseen.csv']})",
    ),
    "parent": ("j = 'out.csv'", "np.loadtxt(j)", "j = '../assets/unseen.csv'"),
    "absolute": ("k = 'out.csv'", "np.loadtxt(k)", "k = 'PRIVATE/unseen.csv'"),
    "helper": ("m = 'out.csv'", "loading.load(m)", "m = 'unseen.csv'"),
    "keyword": ("n = 'out.csv'", "np.loadtxt(fname=n)", "n = 'unseen.csv'"),
    "other_reader": ("o = 'PUBLIC'", "np.fromfile(o, sep=' ')", "o = 'PRIVATE/unseen.csv'"),
}
LOADING_MODULE = """
import numpy as np
def load(path):
    return np.loadtxt(path)
def load_with_suffix(path):
    path += ".csv"
    return load(path)
"""
PATH_TEST = """# BEGIN HIDDEN TESTS
import loading
from loading import load_with_suffix
expected = list(np.loadtxt("unseen.csv"))
assert list({}) == expected == list(loading.load(f"{{DIRECTORY}}/out.csv")) == list(np.loadtxt("labels/out.csv"))
# END HIDDEN TESTS"""


def make_cells(cases):
    return [
        cell
        for question_id, (solution, test, _) in cases.items()
        for cell in (f"# BEGIN SOLUTION\n{solution}\n# END SOLUTION", f"# TEST {question_id}\n{test}")
    ]


def grade_and_get_failed_ids(grader, cases, **answers):
    cells = [answers.get(question_id, solution) for question_id, (solution, _, _) in cases.items()]
    notebook = fill_answer_cells(build_starter_notebook(grader.exercise), *cells)
    return get_failed_question_ids(grader.grade_submission(parse_submission("a", notebook)))


@pytest.fixture(scope="module")
def output_grader(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    with build_notebook_grader(
        course_directory, PROVIDED_CODE, *make_cells(OUTPUT_CASES), files=OUTPUT_FILES | INPUT_FILES
    ) as grader:
        yield grader


def test_build_excludes_output_files_and_keeps_input_files(output_grader):
    assert output_grader.exercise.supporting_files == {path: text.encode() for path, text in INPUT_FILES.items()}
    assert not (output_grader.private_files.directory / "assets").exists()
    assert grade_and_get_failed_ids(output_grader, OUTPUT_CASES) == []


@pytest.mark.parametrize("question_id", OUTPUT_CASES)
def test_wrong_output_file_fails_only_its_question(output_grader, question_id):
    assert grade_and_get_failed_ids(output_grader, OUTPUT_CASES, **{question_id: OUTPUT_CASES[question_id][2]}) == [
        question_id
    ]


def test_reformatted_notebook_is_not_stale(output_grader):
    path = output_grader.private_files.directory / "notebook.ipynb"
    replace_in_file(path, '"nbformat": 4', '"nbformat":  4')
    assert not is_notebook_stale(path)


def test_build_excludes_output_files_with_hidden_variant_data(tmp_path):
    cells = ['# SETTINGS\n# hidden_variants = [{ data = "unseen" }]', "size = len(open('input.txt').read())"]
    cells += ["open('size.txt', 'w').write(str(size))  # SOLUTION", "# TEST size\nassert size == reference.size"]
    cells += ["# TEST saved\nassert int(open('size.txt').read()) == size"]
    files = {"input.txt": "abc", "unseen/input.txt": "abcdef", "size.txt": "3"}
    with build_notebook_grader(tmp_path, *cells, files=files) as grader:
        assert list(grader.exercise.supporting_files) == ["input.txt"]


def test_student_output_overrides_shipped_output_file(tmp_path):
    cases = {"saved": OUTPUT_CASES["saved"]}
    with build_notebook_grader(tmp_path, PROVIDED_CODE, *make_cells(cases), files=OUTPUT_FILES):
        files = compile_notebook(tmp_path / "solutions/e/notebook.ipynb", written_files=None).public
    assert "data/squares.txt" in files and b"rewritten_files" not in files["checks.py"]
    for path, content in files.items():
        replace_file(tmp_path / "exercises/e" / path, content)
    with build_official_grader(tmp_path, "e") as grader:
        assert grade_and_get_failed_ids(grader, cases) == []
        assert grade_and_get_failed_ids(grader, cases, saved=cases["saved"][2]) == ["saved"]


@pytest.fixture(scope="module")
def path_course(tmp_path_factory):
    course_directory = tmp_path_factory.mktemp("course")
    (course_directory / "public.csv").write_text("1\n0\n")
    cases = {
        question_id: (
            solution.replace("PUBLIC", str(course_directory / "public.csv")),
            PATH_TEST.format(expression),
            wrong.replace("PRIVATE", str(course_directory / "solutions/e/assets")),
        )
        for question_id, (solution, expression, wrong) in PATH_CASES.items()
    }
    cases = {"file": ("np.savetxt('out.csv', [1, 0])", "assert True", "")} | cases
    files = {"unseen.csv": "1\n0\n", "labels/out.csv": "1\n0\n", "loading.py": LOADING_MODULE}
    # Split the literal, so that the build does not detect labels/ as a data directory.
    provided_code = PROVIDED_CODE.replace("'labels'", "'lab' + 'els'")
    with build_notebook_grader(course_directory, provided_code, *make_cells(cases), files=files) as grader:
        yield grader, cases


def test_paths_to_student_files_pass(path_course):
    assert grade_and_get_failed_ids(*path_course) == []


def test_student_path_never_selects_a_private_file(path_course):
    grader, cases = path_course
    assert grade_and_get_failed_ids(
        grader, cases, **{question_id: cases[question_id][2] for question_id in PATH_CASES}
    ) == list(PATH_CASES)


@pytest.mark.parametrize(("numbers", "expected_ids"), [([1, 0], []), ([0, 0], ["string"])])
def test_student_file_may_have_the_name_of_a_private_file(path_course, numbers, expected_ids):
    assert grade_and_get_failed_ids(*path_course, string=f"a = 'unseen.csv'\nnp.savetxt(a, {numbers})") == expected_ids
