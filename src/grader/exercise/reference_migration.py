"""Bring a decoded reference.json of any release up to date, so that grading needs no branch for an old one."""

from collections.abc import Callable

from msgspec import field
from msgspec.structs import asdict

from grader.exercise.reference_schema import Checkpoint, Features, Fingerprint, Recording, Reference, RuntimeProfile
from grader.exercise.starter_parser import StatementGroup, get_stub_names


# Early files of version 2 also hold variants whose training was cut short. These are dropped, but must be decoded
# first, because a file's blobs are matched to its values by their order.
class StoredRecording(Recording, frozen=True):
    short: Recording | None = None


class _StoredRuntimeProfile(RuntimeProfile, frozen=True):
    fingerprints: tuple[Fingerprint, ...] = ()


class StoredReference(Reference, frozen=True):
    """A reference as any release stored it. A field that an earlier release did not record is None."""

    recordings: list[StoredRecording] = field(name="runs")  # type: ignore[assignment]
    checkpoints: dict[str, Checkpoint] | None = field(default=None, name="places")  # type: ignore[assignment]
    profile: _StoredRuntimeProfile | None = field(default=None, name="cost")
    features: Features | None = None  # type: ignore[assignment]


def migrate_reference(
    stored: StoredReference,
    get_starter_groups: Callable[[], list[list[StatementGroup]]],
    detect_features: Callable[[], Features],
) -> Reference:
    """Return `stored` with the fields that it lacks derived from the exercise's files, through the two callbacks."""
    fields = asdict(stored)
    fields["recordings"] = [
        Recording(recording.values, recording.traces, recording.partial_credit_values, recording.row_counts)
        for recording in stored.recordings
    ]
    fields["profile"] = stored.profile and RuntimeProfile(stored.profile.seconds)
    fields["features"] = stored.features or detect_features()
    if stored.checkpoints is None:  # version 1 recorded every value at the end of the file, and seeded no call
        fields["checkpoints"] = _infer_checkpoints(stored.recordings[0], get_starter_groups())
        fields["has_seeded_calls"] = False
    return Reference(**fields)


def _infer_checkpoints(base_recording: Recording, starter_groups: list[list[StatementGroup]]) -> dict[str, Checkpoint]:
    """Return a checkpoint for each question: the last cell whose stubs assign a variable that it reads."""
    checkpoints = {}
    for question_id, trace in base_recording.traces.items():
        for cell_index, groups in enumerate(starter_groups):
            if names := [name for name in trace.names if name in get_stub_names(groups)]:
                checkpoints[question_id] = Checkpoint(cell_index, names, is_recorded_at_end=True)
    return checkpoints
