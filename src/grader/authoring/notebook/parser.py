"""Parse an author's notebook into text, code and directive cells (SETTINGS, TEST, MANUAL and MISTAKE)."""

import ast
import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from grader.authoring.notebook_names import NOTEBOOK_FILE_NAMES as NOTEBOOK_FILE_NAMES
from grader.errors import ExerciseError
from grader.exercise import regions
from grader.exercise.markers import RegionError, validate_spelling
from grader.exercise.starter_parser import strip_magics
from grader.submission.embedded_images import embed_attachments

Points = Annotated[float, Meta(ge=0, lt=1e6)]
_DIRECTIVE_LINE = re.compile(r"# (?:(SETTINGS)|(TEST|MANUAL|MISTAKE) +(\S+))\s*")
_HEADER_LINE = re.compile(r"# ([\w.\"-]+ *= .*|\[.*|\].*| +\S.*)")


class TestCellOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """The TOML header of a `# TEST` cell."""

    points: Points = 1
    # The part of `points` for the hidden region. If 0, the cell earns nothing unless the hidden region passes.
    hidden_points: Points = 0
    title: str = ""
    hint: str = ""
    variants: bool | None = None  # None means true if the test reads `reference`
    by_hand: bool = False
    forbid: str | list[str] = []
    needs: list[str] = []
    all_or_nothing: bool = False
    output: str | None = None
    isolated: bool = False
    last_value_is_the_score: bool = False
    process: Literal["judge", "submission"] | None = None  # None lets `build` choose
    solution_fails: bool = False


class ManualCellOptions(Struct, frozen=True, forbid_unknown_fields=True):
    """The TOML header of a `# MANUAL` cell."""

    points: Points = 1
    title: str = ""
    rubric: list[str] = []


@dataclass(frozen=True)
class SourceCell:
    """One non-empty cell of an author's notebook."""

    kind: str  # "text", "code", "settings", "test", "manual" or "mistake"
    id: str  # the cell id, or the name after TEST, MANUAL or MISTAKE
    body: str  # the source, without the directive line and the header
    location: str  # the path and cell number, for error messages
    header: dict[str, Any] = field(default_factory=dict)
    number: int = 0  # the 1-based position in the notebook

    @property
    def is_answer(self) -> bool:
        return self.kind in ("text", "code") and regions.has_solution(self.body, self.kind == "code")

    @property
    def solution_source(self) -> str:
        return regions.unwrap_solution_regions(self.body, self.kind == "code")

    def parse_options[T](self, options_type: type[T]) -> T:
        """Return the header as an `options_type`. Raise ExerciseError if it is invalid."""
        return convert_options(self.header, options_type, self.location)


def convert_options[T](options: Mapping[str, object], options_type: type[T], location: str) -> T:
    """Return `options` as an `options_type`. Raise an ExerciseError that names `location` if they are invalid."""
    try:
        return msgspec.convert(options, options_type)
    except msgspec.ValidationError as error:
        raise ExerciseError(f"{location}: {str(error).replace('`$.', '`')}") from error


def find_author_notebook(directory: Path) -> Path | None:
    """Return the path of notebook.ipynb or else notebook.py in `directory`, or None if it has neither."""
    return next((directory / name for name in NOTEBOOK_FILE_NAMES if (directory / name).is_file()), None)


def load_notebook_node(path: Path) -> Any:
    """Return the notebook at `path` as an nbformat `NotebookNode`. Raise ExerciseError if it cannot be read."""
    import jupytext

    try:
        return jupytext.reads(
            path.read_text(encoding="utf-8-sig"), fmt="ipynb" if path.suffix != ".py" else "py:percent"
        )
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}.") from error
    except Exception as error:  # nbformat's exceptions have no common base class
        raise ExerciseError(f"{path} cannot be read as a notebook: {str(error)[:200]}") from error


def parse_source_cells(path: Path) -> list[SourceCell]:
    """Return the non-empty cells of the notebook at `path`. Raise ExerciseError for invalid markup."""
    notebook = load_notebook_node(path)
    cells = []
    occurrence_counts = Counter[str]()
    has_ids = path.suffix == ".ipynb" and notebook.nbformat_minor >= 5
    for number, cell in enumerate(notebook.cells, 1):
        location, source = f"{path}, cell {number}", cell.source.replace("\r\n", "\n").strip("\n")
        if not source.strip():
            continue
        is_code = cell.cell_type == "code"
        try:
            validate_spelling(source, is_code)
            if is_code and (directive := _DIRECTIVE_LINE.fullmatch(source.partition("\n")[0])):
                cells.append(_parse_directive_cell(directive, source, location, number))
                continue
            if "HIDDEN TESTS" in source and regions.remove_regions(source, "HIDDEN TESTS") != source:
                raise ExerciseError(f"{location}: hidden tests belong in a cell that begins `# TEST name`")
            starter_source = (
                regions.replace_solutions_with_stubs(source, ()) if is_code else regions.make_text_stub(source)
            )
        except RegionError as error:
            raise ExerciseError(f"{location}: {error}") from error
        # A cell without an id gets one that depends only on the source that students see.
        occurrence_counts[starter_source] += 1
        id_input = f"{occurrence_counts[starter_source]} {starter_source}"
        generated_id = hashlib.sha256(id_input.encode(errors="replace")).hexdigest()[:8]
        cell_id = cell.get("id", generated_id) if has_ids else generated_id
        # Embed images in the source, so that removing a solution region removes its images too.
        body = embed_attachments(source, cell.get("attachments"))
        cells.append(SourceCell("code" if is_code else "text", cell_id, body, location, number=number))
    return cells


def _parse_directive_cell(directive: re.Match[str], source: str, location: str, number: int) -> SourceCell:
    kind, cell_id = (directive[1] or directive[2]).lower(), directive[3] or "settings"
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", cell_id):
        raise ExerciseError(f"{location}: {cell_id!r} is not a valid id. Use up to 64 letters, digits, - and _")
    lines, header_line_count = source.split("\n")[1:], 0
    while header_line_count < len(lines) and _HEADER_LINE.fullmatch(lines[header_line_count]):
        header_line_count += 1
    try:
        header = tomllib.loads("\n".join(line[2:] for line in lines[:header_line_count]))
    except tomllib.TOMLDecodeError as error:
        raise ExerciseError(f"{location}: the comments under its first line are not TOML: {error}") from error
    body = "\n".join(lines[header_line_count:]).strip("\n")
    try:
        ast.parse(strip_magics(regions.strip_region_markers(body, "HIDDEN TESTS")))
    except SyntaxError as error:
        raise ExerciseError(f"{location}: {error.msg}: {(error.text or '').strip()}") from error
    return SourceCell(kind, cell_id, body, location, header, number)
