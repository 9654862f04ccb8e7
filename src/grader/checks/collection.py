"""Collect an exercise's checks with pytest. Cases that use fixtures also run through pytest; others are called."""

import inspect
import os
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.config import _prepareconfig
from _pytest.runner import runtestprotocol

from grader.checks.api import QuestionOptions
from grader.checks.check import CaseRunner, Check
from grader.checks.fixtures.reference import ReferenceView
from grader.checks.fixtures.student import StudentView
from grader.checks.rewriting import transformer
from grader.errors import ExerciseError
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles

_DISABLED_PLUGINS = "cacheprovider terminal faulthandler logging warnings unraisableexception threadexception junitxml"
_VIEW_FIXTURE_NAMES = ("student", "reference")
_ALLOWED_MARKS = ("parametrize", "usefixtures", "filterwarnings")
_PYTEST_LOCK = threading.RLock()  # pytest keeps global state


def collect_exercise_checks(
    exercise: Exercise, private_files: PrivateFiles | None, view_class: type[StudentView]
) -> tuple[list[Check], list[Check]]:
    """Return the public checks and the hidden checks. `view_class` is the type of their `student` fixture."""
    public_checks = _collect_file(exercise.directory / "checks.py", [exercise.directory], view_class)
    if not private_files or not private_files.checks_path.exists():
        return public_checks, []
    hidden_checks = _collect_file(private_files.checks_path, [exercise.directory, private_files.directory], view_class)
    generated_files = private_files.generated_data.files if private_files.generated_data else {}
    return public_checks, [replace(check, generated_files=generated_files) for check in hidden_checks]


def _collect_file(path: Path, directories: list[Path], view_class: type[StudentView]) -> list[Check]:
    """Collect the checks in `path`, with the conftest.py and assets/ of each of `directories`."""
    if not path.is_file():
        raise ExerciseError(f"{path} is missing.")
    with _PYTEST_LOCK, _isolate_pytest_environment():
        conftests = []
        for directory in directories:
            conftest_path = directory / "conftest.py"
            if conftest_path.is_file():
                conftest = _load_module(conftest_path)
                conftests.append(conftest)
                conftest.__name__ += str(len(conftests))  # pytest requires unique plugin names
                sys.modules["conftest"] = conftest
        plugin = _PytestPlugin(path, _load_module(path))
        items = plugin.collect_items(conftests)
    file_directories = (*(directory / "assets" for directory in reversed(directories)), directories[0] / "data")
    checks: dict[str, Check] = {}
    for item in items:
        if item.originalname not in checks:
            checks[item.originalname] = _make_check(path, item, view_class, file_directories)
        checks[item.originalname].cases.append(_make_case_runner(item, plugin))
    if not checks and not vars(plugin.module).get("ALL_ARE_HIDDEN"):
        raise ExerciseError(f"{path} has no checks. A check is a function named test_..., marked with @question.")
    return list(checks.values())


def _load_module(path: Path) -> ModuleType:
    """Load `path` with its assertions rewritten. Report any exception as an ExerciseError with the line number."""
    try:
        return transformer.load_rewritten_module(path)
    except ExerciseError:
        raise
    except (Exception, pytest.skip.Exception) as error:
        frames = traceback.extract_tb(error.__traceback__)
        line_numbers = [frame.lineno for frame in frames if frame.filename == str(path)]
        line_number = line_numbers[-1] if line_numbers else getattr(error, "lineno", 1)
        raise ExerciseError(f"{path}, line {line_number}: {type(error).__name__}: {error}") from error


def _make_check(
    path: Path, item: pytest.Function, view_class: type[StudentView], directories: tuple[Path, ...]
) -> Check:
    """Validate the function of `item` and return its `Check`, with no cases yet."""
    function = inspect.unwrap(item.function)
    location = f"{path}, line {function.__code__.co_firstlineno}"
    if not isinstance(options := getattr(item.function, "question", None), QuestionOptions):
        raise ExerciseError(f"{location}: {item.originalname} needs @question(points=...)")
    if inspect.iscoroutinefunction(function) or any(mark.name not in _ALLOWED_MARKS for mark in item.iter_markers()):
        raise ExerciseError(f"{location}: a check cannot be async, or be marked to be skipped or to fail")
    if unknown_fixtures := set(item.fixturenames) - item._fixtureinfo.name2fixturedefs.keys() - {"request"}:
        raise ExerciseError(f"{location}: there is no fixture `{unknown_fixtures.pop()}`")
    question_id = options.id or item.originalname.removeprefix("test").lstrip("_")
    title = " ".join((function.__doc__ or question_id).split())
    return Check(question_id, title, options, function, [], view_class, directories)


