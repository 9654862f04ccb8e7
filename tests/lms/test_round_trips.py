"""Round trips from each LMS's download and gradebook export to the upload. All names and ids are fictional."""

import json
import zipfile

from support import (
    CORRECT_NOTEBOOK,
    PDF_BYTES,
    PROVIDED_CODE,
    SWAPPED_NOTEBOOK,
    make_answer_code,
    make_notebook,
    make_zip,
    read_csv_rows,
    run_cli,
    write_files,
)
from support.gradebook_exports import BLACKBOARD_EXPORT, BRIGHTSPACE_EXPORT, CANVAS_EXPORT, MOODLE_EXPORT


def run_batch(directory, download, export, *options, encoding="utf-8"):
    """Grade `download` against `export`. Return each student's (status, score), and the command's output."""
    write_files(directory, {"download.zip": make_zip(download), "export.csv": export.encode(encoding)})
    arguments = ["download.zip", "-e", "manual-metrics", "--out", "out", "--public-only", "--gradebook", "export.csv"]
    process = run_cli("batch", *arguments, *options, cwd=directory)
    assert {row["entry"] for row in read_csv_rows(directory / "out/files.csv")} == set(download)
    grades = {row["student_id"]: (row["status"], row["score"]) for row in read_csv_rows(directory / "out/grades.csv")}
    return grades, process.stdout


def read_upload_lines(directory, encoding="utf-8"):
    return (directory / "out/upload/export.csv").read_bytes().decode(encoding).splitlines()


