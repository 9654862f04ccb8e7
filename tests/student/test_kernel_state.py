"""`grader.check()` restores the global state of the calling process."""

import subprocess
import sys

import pytest
from support import run_cli, write_files
from support.notebooks import fill_answer_cells, make_source_notebook

TEST_CELL = """# TEST area
import os, random, sys, warnings
import matplotlib, numpy as np, pandas as pd, sklearn
random.seed(1)
np.random.seed(1)
np.seterr(all="raise")
np.set_printoptions(precision=1)
pd.set_option("display.max_rows", 3)
sklearn.set_config(assume_finite=True)
matplotlib.rcParams["lines.linewidth"] = 9
os.environ["SET_BY_A_TEST"] = "1"
sys.path.append("elsewhere")
warnings.simplefilter("ignore", FutureWarning)
assert area == 4
"""
KERNEL_SCRIPT = """
import os, pickle, random, sys, warnings
import matplotlib, numpy as np, pandas as pd, sklearn
import grader

def get_state():
    return {
        "random": random.getstate(),
        "numpy.random": pickle.dumps(np.random.get_state()),
        "numpy": (np.geterr(), np.get_printoptions()),
        "pandas": pd.get_option("display.max_rows"),
        "sklearn": sklearn.get_config(),
        "matplotlib": matplotlib.rcParams["lines.linewidth"],
        "environment": dict(os.environ),
        "path": sys.path[:],
        "warnings": warnings.filters[:],
    }

check = grader.check
before = get_state()
check("e.ipynb")
print("changed:", [name for name, value in get_state().items() if value != before[name]])
"""


@pytest.mark.slow
def test_check_restores_generators_and_library_options(tmp_path):
    write_files(tmp_path, {"solutions/e/notebook.ipynb": make_source_notebook("area = 4  # SOLUTION", TEST_CELL)})
    run_cli("build", "e", cwd=tmp_path)
    run_cli("release", "e", "--out", "handout", cwd=tmp_path)
    notebook = tmp_path / "handout/e.ipynb"
    notebook.write_bytes(fill_answer_cells(notebook.read_bytes(), "area = 2 * 2"))
    process = subprocess.run([sys.executable, "-c", KERNEL_SCRIPT], cwd=notebook.parent, capture_output=True, text=True)
    assert "1 of 1" in process.stdout, process.stdout + process.stderr
    assert process.stdout.endswith("changed: []\n")
