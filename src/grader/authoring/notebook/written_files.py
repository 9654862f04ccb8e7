"""Run the solution to find which files beside a notebook are output from the author's earlier runs."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace as replace_fields
from pathlib import PurePosixPath

from msgspec.structs import replace

from grader.authoring.notebook.compile import WrittenFiles
from grader.authoring.notebook.trial_exercise import TrialExercise
from grader.authoring.notebook.trial_runs import TrialRun, run_plain
from grader.exercise.dataset import Dataset
from grader.exercise.source_files import read_directory_files
from grader.submission.parser import Submission

_MAX_SINGLE_FILE_RUNS = 8  # each file that is tested alone costs a run of the solution
_EXISTENCE_TEST = re.compile(r"exists|is_?file|listdir|iterdir|glob|\bexcept\b|os\.access")


def find_written_files(trial: TrialExercise, baseline: TrialRun) -> WrittenFiles:
    """Classify the files of `trial`, whose solution gave `baseline`. An output is created, and is not needed."""
    dataset, solution = trial.dataset, trial.solution.submission
    asset_paths = {path for directory in trial.file_directories[:-1] for path in read_directory_files(directory)}
    output_paths = asset_paths & baseline.written_paths  # the program never has an asset, so it cannot be input
    rewritten_paths = dataset.files.keys() & baseline.written_paths
    cache_paths = [path for path in _list_possible_caches(dataset, solution) if path not in rewritten_paths]
    for paths in [*_group_paths(rewritten_paths), *({path} for path in cache_paths[:_MAX_SINGLE_FILE_RUNS])]:
        remaining_paths = dataset.files.keys() - paths - output_paths
        reduced_dataset = replace(dataset, files={path: dataset.files[path] for path in remaining_paths})
        run = run_plain(trial, solution, reduced_dataset)
        created_paths = paths & run.written_paths if _list_failures(run) <= _list_failures(baseline) else set()
        if created_paths - rewritten_paths:  # provided code may generate a substitute for missing input
            created_paths -= _list_paths_written_by_starter(trial, reduced_dataset)
        output_paths |= created_paths
    return WrittenFiles(sorted(output_paths), sorted(rewritten_paths - output_paths))


def _list_possible_caches(dataset: Dataset, solution: Submission) -> list[str]:
    """Return the files that `solution` names and may write only when they are absent, as it would a cached result."""
    modules = [content.decode(errors="replace") for path, content in dataset.files.items() if path.endswith(".py")]
    if not any(map(_EXISTENCE_TEST.search, [solution.code, *modules])):
        return []
    return [path for path in dataset.files if PurePosixPath(path).name in solution.code]


def _group_paths(paths: Collection[str]) -> list[set[str]]:
    """Return `paths` one by one, or by directory and suffix if that would take too many runs."""
    groups = defaultdict[object, set[str]](set)
    for path in sorted(paths):
        is_single = len(paths) <= _MAX_SINGLE_FILE_RUNS
        groups[path if is_single else (PurePosixPath(path).parent, PurePosixPath(path).suffix)].add(path)
    return list(groups.values())


def _list_failures(run: TrialRun) -> set[object]:
    """Return the numbers of the cells that raised in `run`, and the tests that failed."""
    failed_tests = [test for test, verdict in run.verdicts.items() if verdict.failure]
    return {*(error.position.cell for error in run.unexpected_errors), *failed_tests}


def _list_paths_written_by_starter(trial: TrialExercise, dataset: Dataset) -> set[str]:
    starter = Submission("starter.py", "cells", trial.private.exercise.starter_code_cells)
    return run_plain(replace_fields(trial, tests=[]), starter, dataset).written_paths
