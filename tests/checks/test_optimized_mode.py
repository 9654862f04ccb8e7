"""An author's checks still fail a wrong submission when the grader runs under `python -O`."""

import json

import pytest
from support import run_cli, write_files
from support.samples import make_course_files

CHECKS = '''
from grader import run_cell

def test_assertion(student):
    """Title from a docstring"""
    assert student.x == 1

def test_debug_block(student):
    if __debug__:
        assert student.x == 1

def test_conftest(student, validate_answer):
    validate_answer(student.x)

def test_cell(student, reference):
    run_cell(student, reference, "if __debug__:\\n    assert x == 1")

def test_cell_helper(student, reference):
    run_cell(student, reference, "from validation import validate_answer\\nvalidate_answer(x)")
'''
VALIDATION_MODULE = "def validate_answer(value):\n    if __debug__:\n        assert value == 1\n"
CONFTEST = (
    f"import pytest\n{VALIDATION_MODULE}fixture = pytest.fixture(name='validate_answer')(lambda: validate_answer)"
)


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    files = make_course_files(CHECKS, "x = 1", settings="secret_variant = false") | {
        "exercises/e/conftest.py": CONFTEST,
        "exercises/e/assets/validation.py": VALIDATION_MODULE,
        "correct.py": "x = 2 - 1",
        "wrong.py": "x = 2",
    }
    directory = write_files(tmp_path_factory.mktemp("course"), files)
    run_cli("build", cwd=directory)
    return directory


@pytest.mark.parametrize("optimization_level", ["1", "2"])
@pytest.mark.parametrize(
    ("file_name", "exit_status", "expected_status"), [("correct.py", 0, "passed"), ("wrong.py", 1, "failed")]
)
def test_check_result_is_independent_of_pythonoptimize(
    course_directory, optimization_level, file_name, exit_status, expected_status
):
    arguments = ["check", file_name, "-e", "exercises/e", "--json"]
    process = run_cli(*arguments, cwd=course_directory, status=exit_status, env={"PYTHONOPTIMIZE": optimization_level})
    questions = json.loads(process.stdout)["questions"]
    assert [question["status"] for question in questions] == [expected_status] * 5
    assert questions[0]["title"] == "Title from a docstring"
