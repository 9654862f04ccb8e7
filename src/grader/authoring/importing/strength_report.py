"""Tell the author how much an imported exercise's tests detect."""

import time
from collections.abc import Collection, Iterator

from grader.authoring.module_mutants import generate_all_mutants
from grader.authoring.mutant_screening import build_mutant_plan, is_surviving_mutant
from grader.engine.grader import Grader
from grader.exercise.private_files import PrivateFiles
from grader.exercise.solution_merging import load_solution
from grader.sandbox.interfaces import SandboxInterface

_MUTANT_BUDGET_SECONDS = 2
_SAMPLED_MUTANT_COUNT = 40


def report_test_strength(
    private: PrivateFiles, starter_pass_ids: Collection[str], sandbox: SandboxInterface | None
) -> Iterator[str]:
    """Yield lines on the points, on the `starter_pass_ids` that the blank starter passes, and on surviving mutants.

    `sandbox` is used if it is given, and stays open.
    """
    with Grader(private.exercise, private if private.has_hidden_tests else None, sandbox=sandbox) as grader:
        checks = [*grader.plan.public_checks, *grader.plan.hidden_checks]
        manual_checks = [check for check in checks if check.options.manual]
        automatic_checks = [check for check in checks if not check.options.manual]
        yield (
            f"Tested questions: {len({check.options.part_of or check.id for check in automatic_checks})}, "
            f"worth {sum(check.options.points for check in automatic_checks):g}. "
            f"For a person: {len(manual_checks)}, worth {sum(check.options.points for check in manual_checks):g}."
        )
        if starter_pass_ids:
            yield f"The blank starter passes all or part of: {', '.join(starter_pass_ids)}."
        if automatic_checks:
            yield from _report_surviving_mutants(grader, private)


def _report_surviving_mutants(grader: Grader, private: PrivateFiles) -> Iterator[str]:
    """Try as many mutants as fit `_MUTANT_BUDGET_SECONDS`. That is none, if the solution is slow."""
    if private.exercise.reference.profile:
        yield "To see which small changes to the solution keep full marks, run `grader verify`."
        return
    plan, deadline = build_mutant_plan(grader.plan, solution_seconds=0.5), time.monotonic() + _MUTANT_BUDGET_SECONDS
    survivors, tested_count = [], 0
    for mutant in generate_all_mutants(load_solution(private), private.exercise, _SAMPLED_MUTANT_COUNT):
        if time.monotonic() > deadline:
            break
        tested_count += 1
        if is_surviving_mutant(grader, plan, mutant.submission):
            survivors.append(mutant)
    if tested_count:
        yield f"{len(survivors)} of {tested_count} small changes to the solution keep full marks. `verify` tries more."
        mutated_lines = {mutant.line_number: mutant.mutated_line for mutant in reversed(survivors)}
        yield from (f"  {mutated_lines[line_number][:100]}" for line_number in sorted(mutated_lines)[:10])
