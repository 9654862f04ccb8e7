"""An exercise's private files are never treated as a student's, and a handout holds no model answer."""

import base64
import json
import shutil
import zlib

import pytest
from support import (
    PROVIDED_CODE,
    REPOSITORY_ROOT,
    linux_only,
    make_answer_code,
    make_notebook,
    make_zip,
    read_csv_rows,
    run_cli,
    write_files,
)

pytestmark = linux_only
MODEL_ANSWER = "put right by the next test"
PRIVATE_DIRECTORY = REPOSITORY_ROOT / "solutions/manual-metrics"
LIST_FILES_CODE = "import glob\nfor name in glob.glob('**/*.*', recursive=True): print('HAS', name)"
PRIVATE_LOCATIONS = {
    "under --solutions": (["--solutions", "private"], "private/manual-metrics"),
    "equal to --solutions": (["--solutions", "private"], "private"),
    "--solutions is the workspace": (["--solutions", "."], "manual-metrics"),
    "no --solutions": ([], "staff/copy"),
}


@pytest.mark.slow
@pytest.mark.parametrize("location", PRIVATE_LOCATIONS)
def test_private_files_in_a_workspace_are_neither_graded_nor_visible(tmp_path, location):
    options, directory = PRIVATE_LOCATIONS[location]
    shutil.copytree(PRIVATE_DIRECTORY, tmp_path / directory)
    archive = make_zip({f"solutions/x/{path.name}": path.read_bytes() for path in PRIVATE_DIRECTORY.glob("*.*")})
    write_files(
        tmp_path,
        {
            "lab.ipynb": make_notebook(PROVIDED_CODE, "accuracy = 1", LIST_FILES_CODE),
            "mine.txt": "",
            "autograder.zip": archive,
        },
    )
    if options:
        write_files(tmp_path, {f"{options[1]}/next-week/solution.py": "accuracy = precision = recall = why = 1"})
    run_cli("ci", "github", "-e", "manual-metrics", *options, cwd=tmp_path, status=1)
    page = (tmp_path / "reports/report.html").read_text()
    assert MODEL_ANSWER not in page
    assert (page.count("HAS "), "HAS mine.txt" in page) == (1, True)


@pytest.mark.slow
def test_private_files_are_unreachable_by_path_or_symlink(tmp_path):
    run_cli("start", "manual-metrics", cwd=tmp_path)
    shutil.copytree(PRIVATE_DIRECTORY, tmp_path / "private/manual-metrics")
    (tmp_path / "link").symlink_to("private/manual-metrics")
    (tmp_path / "linked.py").symlink_to("private/manual-metrics/solution.py")
    read_cells = [
        f"print(open({name!r}).read())" for name in ("private/manual-metrics/solution.py", "link/solution.py")
    ]
    write_files(tmp_path, {"lab.ipynb": make_notebook(PROVIDED_CODE, make_answer_code(), *read_cells)})
    for submission_name, status in (("lab.ipynb", 0), ("linked.py", 2)):
        run_cli("ci", "github", submission_name, "--solutions", "private", cwd=tmp_path, status=status)
        assert MODEL_ANSWER not in (tmp_path / "reports/report.html").read_text()


def test_private_directory_in_a_download_is_not_a_student(tmp_path):
    shutil.copytree(REPOSITORY_ROOT / "solutions", tmp_path / "class/staff")
    write_files(tmp_path, {"class/ada.ipynb": make_notebook(PROVIDED_CODE, make_answer_code())})
    run_cli("batch", "class", "-e", "manual-metrics", "--solutions", "class/staff", "--out", "out", cwd=tmp_path)
    assert [row["student_id"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["ada"]


@pytest.mark.parametrize(
    ("exercise", "model_answer", "option"),
    [
        ("manual-metrics", MODEL_ANSWER, "recall"),
        ("thresholds", "catches 61 of 64", "screening_threshold"),
        (str(REPOSITORY_ROOT / "tests/formats/v1/course/exercises/parcels"), "drags the sum", "median"),
    ],
    ids=["why", "reason", "built by version 1"],
)
def test_handout_omits_the_model_answer_and_packs_the_options(tmp_path, exercise, model_answer, option):
    run_cli("release", exercise, "--out", "handout", cwd=tmp_path)
    (path,) = tmp_path.glob("handout/exercises/*/reference.json")
    assert option not in path.read_text()
    unpacked = zlib.decompress(base64.b64decode(json.loads(path.read_text())["packed"]))
    assert option.encode() in unpacked
    assert model_answer.encode() not in unpacked
