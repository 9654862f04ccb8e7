"""Selecting the submission from the files that a student uploaded."""

import pytest
from support import (
    CORRECT_NOTEBOOK,
    PDF_BYTES,
    PROVIDED_CODE,
    SWAPPED_NOTEBOOK,
    make_answer_code,
    make_notebook,
    make_script,
    make_zip,
)

from grader.errors import AmbiguousSubmissionError
from grader.exercise import catalog
from grader.exercise.submission_selection import assemble_submission, select_submission_files
from grader.student.starter_files import build_starter_files
from grader.submission.imports import find_imported_members

EXERCISE = catalog.find_exercise("manual-metrics")
STARTER_FILES = build_starter_files(EXERCISE)


@pytest.mark.parametrize(
    ("other_files", "notebook"),
    [
        (STARTER_FILES, CORRECT_NOTEBOOK),
        (
            {"lab.pdf": PDF_BYTES, "lab.html": b"<html>accuracy", "notes.txt": b"accuracy precision recall why"},
            CORRECT_NOTEBOOK,
        ),
        (
            {"lab.py": make_script("# In[1]:", PROVIDED_CODE, "# In[2]:", make_answer_code(recall="0"))},
            CORRECT_NOTEBOOK,
        ),
        ({"lab (1).ipynb": CORRECT_NOTEBOOK}, CORRECT_NOTEBOOK),
        ({"scratch.ipynb": make_notebook("print(1)")}, CORRECT_NOTEBOOK),
        (
            {"tools.py": make_script(make_answer_code())},
            make_notebook(PROVIDED_CODE, "from tools import *", "print(recall)"),
        ),
        (STARTER_FILES, CORRECT_NOTEBOOK[:200]),
    ],
    ids=["starters", "documents", "exported script", "duplicate", "unrelated notebook", "imported module", "truncated"],
)
def test_notebook_is_selected_over_other_files(other_files, notebook):
    assert select_submission_files(EXERCISE, other_files | {"lab.ipynb": notebook}) == ["lab.ipynb"]


def test_two_different_notebooks_are_ambiguous_unless_one_is_selected():
    files = {"final.ipynb": CORRECT_NOTEBOOK, "final2.ipynb": SWAPPED_NOTEBOOK}
    with pytest.raises(AmbiguousSubmissionError, match=r"final\.ipynb, final2\.ipynb"):
        assemble_submission(EXERCISE, files)
    assert assemble_submission(EXERCISE, files, "final2.ipynb").name == "final2.ipynb"


def test_archive_is_extracted_without_paths_that_escape_it():
    archived_files = {
        "lab/work.ipynb": CORRECT_NOTEBOOK,
        "lab/data/x.csv": "1",
        "../out.py": "",
        "/abs.txt": "",
        "__MACOSX/lab/._work.ipynb": "x",
    }
    submission = assemble_submission(EXERCISE, {"mine.zip": make_zip(archived_files)})
    assert submission.name == "mine/lab/work.ipynb"
    assert set(submission.helper_files) == {"data/x.csv", "mine/abs.txt", "mine.zip"}


def test_find_imported_members_lists_every_member_of_a_from_import():
    source = "from tools import a, b as c\nfrom more.of import (\n    d,\n    e,\n)\nf = 1"
    assert find_imported_members(source) == ["tools.a", "tools.b", "more.of.d", "more.of.e"]
