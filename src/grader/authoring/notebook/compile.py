"""Compile an author's notebook into the contents of an exercise's public and private files."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from msgspec import Struct, to_builtins

from grader.authoring.notebook import checks_file, parser, referenced_files
from grader.authoring.notebook.cell_arguments import CellArgumentBuilder
from grader.authoring.notebook.parser import SourceCell
from grader.authoring.notebook.project_merging import merge_compiled_files
from grader.authoring.notebook.questions import (
    JUDGE_ONLY_NAMES,
    ManualQuestion,
    TestedQuestion,
    collect_questions,
    find_names_read_by_source,
)
from grader.authoring.project.compile import TEST_INDEX_FILE, CompiledProject, compile_without_tests
from grader.authoring.project.settings import SETTINGS_FILE, read_project_settings
from grader.authoring.project.source import PROJECT_DIRECTORY, STARTER_DIRECTORY, has_project
from grader.errors import ExerciseError
from grader.exercise import regions
from grader.exercise.generator import GENERATOR_FILE
from grader.exercise.modules import make_stub
from grader.exercise.private_files import SOLUTION_FILES_DIRECTORY
from grader.exercise.settings import HiddenSettings, Mistake, Settings
from grader.exercise.source_files import read_directory_files
from grader.submission.script_splitter import split_script

MANIFEST_FILE = "compiled.json"
RESERVED_FILE_NAMES = {
    *parser.NOTEBOOK_FILE_NAMES,
    MANIFEST_FILE,
    "assets",
    SOLUTION_FILES_DIRECTORY,
    "right",
    "reference.json",
    "solution.py",
    GENERATOR_FILE,
    "hidden_checks.py",
    "hidden.toml",
    "mistakes.toml",
    "marking.toml",
    "secret.toml",
    "secret-variants.json",
}
_PROJECT_FILE_NAMES = {PROJECT_DIRECTORY, STARTER_DIRECTORY, SETTINGS_FILE, TEST_INDEX_FILE}
# Keys of the SETTINGS cell that are not copied to exercise.toml.
_NOTEBOOK_SETTINGS = ("hidden_variants", "hidden_cell_seed", "files", "private_files")


@dataclass(frozen=True)
class CompiledNotebook:
    """The contents of the files for exercises/<id> and solutions/<id>, by relative path."""

    public: dict[str, bytes]
    private: dict[str, bytes]


class WrittenFiles(Struct, frozen=True):
    """The files beside a notebook that its solution writes, by relative path."""

    outputs: list[str] = []  # output of the author's run, which is excluded from the exercise
    rewritten: list[str] = []  # input files that the solution also writes to


NO_WRITTEN_FILES = WrittenFiles()


def compile_notebook(
    path: Path,
    written_files: WrittenFiles | None = NO_WRITTEN_FILES,
    submission_ids: Collection[str] = (),
    project: CompiledProject | None = None,
) -> CompiledNotebook:
    """Compile the notebook at `path`. `written_files` is None for the trial that finds them.

    The questions in `submission_ids`, and those whose `process` says so, run in the submission's process.
    `project` is the compiled project beside the notebook. A trial omits it, and gets only the project's modules.
    """
    cells, project = parser.parse_source_cells(path), project or compile_without_tests(path.parent)
    if not (questions := collect_questions(cells)) and not project:
        raise ExerciseError(f"{path} has no questions. Add a code cell that begins `# TEST name` or `# MANUAL name`.")
    settings_cell = next((cell for cell in cells if cell.kind == "settings"), SourceCell("settings", "", "", str(path)))
    default_title = (project and read_project_settings(path.parent).title) or path.parent.name
    settings, hidden_settings = _build_settings(settings_cell, cells, default_title)
    answers = [(cell, cell.solution_source) for cell in cells if cell.kind == "code" and cell.is_answer]
    output_paths = set(written_files.outputs if written_files else ())
    public_files, private_files = _collect_referenced_files(cells, questions, settings_cell, path.parent, output_paths)
    test_files = referenced_files.find_files_used_by_code(
        [cell.body for cell in cells if cell.kind == "test"], path.parent, _list_reserved_names(path.parent)
    )
    tests_use_data = any(f"data/{name}" in public_files for name in test_files)
    rewritten_files = written_files.rewritten if written_files and tests_use_data else None
    builder = create_argument_builder(cells, path.parent, rewritten_files)
    submission_ids = {*submission_ids, *(cell.id for cell in cells if cell.header.get("process") == "submission")}
    public_sources = {
        "exercise.toml": tomli_w.dumps(settings),
        "starter.py": _render_starter(cells, questions, path),
        "checks.py": checks_file.render_public_checks(questions, builder, submission_ids),
    }
    has_hidden_settings = hidden_settings["variants"] or "cell_seed" in hidden_settings
    manual_questions = [question for question in questions if isinstance(question, ManualQuestion)]
    private_sources = {
        "solution.py": "\n".join(_format_percent_cell(cell.id, "answer", text) for cell, text in answers) or "\n",
        "hidden_checks.py": checks_file.render_hidden_checks(questions, builder, submission_ids),
        "hidden.toml": tomli_w.dumps(hidden_settings) if has_hidden_settings else "",
        "mistakes.toml": _render_mistakes_toml(cells),
        "marking.toml": _render_marking_toml(manual_questions),
    }
    public_files |= {name: text.encode() for name, text in public_sources.items()}
    private_files |= {name: text.encode() for name, text in private_sources.items() if text}
    if project:
        public_files = merge_compiled_files(public_files, project.public)
        private_files = merge_compiled_files(private_files, project.private)
    return CompiledNotebook(public_files, private_files)


def create_argument_builder(
    cells: list[SourceCell], directory: Path, rewritten_files: list[str] | None
) -> CellArgumentBuilder:
    """Return the builder for the tests in `cells`, whose notebook is in `directory`."""
    reserved_names = _list_reserved_names(directory)

    def find_files(sources: list[str]) -> set[str]:
        return referenced_files.find_files_used_by_code(sources, directory, reserved_names)

    return CellArgumentBuilder(cells, find_files, rewritten_files)


def _list_reserved_names(directory: Path) -> set[str]:
    """Return the top-level names in `directory` that are never a notebook's data."""
    return RESERVED_FILE_NAMES | _PROJECT_FILE_NAMES if has_project(directory) else RESERVED_FILE_NAMES


