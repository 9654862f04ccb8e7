"""Build a project from inline files, and grade edited copies of its solution."""

import textwrap
from contextlib import contextmanager

from grader.authoring.compiled_files import write_compiled_files
from grader.authoring.staleness import find_source_path
from grader.exercise.submission_selection import assemble_submission
from support import write_files
from support.samples import build_official_grader


def dedent_files(files):
    return {path: textwrap.dedent(text).lstrip("\n") for path, text in files.items()}


@contextmanager
def open_project_grader(directory, files):
    """Build the exercise `e` from `files`, by path in solutions/e. Yield its official grader and the build's notes."""
    private_directory = write_files(directory / "solutions/e", dedent_files(files))
    notes = write_compiled_files(find_source_path(private_directory), directory / "exercises/e")
    with build_official_grader(directory, "e") as grader:
        yield grader, notes


def grade_edited_solution(grader, edits=None, extra_files=None):
    """Grade the solved modules, after replacing each key of `edits` with its value, together with `extra_files`."""
    solution_directory = grader.private_files.directory / "solution-files"
    modules = {path: (solution_directory / path).read_text() for path in grader.exercise.settings.modules}
    for old, new in (edits or {}).items():
        assert any(old in source for source in modules.values()), old
        modules = {path: source.replace(old, new) for path, source in modules.items()}
    files = {path: text.encode() for path, text in (modules | (extra_files or {})).items()}
    return grader.grade_submission(assemble_submission(grader.exercise, files))


def get_lost_ids(result):
    """Return the ids of the automatic questions in `result` that did not pass."""
    return {question.id for question in result.questions if question.status != "passed" and not question.manual}


def read_tree_text(directory):
    """Return the names and the contents of all files under `directory`, as one string."""
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return "\n".join(f"{path.relative_to(directory)}\n{path.read_text(errors='replace')}" for path in paths)
