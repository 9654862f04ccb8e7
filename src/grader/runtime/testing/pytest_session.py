"""Hold a pytest session open, so that the judge can request its tests one at a time."""

import ast
import contextlib
import importlib.util
import os
import shlex
import sys
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

import pytest
from _pytest.assertion import rewrite
from _pytest.config import _prepareconfig
from _pytest.unittest import TestCaseFunction

from grader.runtime.testing.assertion_tracking import mark_assertions
from grader.runtime.testing.suite_protocol import LoadSuite

# Autoloading is disabled, since it would find a student's plugins, and those that reorder or distribute tests. Each of
# these installed plugins is loaded if the suite has the word on the left.
_PLUGIN_ARGUMENTS = {
    b"mocker": ("pytest_mock",),
    b"asyncio": ("pytest_asyncio.plugin",),
    b"anyio": ("anyio.pytest_plugin",),
    b"timeout": ("pytest_timeout",),
    b"mark.order": ("pytest_order.plugin",),
    b"mark.dependency": ("pytest_dependency",),
    b"datadir": ("pytest_datadir.plugin",),
    b"hypothesis": ("_hypothesis_pytestplugin", "--hypothesis-seed=0"),
}
_FIXED_ARGUMENTS = (
    *("--disable-plugin-autoload", "--basetemp=.pytest-tmp", "--capture=sys", "--maxfail=0"),
    *("--tb=no", "--color=no", "--quiet", "--no-header"),
    *(f"-pno:{name}" for name in ("faulthandler", "junitxml", "pastebin", "stepwise", "doctest")),
)


@dataclass(frozen=True)
class RaisedError:
    """An exception that kept a test from passing."""

    error: BaseException
    is_skip: bool = False  # pytest reports a skip or an expected failure
    is_in_subtest: bool = False


class PytestSession:
    """A session in the current directory. It is also the plugin that restricts collection and observes reports."""

    def __init__(self, request: LoadSuite) -> None:
        self._request, self._root = request, Path.cwd()
        test_paths = [self._root / path for path in request.test_paths]
        self._collected_paths = {*test_paths, *(parent for path in test_paths for parent in path.parents)}
        self._exit_stack = contextlib.ExitStack()
        self._last_exception: BaseException | None = None
        self._errors: list[RaisedError] = []
        self.items: dict[str, list[pytest.Function]] = {}  # by node id without parameters
        self.collection_errors: dict[str, RaisedError] = {}  # by the node id of the collector

    def collect_items(self) -> None:
        """Configure pytest and collect `items`. An error in the top-level conftest.py, or SystemExit, propagates."""
        rewrite_asserts = rewrite.rewrite_asserts

        def mark_and_rewrite_asserts(module: ast.Module, *arguments: Any) -> None:
            rewrite_asserts(mark_assertions(module), *arguments)

        self._exit_stack.enter_context(mock.patch.object(pytest.ExceptionInfo, "getrepr", _format_exception_type))
        with mock.patch.object(rewrite, "rewrite_asserts", mark_and_rewrite_asserts):
            config = _prepareconfig(self._build_arguments(), [self])
            self._exit_stack.callback(config._ensure_unconfigure)
            config._do_configure()
            session = pytest.Session.from_config(config)
            config.hook.pytest_sessionstart(session=session)
            config.hook.pytest_collection(session=session)
        for item in session.items:
            if isinstance(item, pytest.Function) and item.parent:
                self.items.setdefault(f"{item.parent.nodeid}::{item.originalname}", []).append(item)

    def run_item(self, item: pytest.Function, next_item: pytest.Function | None) -> list[RaisedError]:
        """Run `item`, tear down the fixtures that `next_item` does not share, and return the errors in order."""
        self._errors = []
        with contextlib.suppress(Exception):  # this does nothing if `item` was the previous call's `next_item`
            item.session._setupstate.teardown_exact(item)
        if isinstance(item, TestCaseFunction) and not hasattr(item, "addSubTest"):
            self._add_subtest_support(item)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=next_item)
        return self._errors

    def close(self) -> None:
        """Undo pytest's changes to the process, such as its import hook and its output capture."""
        with contextlib.suppress(Exception):
            self._exit_stack.close()

    def _add_subtest_support(self, item: TestCaseFunction) -> None:
        """Make `item` report each `subTest` block as pytest 9 does. In pytest 8, one that skips ends the whole test."""
        add_test_skip = item.addSkip

        def add_subtest(_test_case: object, _subtest: object, exception_info: object) -> None:
            if exception_info:
                self._record_subtest_error(item)

        def add_skip(test_case: Any, reason: str) -> None:
            if test_case is item.instance:
                add_test_skip(test_case, reason)
            else:
                self._record_subtest_error(item)

        vars(item).update(addSubTest=add_subtest, addSkip=add_skip, failfast=False)

    def _record_subtest_error(self, item: pytest.Function) -> None:
        """Record the exception that unittest is handling, which ended a subtest of `item`."""
        error = sys.exception() or AssertionError()

        def raise_error() -> NoReturn:
            raise error

        report = item.ihook.pytest_runtest_makereport(item=item, call=pytest.CallInfo.from_call(raise_error, "call"))
        self._record_report(report, is_in_subtest=True)

    def _record_report(self, report: pytest.TestReport, is_in_subtest: bool) -> None:
        if not report.passed:
            error = self._last_exception or AssertionError(report.longreprtext)
            self._errors.append(RaisedError(error, report.skipped, is_in_subtest))

    def _build_arguments(self) -> list[str]:
        request = self._request
        file_names = shlex.join(sorted({Path(path).name for path in request.test_paths}))
        arguments = [*_FIXED_ARGUMENTS, f"--rootdir={self._root}", f"--confcutdir={self._root}"]
        arguments += ["-c", request.config_path or os.devnull, "-o", f"python_files={file_names}"]
        arguments += ["-o", "required_plugins="]
        code = b"\n".join(text for path, text in request.files.items() if path.endswith(".py"))
        for word, (module_name, *options) in _PLUGIN_ARGUMENTS.items():
            if word in code and importlib.util.find_spec(module_name.partition(".")[0]):
                arguments += ["-p", module_name, *options]
        return arguments

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, parser: pytest.Parser, args: list[str]) -> Generator[None, Any, Any]:
        """Drop the options in `addopts` whose plugin is not loaded, such as `--cov src` or `-n auto`."""
        result = yield
        known_options, unknown_options = parser.parse_known_and_unknown_args(args)
        for option in unknown_options:
            index = args.index(option)
            has_value = "=" not in option and args[index + 1] in known_options.file_or_dir
            del args[index : index + 1 + has_value]
        return result

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return None if collection_path in self._collected_paths else True

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if not report.passed:
            self.collection_errors[collector.nodeid] = RaisedError(report.call.excinfo.value, report.skipped)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield  # pytest's unittest plugin sets `call.excinfo` here
        self._last_exception = call.excinfo.value if call.excinfo else None
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._record_report(report, is_in_subtest=type(report).__name__.lower() == "subtestreport")


def _format_exception_type(exception_info: pytest.ExceptionInfo[BaseException], *_: object, **__: object) -> str:
    """Stand in for pytest's traceback, which nobody reads. Formatting one is slow, and lists unreadable directories."""
    return exception_info.typename
