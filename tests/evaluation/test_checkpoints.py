"""Each question is checked at the cell that answers it, however the submission has been rearranged."""

import json

import pytest
from support import PROVIDED_CODE, make_answer_code, make_notebook, make_script, write_files
from support.samples import build_official_grader, build_sample_grader, get_failed_question_ids, make_course_files
from support.slow_exercises import log_runs

from grader.errors import ExerciseError
from grader.submission.parser import parse_submission
from grader.values.deserialization import deserialize_value

ANSWERS = {  # by the id of the starter's cell
    "c1": "a = sum(x)",
    "c3": "total = 0\nfor each in x:\n    total += each\nb = total",
    "c5": "answer = min(x)",
    "c6": "answer = max(x)",
    "c7": "frame = pd.DataFrame()\nframe['x'] = x",
    "c9": "double = 2 * x",
    "c12": "larger = 'second'\nis_even = True\nspread = np.ptp(x)",
}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with build_sample_grader(tmp_path_factory.mktemp("course"), "checkpoints") as grader:
        yield grader


def make_notebook_with_ids(cells):
    notebook_cells = [{"cell_type": "code", "id": cell_id, "source": source} for cell_id, source in cells]
    return json.dumps({"cells": notebook_cells}).encode()


FORMATS = {
    "ids": make_notebook_with_ids,
    "no ids": lambda cells: make_notebook(*(source for _, source in cells)),
    "markers": lambda cells: make_script(*(f"# %%\n{source}" for _, source in cells)),
    "no markers": lambda cells: make_script(*(source for _, source in cells)),
    "one cell": lambda cells: make_notebook("\n".join(source for _, source in cells)),
}


@pytest.fixture(params=FORMATS)
def grade_edited(request, grader):
    """Return a function that grades the starter with `ANSWERS` filled in, once for each of `FORMATS`.

    Each keyword is a cell id, with the sources that replace that cell. "SAME" stands for its unedited source. `order`
    lists the ids of the cells to keep, in their new order.
    """

    def grade_edited(order=None, **changes):
        cells = []
        for cell in grader.exercise.starter_code_cells:
            original_source = ANSWERS.get(cell.id, cell.source)
            for index, source in enumerate(changes.get(cell.id, ["SAME"])):
                cell_id = f"new-{cell.id}-{index}" if index else cell.id
                cells.append((cell_id, source.replace("SAME", original_source)))
        if order:
            cells = [cell for cell_id in order.split() for cell in cells if cell[0] == cell_id]
        return grader.grade_submission(parse_submission("a", FORMATS[request.param](cells)))

    return grade_edited


def test_correct_submission_passes_without_findings(grade_edited):
    result = grade_edited()
    assert (get_failed_question_ids(result), result.findings) == ([], ())


@pytest.mark.parametrize(
    "changes",
    [
        {"c12": ["SAME", "a, b = 'x', None"]},
        {"c12": ["SAME", "frame.drop(index=0, inplace=True)"]},
        {"c1": ["a = ...", "SAME"], "c7": ["frame = ...", "SAME"], "c9": ["double = ...", "SAME"]},
        {"c7": ["frame = pd.DataFrame()", "frame['x'] = x"]},
        {"c1": ["SAME", "SAME"], "c3": ["SAME", "SAME"], "c9": ["SAME", "SAME"]},
        {"c1": ["SAME\na = ..."]},
        {"c3": ["b = 0"], "c12": ["SAME", "b = x.sum()"]},
        {"c11": []},
        {"c9": ["double = x * 2"]},
        {"order": "c0 c1 c2 c12 c9 c11 c7 c8 c5 c6 c3"},
        {"order": "c0 c1 c1 c2 c3 c5 c6 c7 c8 c9 c11 c12 c1"},
    ],
    ids=[
        "reused",
        "mutated in place",
        "below the stubs",
        "split",
        "copied",
        "above a stub",
        "corrected later",
        "provided cell deleted",
        "same as provided code",
        "reordered",
        "copied to the end",
    ],
)
def test_rearranged_correct_submission_passes(grade_edited, changes):
    assert get_failed_question_ids(grade_edited(**changes)) == []


