"""A failed write may be caused by a full disk. An exception that the submission raises itself never is."""

import json
import os
import subprocess

import numpy as np
import pytest
from support import GRADER_COMMAND, linux_only, run_cli, write_files

from grader.runtime.tracebacks import is_disk_full_error

pytestmark = linux_only
# No disk has this much free, so the grader can never rule out a full disk by measuring it.
FILES = {
    "exercises/save/exercise.toml": 'format = 1\ntitle = "Save"\nsecret_variant = false\nlimits.disk_mb = 1_000_000_000',
    "exercises/save/starter.py": "# %%\nbase = 2\n# %%\ndouble = ...\n# %%\ndef triple():\n    ...",
    "exercises/save/checks.py": """from grader import question

@question(points=1)
def test_double(student):
    assert student.double == 4

@question(points=2)
def test_triple(student):
    assert student.triple() == 6
""",
    "solutions/save/solution.py": "double = 2 * base\ndef triple():\n    return 3 * base",
}
UNRELATED_ERRORS = [
    "raise OSError('x')",
    "raise IOError",
    "raise OSError(28, 'No space left on device')",
    "raise OSError(122, 'Disk quota exceeded')",
    "raise OSError('8 requested and 0 written')",
    "import PIL.Image; PIL.Image.new('RGBA', (1, 1)).save('alpha.jpg')",
]


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    directory = write_files(tmp_path_factory.mktemp("course"), FILES)
    run_cli("build", cwd=directory)
    return directory


def test_os_error_without_failed_write_is_graded_as_ordinary_exception(course_directory):
    submissions = {}
    for index, statement in enumerate(UNRELATED_ERRORS):
        submissions[f"cell{index}.py"] = (
            f"# %%\nbase = 2\ndef triple(): return 3 * base\n# %%\n{statement}\ndouble = 2 * base"
        )
        submissions[f"call{index}.py"] = f"base = 2\ndouble = 2 * base\ndef triple():\n    {statement}"
    process = run_cli(
        "check", *submissions, "-e", "save", "--json", cwd=write_files(course_directory, submissions), status=1
    )
    assert [json.loads(line)["score"] for line in process.stdout.splitlines()] == [2, 1] * len(UNRELATED_ERRORS)


def write_bytes():
    with open("/dev/full", "wb") as file:
        file.write(b"x")


def write_array():
    np.zeros(2**16).tofile("/dev/full")


def write_and_reraise():
    try:
        write_array()
    except OSError as error:
        raise error


def write_and_raise_another_error():
    try:
        write_array()
    except OSError:
        raise RuntimeError("The model could not be saved.") from None


@pytest.mark.parametrize("write_file", [write_bytes, write_array, write_and_reraise, write_and_raise_another_error])
def test_failed_write_is_recognized_however_it_is_reported(write_file):
    with pytest.raises((OSError, RuntimeError)) as raised:
        write_file()
    assert is_disk_full_error(raised.value)


def test_cyclic_exception_chain_terminates():
    first, second = ValueError(), ValueError()
    first.__context__, second.__context__ = second, first
    assert not is_disk_full_error(first)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.slow
@pytest.mark.parametrize("item_count", [3 * 2**19, 2**22], ids=["short write", "refused preallocation"])
def test_numpy_write_to_a_full_disk_gives_no_grade(course_directory, item_count):
    submission = f"""import numpy, tempfile
try:
    with tempfile.TemporaryFile() as file:
        numpy.save(file, numpy.zeros({item_count}))
except OSError:
    raise OSError("The array could not be saved.")
"""
    write_files(course_directory, {"saves.py": submission, "small/empty": ""})
    command = (
        f"mount -t tmpfs -o size=8m none small && TMPDIR=$PWD/small {' '.join(GRADER_COMMAND)} check saves.py -e save"
    )
    process = subprocess.run(
        ["unshare", "--mount", "sh", "-c", command], cwd=course_directory, capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 3
    assert "temporary files is full" in process.stdout + process.stderr
