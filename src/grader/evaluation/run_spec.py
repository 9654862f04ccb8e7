"""Describe one run of a submission: the dataset, and every modification that is applied to the program."""

from dataclasses import dataclass
from functools import cached_property

from grader.exercise.data_changing_lines import DataChangingLine
from grader.exercise.dataset import Dataset
from grader.exercise.reference_schema import Recording
from grader.runtime.protocol import Position


@dataclass(frozen=True, eq=False)
class RecordedDataset:
    """A dataset, with the recording of the solution on it. Instances compare by identity."""

    dataset: Dataset
    recording: Recording
    is_public: bool = True
    is_base: bool = False  # the public data that the student works with, as opposed to a variant
    provided_names: tuple[str, ...] = ()  # variables of the provided code that feedback compares with the recording
    # Where overrides take their values, if not from `recording`: the hidden checks' recording of the base dataset
    # lacks the public questions.
    override_recording: Recording | None = None

    @cached_property
    def prefetched_names(self) -> list[str]:
        """The variables whose values the child sends with a run's output, which saves a request for each."""
        checked_names = [name for trace in self.recording.traces.values() for name in trace.names]
        return list(dict.fromkeys([*checked_names, *self.provided_names]))


@dataclass(frozen=True)
class VariableOverride:
    """An instruction to set `name`, at `position`, to the value that the solution has for `question_id`."""

    question_id: str
    name: str
    position: Position


@dataclass(frozen=True)
class RunSpec:
    """Everything that determines a run of one submission. It is hashable, and is the executor's cache key."""

    source: RecordedDataset
    overrides: tuple[VariableOverride, ...] = ()  # for follow-through, sorted by position
    removed_lines: tuple[DataChangingLine, ...] = ()  # for seed removal
    is_perturbed: bool = False  # the functions listed in `by_hand` return altered results

    @property
    def dataset(self) -> Dataset:
        return self.source.dataset

    @property
    def recording(self) -> Recording:
        return self.source.recording

    @property
    def is_public(self) -> bool:
        return self.source.is_public

    @property
    def is_base_dataset(self) -> bool:
        return self.source.is_base

    def replace_source(self, source: RecordedDataset) -> "RunSpec":
        """Return the spec for the same program on `source`."""
        return RunSpec(source, self.overrides, self.removed_lines, self.is_perturbed)
