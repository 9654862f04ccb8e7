"""Read Databricks notebooks, where a cell's first line may name its language and a script prefixes it with MAGIC."""

import re

from msgspec.structs import replace

from grader.submission.script_splitter import Cell, split_script

GLOBALS = ("spark", "sc", "sqlContext", "dbutils", "displayHTML", "_sqldf")  # defined by the platform, not imported
NOTEBOOK_METADATA = b'"application/vnd.databricks.'
_SIGNATURE = re.compile(r"^# (Databricks notebook source|COMMAND -{5,})", re.MULTILINE)
_PREFIX = re.compile(r"^# MAGIC(?: |$)", re.MULTILINE)
_METADATA_LINE = re.compile(r"^# (Databricks notebook source|DBTITLE \d,).*", re.MULTILINE)
_SEPARATOR = re.compile(r"^# COMMAND -{5,}.*\n?", re.MULTILINE)
_DIRECTIVE = re.compile(r"(\s*)%(md-sandbox|md|python|py|sql|scala|r|sh|fs|skip)(?=\s|\Z)[ \t]*")


def is_export(text: str) -> bool:
    return bool(_SIGNATURE.search(text))


def extract_cells(text: str) -> list[Cell]:
    """Return the cells of an exported script."""
    if not _SEPARATOR.search(text) and not _PREFIX.search(text):
        return split_script(text)[0]
    cells, first_line = [], 1
    for block in _SEPARATOR.split(text):
        source = _PREFIX.sub("", _METADATA_LINE.sub("", block)).rstrip()
        code = source.lstrip("\n")
        if code:
            cells.append(apply_directive(Cell(code, first_line + len(source) - len(code))))
        first_line += block.count("\n") + 1
    return cells


def apply_directive(cell: Cell) -> Cell:
    """Translate a leading `%md`, `%python` or other language directive in `cell` to its Jupyter equivalent."""
    directive = None if cell.is_text else _DIRECTIVE.match(cell.source)
    if not directive:
        return cell
    leading_whitespace, language, body = directive[1], directive[2], cell.source[directive.end() :]
    if language.startswith("md"):
        return replace(cell, source=body.strip(), is_text=True)
    if language.startswith("py"):
        return replace(cell, source=leading_whitespace + body)
    return replace(cell, source=f"{leading_whitespace}%%{language} {body}")
