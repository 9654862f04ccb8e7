"""Run one serialized fit in a fresh process that has run no student code."""

import contextlib
import io
import pickle
import sys
import time
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy

from grader.runtime import library_perturbation
from grader.runtime.protocol import MAX_FIT_BYTES, FitRequest, FitResult
from grader.runtime.training import sklearn_registry
from grader.runtime.training.fit_serialization import FitCall, deserialize_call, serialize_call
from grader.values.deserialization import deserialize_value
from grader.values.schema import UNSET, Blob
from grader.values.serialization import serialize_value

_VALUE_TYPES = (type(None), bool, int, float, str, tuple)  # equal values may or may not share an id()


class FitEffects(NamedTuple):
    """The return value and all side effects of a fit."""

    return_value: Any
    fitted_attributes: dict[str, Any]  # attributes that `fit` set on the model
    stdout: str
    warning_records: list[tuple[Warning | str, type[Warning], str, int]]
    random_state: Any  # NumPy's state after the fit, or None if unchanged
    used_library: bool


class _NotRepeatableError(Exception):
    """The fit has an effect that cannot be replayed in another process."""


def run_fit(request: FitRequest) -> FitResult:
    """Run the fit in `request`, and return its pickled effects.

    On any exception, return no effects. The student's process then runs the fit itself, and raises the same exception
    at the student's line.
    """
    start_time = time.process_time()
    try:
        call = deserialize_call(request.serialized_call)
        inputs = call.inputs
        _set_random_state(deserialize_value(request.random_state))
        library_perturbation.reset_state(perturbed=False)
        effects = _record_effects(request, call)
        cpu_seconds = time.process_time() - start_time
        pickled_effects = Blob(_pickle_effects(effects, inputs))
        return FitResult(pickled_effects, cpu_seconds, is_random=effects.random_state is not None)
    except Exception:
        return FitResult(None, time.process_time() - start_time)


def _set_random_state(state: Any) -> None:
    """Set NumPy's random state, or raise `_NotRepeatableError` if `state` is degenerate.

    An all-zero state can recur after drawing numbers, which would make a random fit look deterministic.
    """
    _, key, position, _, _ = state
    if not numpy.asarray(key, numpy.uint32)[1:624].any() or not 0 <= position <= 624:
        raise _NotRepeatableError
    numpy.random.set_state(state)


def _record_effects(request: FitRequest, call: FitCall) -> FitEffects:
    """Make `call`, and return its effects. Raise `_NotRepeatableError` if they cannot be replayed."""
    model = call.arguments.get("self")
    data_arguments = {name: value for name, value in call.arguments.items() if name != "self"}
    data_before = serialize_call(data_arguments)[0]
    model_before = dict(vars(model)) if model is not None else {}
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        warnings.catch_warnings(record=True) as caught_warnings,
    ):
        return_value = _resolve_fit_function(request.name, model)(**data_arguments)
    has_caller_warning = any(warning.filename == __file__ for warning in caught_warnings)
    if stderr.tell() or has_caller_warning or serialize_call(data_arguments)[0] != data_before:
        raise _NotRepeatableError
    fitted_attributes = {}
    if model is not None:
        fitted_attributes = {
            name: value for name, value in vars(model).items() if model_before.get(name, UNSET) is not value
        }
        if model_before.keys() - vars(model).keys():
            raise _NotRepeatableError
    random_state = numpy.random.get_state()
    return FitEffects(
        return_value,
        fitted_attributes,
        stdout.getvalue(),
        [(warning.message, warning.category, warning.filename, warning.lineno) for warning in caught_warnings],
        None if serialize_value(random_state, lambda _: UNSET) == request.random_state else random_state,
        library_perturbation.run_state.used_library,
    )


def _resolve_fit_function(name: str, model: Any) -> Any:
    if name not in sklearn_registry.CACHEABLE_NAMES:
        raise _NotRepeatableError
    if name in sklearn_registry.classes_by_name:
        return partial(vars(sklearn_registry.classes_by_name[name])["fit"], model)
    return getattr(sys.modules["sklearn.model_selection"], name)


def _pickle_effects(effects: FitEffects, inputs: list[Any]) -> bytes:
    """Pickle `effects` with each of `inputs` stored by index, so that the model refers to the student's own objects."""
    index_by_id = {id(value): index for index, value in enumerate(inputs) if not isinstance(value, _VALUE_TYPES)}

    class Pickler(pickle.Pickler):
        def persistent_id(self, obj: Any) -> int | None:
            return index_by_id.get(id(obj))

    buffer = io.BytesIO()
    Pickler(buffer, protocol=5).dump(effects)
    if buffer.tell() > MAX_FIT_BYTES:
        raise _NotRepeatableError
    return buffer.getvalue()
