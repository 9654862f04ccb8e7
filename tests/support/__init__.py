"""Shared test helpers: submission builders, a CLI runner, and file and process utilities."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import psutil
import pytest

from grader.exercise import catalog

REPOSITORY_ROOT = Path(__file__).parents[2]
GRADER_COMMAND = [sys.executable, "-m", "grader"]
PROVIDED_CODE = catalog.find_exercise("manual-metrics").provided_cells[0].source + "\n"
FORMULAS = {"accuracy": "(TP + TN) / cm.sum()", "precision": "TP / (TP + FP)", "recall": "TP / (TP + FN)"}
PRINT_CODE = 'print(f"Accuracy: {accuracy:.3f}  Precision: {precision:.3f}  Recall: {recall:.3f}")\n'
CHOICE_CODE = 'most_important = "recall"\nwhy = "Misses kill."\n'
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="confinement and the fork server need Linux")


def make_metrics_code(**overrides):
    """Return the assignments in FORMULAS, with `overrides` replacing formulas by name."""
    return "".join(f"{name} = {formula}\n" for name, formula in (FORMULAS | overrides).items())


def make_answer_code(**overrides):
    """Return a complete answer to manual-metrics, with `overrides` replacing formulas by name."""
    return make_metrics_code(**overrides) + PRINT_CODE + CHOICE_CODE


def make_script(*parts):
    return "\n".join(parts).encode()


def make_notebook(*cells):
    """Return the bytes of a notebook. A source in `cells` that starts with `md:` becomes a Markdown cell."""
    cell_records = [
        {"cell_type": "markdown" if cell.startswith("md:") else "code", "metadata": {}, "source": cell.splitlines(True)}
        for cell in cells
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cell_records}, indent=1).encode()


CORRECT_NOTEBOOK = make_notebook(PROVIDED_CODE, make_answer_code())
SWAPPED_NOTEBOOK = make_notebook(
    PROVIDED_CODE, make_answer_code(precision=FORMULAS["recall"], recall=FORMULAS["precision"])
)
PDF_BYTES = b"%PDF-1.4\n\xff\xfe"


def make_solution_notebook(exercise, *extra_cells):
    provided_cells = [cell.source for cell in catalog.find_exercise(exercise).provided_cells]
    solution = (REPOSITORY_ROOT / "solutions" / exercise / "solution.py").read_text()
    return make_notebook(*provided_cells, solution, *extra_cells)


def run_cli(*arguments, cwd, status=0, env=None, prefix=()):
    """Run `grader`, assert that it exits with `status` and no traceback, and return the CompletedProcess.

    `env` is added to the environment. `prefix` is a wrapper command to run it under.
    """
    if arguments[:1] == ("batch",) and "--jobs" not in arguments:  # parallel test workers use the other cores
        arguments = (*arguments, "--jobs", 1)
    process = subprocess.run(
        [*prefix, *GRADER_COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        timeout=300,
    )
    assert "Traceback" not in process.stderr, process.stderr
    assert process.returncode == status, process.stdout + process.stderr
    return process


def write_files(directory, files):
    """Write `files`, which maps relative paths to text or bytes, under `directory`. Return `directory`."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read_csv_rows(path, encoding="utf-8-sig", delimiter=","):
    with open(path, encoding=encoding, newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def copy_course(directory, exercise):
    """Copy the bundled `exercise` and its private files into `directory`. Return `directory`."""
    for parent in ("exercises", "solutions"):
        shutil.copytree(REPOSITORY_ROOT / parent / exercise, directory / parent / exercise)
    return directory


def replace_in_file(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new))


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` until it returns a truthy value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition!r} still returns {value!r} after {timeout_seconds} seconds"
        time.sleep(0.02)
    return value


def is_process_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def require_program(program):
    """Return the path of `program`. If it is not installed, fail the test in CI and skip it elsewhere."""
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path
