"""A project with two packages that have modules of the same name, and students' versions of its modules."""

from support import run_cli, write_files

_SOLUTIONS = {
    "ml/model.py": (
        '"""Fit a constant."""\n\nfrom ml.utils import mean\n\n\nclass Constant:\n    def fit(self, values):\n{}',
        "        self.value = mean(values)\n        return self\n",
    ),
    "ml/utils.py": ("def mean(values):\n{}", "    return sum(values) / len(values)\n"),
    "text/utils.py": ("def count_words(text):\n{}", "    return len(text.split())\n"),
}
MODULES = {path: template.format(body) for path, (template, body) in _SOLUTIONS.items()}
_TESTS = """\
def test_mean():
    from ml.utils import mean

    assert mean([1, 2, 6]) == 3


def test_fit():
    from ml.model import Constant

    assert Constant().fit([2, 4]).value == 3


def test_count_words():
    from text.utils import count_words

    assert count_words("a b") == 2


def test_secret_spaces():
    from text.utils import count_words

    assert count_words(" secret  words ") == 2
"""
_SETTINGS = """\
format = 1
title = "Small tools"

[tests.test_mean]
forbid = ["statistics.mean"]

[tests.test_secret_spaces]
hidden = true

[manual.style]
points = 2
"""
AUTOMATIC_POINTS = 4


def _mark_solution(body):
    indentation = body[: len(body) - len(body.lstrip())]
    return f"{indentation}# BEGIN SOLUTION\n{body}{indentation}# END SOLUTION\n"


PROJECT_SOURCE = {
    **{f"project/{path}": template.format(_mark_solution(body)) for path, (template, body) in _SOLUTIONS.items()},
    "project/ml/__init__.py": "",
    "project/text/__init__.py": "",
    "project/tests/test_tools.py": _TESTS,
    "project.toml": _SETTINGS,
}


def build_project_course(directory):
    """Write and build the project `tools` in `directory`, and return `directory`."""
    write_files(directory / "solutions/tools", PROJECT_SOURCE)
    run_cli("build", "tools", cwd=directory)
    return directory


def encode_files(files):
    return {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}


def add_prefix(prefix, files):
    return {prefix + path: content for path, content in files.items()}
