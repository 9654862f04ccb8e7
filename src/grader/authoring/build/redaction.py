"""Remove the answers to manually reviewed questions and to hidden tests from the public reference."""

from msgspec.structs import replace

from grader.checks.check import Check
from grader.checks.proxy.failures import ManualReviewRequired
from grader.checks.replay import replay_check
from grader.evaluation.reference_recorder import RecordingAttempt
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import Fingerprint, RecordedResult, Recording, Reference
from grader.values.schema import OmittedValue, RemoteObject, WireValue
from grader.values.type_checks import is_number


def redact_model_answers(exercise: Exercise, checks: list[Check]) -> Reference:
    """Return `exercise.reference` with placeholders for the answers that only manually reviewed questions read.

    A reference that is already redacted is returned unchanged.
    """
    reference = exercise.reference
    base_recording = reference.recordings[0]
    manual_review_names: dict[str, set[str]] = {}  # by question id, the names read from `student` but not `reference`
    required_names = set(exercise.settings.provided_names)
    for check in checks:
        trace = base_recording.traces[check.id]
        if trace.is_redacted:
            return reference
        replay = replay_check(exercise, check, base_recording, base_recording)
        required_names |= replay.context.reference_names
        if check.options.manual or any(isinstance(failure, ManualReviewRequired) for failure in replay.failures):
            manual_review_names[check.id] = set(trace.names) - replay.context.reference_names
        else:
            required_names.update(trace.names, (key.partition(":")[0] for key in trace.results))
    redacted_names = set[str]().union(*manual_review_names.values()) - required_names
    recordings = [
        _redact_recording(recording, manual_review_names, redacted_names) for recording in reference.recordings
    ]
    question_ids = set(manual_review_names)
    fingerprints = [_redact_fingerprint(fingerprint, question_ids) for fingerprint in reference.fingerprints]
    return replace(reference, recordings=recordings, fingerprints=fingerprints)


def redact_hidden_answers(
    public: Reference, hidden: Reference, checks: list[Check], attempts: list[RecordingAttempt]
) -> Reference:
    """Return `public` without the variables that a hidden test checks and that public test cells merely read.

    A variable stays if one of the public `checks` reads it from `reference`, or reads it and is not a test cell.
    """
    traces = public.recordings[0].traces
    contexts = [context for attempt in attempts for context in attempt.contexts.values()]
    hidden_names = {name for trace in hidden.recordings[0].traces.values() for name in trace.names}
    public_names = {name for check in checks for name in traces[check.id].names}
    required_names = {name for context in contexts for name in context.reference_names}
    required_names |= {name for check in checks if not check.options.test_cell for name in traces[check.id].names}
    return omit_values(public, (hidden_names & public_names) - required_names)


def omit_values(reference: Reference, names: set[str]) -> Reference:
    """Return `reference` without the values of the variables in `names`."""

    def redact_value(name: str, value: WireValue) -> WireValue:
        return OmittedValue("value") if name in names and not isinstance(value, RemoteObject) else value

    def redact_recording(recording: Recording) -> Recording:
        traces = {}
        for question_id, trace in recording.traces.items():
            results = dict(trace.results)
            for key, result in trace.results.items():
                results[key] = replace(result, value=redact_value(key, result.value))
            traces[question_id] = replace(trace, results=results)
        values = {name: redact_value(name, value) for name, value in recording.values.items()}
        return replace(recording, values=values, traces=traces)

    return replace(reference, recordings=[redact_recording(recording) for recording in reference.recordings])


def _redact_recording(
    recording: Recording, manual_review_names: dict[str, set[str]], redacted_names: set[str]
) -> Recording:
    traces = dict(recording.traces)
    for question_id in manual_review_names.keys() & traces.keys():
        results = traces[question_id].results
        placeholders = {
            name: RecordedResult(_make_placeholder(results[name].value))
            for name in manual_review_names[question_id] & results.keys()
        }
        traces[question_id] = replace(traces[question_id], results=results | placeholders, is_redacted=True)
    values = {
        name: _make_placeholder(value) if name in redacted_names else value for name, value in recording.values.items()
    }
    return replace(recording, values=values, traces=traces)


def _redact_fingerprint(fingerprint: Fingerprint, question_ids: set[str]) -> Fingerprint:
    differences = {
        question_id: answers_by_run
        for question_id, answers_by_run in fingerprint.differences.items()
        if question_id not in question_ids
    }
    return replace(fingerprint, differences=differences)


def _make_placeholder(value: WireValue) -> WireValue:
    """Return 0.0 for a number and "" for other data, since finding the student's answer needs the kind of `value`."""
    if isinstance(value, RemoteObject):
        return value
    return 0.0 if is_number(decode_answer(value)) else ""
