"""Run pytest in the current directory as `python -m pytest` does, and write each test function's verdict as JSON.

python -P benchmarks/fidelity_pytest.py OUTPUT_PATH
"""

import json
import sys
from collections.abc import Generator
from pathlib import Path

import pytest


class VerdictRecorder:
    """A pytest plugin that records, by node id without parameters, whether every case of a test function passed.

    A function whose cases are all skipped or expected to fail has no verdict.
    """

    def __init__(self) -> None:
        self.verdicts: dict[str, bool] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        node_id = report.nodeid.partition("[")[0]
        if report.failed:
            self.verdicts[node_id] = False
        elif report.passed and report.when == "call":
            self.verdicts[node_id] = self.verdicts.get(node_id, True) and _has_full_credit(item)
        return report


def _has_full_credit(item: pytest.Item) -> bool:
    """Return False if `item` set a score below its weight through Gradescope's `@partial_credit`."""
    function = getattr(item, "function", None)
    score = getattr(function, "__score__", None)
    return score is None or score >= getattr(function, "__weight__", 0)


if __name__ == "__main__":
    output_path, recorder = Path(sys.argv[1]), VerdictRecorder()
    sys.path.insert(0, str(Path.cwd()))
    pytest.main(["--rootdir=.", "--continue-on-collection-errors", "--tb=line", "--quiet"], plugins=[recorder])
    output_path.write_text(json.dumps(recorder.verdicts))
