"""Build the handout's colab/ directory: a notebook whose first cell installs this grader and fetches the exercise."""

import base64
import hashlib
import re
from importlib import metadata
from pathlib import Path

from grader.authoring.release.archives import build_zip
from grader.errors import UsageError
from grader.exercise.loader import Exercise
from grader.exercise.source_files import read_package_files
from grader.student.starter_files import build_starter_notebook
from grader.submission.generated_cells import make_colab_setup_source

COLAB_DIRECTORY = "colab"


def build_colab_files(exercise: Exercise, url: str, handout_files: dict[str, bytes]) -> dict[str, bytes]:
    """Return the Colab notebook, a ZIP of `handout_files` and the grader's wheel, for a handout served at `url`."""
    if exercise.has_only_modules:
        raise UsageError(f"{exercise.id} is a project without a notebook, so Colab has nothing to open. Omit --url.")
    if not re.fullmatch(r"""https?://[^\s"'`$\\{}?#]+""", url):
        # The value is not shown, because a rejected query string may contain an access token.
        raise UsageError("--url must be the HTTP or HTTPS URL of a directory, such as https://example.edu/ml/lab7")
    base_url = f"{url.rstrip('/')}/{COLAB_DIRECTORY}"
    wheel_name, wheel_content = _build_wheel(exercise)
    setup_source = make_colab_setup_source(f"{base_url}/{wheel_name}", f"{base_url}/{exercise.id}.zip")
    return {
        f"{COLAB_DIRECTORY}/{exercise.id}.ipynb": build_starter_notebook(exercise, setup_source),
        f"{COLAB_DIRECTORY}/{exercise.id}.zip": build_zip(handout_files),
        f"{COLAB_DIRECTORY}/{wheel_name}": wheel_content,
    }


def validate_colab_directory(output_directory: Path, files: dict[str, bytes]) -> None:
    """Raise UsageError if `files` would overwrite anything in a colab/ directory that no earlier release wrote."""
    directory = output_directory / COLAB_DIRECTORY
    if any((output_directory / name).exists() for name in files) and not any(directory.glob("ml_grader-*.whl")):
        raise UsageError(f"{directory} exists, and is not from `grader release`. Move it, or choose another --out.")


def _build_wheel(exercise: Exercise) -> tuple[str, bytes]:
    """Return the file name and contents of a wheel of this grader that also requires the libraries of `exercise`."""
    version = metadata.version("ml-grader")
    requirements = [line for line in metadata.requires("ml-grader") or () if "extra ==" not in line]
    metadata_lines = ["Metadata-Version: 2.1", "Name: ml-grader", f"Version: {version}"]
    metadata_lines += [f"Requires-Dist: {line}" for line in (*requirements, *exercise.settings.libraries)]
    files = {f"grader/{name}": content for name, content in read_package_files().items()}
    dist_info = f"ml_grader-{version}.dist-info"
    files[f"{dist_info}/METADATA"] = "\n".join(metadata_lines).encode() + b"\n"
    files[f"{dist_info}/WHEEL"] = b"Wheel-Version: 1.0\nGenerator: grader\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    record_lines = [
        f"{name},sha256={_compute_record_digest(content)},{len(content)}" for name, content in files.items()
    ]
    files[f"{dist_info}/RECORD"] = "\n".join([*record_lines, f"{dist_info}/RECORD,,\n"]).encode()
    return f"ml_grader-{version}-py3-none-any.whl", build_zip(files)


def _compute_record_digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