def _make_case_runner(item: pytest.Function, plugin: "_PytestPlugin") -> CaseRunner:
    """Return a function that runs `item`, bypassing pytest unless `item` needs fixtures or is a method.

    pytest's protocol costs about as much per case as all the rest of grading a short submission.
    """
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    is_indirect = any(mark.kwargs.get("indirect") for mark in item.iter_markers("parametrize"))
    fixtures = set(item.fixturenames) - set(_VIEW_FIXTURE_NAMES) - parameters.keys()
    has_parametrized_fixtures = bool(parameters.keys() - _get_parametrized_names(item))
    if fixtures or is_indirect or has_parametrized_fixtures or item.cls:
        return partial(plugin.run_item, item)
    requested_views = [name for name in _VIEW_FIXTURE_NAMES if name in item.fixturenames]

    def call_check_function(student: StudentView, reference: ReferenceView) -> object:
        views = {"student": student, "reference": reference}
        return item.obj(**{name: views[name] for name in requested_views}, **parameters)

    return call_check_function


def _get_parametrized_names(item: pytest.Function) -> set[str]:
    names: set[str] = set()
    for mark in item.iter_markers("parametrize"):
        argument_names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if isinstance(argument_names, str):
            argument_names = argument_names.split(",")
        names.update(name.strip() for name in argument_names)
    return names


class _PreloadedModule(pytest.Module):
    """A collector that uses the module in `config.stash`, which is already rewritten, instead of importing it."""

    def _getobj(self) -> ModuleType:
        module: ModuleType = self.config.stash[_MODULE_KEY]
        return module


_MODULE_KEY = pytest.StashKey[ModuleType]()


class _PytestPlugin:
    """A long-lived pytest session. Fixtures are torn down after each case, so no state reaches another submission."""

    def __init__(self, path: Path, module: ModuleType) -> None:
        self.path, self.module = path, module
        self.collection_error = ""
        self.views: dict[str, object] = {}
        self.return_value: object = None
        self.error: BaseException | None = None

    def collect_items(self, conftests: list[ModuleType]) -> list[pytest.Function]:
        directory = self.path.parent
        arguments = [str(self.path), "--capture=no", "--noconftest", "--assert=plain", "-c", os.devnull]
        arguments += [f"--rootdir={directory}", f"--confcutdir={directory}", "-o", "tmp_path_retention_policy=none"]
        arguments += [f"-pno:{plugin}" for plugin in _DISABLED_PLUGINS.split()]
        config = _prepareconfig(arguments, [self, self._make_fixture_module(), *conftests])
        config.stash[_MODULE_KEY] = self.module
        config._do_configure()
        session = pytest.Session.from_config(config)
        config.hook.pytest_sessionstart(session=session)
        weakref.finalize(self, config.hook.pytest_sessionfinish, session=session, exitstatus=0)
        try:
            items = session.perform_collect()
        except pytest.UsageError as error:
            self.collection_error = self.collection_error or f"{self.path}: {error}"
        if self.collection_error:
            raise ExerciseError(self.collection_error)
        return [item for item in items if isinstance(item, pytest.Function)]

    def run_item(self, item: pytest.Function, student: StudentView, reference: ReferenceView) -> object:
        """Run `item` with its fixtures. Return the check's return value, or raise the first exception."""
        with _PYTEST_LOCK:
            self.views = {"student": student, "reference": reference}
            self.return_value = self.error = None
            runtestprotocol(item, log=False, nextitem=None)
            error, return_value = self.error, self.return_value
            self.views = {}
            self.return_value = self.error = None
        if error:
            raise error
        return return_value

    def _make_fixture_module(self) -> ModuleType:
        """Return a plugin with the `student` and `reference` fixtures, session-scoped so any fixture can use them."""
        module = ModuleType("views")
        for name in _VIEW_FIXTURE_NAMES:
            vars(module)[name] = pytest.fixture(scope="session", name=name)(self._make_view_getter(name))
        return module

    def _make_view_getter(self, name: str) -> Callable[[], object]:
        return lambda: self.views[name]

    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module:
        return _PreloadedModule.from_parent(parent, path=module_path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.collection_error = f"{self.path}: {report.longreprtext.strip().splitlines()[-1]}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool:
        if not self.error:
            arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
            self.return_value = pyfuncitem.obj(**arguments)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        """Move the exception to `self.error`, since pytest's report would call `repr` on every handle."""
        if call.excinfo:
            self.error = self.error or call.excinfo.value
            call.excinfo = None
        return (yield)


@contextmanager
def _isolate_pytest_environment() -> Iterator[None]:
    """Temporarily disable pytest's plugin autoloading and environment options, and hide any imported `conftest`."""
    overrides = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    saved_variables = {name: os.environ.get(name) for name in overrides}
    conftest = sys.modules.pop("conftest", None)
    os.environ.update(overrides)
    try:
        yield
    finally:
        sys.modules.pop("conftest", None)
        if conftest:
            sys.modules["conftest"] = conftest
        for name, value in saved_variables.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
