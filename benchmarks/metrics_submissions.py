"""Generate distinct submissions for the manual-metrics exercise, each with its expected score."""

import json
import random

from peers import PeerTests, SampleSubmission

from grader.exercise import catalog
from grader.student.starter_files import build_starter_notebook

EXERCISE = catalog.find_exercise("manual-metrics")
STARTER_NOTEBOOK = build_starter_notebook(EXERCISE)
PROVIDED_CODE = EXERCISE.provided_cells[0].source
# Equivalent to PROVIDED_CODE but different for each student, so that grading cannot start from a snapshot.
CUSTOM_SETUP_TEMPLATE = """from sklearn import datasets, metrics, model_selection, neighbors

cancer_{index} = datasets.load_breast_cancer()
parts = model_selection.train_test_split(cancer_{index}.data, cancer_{index}.target, test_size=0.2, random_state=42)
X_train, X_test, y_train, y_test = parts
model = neighbors.KNeighborsClassifier(n_neighbors=5)
model.fit(X_train, y_train)
y_pred = model.predict(X_test)
TP, FN, FP, TN = metrics.confusion_matrix(y_test, y_pred).ravel()"""
# The precision formula, the recall formula and the expected score. Every mistake shows on the base dataset, so that
# all graders must give the same score.
FORMULAS = [
    *[("TP / (TP + FP)", "TP / (TP + FN)", 10)] * 3,
    ("TP / (TP + FN)", "TP / (TP + FP)", 6),
    ("TP / (TP + FP)", "TP // (TP + FN)", 8),
    ("TP / (TP + TN)", "TP / (TP + FN)", 8),
]
PEER_TESTS: PeerTests = {
    "accuracy": (2, "assert abs(accuracy - 109 / 114) < 1e-6"),
    "precision": (2, "assert abs(precision - 1) < 1e-6"),
    "recall": (2, "assert abs(recall - 38 / 43) < 1e-6"),
    # This includes the points for the printed output, which the peers do not check.
    "most_important": (4, "assert most_important == 'recall'"),
}


def make_submissions(count: int, custom_setup_fraction: float, *, for_peer: bool = False) -> list[SampleSubmission]:
    """Return `count` submissions, of which `custom_setup_fraction` replace the provided code with their own."""
    random_generator, submissions = random.Random(count), []
    for index in range(count):
        precision, recall, score = random_generator.choice(FORMULAS)
        has_custom_setup = int((index + 1) * custom_setup_fraction) > int(index * custom_setup_fraction)
        sources = [
            CUSTOM_SETUP_TEMPLATE.format(index=index) if has_custom_setup else PROVIDED_CODE,
            f"all_{index} = TP + FN + FP + TN\naccuracy = (TP + TN) / all_{index}\n"
            f"precision = {precision}\nrecall = {recall}",
            f'print(f"Run {index}: accuracy {{accuracy:.1%}}, precision {{precision:.1%}}, recall {{recall:.1%}}")',
            f'most_important = "recall"\nwhy = "A miss goes untreated, as case {index} shows."',
        ]
        submissions.append(SampleSubmission(f"s{index:05}", _fill_starter(sources, for_peer), score, score))
    return submissions


def _fill_starter(sources: list[str], for_peer: bool) -> dict:
    """Return the starter with `sources` in its code cells. `for_peer` drops the cells that import and call grader."""
    notebook = json.loads(STARTER_NOTEBOOK)
    import_cell, *code_cells, check_cell = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    if for_peer:
        notebook["cells"] = [cell for cell in notebook["cells"] if cell not in (import_cell, check_cell)]
    for cell, source in zip(code_cells, sources, strict=True):
        cell["source"] = source
    return notebook
