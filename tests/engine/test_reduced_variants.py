"""A variant's `rows` and `set`, and the line that `build` suggests for a slow solution."""

import re

import pytest
from support import make_script, replace_in_file, run_cli, write_files
from support.notebooks import build_notebook_grader, get_question_scores, make_source_notebook
from support.samples import build_official_grader, make_course_files
from support.slow_exercises import make_question_cells, make_submission

from grader.errors import ExerciseError
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import load_exercise
from grader.exercise.settings import LimitSettings
from grader.secret_variants import setup
from grader.submission.parser import parse_submission

PROVIDED_CODE = (
    "import numpy as np\nX = np.random.normal(size=(50, 3))\ny = X @ [1, 2, 3]\nrate, step_count = 0.01, 2 * 10**2"
)
LOOP_CODE = "w = np.zeros(3)\nfor _ in range(step_count):\n    w = w - rate * X.T @ (X @ w - y) / len(y)"
MEAN_CHECK = "def test_x(student, reference):\n    assert student.x == reference.x"
IRIS_CODE = "from sklearn.datasets import load_iris\nX, y = load_iris(return_X_y=True)"


@pytest.fixture(scope="module")
def loop_grader(tmp_path_factory):
    variants = "[{ shuffle = 1, set = { step_count = 50 } }, { shuffle = 2, set = { step_count = 12 } }]"
    cells = [f"# SETTINGS\n# variants = {variants}\n\nfrom grader import reference", PROVIDED_CODE]
    with build_notebook_grader(tmp_path_factory.mktemp("loop"), *cells, *make_question_cells(LOOP_CODE, "w")) as grader:
        grader.use_secret_variants(setup.prepare_secret_variants(grader, grader.private_files))
        yield grader


@pytest.mark.parametrize(
    "answer",
    [
        LOOP_CODE,
        LOOP_CODE.replace("for _ in range(step_count):", "step = 0\nwhile (step := step + 1) <= step_count:"),
        "step_count = 2 * 10**2\n" + LOOP_CODE,
        f"def train():\n    step_count = 2 * 10 ** 2\n    {LOOP_CODE.replace('\n', '\n    ')}\n    return w\nw = train()",
        LOOP_CODE + "\nstep_count = 3\nassert step_count == 3\nw = w * step_count / 3",
        "def count():\n    step_count = 0\n    return step_count\n" + LOOP_CODE + "\nw = w + count()",
    ],
    ids=["for", "while", "repeated assignment", "in a function", "reassigned later", "shadowed by a local"],
)
def test_correct_answer_passes_variants_that_use_set(loop_grader, answer):
    assert loop_grader.grade_submission(make_submission(loop_grader, answer)).status == "passed"


def test_set_replaces_the_first_assignment_however_it_is_written(loop_grader):
    source = make_script(
        PROVIDED_CODE.replace("rate, step_count = 0.01, 2 * 10**2", "rate = 0.01\nstep_count: int = 200"), LOOP_CODE
    )
    assert loop_grader.grade_submission(parse_submission("e.py", source)).status == "passed"


def test_hardcoded_value_of_set_variable_is_reported_at_its_line(loop_grader):
    result = loop_grader.grade_submission(make_submission(loop_grader, LOOP_CODE.replace("step_count", "200")))
    (finding,) = result.findings
    assert get_question_scores(result) == {"w": 0.5}
    assert (finding.id, finding.source) == ("typed-number", "for _ in range(200):")
    assert "`step_count`" in finding.next_step


def test_secret_variants_are_as_small_as_the_smallest_public_one(loop_grader):
    datasets = [variant.make_dataset(loop_grader.exercise) for variant in loop_grader.plan.variant_set.variants]
    assert [dataset.overrides["step_count"].source for dataset in datasets] == ["12"] * 3


def test_table_of_every_public_value_fails_the_reduced_secret_variants(loop_grader):
    table = {
        step_count: decode_answer(recording.values["w"]).tolist()
        for step_count, recording in zip((200, 50, 12), loop_grader.exercise.reference.recordings, strict=True)
    }
    result = loop_grader.grade_submission(make_submission(loop_grader, f"w = np.array({table}[step_count])"))
    assert get_question_scores(result) == {"w": 0.5}
    assert [finding.id for finding in result.findings] == ["hidden-variant"]


