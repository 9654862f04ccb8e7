"""An edit to marks.csv is applied, or is a conflict that holds the student back. It is never dropped."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from support import linux_only, replace_in_file, require_program, run_cli, write_files
from support.lab import (
    make_lab_submission,
    read_feedback_page,
    read_grades_csv,
    read_marks_csv,
    read_uploaded_grades,
    republish_results,
    run_lab_batch,
    save_marks_csv,
    update_marks_row,
)

from grader.errors import UsageError

pytestmark = linux_only


def import_rows(course, rows, **options):
    save_marks_csv(course, rows, **options)
    republish_results(course)
    return read_uploaded_grades(course)


def find_row(course, student_id, question="why"):
    (matching_row,) = [
        row for row in read_marks_csv(course) if (row["student_id"], row["question"]) == (student_id, question)
    ]
    return matching_row


def test_marks_and_overrides_import_from_german_excel_csv(course):
    rows = read_marks_csv(course)
    assert [row["student_id"] for row in rows] == ["007", "009", "008"]  # Equal answers are adjacent.
    rows = update_marks_row(
        update_marks_row(rows, "007", points="1,5", comment="Good <b>"), "009", points="4", marker="TA"
    )
    rows = update_marks_row(update_marks_row(rows, "010", "Total", points="4"), "009", "double", points="0")
    rows = [row | {"student_id": row["student_id"].lstrip("0")} for row in rows]
    save_marks_csv(course, [*rows, {}], encoding="cp1252", delimiter=";")
    assert "1 awaiting review" in run_lab_batch(course)
    assert read_uploaded_grades(course) == {"007": "7.5", "009": "4", "010": "4"}
    assert "Good &lt;b&gt;" in read_feedback_page(course, "007")
    assert find_row(course, "009")["marker"] == "TA"
    (course / "out/marks.csv").unlink()
    republish_results(course)
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", points="", comment="")) == {
        "009": "4",
        "010": "4",
    }


@pytest.mark.parametrize("change", [{"points": "2"}, {"comment": "Hm."}], ids=str)
def test_edit_reverted_in_stale_csv_is_a_conflict(course, change):
    import_rows(course, update_marks_row(read_marks_csv(course), "007", points="4"))
    stale_rows = read_marks_csv(course)
    assert "007" in import_rows(course, update_marks_row(stale_rows, "007", **change))
    for _ in range(2):
        assert import_rows(course, stale_rows) == {}
    assert "conflict" in read_grades_csv(course)["007"]["notes"]
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", points="3")) == {"007": "9"}
    assert import_rows(course, stale_rows) == {"007": "9"}


@pytest.mark.parametrize("other_ids", [[], ["008"]])
def test_mark_cleared_in_stale_csv_is_a_conflict(course, other_ids):
    stale_rows = read_marks_csv(course)
    for other_id in other_ids:
        stale_rows = update_marks_row(stale_rows, other_id, points="1")
    import_rows(course, update_marks_row(stale_rows, "007", points="4"))
    assert list(import_rows(course, stale_rows)) == other_ids


def test_older_csv_does_not_revert_newer_mark(course):
    older_rows = update_marks_row(read_marks_csv(course), "007", points="1")
    import_rows(course, older_rows)
    import_rows(course, update_marks_row(read_marks_csv(course), "007", points="3"))
    assert import_rows(course, older_rows) == {"007": "9"}


def test_csv_copies_are_merged_and_different_marks_conflict(course):
    blank_rows = read_marks_csv(course)
    first_rows, second_rows = (
        update_marks_row(blank_rows, "007", points="1", marker="Ann"),
        update_marks_row(blank_rows, "008", points="2", marker="Raj"),
    )
    for rows in (first_rows, second_rows, first_rows, second_rows):
        import_rows(course, rows)
    assert read_uploaded_grades(course) == {"007": "7", "008": "8"}
    assert import_rows(course, update_marks_row(second_rows, "007", points="4", marker="Raj")) == {"008": "8"}
    assert "1 from Ann; 4 from Raj" in find_row(course, "007")["flag"]
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", version="")) == {"007": "7", "008": "8"}


def test_external_csv_applies_every_edit_and_survives_loss_of_store(course):
    blank_rows = read_marks_csv(course)
    for points, grade in (("4", "10"), ("2", "8"), ("4", "10"), ("", None), ("1", "7")):
        save_marks_csv(course, update_marks_row(blank_rows, "007", points=points), "kept.csv")
        republish_results(course, external_path=course / "kept.csv")
        assert read_uploaded_grades(course).get("007") == grade
    for name in ("results.db", "marks.csv"):
        (course / "out" / name).unlink()
    (course / "out").rename(course / "lost")
    run_lab_batch(course, "--marks", "kept.csv")
    assert read_uploaded_grades(course) == {"007": "7"}


def test_two_external_csvs_are_remembered_and_do_not_overwrite_each_other(course):
    blank_rows = read_marks_csv(course)
    for name, student_id in (("ann.csv", "007"), ("raj.csv", "008")):
        save_marks_csv(course, update_marks_row(blank_rows, student_id, points="1"), name)
        republish_results(course, external_path=course / name)
    save_marks_csv(
        course, update_marks_row(update_marks_row(blank_rows, "007", points="2"), "008", points="3"), "ann.csv"
    )
    republish_results(course)
    assert read_uploaded_grades(course) == {"007": "8"}


def test_new_points_for_changed_answer_drop_old_comment(course):
    import_rows(course, update_marks_row(read_marks_csv(course), "007", points="4", comment="Just so."))
    write_files(course, {"class/007.ipynb": make_lab_submission("Second thoughts")})
    run_lab_batch(course)
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", points="0")) == {"007": "6"}
    assert "Just so." not in read_feedback_page(course, "007")


@pytest.mark.slow
def test_mark_needs_confirmation_after_each_change_to_its_answer(course):
    rows = update_marks_row(
        update_marks_row(read_marks_csv(course), "007", points="4", comment="Just so."), "008", points="1"
    )
    import_rows(course, update_marks_row(rows, "008", "double", points="5"))
    write_files(
        course,
        {
            "class/007.ipynb": make_lab_submission("Second thoughts"),
            "class/008.ipynb": make_lab_submission("Twice is more", extra_code="x = 1"),
        },
    )
    assert "The work has changed since it was marked" in run_lab_batch(course)
    assert read_uploaded_grades(course) == {"008": "6"}
    assert "Just so." not in read_feedback_page(course, "007")
    assert "held back" in (course / "out/index.html").read_text()
    confirmed_rows = update_marks_row(read_marks_csv(course), "007", version="", comment="")
    assert import_rows(course, confirmed_rows)["007"] == "10"
    write_files(course, {"class/007.ipynb": make_lab_submission("Third thoughts")})
    save_marks_csv(course, confirmed_rows)
    run_lab_batch(course)
    assert read_uploaded_grades(course) == {"008": "6"}
    assert import_rows(course, update_marks_row(read_marks_csv(course), "007", version=""))["007"] == "10"


def test_row_without_version_applies_to_last_published_answer(course):
    write_files(
        course,
        {
            "class/007.ipynb": make_lab_submission("Unseen"),
            "class/008.ipynb": make_lab_submission("Twice is more", extra_code="x = 1"),
        },
    )
    for _ in range(2):
        write_files(course, {"out/marks.csv": "student_id,question,points\n007,why,1\n008,why,1\n"})
        run_lab_batch(course)
        assert read_uploaded_grades(course) == {"008": "7"}
    write_files(course, {"out/marks.csv": "student_id,question,points\n008,why,2\n"})
    republish_results(course)
    assert read_uploaded_grades(course) == {"008": "8"}


@pytest.mark.slow
def test_selected_file_is_remembered_and_changing_it_suspends_marks(course):
    (course / "class/007.ipynb").unlink()
    write_files(
        course,
        {
            "class/007/a.ipynb": make_lab_submission("First"),
            "class/007/b.ipynb": make_lab_submission("Second", double="5"),
        },
    )
    run_lab_batch(course, "--pick", "007=a.ipynb")
    save_marks_csv(course, update_marks_row(read_marks_csv(course), "007", points="4", comment="About the first."))
    assert "007 handed in: a.ipynb, b.ipynb" in run_lab_batch(course, "--pick", "007=c.ipynb", status=2)
    run_lab_batch(course)
    assert read_uploaded_grades(course) == {"007": "10"}
    assert "0 graded now" in run_lab_batch(course, "--pick", "007=b.ipynb")
    assert (read_uploaded_grades(course), "About the first." in read_feedback_page(course, "007")) == ({}, False)


def test_total_override_is_held_after_regrade_or_later_mark(course):
    assert import_rows(
        course,
        update_marks_row(
            update_marks_row(read_marks_csv(course), "007", "total", points="5"), "008", "total", points="5"
        ),
    ) == {
        "007": "5",
        "008": "5",
    }
    assert import_rows(course, update_marks_row(read_marks_csv(course), "008", points="4")) == {"007": "5"}
    replace_in_file(course / "exercises/lab/checks.py", "points=6", "points=5")
    run_cli("build", cwd=course)
    assert "A regrade has changed the score since total was set" in run_lab_batch(course)
    assert read_uploaded_grades(course) == {}


@pytest.mark.parametrize("student_id", ["010", "011"])
def test_student_without_result_can_be_marked_by_question(course, student_id):
    assert import_rows(course, update_marks_row(read_marks_csv(course), student_id, "double", points="6")) == {}
    assert "4 points are still unmarked" in read_grades_csv(course)[student_id]["notes"]
    assert import_rows(course, update_marks_row(read_marks_csv(course), student_id, points="1")) == {student_id: "7"}


def test_extra_credit_raises_score_above_maximum(course):
    rows = update_marks_row(update_marks_row(read_marks_csv(course), "007", points="5"), "008", points="4")
    assert import_rows(course, update_marks_row(rows, "008", "Extra credit", points="2", comment="For the plot.")) == {
        "007": "11",
        "008": "12",
    }
    assert "For the plot." in read_feedback_page(course, "008")


def test_new_comment_in_legacy_encoding_is_rejected_until_encoding_is_named(course):
    rows = update_marks_row(read_marks_csv(course), "007", points="1", comment="Błąd")
    save_marks_csv(course, update_marks_row(rows, "008", points="2"), encoding="cp1250")
    original_content = (course / "out/marks.csv").read_bytes()
    output = run_lab_batch(course, status=2)
    assert "marks.csv, line 3: cannot decode" in output
    assert "--encoding" in output
    assert read_uploaded_grades(course) == {}
    assert (course / "out/marks.csv").read_bytes() == original_content
    run_lab_batch(course, "--encoding", "cp1250")
    assert read_uploaded_grades(course) == {"007": "7", "008": "8"}
    assert "Błąd" in read_feedback_page(course, "007")


@pytest.mark.parametrize(
    ("cells", "encoding"),
    [({"marker": "Łucja"}, None), ({"Błędy": "2"}, None), ({"comment": "Błąd"}, "utf-8")],
    ids=["note", "column name", "wrong encoding"],
)
def test_undecodable_text_is_never_imported(course, cells, encoding):
    save_marks_csv(course, update_marks_row(read_marks_csv(course), "007", points="1", **cells), encoding="cp1250")
    with pytest.raises(UsageError, match=r"marks\.csv, line 4: cannot decode .* --encoding"):
        republish_results(course, encoding=encoding)
    assert read_uploaded_grades(course) == {}


@pytest.mark.parametrize("saved_comment", ["B??d, café ?", "B??d, café ??", "B??d, caf? ?"])
def test_characters_lost_by_a_spreadsheet_are_not_an_edit(course, saved_comment):
    import_rows(
        course, update_marks_row(read_marks_csv(course), "007", points="1", comment="Błąd, café 🙂", marker="Łucja")
    )
    original_row = find_row(course, "007")
    damaged_rows = update_marks_row(read_marks_csv(course), "007", comment=saved_comment)
    assert import_rows(course, damaged_rows, encoding="cp1252") == {"007": "7"}
    assert find_row(course, "007") == original_row
    assert import_rows(course, update_marks_row(damaged_rows, "007", points="2"), encoding="cp1252") == {"007": "8"}
    assert find_row(course, "007")["comment"] == "Błąd, café 🙂"


def test_comment_with_control_character_survives_repeated_publishing(course):
    import_rows(course, update_marks_row(read_marks_csv(course), "007", points="1", comment="From Word:\x0bline 2"))
    original_row = find_row(course, "007")
    assert original_row["comment"] == "From Word:\N{REPLACEMENT CHARACTER}line 2"
    republish_results(course)
    assert find_row(course, "007") == original_row


def test_edit_of_only_non_ascii_characters_is_imported(course):
    for comment in ("Où? Là", "Où? Lá"):
        import_rows(course, update_marks_row(read_marks_csv(course), "007", points="1", comment=comment))
        assert find_row(course, "007")["comment"] == comment


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("007,,why,35", "line 2: points is '35', but must be a number from 0 to 4, or to 8 with extra credit"),
        ("007,,why,good", "line 2: points is 'good'"),
        ("070,,why,1", "no student with the id '070'"),
        ("007,,wye,1", "'wye' is not a question"),
        ("007,,why,1\n7,,why,2", "line 3: 007 already has another mark for why, on line 2"),
        ("007,Eve Ng,why,1", "the id 007 is Ada Okafor's, but the name is 'Eve Ng'"),
        ("007,Somebody Else,why,1", "the id 007 is Ada Okafor's"),
    ],
)
def test_invalid_row_aborts_import_and_keeps_file(course, line, message):
    write_files(course, {"out/marks.csv": f"student_id,name,question,points\n{line}\n"})
    with pytest.raises(UsageError, match=message):
        republish_results(course)
    assert line in (course / "out/marks.csv").read_text()


@pytest.mark.parametrize("has_marks_csv", [True, False])
def test_corrupt_mark_is_restored_from_csv_or_reported(course, has_marks_csv):
    import_rows(course, update_marks_row(read_marks_csv(course), "007", points="1"))
    with closing(sqlite3.connect(course / "out/results.db")) as database, database:
        database.execute("UPDATE history SET entry = 'x'")
    if not has_marks_csv:
        (course / "out/marks.csv").unlink()
    republish_results(course)
    assert read_uploaded_grades(course) == ({"007": "7"} if has_marks_csv else {})
    assert ("damaged" in read_grades_csv(course)["007"]["notes"]) != has_marks_csv


def test_marks_csv_round_trips_through_libreoffice(course, tmp_path):
    comments = {"007": '=1+1, "Błąd"; 2/3\nand a second line', "008": "-1 for 1e5", "009": "TRUE"}
    rows = read_marks_csv(course)
    for student_id, comment in comments.items():
        rows = update_marks_row(rows, student_id, points="1.25", comment=comment)
    import_rows(course, rows)
    original_rows = read_marks_csv(course)
    office_command = [
        require_program("soffice"),
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
    ]
    steps = [
        ["--infilter=CSV:44,34,76", "--convert-to", "ods", "out/marks.csv"],
        ["--convert-to", "csv:Text - txt - csv (StarCalc):59,34,76", "--outdir", "out", "marks.ods"],
    ]
    for step in steps:
        subprocess.run([*office_command, *step], cwd=course, check=True, capture_output=True, timeout=120)
    assert "\n7;" in (course / "out/marks.csv").read_text()
    replace_in_file(course / "out/marks.csv", "1.25;TRUE", "3;TRUE")
    republish_results(course)
    assert read_uploaded_grades(course) == {"007": "7.25", "008": "7.25", "009": "9"}
    assert [row["comment"] for row in read_marks_csv(course)] == [row["comment"] for row in original_rows]
