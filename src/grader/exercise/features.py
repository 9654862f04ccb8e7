"""Detect which libraries an exercise needs special support for. `build` records the result in reference.json."""

import re

from grader.exercise.reference_schema import Features

_SLOW_TRAINING_PATTERN = re.compile(r"SearchCV|cross_val|_curve\(.*cv|Forest|ExtraTrees|Boost|Bagging|MLP|SV[CR]\b")


def detect_features(starter_text: str, check_sources: str) -> Features:
    """Return the features that `starter_text` and the public `check_sources` use.

    Hidden checks do not count, so that `check` and `batch` agree.
    """
    return Features(uses_torch=has_torch_import(check_sources), has_slow_training=has_slow_training(starter_text))


def has_torch_import(code: str) -> bool:
    return "import torch" in code or "from torch" in code


def has_slow_training(code: str) -> bool:
    """Return whether `code` seems to use the parts of scikit-learn whose fits are worth caching."""
    return "sklearn" in code and bool(_SLOW_TRAINING_PATTERN.search(code))


def reads_loaded_modules(code: str) -> bool:
    """Return whether `code` could notice a preloaded library, as `assert "sklearn" not in sys.modules` would."""
    return "sys.modules" in code
