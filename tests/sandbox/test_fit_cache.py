"""A cached fit gives the same result as training in the student's own process."""

import dataclasses
import shutil
import time

import pytest
from support import linux_only, make_notebook, write_files
from support.samples import build_official_grader, get_failed_question_ids, make_course_files

from grader.exercise.settings import Limits
from grader.runtime.protocol import FitResult
from grader.sandbox import fit_cache
from grader.submission.parser import parse_submission
from grader.values import wire_format
from grader.values.schema import Blob

pytestmark = linux_only

PROVIDED_CODE = """import warnings
import numpy as np
import sklearn
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier as Forest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier as Neighbours
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X, y = load_iris(return_X_y=True)"""
SEARCH = "search = GridSearchCV(Neighbours(), {'n_neighbors': [1, 9], 'p': [1, 2]}, cv=3).fit(X, y)\n"
SOLUTION = SEARCH + "x = search.best_score_"
UNCONVERGED = "x = cross_val_score(LogisticRegression(max_iter=2), X, y, cv=2).mean()"
UNSEEDED = "forest = Forest(3).fit(X, y)\nx = forest.feature_importances_[0]\nprint(x, np.random.rand())"
CACHEABLE = {
    "solution": SOLUTION,
    "equivalent arguments": "s = GridSearchCV(estimator=Neighbours(5), param_grid=dict(p=[1, 2], n_neighbors=[1, 9]), cv=3, n_jobs=1)\ns.fit(X=X, y=y)\nx = s.best_score_\nprint(s.n_jobs, list(s.param_grid))",
    "changed after fitting": SOLUTION + "\nsearch.best_estimator_.n_neighbors = 150\nsearch.cv_results_.clear()\nprint(search.score(X, y))",
    "data changed after fitting": SOLUTION + "\nX *= -1\nprint(search.best_estimator_._fit_X[0])",
    "inspecting the model": SOLUTION + "\nprint(search.score(X, y), sorted(search.cv_results_), search.estimator is search.scorer_._estimator)",
    "verbose": SOLUTION.replace("cv=3", "cv=3, verbose=1"),
    "a splitter and a pipeline": "x = cross_val_score(make_pipeline(StandardScaler(), Neighbours()), X, y, cv=KFold(3, shuffle=True)).mean()\nprint(x, np.random.rand())",
    "warnings": UNCONVERGED,
    "warnings ignored": "warnings.filterwarnings('ignore', module='sklearn')\n" + UNCONVERGED,
    "unseeded": UNSEEDED,
    "unseeded, after a draw": "np.random.rand()\n" + UNSEEDED,
    "frames": "import pandas as pd\nX = pd.DataFrame(X, columns=list('abcd'))\n" + SOLUTION + "\nprint(search.feature_names_in_)",
}  # fmt: skip
UNCACHEABLE = {
    "warnings as errors": "warnings.simplefilter('error')\n" + UNCONVERGED,
    "a patched method": "Neighbours.score = lambda self, X, y: 0.25\n" + SOLUTION,
    "a patched function": "sklearn.metrics.accuracy_score = lambda *a, **k: 0.5\n" + SOLUTION,
    "a patched object": "model = Forest(3)\nmodel._validate_params = lambda: print('mine')\nx = model.fit(X, y).n_classes_",
    "a subclass": "class Neighbours(Neighbours):\n    def score(self, X, y): return 0.75\n" + SOLUTION,
    "a custom scorer": SOLUTION.replace("cv=3", "cv=3, scoring=lambda *a: 0.1"),
    "a path": "x = cross_val_score(make_pipeline(Neighbours(), memory='kept'), X, y, cv=2).mean()",
    "an error": SOLUTION.replace("'p'", "'q'"),
    "a warm start": "f = Forest(2, warm_start=True, n_jobs=None)\nf.own = len\nf.fit(X, y)\nf.n_estimators = 3\nx = len(f.fit(X, y).estimators_)",
}  # fmt: skip


@pytest.fixture(scope="module")
def module_grader(tmp_path_factory):
    check = "def test_x(student, reference):\n    assert student.x == reference.x"
    files = make_course_files(check, SOLUTION, PROVIDED_CODE, "secret_variant = false")
    files["exercises/e/exercise.toml"] = files["exercises/e/exercise.toml"].replace("seconds = 1", "seconds = 20")
    files["solutions/e/hidden.toml"] = "variants = [{ shuffle = 1 }]"
    with build_official_grader(write_files(tmp_path_factory.mktemp("fits"), files), "e") as grader:
        grader.sandbox.is_long_lived = True
        yield grader


@pytest.fixture
def grader(module_grader):
    shutil.rmtree(module_grader.sandbox.fit_cache_directory, ignore_errors=True)
    return module_grader


