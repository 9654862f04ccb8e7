"""Handle the judge's requests about a project's suite. One pytest session serves all the tests of a run."""

import builtins
import contextlib
import io
import os
import tempfile
from collections.abc import Mapping
from itertools import pairwise

import pytest
from msgspec.structs import replace

from grader.runtime.execution_context import ExecutionContext
from grader.runtime.output_capture import capture
from grader.runtime.testing import gradescope, library_guard
from grader.runtime.testing.answer_functions import AnswerFunctions
from grader.runtime.testing.assertion_tracking import RECORDER_NAME
from grader.runtime.testing.failure_description import truncate_text
from grader.runtime.testing.protocol import MAX_ASSERTION_KEYS, MAX_REPLACED_NAMES, TestOutcome
from grader.runtime.testing.pytest_session import PytestSession, RaisedError
from grader.runtime.testing.suite_directory import prepare_directory
from grader.runtime.testing.suite_failures import FailureDescriber, select_error
from grader.runtime.testing.suite_listing import describe_test
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest, SuiteReport


class SuiteRunner:
    """The suite of `request`, in the current run of `context`. `data_files` are those of the run's dataset."""

    def __init__(self, context: ExecutionContext, request: LoadSuite, data_files: Mapping[str, bytes]) -> None:
        self._context, self._request, self._root = context, request, context.working_directory.root
        prepare_directory(context.working_directory, request.files, data_files.keys())
        gradescope.install_modules(self._root)
        capture.is_under_pytest = True
        self._assertion_keys: set[str] = set()
        vars(builtins)[RECORDER_NAME] = self._assertion_keys.add
        functions = AnswerFunctions(request.answer_functions, data_files, context.load_request.submission)
        self._describer = FailureDescriber(self._root, request.files.keys(), functions)
        self._session = PytestSession(request)
        self._is_open = False
        self._next_items: dict[pytest.Function, pytest.Function] = {}
        self._replaced_at_import: list[str] = []
        self._replaced_by_test: dict[str, list[str]] = {}  # by node id
        modules = [content for path, content in request.files.items() if path.endswith(".py")]
        self._suite_source = b"\n".join(modules).decode(errors="replace")
        context.exempt_from_forbid(modules)

    def collect_tests(self) -> TestOutcome:
        """Collect the tests. The outcome has an exception only if the whole session failed."""
        try:
            self._session.collect_items()
        except BaseException as error:
            self.close()
            return self._describer.describe_error(RaisedError(error))
        self._is_open = True
        library_guard.guard_test_modules({items[0].module for items in self._session.items.values()})
        self._replaced_at_import = library_guard.find_replaced_names(self._suite_source, ())
        self._discard_forbidden_uses()  # what runs on import belongs to no test
        requests = [RunSuiteTest(node_id, index) for node_id, cases in self._request.cases.items() for index in cases]
        self._next_items = dict(pairwise(filter(None, map(self._find_item, requests))))
        return TestOutcome(suite=self._list_tests() if self._request.lists_tests else SuiteReport())

    def run_test(self, request: RunSuiteTest) -> TestOutcome:
        if not self._is_open or request.node_id.partition("::")[0] not in self._request.test_paths:
            return TestOutcome(suite=SuiteReport(needs_loading=True))
        if not (item := self._find_item(request)):
            return self._describe_missing_test(request.node_id)
        self._assertion_keys.clear()
        self._describer.functions.last_called_stub = ""
        try:
            raised = select_error(self._session.run_item(item, self._next_items.get(item)))
        except BaseException as error:  # KeyboardInterrupt and `pytest.exit` end a session
            self.close()
            raised = RaisedError(error)
        if not request.is_scored:
            self._discard_forbidden_uses()
        outcome = self._describer.describe_error(raised) if raised else TestOutcome()
        report = replace(
            outcome.suite,
            case_name=truncate_text(item.name),
            replacement_message=truncate_text(str(getattr(item.function, "__hide_errors__", ""))),
            score_fraction=gradescope.take_score_fraction(item.function),
        )
        if raised and not report.score_fraction:
            return replace(outcome, suite=report)
        return replace(
            outcome,
            suite=report,
            assertion_keys=sorted(self._assertion_keys)[:MAX_ASSERTION_KEYS],
            replaced_names=self._find_replaced_names(request),
        )

    def close(self) -> None:
        self._is_open = False
        self._session.close()

    def _discard_forbidden_uses(self) -> None:
        if self._context.forbidden_uses:
            self._context.forbidden_uses.begin_check()

    def _find_item(self, request: RunSuiteTest) -> pytest.Function | None:
        items = self._session.items.get(request.node_id, [])
        return items[request.case_index] if request.case_index < len(items) else None

    def _find_replaced_names(self, request: RunSuiteTest) -> list[str]:
        """Search after a test's first passing case and after its last case, since a search outlasts most cases."""
        is_last_case = request.case_index == self._request.cases[request.node_id][-1]
        if is_last_case or request.node_id not in self._replaced_by_test:
            self._replaced_by_test[request.node_id] = library_guard.find_replaced_names(self._suite_source, ())
        names = {*self._replaced_at_import, *self._replaced_by_test[request.node_id]}
        return [truncate_text(name) for name in sorted(names)[:MAX_REPLACED_NAMES]]

    def _describe_missing_test(self, node_id: str) -> TestOutcome:
        for collector_id, raised in self._session.collection_errors.items():
            if collector_id in ("", ".") or node_id.startswith((f"{collector_id}::", f"{collector_id}/")):
                return self._describer.describe_error(raised)
        return self._describer.describe_error(RaisedError(LookupError("pytest did not collect this test")))

    def _list_tests(self) -> SuiteReport:
        errors = {
            collector_id: exception
            for collector_id, raised in self._session.collection_errors.items()
            if not raised.is_skip and (exception := self._describer.describe_error(raised).exception)
        }
        tests = [describe_test(node_id, items) for node_id, items in self._session.items.items()]
        return SuiteReport(tests=tests, collection_errors=errors)


def warm_up_pytest() -> None:
    """Run a tiny suite in the fork server, so that no child pays for pytest's imports and first calls."""
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.chdir(directory),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        session = PytestSession(LoadSuite({}, [os.devnull]))
        session.collect_items()
        session.close()
