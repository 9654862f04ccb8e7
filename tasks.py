"""Set up .venv from a fresh clone, then run a task: python3 tasks.py demo|lesson|install|test|benchmark [options]."""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
BIN_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")


def run_in_venv(program, *arguments, check=False):
    """Run `program` from .venv in the project's root, and return its exit status."""
    return subprocess.run([BIN_DIRECTORY / program, *arguments], cwd=ROOT, check=check).returncode


def compile_bytecode():
    run_in_venv("python", "-m", "compileall", "-q", "src", check=True)


def install_project(requirement):
    """Install `requirement` into .venv, unless it was already installed from the current pyproject.toml."""
    digest = hashlib.sha256(requirement.encode() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp_path = VENV_DIRECTORY / f"installed-{digest}"
    if stamp_path.exists():
        return
    print("Installing into .venv (once; about a minute)...", flush=True)
    if not (VENV_DIRECTORY / "pyvenv.cfg").exists():
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
    run_in_venv("python", "-m", "pip", "install", "--quiet", "--editable", requirement, check=True)
    compile_bytecode()
    stamp_path.touch()


def run_demo(options):
    install_project(".")
    status = run_in_venv("grader", "check", "examples/swapped.py", "--exercise", "manual-metrics", *options)
    return 0 if status == 1 else status  # status 1 is expected, because the example has a mistake


def serve_lesson(options):
    """Build the lesson pages and serve them on the port in `options`. Pyodide is self-hosted if npm is installed."""
    install_project(".")
    site_directory = ROOT / "dist/lesson"
    release_options = ["--for", "web", "--self-host"] if shutil.which("npm") else ["--for", "web"]
    for exercise_id in ("manual-metrics", "accuracy-trap", "thresholds"):
        status = run_in_venv("grader", "release", exercise_id, "--out", site_directory / exercise_id, *release_options)
        if status:
            return status
    port = options[0] if options else "8000"
    print(f"Begin at http://127.0.0.1:{port}/manual-metrics/ and go on to accuracy-trap/ and thresholds/.", flush=True)
    try:
        return run_in_venv("python", "-m", "http.server", "--bind", "127.0.0.1", "--directory", site_directory, port)
    except KeyboardInterrupt:
        return 0


def install_for_development(_options):
    install_project(".[dev]")


def run_tests(options):
    install_project(".[dev]")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser_path and run_in_venv("python", "-m", "playwright", "install", "chromium") != 0:
        print("Chromium could not be installed, so the browser tests will be skipped.")
    # One more worker than there are cores, because many tests are idle while they wait for a timeout.
    worker_count = (os.cpu_count() or 1) + 1
    return run_in_venv("python", "-m", "pytest", f"--numprocesses={worker_count}", "--dist=worksteal", *options)


def run_benchmarks(options):
    install_project(".[dev]")
    compile_bytecode()
    return run_in_venv("python", "benchmarks/run.py", *options)


TASKS = {
    "demo": run_demo,
    "lesson": serve_lesson,
    "install": install_for_development,
    "test": run_tests,
    "benchmark": run_benchmarks,
}

if __name__ == "__main__":
    if sys.version_info < (3, 15):
        sys.exit(f"grader needs Python 3.15 or newer, but {sys.executable} is {sys.version.split()[0]}.")
    task = TASKS.get(sys.argv[1] if len(sys.argv) > 1 else "")
    try:
        sys.exit(task(sys.argv[2:]) if task else __doc__)
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; pip's message is above.")
