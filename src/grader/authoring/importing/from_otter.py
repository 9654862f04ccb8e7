"""Translate an Otter master notebook."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from grader.authoring.importing.draft import (
    Draft,
    DraftCell,
    make_content_cell,
    sanitize_id,
    wrap_in_hidden_markers,
    wrap_in_solution_markers,
)
from grader.authoring.importing.otter_blocks import get_boundary_name, split_fenced_blocks, validate_blocks
from grader.authoring.notebook import referenced_files
from grader.errors import ExerciseError
from grader.exercise import regions
from grader.exercise.starter_parser import parse_cell_ast
from grader.submission.script_splitter import Cell

_TEST_CONFIG = re.compile(
    r'\A.{0,8}?"{1,3}\s*#\s*BEGIN TEST CONFIG\s*\n(.*?)^"{1,3};?\s*#\s*END TEST CONFIG.*?$', re.DOTALL | re.MULTILINE
)


@dataclass
class _OtterQuestion:
    config: dict[str, Any]
    block: str = ""  # the open block: "PROMPT", "SOLUTION", "TESTS" or ""
    tests: list[Any] = field(default_factory=list)


def is_otter_notebook(notebook: Any) -> bool:
    return any(get_boundary_name(cell) == "BEGIN QUESTION" for cell in split_fenced_blocks(notebook.cells))


def translate_otter_notebook(notebook: Any, directory: Path) -> Draft:
    """Return the draft for `notebook`. The paths in its configuration are relative to `directory`."""
    draft, config, question = Draft(), dict[str, Any](), None
    cells = [cell for cell in split_fenced_blocks(notebook.cells) if not _is_ignored(cell)]
    validate_blocks(cells)
    for cell in cells:
        boundary_name = get_boundary_name(cell)
        block_config = _parse_yaml(cell.source) if boundary_name else {}
        if boundary_name == "ASSIGNMENT CONFIG":
            config = block_config
            if config_file := block_config.get("config_file"):
                config = _parse_yaml((directory / config_file).read_text()) | block_config
        elif boundary_name == "BEGIN QUESTION":
            question = _OtterQuestion(block_config)
        elif boundary_name == "END QUESTION" and question:
            draft.cells += _make_question_cells(question, config)
            question = None
        elif boundary_name and question:
            question.block = boundary_name.removeprefix("BEGIN ") if boundary_name.startswith("BEGIN") else ""
        elif question and question.block == "TESTS":
            if cell.cell_type == "code" and cell.source.strip():
                question.tests.append(cell)
        else:
            draft.cells.append(_convert_content_cell(cell, question))
    draft.settings |= _convert_settings(config)
    draft.student_outputs = [str(path) for path in config.get("student_files") or ()]
    _assign_student_seed(draft, config)
    _hide_tests_of_private_files(draft, directory)
    return draft


def _is_ignored(cell: Any) -> bool:
    """Return whether Otter drops `cell`. It allows any text after the marker."""
    return bool(re.match(r"##\s*ignore\s*##|#\s*ignore", cell.source.partition("\n")[0], re.IGNORECASE))


def _hide_tests_of_private_files(draft: Draft, directory: Path) -> None:
    """Hide each test that uses one of Otter's `autograder_files`, since it cannot pass on a student's machine."""
    private_names = referenced_files.resolve_file_patterns(draft.settings.get("private_files", []), directory, ())
    for test in (cell for cell in draft.cells if cell.kind == "test"):
        visible_source = regions.remove_regions(test.body, "HIDDEN TESTS")
        if used_names := private_names & referenced_files.find_files_used_by_code([visible_source], directory, ()):
            test.body = wrap_in_hidden_markers(test.body)
            draft.notes.append(
                f"A test of {test.id} is now hidden, since it uses the autograder's file {min(used_names)}."
            )


def _parse_yaml(text: str) -> dict[str, Any]:
    try:
        document = yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ExerciseError(f"a configuration block is not valid YAML: {text[:200]!r}") from error
    return document if isinstance(document, dict) else {}


def _convert_settings(config: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name, otter_name in (("files", "files"), ("private_files", "autograder_files")):
        if config.get(otter_name):
            settings[name] = [str(path) for path in config[otter_name]]
    grading_seed, variable, student_value = _read_seeds(config)
    if grading_seed is not None:
        settings["hidden_cell_seed"] = {"value": grading_seed, "variable": variable}
    if grading_seed is not None and variable:  # the notebook may never assign the variable itself
        public_seed = student_value if isinstance(student_value, int) else int(grading_seed == 0)
        settings["cell_seed"] = {"value": public_seed, "variable": variable}
    return settings


def _read_seeds(config: dict[str, Any]) -> tuple[Any, str, Any]:
    """Return the grading seed or None, the variable that takes it or "", and that variable's value for students."""
    seed_config, generate_config = config.get("seed") or {}, config.get("generate")
    if seed_config.get("variable"):
        return seed_config.get("autograder_value"), str(seed_config["variable"]), seed_config.get("student_value")
    if isinstance(generate_config, dict):
        return generate_config.get("seed"), generate_config.get("seed_variable") or "", None
    return None, "", None


def _assign_student_seed(draft: Draft, config: dict[str, Any]) -> None:
    """Replace the value in each assignment to the seed variable, as Otter does in the students' notebook."""
    seed = config.get("seed") or {}
    if variable := seed.get("variable"):
        assignment = re.compile(rf"^([ \t]*{re.escape(str(variable))}[ \t]*=)(?!=)[^#\n]*[^#\s]", re.MULTILINE)
        for cell in (cell for cell in draft.cells if cell.kind == "code"):
            cell.body = assignment.sub(lambda match: f"{match[1]} {seed.get('student_value')}", cell.body)


