"""Enforce a question's `forbid` option in the judge. runtime/forbidden/ detects the uses."""

import contextlib

from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.failures import CallFailure, CheckFailure, ForbiddenCodeFailure
from grader.evaluation.executor import Executor
from grader.evaluation.plan import Question
from grader.evaluation.run_spec import RunSpec
from grader.runtime.forbidden.protocol import BeginForbidCheck, FindForbiddenUse, ForbidReport
from grader.runtime.protocol import Position
from grader.sandbox.session import ChildTerminatedError
from grader.values.schema import RaisedException


def begin_forbid_check(executor: Executor, spec: RunSpec, checkpoint: Position) -> None:
    """Make the child attribute the calls that follow to a new check."""
    with contextlib.suppress(ChildTerminatedError):  # the check's own requests then fail in the same way
        executor.send_check_request(spec, checkpoint, BeginForbidCheck(), ForbidReport)


def find_forbidden_code(
    executor: Executor, spec: RunSpec, checkpoint: Position, question: Question
) -> CheckFailure | None:
    """Return a failure if the answer to `question`, whose cases have just run, executed anything that it forbids.

    A child that ends instead of replying fails too.
    """
    forbidden_names, answer_names = list(question.check.options.forbid), _get_answer_names(question)
    other_answer_names = {name for other in question.all_checkpoints for name in other.names} - set(answer_names)
    request = FindForbiddenUse(forbidden_names, answer_names, sorted(other_answer_names))
    try:
        use = executor.send_check_request(spec, checkpoint, request, ForbidReport).use
    except ChildTerminatedError as error:
        name = next(iter(answer_names), question.check.id)
        return CallFailure(AccessPath(name, name), RaisedException(error.kind, ""), is_terminated=True)
    return ForbiddenCodeFailure(use) if use and use.name in forbidden_names else None


def _get_answer_names(question: Question) -> list[str]:
    """Return the variables that answer `question`, as opposed to earlier answers that its check also reads."""
    if not question.checkpoint:
        return question.names
    cell_index = question.checkpoint.cell_index
    earlier_names = {
        name for other in question.all_checkpoints if other.cell_index < cell_index for name in other.names
    }
    return [name for name in question.assigned_names if name not in earlier_names] or question.assigned_names
