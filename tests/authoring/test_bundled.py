"""The bundled exercises verify, and their recorded values agree with scikit-learn's."""

import numpy as np
import pytest
from sklearn import metrics

from grader.authoring.verify import list_stale_file_problems, verify_exercise
from grader.exercise import catalog
from grader.exercise.private_files import find_private_files
from grader.values.deserialization import deserialize_value

# Substrings of the mutated lines that may survive. Each is correct for every input, or is reviewed manually.
ALLOWED_SURVIVORS = {
    "manual-metrics": [],
    "accuracy-trap": ["if tp + tp else"],
    "thresholds": ["if tp + tp else", "y_true & ", "screening_threshold ="],
}


@pytest.mark.parametrize("name", ALLOWED_SURVIVORS)
def test_bundled_exercise_has_no_stale_files(name):
    assert list_stale_file_problems(find_private_files(catalog.find_exercise(name), None)) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ALLOWED_SURVIVORS)
def test_bundled_exercise_verifies_with_only_allowed_survivors(name):
    verification = verify_exercise(find_private_files(catalog.find_exercise(name), None))
    assert verification.is_successful, verification.problems_by_claim
    assert verification.mutant_count > 100
    assert [
        mutant.mutated_line
        for mutant in verification.survivors
        if not any(part in mutant.mutated_line for part in ALLOWED_SURVIVORS[name])
    ] == []


def load_recordings(name):
    exercise = catalog.find_exercise(name)
    return exercise.reference.recordings + find_private_files(exercise, None).reference.recordings


def list_recorded_calls(name, function):
    calls = [
        (
            [deserialize_value(argument) for argument in recorded.arguments],
            np.array(deserialize_value(recorded.value)).tolist(),
        )
        for recording in load_recordings(name)
        for trace in recording.traces.values()
        for key, recorded in trace.results.items()
        if key.startswith(f"{function}:") and recorded.arguments
    ]
    assert len(calls) > 8
    return calls


def compute_confusion_counts(actual, flagged):
    return metrics.confusion_matrix(actual, flagged, labels=[True, False]).ravel().tolist()


def test_manual_metrics_recordings_match_sklearn():
    runs = [
        {key: deserialize_value(value) for key, value in run.values.items()}
        for run in catalog.find_exercise("manual-metrics").reference.recordings
    ]
    assert [runs[0][name] for name in ("TP", "FN", "FP", "TN")] == [38, 5, 0, 71]
    assert [runs[0][name] for name in ("accuracy", "precision", "recall")] == pytest.approx(
        [0.95614, 1, 0.88372], abs=1e-5
    )
    for run in runs:
        labels = run["y_test"], run["y_pred"]
        assert run["accuracy"] == pytest.approx(metrics.accuracy_score(*labels))
        assert run["precision"] == pytest.approx(metrics.precision_score(*labels, pos_label=0))
        assert run["recall"] == pytest.approx(metrics.recall_score(*labels, pos_label=0))


def test_accuracy_trap_recordings_match_sklearn():
    values = {name: deserialize_value(value) for name, value in load_recordings("accuracy-trap")[0].values.items()}
    assert [values[name] for name in ("spam_accuracy", "spam_recall", "tumour_f1")] == pytest.approx(
        [0.99, 0, 0.93827], abs=1e-5
    )
    for (truth, predicted, positive), counts in list_recorded_calls("accuracy-trap", "counts"):
        assert counts == compute_confusion_counts(truth == positive, predicted == positive)
    for name in ("precision", "recall", "f1"):
        for counts, value in list_recorded_calls("accuracy-trap", name):
            # Add one true negative, so that the arrays are never empty.
            labels = (np.repeat(classes, [*counts, 1]) for classes in ([1, 1, 0, 0, 0], [1, 0, 1, 0, 0]))
            assert value == pytest.approx(getattr(metrics, f"{name}_score")(*labels, zero_division=0))


def test_thresholds_recordings_match_sklearn():
    values = {name: deserialize_value(value) for name, value in load_recordings("thresholds")[0].values.items()}
    assert (values["baseline"], values["false_alarms"]) == (357 / 569, 45)
    base_counts = {
        threshold: counts[:3]
        for (truth, _, threshold), counts in list_recorded_calls("thresholds", "counts_at")
        if len(truth) == 171
    }
    assert base_counts == {0.5: [53, 11, 2], 0.1: [61, 3, 13]}
    for (truth, scores, threshold), counts in list_recorded_calls("thresholds", "counts_at"):
        assert counts == compute_confusion_counts(truth == 1, scores >= threshold)
    for name in ("precision", "recall"):
        for (truth, scores, threshold), value in list_recorded_calls("thresholds", f"{name}_at"):
            assert value == pytest.approx(
                getattr(metrics, f"{name}_score")(truth, scores >= threshold, zero_division=0)
            )
