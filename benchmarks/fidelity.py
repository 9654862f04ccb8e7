"""Measure whether each test has the same verdict in grader as in plain Jupyter, Otter or pytest.

    .venv/bin/python benchmarks/fidelity.py MANIFEST --work-directory DIRECTORY [--only ID]... [--plain-only]

The manifest is TOML, with a table for each assignment. Its paths are relative to the manifest, and all of an
assignment's files must be in one subdirectory.

    [[assignments]]
    id = "knn"
    kind = "project"         # or "nbgrader" or "otter"
    path = "knn/solution"    # or the notebook that has the solutions
    starter = "knn/starter"  # only for a project

Each assignment is graded solved, blank and as three mutants, and each test counts once per submission. The submissions
and their plain verdicts are cached in DIRECTORY/ID, so a test that depends on unseeded random numbers or on timing can
disagree by chance. The plain runs are unconfined, so list only assignments that you trust.
"""

import argparse
import os
import subprocess
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from fidelity_baseline import Baseline, load_baseline
from fidelity_grading import GraderVerdict, GradingError, ImportedExercise
from fidelity_manifest import Assignment, load_assignments
from nbclient.exceptions import DeadKernelError

_MAX_MESSAGE_LENGTH = 400


@dataclass(frozen=True)
class Comparison:
    """The two verdicts of one test on one submission."""

    submission_name: str
    test_name: str
    passes_plainly: bool
    verdict: GraderVerdict

    @property
    def passes_here(self) -> bool:
        return self.verdict.status == "passed"


def compare_verdicts(
    assignment: Assignment, baseline: Baseline, directory: Path
) -> tuple[list[Comparison], float | None]:
    """Return the comparisons, and the seconds that `grader import` took, which is None if it failed.

    If grader fails on the assignment or on a submission, every affected test counts as failed.
    """
    test_names = list(baseline.results["solved"].verdicts)
    exercise, import_error, comparisons = None, None, []
    try:
        exercise = ImportedExercise(assignment, directory / "course")
    except GradingError as error:
        import_error = error
    for submission_name, plain_result in baseline.results.items():
        try:
            if exercise is None:
                raise GradingError(import_error)
            verdicts = exercise.grade_submission(directory / "submissions" / submission_name, test_names)
        except GradingError as error:
            verdicts = dict.fromkeys(test_names, GraderVerdict("failed", str(error)))
        comparisons += [
            Comparison(submission_name, name, plain_result.verdicts.get(name, False), verdict)
            for name, verdict in verdicts.items()
        ]
    return comparisons, exercise.import_seconds if exercise else None


def format_pass_rate(comparisons: list[Comparison]) -> str:
    """Return how many of the `comparisons` that pass plainly also pass here."""
    pass_flags = [comparison.passes_here for comparison in comparisons if comparison.passes_plainly]
    return f"{sum(pass_flags)} of {len(pass_flags)}" + (
        f" ({sum(pass_flags) / len(pass_flags):.1%})" if pass_flags else ""
    )


def format_summary(comparisons: list[Comparison]) -> str:
    solved_comparisons = [comparison for comparison in comparisons if comparison.submission_name == "solved"]
    false_pass_count = sum(comparison.passes_here and not comparison.passes_plainly for comparison in comparisons)
    plain_failure_count = sum(not comparison.passes_plainly for comparison in comparisons)
    manual_count = sum(comparison.verdict.status == "manual" for comparison in solved_comparisons)
    return (
        f"plain passes that pass here: {format_pass_rate(comparisons)}, solved {format_pass_rate(solved_comparisons)}; "
        f"plain failures that pass here: {false_pass_count} of {plain_failure_count}; manual tests: {manual_count}"
    )


def format_import_time(import_seconds: float, solution_seconds: float) -> str:
    return f"import {import_seconds:.1f} s / own {solution_seconds:.1f} s = {import_seconds / solution_seconds:.1f}"


