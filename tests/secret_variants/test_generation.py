"""Secret variants reject a lookup table of known values, and do not change the grade of an honest submission."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest
from support import (
    PROVIDED_CODE,
    REPOSITORY_ROOT,
    linux_only,
    make_answer_code,
    make_script,
    read_csv_rows,
    replace_in_file,
    run_cli,
    write_files,
)

from grader.engine.grader import Grader
from grader.evaluation.runs import decode_answer
from grader.exercise import catalog
from grader.exercise.private_files import resolve_private_files
from grader.exercise.secret_variants import decode_variant_set
from grader.secret_variants import setup
from grader.submission.parser import parse_submission

pytestmark = linux_only
IRIS_CODE = "from sklearn.datasets import load_iris\nlengths = load_iris().data[:40, 0]\n"
HONEST_CODE = (
    IRIS_CODE + "mean, spread, share_long = lengths.mean(), max(lengths) - min(lengths), sum(lengths > 5) / 40\n"
)


@pytest.fixture(scope="module")
def built_course(tmp_path_factory):
    """Return a new course with an honest submission, and one that looks its answers up among the public values."""
    directory = tmp_path_factory.mktemp("course")
    run_cli("new", "iris", "--files", cwd=directory)
    answers_by_mean = {}
    for recording in catalog.find_exercise(str(directory / "exercises/iris")).reference.recordings:
        answers = [decode_answer(recording.values[name]) for name in ("mean", "spread", "share_long")]
        answers_by_mean[round(answers[0], 6)] = answers
    lookup_code = (
        f"{IRIS_CODE}mean, spread, share_long = {answers_by_mean}.get(round(sum(lengths) / 40, 6), [5, 1.5, 0.5])"
    )
    return write_files(directory, {"class/honest.py": HONEST_CODE, "class/table.py": lookup_code})


@pytest.fixture
def course(built_course, tmp_path):
    return shutil.copytree(built_course, tmp_path / "course")


def run_batch(course, *options, status=0):
    process = run_cli("batch", "class", "-e", "iris", "--out", "out", *options, cwd=course, status=status)
    return process.stdout + process.stderr


def read_scores(course):
    return [row["score"] for row in read_csv_rows(course / "out/grades.csv")]


def read_stored_seeds(course):
    with closing(sqlite3.connect(course / "out/results.db")) as database:
        (stored,) = database.execute("SELECT value FROM about WHERE name = 'secret'").fetchone()
    return [variant.shuffle_seed for variant in decode_variant_set(stored.encode()).variants]


@pytest.mark.slow
def test_batch_uses_the_same_seeds_with_and_without_its_database(course):
    run_cli("check", "class/table.py", "-e", "iris", cwd=course)
    run_batch(course)
    seeds = read_stored_seeds(course)
    assert read_scores(course) == ["3", "1.5"]
    assert not [path for path in (course / "out").rglob("*.html") if str(seeds[0]) in path.read_text()]
    assert "\n0 graded now" in run_batch(course)
    assert read_stored_seeds(course) == seeds
    (course / "out/results.db").unlink()
    run_batch(course)
    assert (read_scores(course), read_stored_seeds(course)) == (["3", "1.5"], seeds)


def test_batch_without_private_files_requires_public_only(course):
    shutil.rmtree(course / "solutions")
    assert "--public-only" in run_batch(course, status=2)
    run_batch(course, "--public-only")
    assert read_scores(course) == ["3", "3"]


def test_released_autograder_has_secret_variants_and_no_solution(course):
    run_cli("release", "iris", "--for", "gradescope", cwd=course)
    with zipfile.ZipFile(course / "dist-private/iris-autograder.zip") as archive:
        archive.extractall(course / "source")
    assert not list((course / "source/solutions").rglob("*.py"))
    for name, score in (("honest", 3), ("table", 1.5)):
        run_cli("ci", "gradescope", f"../class/{name}.py", "-e", "iris", "--out", "out", cwd=course / "source")
        assert json.loads((course / "source/out/results.json").read_text())["score"] == score


def test_question_that_a_correct_solution_fails_is_excluded_from_secret_variants(course):
    replace_in_file(course / "exercises/iris/exercise.toml", "variants =", "# variants =")
    hardcoded_code = HONEST_CODE.replace("lengths.mean()", "5.0375")
    write_files(course, {"solutions/iris/right/typed.py": hardcoded_code, "class/honest.py": hardcoded_code})
    run_cli("build", cwd=course)
    run_batch(course)
    assert read_scores(course) == ["3", "2"]


@pytest.mark.slow
def test_verify_fails_without_secret_variants_unless_disabled_or_a_hidden_variant_exists(course):
    settings_path = course / "exercises/iris/exercise.toml"
    replace_in_file(
        course / "exercises/iris/starter.py", "load_iris().data[:40, 0]", "__import__('numpy').loadtxt('d.txt')"
    )
    replace_in_file(settings_path, "{ shuffle = 1 }, { shuffle = 2 }", "{ data = 'other' }")
    write_files(course, {"exercises/iris/data/d.txt": "4 6 7", "exercises/iris/other/d.txt": "1 3 8 9"})
    run_cli("build", cwd=course)
    assert "add a hidden variant" in run_cli("verify", cwd=course, status=1).stdout
    replace_in_file(settings_path, "format = 1", "format = 1\nsecret_variant = false")
    run_cli("verify", cwd=course)
    replace_in_file(settings_path, "secret_variant = false", "")
    write_files(
        course, {"solutions/iris/hidden.toml": "variants = [{ data = 'unseen' }]", "solutions/iris/unseen/d.txt": "2 6"}
    )
    run_cli("build", cwd=course)
    run_cli("verify", cwd=course)


@pytest.mark.slow
def test_every_key_rejects_committed_values_and_changes_no_honest_grade(grade_file, monkeypatch):
    exercise = catalog.find_exercise("manual-metrics")
    private_files = resolve_private_files(exercise, REPOSITORY_ROOT / "solutions", public_only=False)
    recordings = [*exercise.reference.recordings, private_files.recordings[1]]
    known_recalls = [decode_answer(recording.values["recall"]) for recording in recordings]
    nearest_recall = f"min({known_recalls}, key=lambda value: abs(value - TP / (TP + FN)))"
    lookup_script = make_script(PROVIDED_CODE, make_answer_code(recall=nearest_recall))
    assert grade_file(lookup_script, official=True).score == 10
    honest_scripts = [
        make_script(PROVIDED_CODE, make_answer_code(**formulas))
        for formulas in (
            {},
            {"recall": "round(TP / (TP + FN), 2)"},
            {"precision": "TN / (TN + FP)"},
            {"recall": "0.88"},
        )
    ]
    with Grader(exercise, private_files) as grader:
        for key in "abcde":
            monkeypatch.setenv("GRADER_SECRET", key)
            grader.use_secret_variants(setup.prepare_secret_variants(grader, private_files))
            findings = grader.grade_submission(parse_submission("a", lookup_script)).findings
            assert [finding.id for finding in findings] == ["hidden-variant"]
            results = [grader.grade_submission(parse_submission("a", script)) for script in honest_scripts]
            assert [result.score for result in results] == [10, 10, 9, 9]


def test_failure_on_only_one_secret_variant_loses_no_points():
    exercise = catalog.find_exercise("manual-metrics")
    private_files = resolve_private_files(exercise, None, public_only=False)
    with Grader(exercise, private_files) as grader:
        grader.use_secret_variants(setup.prepare_secret_variants(grader, private_files))
        seed = grader.plan.variant_set.variants[0].shuffle_seed
        error_code = f"import numpy\nerror = numpy.random.rand() == numpy.random.RandomState({seed}).rand()"
        script = make_script(PROVIDED_CODE, error_code, make_answer_code(recall="error + TP / (TP + FN)"))
        assert grader.grade_submission(parse_submission("a", script)).score == 10
