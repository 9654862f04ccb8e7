"""Global command-line options, argument normalization, and the error log."""

import logging
from importlib import metadata

import pytest
from support import linux_only, run_cli, write_files
from support.lab import make_lab_submission, run_lab_batch

from grader.cli import _normalize_arguments
from grader.errors import UsageError
from grader.report.log import log_errors_to


def test_version_option_prints_the_installed_version(tmp_path):
    assert run_cli("--version", cwd=tmp_path).stdout == f"grader {metadata.version('ml-grader')}\n"


def test_bash_completion_offers_matching_commands(tmp_path):
    environment = {"_GRADER_COMPLETE": "complete_bash", "COMP_WORDS": "grader b", "COMP_CWORD": "1"}
    assert sorted(run_cli(cwd=tmp_path, env=environment).stdout.split()) == ["batch", "build"]


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("release lab --solutions", "release lab --worked"),
        ("release lab --solutions --out site", "release lab --worked --out site"),
        ("release --solutions lab", "release --worked lab"),
        ("release --solutions private lab", "release --solutions private lab"),
        ("release lab --solutions absent", "release lab --solutions absent"),
        ("--verbose release lab --solutions", "--verbose release lab --worked"),
        ("release --verbose --solutions lab", "--verbose release --worked lab"),
        ("build --solutions --verbose", "--verbose build --solutions"),
    ],
)
def test_normalize_arguments_moves_verbose_and_expands_bare_solutions(tmp_path, monkeypatch, command_line, expected):
    (tmp_path / "private").mkdir()
    monkeypatch.chdir(tmp_path)
    assert _normalize_arguments(command_line.split()) == expected.split()


@pytest.mark.slow
@linux_only
def test_verbose_option_logs_to_stderr_in_either_position(lab_course):
    write_files(lab_course, {"class/007.ipynb": make_lab_submission()})
    command = ["check", "class/007.ipynb", "-e", "quiz", "--json"]
    quiet = run_cli(*command, cwd=lab_course)
    assert quiet.stderr == ""
    for arguments in (["--verbose", *command], [*command, "--verbose"]):
        verbose = run_cli(*arguments, cwd=lab_course)
        assert "Running: file='class/007.ipynb' dataset='lesson'" in verbose.stderr
        assert verbose.stdout == quiet.stdout
    assert "status=passed score=10" in run_lab_batch(lab_course, "--verbose", exercise="quiz")
    assert not (lab_course / "out/grader.log").exists()


def test_error_log_has_the_traceback_with_user_text_escaped(tmp_path):
    with pytest.raises(UsageError), log_errors_to(tmp_path):
        raise UsageError("a mistyped argument")
    assert not (tmp_path / "grader.log").exists()
    with pytest.raises(KeyError), log_errors_to(tmp_path):
        logging.getLogger("grader.test").error("file=%s", "a\x1b[2J\n2027-01-01 ERROR forged")
        raise KeyError("missing")
    log = (tmp_path / "grader.log").read_text()
    assert "Traceback" in log and "KeyError: 'missing'" in log
    assert "\x1b" not in log and "\n2027-01-01" not in log


def test_error_log_does_not_follow_a_symbolic_link(tmp_path):
    write_files(tmp_path, {"victim": "kept"})
    (tmp_path / "grader.log").symlink_to("victim")
    with pytest.raises(KeyError), log_errors_to(tmp_path):
        raise KeyError("missing")
    assert (tmp_path / "victim").read_text() == "kept"
    assert "KeyError" in (tmp_path / "grader-2.log").read_text()
