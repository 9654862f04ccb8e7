"""Matching uploaded files to the modules of a project."""

import pytest
from support import PDF_BYTES, make_zip
from support.project_uploads import MODULES, add_prefix, encode_files

from grader.errors import AmbiguousSubmissionError, UnreadableSubmissionError
from grader.exercise.loader import load_exercise
from grader.exercise.module_matching import match_modules
from grader.exercise.submission_selection import assemble_submission
from grader.student.starter_files import build_starter_files
from grader.submission.imports import find_imported_members

MODEL, ML_UTILS, TEXT_UTILS = MODULES.values()
OTHER_MODEL = MODEL + "# Another version.\n"
CLUTTER = {
    "__MACOSX/ml/._model.py": "x",
    ".git/ml/model.py": OTHER_MODEL,
    "ml/__pycache__/model.cpython-315.pyc": "x",
    "build/lib/ml/model.py": OTHER_MODEL,
    "ml/model_old.py": OTHER_MODEL,
    "ml/model - Copy.py": OTHER_MODEL,
    "exercises/tools/exercise.toml": "",
    "exercises/tools/data/ml/model.py": OTHER_MODEL,
    "my-env/pyvenv.cfg": "",
    **{f"my-env/share/{number}/model.py": "" for number in range(2_001)},
}


def rename_modules(*names):
    return dict(zip(names, MODULES.values(), strict=True))


UPLOADS = {
    "directory": MODULES,
    "ZIP": {"hw.zip": make_zip(MODULES)},
    "ZIP with clutter, two directories down": {"hw.zip": make_zip(add_prefix("a/b/", MODULES | CLUTTER))},
    "ZIP in a ZIP": {"outer.zip": make_zip({"inner.zip": make_zip(MODULES)})},
    "one ZIP for each package": {
        "ml.zip": make_zip({"model.py": MODEL, "utils.py": ML_UTILS}),
        "text.zip": make_zip({"utils.py": TEXT_UTILS}),
    },
    "Canvas": rename_modules("ada_123_456_model-1.py", "ada_123_457_utils-1.py", "ada_LATE_123_458_utils.py"),
    "browser": rename_modules("model (1).py", "utils(2).py", "utils.py"),
    "capitals and extensions": rename_modules("Model.PY", "utils.py.txt", "utils.py.py"),
    "Blackboard": add_prefix(
        "Lab 3_ada_attempt_2026-10-05-14-03-22_", rename_modules("model.py", "utils.py", "utils(1).py")
    ),
    "Moodle": add_prefix("Ada O_7_assignsubmission_file_", rename_modules("model.py", "utils.py", "utils (1).py")),
    "Brightspace": add_prefix(
        "1-5 - Ada O - Oct 5, 2026 203 PM - ", rename_modules("model.py", "utils.py", "utils-2.py")
    ),
    "names of the student's own": rename_modules("my_model.py", "ml_utils.py", "words.py"),
    "identical copies": MODULES | {"ml/model (1).py": MODEL.replace("\n", "\r\n")},
}


@pytest.fixture(scope="module")
def exercise(project_course):
    return load_exercise(project_course / "exercises/tools")


def read_modules(exercise, files, selected_file=None):
    submission = assemble_submission(exercise, encode_files(files), selected_file)
    return dict(zip((module.path for module in submission.modules), submission.module_sources, strict=True))


@pytest.mark.parametrize("description", UPLOADS)
def test_upload_yields_each_module_at_its_path(exercise, description):
    assert read_modules(exercise, UPLOADS[description]) == MODULES


def test_edited_file_is_preferred_to_an_unedited_stub(exercise):
    assert read_modules(exercise, build_starter_files(exercise) | add_prefix("mine/", MODULES)) == MODULES


def test_unrelated_file_of_the_same_name_does_not_replace_a_stub(exercise):
    files = build_starter_files(exercise) | {"plots/model.py": b"def draw():\n    pass\n"}
    assert not any(module.is_edited for module in assemble_submission(exercise, files).modules)


