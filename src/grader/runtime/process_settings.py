"""Undo a program's changes to process-wide settings, which would otherwise affect the provided code in its next run."""

import contextlib
import copy
import sys
import warnings
from collections.abc import Callable

_restorers: dict[str, Callable[[], object]] = {}


def save_settings() -> None:
    """Save the current interpreter, NumPy, scikit-learn and pandas settings. Call this again after each import."""
    recursion_limit, filters = sys.getrecursionlimit(), warnings.filters[:]
    _restorers["recursion"] = lambda: sys.setrecursionlimit(recursion_limit)
    _restorers["warnings"] = lambda: setattr(warnings, "filters", list(filters))
    if numpy := sys.modules.get("numpy"):
        float_errors, print_options = numpy.geterr(), numpy.get_printoptions()
        _restorers["numpy"] = lambda: (numpy.seterr(**float_errors), numpy.set_printoptions(**print_options))
    if sklearn := sys.modules.get("sklearn"):
        config = sklearn.get_config()
        _restorers["sklearn"] = lambda: sklearn.set_config(**config)
    if options := getattr(sys.modules.get("pandas._config.config"), "_global_config", None):
        saved_options = copy.deepcopy(options)  # reset_option("all") is public, but takes milliseconds and warns
        _restorers["pandas"] = lambda: options == saved_options or options.update(copy.deepcopy(saved_options))


def restore_settings() -> None:
    """Restore the settings from the last `save_settings` call, ignoring any that cannot be restored."""
    for restorer in _restorers.values():
        with contextlib.suppress(Exception):
            restorer()
