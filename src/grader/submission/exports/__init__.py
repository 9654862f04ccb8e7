"""Recover a notebook's cells from the script that an editor exported, as text only and keeping its line numbers."""

from grader.submission.exports import colab, databricks, jupytext, marimo
from grader.submission.script_splitter import Cell


def split_submitted_script(text: str) -> tuple[list[Cell], bool]:
    """Return the cells of `text` in execution order, and whether the file marks its own cell boundaries."""
    if marimo.is_notebook(text):
        return marimo.extract_cells(text), True
    if databricks.is_export(text):
        return databricks.extract_cells(text), True
    if colab.is_export(text):
        return colab.extract_cells(text)
    return jupytext.extract_cells(text)
