"""A loop with a progress bar runs as it does without one, and the bar leaves nothing in the result."""

import pytest
from support.notebooks import build_notebook_grader, make_source_notebook

from grader.submission.parser import parse_submission

PROVIDED_CODE = "values = [1, 2, 3, 4]"
LOOP = "total = 0\nfor value in {}:\n    total += value"
ANSWERS = {
    **{
        module: f"from {module} import tqdm\n{LOOP.format('tqdm(values, desc=str(1))')}"
        for module in ("tqdm", "tqdm.auto", "tqdm.autonotebook", "tqdm.notebook", "tqdm.asyncio", "tqdm.rich")
    },
    "trange": "from tqdm.notebook import trange\n" + LOOP.format("trange(5, ncols='100%', display=True)"),
    "stdout": "import sys, tqdm\n" + LOOP.format("tqdm.tqdm(values, 'a', 4, True, sys.stdout)"),
    "manual": """from tqdm.notebook import tqdm
with tqdm(total=10, colour="green") as bar:
    for value in values:
        bar.update(value)
        bar.set_description(f"Step {value}")
        bar.set_postfix(loss=0.5)
        bar.refresh()
    total = bar.n""",
    "pandas": """import pandas as pd
from tqdm.notebook import tqdm
tqdm.pandas(desc="Rows")
total = pd.Series(values).progress_apply(abs).sum()""",
    "contrib": "from tqdm.contrib import tenumerate\ntotal = sum(value for _, value in tenumerate(values))",
    "concurrent": "from tqdm.contrib.concurrent import process_map\ntotal = sum(process_map(abs, values, max_workers=2))",
    "rich-track": "from rich.progress import track\n" + LOOP.format("track(values)"),
    "rich-progress": """from rich.progress import Progress
with Progress() as progress:
    task = progress.add_task("Adding", total=10)
    while not progress.finished:
        progress.advance(task)
total = progress.tasks[0].completed""",
}


def grade_cells(grader, *cells):
    return grader.grade_submission(parse_submission("lab.ipynb", make_source_notebook(*cells)))


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    cells = [PROVIDED_CODE, "total = sum(values)  # SOLUTION", "# TEST total\nassert total == 10"]
    with build_notebook_grader(tmp_path_factory.mktemp("bars"), *cells) as grader:
        yield grader


@pytest.mark.parametrize("name", ANSWERS)
def test_progress_bar_runs_and_draws_nothing(grader, name):
    result = grade_cells(grader, PROVIDED_CODE, ANSWERS[name])
    assert (result.score, result.findings) == (1, ())
    assert "".join(listing.output + listing.errors for listing in result.listings).strip() == ""


def test_tqdm_write_output_is_captured(grader):
    result = grade_cells(grader, "from tqdm import tqdm\nfor i in tqdm([1]): tqdm.write('hi')")
    assert result.listings[0].output == "hi\n"


def test_progress_bar_in_provided_code_draws_nothing(tmp_path):
    provided_code = "from tqdm.notebook import tqdm\nvalues = list(tqdm(range(5)))"
    cells = [provided_code, "total = sum(values)  # SOLUTION", "# TEST t\nassert total == 10"]
    with build_notebook_grader(tmp_path, *cells) as grader:
        grader.preload_snapshots()
        result = grade_cells(grader, provided_code, "total = sum(tqdm(values))")
    assert result.score == 1
    assert [listing.output + listing.errors for listing in result.listings] == ["", ""]
