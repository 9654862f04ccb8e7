"""Translate an nbgrader source notebook."""

import ast
import re
from typing import Any

from grader.authoring.importing.draft import (
    Draft,
    DraftCell,
    make_content_cell,
    sanitize_id,
    wrap_in_hidden_markers,
    wrap_in_solution_markers,
)
from grader.exercise import regions
from grader.exercise.starter_parser import parse_cell_ast, strip_magics
from grader.submission import name_analysis
from grader.submission.script_splitter import Cell

_AUTOTEST = re.compile(r"^([ \t]*)#+ *(HASHED )?AUTOTEST +(.*)$", re.MULTILINE)


def is_nbgrader_notebook(notebook: Any) -> bool:
    return any(cell.metadata.get("nbgrader") for cell in notebook.cells)


def is_student_copy(notebook: Any) -> bool:
    """Return whether `notebook` is a released copy. nbgrader adds checksums when it removes the solutions."""
    answer_cells = [cell for cell in notebook.cells if cell.metadata.get("nbgrader", {}).get("solution")]
    has_markers = any("BEGIN SOLUTION" in cell.source for cell in notebook.cells)
    return not has_markers and any("checksum" in cell.metadata["nbgrader"] for cell in answer_cells)


def translate_nbgrader_notebook(notebook: Any) -> Draft:
    draft = Draft()
    has_points = any(cell.metadata.get("nbgrader", {}).get("grade") for cell in notebook.cells)
    for number, cell in enumerate(notebook.cells, 1):
        metadata = cell.metadata.get("nbgrader") or {}
        grade_id, points = sanitize_id(metadata.get("grade_id") or ""), float(metadata.get("points") or 0)
        question_id, is_code = grade_id or f"cell-{number}", cell.cell_type == "code"
        if is_code and metadata.get("grade") and not metadata.get("solution"):
            draft.cells.append(_make_test_cell(question_id, cell.source, points))
        elif metadata.get("task") or metadata.get("grade"):
            draft.cells += _make_manual_cells(cell, metadata, question_id, points)
        elif metadata.get("solution"):
            draft.cells.append(_make_answer_cell(cell, grade_id))
            if not has_points and is_code and (asserts := _extract_trailing_asserts(cell.source)):
                draft.cells.append(_make_test_cell(f"{question_id}-test", asserts, 0))
        elif is_code and ("HIDDEN TESTS" in cell.source or (not has_points and _has_provided_asserts(cell.source))):
            draft.cells.append(_make_test_cell(question_id, cell.source, 0))
        else:
            draft.cells.append(make_content_cell(cell, cell.source, grade_id))
    tests = [cell for cell in draft.cells if cell.kind == "test"]
    helper_names = {name for test in tests for name in re.findall(r"^def (\w+)", test.body, re.MULTILINE)}
    if public_names := [name for test in tests for name in _list_public_variables(test.body)]:
        draft.settings["public_answers"] = sorted(set(public_names))
    for test in tests:
        test.body = _hide_hashed_autotests(test.body)
        test.body = _AUTOTEST.sub(lambda autotest: _convert_autotest_to_assertions(autotest, helper_names), test.body)
    if not has_points:
        draft.notes.append(
            "No cell has points. Each cell with a given `assert` now has a test worth 0: set its points."
        )
    return draft


def _make_test_cell(question_id: str, source: str, points: float) -> DraftCell:
    header: dict[str, Any] = {"points": points, "variants": False}
    if points and _is_last_value_displayed(source):
        header["last_value_is_the_score"] = True
    return DraftCell("test", regions.remove_regions(source, "MARK SCHEME"), question_id, header)


def _is_last_value_displayed(source: str) -> bool:
    """Return whether Jupyter displays the value of the last statement of `source`, which nbgrader may score."""
    statements = parse_cell_ast(Cell(source)).body
    if not statements or not isinstance(last_statement := statements[-1], ast.Expr):
        return False
    if source.split("\n")[last_statement.lineno - 1].startswith("%timeit"):
        return False
    last_line = strip_magics(source).split("\n")[(last_statement.end_lineno or last_statement.lineno) - 1]
    return not last_line.encode()[last_statement.end_col_offset :].lstrip().startswith(b";")


