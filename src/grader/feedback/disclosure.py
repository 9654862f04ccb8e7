"""Decide whether feedback must withhold an expected value, because a student could paste it in for the points."""

from grader.checks.proxy.access_path import AccessPath
from grader.checks.proxy.backends import ReplayBackend
from grader.evaluation.runs import decode_answer
from grader.evaluation.scoring import ScoredQuestion
from grader.values.comparison import ComparisonOptions, is_equivalent
from grader.values.schema import RemoteObject


def can_pass_by_hardcoding(scored: ScoredQuestion, access_path: AccessPath) -> bool:
    """Return whether hard-coding the expected value of `access_path` would pass `scored`'s check.

    It would, unless the check also expects a different value: on a variant, or from another call.
    """
    exercise, replay = scored.check_result.exercise, scored.check_result.context.replay
    recordings = exercise.reference.recordings if scored.check.options.variants else []
    backends = [ReplayBackend(recording, scored.check.id) for recording in recordings] or [replay]
    expected_values = [backend.get_value(access_path.key) for backend in backends]
    if access_path.has_call:
        is_direct_call = access_path.action == "call" and not (access_path.parent and access_path.parent.parent)
        if not is_direct_call:  # such as `model.predict(X)`, whose result cannot be pasted
            return False
        calls = [call for key, call in backends[0].trace.results.items() if key.startswith(f"{access_path.name}:")]
        expected_values += [call.value for call in calls if not isinstance(call.value, RemoteObject)]
    options = ComparisonOptions(exercise.settings.get_answer_rules(access_path.name).tolerance)
    pasted_value = decode_answer(replay.get_value(access_path.key))
    return all(is_equivalent(pasted_value, decode_answer(value), options) for value in expected_values)
