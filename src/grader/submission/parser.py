"""Detect from its content whether a submitted file is a notebook or a script, and parse it into cells."""

import json
import re
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from grader.errors import UnreadableSubmissionError
from grader.result import replace_surrogates
from grader.submission import embedded_images, generated_cells
from grader.submission.exports import databricks, split_submitted_script
from grader.submission.imports import find_module_references
from grader.submission.module_text import decode_source_text, normalize_newlines
from grader.submission.script_splitter import Cell

MAX_FILE_BYTES = 200 * 2**20
MAX_JSON_ITEMS = 10_000_000
MAX_JSON_CONTAINERS = 2_000_000
MAX_CODE_LENGTH = 2**20
MAX_CELLS = 5_000
_MAX_TEXT_LENGTH = 20_000

_FORMAT_ADVICE = "Hand in the notebook itself (.ipynb) or a Python script (.py)."
_PYTHON_STATEMENT = re.compile(
    r"^[ \t>]*(%time )?(import \w|from \S+ import|def |[\w.]+\(|[\w.,()\[\] \xa0]{1,200}="
    r"|(while|for|if|with|class|try)\b.{0,200}:|(raise|assert) \w)",
    re.MULTILINE,
)
_UNSUPPORTED_FORMATS = {
    rb"%PDF": "a PDF",
    rb"PK\x03\x04": "a ZIP archive or an Office document",
    rb"\{\\rtf": "a rich-text document",
    rb"\x89PNG|\xff\xd8\xff|GIF8": "a picture",
    rb"<[!?a-zA-Z]": "a web page (an HTML export)",
    rb"\\documentclass": "a LaTeX export",
    rb"---\r?\n": "a Markdown export",
    rb"(--|//) Databricks notebook source": "a Databricks notebook in another language than Python",
    rb"version https://git-lfs": "a Git LFS pointer, not the file that it stands for",
}

SubmissionKind = Literal["notebook", "cells", "statements"]  # the last two are scripts, with and without cell markers


class Module(Struct, frozen=True):
    """A Python file of the student's that is imported, and not run as cells."""

    path: str  # its key in `Submission.helper_files`
    submitted_path: str  # its path in the upload. Empty if it is missing there, so that the stub is used
    is_edited: bool  # whether it differs from the exercise's stub


class Submission(Struct, frozen=True):
    """A parsed notebook or script, with the files that accompany it. A project without a notebook has no cells."""

    name: str
    kind: SubmissionKind
    cells: list[Cell]  # code cells only
    text_cells: list[Cell] = []
    helper_files: dict[str, bytes] = {}
    images: dict[str, str] = {}  # the data URI of each image in `text_cells`, by its URL there
    platform_globals: tuple[str, ...] = ()  # names that the student's editor defines and the grader does not
    modules: list[Module] = []  # a `SourceLine` numbers these after `cells`

    @property
    def module_sources(self) -> list[str]:
        return [decode_source_text(self.helper_files[module.path]) for module in self.modules]

    @property
    def code(self) -> str:
        return "\n".join(cell.source for cell in self.cells)

    @property
    def imports(self) -> set[str]:
        """Return the last component of the name of each module that the code imports or runs."""
        return {parts[-1] for parts in find_module_references(self.code)}

    @property
    def displays_last_expression(self) -> bool:
        """Return whether the value of a cell's last expression is displayed, as in Jupyter."""
        return self.kind != "statements"


