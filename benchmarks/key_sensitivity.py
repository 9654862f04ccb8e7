"""Count how often the secret key changes a score on generated hidden data: key_sensitivity.py [KEY_COUNT]."""

import io
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from grader.engine.grader import Grader
from grader.exercise import catalog, mistakes, solution_merging
from grader.exercise.generator import GENERATOR_FILE, run_generator
from grader.exercise.private_files import find_private_files
from grader.exercise.secret_variants import SecretVariantSet
from grader.secret_variants.hidden_data import generate_hidden_data

ROOT = Path(__file__).resolve().parents[1]
SOLUTION_MODEL = "logistic, weight 12"
RECALL_BOUNDS = (0.8, 0.9, 0.95)


def fit_capstone_models() -> dict:
    """Fit the solution's model and 29 that a student might try, on the starter's training set."""
    patients = pd.read_csv(ROOT / "exercises/capstone/data/patients.csv").sample(500, random_state=0)
    training_set = train_test_split(patients, test_size=0.3, stratify=patients["ill"], random_state=0)[0]
    weights = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 50)
    models = {f"logistic, weight {weight}": LogisticRegression(class_weight={0: 1, 1: weight}) for weight in weights}
    models |= {f"naive Bayes, prior {prior}": GaussianNB(priors=[1 - prior, prior]) for prior in (0.5, 0.7, 0.8, 0.9)}
    for depth in (2, 3, 4, 5):
        models[f"tree, depth {depth}"] = DecisionTreeClassifier(
            max_depth=depth, class_weight={0: 1, 1: 12}, random_state=0
        )
    for threshold in (0.05, 0.1, 0.2, 0.3):
        for name, model in ("kNN", KNeighborsClassifier(15)), ("forest", RandomForestClassifier(30, random_state=0)):
            models[f"{name}, threshold {threshold}"] = FixedThresholdClassifier(model, threshold=threshold)
    features, labels = training_set.drop(columns="ill"), training_set["ill"]
    return {name: make_pipeline(StandardScaler(), model).fit(features, labels) for name, model in models.items()}


def measure_capstone(keys: list[str]) -> None:
    """Score each model on each key's data by the hidden test's rule. Grading them as submissions would take hours."""
    models = fit_capstone_models()
    score_counts: dict[str, Counter] = {name: Counter() for name in models}
    recalls: dict[str, list[float]] = {name: [] for name in models}
    for key in keys:
        files = run_generator(ROOT / "solutions/capstone" / GENERATOR_FILE, key)
        patients = pd.read_csv(io.BytesIO(files["unseen.csv"]))
        is_ill = patients.pop("ill").to_numpy() == 1
        for name, model in models.items():
            is_flagged = model.predict(patients) == 1
            recall, precision = is_flagged[is_ill].mean(), is_ill[is_flagged].mean()
            score = sum(recall >= bound for bound in RECALL_BOUNDS) if precision >= 0.5 else 0
            score_counts[name][score] += 1
            recalls[name].append(recall)
    for name, values in recalls.items():
        label = f"{name} (the solution)" if name == SOLUTION_MODEL else name
        counts = {int(score): count for score, count in score_counts[name].items()}
        print(f"capstone, {label}: recall {np.mean(values):.4f}, SD {np.std(values):.4f}, keys by points {counts}")
    print_change_count("capstone", list(score_counts.values()))


def measure_accuracy_trap(keys: list[str]) -> None:
    """Grade the correct solutions, and the known mistakes that concern the emails, on each key's data."""
    private_files = find_private_files(catalog.find_exercise("accuracy-trap"), None)
    assert private_files, "solutions/accuracy-trap was not found"
    submissions = [solution.submission for solution in solution_merging.load_correct_solutions(private_files)]
    submissions += [
        mistake.submission for mistake in mistakes.build_mistake_submissions(private_files) if "spam_" in mistake.code
    ]
    score_counts: list[Counter] = [Counter() for _ in submissions]
    with Grader(private_files.exercise, private_files) as grader:
        grader.preload_snapshots()
        for key in keys:
            os.environ["GRADER_SECRET"] = key
            grader.use_secret_variants(SecretVariantSet(generated_data=generate_hidden_data(grader, private_files)))
            for submission, counts in zip(submissions, score_counts, strict=True):
                counts[grader.grade_submission(submission).score] += 1
    for submission, counts in zip(submissions, score_counts, strict=True):
        print(f"accuracy-trap, {Path(submission.name).name}: keys by score {dict(counts)}")
    print_change_count("accuracy-trap", score_counts)


def print_change_count(exercise_id: str, score_counts: list[Counter]) -> None:
    """Print how many scores differ from their submission's mode. `score_counts` has one Counter per submission."""
    change_count = sum(counts.total() - max(counts.values()) for counts in score_counts)
    total_count = sum(counts.total() for counts in score_counts)
    print(f"{exercise_id}: {change_count} of {total_count} scores differ from the usual one.\n")


if __name__ == "__main__":
    all_keys = [f"key {index}" for index in range(int(sys.argv[1]) if sys.argv[1:] else 200)]
    measure_capstone(all_keys)
    measure_accuracy_trap(all_keys)
