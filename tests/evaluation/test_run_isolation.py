"""Runs are deterministic and independent: a statement that is skipped on one variant still runs on the others."""

import pytest
from support.notebooks import build_notebook_grader, get_question_scores
from support.slow_exercises import make_question_cells, make_submission

ROOT_FUNCTION = (
    'def compute_root(value):\n    if value < 0:\n        raise ValueError("negative")\n    return value**0.5'
)
RAISES_TEST = "try:\n    compute_root(-1)\nexcept ValueError:\n    pass\nelse:\n    assert False"


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [
        "# SETTINGS\n# variants = [{ set = { offset = -4 } }]\n# limits = { cell_seconds = 0.5 }\n\nfrom grader import reference",
        "offset = 4",
        *make_question_cells(f"{ROOT_FUNCTION}\ndouble = 2 * offset", "double"),
        f"# TEST on_variants\n# variants = true\n{RAISES_TEST}",
        f"# TEST hidden_raise\n# BEGIN HIDDEN TESTS\n{RAISES_TEST}\n# END HIDDEN TESTS",
        "# BEGIN SOLUTION\nstep_count = 4\n# END SOLUTION",
        "# TEST hidden_count\n# BEGIN HIDDEN TESTS\nassert step_count == 4\n# END HIDDEN TESTS",
    ]
    with build_notebook_grader(tmp_path_factory.mktemp("course"), *cells) as grader:
        yield grader


@pytest.mark.parametrize(
    "root_function", [ROOT_FUNCTION, "def compute_root(value):\n    import math\n    return math.sqrt(value)"]
)
def test_error_on_a_variant_still_raises_in_every_test(grader, root_function):
    answer = f"{root_function}\ndouble = 2 * offset\nprint(compute_root(offset))"
    submission = make_submission(grader, answer, "step_count = 4")
    assert get_question_scores(grader.grade_submission(submission)) == {
        "double": 1,
        "on_variants": 1,
        "hidden_raise": 1,
        "hidden_count": 1,
    }


@pytest.mark.parametrize(
    "loop_body", ["step_count += 1", "step_count += 1 if offset > 0 else __import__('os')._exit(1)"]
)
def test_statement_that_hangs_or_crashes_on_a_variant_still_runs_for_hidden_tests(grader, loop_body):
    loop = f"step_count = 0\nwhile step_count != offset:\n    {loop_body}"
    submission = make_submission(grader, f"{ROOT_FUNCTION}\ndouble = 2 * offset", loop)
    assert grader.grade_submission(submission).status == "passed"


def test_unseeded_generators_repeat_between_runs_and_differ_from_each_other(grader):
    draws = "import numpy as np\nprint(*(np.random.default_rng().random() for _ in range(2)))"
    submission = make_submission(grader, f"{ROOT_FUNCTION}\ndouble = 2 * offset", f"step_count = 4\n{draws}")
    first_output, second_output = (
        "".join(listing.output for listing in grader.grade_submission(submission).listings) for _ in range(2)
    )
    assert first_output == second_output
    assert len(set(first_output.split())) == 2
