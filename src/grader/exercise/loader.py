"""Load the public files of an exercise."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from grader.errors import ExerciseError
from grader.exercise import staleness
from grader.exercise.dataset import Dataset, compute_content_digest, read_variant_files
from grader.exercise.features import detect_features
from grader.exercise.overrides import make_overrides
from grader.exercise.reference_file import read_reference
from grader.exercise.reference_migration import migrate_reference
from grader.exercise.reference_schema import Reference
from grader.exercise.settings import Limits, Settings, Variant, read_toml
from grader.exercise.source_files import extract_code_lines, read_directory_files, read_listed_files, read_source
from grader.exercise.starter_parser import StatementGroup, parse_cell_ast, parse_starter_cells
from grader.submission.name_analysis import has_ellipsis_placeholder
from grader.submission.script_splitter import Cell, split_script


@dataclass(frozen=True)
class Exercise:
    """The public files of an exercise, in exercises/<id>. All but the settings and the starter are read lazily."""

    directory: Path
    settings: Settings
    starter_text: str
    unsaved_reference: Reference | None = None  # used instead of reference.json during a build

    @property
    def id(self) -> str:
        return self.directory.name

    @cached_property
    def starter_cells(self) -> list[Cell]:
        """The starter's code cells and text cells. A cell without an id gets one from its index."""
        cells, _ = split_script(self.starter_text)
        return [replace(cell, id=cell.id or f"c{index}") for index, cell in enumerate(cells)]

    @cached_property
    def starter_code_cells(self) -> list[Cell]:
        return [cell for cell in self.starter_cells if not cell.is_text]

    @cached_property
    def provided_cells(self) -> list[Cell]:
        """The starter's code cells before the first that has a role or a `...` placeholder."""
        return list(takewhile(_is_provided_cell, self.starter_code_cells))

    @property
    def has_only_modules(self) -> bool:
        """True for a project without a notebook, whose submission is a set of files and has no program to run."""
        return bool(self.settings.modules) and not extract_code_lines(self.starter_code_cells)

    @cached_property
    def has_cell_roles(self) -> bool:
        """True if the starter tags its answer cells and test cells, as one compiled from a notebook does."""
        return any(cell.role for cell in self.starter_cells)

    @cached_property
    def starter_statement_groups(self) -> list[list[StatementGroup]]:
        """The statement groups of each of `starter_code_cells`, with the stubs marked."""
        checked_names = set(re.findall(r"""(?:\bstudent\.|["'])(\w+)""", self.check_sources))
        return parse_starter_cells(self.starter_code_cells, checked_names)

    @cached_property
    def imports(self) -> list[str]:
        """The modules that the starter imports at the top level, and those in the settings."""
        nodes = [node for cell in self.starter_code_cells for node in parse_cell_ast(cell).body]
        modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
        return modules + self.settings.imports

    @cached_property
    def check_sources(self) -> str:
        """The concatenated source of checks.py and conftest.py."""
        paths = [self.directory / name for name in ("checks.py", "conftest.py")]
        return "\n".join(read_source(path) for path in paths if path.exists())

    @cached_property
    def datasets(self) -> list[Dataset]:
        """The base dataset, followed by the dataset of each public variant."""
        base_dataset = Dataset(files=read_directory_files(self.directory / "data"), cell_seed=self.settings.cell_seed)
        path = self.directory / "exercise.toml"
        _validate_modules(self.settings.modules, base_dataset, path)
        return [base_dataset, *self.make_variant_datasets(base_dataset, self.settings.variants, path, "variant")]

    @cached_property
    def smallest_dataset(self) -> Dataset:
        """The dataset with the least `relative_size`. That is the base dataset, unless a variant is smaller."""
        return min(self.datasets, key=lambda dataset: dataset.relative_size)

    def make_variant_datasets(
        self, base_dataset: Dataset, variants: list[Variant], path: Path, label: str, requires_files: bool = True
    ) -> list[Dataset]:
        """Apply each of `variants`, from the file at `path`, to `base_dataset`. Name each by `label` and a number."""
        return [
            Dataset(
                shuffle_seed=variant.shuffle,
                files=base_dataset.files | read_variant_files(path.parent, variant, requires_files),
                name=f"{label} {number}",
                row_fraction=variant.rows,
                overrides=make_overrides(variant.values, self.starter_code_cells, f"{path}, variant {number}"),
                cell_seed=base_dataset.cell_seed,
            )
            for number, variant in enumerate(variants, 1)
        ]

    @property
    def supporting_files(self) -> dict[str, bytes]:
        """The files that accompany a student's notebook: the data, and the images and test helpers in assets/."""
        return read_directory_files(self.directory / "assets") | self.datasets[0].files

    @cached_property
    def build_digest(self) -> str:
        """A digest of the starter's code and the datasets, by which a stale reference.json is detected."""
        return compute_content_digest(extract_code_lines(self.starter_code_cells), self.datasets)

    def compute_input_digests(self, has_partial_credit: bool) -> dict[str, str]:
        """Return the current digests of the build inputs that `build_digest` does not cover."""
        cell_layout = [(cell.role, extract_code_lines([cell])) for cell in self.starter_code_cells]
        return staleness.compute_public_input_digests(self.settings, cell_layout, has_partial_credit)

    @cached_property
    def reference(self) -> Reference:
        """The public reference. Raises ExerciseError if reference.json is missing, damaged or stale."""
        if self.unsaved_reference:
            return self.unsaved_reference
        path = self.directory / "reference.json"
        reference = self.load_reference(path, self.build_digest)
        input_digests = self.compute_input_digests(has_partial_credit=bool(reference.partial_credit_rules))
        staleness.validate_input_digests(reference, input_digests, path)
        staleness.validate_provided_names(reference, self.settings, path)
        staleness.validate_features(reference, self.check_sources, path)
        return reference

    def validate_reference(self) -> None:
        """Raise ExerciseError if reference.json is missing, damaged or stale."""
        _ = self.reference

    def load_reference(self, path: Path, build_digest: str) -> Reference:
        """Read and migrate the public or hidden reference at `path`, which must have been built for `build_digest`."""
        return migrate_reference(
            read_reference(path, build_digest),
            lambda: self.starter_statement_groups,
            lambda: detect_features(self.starter_text, self.check_sources),
        )

    @property
    def limits(self) -> Limits:
        profile = self.reference.profile
        return self.settings.limits.resolve_limits(profile.seconds if profile else 0)

    @cached_property
    def answer_names(self) -> list[str]:
        """The names that the student must define."""
        base_recording = self.reference.recordings[0]
        names = dict.fromkeys(name for trace in base_recording.traces.values() for name in trace.names)
        return [name for name in names if name not in self.settings.provided_names]

    @cached_property
    def grading_files(self) -> dict[str, bytes]:
        """The files that grading needs. They are listed by name, because the directory may also hold drafts."""
        self.validate_reference()
        names = ["exercise.toml", "starter.py", "checks.py", "conftest.py", "reference.json"]
        directories = ["data", "assets", *(variant.data for variant in self.settings.variants)]
        return read_listed_files(self.directory, names, directories)


def _validate_modules(module_paths: list[str], dataset: Dataset, settings_path: Path) -> None:
    for path in module_paths:
        if path not in dataset.files or not path.endswith(".py"):
            raise ExerciseError(f"{settings_path}: `modules` lists {path!r}, which is not a .py file in data/.")


def _is_provided_cell(cell: Cell) -> bool:
    return not cell.role and not has_ellipsis_placeholder(parse_cell_ast(cell))


def load_exercise(directory: Path) -> Exercise:
    directory = directory.resolve()
    return Exercise(directory, read_toml(directory / "exercise.toml", Settings), read_source(directory / "starter.py"))
