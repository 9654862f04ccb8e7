"""With follow-through, a wrong early answer loses only its own question's points."""

import pytest
from support.notebooks import build_notebook_grader, get_question_scores
from support.slow_exercises import make_question_cells, make_submission

from grader.engine.grader import Grader

CORRECT_ANSWERS = ["mean = xs.mean()", "centred = xs - mean\nsquares = centred**2", "spread = squares.mean()"]
CELLS = [
    "# SETTINGS\n# variants = [{ shuffle = 1 }]\n# hidden_variants = [{ shuffle = 2 }]",
    "import numpy as np\nxs = np.random.normal(5, 1, 9)",
    f"# BEGIN SOLUTION\n{CORRECT_ANSWERS[0]}\n# END SOLUTION",
    "# TEST mean\nassert mean == reference.mean",
    "# TEST mean_again\nassert mean == reference.mean",
    f"# BEGIN SOLUTION\n{CORRECT_ANSWERS[1]}\n# END SOLUTION",
    "# TEST centred\nassert centred == reference.centred",
    "# TEST squares\nassert squares == reference.squares",
    f"# BEGIN SOLUTION\n{CORRECT_ANSWERS[2]}\n# END SOLUTION",
    "# TEST spread\nassert spread == reference.spread",
]


@pytest.fixture(scope="module")
def graders(tmp_path_factory):
    with (
        build_notebook_grader(tmp_path_factory.mktemp("course"), *CELLS) as official,
        Grader(official.exercise) as public,
    ):
        yield official, public


@pytest.mark.parametrize(
    ("answers", "credited_ids"),
    [
        (["mean = xs.max()", *CORRECT_ANSWERS[1:]], ["centred", "squares", "spread"]),
        ([None, *CORRECT_ANSWERS[1:]], ["centred", "squares", "spread"]),
        (["mean = xs.max()", "centred = xs + mean\nsquares = centred**2", CORRECT_ANSWERS[2]], ["squares", "spread"]),
        (["mean = xs.max()", CORRECT_ANSWERS[1], "spread = squares.sum()"], ["centred", "squares"]),
        (["mean = xs.max()", None, None], []),
    ],
)
def test_later_question_is_regraded_with_solution_value(graders, answers, credited_ids):
    submission = make_submission(graders[0], *answers)
    official, public = (grader.grade_submission(submission) for grader in graders)
    assert [question_id for question_id, score in get_question_scores(official).items() if score] == credited_ids
    assert official == public
    assert [finding.question for finding in official.findings if finding.id == "follow-through"] == credited_ids
    error_findings = [finding for finding in official.findings if not finding.is_note]
    assert not any(set(finding.questions) & set(credited_ids) for finding in error_findings)


def test_regrade_output_does_not_reveal_solution_value(graders):
    answers = "mean = 0", f"print('MEAN', mean)\n{CORRECT_ANSWERS[1]}", CORRECT_ANSWERS[2]
    _, public_grader = graders
    result = public_grader.grade_submission(make_submission(public_grader, *answers))
    assert "".join(listing.output for listing in result.listings) == "MEAN 0\n"


def test_by_hand_question_with_library_cross_check_gets_full_follow_through_credit(tmp_path):
    """The perturbed run needs the overrides too. Without them `variance` differs there, as if a library computed it."""
    variance_code = "variance = ((xs - mean) ** 2).mean()"
    cells = [
        '# SETTINGS\n# variants = [{ shuffle = 1 }]\n# by_hand = ["statistics.pvariance"]',
        "import statistics\nimport numpy as np\nxs = np.random.normal(5, 1, 9)",
        *make_question_cells("mean = xs.mean()", "mean"),
        f"# BEGIN SOLUTION\n{variance_code}\n# END SOLUTION",
        "# TEST variance\n# by_hand = true\nassert variance == reference.variance",
    ]
    cross_check_code = f"{variance_code}\nprint(statistics.pvariance(xs.tolist()))"
    library_code = "variance = statistics.pvariance(xs.tolist(), float(mean))"
    with build_notebook_grader(tmp_path, *cells) as grader:
        result = grader.grade_submission(make_submission(grader, "mean = xs.max()", cross_check_code))
        library_result = grader.grade_submission(make_submission(grader, "mean = xs.max()", library_code))
    assert get_question_scores(result) == {"mean": 0, "variance": 1}
    assert [finding.question for finding in result.findings if finding.id == "follow-through"] == ["variance"]
    # An answer that does come from the library still loses half in the regrade.
    assert get_question_scores(library_result) == {"mean": 0, "variance": 0.5}