def _convert_content_cell(cell: Any, question: _OtterQuestion | None) -> DraftCell:
    source, block = _strip_ignored_lines(cell.source), question.block if question else ""
    if cell.cell_type == "code":
        # Otter removes `# SEED` lines for students, so the solution must also rely on the cell seed.
        source = re.sub(r"^.*#\s*SEED[ \t]*(\n|\Z)", "", source, flags=re.MULTILINE)
        if block in ("SOLUTION", "PROMPT") and not regions.has_solution(source, is_code=True):
            # Students may edit this cell, and an empty solution region makes it an answer cell.
            source += "\n# BEGIN SOLUTION NO PROMPT\n# END SOLUTION"
    elif block == "SOLUTION" and "otter_include" not in cell.metadata.get("tags", ()):
        source = wrap_in_solution_markers(source, is_code=False)
    elif block == "PROMPT":
        source += f"\n\n{wrap_in_solution_markers('', is_code=False)}"
    return make_content_cell(cell, source)


def _strip_ignored_lines(source: str) -> str:
    source = re.sub(r"^[ \t]*#\s*BEGIN\s*IGNORE", "# BEGIN IGNORE", source, flags=re.MULTILINE | re.IGNORECASE)
    return re.sub(r"^.*# IGNORE[ \t]*(\n|\Z)", "", regions.remove_regions(source, "IGNORE"), flags=re.MULTILINE)


def _make_question_cells(question: _OtterQuestion, config: dict[str, Any]) -> list[DraftCell]:
    question_config, question_id = question.config, sanitize_id(question.config.get("name", "question"))
    tests = [_make_test_cell(question_id, cell, config) for cell in question.tests]
    if question_config.get("manual"):
        return _make_manual_cells(question_id, question_config.get("points"), tests)
    test_points = _distribute_points(question_config.get("points"), [test.header["points"] for test in tests])
    for test, points in zip(tests, test_points, strict=True):
        test.header["points"] = points
        if question_config.get("all_or_nothing"):
            test.header["all_or_nothing"] = True
    return tests


def _make_manual_cells(question_id: str, points: Any, tests: list[DraftCell]) -> list[DraftCell]:
    """Return a manual cell worth `points`, followed by `tests`, which keep their own points only if it has none."""
    manual_points = points if isinstance(points, int | float) else 0
    for test in tests:
        test.id = f"{question_id}-tests"
        test.header["points"] = 0 if manual_points else test.header["points"] or 0
    return [DraftCell("manual", "", question_id, {"points": manual_points}), *tests]


def _make_test_cell(question_id: str, cell: Any, assignment_config: dict[str, Any]) -> DraftCell:
    is_doctest = (assignment_config.get("tests") or {}).get("ok_format", True)
    source = _strip_ignored_lines(cell.source)
    config = _parse_yaml(config_match[1]) if (config_match := _TEST_CONFIG.match(source)) else {}
    first_line, _, remaining_source = source.partition("\n")
    is_hidden = first_line.lstrip().startswith("#") and bool(re.search(r"\bhidden\b", first_line, re.IGNORECASE))
    if config_match:
        source = source[config_match.end() :]
    elif is_hidden:
        source = remaining_source
    source = source.strip("\n")
    header: dict[str, Any] = {"points": config.get("points"), "variants": False, "isolated": True}
    if config.get("failure_message"):
        header["hint"] = str(config["failure_message"])
    statements = parse_cell_ast(Cell(source)).body
    first_statement, is_single_statement = next(iter(statements), None), len(statements) == 1
    if isinstance(first_statement, ast.FunctionDef) and (is_single_statement or not is_doctest):
        # Otter calls a test function with the student's variables of the same names as its parameters.
        arguments = [
            "globals()" if parameter.arg == "env" else parameter.arg for parameter in first_statement.args.args
        ]
        definition = "\n".join(source.split("\n")[: first_statement.end_lineno])
        source = f"{definition}\n\n{first_statement.name}({', '.join(arguments)})"
    else:
        header["output"] = _get_expected_output(cell, source)
    if config.get("hidden", is_hidden):
        source = wrap_in_hidden_markers(source)
    return DraftCell("test", source, question_id, header)


def _get_expected_output(cell: Any, source: str) -> str:
    """Return the saved output of `cell`, without warnings. If it has none and ends in a comparison, assume "True"."""
    outputs = [output for output in cell.get("outputs", ()) if output.get("name") != "stderr"]
    texts = [output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs]
    last_statements = parse_cell_ast(Cell(source)).body[-1:]
    is_comparison = (
        last_statements
        and isinstance(last_statements[0], ast.Expr)
        and isinstance(last_statements[0].value, ast.Compare | ast.BoolOp)
    )
    return "".join(texts) or ("True" if is_comparison else "")


def _distribute_points(total: Any, test_points: list[float | None]) -> list[float]:
    """Return each test's points, dividing the rest of `total` equally among the None entries of `test_points`.

    `total` is Otter's `points` setting: a number, a list, `{each: n}` or None. A question with no points at all is
    worth 1.
    """
    if isinstance(total, list):
        if len(total) != len(test_points):
            raise ExerciseError(f"a question has {len(test_points)} tests, but {len(total)} entries in points: {total}")
        test_points, total = total, None
    if isinstance(total, dict):
        total = total.get("each", 1) * len(test_points)
    assigned_points, unassigned_count = sum(points for points in test_points if points), test_points.count(None)
    if total is None:
        total = assigned_points or 1
    return [max(total - assigned_points, 0) / unassigned_count if points is None else points for points in test_points]