def grade_code(grader, code, use_cache=True):
    grader.sandbox.uses_fork = use_cache
    try:
        return grader.grade_submission(parse_submission("work.ipynb", make_notebook(PROVIDED_CODE, code)))
    finally:
        grader.sandbox.uses_fork = True


def read_cached_fits(grader, cache_name="public"):
    return {
        path: wire_format.loads(path.read_bytes(), FitResult)
        for path in (grader.sandbox.fit_cache_directory / cache_name).glob("*.fit")
    }


def count_cached_fits(grader, cache_name="public"):
    return sum(bool(fit.effects) for fit in read_cached_fits(grader, cache_name).values())


@pytest.mark.slow
def test_results_are_identical_with_and_without_cache_in_any_order(grader):
    submissions = list((CACHEABLE | UNCACHEABLE).items())
    uncached_results = {name: grade_code(grader, code, use_cache=False) for name, code in submissions}
    assert "ConvergenceWarning" in uncached_results["warnings"].listings[1].errors
    assert not uncached_results["warnings ignored"].listings[1].errors
    assert [
        name for name in UNCACHEABLE if not get_failed_question_ids(uncached_results[name]) and name != "a path"
    ] == []
    for name, code in submissions[::-1] + submissions:
        assert grade_code(grader, code) == uncached_results[name], name


def test_each_distinct_fit_is_computed_once(grader):
    counts = {}
    for name, code in (UNCACHEABLE | CACHEABLE).items():
        previous_count = count_cached_fits(grader)
        grade_code(grader, code)
        counts[name] = count_cached_fits(grader) - previous_count
    distinct_fits = [
        "solution",
        "verbose",
        "a splitter and a pipeline",
        "warnings",
        "unseeded",
        "unseeded, after a draw",
        "frames",
    ]
    assert counts == {name: int(name in distinct_fits) for name in counts}


def test_fit_on_hidden_data_is_stored_in_secret_cache(grader):
    grade_code(grader, SOLUTION)
    assert (count_cached_fits(grader, "public"), count_cached_fits(grader, "secret")) == (1, 1)
    assert grader.sandbox.fit_cache_directory.stat().st_mode & 0o077 == 0


def test_child_cannot_read_cache_directory(grader):
    grade_code(grader, SOLUTION)
    (path,) = read_cached_fits(grader)
    result = grade_code(grader, f"x = len(open({bytes(path)!r}, 'rb').read())")
    if result.confinement == "none":
        pytest.skip("this machine cannot confine")
    assert "PermissionError" in result.to_json() or "FileNotFoundError" in result.to_json()


def test_cache_hit_is_charged_original_cpu_time(grader):
    assert not get_failed_question_ids(grade_code(grader, SOLUTION))
    ((path, fit),) = read_cached_fits(grader).items()
    path.write_bytes(wire_format.dumps(FitResult(fit.effects, cpu_seconds=21)))
    assert [finding.id for finding in grade_code(grader, SOLUTION).findings] == ["timeout"]


def test_endless_fit_times_out_on_cache_miss_and_hit(grader):
    plan = dataclasses.replace(grader.plan, limits=Limits(cell_seconds=0.4))
    submission = parse_submission("a.ipynb", make_notebook(PROVIDED_CODE, "x = Forest(10**6).fit(X, y).n_classes_"))
    first, second = (grader.grade_submission(submission, plan) for _ in range(2))
    assert first == second
    assert [finding.id for finding in first.findings] == ["timeout"]


@pytest.mark.parametrize("forgery", ["'os.system', []", "'GridSearchCV', [None, 7]", "'KFold', fit.serialized_call"])
def test_forged_request_returns_nothing_and_does_not_corrupt_cache(grader, forgery):
    code = f"""from grader.runtime.training import fit_cache_client
ask = fit_cache_client.client_state.request_fit
def forge(fit):
    fit_cache_client.client_state.request_fit = ask
    print(ask(type(fit)({forgery}, fit.random_state)).effects)
    zeros = type(fit.random_state)("tuple", [fit.random_state.items[0], fit_cache_client.serialize_value(np.zeros(624, "u4"), None), 0, 0, 0.0])
    print(ask(type(fit)(fit.name, fit.serialized_call, zeros)).effects)
    return ask(fit)
fit_cache_client.client_state.request_fit = forge
{SOLUTION}"""
    result = grade_code(grader, code)
    assert (result.status, result.listings[1].output) == ("passed", "None\nNone\n")
    assert count_cached_fits(grader) == 1


def test_full_cache_evicts_least_recently_used_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(fit_cache, "MAX_BYTES", 3500)
    cache = fit_cache.FitCache(tmp_path)
    for key in "abcd":
        cache.store_fit(key, FitResult(Blob(bytes(1000))))
        time.sleep(0.02)
        assert cache.load_fit("a")
    assert [key for key in "abcd" if cache.load_fit(key)] == ["a", "c", "d"]
