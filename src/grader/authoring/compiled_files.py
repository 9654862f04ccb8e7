"""Compile an author's notebook or project, and write the files without overwriting any that were edited by hand."""

import hashlib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from grader.authoring.notebook import parser
from grader.authoring.notebook.analysis import NotebookAnalysis, analyze_notebook
from grader.authoring.notebook.compile import MANIFEST_FILE, NO_WRITTEN_FILES, WrittenFiles, compile_notebook
from grader.authoring.project.compile import CompiledProject, compile_project
from grader.authoring.project.layout import classify_files
from grader.authoring.project.source import has_project, load_project_source, read_source_inputs
from grader.errors import ExerciseError, UsageError
from grader.file_io import replace_file


class _Manifest(Struct, frozen=True):
    """The contents of compiled.json: digests of the sources and of each file that was compiled from them."""

    format: Literal[1] = 1
    notebook: str = ""
    project: str | UnsetType = UNSET
    public: dict[str, str] = {}
    private: dict[str, str] = {}
    # The notebook's analysis, stored so that `is_notebook_stale` need not run the solution.
    written_files: WrittenFiles | UnsetType = UNSET
    submission_tests: dict[str, str] | UnsetType = UNSET


def write_compiled_files(
    source_path: Path, public_directory: Path, analysis: NotebookAnalysis | None = None
) -> list[str]:
    """Compile `source_path`, write the changed files and the manifest, and return notes for the author.

    `source_path` is a notebook, which may have a project beside it, or else a project directory. If a compiled file was
    edited and the source was not, the files are now the source, and nothing is written. Otherwise, raise UsageError if
    an edited file would be overwritten. Without `analysis`, run a notebook's solution to make one.
    """
    private_directory = source_path.parent
    old_manifest = _read_manifest(private_directory)
    manifest = _Manifest(
        notebook=_compute_digest(source_path.read_bytes()) if source_path.is_file() else "",
        project=_compute_project_digest(private_directory),
    )
    edited_paths = _find_edited_files(public_directory, old_manifest.public)
    edited_paths += _find_edited_files(private_directory, old_manifest.private)
    if edited_paths and (manifest.notebook, manifest.project) == (old_manifest.notebook, old_manifest.project):
        return [f"{edited_paths[0]} has been edited, so the files were built, and {source_path.name} was not read."]
    public_files, private_files, notes = {}, {}, []
    if project := _compile_project(private_directory):
        public_files, private_files, notes = project.public, project.private, project.notes
    if source_path.is_file():
        analysis = analysis or analyze_notebook(source_path)
        notebook = compile_notebook(source_path, analysis.written_files, analysis.submission_reasons, project)
        public_files, private_files = notebook.public, notebook.private
        notes = [*_list_ignored_notebook_notes(source_path), *analysis.list_notes(), *notes]
        written_files = UNSET if analysis.written_files == NO_WRITTEN_FILES else analysis.written_files
        manifest = replace(manifest, written_files=written_files, submission_tests=analysis.submission_reasons or UNSET)
    parts = [
        (public_directory, public_files, old_manifest.public),
        (private_directory, private_files, old_manifest.private),
    ]
    _replace_files(parts, edited_paths, source_path)
    manifest = replace(manifest, public=_compute_digests(public_files), private=_compute_digests(private_files))
    replace_file(private_directory / MANIFEST_FILE, msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    return notes


def is_notebook_stale(notebook_path: Path) -> bool:
    """Return whether `notebook_path` now compiles to different files. Cell outputs and metadata do not count."""
    manifest = _read_manifest(notebook_path.parent)
    if _compute_digest(notebook_path.read_bytes()) == manifest.notebook:
        return False
    if has_project(notebook_path.parent):  # compiling would run the suite, and the project's digest covers the cells
        return is_project_stale(notebook_path.parent)
    compiled_notebook = compile_notebook(
        notebook_path, manifest.written_files or NO_WRITTEN_FILES, manifest.submission_tests or ()
    )
    digests = [_compute_digests(compiled_notebook.public), _compute_digests(compiled_notebook.private)]
    return digests != [manifest.public, manifest.private]


def is_project_stale(private_directory: Path) -> bool:
    """Return whether a file of the project in `private_directory` has changed since it was compiled."""
    digest = _compute_project_digest(private_directory)
    return digest is not UNSET and digest != _read_manifest(private_directory).project


def _compile_project(private_directory: Path) -> CompiledProject | None:
    if not has_project(private_directory):
        return None
    cells = _parse_notebook_cells(private_directory)
    question_ids = [cell.id for cell in cells if cell.kind in ("test", "manual")]
    notebook_sources = [cell.solution_source for cell in cells if cell.kind in ("code", "test")]
    return compile_project(classify_files(load_project_source(private_directory)), notebook_sources, question_ids)


def _compute_project_digest(private_directory: Path) -> str | UnsetType:
    """Return a digest of the project's files, and of the cells of the notebook beside it."""
    if not has_project(private_directory):
        return UNSET
    cells = [(cell.kind, cell.id, cell.body, cell.header) for cell in _parse_notebook_cells(private_directory)]
    return _compute_digest(repr([_compute_digests(read_source_inputs(private_directory)), cells]).encode())


def _parse_notebook_cells(private_directory: Path) -> list[parser.SourceCell]:
    notebook_path = parser.find_author_notebook(private_directory)
    return parser.parse_source_cells(notebook_path) if notebook_path else []


def _list_ignored_notebook_notes(notebook_path: Path) -> list[str]:
    other_names = [name for name in parser.NOTEBOOK_FILE_NAMES if name != notebook_path.name]
    ignored_names = [name for name in other_names if notebook_path.with_name(name).exists()]
    return [f"{name} was not read, since {notebook_path.name} is there too." for name in ignored_names]


def _replace_files(
    parts: list[tuple[Path, dict[str, bytes], dict[str, str]]], edited_paths: list[Path], source_path: Path
) -> None:
    """Update each directory in `parts`, which comes with its new files and the digests of its old ones."""
    for directory, files, old_digests in parts:
        new_files = {name: content for name, content in files.items() if name not in old_digests}
        edited_paths = edited_paths + _find_edited_files(directory, _compute_digests(new_files))
    if edited_paths:
        kind = "notebook" if source_path.is_file() else "project"
        raise UsageError(
            f"{edited_paths[0]} would be written from {source_path}, but was edited by hand. "
            f"Copy the edits into the {kind} and delete the file, or move the {kind} away to keep the files."
        )
    for directory, files, old_digests in parts:
        for name in old_digests.keys() - files.keys():
            (directory / name).unlink(missing_ok=True)
        for name, content in files.items():
            if old_digests.get(name) != _compute_digest(content) or not (directory / name).exists():
                replace_file(directory / name, content)


def _read_manifest(directory: Path) -> _Manifest:
    if not (directory / MANIFEST_FILE).exists():
        return _Manifest()
    try:
        return msgspec.json.decode((directory / MANIFEST_FILE).read_bytes(), type=_Manifest)
    except msgspec.DecodeError as error:
        raise ExerciseError(f"{directory / MANIFEST_FILE} is damaged, or from a newer grader ({error}).") from error


def _find_edited_files(directory: Path, digests: dict[str, str]) -> list[Path]:
    """Return the existing files in `directory` whose contents do not match `digests`."""
    digests_by_path = {directory / name: digest for name, digest in digests.items()}
    return [
        path
        for path, digest in digests_by_path.items()
        if path.exists() and _compute_digest(path.read_bytes()) != digest
    ]


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]  # git may convert line endings


def _compute_digests(files: dict[str, bytes]) -> dict[str, str]:
    return {name: _compute_digest(content) for name, content in files.items()}
