"""Divide a project's provided files and suite files between the handout and the private directory."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.authoring.project.file_mentions import FileMentions
from grader.authoring.project.hidden_code import remove_hidden_tests
from grader.authoring.project.imports import ImportGraph
from grader.authoring.project.inventory import SuiteTest
from grader.authoring.project.layout import ProjectLayout, is_conftest
from grader.authoring.project.settings import SETTINGS_FILE, matches_any_pattern
from grader.errors import ExerciseError
from grader.exercise.starter_parser import strip_magics


@dataclass(frozen=True)
class DividedFiles:
    """A project's files by destination, other than its solution."""

    data: dict[str, bytes]
    public_assets: dict[str, bytes]
    private_assets: dict[str, bytes]  # what `data` and `public_assets` lack, or have without the hidden tests
    helper_paths: list[str]  # the modules in `data` that only tests import, and that a student's copy cannot replace

    def get_suite_files(self, is_hidden: bool) -> dict[str, bytes]:
        """Return the files that the visible tests or the hidden tests bring to the working directory."""
        files = {path: self.data[path] for path in self.helper_paths} | self.public_assets
        return files | self.private_assets if is_hidden else files


@dataclass(frozen=True)
class _ModuleGroups:
    """The paths of a project's modules, by what imports them."""

    answer: set[str]  # the answer modules and the notebook's cells, and what those import
    visible: set[str]  # the visible tests, and what those import
    hidden: set[str]  # the hidden tests, and what those import
    public: set[str]  # every module that students need


def divide_files(layout: ProjectLayout, tests: list[SuiteTest], notebook_sources: list[str]) -> DividedFiles:
    """Decide which files students receive. `notebook_sources` are the code cells of the notebook, if there is one."""
    cells = {f"<cell {index}>.py": strip_magics(source).encode() for index, source in enumerate(notebook_sources)}
    stripped_files = layout.solved_files | remove_hidden_tests(layout, tests) | cells
    modules = _group_modules(layout, tests, stripped_files, cells.keys())
    public_files = {path: stripped_files[path] for path in _iter_public_paths(layout, modules, stripped_files)}
    data = {path: content for path, content in public_files.items() if path in layout.provided_files}
    return DividedFiles(
        data | layout.stubs,
        public_assets={path: content for path, content in public_files.items() if path in layout.suite_files},
        private_assets={
            path: content
            for path, content in (layout.provided_files | layout.suite_files).items()
            if public_files.get(path) != content
        },
        helper_paths=sorted(((modules.visible | modules.hidden) & data.keys()) - modules.answer),
    )


def _group_modules(
    layout: ProjectLayout, tests: list[SuiteTest], stripped_files: dict[str, bytes], cell_paths: Collection[str]
) -> _ModuleGroups:
    """Follow the imports. Raise ExerciseError if students would need one of the `private_files`."""
    graph = ImportGraph(stripped_files)
    answer = graph.find_closure([*layout.stubs, *cell_paths], includes_packages=False)
    visible = graph.find_closure(_add_conftests({test.path for test in tests if not test.is_hidden}, layout))
    hidden_test_paths = _add_conftests({test.path for test in tests if test.is_hidden}, layout)
    hidden = ImportGraph(layout.solved_files).find_closure(hidden_test_paths)
    private_paths = {path for path in stripped_files if matches_any_pattern(path, layout.source.settings.private_files)}
    provided = {path for path in layout.provided_files if path.endswith(".py")} - hidden - private_paths
    public = graph.find_closure(answer | visible | provided)
    if exposed_paths := public & private_paths:
        raise ExerciseError(
            f"{layout.source.directory / SETTINGS_FILE}: {min(exposed_paths)} is among the private_files, but it is "
            "an answer module, has a visible test, or is imported by code that students get"
        )
    return _ModuleGroups(answer, visible, hidden, public)


def _iter_public_paths(
    layout: ProjectLayout, modules: _ModuleGroups, stripped_files: dict[str, bytes]
) -> Iterator[str]:
    """Yield the provided files and suite files that students get."""
    settings = layout.source.settings
    public_mentions = FileMentions(stripped_files[path] for path in modules.public)
    hidden_mentions = FileMentions(layout.solved_files[path] for path in modules.hidden)
    starter_paths = (layout.source.starter_files or {}).keys() - set(layout.test_paths)
    needed_paths = {*modules.public, *starter_paths, layout.config_path}

    def is_public(path: str) -> bool:
        if matches_any_pattern(path, settings.private_files):
            return False
        if path in needed_paths or matches_any_pattern(path, settings.files):
            return True
        if path.endswith(".py") or hidden_mentions.rank_mention(path) > public_mentions.rank_mention(path):
            return False
        # A plugin may find a test's data although no code names it. A top-level file may be an autograder's own.
        may_be_plugin_data = "/" in path and not modules.hidden
        return path in layout.provided_files or public_mentions.is_mentioned(path) or may_be_plugin_data

    return filter(is_public, (*layout.provided_files, *layout.suite_files))


def _add_conftests(test_paths: set[str], layout: ProjectLayout) -> set[str]:
    """Return `test_paths`, with each conftest.py that pytest loads for one of them."""
    directories = {parent for path in test_paths for parent in PurePosixPath(path).parents}
    return test_paths | {
        path for path in layout.suite_files if is_conftest(path) and PurePosixPath(path).parent in directories
    }
