"""Load the private files of an exercise: its solution, its mistakes, and what only official grading uses."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from grader.errors import ExerciseError, UsageError
from grader.exercise import staleness
from grader.exercise.dataset import Dataset, compute_content_digest
from grader.exercise.generator import GENERATOR_FILE, GeneratedData
from grader.exercise.loader import Exercise
from grader.exercise.reference_schema import Recording, Reference
from grader.exercise.settings import HiddenSettings, Mistake, MistakesFile, Variant, read_toml
from grader.exercise.source_files import read_directory_files, read_listed_files, read_source, strip_comments

SECRET_VARIANTS_FILE = "secret-variants.json"  # written by `build`, and included in a released autograder
KEY_FILE = "secret.toml"
SOLUTION_FILES_DIRECTORY = "solution-files"  # the solution's helper files


@dataclass(frozen=True)
class PrivateFiles:
    """The private files of an exercise, in solutions/<id>.

    A hidden data generator makes its files from a key, so the datasets and the reference each have two forms.
    `_stored_datasets` and `stored_reference` are as on disk, and do not depend on the key. `datasets` and `reference`
    are the effective forms, which grading uses: the stored forms with `generated_data` applied, if it is set.
    """

    exercise: Exercise
    directory: Path
    generated_data: GeneratedData | None = None

    @cached_property
    def settings(self) -> HiddenSettings:
        path = self.directory / "hidden.toml"
        return read_toml(path, HiddenSettings) if path.exists() else HiddenSettings()

    @property
    def variants(self) -> list[Variant]:
        return self.settings.variants

    @cached_property
    def mistakes(self) -> list[Mistake]:
        path = self.directory / "mistakes.toml"
        return read_toml(path, MistakesFile).mistake if path.exists() else []

    @property
    def has_solution(self) -> bool:
        return (self.directory / "solution.py").is_file()

    @property
    def solution_digest(self) -> str | None:
        """A digest of the code in solution.py and of solution-files/, or None if there is no solution.py."""
        path = self.directory / "solution.py"
        if not path.exists():
            return None
        files = read_directory_files(self.directory / SOLUTION_FILES_DIRECTORY)
        return compute_content_digest(strip_comments(read_source(path)), [Dataset(files=files)] if files else [])[:12]

    @property
    def checks_path(self) -> Path:
        return self.directory / "hidden_checks.py"

    @cached_property
    def check_sources(self) -> str:
        """The concatenated source of hidden_checks.py and conftest.py."""
        paths = [self.checks_path, self.directory / "conftest.py"]
        return "\n".join(read_source(path) for path in paths if path.exists())

    @cached_property
    def has_hidden_tests(self) -> bool:
        """True if there are hidden checks or hidden variants."""
        return self.checks_path.exists() or len(self.datasets) > 1

    @cached_property
    def has_generator(self) -> bool:
        """True if there is a hidden data generator, and a hidden check or variant that could use its output."""
        return (self.directory / GENERATOR_FILE).is_file() and (self.checks_path.exists() or bool(self.variants))

    @property
    def needs_generated_data(self) -> bool:
        return self.has_generator and not self.generated_data

    @cached_property
    def _stored_datasets(self) -> list[Dataset]:
        """The base dataset for hidden checks, then each hidden variant's dataset, without any generated files."""
        cell_seed = self.settings.cell_seed or self.exercise.settings.cell_seed
        base_dataset = replace(self.exercise.datasets[0], name="lesson, for hidden checks", cell_seed=cell_seed)
        path = self.directory / "hidden.toml"
        variant_datasets = self.exercise.make_variant_datasets(
            base_dataset, self.variants, path, "hidden variant", requires_files=not self.has_generator
        )
        return [base_dataset, *variant_datasets]

    @cached_property
    def build_digest(self) -> str:
        """A digest of the public build inputs, the hidden cell seed and the stored datasets."""
        seed_digests = [staleness.compute_digest(self.settings.cell_seed)] if self.settings.cell_seed else []
        return compute_content_digest([self.exercise.build_digest, *seed_digests], self._stored_datasets)

    @cached_property
    def stored_reference(self) -> Reference:
        """The hidden reference.json. With a generator, it was recorded on sample data, which is never graded on."""
        path = self.directory / "reference.json"
        reference = self.exercise.load_reference(path, self.build_digest)
        staleness.validate_input_digests(reference, self.exercise.compute_input_digests(has_partial_credit=False), path)
        return reference

    @cached_property
    def datasets(self) -> list[Dataset]:
        """`_stored_datasets`, with the files of `generated_data` added to each variant whose `data` contains them."""
        datasets = list(self._stored_datasets)
        for number, variant in enumerate(self.variants, 1):
            if self.generated_data and variant.data:
                files = self.generated_data.select_directory(variant.data)
                if not files and not read_directory_files(self.directory / variant.data):
                    raise ExerciseError(
                        f"{self.directory / GENERATOR_FILE} generates no file under {variant.data}/, "
                        f"the data of hidden variant {number}."
                    )
                datasets[number] = replace(datasets[number], files=datasets[number].files | files)
        return datasets

    @cached_property
    def reference(self) -> Reference:
        """`stored_reference`, with its recordings replaced by those of `generated_data`, if that is set."""
        if self.generated_data:
            return replace(self.stored_reference, recordings=self.generated_data.recordings)
        return self.stored_reference

    @property
    def recordings(self) -> list[Recording]:
        """One recording for each of `datasets`, or none if there are no hidden tests."""
        return self.reference.recordings if self.has_hidden_tests else []

    @cached_property
    def grading_files(self) -> dict[str, bytes]:
        """The private files that official grading needs. They do not include the solution."""
        if not self.has_hidden_tests:
            return {}
        _ = self.stored_reference  # raises ExerciseError if it is missing, damaged or stale
        names = ["hidden.toml", "hidden_checks.py", "conftest.py", "reference.json", GENERATOR_FILE]
        return read_listed_files(self.directory, names, ["assets", *(variant.data for variant in self.variants)])


