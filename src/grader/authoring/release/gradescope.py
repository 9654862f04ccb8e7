"""Write the Gradescope autograder ZIP, which contains this grader and the files for official grading."""

import re
import shlex
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from grader.authoring.release.archives import build_zip
from grader.authoring.release.directories import validate_private_directory
from grader.ci.gradescope import format_gradescope_results
from grader.engine.grader import Grader
from grader.errors import MachineError, UsageError
from grader.exercise.library_versions import get_installed_versions
from grader.exercise.loader import Exercise
from grader.exercise.private_files import SECRET_VARIANTS_FILE, PrivateFiles
from grader.exercise.secret_variants import encode_variant_set
from grader.exercise.source_files import read_package_files
from grader.file_io import replace_file
from grader.result import make_ungraded_result
from grader.secret_variants import setup

_SCRIPTS_DIRECTORY = Path(__file__).with_name("autograder")


def write_autograder_zip(exercise: Exercise, private: PrivateFiles | None, output_directory: Path) -> Path:
    """Write the ZIP in `output_directory` and return its path. Without `private`, it runs only the public checks."""
    validate_private_directory(output_directory)
    options = ["--exercise", f"exercises/{exercise.id}", *([] if private else ["--public-only"])]
    failure = MachineError("The grader could not start, so your work was not graded. Please tell your instructor.")
    run_script = (_SCRIPTS_DIRECTORY / "run_autograder").read_text().replace("@OPTIONS@", shlex.join(options))
    requirements, versions = _collect_requirements(exercise), get_installed_versions()
    pinned_requirements = [
        f"{name}=={versions[name]}" if name in versions else line for name, line in requirements.items()
    ]
    files = {
        "setup.sh": (_SCRIPTS_DIRECTORY / "setup.sh").read_text().encode(),
        "run_autograder": run_script.encode(),
        "python-version": "{}.{}".format(*sys.version_info).encode(),
        "requirements.txt": "\n".join(requirements.values()).encode(),
        "pinned.txt": "\n".join(pinned_requirements).encode(),
        "failure.json": format_gradescope_results(make_ungraded_result("", exercise.id, failure)),
    }
    files_by_directory = {"grader": read_package_files(), f"exercises/{exercise.id}": exercise.grading_files}
    files_by_directory[f"solutions/{exercise.id}"] = (
        private.grading_files | {SECRET_VARIANTS_FILE: _serialize_secret_variants(private)} if private else {}
    )
    files |= {
        f"{directory}/{name}": content
        for directory, directory_files in files_by_directory.items()
        for name, content in directory_files.items()
    }
    path = output_directory / f"{exercise.id}-autograder.zip"
    if path.exists() and not _is_generated_autograder(path):
        raise UsageError(f"{path} exists, and is not from `grader release`. Move it, or choose another --out.")
    replace_file(path, build_zip(files))
    return path


def _serialize_secret_variants(private: PrivateFiles) -> bytes:
    with Grader(private.exercise, private) as grader:
        return encode_variant_set(setup.prepare_secret_variants(grader, private))


def _is_generated_autograder(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"run_autograder", "failure.json", "grader/__main__.py"} <= set(archive.namelist())


def _collect_requirements(exercise: Exercise) -> dict[str, str]:
    """Return the requirement lines for the grader and for the libraries of `exercise`, by normalized name."""
    distributions_by_module = metadata.packages_distributions()
    lines = [
        "scipy",
        *(name for module in exercise.imports for name in distributions_by_module.get(module.partition(".")[0], ())),
    ]
    lines += exercise.settings.libraries
    lines += [line for line in metadata.requires("ml-grader") or () if "extra ==" not in line]
    lines_by_name = {re.split(r"[^\w.-]", line)[0].lower().replace("_", "-"): line for line in lines}
    return {name: line for name, line in lines_by_name.items() if name != "ml-grader"}
