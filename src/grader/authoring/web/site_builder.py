"""Write the static site for a lesson page."""

import hashlib
import os
from pathlib import Path

from grader.authoring.release.directories import validate_public_directory
from grader.authoring.release.leak_scan import validate_no_private_content
from grader.authoring.web import bundle, runtime
from grader.errors import UsageError
from grader.exercise.loader import Exercise
from grader.exercise.modules import get_module_stubs
from grader.exercise.private_files import PrivateFiles
from grader.file_io import replace_file
from grader.report import code_listing, html
from grader.report.charts import build_report_options
from grader.report.markdown import render_markdown
from grader.student.starter_files import KERNEL_SPEC
from grader.submission import embedded_images
from grader.submission.script_splitter import Cell

_SITE_DIRECTORY = Path(__file__).with_name("site")
_GENERATOR_META_TAG = b'<meta name="generator" content="grader lesson">'


def write_site(exercise: Exercise, private: PrivateFiles | None, output_directory: Path, self_host: bool) -> Path:
    """Write the site to `output_directory`, and return the path of index.html.

    With `self_host`, include Pyodide and the editor. Raise UsageError if students must edit a module, or if a file that
    is not from a lesson page would be overwritten.
    """
    if stubs := get_module_stubs(exercise):
        raise UsageError(
            f"Students must complete {min(stubs)}, and a lesson page cannot edit a module. Release a handout."
        )
    validate_public_directory(output_directory)
    files = {"libraries.zip": bundle.build_libraries_zip(), "lesson.zip": bundle.build_lesson_zip(exercise, private)}
    files |= {name: (_SITE_DIRECTORY / name).read_bytes() for name in ("lesson.js", "python.js", "worker.js")}
    files["slider.js"] = (html.TEMPLATE_DIRECTORY / "slider.js").read_bytes()
    version = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]  # so that no cache mixes two releases
    if self_host:
        files |= {f"runtime/{name}": content for name, content in runtime.build_self_hosted_files().items()}
    index_path = output_directory / "index.html"
    files[index_path.name] = _render_page(exercise, self_host, version)
    validate_no_private_content({name: files[name] for name in (index_path.name, "lesson.zip")}, private)
    if not (index_path.is_file() and _GENERATOR_META_TAG in index_path.read_bytes()[:1000]):
        for name in files:
            if os.path.lexists(output_directory / name):
                raise UsageError(
                    f"{output_directory / name} exists, and is not from a lesson page. Choose another --out."
                )
    for name, content in files.items():
        replace_file(output_directory / name, content)
    return index_path


def _render_page(exercise: Exercise, self_host: bool, version: str) -> bytes:
    cells = []
    for cell in exercise.starter_cells:
        is_editable = _is_editable_cell(cell, exercise)
        cell_html = "" if is_editable else _render_cell(cell, exercise)
        cells.append({"cell": cell, "is_editable": is_editable, "html": cell_html})
    editor_url = "runtime/editor/" if self_host else runtime.EDITOR_URL
    settings = {
        "id": exercise.id,
        "version": version,
        "kernel": KERNEL_SPEC,
        # The page copies these keys into localStorage, so they are part of a stored format.
        "cells": [{"id": cell.id, "source": cell.source, "prose": cell.is_text} for cell in exercise.starter_cells],
        "cellSeconds": exercise.limits.cell_seconds,
        "pyodideUrl": "runtime/pyodide/" if self_host else runtime.PYODIDE_URL,
        "editorFiles": [[editor_url + name, digest] for name, digest in runtime.EDITOR_FILE_DIGESTS.items()],
    }
    slider = build_report_options(exercise).slider
    template = html.create_jinja_environment([_SITE_DIRECTORY, html.TEMPLATE_DIRECTORY]).get_template("lesson.html")
    has_title = any(cell.is_text and cell.source.startswith("# ") for cell in exercise.starter_cells)
    return template.render(
        title=exercise.settings.title,
        has_title=has_title,
        cells=cells,
        settings=settings,
        slider=slider and slider | {"choice": None},
        cdn_url="" if self_host else runtime.CDN_URL,
    ).encode(errors="replace")


def _is_editable_cell(cell: Cell, exercise: Exercise) -> bool:
    if exercise.has_cell_roles or cell.is_text:
        return cell.role == "answer"
    return all(cell.id != provided_cell.id for provided_cell in exercise.provided_cells)


def _render_cell(cell: Cell, exercise: Exercise) -> str:
    """Return the HTML of a read-only `cell`."""
    if not cell.is_text:
        return code_listing.highlight_source(cell.source)
    source, images = embedded_images.extract_inline_images(cell.source)
    linked_images = embedded_images.find_linked_images([cell], exercise.supporting_files)
    return render_markdown(source, images | linked_images, is_trusted=True)
