"""Identify a known mistake by the values that it produces in every public run."""

from grader.evaluation.partial_credit import matches_predicted_value
from grader.evaluation.runs import decode_answer
from grader.evaluation.scoring import ScoredQuestion
from grader.exercise.reference_schema import Fingerprint
from grader.values.schema import UNSET, OmittedValue, RemoteObject


def match_fingerprints(
    failed_questions: list[ScoredQuestion], fingerprints: list[Fingerprint], source: str
) -> dict[str, Fingerprint]:
    """Return the fingerprint that explains each of `failed_questions`, by question id. `source` is the student's code.

    Of several matches, prefer the one that explains the most questions, then the one that predicts the fewest
    failures, then one that has a `source_has` condition.
    """
    matches = []
    for fingerprint in fingerprints:
        if fingerprint.source_has and not any(text in source for text in fingerprint.source_has):
            continue
        question_ids = [scored.check.id for scored in failed_questions if _matches_fingerprint(fingerprint, scored)]
        if not fingerprint.direct_question_ids or set(fingerprint.direct_question_ids) & set(question_ids):
            matches.append((fingerprint, question_ids))
    matches.sort(key=lambda match: (-len(match[1]), len(match[0].differences), not match[0].source_has))
    fingerprint_by_question: dict[str, Fingerprint] = {}
    for fingerprint, question_ids in matches:
        for question_id in question_ids:
            fingerprint_by_question.setdefault(question_id, fingerprint)
    return fingerprint_by_question


def _matches_fingerprint(fingerprint: Fingerprint, scored: ScoredQuestion) -> bool:
    """Return whether `scored.answers` has the mistake's differing values, and the solution's values elsewhere.

    At least one of the differing values must be among the answers.
    """
    if scored.check.id not in fingerprint.differences:
        return False
    runs = list(zip(scored.check_results, scored.answers, fingerprint.differences[scored.check.id], strict=False))
    predictions = [
        (result, key, answers[key], predicted)
        for result, answers, mistake_values in runs
        for key, predicted in mistake_values.items()
        if key in answers
    ]
    if not predictions:
        return False
    for result, answers, mistake_values in runs:
        for key in answers.keys() - mistake_values.keys():
            actual, expected = answers[key], result.context.replay.get_value(key)
            is_recorded = expected != UNSET and not isinstance(expected, RemoteObject | OmittedValue)
            if is_recorded and not isinstance(actual, OmittedValue):
                predictions.append((result, key, actual, expected))
    return all(
        matches_predicted_value(result, key, decode_answer(actual), decode_answer(predicted))
        for result, key, actual, predicted in predictions
    )
