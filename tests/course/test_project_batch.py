"""`batch` and marking on a project. All names and ids are fictional."""

import pytest
from support import PDF_BYTES, make_zip, read_csv_rows, run_cli, write_files
from support.marking import MarkingServerProcess
from support.project_uploads import AUTOMATIC_POINTS, MODULES, add_prefix

FLAT_MODULES = dict(zip(("model.py", "utils.py", "utils-1.py"), MODULES.values(), strict=True))
WRONG_MODULES = MODULES | {"ml/model.py": MODULES["ml/model.py"].replace("mean(values)", "0")}
GRADESCOPE_METADATA = "".join(
    f"submission_{number}:\n  :submitters:\n  - :name: Student {number}\n    :sid: '{number}'\n" for number in (1, 2)
)
DOWNLOADS = {
    "canvas": {
        **{f"ada_4521_8821{index}_{name}": source for index, (name, source) in enumerate(FLAT_MODULES.items())},
        "bo_LATE_4522_88240_hw-1.zip": make_zip(add_prefix("hw/", MODULES)),
    },
    "moodle": add_prefix("Ada O_7301_assignsubmission_file/", MODULES)
    | add_prefix("Bo L_7302_assignsubmission_file_", FLAT_MODULES),
    # In these two, a later attempt replaces one module of an earlier one.
    "blackboard": {
        "Lab_ada_attempt_2026-10-05-14-03-22_hw.zip": make_zip(WRONG_MODULES),
        "Lab_ada_attempt_2026-10-05-15-00-00_model.py": MODULES["ml/model.py"],
        **add_prefix("Lab_bo_attempt_2026-10-05-14-03-22_", FLAT_MODULES | {"model.py": WRONG_MODULES["ml/model.py"]}),
        "Lab_bo_attempt_2026-10-05-15-00-00_model (1).py": MODULES["ml/model.py"],
    },
    "brightspace": {
        "1-5 - Ada O - Oct 5, 2026 203 PM/hw.zip": make_zip(WRONG_MODULES),
        "1-5 - Ada O - Oct 6, 2026 203 PM/fixed.zip": make_zip(MODULES),
        **add_prefix("2-5 - Bo L - Oct 5, 2026 203 PM/", FLAT_MODULES | {"model.py": WRONG_MODULES["ml/model.py"]}),
        "2-5 - Bo L - Oct 6, 2026 203 PM/hw.zip": make_zip({"ml/model.py": MODULES["ml/model.py"]}),
    },
    "gradescope": {"submission_metadata.yml": GRADESCOPE_METADATA}
    | add_prefix("submission_1/", FLAT_MODULES)
    | add_prefix("submission_2/hw/", MODULES),
}


def run_batch(project_course, directory, source, *options):
    """Grade `source`, and return each student's status and score."""
    run_cli("batch", source, "--exercise", project_course / "exercises/tools", "--out", "out", *options, cwd=directory)
    return {row["student_id"]: (row["status"], row["score"]) for row in read_csv_rows(directory / "out/grades.csv")}


@pytest.mark.parametrize("layout", DOWNLOADS)
def test_batch_grades_the_latest_modules_in_each_lms_download(project_course, tmp_path, layout):
    write_files(tmp_path, {"download.zip": make_zip(DOWNLOADS[layout])})
    grades = run_batch(project_course, tmp_path, "download.zip")
    assert list(grades.values()) == [("passed", str(AUTOMATIC_POINTS))] * 2
    assert {row["use"] for row in read_csv_rows(tmp_path / "out/files.csv") if row["student_id"]} == {"graded"}


def test_batch_regrades_a_changed_module_and_grades_a_picked_version(project_course, tmp_path):
    files = add_prefix("ada/", WRONG_MODULES) | add_prefix("bo/v1/", WRONG_MODULES) | add_prefix("bo/v2/", MODULES)
    write_files(tmp_path / "class", files | {"cy.pdf": PDF_BYTES})
    unreadable, passed = ("unreadable", ""), ("passed", "4")
    assert run_batch(project_course, tmp_path, "class") == {"ada": ("failed", "3"), "bo": unreadable, "cy": unreadable}
    write_files(tmp_path / "class/ada", MODULES)
    grades = run_batch(project_course, tmp_path, "class", "--pick", "bo=v2/ml/model.py")
    assert grades == {"ada": passed, "bo": passed, "cy": unreadable}


def test_marking_page_shows_the_edited_files_beside_the_solution(project_course, tmp_path, browser):
    write_files(tmp_path / "class", {"ada/model.py": WRONG_MODULES["ml/model.py"]})
    run_batch(project_course, tmp_path, "class")
    server = MarkingServerProcess(tmp_path).start()
    try:
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(server.url)
            page.get_by_label("Your name").fill("Kim")
            page.get_by_role("button", name="Start marking").click()
            page.get_by_role("link", name="style").first.click()
            page.wait_for_selector("#answer")
            assert page.locator("#answer .listing h3").all_inner_texts() == ["ml/model.py"]
            assert page.locator("#model .listing h3").all_inner_texts() == list(MODULES)
    finally:
        server.kill()