def read_feedback_zip(directory):
    with zipfile.ZipFile(directory / "out/upload/feedback.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_canvas_download_produces_upload_and_feedback_without_overwriting_grades(tmp_path):
    download = {
        "núñezinés_101_501_lab-1.ipynb": make_notebook("from tools import *", make_answer_code()),
        "núñezinés_101_502_tools-2.py": PROVIDED_CODE,
        "belltom_LATE_102_503_7_lab.ipynb": SWAPPED_NOTEBOOK,
        "chuwen_103_504_lab.pdf": PDF_BYTES,
        "ezeuche_105_505_lab.ipynb": CORRECT_NOTEBOOK,
        "foxida_106_506_lab.ipynb": CORRECT_NOTEBOOK,
        "stray.txt": "",
        "__MACOSX/._x": "",
    }
    grades, output = run_batch(tmp_path, download, CANVAS_EXPORT, "--column", "lab 7")
    assert grades == {
        "101": ("passed", "10"),
        "102": ("failed", "6"),
        "103": ("unreadable", ""),
        "104": ("missing", ""),
        "105": ("passed", "10"),
        "106": ("passed", "10"),
    }
    assert [row["student_id"] for row in read_csv_rows(tmp_path / "out/grades.csv") if row["late"]] == ["102"]
    assert read_upload_lines(tmp_path) == [
        "Student,ID,SIS User ID,SIS Login ID,Section,Lab 7 (71)",
        '"Núñez, Inés",101,S01,ines,A,25',
        '"Bell, Tom",102,S02,tom,A,15',
    ]
    assert all(phrase in output for phrase in ("already has EX", "already has 3.00", "stray.txt"))
    assert (
        "changed places"
        in json.loads(read_feedback_zip(tmp_path)["belltom_LATE_102_503_7_lab.ipynb"])["cells"][0]["source"]
    )

    # After that upload, a new export holds the uploaded grades, which a resubmission may replace.
    download["belltom_LATE_102_503_7_lab.ipynb"] = CORRECT_NOTEBOOK
    run_batch(tmp_path, download, CANVAS_EXPORT.replace("tom,A,,", "tom,A,,15.00"), "--column", "71")
    assert read_upload_lines(tmp_path)[2:] == ['"Bell, Tom",102,S02,tom,A,25']
    run_batch(tmp_path, download, CANVAS_EXPORT, "--column", "Lab 7 (71)", "--overwrite")
    assert [line.split(",")[2] for line in read_upload_lines(tmp_path)[1:]] == ["101", "102", "106"]


def test_moodle_download_produces_worksheet_and_feedback(tmp_path):
    download = {
        "Ines ONeil_11_assignsubmission_file/mine.zip": make_zip(
            {"lab/lab.ipynb": CORRECT_NOTEBOOK, "lab/.ipynb_checkpoints/lab-checkpoint.ipynb": SWAPPED_NOTEBOOK}
        ),
        "Tom Bell_12_assignsubmission_file_lab_7.ipynb": SWAPPED_NOTEBOOK,
        "Tom Bell_12_assignsubmission_onlinetext/onlinetext.html": "<p>Sorry",
    }
    assert run_batch(tmp_path, download, MOODLE_EXPORT)[0] == {
        "11": ("passed", "10"),
        "12": ("failed", "6"),
        "13": ("missing", ""),
    }
    assert read_upload_lines(tmp_path) == [
        "\ufeffIdentifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,Last modified (submission),Last modified (grade)",
        "Participant 11,Ines O'Neil,i@example.edu,Submitted,7.5,7.50,Yes,-,-",
        "Participant 12,Tom Bell,t@example.edu,Submitted - 2 days late,4.5,7.50,Yes,-,-",
    ]
    assert [row["late"] for row in read_csv_rows(tmp_path / "out/grades.csv")] == ["", "late", ""]
    assert list(read_feedback_zip(tmp_path)) == [
        f"{prefix}_assignsubmission_file_/feedback.html" for prefix in ("Ines ONeil_11", "Tom Bell_12")
    ]


def test_blackboard_download_grades_the_latest_attempt_and_keeps_utf_16(tmp_path):
    latest = "Lab_7_i_nunez_attempt_2026-10-05-14-03-22"
    download = {
        "Lab_7_i_nunez_attempt_2026-10-04-23-00-00_lab.ipynb": SWAPPED_NOTEBOOK,
        f"{latest}.txt": f"Name: Ines Nunez (i_nunez)\r\nFiles:\r\n\tOriginal filename: my_tools.py\r\n\tFilename: {latest}_my20tools.py\r\n",
        f"{latest}_lab.ipynb": make_notebook("from my_tools import *", make_answer_code()),
        f"{latest}_my20tools.py": PROVIDED_CODE,
        "Lab_7_tbell_attempt_2026-10-05-09-00-00_lab.ipynb": SWAPPED_NOTEBOOK,
    }
    grades = run_batch(tmp_path, download, BLACKBOARD_EXPORT, encoding="utf-16")[0]
    assert grades == {"i_nunez": ("passed", "10"), "tbell": ("failed", "6"), "wchu": ("missing", "")}
    assert read_upload_lines(tmp_path, "utf-16") == [
        '"Last Name"\t"First Name"\t"Username"\t"Lab_7 [Total Pts: 20 Score] |77"',
        '"Nunez"\t"Ines"\t"i_nunez"\t"20"',
        '"Bell"\t"Tom"\t"tbell"\t"12"',
    ]


def test_brightspace_download_matches_by_name_and_reports_namesakes(tmp_path):
    download = {
        "index.html": "<table>",
        "901-55 - Ines Nunez - Oct 5, 2026 1130 AM/lab.ipynb": SWAPPED_NOTEBOOK,
        "901-55 - Ines Nunez - Oct 5, 2026 105 PM/lab.ipynb": CORRECT_NOTEBOOK,
        "901-55 - Ines Nunez - Oct 5, 2026 106 PM/forgotten.py": "x = 1",
        "002-55 - Wen Chu - Oct 5, 2026 203 PM - lab - final.ipynb": SWAPPED_NOTEBOOK,
    }
    grades, output = run_batch(tmp_path, download, BRIGHTSPACE_EXPORT)
    assert (grades["901"], grades["002"], len(grades)) == (("passed", "10"), ("failed", "6"), 5)
    assert read_upload_lines(tmp_path) == [
        "OrgDefinedId,Username,Lab 7 Points Grade <Numeric MaxPoints:50 Weight:5>,End-of-Line Indicator",
        "#001,#ines,50,#",
    ]
    assert "Wen Chu (002): Cannot be matched to one gradebook row for certain (003, 004)" in output
    assert "901-55 - Ines Nunez - Oct 5, 2026 106 PM/feedback.html" in read_feedback_zip(tmp_path)


def test_gradescope_download_fills_a_canvas_gradebook(tmp_path):
    metadata = """submission_1:
  :submitters:
  - :name: Ines Nunez
    :sid: S01
  - :name: T. Bell
    :sid: S02
  :results:
    output: "a
      b"
  :history:
  - :submitters: []
submission_2:
  :submitters:
  - :name: Wen Chu
    :email: wen@example.edu
"""
    download = {
        "submission_metadata.yml": metadata,
        "submission_1/lab.ipynb": CORRECT_NOTEBOOK,
        "submission_2/lab.ipynb": SWAPPED_NOTEBOOK,
    }
    run_batch(
        tmp_path,
        {f"assignment_9_export/{name}": content for name, content in download.items()},
        CANVAS_EXPORT,
        "--column",
        "Lab 7",
    )
    assert [line.split(",")[2::4] for line in read_upload_lines(tmp_path)[1:]] == [
        ["101", "25"],
        ["102", "25"],
        ["103", "15"],
    ]
