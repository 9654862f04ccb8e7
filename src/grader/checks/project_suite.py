"""Run the tests of a project's pytest suite in the submission's process. `grader build` writes the calls."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from grader.checks.fixtures.context import LoadFailures, get_current_case
from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure, make_exercise_error
from grader.checks.submission_tests import validate_passed_test
from grader.checks.suite_outcomes import explain_suite_outcome
from grader.runtime.testing.protocol import TestOutcome, TestRequest
from grader.runtime.testing.suite_protocol import LoadSuite, RunSuiteTest

type RequestSender = Callable[[TestRequest], TestOutcome]  # raises CallFailure if the request terminates the child


@dataclass(eq=False)
class ProjectSuite:
    """The visible tests of a project, or its hidden tests. LoadSuite describes the fields."""

    files: list[str]  # found in assets/ or data/
    test_paths: list[str]
    cases: dict[str, list[int]]
    config_path: str = ""
    answer_functions: dict[str, list[str]] = field(default_factory=dict)
    # By node id, the visible tests that run first, unscored, because a hidden test needs the state that they leave.
    prerequisites: dict[str, list[str]] = field(default_factory=dict)
    _load_request: LoadSuite | None = None

    def run_test(self, node_id: str, case_index: int, hint: str = "") -> None:
        """Run one case of the test `node_id`, and end the current check unless it passes."""
        if not (case := get_current_case()):
            raise RuntimeError("ProjectSuite.run_test can be called only from a check")
        case.hint = hint
        context, test_name = case.context, node_id.rpartition("::")[2]
        send_request = partial(context.student_backend.run_test, AccessPath(test_name, test_name))
        load_request = self._get_load_request(case.directories)
        run_request = partial(run_case, send_request, load_request, load_failures=context.suite_load_failures)
        if case_index == self.cases[node_id][0]:
            self._run_prerequisites(node_id, run_request)
        outcome = run_request(RunSuiteTest(node_id, case_index))
        case.assertion_keys.update(outcome.assertion_keys)
        context.replaced_names.update(outcome.replaced_names)
        failure = explain_suite_outcome(outcome, node_id)
        if not failure or outcome.suite.score_fraction:
            validate_passed_test(case, f"{node_id} {case_index}" if not failure else "", outcome.replaced_names)
        if failure:
            raise failure

    def _run_prerequisites(self, node_id: str, run_request: Callable[[RunSuiteTest], object]) -> None:
        for earlier_id in self.prerequisites.get(node_id, ()):
            with contextlib.suppress(CallFailure):  # the visible run has scored that
                for case_index in self.cases[earlier_id]:
                    run_request(RunSuiteTest(earlier_id, case_index, is_scored=False))

    def _get_load_request(self, directories: Iterable[Path]) -> LoadSuite:
        if not self._load_request:
            files = {path: _read_suite_file(path, directories) for path in self.files}
            self._load_request = LoadSuite(files, self.test_paths, self.config_path, self.cases, self.answer_functions)
        return self._load_request


def run_case(
    send_request: RequestSender, load_request: LoadSuite, request: RunSuiteTest, load_failures: LoadFailures
) -> TestOutcome:
    """Return the outcome of `request`, after loading the suite if the child has no session.

    If collecting the whole suite hangs or ends the session, only the test's own file is collected, so that one broken
    module does not fail the tests of the others. `load_failures` keeps a load that failed from being tried again.
    """
    if not (outcome := send_request(request)).suite.needs_loading:
        return outcome
    for test_paths in (load_request.test_paths, [request.node_id.partition("::")[0]]):
        key = (*load_request.cases, None, *test_paths)
        failure = load_failures.get(key) or _load_suite(send_request, replace(load_request, test_paths=test_paths))
        if not failure:
            return send_request(request)
        load_failures[key] = last_failure = failure
    if isinstance(last_failure, CallFailure):
        raise last_failure
    return last_failure


def _load_suite(send_request: RequestSender, request: LoadSuite) -> TestOutcome | CallFailure | None:
    """Send `request`, and return its failure, or None if the session is open."""
    try:
        outcome = send_request(request)
    except CallFailure as failure:
        return failure
    return outcome if outcome.exception else None


def _read_suite_file(path: str, directories: Iterable[Path]) -> bytes:
    for directory in directories:
        if (directory / path).is_file():
            return (directory / path).read_bytes()
    raise make_exercise_error(f"the suite's file {path} is missing. Run `grader build`")