def _build_settings(
    settings_cell: SourceCell, cells: list[SourceCell], default_title: str
) -> tuple[dict[str, object], dict[str, object]]:
    """Return the validated contents of exercise.toml and hidden.toml."""
    markdown_text = "\n".join(regions.make_text_stub(cell.body) for cell in cells if cell.kind == "text")
    heading = re.search(r"^# +(.+)", markdown_text, re.MULTILINE)
    defaults = {
        "format": 1,
        "title": heading[1].strip() if heading else default_title,
        "follow_through": True,
        "printed_answers": False,
    }
    settings = defaults | {
        name: value for name, value in settings_cell.header.items() if name not in _NOTEBOOK_SETTINGS
    }
    hidden_settings = {"format": 1, "variants": settings_cell.header.get("hidden_variants", [])}
    if "hidden_cell_seed" in settings_cell.header:
        hidden_settings["cell_seed"] = settings_cell.header["hidden_cell_seed"]
    parser.convert_options(settings, Settings, settings_cell.location)
    parser.convert_options(hidden_settings, HiddenSettings, settings_cell.location)
    return settings, hidden_settings


def _render_starter(cells: list[SourceCell], questions: list[TestedQuestion | ManualQuestion], path: Path) -> str:
    """Return the source of starter.py. Raise ExerciseError if it does not split back into uniquely identified cells."""
    tested_questions = {question.id: question for question in questions if isinstance(question, TestedQuestion)}
    tested_names = {
        name
        for cell in cells
        if cell.kind == "test"
        for name in find_names_read_by_source(regions.strip_region_markers(cell.body, "HIDDEN TESTS"))
    }
    cell_texts = []
    for cell in cells:
        if cell.kind == "text":
            role = "answer" if cell.is_answer else ""
            cell_texts.append(_format_percent_cell(cell.id, role, regions.make_text_stub(cell.body), is_text=True))
        elif cell.kind == "code":
            role = "answer" if cell.is_answer else "raises" if "# RAISES" in cell.body else ""
            cell_texts.append(
                _format_percent_cell(cell.id, role, regions.replace_solutions_with_stubs(cell.body, tested_names))
            )
        elif cell.kind == "test" and cell is tested_questions[cell.id].cells[0]:
            cell_texts.append(_format_percent_cell(cell.id, "test", _render_visible_test(tested_questions[cell.id])))
    text = "\n".join(cell_texts)
    cell_ids = [cell.id for cell in split_script(text)[0]]
    if len(cell_ids) != len(cell_texts):
        raise ExerciseError(
            f"{path}: with the solutions removed, a bracket or a quote opens in one cell and closes in another."
        )
    if duplicate_ids := [cell_id for cell_id in cell_ids if cell_ids.count(cell_id) > 1]:
        raise ExerciseError(f"{path}: two cells have the id {duplicate_ids[0]}.")
    return text


def _render_visible_test(question: TestedQuestion) -> str:
    """Return the starter's test cell for `question`: its visible code, or a comment if a student cannot run that."""
    visible_sources = [regions.remove_regions(cell.body, "HIDDEN TESTS").strip("\n") for cell in question.cells]
    code = "\n".join(filter(None, visible_sources))
    if question.options.isolated or find_names_read_by_source(code) & JUDGE_ONLY_NAMES or not code:
        code = "# `grader check` runs this test." if question.visible_cases else "# This test is hidden."
    return f"# TEST {question.id}\n{code}"


