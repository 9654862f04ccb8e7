"""Build exercises that have a slow solution, and log the runs that grading starts."""

import dataclasses

from msgspec.structs import replace

from grader.exercise.reference_schema import RuntimeProfile
from grader.sandbox.session import Session
from grader.student.starter_files import build_starter_notebook
from grader.submission.parser import parse_submission
from support.notebooks import fill_answer_cells


def make_question_cells(code, name):
    """Return an answer cell with the solution `code`, and a test cell that compares `name` with the reference."""
    return [f"# BEGIN SOLUTION\n{code}\n# END SOLUTION", f"# TEST {name}\nassert {name} == reference.{name}"]


def make_submission(grader, *answers):
    """Return the handout of `grader`'s exercise, with `answers` in its answer cells."""
    return parse_submission("e.ipynb", fill_answer_cells(build_starter_notebook(grader.exercise), *answers))


def set_recorded_time(exercise, seconds):
    """Return `exercise` as it would be if `build` had timed its solution at `seconds`. None means under a second."""
    reference = replace(exercise.reference, profile=seconds and RuntimeProfile(seconds))
    return dataclasses.replace(exercise, unsaved_reference=reference)


def log_runs(monkeypatch):
    """Return a list to which each later run appends its dataset's name, or "secret" for a secret variant."""
    dataset_names, original_start = [], Session.start_run

    def start_and_log(session, dataset, *arguments, **options):
        dataset_names.append("secret" if dataset.is_secret else dataset.name)
        return original_start(session, dataset, *arguments, **options)

    monkeypatch.setattr(Session, "start_run", start_and_log)
    return dataset_names
