"""Build the grading plan: the questions, datasets and limits that are the same for every submission."""

from dataclasses import dataclass, field
from functools import cached_property

from grader.checks.check import Check
from grader.checks.proxy.backends import ReplayBackend
from grader.evaluation.checkpoint_anchors import build_checkpoint_anchors
from grader.evaluation.run_spec import RecordedDataset, RunSpec
from grader.evaluation.runs import decode_answer
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.provided_lines import list_provided_lines
from grader.exercise.reference_schema import Checkpoint, Reference
from grader.exercise.secret_variants import SecretVariantSet
from grader.exercise.settings import Limits
from grader.runtime.protocol import AnswerSpec, CheckpointAnchors, ForbidRules
from grader.values.schema import RemoteObject
from grader.values.type_checks import is_number


@dataclass(frozen=True, eq=False)
class Question:
    """A check, with what the reference says about where and how to run it."""

    check: Check
    names: list[str]  # the student's variables that the check reads
    anchors: CheckpointAnchors | None  # None if the check runs only at the end of the file, or is a test cell
    requires_checkpoint: bool  # later code changes its variables, so it cannot run at the end of the file
    is_single_attempt: bool  # a choice or a boolean, which a second checkpoint would give away
    checkpoint: Checkpoint | None
    object_names: list[str]  # the `names` whose value in the solution is a function or another remote object
    all_checkpoints: list[Checkpoint]  # of every question, including this one

    @property
    def assigned_names(self) -> list[str]:
        """The `names` that this question's answer assigns."""
        return self.checkpoint.names if self.checkpoint else []

    @property
    def answer_cell(self) -> int | None:
        return self.checkpoint.cell_index if self.checkpoint else None

    @property
    def uses_variants(self) -> bool:
        return self.check.options.variants


@dataclass(frozen=True, eq=False)
class GradingPlan:
    """The immutable input of grading, apart from the submission. Derive another with `dataclasses.replace`."""

    exercise: Exercise
    private_files: PrivateFiles | None  # None if only the public checks run
    public_checks: list[Check]
    hidden_checks: list[Check]
    limits: Limits
    variant_set: SecretVariantSet = field(default_factory=SecretVariantSet)

    @cached_property
    def public_questions(self) -> list[Question]:
        return [self.build_question(check, self.exercise.reference) for check in self.public_checks]

    @cached_property
    def hidden_questions(self) -> list[Question]:
        if not self.private_files:
            return []
        return [self.build_question(check, self.private_files.reference) for check in self.hidden_checks]

    @cached_property
    def variant_questions(self) -> list[Question]:
        """The public questions that also run on variants."""
        return [question for question in self.public_questions if question.uses_variants]

    @cached_property
    def answer_specs(self) -> list[AnswerSpec]:
        """The variables that the student is asked to define."""
        settings, values = self.exercise.settings, self.exercise.reference.recordings[0].values
        numeric_names = {name for name in self.exercise.answer_names if is_number(decode_answer(values.get(name)))}
        return [
            AnswerSpec(name, settings.get_answer_rules(name).aliases, name in numeric_names)
            for name in self.exercise.answer_names
        ]

    @cached_property
    def forbid_rules(self) -> ForbidRules:
        names = sorted({name for check in (*self.public_checks, *self.hidden_checks) for name in check.options.forbid})
        return ForbidRules(names, list_provided_lines(self.exercise) if names else [])

    @cached_property
    def has_submission_tests(self) -> bool:
        """Whether any test runs in the submission's process."""
        return any(check.options.runs_in_submission for check in (*self.public_checks, *self.hidden_checks))

    @cached_property
    def public_datasets(self) -> list[RecordedDataset]:
        """The base dataset, then each public variant."""
        provided_names = tuple(self.exercise.settings.provided_names)
        pairs = zip(self.exercise.datasets, self.exercise.reference.recordings, strict=True)
        return [
            RecordedDataset(dataset, recording, is_base=index == 0, provided_names=provided_names)
            for index, (dataset, recording) in enumerate(pairs)
        ]

    @cached_property
    def hidden_datasets(self) -> list[RecordedDataset]:
        """The base dataset as the hidden checks see it, then each hidden variant. Empty if nothing is hidden."""
        if not (self.private_files and self.private_files.has_hidden_tests):
            return []
        base_pair, *variant_pairs = zip(self.private_files.datasets, self.private_files.recordings, strict=True)
        return [
            RecordedDataset(*base_pair, is_public=False, override_recording=self.base_spec.recording),
            *(RecordedDataset(*pair, is_public=False) for pair in variant_pairs),
        ]

    @cached_property
    def secret_datasets(self) -> list[RecordedDataset]:
        return [
            RecordedDataset(variant.make_dataset(self.exercise), variant.recording, is_public=False)
            for variant in self.variant_set.variants
        ]

    @property
    def base_spec(self) -> RunSpec:
        """The run of the unmodified submission on the base dataset."""
        return RunSpec(self.public_datasets[0])

    def build_question(self, check: Check, reference: Reference) -> Question:
        """Combine `check` with its trace and checkpoint in `reference`."""
        replay = ReplayBackend(reference.recordings[0], check.id)
        names, checkpoint = replay.trace.names, reference.checkpoints.get(check.id)
        assigned_names = checkpoint.names if checkpoint else []
        is_test_cell = bool(check.options.test_cell)
        is_multiple_choice = any(self.exercise.settings.get_answer_rules(name).choices for name in names)
        is_boolean = any(isinstance(decode_answer(replay.get_value(name)), bool) for name in assigned_names)
        return Question(
            check,
            names,
            anchors=build_checkpoint_anchors(self.exercise, checkpoint) if checkpoint and not is_test_cell else None,
            requires_checkpoint=is_test_cell or bool(checkpoint and checkpoint.requires_checkpoint),
            is_single_attempt=is_multiple_choice or is_boolean or check.options.manual,
            checkpoint=checkpoint,
            object_names=[name for name in names if isinstance(replay.get_value(name), RemoteObject)],
            all_checkpoints=list((self.exercise.reference.checkpoints | reference.checkpoints).values()),
        )
