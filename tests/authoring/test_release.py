"""`grader release` overwrites only the unedited files of an earlier release."""

import json

import pytest
from support import CORRECT_NOTEBOOK, copy_course, replace_in_file, run_cli, write_files

RELEASE_ARGUMENTS = ["release", "accuracy-trap", "--out", "out"]


@pytest.mark.parametrize(
    "name", ["accuracy-trap.ipynb", "accuracy-trap.py", "emails.csv", "exercises/accuracy-trap/checks.py"]
)
def test_release_never_overwrites_an_unrelated_file(tmp_path, name):
    write_files(tmp_path / "out", {name: CORRECT_NOTEBOOK})
    assert "may be someone's work" in run_cli(*RELEASE_ARGUMENTS, cwd=tmp_path, status=2).stderr
    assert [path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()] == [CORRECT_NOTEBOOK]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["accuracy-trap.ipynb", "accuracy-trap.py"])
def test_release_updates_an_earlier_handout_unless_it_was_edited(tmp_path, name):
    copy_course(tmp_path, "accuracy-trap")
    run_cli(*RELEASE_ARGUMENTS, cwd=tmp_path)
    notebook = json.loads((tmp_path / "out/accuracy-trap.ipynb").read_text())
    notebook["metadata"]["language_info"] = {"name": "python"}
    write_files(tmp_path, {"out/accuracy-trap.ipynb": json.dumps(notebook)})
    replace_in_file(tmp_path / "exercises/accuracy-trap/starter.py", "is useless", "is of no use")
    run_cli(*RELEASE_ARGUMENTS, cwd=tmp_path)
    assert "is of no use" in (tmp_path / "out" / name).read_text()
    replace_in_file(tmp_path / "out" / name, "tumour_f1 = ...", "tumour_f1 = 0.9")
    assert name in run_cli(*RELEASE_ARGUMENTS, cwd=tmp_path, status=2).stderr
    assert "tumour_f1 = 0.9" in (tmp_path / "out" / name).read_text()


@pytest.mark.slow
def test_release_overwrites_only_a_generated_autograder(tmp_path):
    for _ in range(2):
        run_cli(*RELEASE_ARGUMENTS, "--for", "gradescope", cwd=tmp_path)
    write_files(tmp_path, {"out/accuracy-trap-autograder.zip": "mine"})
    run_cli(*RELEASE_ARGUMENTS, "--for", "gradescope", cwd=tmp_path, status=2)
    assert (tmp_path / "out/accuracy-trap-autograder.zip").read_text() == "mine"
