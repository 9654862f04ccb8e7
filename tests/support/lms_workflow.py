"""Run `pull`, `batch`, `push` and the CI templates against a mock LMS."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from support import REPOSITORY_ROOT, run_cli
from support.lab import make_lab_submission

CORRECT_SUBMISSION, INCORRECT_SUBMISSION = make_lab_submission(), make_lab_submission(double="5")
LATE_POLICY = 'due = 2027-03-13T20:00:00\ntimezone = "America/New_York"\npenalty_per_day = 0.1\n'


def make_step_runner(lms, mock_lms, directory):
    """Return a function that runs named CLI steps in `directory`, and returns their combined output.

    The steps grade the exercise `quiz`, in which INCORRECT_SUBMISSION earns 4 of 10 points.
    """
    commands = {
        "pull": [lms, "pull", "--out", "in", "--timeout", "1"],
        "batch": ["batch", "in", "-e", "quiz", "--out", "out"],
        "late": ["batch", "in", "-e", "quiz", "--out", "out", "--policy", "late.toml"],
        "preview": [lms, "push", "out"],
        "push": [lms, "push", "out", "--yes", "--timeout", "1"],
        "overwrite": [lms, "push", "out", "--yes", "--overwrite"],
    }

    def run_steps(*steps, status=0, env=None):
        processes = [
            run_cli(*commands[step], cwd=directory, status=status, env=mock_lms.env | (env or {})) for step in steps
        ]
        output = "".join(process.stdout + process.stderr for process in processes)
        assert mock_lms.env[f"{lms.upper()}_TOKEN"] not in output
        return output

    return run_steps


def load_ci_template(name):
    return yaml.safe_load((REPOSITORY_ROOT / "templates" / name).read_text())


def run_ci_template(name, directory, env):
    """Run the shell commands of the template `name`, except `pip install`, which tests/test_install.py covers."""
    workflow = load_ci_template(name)
    if "jobs" in workflow:
        commands = [step["run"] for job in workflow["jobs"].values() for step in job["steps"] if "run" in step]
    else:
        commands = workflow["grade"]["script"]
    platform_env = {
        "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
        "GITHUB_STEP_SUMMARY": str(directory / "summary"),
    }
    shell_script = "\n".join(command for command in commands if "pip install" not in command)
    return subprocess.run(
        ["bash", "-e", "-c", shell_script],
        cwd=directory,
        env=os.environ | env | platform_env,
        capture_output=True,
        text=True,
    )