def get_default_private_directory(exercise: Exercise) -> Path:
    """Return solutions/<id>, beside the directory that contains `exercise`."""
    return exercise.directory.parent.parent / "solutions" / exercise.id


def find_private_files(exercise: Exercise, solutions_directory: Path | None) -> PrivateFiles | None:
    """Return the private files in `solutions_directory`, or by default in solutions/<id>. Return None if absent."""
    if solutions_directory and not solutions_directory.is_dir():
        raise UsageError(f"There is no directory {solutions_directory}. Check the path given to --solutions.")
    candidate_directories = (
        [solutions_directory / exercise.id, solutions_directory]
        if solutions_directory
        else [get_default_private_directory(exercise)]
    )
    for directory in candidate_directories:
        if any((directory / name).is_file() for name in ("solution.py", "reference.json", SECRET_VARIANTS_FILE)):
            return PrivateFiles(exercise, directory.resolve()) if directory.resolve() != exercise.directory else None
    return None


def resolve_private_files(
    exercise: Exercise, solutions_directory: Path | None, public_only: bool
) -> PrivateFiles | None:
    """Return the private files for official grading, or None if `public_only` is true or none exist.

    Raise UsageError if `exercise` needs private files that are missing, because grading without them would give
    different grades. Raise ExerciseError if they have changed since `build`.
    """
    if public_only:
        return None
    private_files = find_private_files(exercise, solutions_directory)
    if private_files:
        _validate_build_is_current(exercise, private_files)
    advice = "Pass --solutions DIR, or --public-only to grade without them."
    if exercise.reference.has_hidden_tests and not (private_files and private_files.has_hidden_tests):
        raise UsageError(f"{exercise.id} has hidden checks or variants, and they were not found. {advice}")
    has_secret_variants = private_files and (
        private_files.has_solution or (private_files.directory / SECRET_VARIANTS_FILE).exists()
    )
    if exercise.reference.supports_secret_variants and exercise.settings.secret_variant and not has_secret_variants:
        raise UsageError(f"{exercise.id} uses secret variants, which need its solution.py. It was not found. {advice}")
    return private_files


def _validate_build_is_current(exercise: Exercise, private_files: PrivateFiles) -> None:
    """Raise ExerciseError if the solution, or a mistake with partial credit, has changed since `build`."""
    if private_files.solution_digest not in (None, exercise.reference.solution_digest):
        path = private_files.directory / "solution.py"
        raise ExerciseError(f"{path} has changed since it was built. Run `grader build`.")
    if private_files.has_solution:
        digests = staleness.compute_partial_credit_digests(private_files.mistakes)
        staleness.validate_input_digests(exercise.reference, digests, exercise.directory / "reference.json")
