"""Make a question of each test that the solution runs."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from grader.authoring.project.dry_run import TestRun
from grader.authoring.project.inventory import SuiteTest

_MAX_ID_LENGTH = 60


@dataclass(frozen=True)
class SuiteQuestion:
    """The question for one test function."""

    id: str
    title: str
    points: float
    test: SuiteTest
    run: TestRun

    @property
    def is_manual(self) -> bool:
        return bool(self.run.blocker)


def make_questions(
    tests: list[SuiteTest], runs: Mapping[str, TestRun], reserved_ids: Collection[str]
) -> list[SuiteQuestion]:
    """Return a question for each of `tests` that has a run in which a case was not skipped, or that is blocked."""
    # Gradescope gives no points to a test that has no weight.
    default_points = 0 if any(test.description.weight is not None for test in tests) else 1
    graded_tests = [test for test in tests if (run := runs.get(test.node_id)) and (run.case_indexes or run.blocker)]
    questions = []
    for test, question_id in zip(graded_tests, _assign_ids(graded_tests, reserved_ids), strict=True):
        weight = default_points if test.description.weight is None else max(test.description.weight, 0)
        points = weight if test.settings.points is None else test.settings.points
        own_title = "A hidden test" if test.is_hidden else test.description.title or test.node_id.rpartition("::")[2]
        questions.append(SuiteQuestion(question_id, test.settings.title or own_title, points, test, runs[test.node_id]))
    return questions


def _assign_ids(tests: list[SuiteTest], reserved_ids: Collection[str]) -> list[str]:
    """Return a unique id for each of `tests`: its shortest candidate that no other test has, or else a numbered one."""
    unnumbered_hidden_ids = [test.node_id for test in tests if test.is_hidden and not test.description.number]
    candidates_by_test = [
        [f"hidden_{unnumbered_hidden_ids.index(test.node_id) + 1}"]
        if test.node_id in unnumbered_hidden_ids
        else _list_id_candidates(test)
        for test in tests
    ]
    counts = Counter(candidate for candidates in candidates_by_test for candidate in set(candidates))
    used_ids, question_ids = set(reserved_ids), []
    for candidates in candidates_by_test:
        base_id = question_id = next((name for name in candidates if counts[name] == 1), candidates[0])
        suffix = 1
        while question_id in used_ids:
            suffix += 1
            question_id = f"{base_id}-{suffix}"
        used_ids.add(question_id)
        question_ids.append(question_id)
    return question_ids


def _list_id_candidates(test: SuiteTest) -> list[str]:
    """Return the test's number, or else its name: alone, then after that of its class, its file and its directory."""
    if test.description.number:
        return [_sanitize_id(test.description.number)]
    path = PurePosixPath(test.path)
    scopes = (path.parent.name, path.stem, *test.node_id.split("::")[1:])
    *prefixes, name = (re.sub(r"^[Tt]est_?(?=.)", "", scope) for scope in scopes)
    return [_sanitize_id(text) for text in (name, *(f"{prefix}-{name}" for prefix in reversed(prefixes)))]


def _sanitize_id(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:_MAX_ID_LENGTH] or "test"
