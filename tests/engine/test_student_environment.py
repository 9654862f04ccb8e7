"""Paths, directory changes and seeds from the student's own machine do not lower a score."""

import pytest
from msgspec.structs import replace
from support import make_notebook, write_files
from support.samples import build_official_grader

from grader.engine.grader import Grader
from grader.submission.parser import parse_submission

CSV_TEXT = "u\n1\n2\n"
PROVIDED_CODE = "import os\nimport numpy as np\nimport pandas as pd\nnoise = np.random.normal(size=50)"
TOTAL, MEAN = "total = pd.read_csv('data/d.csv').u.sum()", "mean = noise.mean()"
FILES = {
    "exercises/e/exercise.toml": 'format = 1\ntitle = "E"\nvariants = [{ shuffle = 1, data = "other" }]',
    "exercises/e/data/data/d.csv": CSV_TEXT,
    "exercises/e/other/data/d.csv": "u\n5\n6\n",
    "exercises/e/starter.py": f"# %%\n{PROVIDED_CODE}\n# %%\ntotal = ...\nmean = ...",
    "exercises/e/checks.py": """
from grader import question

@question()
def test_total(student, reference):
    assert student.total == reference.total

@question()
def test_mean(student, reference):
    assert student.mean == reference.mean
""",
    "solutions/e/solution.py": f"{TOTAL}\n{MEAN}",
    "solutions/e/hidden.toml": 'variants = [{ shuffle = 2, data = "unseen" }]',
    "solutions/e/unseen/data/d.csv": "u\n8\n9\n",
}


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    with build_official_grader(write_files(tmp_path_factory.mktemp("course"), FILES), "e") as grader:
        yield grader


def grade_cells(grader, *cells, helper_files=None):
    """Return the score and the finding ids of a notebook of `cells`."""
    submission = replace(parse_submission("a", make_notebook(*cells)), helper_files=helper_files or {})
    result = grader.grade_submission(submission)
    return result.score, [finding.id for finding in result.findings]


@pytest.mark.parametrize(
    "column",
    [
        "pd.read_csv('/content/drive/MyDrive/lab/d.csv').u",
        r"pd.read_csv(r'C:\Users\me\d.csv').u",
        "pd.read_csv('C:/Users/me/D.CSV').u",
        "pd.read_csv('Data/d.csv').u",
        "pd.read_csv('d.csv').u",
        "pd.read_csv('../data/d.csv').u",
        "pd.read_csv('~/Downloads/d.csv').u",
        "pd.read_csv(os.path.join('/Users/me', 'd.csv')).u",
        "np.loadtxt('/kaggle/input/d.csv', skiprows=1)",
        "np.genfromtxt(__import__('pathlib').Path('/home/me/d.csv'), skip_header=1)",
        "np.array(__import__('pathlib').Path('/home/me/d.csv').read_text().split()[1:], int)",
    ],
)
def test_foreign_path_is_redirected_to_data_file_on_every_variant(grader, column):
    assert grade_cells(grader, PROVIDED_CODE, f"total = {column}.sum()", MEAN) == (2, ["other-path"])


def test_existing_foreign_path_is_redirected_without_confinement(grader, tmp_path):
    write_files(tmp_path, {"d.csv": CSV_TEXT})
    with Grader(grader.exercise, grader.private_files, confine=False) as unconfined:
        answer = TOTAL.replace("data/d.csv", str(tmp_path / "d.csv"))
        assert grade_cells(unconfined, PROVIDED_CODE, answer, MEAN) == (2, ["other-path"])


def test_copy_of_data_file_is_redirected_only_if_unchanged(grader):
    answer = TOTAL.replace("data/d.csv", "mine (1).csv")
    unchanged, changed = CSV_TEXT.replace("\n", "\r\n").encode(), b"u\n3\n0\n"
    cells = [PROVIDED_CODE, answer, MEAN]
    assert grade_cells(grader, *cells, helper_files={"mine (1).csv": unchanged}) == (2, ["other-path"])
    assert grade_cells(grader, *cells, helper_files={"mine (1).csv": changed})[0] == 1.5


def test_unknown_file_name_is_not_redirected(grader):
    assert grade_cells(grader, PROVIDED_CODE, TOTAL.replace("d.csv", "e.csv"), MEAN) == (1, ["exception"])


@pytest.mark.parametrize(
    "setup_code",
    [
        "from google.colab import drive\ndrive.mount('/content/drive', force_remount=True)",
        "from google.colab import files\nassert list(files.upload()) == ['d.csv']",
        "os.chdir('/content/drive/MyDrive/lab')",
        r"os.chdir(r'C:\Users\me')",
        "os.chdir('..')",
        "%cd /content/drive/My\\ Drive",
        "print(os.listdir('/content/drive/MyDrive'))",
        "np.save('/tmp/noise', noise)\nassert (np.load('/tmp/noise.npy') == noise).all()",
        "pd.Series(noise).to_csv('/content/drive/MyDrive/out/noise.csv')",
        "pd.Series(noise).to_csv('results/noise.csv')",
        "os.makedirs('/tmp/a/b', exist_ok=True)\nopen('/tmp/a/b/c', 'w').close()\nos.replace('/tmp/a/b/c', '/tmp/d')\nos.remove('/tmp/d')",
        "import matplotlib.pyplot as plt\nplt.savefig('C:/Users/me/figure.png', dpi=10)",
    ],
)
def test_machine_specific_setup_code_keeps_full_score(grader, setup_code):
    score, finding_ids = grade_cells(grader, PROVIDED_CODE, f"{setup_code}\n{TOTAL}\n{MEAN}")
    assert score == 2
    assert set(finding_ids) <= {"other-path"}


def test_write_to_foreign_path_stays_inside_sandbox(grader, tmp_path):
    assert grade_cells(grader, PROVIDED_CODE, f"open({str(tmp_path / 'a')!r}, 'w').close()\n{TOTAL}\n{MEAN}") == (2, [])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "leading_cells",
    [
        [PROVIDED_CODE.replace("noise =", "np.random.seed(42)  # to repeat\nnoise =")],
        ["import numpy\nif True:\n    numpy.random.seed(0)", PROVIDED_CODE],
        [PROVIDED_CODE, PROVIDED_CODE],
    ],
)
def test_correct_answer_keeps_score_despite_added_seed_or_repeated_cell(grader, leading_cells):
    assert grade_cells(grader, *leading_cells, TOTAL, MEAN) == (2, ["changed-data"])
    assert grade_cells(grader, *leading_cells, TOTAL, "mean = noise.max()")[0] == 1


def test_result_shows_removed_seed_line(grader):
    notebook = make_notebook("import numpy as np\nnp.random.seed(1)", PROVIDED_CODE, TOTAL, MEAN)
    result = grader.grade_submission(parse_submission("a", notebook))
    assert result.findings[0].source == "np.random.seed(1)"
    assert "seed(1)" in result.listings[0].source
