"""Restore the process-wide state that checks change when the judge runs in the student's own kernel."""

import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy


@contextmanager
def preserve_kernel_state() -> Iterator[None]:
    """Undo changes to random generators, library options, warning filters, `os.environ`, `sys.path` and the cwd."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state(legacy=False))
        torch = sys.modules.get("torch")
        stack.callback(_restore_torch_generator, torch.get_rng_state() if torch else None)
        stack.callback(os.chdir, os.getcwd())
        stack.callback(_restore_environment, dict(os.environ))
        stack.callback(sys.path.__setitem__, slice(None), sys.path[:])
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.enter_context(warnings.catch_warnings())
        stack.enter_context(numpy.errstate())
        stack.enter_context(numpy.printoptions())
        if torch:
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        if matplotlib := sys.modules.get("matplotlib"):
            stack.enter_context(matplotlib.rc_context())
        if sklearn := sys.modules.get("sklearn"):
            stack.enter_context(sklearn.config_context())
        if "pandas" in sys.modules:
            stack.callback(_restore_pandas_options, _get_pandas_options())
        yield


def _restore_torch_generator(state: Any) -> None:
    """Restore PyTorch's generator. If `state` is None, a check imported PyTorch: reseed to discard its seed."""
    if torch := sys.modules.get("torch"):
        if state is None:
            torch.default_generator.seed()
        else:
            torch.set_rng_state(state)


def _restore_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables.items() - os.environ.items())


def _get_pandas_options() -> dict[str, object]:
    """Return every option by its dotted name. pandas lists them only as a tree of attributes."""
    root = sys.modules["pandas"].options
    options, groups = {}, [("", root)]
    with warnings.catch_warnings(action="ignore"):  # reading a deprecated option warns
        for prefix, group in groups:
            for name in dir(group):
                if type(value := getattr(group, name)) is type(root):
                    groups.append((f"{prefix}{name}.", value))
                else:
                    options[prefix + name] = value
    return options


def _restore_pandas_options(options: dict[str, object]) -> None:
    for name, value in _get_pandas_options().items():
        if options.get(name, value) is not value:
            sys.modules["pandas"].set_option(name, options[name])
