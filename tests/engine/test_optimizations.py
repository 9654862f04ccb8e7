"""No optimization changes a Result: snapshots, the fit cache, skipped runs, and background variants."""

import random
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support import linux_only, run_cli, write_files
from support.notebooks import build_notebook_grader, fill_answer_cells, get_question_scores
from support.slow_exercises import log_runs, make_question_cells, make_submission, set_recorded_time

from grader.course.storage.database import open_store
from grader.engine import evaluator
from grader.engine import grader as grader_module
from grader.engine.grader import Grader
from grader.evaluation.check_runner import CheckRunner
from grader.exercise.private_files import PrivateFiles
from grader.secret_variants import setup
from grader.student.starter_files import build_starter_notebook

pytestmark = linux_only
SETTINGS = """# SETTINGS
# variants = [{ shuffle = 1, set = { draw_count = 40 } }, { shuffle = 3, rows = 0.5 }]
# hidden_variants = [{ shuffle = 4, rows = 0.5 }]
# limits = { cell_seconds = 2 }

from grader import bands, reference"""
PROVIDED_CODE = """import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
X, y = load_wine(return_X_y=True)
draw_count = 200"""
SEARCH = "fold_scores = {k: cross_val_score(KNeighborsClassifier(k), X, y, cv=2) for k in (1, 15)}\n"
DRAWS = "draws = np.array([X[np.random.randint(len(X)), 0] for _ in range(draw_count)])\n"
# For each answer cell, the solution first. None leaves the cell blank.
ANSWERS = [
    [
        SEARCH + "best_score = max(scores.mean() for scores in fold_scores.values())",
        SEARCH + "best_score = max(fold_scores.values(), key=lambda scores: scores[0]).mean()",
        SEARCH.replace("cv=2", "cv=3") + "best_score = max(scores.mean() for scores in fold_scores.values())",
        "best_score = 1 / 0",
        None,
    ],
    [
        DRAWS + "share = (draws > 13).mean()",
        DRAWS + "share = (draws > 13).sum() / draw_count",
        DRAWS + "share = (draws > 13).sum() / 200",
        DRAWS + "share = (draws < 13).mean()",
        DRAWS + "share = (draws > 13).mean()\nassert len(X) == 178\nprint(X[150, 0])",
    ],
    [
        "margin = best_score - share",
        "margin = share - best_score",
        "margin = round(best_score - share, 1)",
        "margin = best_score - share if len(X) > 100 else 0",
        None,
    ],
    [
        "def centre(values):\n    return values - values.mean()\ncentred = centre(X[:, 0])",
        "def centre(values):\n    return values - np.median(values)\ncentred = centre(X[:, 0])",
        "def centre(values):\n    return values - X[:, 0].mean()\ncentred = centre(X[:, 0])",
    ],
]
CENTRE_TEST = """# TEST centre
# points = 4
# hidden_points = 2
# variants = true
bands("closeness", -abs(centred.mean()), {-1e-9: 1, -0.05: 0.75, -1: 0.25})
# BEGIN HIDDEN TESTS
assert list(centre(np.array([1.0, 2.0, 6.0]))) == [-2, -1, 3]
# END HIDDEN TESTS"""
answer_lists = st.tuples(*(st.sampled_from(options) for options in ANSWERS))


@pytest.fixture(scope="module")
def built_grader(tmp_path_factory):
    cells = [SETTINGS, PROVIDED_CODE]
    for options, name in zip(ANSWERS, ("best_score", "share", "margin"), strict=False):
        cells += make_question_cells(options[0], name)
    cells += [make_question_cells(ANSWERS[3][0], "")[0], CENTRE_TEST]
    cells.append(
        '# MISTAKE reversed\n# why = "It is reversed."\n# share = 0.75\ndef mistake():\n    margin = share - best_score'
    )
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells) as grader:
        grader.use_secret_variants(setup.prepare_secret_variants(grader, grader.private_files))
        yield grader


