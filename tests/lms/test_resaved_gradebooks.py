"""Gradebooks and group lists that pandas or a spreadsheet has saved again. All names and ids are fictional."""

import csv
import io

import pandas as pd
import pytest
from support import write_files
from support.gradebook_exports import (
    BLACKBOARD_EXPORT,
    BRIGHTSPACE_EXPORT,
    CANVAS_EXPORT,
    MOODLE_EXPORT,
    make_gradebook,
)

from grader.errors import UsageError
from grader.lms import download_parser, roster_matching
from grader.lms.gradebook import add_groups, read_export
from grader.lms.identifiers import is_rounded_id, restore_id
from grader.submission.archives import list_directory_entries

# A blank cell makes pandas read a column of integers as floats.
NUMERIC_CANVAS = CANVAS_EXPORT.replace(",S0", ",900")
NUMERIC_BLACKBOARD = 'Nachname,Vorname,Benutzername,"Lab [Total Pts: 20 Score] |77"\nA,B,41,\nC,D,42,\nE,F,,\n'
NUMERIC_BRIGHTSPACE = BRIGHTSPACE_EXPORT.replace("#00", "4").replace("\n44,", "\n,")
TRANSLATED_MOODLE = "ID,Name,Gruppe,Status,Bewertung,Bestwertung,Änderbar,Geändert (Abgabe),Geändert (Bewertung)\nTeilnehmer/in7,A B,1,x,,7.5,Ja,-,-\nTeilnehmer/in8,C D,,x,,7.5,Ja,-,-\n"
EXPORTS = {
    "canvas": (NUMERIC_CANVAS, "Lab 7"),
    "moodle": (MOODLE_EXPORT.replace("7.50", "7.5"), None),
    "translated moodle": (TRANSLATED_MOODLE, None),
    "blackboard": (BLACKBOARD_EXPORT.replace("\t", ","), None),
    "translated blackboard": (NUMERIC_BLACKBOARD, None),
    "brightspace": (NUMERIC_BRIGHTSPACE, None),
}


def resave_with_pandas(text, **options):
    return pd.read_csv(io.StringIO(text)).to_csv(**options)


def summarize_gradebook(gradebook):
    upload = gradebook.build_upload_csv([(row, 1.5) for row in gradebook.rows]).decode("utf-8-sig")
    identities = [(row.id, row.name, row.other_ids, row.group) for row in gradebook.rows]
    return identities, gradebook.column.max_points, list(csv.reader(io.StringIO(upload)))


def match_single_file(directory, file_name, export, column=None):
    source = write_files(directory / "class", {file_name: "x = 1"})
    gradebook = make_gradebook(directory, export, column)
    download = download_parser.parse_download(
        list_directory_entries(source, ()), set(gradebook.rows_by_id), False, None
    )
    return next(match for match in roster_matching.match_roster(download, gradebook) if match.upload)


@pytest.mark.parametrize("index_count", [0, 1, 2])
@pytest.mark.parametrize("lms", EXPORTS)
def test_gradebook_saved_by_pandas_gives_the_same_rows_and_upload(tmp_path, lms, index_count):
    export, column = EXPORTS[lms]
    resaved = resave_with_pandas(export, index=False)
    for _ in range(index_count):
        resaved = resave_with_pandas(resaved)
    expected = summarize_gradebook(make_gradebook(tmp_path, export, column))
    assert summarize_gradebook(make_gradebook(tmp_path, resaved, column)) == expected


def test_canvas_upload_has_its_columns_in_the_required_order(tmp_path):
    resaved = pd.read_csv(io.StringIO(CANVAS_EXPORT)).sort_index(axis="columns").to_csv(index=False)
    _, _, upload = summarize_gradebook(make_gradebook(tmp_path, resaved, "Lab 7"))
    assert upload[0] == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab 7 (71)"]


def test_moodle_worksheet_keeps_its_ids_when_columns_are_reordered(tmp_path):
    resaved = pd.read_csv(io.StringIO(MOODLE_EXPORT)).iloc[:, ::-1].to_csv(index=False)
    row = make_gradebook(tmp_path, resaved).rows[0]
    assert (row.id, row.other_ids) == ("11", ("i@example.edu",))


def test_damaged_moodle_maximum_never_leaves_grades_unscaled(tmp_path):
    assert make_gradebook(tmp_path, MOODLE_EXPORT.replace("7.50", "#VALUE!", 1)).column.max_points == 7.5
    for export in (MOODLE_EXPORT.replace("7.50", "Jul-50"), MOODLE_EXPORT.replace("7.50", "750", 1)):
        with pytest.raises(UsageError, match=r"needs one number as the maximum grade, but has '(Jul-50|750)'"):
            make_gradebook(tmp_path, export)


def test_group_list_saved_by_pandas_gives_the_same_groups(tmp_path):
    write_files(tmp_path, {"groups.csv": resave_with_pandas("canvas_user_id,group_name\n101,1\n102,1\n103,\n,2\n")})
    gradebook = add_groups(
        make_gradebook(tmp_path, CANVAS_EXPORT, "Lab 7"), read_export(tmp_path / "groups.csv", None, [])
    )
    assert [row.group for row in gradebook.rows[:3]] == ["1", "1", ""]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [("11.0", "11"), ("11,00", "11"), ("1.2345E+04", "12345"), ("1.000", "1.000"), ("12e3", "12e3"), ("007", "007")],
)
def test_restore_id_changes_only_an_integer_written_as_a_float(cell, expected):
    assert (restore_id(cell), is_rounded_id(cell)) == (expected, False)


@pytest.mark.parametrize("cell", ["1.23457E+11", "1,2E+11", "1.2340000000000122e+17", "9007199254740992.0"])
@pytest.mark.parametrize(
    ("lms", "id"), [("canvas", ",102,"), ("translated blackboard", ",42,"), ("brightspace", "\n42,")]
)
def test_id_that_has_lost_digits_is_rejected_with_its_line(tmp_path, lms, id, cell):
    export, column = EXPORTS[lms]
    with pytest.raises(UsageError, match=r"line [34]: .* has lost digits"):
        make_gradebook(tmp_path, export.replace(id, f'{id[0]}"{cell}",'), column)


def test_canvas_id_with_a_thousands_separator_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="line 4: the ID '41,003' is not an integer"):
        make_gradebook(tmp_path, CANVAS_EXPORT.replace(",102,", ',"41,003",'), "Lab 7")


def test_rounded_secondary_id_is_rejected_only_if_the_download_needs_it(tmp_path):
    export = CANVAS_EXPORT.replace("S02", "1.23457E+11")
    assert match_single_file(tmp_path / "canvas", "belltom_102_5001_a.py", export, "Lab 7").row.id == "102"
    with pytest.raises(UsageError, match=r"no row for 123456789012.*such as 1\.23457E\+11"):
        match_single_file(tmp_path / "plain", "123456789012.py", export, "Lab 7")


def test_lost_leading_zeros_are_reported_only_where_the_upload_needs_them(tmp_path):
    with pytest.raises(UsageError, match="has the id 41 where the download has 0041"):
        match_single_file(tmp_path / "blackboard", "Lab_0041_attempt_2027-01-01-10-00-00_a.py", NUMERIC_BLACKBOARD)
    assert "leading zeros" in match_single_file(tmp_path / "brightspace", "0041.py", NUMERIC_BRIGHTSPACE).problem
    match = match_single_file(tmp_path / "canvas", "009002.py", resave_with_pandas(NUMERIC_CANVAS), "Lab 7")
    assert (match.row.id, match.problem) == ("102", "")