def print_disagreements(comparisons: list[Comparison], baseline: Baseline) -> None:
    """Print each disagreement and each manual test, grouped by grader's message, then the mutants involved."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    listed_submission_names = set()
    for comparison in comparisons:
        verdict = comparison.verdict
        is_manual_on_solution = verdict.status == "manual" and comparison.submission_name == "solved"
        if comparison.passes_here != comparison.passes_plainly or is_manual_on_solution:
            heading = f"{'passed' if comparison.passes_plainly else 'failed'} plainly, {verdict.status} here"
            message = textwrap.shorten(verdict.message, _MAX_MESSAGE_LENGTH)
            groups[heading, message][comparison.test_name].append(comparison.submission_name)
            listed_submission_names.add(comparison.submission_name)
    for (heading, message), submission_names_by_test in groups.items():
        print(f"    {heading}: {message}")
        for test_name, submission_names in submission_names_by_test.items():
            print(f"        {test_name} ({', '.join(submission_names)})")
    for name, result in baseline.results.items():
        if result.mutation and name in listed_submission_names:
            print(f"    {name} is {result.mutation}")


def format_baseline(baseline: Baseline) -> str:
    pass_counts = ", ".join(f"{name} {sum(result.verdicts.values())}" for name, result in baseline.results.items())
    test_count = len(baseline.results["solved"].verdicts)
    return f"{test_count} tests in {baseline.solution_seconds:.1f} s; plain passes: {pass_counts}"


def measure_assignments(assignments: list[Assignment], work_directory: Path, is_plain_only: bool) -> None:
    """Print the figures of each of `assignments`, then the totals."""
    all_comparisons, timings, measured_count = [], [], 0
    for assignment in assignments:
        directory = work_directory / assignment.id
        try:
            baseline = load_baseline(assignment, directory)
        except (TimeoutError, DeadKernelError, subprocess.CalledProcessError) as error:
            output = getattr(error, "stderr", None) or getattr(error, "stdout", None) or str(error)
            print(f"{assignment.id}: not counted, since the plain run failed: {output[-_MAX_MESSAGE_LENGTH:]}")
            continue
        print(f"{assignment.id}: {format_baseline(baseline)}", flush=True)
        if is_plain_only:
            continue
        comparisons, import_seconds = compare_verdicts(assignment, baseline, directory)
        all_comparisons += comparisons
        measured_count += 1
        print(f"    {format_summary(comparisons)}")
        if import_seconds is not None:
            timings.append((import_seconds, baseline.solution_seconds))
            print(f"    {format_import_time(*timings[-1])}")
        print_disagreements(comparisons, baseline)
    if not is_plain_only:
        print(f"Total for {measured_count} of {len(assignments)} assignments: {format_summary(all_comparisons)}")
    if timings:
        total_import_time = format_import_time(*map(sum, zip(*timings, strict=True)))
        max_ratio = max(import_seconds / solution_seconds for import_seconds, solution_seconds in timings)
        print(f"Total for {len(timings)} successful imports: {total_import_time}; the highest ratio is {max_ratio:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--work-directory", type=Path, required=True, help="for the cache and grader's outputs")
    parser.add_argument("--only", action="append", default=[], metavar="ID", help="select an assignment; repeatable")
    parser.add_argument("--plain-only", action="store_true", help="fill the cache without running grader")
    options = parser.parse_args()
    assignments = load_assignments(options.manifest)
    if unknown_ids := set(options.only) - {assignment.id for assignment in assignments}:
        parser.error(f"{options.manifest} has no assignment with id {', '.join(sorted(unknown_ids))}")
    os.environ["OMP_NUM_THREADS"] = "1"
    selected_assignments = [assignment for assignment in assignments if assignment.id in options.only] or assignments
    measure_assignments(selected_assignments, options.work_directory.resolve(), options.plain_only)


if __name__ == "__main__":
    main()