def read_submitted_file(path: Path) -> bytes:
    """Return the content of `path`. Raise UnreadableSubmissionError if it is missing, unreadable or too large."""
    try:
        if not path.is_file():
            raise UnreadableSubmissionError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
        validate_file_size(path.name, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableSubmissionError(f"{path} cannot be read: {error.strerror}.") from error


def validate_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableSubmissionError(
            f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB. Clear its outputs and save it again."
        )


def parse_submission(name: str, content: bytes) -> Submission:
    """Parse `content` as a notebook or a script, whatever the extension of `name`.

    Raise UnreadableSubmissionError, with advice for the student, if `content` is neither or exceeds a limit.
    """
    name = replace_surrogates(name)
    prefix = content[:4096].lstrip(b"\xef\xbb\xbf \t\r\n")
    if not prefix and len(content) <= 4096:
        raise UnreadableSubmissionError(f"{name} is empty. Save your work and hand it in again.")
    for signature, description in _UNSUPPORTED_FORMATS.items():
        if re.match(signature, prefix):
            raise UnreadableSubmissionError(f"{name} is {description}. {_FORMAT_ADVICE}")
    may_be_json = prefix.lstrip(b"\xff\xfe\x00 \t\r\n").startswith((b"{", b"["))
    if may_be_json and (cells := _parse_notebook(name, content, prefix)):
        kind: SubmissionKind = "notebook"
        is_databricks = databricks.NOTEBOOK_METADATA in content
        if is_databricks:
            cells = [databricks.apply_directive(cell) for cell in cells]
    else:
        text = _decode_script(name, content)
        cells, has_markers = split_submitted_script(text)
        kind = "cells" if has_markers else "statements"
        is_databricks = databricks.is_export(text)
        if not any(_PYTHON_STATEMENT.search(cell.source) for cell in cells if not cell.is_text):
            raise UnreadableSubmissionError(
                f"{name} has no Python code: it may be a link, a note or damaged. {_FORMAT_ADVICE}"
            )
    code_cells = [cell for cell in cells if not cell.is_text]
    if len(code_cells) > MAX_CELLS or sum(len(cell.source) for cell in code_cells) > MAX_CODE_LENGTH:
        raise UnreadableSubmissionError(
            f"{name} has over {MAX_CELLS:,} cells or {MAX_CODE_LENGTH >> 20} MB of code, which is the limit."
        )
    text_cells, images = _extract_text_cells(cells)
    platform_globals = databricks.GLOBALS if is_databricks else ()
    return Submission(name, kind, code_cells, text_cells, images=images, platform_globals=platform_globals)


def _extract_text_cells(cells: list[Cell]) -> tuple[list[Cell], dict[str, str]]:
    """Return the text cells among `cells`, truncated, and the data URIs of their inline images by URL."""
    text_cells: list[Cell] = []
    images: dict[str, str] = {}
    for index, cell in enumerate(cells):
        if cell.is_text and len(text_cells) < MAX_CELLS:
            source, cell_images = embedded_images.extract_inline_images(cell.source)
            images |= cell_images
            if len(source) > _MAX_TEXT_LENGTH:
                source = f"{source[:_MAX_TEXT_LENGTH]}\n\n[... the rest is left out ...]"
            text_cells.append(replace(cell, source=source, preceding_code_cell_count=index - len(text_cells)))
    return text_cells, images


def _decode_script(name: str, content: bytes) -> str:
    if len(content) > 4 * MAX_CODE_LENGTH:
        raise UnreadableSubmissionError(f"{name} is not a notebook, and is too large for a script. {_FORMAT_ADVICE}")
    text = decode_source_text(content)
    if "\0" in text:
        raise UnreadableSubmissionError(f"{name} is a binary file. {_FORMAT_ADVICE}")
    return text


def _parse_notebook(name: str, content: bytes, prefix: bytes) -> list[Cell] | None:
    """Return the cells of the notebook in `content`, or None if it is a script that starts with a bracket."""
    container_count = content.count(b"[") + content.count(b"{")
    if container_count > MAX_JSON_CONTAINERS or content.count(b",") > MAX_JSON_ITEMS:
        raise UnreadableSubmissionError(
            f"{name} holds more data than a notebook may. Clear its outputs and save it again."
        )
    try:
        document = json.loads(content, strict=False)
    except RecursionError as error:
        raise UnreadableSubmissionError(f"{name} is nested too deeply to be a notebook. {_FORMAT_ADVICE}") from error
    except UnicodeDecodeError as error:
        raise UnreadableSubmissionError(
            f"{name} is cut off, or was not saved as UTF-8. Save it again from Jupyter."
        ) from error
    except ValueError as error:
        if re.match(rb"\[\s*\w", prefix):
            return None
        raise UnreadableSubmissionError(
            f"{name} is a notebook that is cut off or damaged ({error}). Save or download it again, and hand that in."
        ) from error
    try:
        worksheets = [document] if "cells" in document else document["worksheets"]
        cells = [_parse_notebook_cell(cell) for worksheet in worksheets for cell in worksheet["cells"] if cell]
    except (KeyError, TypeError, AttributeError) as error:
        raise UnreadableSubmissionError(f"{name} is JSON, but not a notebook. {_FORMAT_ADVICE}") from error
    if not cells:
        raise UnreadableSubmissionError(f"{name} is a notebook with no cells. Save your work and hand it in again.")
    if len(cells) > 1 and not cells[-1].is_text and cells[-1].source.strip() == generated_cells.CHECK_CELL_SOURCE:
        return cells[:-1]  # the generated check cell would only add time to every run
    return cells


def _parse_notebook_cell(cell: dict[str, Any]) -> Cell:
    source = cell.get("source") or cell.get("input") or ""
    # nbformat 2 stores lines without their newline characters.
    has_bare_lines = "input" in cell and isinstance(source, list) and not any("\n" in line for line in source)
    text = source if isinstance(source, str) else ("\n" if has_bare_lines else "").join(source)
    metadata = cell["metadata"] if isinstance(cell.get("metadata"), dict) else {}
    nbgrader = metadata["nbgrader"] if isinstance(metadata.get("nbgrader"), dict) else {}
    cell_id = nbgrader.get("grade_id") or cell.get("id") or metadata.get("id")  # Colab stores the id in the metadata
    is_text = cell.get("cell_type", "code") != "code"
    if is_text:
        text = embedded_images.embed_attachments(text, cell.get("attachments"))
    elif "grader.fetch(" in text:
        text = generated_cells.replace_colab_setup(text)
    text = replace_surrogates(normalize_newlines(text))
    return Cell(text, is_text=is_text, id=replace_surrogates(str(cell_id or ""))[:64])
