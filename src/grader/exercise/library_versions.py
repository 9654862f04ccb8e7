"""Look up the versions of the installed libraries, and compare them with those that an exercise needs."""

import os
import shlex
import sys

from grader.errors import MachineError


def get_installed_versions() -> dict[str, str]:
    """Return each distribution's version, parsed from its .dist-info name, which is much faster than its metadata."""
    names = [name for path in reversed(sys.path) if os.path.isdir(path) for name in sorted(os.listdir(path))]
    pairs = [name.removesuffix(".dist-info").partition("-") for name in names if name.endswith(".dist-info")]
    return {_normalize_name(name): version for name, _, version in pairs}


def get_library_versions(imports: list[str], declared_libraries: list[str]) -> dict[str, str]:
    """Return the installed versions of the libraries that an exercise's values may depend on."""
    names = {
        "numpy",
        "scipy",
        "scikit-learn",
        *(module.partition(".")[0].lower() for module in imports),
        *map(_normalize_name, declared_libraries),
    }
    return {name: version for name, version in sorted(get_installed_versions().items()) if name in names}


def require_libraries(library_names: list[str]) -> None:
    """Raise MachineError, with the pip command to run, if any of `library_names` is not installed."""
    if missing_names := [name for name in library_names if _normalize_name(name) not in get_installed_versions()]:
        command = shlex.join([sys.executable, "-m", "pip", "install", *missing_names])
        raise MachineError(f"This exercise needs {', '.join(missing_names)}, and nothing was graded. Run: {command}")


def describe_version_differences(build_versions: dict[str, str], installed_versions: dict[str, str]) -> str:
    """Describe each library that has a different version in the two mappings. Return "" if there is none."""
    return ", ".join(
        f"{name} {installed_versions[name]} in place of {build_version}"
        for name, build_version in build_versions.items()
        if installed_versions.get(name, build_version) != build_version
    )


def _normalize_name(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")
