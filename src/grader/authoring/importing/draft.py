"""The mutable form of an author's notebook that an importer builds."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import nbformat
import tomli_w
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from grader.authoring.notebook.parser import SourceCell
from grader.student.starter_files import KERNEL_SPEC


@dataclass
class DraftCell:
    """One cell of a `Draft`. `header` holds the TOML options of a test or manual cell."""

    kind: str  # "text", "code", "test" or "manual"
    body: str
    id: str = ""  # the cell id, or the question id for a test or manual cell
    header: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, Any] = field(default_factory=dict)

    @property
    def source(self) -> str:
        if self.kind in ("text", "code"):
            return self.body
        return prepend_header(f"{self.kind.upper()} {self.id}", self.header, self.body)


@dataclass
class Draft:
    """An imported notebook that has not been written yet, with `notes` for the import report."""

    cells: list[DraftCell] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    student_outputs: list[str] = field(default_factory=list)  # files that each student produces, so none is copied

    def assign_manual_titles(self) -> None:
        """Title each untitled manual question with the paragraph before its answer, which is probably the prompt."""
        prompt = ""
        for cell in self.cells:
            if cell.kind == "text" and "BEGIN SOLUTION" not in cell.body:
                plain_text = re.sub(r"<[^<>]*>", "", cell.body)
                paragraphs = [paragraph for paragraph in plain_text.split("\n\n") if re.search(r"\w", paragraph)]
                prompt = " ".join(paragraphs[-1].strip("#- \n").replace("**", "").split()) if paragraphs else prompt
            elif cell.kind == "manual" and prompt:
                cell.header.setdefault("title", textwrap.shorten(prompt, 300, placeholder="..."))

    def to_bytes(self) -> bytes:
        """Return the .ipynb file. The SETTINGS cell comes first, so `cells[index]` has cell number `index + 2`."""
        cells = [
            new_code_cell(prepend_header("SETTINGS", self.settings, "from grader import reference"), id="settings")
        ]
        used_ids = {"settings"} | {cell.id for cell in self.cells if cell.kind == "test"}
        for index, cell in enumerate(self.cells):
            can_keep_id = cell.kind in ("text", "code") and cell.id and cell.id not in used_ids
            cell_id = cell.id if can_keep_id else f"imported-{index}"
            used_ids.add(cell_id)
            if cell.kind == "text":
                optional_fields = {"attachments": cell.attachments} if cell.attachments else {}
                cells.append(new_markdown_cell(cell.source, id=cell_id, **optional_fields))
            else:
                cells.append(new_code_cell(cell.source, id=cell_id))
        text: str = nbformat.writes(new_notebook(cells=cells, metadata={"kernelspec": KERNEL_SPEC}))
        return text.encode(errors="replace") + b"\n"


def get_draft_index(cell: SourceCell) -> int:
    """Return the index of `cell` in `Draft.cells`. Cell numbers start at 1, and include the SETTINGS cell."""
    return cell.number - 2


def make_content_cell(cell: Any, body: str, cell_id: str = "") -> DraftCell:
    """Return a code or text cell with `body`, and with the type and attachments of the nbformat `cell`."""
    kind = "code" if cell.cell_type == "code" else "text"
    return DraftCell(kind, body, sanitize_id(cell_id or cell.get("id", "")), attachments=cell.get("attachments", {}))


def wrap_in_solution_markers(body: str, is_code: bool) -> str:
    if is_code:
        return f"# BEGIN SOLUTION\n{body}\n# END SOLUTION" if not body.startswith("%%") else _wrap_cell_magic_body(body)
    return f"<!-- BEGIN SOLUTION -->\n{body}\n<!-- END SOLUTION -->"


def _wrap_cell_magic_body(body: str) -> str:
    magic, _, code = body.partition("\n")
    return f"{magic}\n{wrap_in_solution_markers(code, is_code=True)}"


def wrap_in_hidden_markers(body: str) -> str:
    return f"# BEGIN HIDDEN TESTS\n{body}\n# END HIDDEN TESTS"


def sanitize_id(name: object) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", str(name))[:56]


def prepend_header(directive: str, header: dict[str, Any], body: str) -> str:
    """Return `body` preceded by `directive` and the TOML form of `header`, both as comments."""
    lines = [directive, *filter(None, tomli_w.dumps(header).split("\n"))]
    return ("\n".join(f"# {line}" for line in lines) + f"\n\n{body}").strip()
