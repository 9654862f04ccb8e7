"""Own the sandbox, plan and snapshots for one exercise. `check`, `batch` and `ci` all grade through `Grader`."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from grader.errors import ExerciseError, InterruptedRunError, MachineError
from grader.exercise import library_versions
from grader.exercise.dataset import Dataset
from grader.exercise.features import detect_features, has_slow_training, reads_loaded_modules
from grader.exercise.generator import GENERATOR_FILE
from grader.exercise.loader import Exercise
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_schema import Reference, RuntimeProfile
from grader.exercise.secret_variants import SecretVariantSet
from grader.exercise.settings import Limits
from grader.exercise.submission_selection import find_data_file_copies
from grader.result import Result
from grader.runtime.protocol import AnswerSpec, ForbidRules, LoadSubmission, Snapshot
from grader.sandbox.fit_cache_service import FitCacheName
from grader.sandbox.interfaces import SandboxInterface
from grader.sandbox.protocol import ServerInfo
from grader.sandbox.sandbox import Sandbox
from grader.sandbox.session import Session
from grader.submission.parser import Submission

# The modules that import pytest are imported inside functions, so that they load while the sandbox starts.
if TYPE_CHECKING:
    from grader.checks.check import Check
    from grader.evaluation.executor import Executor
    from grader.evaluation.plan import GradingPlan

_logger = logging.getLogger(__name__)
_MAX_ATTEMPTS = 3
_SLOWEST_SOLUTION_SECONDS = 90

_Snapshots = dict[tuple[str, bool], Snapshot | None]  # by the dataset's name, and whether the run is perturbed


def collect_checks(exercise: Exercise, private_files: PrivateFiles | None) -> "tuple[list[Check], list[Check]]":
    """Return `exercise`'s public checks, and the hidden checks in `private_files`."""
    from grader.analysis.print_assertions import PrintAssertingStudentView
    from grader.checks.collection import collect_exercise_checks

    return collect_exercise_checks(exercise, private_files, PrintAssertingStudentView)