@pytest.fixture(scope="module")
def grade_unoptimized(built_grader):
    """Return a function that grades with no snapshot, no fit cache and no skipped run, one run after another."""
    results = {}

    def grade_answers(answers):
        if answers not in results:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(grader_module, "has_slow_training", lambda code: False)
                patch.setattr(evaluator, "can_lose_points", lambda scored: True)
                patch.setattr(built_grader, "exercise", set_recorded_time(built_grader.exercise, None))
                results[answers] = built_grader.grade_submission(make_submission(built_grader, *answers))
        return results[answers]

    return grade_answers


@pytest.fixture(scope="module")
def optimized_graders(built_grader):
    """Yield graders by the solution's recorded time. Their caches persist, so each example starts from a new state."""
    with ExitStack() as stack:
        graders = {}
        for seconds in (None, 16):
            exercise = set_recorded_time(built_grader.exercise, seconds)
            private = PrivateFiles(exercise, built_grader.private_files.directory)
            grader = stack.enter_context(Grader(exercise, private, is_long_lived=True, parallel_variants=True))
            graders[seconds] = grader
            grader.preload_snapshots()
            grader.use_secret_variants(built_grader.plan.variant_set)
        yield graders


@settings(max_examples=15)
@given(answers=answer_lists)
def test_optimized_result_equals_unoptimized_result_for_any_recorded_time(
    optimized_graders, grade_unoptimized, answers
):
    for grader in optimized_graders.values():
        assert grader.grade_submission(make_submission(grader, *answers)) == grade_unoptimized(answers)


@pytest.mark.slow
@pytest.mark.parametrize(("worker_count", "order_seed"), [(1, 0), (3, 1)])
def test_batch_result_equals_unoptimized_result_for_any_order_and_worker_count(
    built_grader, grade_unoptimized, tmp_path, worker_count, order_seed
):
    rng = random.Random(0)
    class_answers = [tuple(map(rng.choice, ANSWERS)) for _ in range(6)]
    random.Random(order_seed).shuffle(class_answers)
    handout = build_starter_notebook(built_grader.exercise)
    write_files(
        tmp_path,
        {f"class/s{index}.ipynb": fill_answer_cells(handout, *answers) for index, answers in enumerate(class_answers)},
    )
    run_cli(
        "batch", "class", "-e", built_grader.exercise.directory, "--out", "out", "--jobs", worker_count, cwd=tmp_path
    )
    with open_store(tmp_path / "out") as store:
        results = {
            student_id: store.load_result(row.result_key) for student_id, row in store.load_published_grades().items()
        }
    for index, answers in enumerate(class_answers):
        # The store omits listings.
        expected = replace(grade_unoptimized(answers), file=f"s{index}.ipynb", listings=())
        assert results[f"s{index}"] == expected


def test_score_of_a_question_ignores_an_unrelated_wrong_answer(grade_unoptimized):
    correct_answers = tuple(options[0] for options in ANSWERS)
    assert grade_unoptimized(correct_answers).status == "passed"
    result = grade_unoptimized((ANSWERS[0][2], ANSWERS[1][1], *correct_answers[2:]))
    assert get_question_scores(result)["share"] == 1


def test_secret_variants_are_skipped_only_if_no_points_can_be_lost(built_grader, monkeypatch):
    dataset_names = log_runs(monkeypatch)
    built_grader.grade_submission(make_submission(built_grader, None, None, None, None))
    assert "secret" not in dataset_names
    built_grader.grade_submission(make_submission(built_grader, *(options[0] for options in ANSWERS)))
    assert dataset_names.count("secret") == 1


@pytest.mark.parametrize(("first_answer", "expected_merge_count"), [(ANSWERS[0][0], 1), ("best_score = 1 / 0", 0)])
def test_background_variants_count_only_if_the_base_run_has_no_error(
    optimized_graders, monkeypatch, first_answer, expected_merge_count
):
    merge_calls, original_merge = [], CheckRunner.merge_results
    monkeypatch.setattr(CheckRunner, "merge_results", lambda *args: merge_calls.append(original_merge(*args)))
    grader = optimized_graders[16]
    grader.grade_submission(make_submission(grader, first_answer, ANSWERS[1][0], ANSWERS[2][0], ANSWERS[3][0]))
    assert len(merge_calls) == expected_merge_count
