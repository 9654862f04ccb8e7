"""Read the manifest that lists the fidelity benchmark's assignments."""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Assignment:
    """One `[[assignments]]` table of a manifest."""

    id: str
    kind: str  # "nbgrader", "otter" or "project"
    root_directory: Path  # the manifest's subdirectory that has all of the assignment's files
    path: Path  # the notebook with the solutions, or the project's solution directory
    starter_directory: Path | None  # only for a project

    def compute_digest(self) -> str:
        """Return a digest of the assignment's settings, and of the name and contents of each of its files."""
        digest = hashlib.sha256(repr(self).encode())
        for path in list_files(self.root_directory):
            digest.update(bytes(path) + b"\0" + hashlib.sha256((self.root_directory / path).read_bytes()).digest())
        return digest.hexdigest()


def list_files(directory: Path) -> list[Path]:
    """Return the sorted relative paths of the files under `directory`, without bytecode."""
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return sorted(path.relative_to(directory) for path in paths)


def load_assignments(manifest_path: Path) -> list[Assignment]:
    directory = manifest_path.resolve().parent
    return [
        Assignment(
            id=table["id"],
            kind=table["kind"],
            root_directory=directory / Path(table["path"]).parts[0],
            path=directory / table["path"],
            starter_directory=directory / table["starter"] if table["kind"] == "project" else None,
        )
        for table in tomllib.loads(manifest_path.read_text())["assignments"]
    ]
