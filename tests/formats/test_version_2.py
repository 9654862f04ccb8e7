"""Everything that release 05a7589 stored still opens without loss. It wrote the files in v2/: never regenerate them.

`parcels` is a notebook exercise with a hidden test, a rubric and a mistake. `dice` sets `cell_seed`. `descent` is slow,
so its references and secret variants include variants with truncated training.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from support import GRADER_COMMAND, linux_only, read_csv_rows, require_program, run_cli
from support.canvas import MockCanvas
from support.moodle import MockMoodle
from support.web import serve_directory

from grader.exercise.loader import load_exercise
from grader.exercise.reference_schema import Features

pytestmark = linux_only
FROZEN = Path(__file__).with_name("v2")
EXERCISE_IDS = ["parcels", "dice", "descent"]
BATCH = ["batch", "pulls/canvas", "-e", "course/exercises/parcels", "--out", "results/parcels"]
BATCH += ["--gradebook", "export.csv"]


@pytest.fixture
def sample_directory(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "v2")


def list_submissions(exercise_id):
    """Return the paths of the correct submission and the wrong one."""
    return sorted((FROZEN / "submissions" / exercise_id).iterdir())


def parse_verdicts(json_lines):
    verdicts = []
    for result in map(json.loads, json_lines.splitlines()):
        questions = [(question["id"], question["status"], question["score"]) for question in result["questions"]]
        causes = [finding["id"] for finding in result["findings"] if not finding["note"]]
        points = [result[key] for key in ("score", "max_score", "review_points", "hidden_points")]
        verdicts.append((result["format"], result["status"], points, questions, causes))
    return verdicts


def read_marks(results_directory):
    columns = ("student_id", "question", "answer", "points", "comment", "flag")
    return sorted([row[column] for column in columns] for row in read_csv_rows(results_directory / "marks.csv"))


def assert_verdicts_unchanged(exercise_id, *options, cwd):
    process = run_cli("check", *list_submissions(exercise_id), "--json", *options, cwd=cwd, status=1)
    assert parse_verdicts(process.stdout) == parse_verdicts((FROZEN / f"check/{exercise_id}.jsonl").read_text())


def assert_results_unchanged(sample_directory):
    actual, expected = sample_directory / "results/parcels", FROZEN / "results/parcels"
    for name in ("grades.csv", "upload/export.csv"):
        assert read_csv_rows(actual / name) == read_csv_rows(expected / name)
    assert read_marks(actual) == sorted([*read_marks(expected), ["43", "extended to", "", "", "2027-03-16T20:00", ""]])
    comments = [
        (row["student_id"], line)
        for row in read_csv_rows(expected / "marks.csv")
        for line in row["comment"].splitlines()
    ]
    assert len(comments) == 9
    for student_id, line in [*comments, ("42", "2 days late")]:
        assert line in (actual / f"feedback/{student_id}.html").read_text()


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_built_exercise_gives_the_same_verdicts(sample_directory, exercise_id):
    assert_verdicts_unchanged(exercise_id, "-e", f"course/exercises/{exercise_id}", cwd=sample_directory)


@pytest.mark.parametrize("exercise_id", EXERCISE_IDS)
def test_handout_gives_the_same_verdicts(sample_directory, exercise_id):
    assert_verdicts_unchanged(exercise_id, cwd=sample_directory / "handouts" / exercise_id)


@pytest.mark.parametrize("exercise_id", ["parcels", "dice"])
def test_untouched_handout_can_be_released_again(sample_directory, exercise_id):
    run_cli("release", f"course/exercises/{exercise_id}", "--out", f"handouts/{exercise_id}", cwd=sample_directory)
    assert_verdicts_unchanged(exercise_id, cwd=sample_directory / "handouts" / exercise_id)


@pytest.mark.parametrize("exercise_id", ["parcels", "dice", pytest.param("descent", marks=pytest.mark.slow)])
def test_exercise_verifies_and_gives_the_same_verdicts_when_rebuilt(sample_directory, exercise_id):
    run_cli("verify", exercise_id, cwd=sample_directory / "course")
    run_cli("build", exercise_id, cwd=sample_directory / "course")
    assert_verdicts_unchanged(exercise_id, "-e", exercise_id, cwd=sample_directory / "course")


def test_reference_without_features_gets_them_from_the_exercise_files(sample_directory):
    directory = sample_directory / "course/exercises/descent"
    assert load_exercise(directory).reference.features == Features()
    # Features are detected from the text, so comments are enough, and they do not make the reference stale.
    for name, comment in (("checks.py", "# import torch"), ("starter.py", "# sklearn's GridSearchCV")):
        (directory / name).write_text(f"{(directory / name).read_text()}\n{comment}\n")
    assert load_exercise(directory).reference.features == Features(uses_torch=True, has_slow_training=True)


def test_manifest_lets_an_edited_notebook_replace_its_compiled_files(sample_directory):
    notebook_path = sample_directory / "course/solutions/dice/notebook.py"
    notebook_path.write_text(notebook_path.read_text().replace("points = 2", "points = 5"))
    run_cli("build", "dice", cwd=sample_directory / "course")
    process = run_cli("check", list_submissions("dice")[0], "-e", "dice", cwd=sample_directory / "course")
    assert "5 of 5 points" in process.stdout


@pytest.mark.parametrize("deleted_file", [None, "results/parcels/marks.csv", "late.toml"])
def test_results_keep_marks_extensions_penalties_and_upload(sample_directory, deleted_file):
    if deleted_file:
        (sample_directory / deleted_file).unlink()
    assert "moved" not in run_cli(*BATCH, cwd=sample_directory).stdout
    assert_results_unchanged(sample_directory)


def test_results_keep_their_marks_after_a_rebuild(sample_directory):
    run_cli("build", "parcels", cwd=sample_directory / "course")
    run_cli(*BATCH, cwd=sample_directory)
    assert_results_unchanged(sample_directory)


def test_marks_csv_restores_marks_without_the_database(sample_directory):
    (sample_directory / "results/parcels/results.db").unlink()
    run_cli(*BATCH, "--policy", "late.toml", cwd=sample_directory)
    assert read_marks(sample_directory / "results/parcels") == read_marks(FROZEN / "results/parcels")


def test_marking_page_shows_the_history_and_publishes_without_regrading(sample_directory):
    for name in ("grades.csv", "upload/export.csv", "feedback/41.html"):
        (sample_directory / "results/parcels" / name).unlink()
    command = [*GRADER_COMMAND, "mark", "results/parcels", "--no-browser"]
    with subprocess.Popen(command, cwd=sample_directory, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = httpx.URL(server.stdout.readline().strip())
            headers = {"Origin": f"http://{url.host}:{url.port}"}
            with httpx.Client(base_url=url, headers=headers, follow_redirects=True, timeout=60) as client:
                client.post("sign-in", data={"marker": "Ada", "back": url.path}).raise_for_status()
                codes = set(re.findall(r"/student/(\w+)", client.get("students").text))
                student_pages = "".join(client.get(f"student/{code}").text for code in codes)
                answer_page = client.get("question/why").text
                client.post("publish").raise_for_status()
        finally:
            server.kill()
    assert "Tomás" in student_pages
    assert "Extension: 2027-03-16T20:00" in student_pages
    for rubric_line in ("names outliers", "says what the median is", "Is concise", "Accept any wording."):
        assert rubric_line in answer_page
    assert_results_unchanged(sample_directory)


@pytest.mark.slow
def test_results_with_truncated_secret_variants_keep_their_grades(sample_directory):
    arguments = ["submissions/descent", "-e", "course/exercises/descent", "--out", "results/descent"]
    run_cli("batch", *arguments, cwd=sample_directory)
    grades_path = "results/descent/grades.csv"
    assert read_csv_rows(sample_directory / grades_path) == read_csv_rows(FROZEN / grades_path)


@pytest.mark.slow
@pytest.mark.parametrize("exercise_id", ["parcels", "descent"], ids=["full variants", "truncated and full variants"])
def test_gradescope_package_gives_the_same_scores(sample_directory, exercise_id):
    def read_scores(path):
        return [
            (test["name"], test.get("score"), test.get("max_score")) for test in json.loads(path.read_text())["tests"]
        ]

    exercise_path = f"gradescope/exercises/{exercise_id}"
    for path in list_submissions(exercise_id):
        run_cli("ci", "gradescope", path, "-e", exercise_path, "--out", "out", cwd=sample_directory)
        expected = read_scores(FROZEN / f"gradescope/results/{exercise_id}-{path.stem}.json")
        assert read_scores(sample_directory / "out/results.json") == expected


@pytest.mark.parametrize(
    ("name", "mock_class"), [("canvas", MockCanvas), ("moodle", MockMoodle)], ids=["canvas", "moodle"]
)
def test_pull_adds_to_an_earlier_pull(sample_directory, name, mock_class):
    directory, frozen_directory = sample_directory / "pulls" / name, FROZEN / "pulls" / name
    with mock_class() as lms:
        lms.add_submission(99, b"{}")
        run_cli(name, "pull", "--out", directory, cwd=sample_directory, env=lms.env)
    students, frozen_students = (
        json.loads((path / ".students.json").read_text())["students"] for path in (directory, frozen_directory)
    )
    assert students == frozen_students | {"99": students["99"]}
    assert {path.name for path in frozen_directory.iterdir()} < {path.name for path in directory.iterdir()}


def test_lesson_page_restores_saved_code(sample_directory, browser):
    from playwright.sync_api import expect

    require_program("npm")
    run_cli("release", "course/exercises/dice", "--for", "web", "--self-host", "--out", "site", cwd=sample_directory)
    storage = json.loads((FROZEN / "lesson/local-storage.json").read_text())
    with serve_directory(sample_directory) as origin:
        items = [{"name": name, "value": value} for name, value in storage.items()]
        with browser.new_context(storage_state={"origins": [{"origin": origin, "localStorage": items}]}) as context:
            page = context.new_page()
            page.goto(f"{origin}/site/")
            expect(page.locator(".CodeMirror")).to_have_count(1)
            expect(page.locator(".CodeMirror")).to_contain_text("rolls = np.random.randint(1, 7, size=5)  # Würfel")
