"""Parsing a gradebook export, and building its upload. All names and ids are fictional."""

import csv
import io

import pytest
from support.gradebook_exports import BLACKBOARD_EXPORT, CANVAS_EXPORT, make_gradebook

from grader.errors import UsageError


@pytest.mark.parametrize(
    ("cell", "expected"), [("Needs Grading", ""), ("Needs Grading(9.50)", "9.50"), ("B+", "B+"), ("Befreit", "Befreit")]
)
def test_blackboard_existing_grade_ignores_the_needs_grading_status(tmp_path, cell, expected):
    gradebook = make_gradebook(tmp_path, BLACKBOARD_EXPORT.replace("Needs Grading", cell))
    assert gradebook.get_existing_grade(gradebook.rows[0]) == expected


def test_translated_moodle_worksheet_gets_a_scaled_grade(tmp_path):
    export = "ID;Vollständiger Name;Status;Bewertung;Bestwertung;Änderbar;Zuletzt geändert (Abgabe);Zuletzt geändert (Bewertung);Feedback\nTeilnehmer/in7;A B;x;;7,50;Ja;-;-;gut\n"
    gradebook = make_gradebook(tmp_path, export)
    upload = gradebook.build_upload_csv([(gradebook.rows[0], gradebook.scale_score(0.6, 10))]).decode()
    assert upload.splitlines()[1] == "Teilnehmer/in7;A B;x;4.5;7,50;Ja;-;-"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_export_resaved_by_excel_is_parsed_in_any_encoding_and_delimiter(tmp_path, encoding, delimiter):
    text = io.StringIO()
    cells = [
        [cell.replace(".00", ",5" if delimiter == ";" else ".5") for cell in row]
        for row in csv.reader(io.StringIO(CANVAS_EXPORT))
    ]
    csv.writer(text, delimiter=delimiter).writerows([["Grades"], [], *cells[:3], [""] * 8, *cells[3:]])
    gradebook = make_gradebook(tmp_path, text.getvalue().encode(encoding), "Lab 7")
    assert (gradebook.column.max_points, len(gradebook.rows), gradebook.rows[0].name) == (25.5, 6, "Núñez, Inés")
    upload = gradebook.build_upload_csv([(gradebook.rows[1], 1.5)]).decode()
    assert upload.endswith("A;1,5\r\n" if delimiter == ";" else "A,1.5\r\n")


@pytest.mark.parametrize(
    ("export", "column", "message"),
    [
        (CANVAS_EXPORT, None, r"--column:\n  Lab 6 \(70\)\n  Lab 7 \(71\)$"),
        (CANVAS_EXPORT.replace("Lab 7", "Lab 7 again"), "Lab 7", "does not identify exactly one column"),
        (CANVAS_EXPORT.replace("20.00", "complete"), "Lab 7", "complete/incomplete"),
        (
            CANVAS_EXPORT.replace("Lab 7", "Lab 7 Final Score"),
            "71",
            "'Lab 7 Final Score' cannot be filled in.*Rename it",
        ),
        ("a,b\n1,2", None, "does not look like"),
        ("PK\x03\x04", None, "Save it as CSV"),
    ],
    ids=["ambiguous column", "unknown column", "pass/fail column", "reserved title", "unknown format", "workbook"],
)
def test_unusable_export_raises_with_the_reason(tmp_path, export, column, message):
    with pytest.raises(UsageError, match=message):
        make_gradebook(tmp_path, export, column)


def test_non_latin_code_page_is_rejected(tmp_path):
    export = BLACKBOARD_EXPORT.replace("Nunez", "Иванова").encode("cp1251")
    with pytest.raises(UsageError, match="CSV UTF-8"):
        make_gradebook(tmp_path, export)
