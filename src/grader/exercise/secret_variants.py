"""Define and serialize what official grading derives from the key: secret variants and generated data."""

from msgspec import Struct, field

from grader.exercise.dataset import Dataset
from grader.exercise.generator import GeneratedData
from grader.exercise.loader import Exercise
from grader.exercise.reference_file import decode_envelope, encode_envelope
from grader.exercise.reference_schema import Recording

_FORMAT_VERSION = 2


class SecretVariant(Struct, frozen=True):
    """A secret shuffle seed, and the recording of the solution on the dataset that it gives."""

    shuffle_seed: int = field(name="shuffle")
    recording: Recording
    is_reduced: bool = False  # whether it has the `rows` and `set` of the smallest public variant

    def make_dataset(self, exercise: Exercise) -> Dataset:
        base_dataset = exercise.datasets[0]
        sizing_dataset = exercise.smallest_dataset if self.is_reduced else base_dataset
        return Dataset(
            shuffle_seed=self.shuffle_seed,
            files=base_dataset.files,
            name=f"secret variant {self.shuffle_seed}",
            row_fraction=sizing_dataset.row_fraction,
            overrides=sizing_dataset.overrides,
            cell_seed=base_dataset.cell_seed,
            is_secret=True,
        )


class SecretVariantSet(Struct, frozen=True):
    """The contents of secret-variants.json. No handout contains any of it."""

    input_digest: str = field(default="", name="made_for")  # see `compute_generation_digest`
    question_ids: list[str] = field(default=[], name="questions")  # the questions that are checked on `variants`
    variants: list[SecretVariant] = []  # the rest are run only for the questions that fail on the first
    generated_data: GeneratedData | None = field(default=None, name="generated")  # `build` never stores it


class _VariantSetV1(SecretVariantSet, frozen=True):
    """A version 1 file. If it has `full_variant_set`, its own `variants` had truncated training and are unusable."""

    full_variant_set: SecretVariantSet | None = field(default=None, name="whole")


def encode_variant_set(variant_set: SecretVariantSet) -> bytes:
    return encode_envelope(variant_set, _FORMAT_VERSION)


def decode_variant_set(content: bytes) -> SecretVariantSet | None:
    """Return the variants in `content`, of any version, or None if it is damaged."""
    for version, schema in ((_FORMAT_VERSION, SecretVariantSet), (1, _VariantSetV1)):
        try:
            variant_set: SecretVariantSet = decode_envelope(content, schema, version)
        except ValueError:
            continue
        usable_set = variant_set
        if isinstance(variant_set, _VariantSetV1) and variant_set.full_variant_set:
            usable_set = variant_set.full_variant_set
        return SecretVariantSet(
            variant_set.input_digest, usable_set.question_ids, usable_set.variants, usable_set.generated_data
        )
    return None
