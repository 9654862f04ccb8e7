"""The hidden data that the bundled exercises generate from the instructor's key."""

import io

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import REPOSITORY_ROOT, make_solution_notebook
from support.notebooks import get_question_scores

from grader.exercise import catalog
from grader.exercise.generator import GENERATOR_FILE, run_generator
from grader.exercise.private_files import find_private_files
from grader.exercise.secret_key import get_exercise_key
from grader.exercise.staleness import compute_digest

DIGESTS = {"capstone": "3cff0ea90b011e76", "accuracy-trap": "2394b27c87bb03b4"}
KEYS = [f"key {index}" for index in range(20)]


def generate_files(exercise_id, key):
    return run_generator(REPOSITORY_ROOT / "solutions" / exercise_id / GENERATOR_FILE, key)


def generate_frame(exercise_id, key):
    (content,) = generate_files(exercise_id, key).values()
    return pd.read_csv(io.BytesIO(content))


@pytest.fixture
def generate_instructor_frame(monkeypatch):
    def generate_instructor_frame(exercise_id, instructor_key):
        with monkeypatch.context() as patch:
            patch.setenv("GRADER_SECRET", instructor_key)
            key = get_exercise_key(find_private_files(catalog.find_exercise(exercise_id), None))
        return generate_frame(exercise_id, key)

    return generate_instructor_frame


@pytest.mark.parametrize("exercise_id", DIGESTS)
def test_same_key_gives_the_same_files_on_every_machine(exercise_id):
    """A changed digest means that every instructor's hidden data, and so some grades, would change."""
    assert compute_digest(generate_files(exercise_id, "key")) == DIGESTS[exercise_id]


@pytest.mark.parametrize(("instructor_key", "expected_score"), [("tests", 4), ("another", 1)])
def test_capstone_lookup_table_earns_hidden_points_only_with_its_own_key(
    grade_file, generate_instructor_frame, instructor_key, expected_score
):
    patients = generate_instructor_frame("capstone", instructor_key)
    table = f"""
ILL = {set(map(tuple, patients[patients.pop("ill") == 1].to_numpy().tolist()))}
class Table:
    def predict(self, rows):
        return [int(index == 0 or tuple(row) in ILL) for index, row in enumerate(rows.to_numpy().tolist())]
model = Table()
"""
    provided_code = catalog.find_exercise("capstone").provided_cells[0].source
    result = grade_file((provided_code + table).encode(), "submission.py", "capstone", official=True)
    assert get_question_scores(result)["screening"] == expected_score


@pytest.mark.parametrize(("instructor_key", "expected_score"), [("tests", 1), ("another", 0.5)])
def test_accuracy_trap_lookup_table_passes_the_hidden_variant_only_with_its_own_key(
    grade_file, generate_instructor_frame, instructor_key, expected_score
):
    emails = generate_instructor_frame("accuracy-trap", instructor_key)
    answers = float((emails.spam == emails.flagged).mean()), float(emails.flagged[emails.spam == 1].mean())
    public_answers = {(1000, 10): (0.99, 0), (1000, 150): (0.885, 0.4), (847, 170): (607 / 847, 140 / 170)}
    table = f"spam_accuracy, spam_recall = {public_answers}.get((len(spam_true), spam_true.sum()), {answers})"
    scores = get_question_scores(
        grade_file(make_solution_notebook("accuracy-trap", table), exercise="accuracy-trap", official=True)
    )
    assert (scores["spam_accuracy"], scores["spam_recall"]) == (expected_score, expected_score)


def test_capstone_band_does_not_depend_on_the_key():
    patients = pd.read_csv(REPOSITORY_ROOT / "exercises/capstone/data/patients.csv").sample(500, random_state=0)
    train = train_test_split(patients, test_size=0.3, stratify=patients["ill"], random_state=0)[0]
    frames = [generate_frame("capstone", key) for key in KEYS]
    # By class weight. 12 is the solution's, and the others give a recall about 0.01 from a bound.
    for weight, (lower_bound, upper_bound) in {3: (0.8, 0.9), 4: (0.9, 0.95), 7: (0.9, 0.95), 12: (0.95, 1)}.items():
        model = make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: weight}))
        model.fit(train.drop(columns="ill"), train["ill"])
        for frame in frames:
            is_flagged, is_ill = model.predict(frame.drop(columns="ill")) == 1, frame["ill"].to_numpy() == 1
            assert lower_bound <= is_flagged[is_ill].mean() < upper_bound
            assert is_ill[is_flagged].mean() >= 0.5