@pytest.mark.parametrize(
    "files",
    [
        add_prefix("v1/", MODULES) | add_prefix("v2/", MODULES | {"ml/model.py": OTHER_MODEL}),
        {"model.py": MODEL, "model (1).py": OTHER_MODEL},
    ],
)
def test_two_versions_are_ambiguous_until_one_is_selected(exercise, files):
    with pytest.raises(AmbiguousSubmissionError, match=r"could be your ml/model\.py") as error:
        read_modules(exercise, files)
    versions = [read_modules(exercise, files, name)["ml/model.py"] for name in error.value.candidates]
    assert versions == [MODEL, OTHER_MODEL]


def test_selected_file_of_another_name_replaces_the_module_that_it_defines(exercise):
    assert read_modules(exercise, MODULES | {"second.py": OTHER_MODEL}, "second.py")["ml/model.py"] == OTHER_MODEL


def test_selected_file_also_selects_the_other_modules_of_its_copy(exercise):
    second_copy = {path: f"{source}# Second.\n" for path, source in MODULES.items()}
    files = add_prefix("v1/", MODULES) | add_prefix("v2/", second_copy)
    assert read_modules(exercise, files, "v2/ml/model.py") == second_copy


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"model.py": MODEL, "utils.py": "x = 1"}, "utils.py could be ml/utils.py or text/utils.py"),
        ({"report.pdf": PDF_BYTES, "notes.py": "x = 1"}, "None of this project's files was found: ml/model.py"),
        ({"model.py": "\n"}, "model.py is empty"),
        ({"model.py": "x = 1\n" * 200_000}, "model.py brings your code over the limit"),
    ],
)
def test_unusable_upload_is_unreadable_and_names_the_cause(exercise, files, message):
    with pytest.raises(UnreadableSubmissionError, match=message):
        read_modules(exercise, files)


def test_top_level_module_is_told_from_its_namesake_in_a_package():
    stubs = dict.fromkeys(("main.py", "part2/main.py"), b"def run(): ...\n")
    files = {"hw/main.py": b"def run(): return 1\n", "hw/part2/main.py": b"def run(): return 2\n"}
    assert match_modules(stubs, {}, files) == {"main.py": "hw/main.py", "part2/main.py": "hw/part2/main.py"}


@pytest.mark.parametrize(
    ("statement", "name", "expected_path"),
    [
        ("from . import extra", "extra-1.py", "ml/extra.py"),
        ("from .extra import x", "extra.py", "ml/extra.py"),
        ("import text.extra", "extra.py", "text/extra.py"),
        ("import extra", "extra (1).py", "extra.py"),
        ("from sklearn.extra import x", "extra.py", None),
    ],
)
def test_flat_helper_module_is_placed_where_it_is_imported_from(exercise, statement, name, expected_path):
    modules = read_modules(exercise, {"model.py": f"{statement}\n{MODEL}", name: "x = 1\n"})
    assert modules.keys() - MODULES.keys() == {expected_path} - {None}


def test_student_copy_of_the_tests_and_their_configuration_is_dropped(exercise):
    files = MODULES | dict.fromkeys(("tests/test_tools.py", "conftest.py", "ml/conftest.py", "pytest.ini"), "x = 1")
    assert assemble_submission(exercise, encode_files(files)).helper_files.keys() == MODULES.keys()


def test_file_of_another_name_answers_the_module_that_it_resembles_most():
    shared = b"def fit(): ...\ndef predict(): ...\n"
    stubs = {"tree.py": shared + b"class Tree: ...\n", "bayes.py": shared + b"class Bayes: ...\n"}
    assert match_modules(stubs, {}, {"mine.py": stubs["tree.py"]}) == {"tree.py": "mine.py"}


def test_very_long_import_statement_is_read_in_bounded_memory():
    source = f"from {'a' * 10_000} import {'b,' * 10_000}"
    assert sum(map(len, find_imported_members(source))) < 2_000_000
