"""Describe the data of one run, and compute the digests by which a stale build is detected."""

import hashlib
from pathlib import Path

from msgspec import Struct

from grader.errors import ExerciseError
from grader.exercise.overrides import Override, estimate_size_ratio
from grader.exercise.settings import CellSeed, Variant
from grader.exercise.source_files import read_directory_files, strip_comments


class Dataset(Struct, frozen=True):
    """The inputs of one run: a bundled loader's rows, the data files, overridden variables and the cell seed."""

    shuffle_seed: int | None = None
    files: dict[str, bytes] = {}
    name: str = "lesson"
    row_fraction: float | None = None  # the fraction of a bundled loader's rows that is kept
    overrides: dict[str, Override] = {}
    cell_seed: CellSeed | None = None
    is_secret: bool = False  # `name` then holds a secret seed, and must not be logged or shown

    @property
    def relative_size(self) -> float:
        """The size of the problem as a fraction of the base dataset's, estimated from the settings and never timed."""
        return (self.row_fraction or 1) * estimate_size_ratio(self.overrides)


def read_variant_files(directory: Path, variant: Variant, requires_files: bool) -> dict[str, bytes]:
    """Return the files in `variant.data`, a subdirectory of `directory`, by relative path.

    Raise ExerciseError if it is outside `directory`, or if it has no files and `requires_files` is true.
    """
    if variant.data and (Path(variant.data).is_absolute() or ".." in Path(variant.data).parts):
        raise ExerciseError(f"{directory}: the variant's data = {variant.data!r} must be a subdirectory of this one.")
    files = read_directory_files(directory / variant.data) if variant.data else {}
    if variant.data and not files and requires_files:
        raise ExerciseError(f"{directory}: the variant with data = {variant.data!r} has no files in that directory.")
    return files


def compute_content_digest(lines: list[str], datasets: list[Dataset]) -> str:
    """Return a digest of `lines` and `datasets`. It is stored in reference.json, so its input must never change."""
    digest = hashlib.sha256("\n".join(lines).encode())
    for dataset in datasets:
        digest.update(repr((dataset.shuffle_seed, sorted(dataset.files))).encode())
        # The condition keeps the digests that were stored before `rows` and `set` existed valid.
        if dataset.row_fraction or dataset.overrides:
            override_sources = sorted((name, override.source) for name, override in dataset.overrides.items())
            digest.update(repr((dataset.row_fraction, override_sources)).encode())
        for _, content in sorted(dataset.files.items()):
            digest.update(content.replace(b"\r\n", b"\n"))  # git may convert line endings on Windows
    return digest.hexdigest()


def compute_checks_digest(sources: str) -> str:
    """Return a digest of `sources` that ignores blank lines and whole-line comments."""
    return compute_content_digest(strip_comments(sources), [])[:12]
