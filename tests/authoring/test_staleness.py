"""After `build`, every edit to a setting either applies at once or is refused as stale."""

import shutil

import pytest
from support import make_script, read_csv_rows, replace_in_file, run_cli, write_files
from support.notebooks import make_source_notebook
from support.samples import build_official_grader, make_course_files

from grader.engine.grader import Grader
from grader.errors import ExerciseError
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import resolve_private_files
from grader.exercise.settings import Settings
from grader.submission.parser import parse_submission

PROVIDED_CODE = "import numpy as np\nsize = 20\ndata = np.random.normal(size=size)\nlow, high = data.min(), data.max()"
SETTINGS = "cell_seed = { value = 1 }\nvariants = [{ set = { size = 9 } }]\n"
MISTAKES = '[[mistake]]\nid = "median"\ncode = "x = np.median(data)"\nwhy = "That is the median."\nshare = 0.5\n'
ANCHOR_LINE = "limits.cell_seconds = 1\n"
# By setting: the text to replace in exercise.toml, its replacement, and whether the reference is then stale.
EDITS = {
    "format": ("format = 1", "format = 1 # a comment", False),
    "title": ('"E"', '"Another"', False),
    "variants": ("size = 9", "size = 8", True),
    "secret_variant": (ANCHOR_LINE, ANCHOR_LINE + "secret_variant = false\n", False),
    "public_answers": (ANCHOR_LINE, ANCHOR_LINE + "public_answers = true\n", False),
    "follow_through": (ANCHOR_LINE, ANCHOR_LINE + "follow_through = true\n", False),
    "printed_answers": (ANCHOR_LINE, ANCHOR_LINE + "printed_answers = false\n", False),
    "libraries": (ANCHOR_LINE, ANCHOR_LINE + 'libraries = ["numpy"]\n', False),
    "modules": (ANCHOR_LINE, ANCHOR_LINE + "modules = []\n", False),
    "imports": (ANCHOR_LINE, ANCHOR_LINE + 'imports = ["statistics"]\n', False),
    "cell_seed": ("value = 1", "value = 2", True),
    "by_hand": (ANCHOR_LINE, ANCHOR_LINE + 'by_hand = ["statistics.mean"]\n', False),
    "limits": ("cell_seconds = 1", "cell_seconds = 9", False),
    "setup": (ANCHOR_LINE, ANCHOR_LINE + 'setup.show = ["low"]\n', True),
    "answers": (ANCHOR_LINE, ANCHOR_LINE + "answers.x.tolerance = 1e-9\n", True),
    "matrix": (
        ANCHOR_LINE,
        ANCHOR_LINE + 'matrix = { positive = "a", negative = "b", counts = ["low", "high", "low", "high"] }\n',
        True,
    ),
    "slider": (
        ANCHOR_LINE,
        ANCHOR_LINE + 'slider = { positive = "a", negative = "b", labels = "data", scores = "data", choice = "x" }\n',
        True,
    ),
}


@pytest.fixture(scope="module")
def built_course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    check = "def test_x(student, reference):\n    assert student.x == reference.x"
    files = make_course_files(check, "x = data.mean()", PROVIDED_CODE, SETTINGS) | {
        "solutions/e/mistakes.toml": MISTAKES
    }
    with build_official_grader(write_files(directory, files), "e"):
        return directory


@pytest.fixture
def course(built_course, tmp_path):
    return shutil.copytree(built_course, tmp_path / "course")


def grade_correct_submission(course):
    exercise = load_exercise(course / "exercises/e")
    with Grader(exercise, resolve_private_files(exercise, None, public_only=False)) as grader:
        return grader.grade_submission(
            parse_submission("e.py", make_script("# %%", PROVIDED_CODE, "# %%", "x = data.mean()"))
        )


def test_edits_cover_every_setting():
    assert set(EDITS) == set(Settings.__struct_fields__)


def test_module_that_is_not_in_the_data_directory_is_an_exercise_error(course):
    replace_in_file(course / "exercises/e/exercise.toml", ANCHOR_LINE, ANCHOR_LINE + 'modules = ["absent.py"]\n')
    with pytest.raises(ExerciseError, match=r"exercise.toml: `modules` lists 'absent.py', which is not"):
        grade_correct_submission(course)


@pytest.mark.parametrize("setting", EDITS)
def test_edited_setting_is_rejected_as_stale_or_still_passes_a_correct_submission(course, setting):
    old, new, is_stale = EDITS[setting]
    replace_in_file(course / "exercises/e/exercise.toml", old, new)
    if is_stale:
        with pytest.raises(ExerciseError, match=r"is stale.*grader build"):
            grade_correct_submission(course)
    else:
        assert grade_correct_submission(course).status == "passed"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("exercises/e/exercise.toml", "cell_seed = { value = 1 }", ""),
        ("exercises/e/exercise.toml", "set = { size = 9 }", "set = { size = 9 }, rows = 0.5"),
        ("exercises/e/starter.py", "size = 20\n", "size = 20\n# %%\n"),
        ("exercises/e/checks.py", "@question()", "@question(cell=1)"),
        ("solutions/e/mistakes.toml", "share = 0.5", "share = 1"),
        ("solutions/e/mistakes.toml", "np.median(data)", "data.max()"),
    ],
)
def test_other_edit_that_changes_a_score_is_refused(course, path, old, new):
    replace_in_file(course / path, old, new)
    with pytest.raises(ExerciseError, match="`grader build`"):
        grade_correct_submission(course)


def test_official_grading_refuses_a_notebook_that_was_edited_and_not_built(tmp_path):
    cells = ["# SETTINGS\n# cell_seed = { value = 1 }", "x = 1  # SOLUTION", "# TEST x\nassert x == 1"]
    write_files(tmp_path, {"solutions/e/notebook.ipynb": make_source_notebook(*cells), "class/ann.py": "x = 1"})
    run_cli("build", cwd=tmp_path)
    replace_in_file(tmp_path / "solutions/e/notebook.ipynb", "value = 1", "value = 2")
    for command in (["batch", "class"], ["ci", "gitlab", "class/ann.py", "--solutions", "solutions"]):
        process = run_cli(*command, "-e", "e", "--out", "out", cwd=tmp_path, status=3)
        assert "has changed since it was built" in process.stderr


def test_exercise_with_only_hidden_tests_builds_verifies_and_grades(tmp_path):
    cells = ["x = 12  # SOLUTION", "# TEST x\n# BEGIN HIDDEN TESTS\nassert x == 12\n# END HIDDEN TESTS"]
    write_files(
        tmp_path,
        {
            "solutions/e/notebook.ipynb": make_source_notebook(*cells),
            "class/ann.py": "x = 12",
            "class/bob.py": "x = 13",
        },
    )
    for command in (["build"], ["verify"], ["release", "e"], ["batch", "class", "-e", "e", "--out", "out"]):
        run_cli(*command, cwd=tmp_path)
    assert [row["score"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["1", "0"]
    assert "hidden" in run_cli("check", "class/ann.py", "-e", "e", cwd=tmp_path).stdout


def test_torch_import_added_to_checks_is_rejected_as_stale(course):
    replace_in_file(course / "exercises/e/checks.py", "    assert student.x", "    import torch\n    assert student.x")
    with pytest.raises(ExerciseError, match="is stale: the checks' use of PyTorch has changed"):
        grade_correct_submission(course)
