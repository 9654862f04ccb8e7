"""Compile a project into the contents of an exercise's public and private files."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import tomli_w
from msgspec.structs import asdict

from grader.authoring.project.checks_file import render_checks
from grader.authoring.project.dry_run import describe_exception, open_dry_runner
from grader.authoring.project.imports import ImportGraph
from grader.authoring.project.layout import ProjectLayout, classify_files, is_conftest
from grader.authoring.project.questions import SuiteQuestion, make_questions
from grader.authoring.project.report import list_notes
from grader.authoring.project.settings import ManualSettings
from grader.authoring.project.source import has_project, load_project_source
from grader.authoring.project.suites import SuiteAnalysis, analyze_suite, make_suite
from grader.errors import ExerciseError
from grader.exercise.features import reads_loaded_modules
from grader.exercise.private_files import SOLUTION_FILES_DIRECTORY
from grader.exercise.settings import LimitSettings, Settings
from grader.values.schema import RaisedException

TEST_INDEX_FILE = "project.json"


@dataclass(frozen=True)
class CompiledProject:
    """The contents of the files for exercises/<id> and solutions/<id>, by relative path, and notes for the author."""

    public: dict[str, bytes]
    private: dict[str, bytes]
    notes: list[str]


def compile_project(
    layout: ProjectLayout, notebook_sources: list[str], reserved_ids: Collection[str]
) -> CompiledProject:
    """Run the suite on the solution, and compile the project. The other arguments describe its notebook, if any."""
    settings = _build_settings(layout)
    with open_dry_runner(layout, msgspec.convert(settings, Settings)) as runner:
        analysis = analyze_suite(runner, layout, notebook_sources)
    manual_settings = layout.source.settings.manual
    questions = make_questions(analysis.tests, analysis.runs, [*reserved_ids, *manual_settings])
    _validate_questions(questions, analysis.collection_errors)
    public = {
        "exercise.toml": tomli_w.dumps(settings).encode(),
        "starter.py": b"",
        "checks.py": _render_public_checks(layout, analysis, questions),
        **_add_directory("data", analysis.files.data),
        **_add_directory("assets", analysis.files.public_assets),
    }
    private = {
        "solution.py": b"",
        TEST_INDEX_FILE: _render_test_index(questions),
        **_add_directory(SOLUTION_FILES_DIRECTORY, layout.solution_files),
        **_render_hidden_files(layout, analysis, questions),
    }
    if rubric := {question_id: manual.rubric for question_id, manual in manual_settings.items() if manual.rubric}:
        private["marking.toml"] = tomli_w.dumps({"format": 1, "rubric": rubric}).encode()
    return CompiledProject(public, private, list_notes(analysis, questions))


def compile_without_tests(private_directory: Path) -> CompiledProject | None:
    """Return the modules and data of the project in `private_directory`, if any. Students must not get the result."""
    if not has_project(private_directory):
        return None
    layout = classify_files(load_project_source(private_directory))
    public = _add_directory("data", layout.provided_files | layout.suite_files | layout.stubs)
    public["exercise.toml"] = tomli_w.dumps(_build_settings(layout)).encode()
    return CompiledProject(public, _add_directory(SOLUTION_FILES_DIRECTORY, layout.solution_files), [])


def list_imported_libraries(layout: ProjectLayout) -> list[str]:
    """Return the top-level names of the libraries that running the suite on the solution may import."""
    graph = ImportGraph(layout.solved_files)
    root_paths = [*layout.test_paths, *filter(is_conftest, layout.suite_files)]
    names = {name.partition(".")[0] for name in graph.list_libraries(graph.find_closure(root_paths))}
    return sorted(names - sys.stdlib_module_names - {"gradescope_utils", "pytest", "_pytest"})


def _build_settings(layout: ProjectLayout) -> dict[str, object]:
    """Return the contents of exercise.toml."""
    project_settings = layout.source.settings
    default_limits = asdict(LimitSettings())
    return {
        "format": 1,
        "title": project_settings.title or layout.source.directory.name,
        "secret_variant": False,
        "printed_answers": False,
        "libraries": project_settings.libraries,
        "modules": sorted(layout.stubs),
        "imports": ["pytest", *_list_preloaded_modules(layout)],
        "limits": {
            name: value for name, value in asdict(project_settings.limits).items() if value != default_limits[name]
        },
    }


def _list_preloaded_modules(layout: ProjectLayout) -> list[str]:
    """Return the libraries, with those of their submodules that the starter names. The solution's would be a hint."""
    if any(reads_loaded_modules(content.decode(errors="replace")) for content in layout.suite_files.values()):
        return []
    libraries, starter_files = list_imported_libraries(layout), layout.provided_files | layout.stubs
    submodules = ImportGraph(starter_files).list_libraries(starter_files)
    return sorted({*libraries, *(name for name in submodules if name.partition(".")[0] in libraries)})


def _validate_questions(questions: list[SuiteQuestion], collection_errors: Mapping[str, RaisedException]) -> None:
    if not all(question.is_manual for question in questions):
        return
    reasons = [f"{path}: {describe_exception(exception)}" for path, exception in collection_errors.items()]
    reasons += [f"{question.test.node_id}: {question.run.blocker}" for question in questions]
    reason = reasons[0] if reasons else "pytest collects none, or skips them all."
    raise ExerciseError(f"No test can run on the solution. {reason}")


def _render_public_checks(layout: ProjectLayout, analysis: SuiteAnalysis, questions: list[SuiteQuestion]) -> bytes:
    visible_questions = [question for question in questions if not (question.is_manual or question.test.is_hidden)]
    manual_questions = {
        question.id: ManualSettings(question.points, question.title) for question in questions if question.is_manual
    }
    cases = {question.test.node_id: question.run.case_indexes for question in visible_questions}
    suite = make_suite(layout, analysis.files, cases, is_hidden=False)
    return render_checks(suite, visible_questions, manual_questions | layout.source.settings.manual).encode()


def _render_hidden_files(
    layout: ProjectLayout, analysis: SuiteAnalysis, questions: list[SuiteQuestion]
) -> dict[str, bytes]:
    """Return hidden_checks.py and the private assets, or nothing if no automatic question is hidden."""
    questions = [question for question in questions if not question.is_manual]
    if not (hidden_questions := [question for question in questions if question.test.is_hidden]):
        return {}
    cases = {
        question.test.node_id: question.run.case_indexes
        for question in questions
        if question.test.is_hidden or question.test.node_id in analysis.prerequisite_ids
    }
    checks = render_checks(make_suite(layout, analysis.files, cases, is_hidden=True), hidden_questions, {})
    return {"hidden_checks.py": checks.encode(), **_add_directory("assets", analysis.files.private_assets)}


def _render_test_index(questions: list[SuiteQuestion]) -> bytes:
    entries = [{"node_id": question.test.node_id, "question_id": question.id} for question in questions]
    return msgspec.json.format(msgspec.json.encode({"format": 1, "tests": entries})) + b"\n"


def _add_directory(directory: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{directory}/{path}": content for path, content in files.items()}
