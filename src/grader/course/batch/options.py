"""The options of a batch run."""

from dataclasses import dataclass, field
from pathlib import Path

from grader.course.marks_csv.importer import MarksCsvOptions
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """The resolved command-line options of `grader batch`."""

    source: Path
    exercise: Exercise
    private_files: PrivateFiles | None
    output_directory: Path
    gradebook_path: Path | None = None
    no_gradebook: bool = False
    groups_path: Path | None = None
    column: str | None = None
    layout: str | None = None
    selected_files: dict[str, str] = field(default_factory=dict)
    overwrite: bool = False
    worker_count: int | None = None
    scheduler_address: str | None = None
    timeout: float | None = None
    confine: bool = True
    is_same_class: bool = False
    solutions_directory: Path | None = None
    policy_path: Path | None = None
    no_policy: bool = False
    waives_unknown_lateness: bool = False
    csv_options: MarksCsvOptions = field(default_factory=MarksCsvOptions)