def _list_expressions(autotest: re.Match[str]) -> list[str]:
    return [expression.strip() for expression in autotest[3].split(";") if expression.strip()]


def _list_public_variables(source: str) -> list[str]:
    """Return the variables whose values nbgrader writes into the students' copy of the test `source`."""
    autotests = [match for match in _AUTOTEST.finditer(regions.remove_regions(source, "HIDDEN TESTS")) if not match[2]]
    return [name for autotest in autotests for name in _list_expressions(autotest) if name.isidentifier()]


def _hide_hashed_autotests(source: str) -> str:
    """Move each visible HASHED AUTOTEST line of `source` into a hidden region, since its values are private."""
    sections = []
    for marker, lines in regions.split_regions(source, "HIDDEN TESTS"):
        section = "\n".join(lines)
        if marker:
            sections.append(wrap_in_hidden_markers(section))
        else:
            sections.append(
                _AUTOTEST.sub(lambda match: wrap_in_hidden_markers(match[0]) if match[2] else match[0], section)
            )
    return "\n".join(filter(None, sections)) if "HASHED AUTOTEST" in source else source


def _convert_autotest_to_assertions(autotest: re.Match[str], helper_names: set[str]) -> str:
    """Return an `assert` for each expression in the AUTOTEST line, comparing it with `reference`.

    `reference` lacks the test's own `helper_names`, so a call to one is compared with True. Most such helpers are
    predicates, and the dry run reports any that is not.
    """
    lines = []
    for expression in _list_expressions(autotest):
        expected = "True" if expression.partition("(")[0] in helper_names else f"reference.{expression}"
        lines.append(f"{autotest[1]}assert {expression} == {expected}")
    return "\n".join(lines)


def _make_answer_cell(cell: Any, cell_id: str) -> DraftCell:
    is_code = cell.cell_type == "code"
    has_regions = any(marker for marker, _ in regions.split_regions(cell.source, "SOLUTION"))
    source = regions.remove_regions(cell.source, "MARK SCHEME")
    return make_content_cell(cell, source if has_regions else wrap_in_solution_markers(source, is_code), cell_id)


def _make_manual_cells(cell: Any, metadata: dict[str, Any], question_id: str, points: float) -> list[DraftCell]:
    """Return the cells for a manually graded answer or task. A task gets an empty text cell for its answer."""
    rubric_lines = [
        line.strip() for marker, lines in regions.split_regions(cell.source, "MARK SCHEME") if marker for line in lines
    ]
    manual_cell = DraftCell("manual", "", question_id, {"points": points})
    if rubric_lines:
        manual_cell.header["rubric"] = list(filter(None, rubric_lines))
    if metadata.get("solution"):
        return [_make_answer_cell(cell, question_id), manual_cell]
    task_cell = make_content_cell(cell, regions.remove_regions(cell.source, "MARK SCHEME"), question_id)
    return [task_cell, DraftCell("text", wrap_in_solution_markers("", is_code=False)), manual_cell]


def _extract_trailing_asserts(source: str) -> str:
    """Return the asserts after the last solution region of `source`, except any whose variables are then reassigned."""
    _, marker, trailing_source = source.rpartition("END SOLUTION")
    assertions: list[ast.stmt] = []
    for node in parse_cell_ast(Cell(trailing_source.partition("\n")[2] if marker else "")).body:
        if isinstance(node, ast.Assert):
            assertions.append(node)
        else:
            assigned_names = {
                child.id for child in ast.walk(node) if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)
            }
            assertions = [
                assertion for assertion in assertions if not name_analysis.find_read_names(assertion) & assigned_names
            ]
    return "\n".join(map(ast.unparse, assertions))


def _has_provided_asserts(source: str) -> bool:
    return "BEGIN SOLUTION" not in source and any(
        isinstance(node, ast.Assert) for node in parse_cell_ast(Cell(source)).body
    )
