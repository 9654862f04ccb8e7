"""Non-ASCII student ids and file names survive real archivers and locales."""

import os
import unicodedata

import pytest
from support import (
    CORRECT_NOTEBOOK,
    PROVIDED_CODE,
    linux_only,
    make_answer_code,
    make_notebook,
    make_zip,
    read_csv_rows,
    run_cli,
    write_files,
)

pytestmark = linux_only
BATCH_ARGUMENTS = ["batch", "class", "--exercise", "manual-metrics", "--out", "out", "--public-only"]
GRADEBOOK_EXPORT = "Username,Lab Points Grade <Numeric MaxPoints:10>,End-of-Line Indicator\n#zoë,,#\n#bo,,#\n"


def decompose_text(text):
    return unicodedata.normalize("NFD", text)


def make_unflagged_zip(files, encode):
    """Return a ZIP with names encoded by `encode` and no UTF-8 flag.

    zipfile sets the flag for every non-ASCII name, so placeholders are written and then replaced.
    """
    placeholders = {name: str(index).rjust(len(encode(name)), "#") for index, name in enumerate(files)}
    archive = make_zip({placeholders[name]: content for name, content in files.items()})
    for name, placeholder in placeholders.items():
        archive = archive.replace(placeholder.encode(), encode(name))
    return archive


ARCHIVERS = {
    "unflagged": lambda files: make_unflagged_zip(files, str.encode),
    "unflagged, decomposed": lambda files: make_unflagged_zip(files, lambda name: decompose_text(name).encode()),
    "decomposed": lambda files: make_zip({decompose_text(name): content for name, content in files.items()}),
    "Windows": lambda files: make_unflagged_zip(files, lambda name: name.encode("cp437")),
}


@pytest.mark.parametrize("archiver", ARCHIVERS)
@pytest.mark.slow
def test_accented_student_ids_and_helper_names_match_for_each_archiver(tmp_path, archiver):
    notebook = make_notebook(
        "from données import *", f"open('été.csv'), open({decompose_text('été.csv')!r})\n" + make_answer_code()
    )
    student_zip = ARCHIVERS[archiver]({"lab.ipynb": notebook, "données.py": PROVIDED_CODE, "été.csv": "1"})
    write_files(
        tmp_path,
        {
            "class": ARCHIVERS[archiver]({"zoë/lab.zip": student_zip, "bo/lab.ipynb": CORRECT_NOTEBOOK}),
            "export.csv": GRADEBOOK_EXPORT,
        },
    )
    run_cli(*BATCH_ARGUMENTS, "--gradebook", "export.csv", cwd=tmp_path)
    assert [list(row.values())[:2] for row in read_csv_rows(tmp_path / "out/upload/export.csv")] == [
        ["#bo", "10"],
        ["#zoë", "10"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("as_zip", [True, False])
def test_non_ascii_ids_are_preserved_in_c_locale(tmp_path, as_zip):
    files = {"zoë/lab.ipynb": CORRECT_NOTEBOOK, "Иван/lab.ipynb": CORRECT_NOTEBOOK}
    if as_zip:
        write_files(tmp_path, {"class": make_zip(files)})
    else:
        write_files(tmp_path / "class", files)
    run_cli(*BATCH_ARGUMENTS, cwd=tmp_path, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert sorted(os.listdir(tmp_path / "out/feedback")) == ["zoë.html", "Иван.html"]
