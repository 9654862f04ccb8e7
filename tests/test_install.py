"""`grader start` and `grader check` work from an installation outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest
from support import CORRECT_NOTEBOOK, REPOSITORY_ROOT

PRIVATE_NAME_PARTS = ("solution.", "solutions/", "mistakes.toml", "hidden.toml", "hidden_checks", "unseen")


def run_command(*command, cwd):
    process = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_installed_package_starts_and_checks_an_exercise(tmp_path, source):
    clone = shutil.copytree(
        REPOSITORY_ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__", "reports")
    )
    if source == "wheel":
        run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, clone, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
        with zipfile.ZipFile(target) as wheel:
            private_names = [name for name in wheel.namelist() if any(part in name for part in PRIVATE_NAME_PARTS)]
        assert [name for name in private_names if "/scaffold/" not in name] == []
    else:
        for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m t"):
            run_command("git", *command.split(), cwd=clone)
        target = f"git+{clone.as_uri()}"
    venv.create(environment := tmp_path / "environment", symlinks=True)
    run_command(sys.executable, "-m", "pip", "--python", environment, "install", "--no-deps", target, cwd=tmp_path)
    shutil.rmtree(clone)
    # Reuse this environment's dependencies through a .pth file, to avoid installing them again.
    next(environment.rglob("site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))
    run_command(environment / "bin/grader", "start", "manual-metrics", cwd=tmp_path)
    (tmp_path / "manual-metrics.ipynb").write_bytes(CORRECT_NOTEBOOK)
    assert "10 of 10 points" in run_command(environment / "bin/grader", "check", cwd=tmp_path)