@pytest.mark.parametrize(
    ("changes", "expected_failed_ids"),
    [
        ({"c9": ["double = ..."]}, ["double"]),
        ({"c9": ["double = x"]}, ["double"]),
        ({"c9": []}, ["double"]),
        ({"c5": ["answer = ..."]}, ["smallest"]),
        ({"c5": []}, ["smallest"]),
        ({"c6": []}, ["largest"]),
        ({"c5": ["answer = max(x)"], "c6": ["answer = min(x)"]}, ["smallest", "largest"]),
        ({"c1": [], "c3": ["a = b = sum(x)"]}, ["a"]),
        ({"c3": ["for b in (0, sum(x), 1):\n    print(b)"]}, ["b"]),
        ({"c12": ["SAME\nprint(larger, is_even)", "larger, is_even = 'first', False"]}, ["larger", "is_even"]),
    ],
    ids=[
        "assigned only by provided code",
        "corrected by provided code",
        "deleted",
        "first of two blank",
        "first deleted",
        "second deleted",
        "swapped",
        "on later data",
        "a loop of guesses",
        "both options",
    ],
)
def test_wrong_answer_fails_only_its_own_questions(grade_edited, changes, expected_failed_ids):
    assert get_failed_question_ids(grade_edited(**changes)) == expected_failed_ids


def test_question_uses_same_checkpoint_on_every_variant(grader, grade_edited):
    base_values = grader.exercise.reference.recordings[0].values
    base_b = int(deserialize_value(base_values["b"]))
    result = grade_edited(c3=[f"b = {base_b}"], c12=["SAME", f"b = x.sum() * (x.sum() != {base_b})"])
    assert result.questions[1].score == 0.5


def test_later_reassignment_of_answers_gives_one_note(grade_file):
    curve_code = "from sklearn.metrics import precision_recall_curve\nprecision, recall, _ = precision_recall_curve(y_test, y_pred)"
    for content in (
        make_notebook(PROVIDED_CODE, make_answer_code(), curve_code),
        make_script(PROVIDED_CODE, make_answer_code(), curve_code),
    ):
        result = grade_file(content, official=True)
        assert result.score == 10
        assert [(finding.id, finding.is_note, finding.questions) for finding in result.findings] == [
            ("overwritten", True, ("precision", "recall"))
        ]


def test_overwritten_wrong_answer_is_diagnosed_at_its_own_cell(grade_file):
    result = grade_file(make_notebook(PROVIDED_CODE, make_answer_code(recall="TP / (TP + FP)"), "recall = [1, 2]"))
    assert [(finding.id, finding.cell) for finding in result.findings] == [("swapped", 2), ("overwritten", 3)]


def test_submission_without_reassignments_runs_once_per_dataset(grade_file, get_grader, monkeypatch):
    dataset_names = log_runs(monkeypatch)
    for answer_code in (make_answer_code(), make_answer_code(recall="0")):
        grade_file(make_notebook(PROVIDED_CODE, answer_code))
    assert dataset_names == 2 * [dataset.name for dataset in get_grader().exercise.datasets]


def test_build_requires_cell_option_if_answer_cell_is_ambiguous(tmp_path):
    checks = "".join(f"def test_{name}(student, reference):\n    assert student.x == reference.x\n" for name in "abc")
    files = make_course_files(checks, "x = 1\nx = 2")
    files["exercises/e/starter.py"] += "\n# %%\nx = ..."
    with pytest.raises(ExerciseError, match=r"code cells 2, 3. Say which .* @question\(cell=N\)"):
        build_official_grader(write_files(tmp_path, files), "e")
    files["exercises/e/checks.py"] = files["exercises/e/checks.py"].replace("question()", "question(cell=2)", 2)
    with build_official_grader(write_files(tmp_path, files), "e") as grader:
        result = grader.grade_submission(parse_submission("a", make_notebook("x = 1", "x = 3")))
    assert get_failed_question_ids(result) == ["c"]
