"""An autograder for machine-learning exercises. Students use `check` and `fetch`; the other exports are for authors."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from grader.checks.api import bands, fail, question, review
    from grader.checks.cells.execution import run_cell
    from grader.checks.cells.submission_process import run_cell_in_submission
    from grader.checks.generated_files import open_generated_file
    from grader.checks.notebook_reference import reference
    from grader.checks.project_suite import ProjectSuite
    from grader.student.colab import fetch
    from grader.student.notebook import check

__all__ = [
    "ProjectSuite",
    "bands",
    "check",
    "fail",
    "fetch",
    "open_generated_file",
    "question",
    "reference",
    "review",
    "run_cell",
    "run_cell_in_submission",
]
_EXPORT_MODULES = {
    "check": "student.notebook",
    "fetch": "student.colab",
    "question": "checks.api",
    "fail": "checks.api",
    "review": "checks.api",
    "bands": "checks.api",
    "open_generated_file": "checks.generated_files",
    "reference": "checks.notebook_reference",
    "ProjectSuite": "checks.project_suite",
    "run_cell": "checks.cells.execution",
    "run_cell_in_submission": "checks.cells.submission_process",
}


def __getattr__(name: str) -> Any:
    """Import the export `name` on first use: every command and the fork server import this package at start-up."""
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'grader' has no attribute {name!r}")
    return getattr(import_module(f"grader.{_EXPORT_MODULES[name]}"), name)


if "ipykernel" in sys.modules:
    import_module("grader.student.execution_log").start_logging()
