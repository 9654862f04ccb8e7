"""Collect a project's suite and run it on the solution, in a confined child."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from grader.authoring.project.layout import ProjectLayout
from grader.checks.fixtures.context import LoadFailures
from grader.checks.project_suite import run_case
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure
from grader.engine.grader import Grader
from grader.exercise.dataset import Dataset
from grader.exercise.loader import Exercise
from grader.exercise.settings import Settings
from grader.file_io import replace_file
from grader.runtime.testing.protocol import TestOutcome, TestRequest
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest, SuiteReport
from grader.sandbox.session import ChildTerminatedError, Session
from grader.submission.parser import Module, Submission
from grader.values.schema import RaisedException

# What a test raises when it lacks a library, a file, a fixture, a process or the network, whatever the answer is.
_BLOCKING_EXCEPTION_NAMES = {
    *("ModuleNotFoundError", "PackageNotFoundError", "FixtureLookupError", "MemoryError"),
    *("NoProcessesError", "PermissionError", "FileNotFoundError", "OSError"),
    *("URLError", "gaierror", "ConnectionError", "ConnectError"),
}


@dataclass
class TestRun:
    """The solution's result on all the cases of one test."""

    case_indexes: list[int] = field(default_factory=list)  # those that were not skipped
    failure: str = ""  # why the solution fails the test
    blocker: str = ""  # why the test cannot run at all


class DryRunner:
    """Runs the suite of `layout` on its solution."""

    def __init__(self, grader: Grader, layout: ProjectLayout) -> None:
        self._grader, self._layout = grader, layout

    def list_tests(self) -> SuiteReport:
        """Collect the whole suite. If that ends the session, collect each file by itself."""
        layout = self._layout
        request = LoadSuite(layout.suite_files, layout.test_paths, layout.config_path, lists_tests=True)
        with self._open_session(layout.provided_files | layout.stubs) as session:
            if not (outcome := _load_suite(session, request)).exception:
                return outcome.suite
            outcomes = {path: _load_suite(session, replace(request, test_paths=[path])) for path in layout.test_paths}
        errors = {path: outcome.exception for path, outcome in outcomes.items() if outcome.exception}
        for outcome in outcomes.values():
            errors |= outcome.suite.collection_errors
        tests = [test for outcome in outcomes.values() for test in outcome.suite.tests]
        return SuiteReport(tests=tests, collection_errors=errors)

    def run_tests(self, request: LoadSuite, data_files: dict[str, bytes]) -> dict[str, TestRun]:
        """Run the cases of `request` as grading will, and return the results by node id."""
        runs = {node_id: TestRun() for node_id in request.cases}
        if not runs:
            return runs
        load_failures: LoadFailures = {}
        with self._open_session(data_files) as session:
            for node_id, case_indexes in request.cases.items():
                for case_index in case_indexes:
                    case = RunSuiteTest(node_id, case_index)
                    try:
                        outcome = run_case(
                            lambda message: _send_request(session, message), request, case, load_failures
                        )
                    except CallFailure as failure:
                        runs[node_id].blocker = describe_exception(failure.raised)
                        break
                    _record_outcome(runs[node_id], case_index, outcome)
        return runs

    @contextmanager
    def _open_session(self, data_files: dict[str, bytes]) -> Iterator[Session]:
        solution = Submission("solution.py", "cells", [], helper_files=self._layout.solution_files)
        solution = replace(solution, modules=[Module(path, path, is_edited=True) for path in self._layout.stubs])
        with self._grader.open_recording_executor(solution) as executor:
            executor.session.start_run(Dataset(files=data_files), [])
            yield executor.session


@contextmanager
def open_dry_runner(layout: ProjectLayout, settings: Settings) -> Iterator[DryRunner]:
    """Yield a runner whose sandbox has the libraries and the limits in `settings`."""
    with tempfile.TemporaryDirectory() as directory:
        for path, stub in layout.stubs.items():
            replace_file(Path(directory, "data", path), stub)
        with Grader.create_for_build(Exercise(Path(directory), settings, "")) as grader:
            yield DryRunner(grader, layout)


def describe_exception(exception: RaisedException) -> str:
    first_line = exception.message.strip().partition("\n")[0]
    return f"{exception.type_name}: {first_line}" if first_line else exception.type_name


def _send_request(session: Session, request: TestRequest) -> TestOutcome:
    try:
        return session.send_check_request(request, TestOutcome)
    except ChildTerminatedError as error:
        raised = RaisedException("its process ended", error.kind)
        raise CallFailure(AccessPath("", ""), raised, is_terminated=True) from None


def _load_suite(session: Session, request: LoadSuite) -> TestOutcome:
    try:
        return _send_request(session, request)
    except CallFailure as failure:
        return TestOutcome(exception=failure.raised)


def _record_outcome(run: TestRun, case_index: int, outcome: TestOutcome) -> None:
    if outcome.suite.is_skipped:
        return
    run.case_indexes.append(case_index)
    exception, score_fraction = outcome.exception, outcome.suite.score_fraction
    if exception and exception.type_name in _BLOCKING_EXCEPTION_NAMES:
        run.blocker = run.blocker or describe_exception(exception)
    elif exception:
        run.failure = run.failure or describe_exception(exception)
    elif score_fraction not in (None, 1):
        run.failure = run.failure or f"it earns {score_fraction:.0%} of the points"
