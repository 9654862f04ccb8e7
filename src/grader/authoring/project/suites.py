"""Compose a project's visible suite and its hidden suite, and run both on the solution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from grader.authoring.project.dry_run import DryRunner, TestRun, describe_exception
from grader.authoring.project.inventory import SuiteTest, list_suite_tests
from grader.authoring.project.layout import ProjectLayout
from grader.authoring.project.visibility import DividedFiles, divide_files
from grader.exercise.definitions import list_answer_functions
from grader.runtime.testing.suite_protocol import LoadSuite
from grader.values.schema import RaisedException


@dataclass(frozen=True)
class SuiteAnalysis:
    """What the solution's runs show about a suite."""

    tests: list[SuiteTest]
    files: DividedFiles
    runs: dict[str, TestRun]  # by node id
    prerequisite_ids: set[str]  # of the visible tests that also run before the hidden tests
    collection_errors: dict[str, RaisedException]


def analyze_suite(runner: DryRunner, layout: ProjectLayout, notebook_sources: list[str]) -> SuiteAnalysis:
    """Collect the suite, divide its files, and run the visible tests and the hidden tests as grading will."""
    listing = runner.list_tests()
    tests = list_suite_tests(layout, listing.tests)
    files = divide_files(layout, tests, notebook_sources)
    scored_tests = [test for test in tests if test.is_collected and not test.description.is_leaderboard_entry]

    def run_tests(is_hidden: bool, prerequisite_ids: set[str]) -> dict[str, TestRun]:
        cases = {
            test.node_id: list(range(test.description.case_count))
            for test in scored_tests
            if test.is_hidden == is_hidden or test.node_id in prerequisite_ids
        }
        runs = runner.run_tests(make_suite(layout, files, cases, is_hidden), files.data)
        return {node_id: run for node_id, run in runs.items() if node_id not in prerequisite_ids}

    visible_runs, hidden_runs = run_tests(False, set()), run_tests(True, set())
    # A hidden test that fails by itself may need the state that the visible tests of its file leave.
    failing_paths = {node_id.partition("::")[0] for node_id in _list_failing_ids(hidden_runs)}
    prerequisite_ids = {test.node_id for test in scored_tests if test.path in failing_paths and not test.is_hidden}
    ordered_runs = run_tests(True, prerequisite_ids) if prerequisite_ids else hidden_runs
    if len(_list_failing_ids(ordered_runs)) < len(_list_failing_ids(hidden_runs)):
        hidden_runs = ordered_runs
    else:
        prerequisite_ids = set()
    runs = visible_runs | hidden_runs | dict(_iter_blocked_runs(tests, listing.collection_errors))
    return SuiteAnalysis(tests, files, runs, prerequisite_ids, listing.collection_errors)


def make_suite(layout: ProjectLayout, files: DividedFiles, cases: dict[str, list[int]], is_hidden: bool) -> LoadSuite:
    """Return the request that loads `cases`. A hidden test gives no feedback, so it needs no answer functions."""
    test_paths = sorted({node_id.partition("::")[0] for node_id in cases})
    answer_functions = {
        path: names
        for path, stub in layout.stubs.items()
        if not is_hidden and (names := list_answer_functions(stub, layout.solution_files[path]))
    }
    return LoadSuite(files.get_suite_files(is_hidden), test_paths, layout.config_path, cases, answer_functions)


def _list_failing_ids(runs: Mapping[str, TestRun]) -> list[str]:
    return [node_id for node_id, run in runs.items() if run.failure or run.blocker or not run.case_indexes]


def _iter_blocked_runs(
    tests: list[SuiteTest], collection_errors: Mapping[str, RaisedException]
) -> Iterator[tuple[str, TestRun]]:
    """Yield the node id and the run of each test whose file pytest cannot import."""
    for test in tests:
        for collector_id, exception in collection_errors.items():
            if not test.is_collected and test.node_id.startswith((f"{collector_id}::", f"{collector_id}/")):
                yield test.node_id, TestRun(blocker=describe_exception(exception))
