"""Rebuild an exercise for one grading job, when the installed libraries give other values than the author's did."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from grader.authoring.build.command import build_exercise
from grader.exercise.loader import load_exercise
from grader.exercise.private_files import PrivateFiles


@contextmanager
def build_temporary_copy(private: PrivateFiles) -> Iterator[PrivateFiles]:
    """Yield a newly built temporary copy of the exercise. The author's files and their handouts stay unchanged."""
    exercise = private.exercise
    with tempfile.TemporaryDirectory() as course_directory:
        public_directory = Path(course_directory, "exercises", exercise.id)
        private_directory = Path(course_directory, "solutions", exercise.id).resolve()
        shutil.copytree(exercise.directory, public_directory)
        shutil.copytree(private.directory, private_directory)
        build_exercise(PrivateFiles(load_exercise(public_directory), private_directory), should_create_key=False)
        yield PrivateFiles(load_exercise(public_directory), private_directory)
