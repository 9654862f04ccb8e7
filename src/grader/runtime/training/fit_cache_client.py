"""Request a cached fit from the judge, and replay its effects in the student's process."""

import inspect
import io
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy

from grader.runtime import library_perturbation
from grader.runtime.protocol import FitRequest, FitResult
from grader.runtime.training import sklearn_registry
from grader.runtime.training.fit_serialization import UnserializableCallError, serialize_call
from grader.runtime.training.fit_worker import FitEffects
from grader.values.schema import UNSET
from grader.values.serialization import serialize_value

_LARGE_DATA_SIZE = 20_000  # elements of X


@dataclass
class _ClientState:
    request_fit: Callable[[FitRequest], FitResult] | None = None  # None disables the fit cache
    default_warning_filters: list[Any] = field(default_factory=list)


client_state = _ClientState()


def wrap_with_cache(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    """Return a wrapper for `original` that replays the cached fit for `name`, or else calls `original`."""
    signature = inspect.signature(original)

    def call_with_cache(*args: Any, **kwargs: Any) -> Any:
        named_arguments = _bind_arguments(signature, args, kwargs) if _can_request_fit() else None
        effects = _fetch_effects(name, named_arguments) if named_arguments else None
        if not named_arguments or not effects:
            return original(*args, **kwargs)
        _replay_effects(effects, named_arguments.get("self"))
        return effects.return_value

    return call_with_cache


def _can_request_fit() -> bool:
    """Return whether the cache is enabled, and nothing here could alter the fit or interrupt the request."""
    if not client_state.request_fit or threading.current_thread() is not threading.main_thread():
        return False
    perturbation = library_perturbation.run_state
    if perturbation.perturbed or perturbation.call_depth or signal.getitimer(signal.ITIMER_REAL)[0]:
        return False
    return all(map(_is_replayable_filter, warnings.filters))


def _is_replayable_filter(warning_filter: Any) -> bool:
    """Return whether the fit worker's recorded warnings can be replayed under `warning_filter`.

    They cannot if the filter raises, or shows more than the worker recorded. A filter on another library's warning
    category never matches.
    """
    action, _, category, _, _ = warning_filter
    can_match = category.__module__.partition(".")[0] in ("builtins", "numpy", "scipy", "sklearn")
    return action == "ignore" or not can_match or warning_filter in client_state.default_warning_filters


def _bind_arguments(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return all arguments by name, with defaults applied, or an empty dict if they do not match `signature`."""
    try:
        bound_arguments = signature.bind(*args, **kwargs)
    except TypeError:
        return {}
    bound_arguments.apply_defaults()
    named_arguments = {}
    for name, value in bound_arguments.arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named_arguments.update(value)
        else:
            named_arguments[name] = value
    return named_arguments


def _fetch_effects(name: str, arguments: dict[str, Any]) -> FitEffects | None:
    """Return the effects of calling `name` with `arguments`, or None if this process must run the fit itself."""
    request_fit = client_state.request_fit
    if not request_fit:
        return None
    if name in sklearn_registry.SLOW_ON_LARGE_DATA and getattr(arguments["X"], "size", 0) < _LARGE_DATA_SIZE:
        return None
    if "self" in arguments and type(arguments["self"]) is not sklearn_registry.classes_by_name[name]:
        return None
    try:
        serialized_call, call = serialize_call(arguments)
    except UnserializableCallError:
        return None
    if sklearn_registry.is_patched():
        return None
    random_state = serialize_value(numpy.random.get_state(), lambda _: UNSET)
    fit_result = request_fit(FitRequest(name, serialized_call, random_state))
    if fit_result.is_final:
        client_state.request_fit = None
    if not fit_result.effects:
        return None
    inputs = call.inputs

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Any:
            return inputs[index]

    effects: FitEffects = Unpickler(io.BytesIO(fit_result.effects.data)).load()
    return effects


def _replay_effects(effects: FitEffects, model: object) -> None:
    if effects.fitted_attributes:
        vars(model).update(effects.fitted_attributes)
    if effects.stdout:
        sys.stdout.write(effects.stdout)
    for message, category, filename, line_number in effects.warning_records:
        module_name = sklearn_registry.modules_by_file.get(filename, filename)  # filters can match on the module
        warnings.warn_explicit(message, category, filename, line_number, module_name, registry={})
    if effects.random_state is not None:
        numpy.random.set_state(effects.random_state)
    library_perturbation.run_state.used_library |= effects.used_library
