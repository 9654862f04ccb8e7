"""Assigning each file in a download to a student. All names and ids are fictional."""

import pytest
from support.gradebook_exports import make_gradebook

from grader.lms.download_parser import parse_download
from grader.lms.roster_matching import match_roster
from grader.submission.archives import FileEntry


def parse_paths(*paths):
    return parse_download([FileEntry(path, 0, bytes) for path in paths], roster_ids=(), is_archive=True)


@pytest.mark.parametrize(
    ("paths", "layout", "expected_ids"),
    [
        (["ada.py", "bo.ipynb.txt", "bo.pdf", "cy/lab.py"], "folder", ["ada", "bo", "cy"]),
        (["lab7/ada.py", "lab7/bo.py"], "folder", ["ada", "bo"]),
        (["ada_2026_10_lab.py", "bo_2026_10_lab.py"], "folder", ["ada_2026_10_lab", "bo_2026_10_lab"]),
        (["lab_7_48213_ada.py", "lab_7_48214_bo.py"], "folder", ["lab_7_48213_ada", "lab_7_48214_bo"]),
        (["ada_20261005_1403_lab.py", "README.md"], "folder", ["ada_20261005_1403_lab"]),
        (["lab7/ada/lab.ipynb", "lab7/ada/tools.py"], "folder", ["ada"]),
        (["ada_104521_882100_a.py", "bo_98214_882130_2026_a.py"], "canvas", ["104521", "98214"]),
        (["team_101_4521_88213_a.py", "bo_4522_88214_a.py"], "canvas", ["4521", "4522"]),
        (["bo_4522_88214_lab-checkpoint.ipynb"], "canvas", ["4522"]),
        (["LATE_anon_k3Z_9_a.py", "anon_77x_8_a.py"], "canvas", ["77x", "k3Z"]),
        (["team_7_4521_88_a.py", "bo_4522_89_a.py", "cy_4523_text.html"], "canvas", ["4521", "4522", "4523"]),
        (["bo_4522_8921_2026_a.py"], "canvas", ["4522"]),
        (["Participant_7_assignsubmission_file_/a.py"], "moodle", ["7"]),
        (
            ["Lab 7_a_b_attempt_2026-01-01-00-00-00_a.py", "Lab 7_c_attempt_2026-01-01-00-00-00_a.py"],
            "blackboard",
            ["a_b", "c"],
        ),
    ],
)
def test_parse_download_detects_the_layout_and_student_ids(paths, layout, expected_ids):
    download = parse_paths(*paths)
    assert download.lms.name == layout
    assert [(upload.id, upload.ambiguity) for upload in download.uploads] == [(id, "") for id in expected_ids]


def test_attempts_with_unparsable_dates_are_ambiguous():
    (upload,) = parse_paths("1-5 - A B - 5 oct. 2026 14h03/a.py", "1-5 - A B - 6 oct. 2026 9h00/a.py").uploads
    assert "cannot be put in order" in upload.ambiguity


def test_moodle_group_id_does_not_match_a_student_with_the_same_id(tmp_path):
    export = "Identifier,Full name,Group,Grade,Maximum Grade\nParticipant 1,A B,Otters,,10\nParticipant 2,C D,Otters,,10\nParticipant 58,E F,Seals,,10\n"
    gradebook = make_gradebook(tmp_path, export)
    matches = match_roster(parse_paths("Otters_58_assignsubmission_file/a.py"), gradebook)
    assert [(match.id, bool(match.upload)) for match in matches] == [("1", True), ("2", True), ("58", False)]


@pytest.mark.parametrize(
    ("directory_name", "expected_ids"),
    [
        ("RD_58", ["59"]),
        ("Ramp;D_58", ["59"]),
        ("José García_58", []),
        ("Ada Smith_58", []),
        ("Foxhounds_58", []),
        ("Participant_58", ["58"]),
        ("Zo├½ Ng zng_59", []),
        ("Zo├½ Ng_59", ["59"]),
    ],
)
def test_moodle_id_matches_only_if_the_name_also_matches(tmp_path, directory_name, expected_ids):
    export = "Identifier,Full name,Group,Grade,Maximum Grade\nParticipant 58,Ada Okafor,Foxes,,10\nParticipant 59,Zoë Ng,R&D,,10\n"
    gradebook = make_gradebook(tmp_path, export)
    matches = match_roster(parse_paths(f"{directory_name}_assignsubmission_file/a.py"), gradebook)
    assert [match.row.id for match in matches if match.upload and match.row] == expected_ids
