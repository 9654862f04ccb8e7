"""A known mistake with a `share` earns that fraction of the points."""

import pytest
from support import make_script, run_cli, write_files
from support.samples import build_official_grader

from grader.submission.parser import parse_submission

PROVIDED_CODE = "import numpy as np\nxs = np.random.normal(size=9)"
SOLUTION = "spread = xs.std(ddof=1)\nshare = lambda part, whole: part / whole"
FILES = {
    "exercises/e/exercise.toml": 'format = 1\ntitle = "E"\nvariants = [{ shuffle = 1 }]',
    "exercises/e/starter.py": f"# %%\n{PROVIDED_CODE}\n# %%\nspread = ...\ndef share(part, whole):\n    ...",
    "exercises/e/checks.py": """
from grader import question

@question(points=4)
def test_spread(student, reference):
    assert student.spread == reference.spread

@question(points=2, variants=False)
def test_share(student, reference):
    for case in (1, 4), (2, 5), (3, 8):
        assert student.share(*case) == reference.share(*case)
""",
    "solutions/e/solution.py": SOLUTION,
    "solutions/e/hidden.toml": "variants = [{ shuffle = 2 }]",
    "solutions/e/hidden_checks.py": """
from grader import question

@question(points=1, variants=False)
def test_unseen(student, reference):
    assert student.share(7, 10) == reference.share(7, 10)
""",
    "solutions/e/mistakes.toml": """
[[mistake]]
id = "population"
code = "spread = xs.std()"
why = "This divides by n."
share = 0.75

[[mistake]]
id = "percent"
code = "def share(part, whole):\\n    return 100 * part / whole"
why = "This is a percentage."
share = 1
""",
}


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("course"), FILES)


@pytest.fixture(scope="module")
def grader(course_directory):
    with build_official_grader(course_directory, "e") as grader:
        yield grader


@pytest.mark.parametrize(
    ("code", "expected_scores", "expected_findings"),
    [
        ("spread = np.sqrt(np.var(xs))", [3, 2, 1], [("population", False)]),
        ("spread = xs.std() if abs(xs[0] - 1.764) < 0.001 else 0", [0, 2, 1], [("wrong-answer", False)]),
        ("share = lambda part, whole: part / whole * 100", [4, 2, 1], [("percent", True)]),
        ("share = lambda part, whole: 25", [4, 0, 0], [("wrong-answer", False), ("hidden-check", False)]),
    ],
)
def test_partial_credit_requires_matching_mistake_on_every_dataset(grader, code, expected_scores, expected_findings):
    other_answers = [line for line in SOLUTION.splitlines() if not line.startswith(code.split()[0])]
    result = grader.grade_submission(parse_submission("a", make_script(PROVIDED_CODE, *other_answers, code)))
    assert [question.score for question in result.questions] == expected_scores
    assert [(finding.id, finding.is_note) for finding in result.findings] == expected_findings


@pytest.mark.usefixtures("grader")  # builds the exercise
def test_verify_accepts_mistakes_with_partial_credit(course_directory):
    assert "ok    2 mistakes are caught and told apart" in run_cli("verify", "e", cwd=course_directory).stdout
