"""Define and recognize the setup cell and the check cell that the grader adds to a starter notebook."""

import re

from grader.submission.script_splitter import Cell

SETUP_CELL_SOURCE = """try:
    import grader  # so that the last cell can check your work
except ImportError:
    print("grader is not installed here, so use `grader check` in a terminal instead of the last cell.")"""
CHECK_CELL_SOURCE = """# Checks the cells that you have run. For one question, put its name in the brackets, in quotes.
import grader
grader.check()"""
_COLAB_SETUP = re.compile(r'%pip install --quiet ".*"\nimport grader\ngrader\.fetch\(".*"\)\s*')
_CHECK_LINE = re.compile(r"(import grader|(import grader; *)?grader\.check\(.*\))\s*(#.*)?")


def make_colab_setup_source(wheel_url: str, handout_url: str) -> str:
    """Return the cell that replaces `SETUP_CELL_SOURCE` in a notebook for Colab."""
    return f'%pip install --quiet "{wheel_url}"\nimport grader\ngrader.fetch("{handout_url}")'


def replace_colab_setup(source: str) -> str:
    """Return `SETUP_CELL_SOURCE` if `source` is Colab's setup cell, and otherwise `source`.

    This avoids a note about the ignored `%pip` command, and lets grading start from the snapshot of the provided code.
    """
    return SETUP_CELL_SOURCE if _COLAB_SETUP.fullmatch(source) else source


def is_generated_cell(cell: Cell) -> bool:
    return cell.source.strip() in (SETUP_CELL_SOURCE, CHECK_CELL_SOURCE)


def is_check_cell(cell: Cell) -> bool:
    """Return whether `cell` only imports `grader` or calls `grader.check()`, with any arguments."""
    lines = [line for line in map(str.strip, cell.source.split("\n")) if line and not line.startswith("#")]
    return not cell.is_text and bool(lines) and all(_CHECK_LINE.fullmatch(line) for line in lines)