class Grader:
    """Grades submissions for `exercise`, one at a time. The constructor starts the sandbox, and `with` closes it.

    `private_files` adds the hidden checks and variants. `parallel_variants` runs the public variants of a slow
    exercise in a second child, for a caller that would otherwise leave a core idle. A `sandbox` that is passed in is
    used instead of a new one, and stays open.
    """

    def __init__(
        self,
        exercise: Exercise,
        private_files: PrivateFiles | None = None,
        *,
        timeout_seconds: float | None = None,
        memory_mb: int | None = None,
        confine: bool = True,
        fit_cache_directory: Path | None = None,
        is_long_lived: bool = False,
        parallel_variants: bool = False,
        sandbox: SandboxInterface | None = None,
    ) -> None:
        if not sandbox:
            library_versions.require_libraries(exercise.settings.libraries)
        self.exercise, self.private_files = exercise, private_files
        self._timeout_seconds, self._memory_mb = timeout_seconds, memory_mb
        self._parallel_variants = parallel_variants
        self._plan: GradingPlan | None = None
        self._snapshots: _Snapshots = {}
        self._owns_sandbox = sandbox is None
        self.sandbox: SandboxInterface = sandbox or Sandbox(
            exercise.imports,
            exercise.settings.by_hand,
            uses_training=exercise.reference.features.has_slow_training,
            runs_tests=exercise.reference.features.has_submission_tests,
            confine=confine,
            fit_cache_directory=fit_cache_directory,
            is_long_lived=is_long_lived,
        )

    @classmethod
    def create_for_build(cls, exercise: Exercise, sandbox: SandboxInterface | None = None) -> Self:
        """Create a grader for an `exercise` that has no reference yet, with the time limits of a very slow solution."""
        features = replace(detect_features(exercise.starter_text, exercise.check_sources), has_submission_tests=True)
        reference = Reference("", {}, [], profile=RuntimeProfile(_SLOWEST_SOLUTION_SECONDS), features=features)
        return cls(dataclasses.replace(exercise, unsaved_reference=reference), sandbox=sandbox)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._owns_sandbox:
            self.sandbox.close()

    @property
    def plan(self) -> "GradingPlan":
        """The current plan. Hidden checks that need generated data are excluded until `use_secret_variants`."""
        self._plan = self._plan or self._build_plan()
        return self._plan

    def validate_exercise(self) -> None:
        """Build the plan now, to raise ExerciseError early if the exercise is broken."""
        self._plan = self.plan

    def get_server_info(self) -> ServerInfo:
        """Return how children are confined, after waiting for the fork server to start."""
        return self._retry_if_interrupted(lambda _: self.sandbox.server_info, "fork server")

    def use_reference(self, reference: Reference) -> None:
        """Grade against `reference`, which `build` has not yet written."""
        self.exercise, self._plan = dataclasses.replace(self.exercise, unsaved_reference=reference), None

    def use_secret_variants(self, variant_set: SecretVariantSet) -> None:
        """Grade with `variant_set`'s secret variants, and with its generated hidden data if it has any."""
        private_files, generated_data, changed_datasets = self.private_files, variant_set.generated_data, []
        current_data = private_files.generated_data if private_files else None
        if private_files and generated_data and not (current_data and current_data.files == generated_data.files):
            self.private_files, self._plan = dataclasses.replace(private_files, generated_data=generated_data), None
            changed_datasets = self.private_files.datasets
        self._plan = dataclasses.replace(self.plan, variant_set=variant_set)
        if self._snapshots:
            # Most submissions run only the first secret variant.
            secret_datasets = [source.dataset for source in self._plan.secret_datasets[:1]]
            self._snapshots |= self._create_snapshots([*changed_datasets, *secret_datasets], fit_cache_name="secret")

    def use_snapshots(self, snapshots: Mapping[tuple[str, bool], Snapshot]) -> None:
        """Start runs from `snapshots`, which were created elsewhere."""
        self._snapshots = dict(snapshots)

    def preload_snapshots(self) -> None:
        """Run the provided code once for each dataset, so that later submissions can start from its state."""
        if not self._snapshots and not self.exercise.settings.cell_seed:
            hidden_datasets = [source.dataset for source in self.plan.hidden_datasets]
            public_snapshots = self.build_public_snapshots()
            self._snapshots = public_snapshots | self._create_snapshots(hidden_datasets, fit_cache_name="secret")
        self._retry_if_interrupted(lambda _: self.sandbox.spawn_spare_child(), "next child")

    def build_public_snapshots(self) -> _Snapshots:
        """Return the state that the provided code leaves on each public dataset, and in the perturbed run."""
        datasets = self.exercise.datasets
        return self._create_snapshots(datasets, datasets[:1] if self.exercise.settings.by_hand else ())

    def grade_submission(self, submission: Submission, plan: "GradingPlan | None" = None) -> Result:
        """Return `submission`'s Result under `plan`, or else `self.plan`.

        Raise MachineError or ExerciseError for a fault that is not the student's.
        """
        return self._retry_if_interrupted(partial(self._grade_once, submission, plan or self.plan), submission.name)

    def open_executor(self, submission: Submission, plan: "GradingPlan", *, use_snapshots: bool = True) -> "Executor":
        """Return an executor for `submission` with `plan`'s limits. Use it in `with`.

        Snapshots are found by a dataset's name, so a caller with datasets of its own passes `use_snapshots=False`.
        """
        from grader.evaluation.executor import Executor

        create_session = partial(
            self._create_session,
            answer_specs=plan.answer_specs,
            limits=plan.limits,
            forbid_rules=plan.forbid_rules,
            runs_tests=plan.has_submission_tests,
        )
        has_slow_variants = bool(self.exercise.reference.profile and self.exercise.settings.variants)
        create_background_session = None
        if self._parallel_variants and has_slow_variants:
            create_background_session = partial(create_session, is_secondary=True, fit_cache_name="public")
        snapshots = self._snapshots if use_snapshots else None
        return Executor(self.exercise, submission, create_session, snapshots, create_background_session)

    def open_recording_executor(self, submission: Submission, *, is_secondary: bool = False) -> "Executor":
        """Return an executor for an author's code, which needs no plan. Use it in `with`."""
        from grader.evaluation.executor import Executor

        create_session = partial(
            self._create_session,
            answer_specs=[],
            limits=self._compute_limits(),
            is_secondary=is_secondary,
            report_row_counts=True,
            runs_tests=True,
        )
        return Executor(self.exercise, submission, create_session)

    @cached_property
    def library_differences(self) -> str:
        """How the installed library versions differ from those that the reference was built with, or ""."""
        installed_versions = library_versions.get_installed_versions()
        return library_versions.describe_version_differences(self.exercise.reference.libraries, installed_versions)

    @cached_property
    def _environment_problem(self) -> str:
        from grader.engine.environment_check import find_environment_problem

        if self.exercise.reference.stubbed_modules:  # the provided code may fail until the student completes them
            return ""
        with self._create_provided_code_session() as session:
            return find_environment_problem(self.exercise, session)

    def _build_plan(self) -> "GradingPlan":
        from grader.checks.replay import validate_checks_against_reference
        from grader.evaluation.plan import GradingPlan

        exercise, private_files = self.exercise, None if self._needs_generated_data() else self.private_files
        public_checks, hidden_checks = collect_checks(exercise, private_files)
        validate_checks_against_reference(exercise, public_checks, exercise.reference, exercise.check_sources)
        if private_files and private_files.has_hidden_tests:
            reference, sources = private_files.reference, private_files.check_sources
            validate_checks_against_reference(exercise, hidden_checks, reference, sources)
        return GradingPlan(exercise, private_files, public_checks, hidden_checks, self._compute_limits())

    def _retry_if_interrupted[T](self, operation: Callable[[bool], T], description: str) -> T:
        """Call `operation(is_last_attempt)`, and retry it after an InterruptedRunError, up to `_MAX_ATTEMPTS` calls."""
        for _ in range(_MAX_ATTEMPTS - 1):
            try:
                return operation(False)
            except InterruptedRunError as error:
                _logger.info("Retrying: subject=%r reason=%s", description, error)
            with contextlib.suppress(InterruptedRunError):  # the next attempt then fails, and recovers again
                self.sandbox.recover()
        return operation(True)

    def _grade_once(self, submission: Submission, plan: "GradingPlan", is_last_attempt: bool) -> Result:
        from grader.engine.environment_check import add_library_version_note
        from grader.engine.pipeline import grade_submission

        if self._needs_generated_data():
            raise ExerciseError(
                f"{self.exercise.id} has a {GENERATOR_FILE}, but its data was not generated. That needs solution.py."
            )
        with self.open_executor(submission, plan) as executor:
            result = grade_submission(plan, executor)
        if result.status == "failed":
            # Another submission may have filled the disk for a moment. If the disk has room after the last attempt,
            # this submission was the one that filled it.
            if executor.is_out_of_space and not (is_last_attempt and self.sandbox.has_disk_space(plan.limits)):
                raise InterruptedRunError("The disk that holds temporary files is full. Free some, or set TMPDIR.")
            is_blocked = any(question.status == "blocked" for question in result.questions)
            if (is_blocked or self.library_differences) and self._environment_problem:
                raise MachineError(self._environment_problem)
            result = add_library_version_note(result, self.library_differences)
        return replace(result, confinement=self.sandbox.server_info.confinement)

    def _create_snapshots(
        self,
        datasets: list[Dataset],
        perturbed_datasets: Iterable[Dataset] = (),
        fit_cache_name: FitCacheName | None = None,
    ) -> _Snapshots:
        """Snapshot the provided code on each dataset, except one with a `cell_seed`, which acts in every cell."""
        runs = [(dataset, False) for dataset in datasets] + [(dataset, True) for dataset in perturbed_datasets]

        def create_all(_is_last_attempt: bool) -> _Snapshots:
            with self._create_provided_code_session(fit_cache_name) as session:
                return {
                    (dataset.name, is_perturbed): session.create_snapshot(dataset, is_perturbed)
                    for dataset, is_perturbed in runs
                    if not dataset.cell_seed
                }

        return self._retry_if_interrupted(create_all, "starter.py")

    def _create_provided_code_session(self, fit_cache_name: FitCacheName | None = None) -> Session:
        submission = Submission("starter.py", "cells", self.exercise.provided_cells)
        return self._create_session(submission, self.plan.answer_specs, self.plan.limits, fit_cache_name=fit_cache_name)

    def _create_session(
        self,
        submission: Submission,
        answer_specs: list[AnswerSpec],
        limits: Limits,
        *,
        is_secondary: bool = False,
        fit_cache_name: FitCacheName | None = None,
        report_row_counts: bool = False,
        forbid_rules: ForbidRules | None = None,
        runs_tests: bool = False,
    ) -> Session:
        if unknown_functions := self.sandbox.server_info.unknown_functions:
            raise ExerciseError(
                f"{self.exercise.directory / 'exercise.toml'}: by_hand names {unknown_functions[0]}, "
                "which does not exist, or is not written in Python"
            )
        reference = self.exercise.reference
        # This guess only decides whether fits are cached, which cannot change a Result.
        trains_models = has_slow_training(submission.code) or bool(reference.profile and "sklearn" in submission.code)
        trains_models = trains_models and not reads_loaded_modules(submission.code)  # the cache imports scikit-learn
        load_request = LoadSubmission(
            replace(submission, images={}),
            answer_specs,
            find_data_file_copies(self.exercise, submission),
            allow_tensors=reference.features.uses_torch,
            patch_sklearn=trains_models,
            use_fit_cache=trains_models and self.sandbox.uses_fork,
            report_row_counts=report_row_counts,
            forbid_rules=forbid_rules or ForbidRules(),
            runs_tests=runs_tests,
        )
        session = Session(self.sandbox, load_request, limits, is_secondary)
        if fit_cache_name:
            session.fit_service.cache_name = fit_cache_name
        return session

    def _compute_limits(self) -> Limits:
        """Return the exercise's limits, with the constructor's `timeout_seconds` and `memory_mb` applied."""
        limits = self.exercise.limits
        if self._timeout_seconds is not None:
            total_seconds = max(limits.total_seconds, 3 * self._timeout_seconds)
            limits = replace(limits, cell_seconds=self._timeout_seconds, total_seconds=total_seconds)
        return replace(limits, memory_mb=self._memory_mb or limits.memory_mb)

    def _needs_generated_data(self) -> bool:
        return bool(self.private_files and self.private_files.needs_generated_data)
