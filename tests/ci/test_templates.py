import shutil
import subprocess

import pytest
from support import REPOSITORY_ROOT, SWAPPED_NOTEBOOK, linux_only, require_program, run_cli, write_files
from support.canvas import MockCanvas
from support.lms_workflow import CORRECT_SUBMISSION, INCORRECT_SUBMISSION, load_ci_template, run_ci_template
from support.moodle import MockMoodle

pytestmark = linux_only


def test_github_templates_pass_actionlint():
    process = subprocess.run(
        [require_program("actionlint"), *(REPOSITORY_ROOT / "templates").glob("github-*.yml")],
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stdout) == (0, "")


def test_scheduled_run_always_saves_the_cache_and_uploads_no_artifact():
    steps = {
        step["uses"]: step for step in load_ci_template("github-course.yml")["jobs"]["grade"]["steps"] if "uses" in step
    }
    assert steps["actions/cache/save@v5"]["if"] == "always()"
    assert "workflow_dispatch" in steps["actions/upload-artifact@v7"]["if"]


@pytest.mark.parametrize(
    ("name", "mock_class", "variables"),
    [
        ("github-course.yml", MockCanvas, {}),
        ("github-course.yml", MockMoodle, {"LMS": "moodle"}),
        pytest.param("gitlab-course.yml", MockCanvas, {}, marks=pytest.mark.slow),
    ],
    ids=["github canvas", "github moodle", "gitlab canvas"],
)
def test_course_template_applies_committed_marks_even_after_cache_loss(lab_course, name, mock_class, variables):
    with mock_class() as mock_lms:
        mock_lms.add_submission(101, CORRECT_SUBMISSION)
        mock_lms.add_submission(102, INCORRECT_SUBMISSION)
        for points, expected_output in ((4, "no grade to 20"), (1, "20 to 14"), (1, "unchanged: 1")):
            write_files(lab_course, {"marks/lab.csv": f"student_id,question,points\n101,why,{points}\n"})
            process = run_ci_template(name, lab_course, mock_lms.env | variables | {"EXERCISE": "lab"})
            assert (process.returncode, expected_output in process.stdout) == (0, True), process.stdout + process.stderr
            if points == 1:
                shutil.rmtree(lab_course / "work")


def test_practice_template_reports_the_score(tmp_path):
    run_cli("release", "manual-metrics", "--out", ".", cwd=tmp_path)
    write_files(tmp_path, {"manual-metrics.ipynb": SWAPPED_NOTEBOOK})
    assert run_ci_template("github-practice.yml", tmp_path, {}).returncode == 1
    assert "6 of 10" in (tmp_path / "summary").read_text()