def test_rows_keeps_a_fraction_of_every_class_and_detects_hardcoded_count(tmp_path):
    checks = MEAN_CHECK + "\ndef test_counts(student, reference):\n    assert student.counts == reference.counts"
    counts_answer = "counts = [int((y == label).sum()) for label in range(3)]"
    files = make_course_files(checks, f"x = X[:, 0].mean()\n{counts_answer}", IRIS_CODE, "variants = [{ rows = 0.2 }]")
    with build_official_grader(write_files(tmp_path, files), "e") as grader:
        assert decode_answer(grader.exercise.reference.recordings[1].values["counts"]) == [10, 10, 10]
        correct_script = make_script(IRIS_CODE, "x = sum(X[:, 0]) / len(X)", counts_answer)
        assert grader.grade_submission(parse_submission("e.py", correct_script)).status == "passed"
        hardcoded_script = make_script(IRIS_CODE, "total = 150", "x = sum(X[:, 0]) / total", counts_answer)
        result = grader.grade_submission(parse_submission("e.py", hardcoded_script))
        (finding,) = result.findings
        assert (get_question_scores(result)["x"], finding.id, finding.source) == (0.5, "typed-number", "total = 150")


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("{ shuffle = 1, rows = 0.5 }", "variant 1 has rows = 0.5, which applies only to"),
        ("{ rows = 0 }", r"> 0.0 - at `variants\[0\].rows`"),
        ("{ set = { steps = 5 } }", "`set` names 'steps', but the given code has no line"),
        ("{ set = { x = 5 } }", "`set` names 'x'"),
        ("{ set = { step_count = inf } }", "set.step_count must be a finite number"),
        ("{ set = { step_count = 2027-01-01 } }", "set.step_count must be a finite number"),
    ],
)
def test_build_rejects_inapplicable_reduction(tmp_path, variant, message):
    write_files(tmp_path, make_course_files(MEAN_CHECK, "x = y.mean()", PROVIDED_CODE, f"variants = [{variant}]"))
    with pytest.raises(ExerciseError, match=message):
        build_official_grader(tmp_path, "e")


BUSY_WAIT_CODE = "import time\ndef spin(seconds):\n    deadline = time.process_time() + seconds\n    while time.process_time() < deadline:\n        pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("provided_code", "solution", "cause", "expected_line"),
    [
        (
            "import numpy as np\nseed, width, step_count = 5000, 9, 1000\ndata = np.random.rand(width)",
            "spin(step_count / 600)\nx = data.mean() * step_count",
            "`step_count`",
            "variants = [{ shuffle = 1, set = { step_count = 20 } }]",
        ),
        (
            IRIS_CODE,
            "spin(len(X) / 90)\nx = X[:9].mean()",
            "the number of rows",
            "variants = [{ shuffle = 1, rows = 0.125 }]",
        ),
    ],
    ids=["set", "rows"],
)
def test_build_prints_a_line_that_makes_slow_variants_quick(tmp_path, provided_code, solution, cause, expected_line):
    cells = [
        "# SETTINGS\n# secret_variant = false\n# variants = [{ shuffle = 1 }]",
        f"{BUSY_WAIT_CODE}\n{provided_code}",
    ]
    path = tmp_path / "solutions/e/notebook.ipynb"
    write_files(path.parent, {path.name: make_source_notebook(*cells, *make_question_cells(solution, "x"))})
    output = run_cli("build", cwd=tmp_path).stdout
    assert f"Its time depends on {cause}." in output
    assert re.search(r"variants = .*", output)[0] == expected_line
    assert load_exercise(tmp_path / "exercises/e").reference.profile.seconds >= 2
    replace_in_file(path, "variants = [{ shuffle = 1 }]", expected_line)
    assert "Note" not in run_cli("build", cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("limit_settings", "solution_seconds", "expected"),
    [
        (LimitSettings(), 0, (30, 180)),
        (LimitSettings(), 64, (640, 1280)),
        (LimitSettings(cell_seconds=5), 64, (5, 1280)),
    ],
)
def test_time_limits_scale_with_solution_time_unless_configured(limit_settings, solution_seconds, expected):
    limits = limit_settings.resolve_limits(solution_seconds)
    assert (limits.cell_seconds, limits.total_seconds) == expected
