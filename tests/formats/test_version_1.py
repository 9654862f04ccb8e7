"""Everything that release 6ce4f77 stored still opens without loss. It wrote the files in v1/: never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from support import linux_only, read_csv_rows, run_cli

from grader.exercise.loader import load_exercise
from grader.exercise.reference_file import write_reference

pytestmark = linux_only
FROZEN = Path(__file__).with_name("v1")
BATCH = ["batch", "class", "-e", "course/exercises/parcels", "--out", "results", "--gradebook", "export.csv"]
SUBMISSION_PATHS = ["class/007.py", "class/008.py", "class/009.py"]


@pytest.fixture
def sample_directory(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / "v1")


def parse_verdicts(json_lines):
    verdicts = []
    for result in map(json.loads, json_lines.splitlines()):
        questions = [(question["id"], question["status"], question["score"]) for question in result["questions"]]
        causes = [finding["id"] for finding in result["findings"] if not finding["note"]]
        verdicts.append((result["score"], result["review_points"], result["hidden_points"], questions, causes))
    return verdicts


def read_marks(directory):
    columns = ("student_id", "question", "points", "comment", "marker", "flag")
    return sorted([row[name] for name in columns] for row in read_csv_rows(directory / "results/marks.csv"))


def assert_results_unchanged(directory):
    for path in ("results/grades.csv", "results/upload/export.csv"):
        assert read_csv_rows(directory / path) == read_csv_rows(FROZEN / path)
    assert read_marks(directory) == read_marks(FROZEN)
    comments = [row for row in read_csv_rows(FROZEN / "results/marks.csv") if row["comment"]]
    assert len(comments) == 4
    for row in comments:
        assert row["comment"] in (directory / f"results/feedback/{row['student_id']}.html").read_text()


@pytest.mark.parametrize("exercise", ["course/exercises/parcels", "handout/exercises/parcels"])
def test_built_exercise_gives_the_same_verdicts(sample_directory, exercise):
    process = run_cli("check", *SUBMISSION_PATHS, "--json", "-e", exercise, cwd=sample_directory, status=1)
    assert parse_verdicts(process.stdout) == parse_verdicts((FROZEN / "check.jsonl").read_text())


@pytest.mark.slow
def test_exercise_verifies_and_gives_the_same_results_when_rebuilt(sample_directory):
    run_cli("verify", cwd=sample_directory / "course")
    run_cli("build", cwd=sample_directory / "course")
    run_cli(*BATCH, cwd=sample_directory)
    assert_results_unchanged(sample_directory)


def test_reference_gets_inferred_checkpoints_and_keeps_them_when_written_again(sample_directory):
    directory = sample_directory / "course/exercises/parcels"
    reference = load_exercise(directory).reference
    cell_indices = {question_id: checkpoint.cell_index for question_id, checkpoint in reference.checkpoints.items()}
    assert cell_indices == {"mean_kg": 1, "by_zone": 1, "clip": 2, "scale": 2, "steadier": 3, "why": 3}
    assert all(checkpoint.is_recorded_at_end for checkpoint in reference.checkpoints.values())
    assert reference.has_seeded_calls is False

    write_reference(directory / "reference.json", reference)
    assert json.loads((directory / "reference.json").read_text())["format"] == 2
    reloaded_reference = load_exercise(directory).reference
    assert reloaded_reference.checkpoints == reference.checkpoints
    assert reloaded_reference.has_seeded_calls is False


def test_check_without_arguments_grades_the_submission_in_a_handout(sample_directory):
    shutil.copy(sample_directory / SUBMISSION_PATHS[0], sample_directory / "handout/parcels.py")
    assert "8 of 10 points" in run_cli("check", cwd=sample_directory / "handout").stdout


def test_untouched_handout_can_be_released_again(sample_directory):
    run_cli("release", "course/exercises/parcels", "--out", "handout", cwd=sample_directory)
    process = run_cli(
        "check", *SUBMISSION_PATHS, "--json", "-e", "handout/exercises/parcels", cwd=sample_directory, status=1
    )
    assert parse_verdicts(process.stdout) == parse_verdicts((FROZEN / "check.jsonl").read_text())


@pytest.mark.parametrize("deleted_file", [None, "marks.csv", "results.db"])
def test_results_directory_keeps_its_scores_and_comments(sample_directory, deleted_file):
    if deleted_file:
        (sample_directory / "results" / deleted_file).unlink()
    assert "moved" not in run_cli(*BATCH, cwd=sample_directory).stdout
    assert_results_unchanged(sample_directory)


def test_committed_marks_csv_restores_marks_without_the_database(sample_directory):
    shutil.rmtree(sample_directory / "results")
    for _ in range(2):  # the CI templates copy the committed marks CSV in before each run
        shutil.copytree(sample_directory / "committed", sample_directory / "results", dirs_exist_ok=True)
        run_cli(*BATCH, cwd=sample_directory)
        assert_results_unchanged(sample_directory)
