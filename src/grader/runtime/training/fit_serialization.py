"""Serialize a call that trains a model, so that another process can make an identical call."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy

from grader.runtime.protocol import MAX_FIT_BYTES
from grader.runtime.training import sklearn_registry
from grader.values.deserialization import deserialize_value
from grader.values.schema import RemoteObject, WireValue
from grader.values.serialization import serialize_value

_MAX_OBJECTS = 500


class UnserializableCallError(Exception):
    """The call contains a function, a student-defined class, a path, or too much data."""


@dataclass(frozen=True)
class FitCall:
    """The arguments of a call that trains a model."""

    arguments: dict[str, Any]
    objects: list[Any]  # the scikit-learn objects in `arguments`, at any depth

    @property
    def inputs(self) -> list[Any]:
        """Return the objects that a fit's result may refer to, in the same order in both processes."""
        attribute_values = [value for instance in self.objects for _, value in sorted(vars(instance).items())]
        return [*self.arguments.values(), *self.objects, *attribute_values]


def serialize_call(arguments: dict[str, Any]) -> tuple[list[WireValue], FitCall]:
    """Return the serialized parts of a call with `arguments`, and its `FitCall`.

    Calls that differ only in `n_jobs` or in the key order of `param_grid` serialize identically. Raise
    `UnserializableCallError` if another process could not repeat the call.
    """
    call = FitCall(arguments, [])

    def register_object(instance: object) -> WireValue:
        is_library_class = sklearn_registry.classes_by_name.get(type(instance).__name__) is type(instance)
        if not is_library_class or len(call.objects) > _MAX_OBJECTS:
            raise UnserializableCallError
        for index, registered_object in enumerate(call.objects):
            if registered_object is instance:
                return RemoteObject(index, [])
        call.objects.append(instance)
        return RemoteObject(len(call.objects) - 1, [])

    def serialize_part(*values: object) -> WireValue:
        return serialize_value(list(values), register_object, max_bytes=MAX_FIT_BYTES)

    fortran_order_names = [
        name for name, argument in arguments.items() if type(argument) is numpy.ndarray and numpy.isfortran(argument)
    ]
    parts = [serialize_part(_normalize_parameters(arguments), fortran_order_names, _get_library_settings())]
    for instance in call.objects:  # `register_object` appends nested objects during this loop
        _reject_memory_parameter(vars(instance))
        parts.append(serialize_part(type(instance).__name__, _normalize_parameters(vars(instance))))
    return parts, call


def deserialize_call(parts: list[WireValue]) -> FitCall:
    """Rebuild the call from `parts`, and apply its scikit-learn and NumPy settings to this process."""
    object_states = [deserialize_value(part, _get_object_index) for part in parts[1:]]
    objects: list[Any] = [object.__new__(sklearn_registry.classes_by_name[name]) for name, _ in object_states]

    def resolve_reference(value: WireValue) -> object:
        return objects[_get_object_index(value)]

    for instance, part in zip(objects, parts[1:], strict=True):
        vars(instance).update(deserialize_value(part, resolve_reference)[1])
        _reject_memory_parameter(vars(instance))
    arguments, fortran_order_names, (config, float_errors) = deserialize_value(parts[0], resolve_reference)
    for name in fortran_order_names:
        arguments[name] = numpy.asfortranarray(arguments[name])
    sys.modules["sklearn"].set_config(**config)
    numpy.seterr(**float_errors)
    return FitCall(arguments, objects)


def _get_library_settings() -> list[dict[str, Any]]:
    return [sys.modules["sklearn"].get_config(), dict(numpy.geterr())]


def _normalize_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    normalized_parameters = dict(parameters)
    if isinstance(parameters.get("n_jobs"), int) and parameters["n_jobs"]:
        normalized_parameters["n_jobs"] = None
    grid = parameters.get("param_grid")
    if type(grid) is dict and all(type(name) is str for name in grid):
        normalized_parameters["param_grid"] = dict(sorted(grid.items()))  # the library sorts it too
    return normalized_parameters


def _reject_memory_parameter(parameters: dict[str, Any]) -> None:
    if parameters.get("memory") is not None:
        raise UnserializableCallError


def _get_object_index(value: WireValue) -> int:
    if not isinstance(value, RemoteObject):
        raise UnserializableCallError
    return value.id
