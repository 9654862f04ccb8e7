"""Write the handout: the starter files, and the exercise's public files so that `grader check` works there."""

import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from grader.authoring.build.redaction import redact_model_answers
from grader.authoring.release import colab
from grader.authoring.release.constant_answers import redact_constant_answers
from grader.authoring.release.directories import validate_public_directory
from grader.authoring.release.leak_scan import validate_no_private_content
from grader.engine.grader import collect_checks
from grader.errors import GraderError, UsageError
from grader.exercise.loader import Exercise, load_exercise
from grader.exercise.modules import get_module_stubs, make_stub
from grader.exercise.private_files import PrivateFiles
from grader.exercise.reference_file import encode_reference
from grader.file_io import replace_file
from grader.student.starter_files import (
    build_starter_files,
    get_student_supporting_files,
    read_marker_file,
    write_starter_files,
)
from grader.submission.generated_cells import is_generated_cell
from grader.submission.parser import parse_submission


def write_handout(
    exercise: Exercise, private: PrivateFiles | None, output_directory: Path, url: str | None = None
) -> None:
    """Write the handout to `output_directory`, with a Colab notebook if it will be served at `url`.

    Before writing anything, raise ExerciseError if the handout has private content, and UsageError if the directory has
    private files or an edited file would be overwritten.
    """
    location = f"exercises/{exercise.id}"
    if (output_directory / location).resolve() == exercise.directory or (output_directory / "solutions").exists():
        raise UsageError(
            f"{output_directory} holds the exercise's source or solutions. Choose a separate directory with --out."
        )
    public_files = {f"{location}/{name}": content for name, content in build_public_files(exercise, private).items()}
    # The starters are written first, because the previous starters are recognized from the previous public files.
    files = build_starter_files(exercise) | public_files
    has_previous_handout = location in read_marker_file(output_directory)
    previous_files = _reconstruct_previous_handout(output_directory, location) if has_previous_handout else {}
    colab_files = {}
    if url:
        colab_files = colab.build_colab_files(exercise, url, public_files | get_student_supporting_files(exercise))
    validate_no_private_content(files | colab_files, private)
    validate_public_directory(output_directory)
    colab.validate_colab_directory(output_directory, colab_files)
    for name, content in files.items():
        path = output_directory / name
        released_contents = (content, previous_files.get(name))
        if os.path.lexists(path) and not any(_is_unmodified(path, expected) for expected in released_contents):
            raise UsageError(f"{path} exists, and may be someone's work. Move it, or choose another --out.")
    for name, content in (files | colab_files).items():
        replace_file(output_directory / name, content)
    write_starter_files(exercise, output_directory, location)


def build_public_files(exercise: Exercise, private: PrivateFiles | None) -> dict[str, bytes]:
    """Return the students' copy of `exercise`, with its reference redacted and its solved modules stubbed."""
    checks = collect_checks(exercise, None)[0]
    reference = redact_model_answers(exercise, checks)  # a version 1 reference.json contains model answers
    reference = redact_constant_answers(reference, exercise, private, checks)
    files = exercise.grading_files
    if stubs := get_module_stubs(exercise):
        files = _replace_solved_modules(files, stubs)
        reference = replace(reference, build_digest=_compute_build_digest(files), stubbed_modules=sorted(stubs))
    return files | {"reference.json": encode_reference(reference)}


def _replace_solved_modules(files: dict[str, bytes], stubs: dict[str, bytes]) -> dict[str, bytes]:
    """Return an exercise's `files` with `stubs` in data/, and no solved module there, in assets/ or in a variant."""
    moved_paths = {f"assets/{path}" for path in stubs}
    public_files = {
        path: (make_stub(content) if "/" in path and path.endswith(".py") else None) or content
        for path, content in files.items()
        if path not in moved_paths
    }
    return public_files | {f"data/{path}": stub for path, stub in stubs.items()}


def _compute_build_digest(files: dict[str, bytes]) -> str:
    """Return the `build_digest` of an exercise that consists of `files`."""
    with tempfile.TemporaryDirectory() as directory:
        for path, content in files.items():
            replace_file(Path(directory, path), content)
        return load_exercise(Path(directory)).build_digest


def _reconstruct_previous_handout(output_directory: Path, location: str) -> dict[str, bytes]:
    """Return the files that an earlier release wrote, rebuilt from its copy of the exercise at `location`."""
    try:
        previous_exercise = load_exercise(output_directory / location)
        return build_starter_files(previous_exercise) | {
            f"{location}/{name}": content for name, content in previous_exercise.grading_files.items()
        }
    except GraderError:  # the copy was edited, and no longer loads
        return {}


def _is_unmodified(path: Path, expected: bytes | None) -> bool:
    if expected is None or not path.is_file():
        return False
    content = path.read_bytes()
    if content.replace(b"\r\n", b"\n") == expected.replace(b"\r\n", b"\n"):
        return True
    try:  # Jupyter rewrites a notebook's metadata on merely opening it
        return path.suffix == ".ipynb" and _read_cell_sources(content) == _read_cell_sources(expected)
    except GraderError:
        return False


def _read_cell_sources(notebook: bytes) -> list[tuple[str, str]]:
    """Return the id and source of each cell, except the generated cells, which a version 1 handout lacks."""
    submission = parse_submission("", notebook)
    return [
        (cell.id, cell.source) for cell in (*submission.cells, *submission.text_cells) if not is_generated_cell(cell)
    ]