def _format_percent_cell(cell_id: str, role: str, text: str, is_text: bool = False) -> str:
    """Return `text` as a `# %%` cell, escaping any line of it that would read as a cell marker."""
    marker = " ".join(filter(None, ["# %%", "[markdown]" if is_text else "", f"id={cell_id}", role]))
    if is_text:
        text = "\n".join(f"# {line}".rstrip() for line in text.split("\n"))
    escaped_text = re.sub(r"^#(\s*(%%|In\s*\[[\d *]*\]:?\s*$))", r"##\1", text, flags=re.MULTILINE)
    return f"{marker}\n{escaped_text}\n"


def _render_mistakes_toml(cells: list[SourceCell]) -> str:
    entries = []
    for cell in (cell for cell in cells if cell.kind == "mistake"):
        functions = [node for node in ast.parse(cell.body).body if isinstance(node, ast.FunctionDef)]
        if not functions:
            raise ExerciseError(
                f"{cell.location}: put the wrong lines under `def mistake():`, so that the notebook does not run them"
            )
        lines = cell.body.split("\n")
        code = [
            textwrap.dedent("\n".join(lines[function.body[0].lineno - 1 : function.end_lineno]))
            for function in functions
        ]
        mistake = parser.convert_options({"id": cell.id, "code": code} | cell.header, Mistake, cell.location)
        entries.append(to_builtins(mistake))
    return tomli_w.dumps({"format": 1, "mistake": entries}) if entries else ""


def _render_marking_toml(questions: list[ManualQuestion]) -> str:
    rubric = {question.id: question.options.rubric for question in questions if question.options.rubric}
    text_cells = {
        cell.id: cell.solution_source for question in questions for cell in question.answer_cells if cell.kind == "text"
    }
    return tomli_w.dumps({"format": 1, "rubric": rubric, "text_cells": text_cells}) if rubric or text_cells else ""


def _collect_referenced_files(
    cells: list[SourceCell],
    questions: list[TestedQuestion | ManualQuestion],
    settings_cell: SourceCell,
    directory: Path,
    output_paths: set[str],
) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Return the public and the private files that the notebook uses from `directory`, except `output_paths`.

    A file that only tests use goes in assets/ instead of data/, so it never reaches a student's process.
    """
    header = settings_cell.header
    variant_directories = [variant["data"] for variant in header.get("variants", []) if "data" in variant]
    hidden_directories = [variant["data"] for variant in header.get("hidden_variants", []) if "data" in variant]
    excluded_names = {*_list_reserved_names(directory), *variant_directories, *hidden_directories}

    def find_used_files(sources: Iterable[str]) -> set[str]:
        return referenced_files.find_files_used_by_code(sources, directory, excluded_names)

    def read_files(target_directory: str, paths: set[str]) -> dict[str, bytes]:
        return {f"{target_directory}/{path}": (directory / path).read_bytes() for path in sorted(paths)}

    code_cells = [cell for cell in cells if cell.kind == "code"]
    tested_questions = [question for question in questions if isinstance(question, TestedQuestion)]
    test_cells = [cell for question in tested_questions for cell in question.cells]
    data_paths = find_used_files(cell.solution_source for cell in code_cells)
    data_paths |= referenced_files.resolve_file_patterns(header.get("files", []), directory, excluded_names)
    asset_paths = find_used_files(regions.remove_regions(cell.body, "HIDDEN TESTS") for cell in test_cells)
    hidden_paths = find_used_files(case.source for question in tested_questions for case in question.hidden_cases)
    for path in asset_paths | hidden_paths:
        # A module that students complete runs in the student's process, so it is data.
        if path.endswith(".py") and make_stub((directory / path).read_bytes()):
            data_paths |= referenced_files.find_module_dependencies(path, directory, excluded_names)

    markdown_sources = [regions.make_text_stub(cell.body) for cell in cells if cell.kind == "text"]
    linked_paths = referenced_files.find_linked_files(markdown_sources, directory, excluded_names)
    # The text may link to an output file as an example, unless a test reads that file.
    linked_paths -= output_paths & (asset_paths | hidden_paths)
    asset_paths = (asset_paths - output_paths) | linked_paths
    data_paths -= output_paths
    hidden_paths -= output_paths

    private_paths = referenced_files.resolve_file_patterns(header.get("private_files", []), directory, excluded_names)
    starter_paths = find_used_files(regions.replace_solutions_with_stubs(cell.body, ()) for cell in code_cells)
    if exposed_paths := private_paths & (starter_paths | asset_paths):
        raise ExerciseError(
            f"{settings_cell.location}: {min(exposed_paths)} is among the private_files, "
            "but provided code, text or a visible test uses it"
        )
    solution_paths = data_paths & private_paths
    data_paths -= private_paths

    private_files = read_files("assets", hidden_paths - asset_paths - data_paths)
    private_files |= read_files(SOLUTION_FILES_DIRECTORY, solution_paths)
    public_files = read_files("data", data_paths) | read_files("assets", asset_paths - data_paths)
    public_files |= {
        f"{variant_directory}/{name}": content
        for variant_directory in variant_directories
        for name, content in read_directory_files(directory / variant_directory).items()
    }
    return public_files, private_files
