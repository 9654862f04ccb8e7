"""Locate Pyodide and CodeMirror for a lesson page: on a CDN, or downloaded for a self-hosted site."""

import hashlib
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import platformdirs

from grader.errors import MachineError

PYODIDE_VERSION, EDITOR_VERSION = "314.0.8", "5.65.21"
CDN_URL = "https://cdn.jsdelivr.net"
PYODIDE_URL = f"{CDN_URL}/pyodide/v{PYODIDE_VERSION}/full/"
EDITOR_URL = f"{CDN_URL}/npm/codemirror@{EDITOR_VERSION}/"
EDITOR_FILE_DIGESTS = {
    "lib/codemirror.css": "sha384-bsaAhvdduZPAwUb7RRLRvDgtEtOsggrgjkr/EjPO1i/vdoi+DmdLaG79UOt6M5hD",
    "lib/codemirror.js": "sha384-YbR2n4zUtdAz2YuqQsJFpjrgTl5SPEm0NG+y8/y3R63tAWTA3O7TOyIWyYYcqUqU",
    "mode/python/python.js": "sha384-HcVkwdWB4VAA451RvHXtgHgKx0HvmXKY5p1sOBHIK1IpkZJ4CnOzGULahXqEzcGX",
}
_PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json")
_WHEELS = ("numpy==2.6.0", "msgspec==0.23.0")
_PIP_PLATFORM_OPTIONS = ("--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14", "--only-binary=:all:")


def build_self_hosted_files() -> dict[str, bytes]:
    """Return the runtime's files, by path under runtime/. Packages other than `_WHEELS` still come from the CDN."""
    directory = _download_runtime()
    pyodide_files = _extract_npm_files(directory, "pyodide", _PYODIDE_FILES)
    editor_files = _extract_npm_files(directory, "codemirror", (*EDITOR_FILE_DIGESTS, "LICENSE"))
    files = {f"pyodide/{name}": content for name, content in pyodide_files.items()}
    files |= {f"editor/{name}": content for name, content in editor_files.items()}
    lock = json.loads(files["pyodide/pyodide-lock.json"])
    for package in lock["packages"].values():
        package["file_name"] = PYODIDE_URL + package["file_name"]
    for wheel in directory.glob("*.whl"):
        name, version = wheel.name.split("-")[:2]
        files[f"pyodide/{wheel.name}"] = content = wheel.read_bytes()
        lock["packages"][name] |= {
            "file_name": wheel.name,
            "version": version,
            "sha256": hashlib.sha256(content).hexdigest(),
        }
    return files | {"pyodide/pyodide-lock.json": json.dumps(lock).encode()}


def _download_runtime() -> Path:
    """Return the directory in the user's cache that holds the npm packages and wheels, downloading them if needed."""
    key = hashlib.sha256(repr((PYODIDE_VERSION, EDITOR_VERSION, _WHEELS)).encode()).hexdigest()[:12]
    cache_directory = platformdirs.user_cache_path("grader", ensure_exists=True) / f"runtime-{key}"
    if cache_directory.exists():
        return cache_directory
    if not (npm := shutil.which("npm")):
        raise MachineError("--self-host fetches Pyodide with npm, which is not installed.")
    commands = [
        [npm, "pack", "--silent", f"pyodide@{PYODIDE_VERSION}", f"codemirror@{EDITOR_VERSION}"],
        [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *_PIP_PLATFORM_OPTIONS, *_WHEELS],
    ]
    with tempfile.TemporaryDirectory(dir=cache_directory.parent) as temp_directory:
        (download_directory := Path(temp_directory, "files")).mkdir()
        for command in commands:
            process = subprocess.run(command, cwd=download_directory, capture_output=True, text=True)
            if process.returncode:
                raise MachineError(f"The runtime could not be fetched: {process.stderr.strip()[-500:]}")
        if not cache_directory.exists():
            download_directory.rename(cache_directory)
    return cache_directory


def _extract_npm_files(directory: Path, package: str, names: tuple[str, ...]) -> dict[str, bytes]:
    with tarfile.open(next(directory.glob(f"{package}-*.tgz"))) as archive:
        return {name: file.read() for name in names if (file := archive.extractfile(f"package/{name}"))}
