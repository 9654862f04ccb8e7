"""Convert snapshots of the provided code to plain data, so that a browser need not fetch that code's libraries."""

import importlib
import pickle
from typing import Any, NoReturn

import numpy
from msgspec import Struct

from grader.runtime import plain_values
from grader.runtime.protocol import Snapshot
from grader.runtime.snapshot import StatementEffect
from grader.values.deserialization import deserialize_value
from grader.values.schema import WireValue
from grader.values.serialization import serialize_value


class PortableSnapshot(Struct, frozen=True):
    """A `Snapshot` without pickled objects, so that it loads under other library versions."""

    dataset_name: str  # the name of the base dataset or of a variant
    is_perturbed: bool
    statement_keys: list[str]  # the keys of the statements that the snapshot replaces
    values: dict[str, WireValue]
    modules: dict[str, str]  # module names, by variable name
    omitted_names: list[str]  # variables that are not plain data, so using one requires running the provided code
    printed_outputs: list[str]
    random_state: WireValue
    used_library: bool


def export_snapshot(dataset_name: str, is_perturbed: bool, snapshot: Snapshot | None) -> PortableSnapshot | None:
    """Return `snapshot` in portable form, or None if it has no pickled state or a statement displayed a value.

    This unpickles the state, which is safe only because the author's own code produced it.
    """
    if not snapshot:
        return None
    variables, effects, random_state, used_library = pickle.loads(snapshot.state)
    if any(effect.echoed_value is not None for effect in effects):
        return None
    values = {
        name: serialize_value(value, _reject_large_value)
        for name, value in plain_values.select_plain_variables(variables).items()
    }
    modules = plain_values.select_importable_modules(variables)
    omitted_names = sorted(variables.keys() - values.keys() - modules.keys())
    printed_outputs = [effect.stdout for effect in effects]
    return PortableSnapshot(
        dataset_name,
        is_perturbed,
        snapshot.statement_keys,
        values,
        modules,
        omitted_names,
        printed_outputs,
        serialize_value(random_state, _reject_large_value),
        used_library,
    )


def load_portable_snapshot(portable_snapshot: PortableSnapshot) -> Snapshot:
    """Return the `Snapshot` that `portable_snapshot` describes, pickled with this interpreter's libraries."""
    variables = {
        name: _to_native_int_array(deserialize_value(value)) for name, value in portable_snapshot.values.items()
    }
    variables |= {name: _ModuleReference(module) for name, module in portable_snapshot.modules.items()}
    effects = [StatementEffect(output, None) for output in portable_snapshot.printed_outputs]
    random_state = deserialize_value(portable_snapshot.random_state)
    state = pickle.dumps((variables, effects, random_state, portable_snapshot.used_library))
    return Snapshot(portable_snapshot.statement_keys, state)


class _ModuleReference:
    """An object that unpickles as the module `name`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self._name,)


def _to_native_int_array(value: Any) -> Any:
    """Return an int64 array as `intp` if it fits. In WebAssembly that has 32 bits, and `bincount` rejects int64."""
    if type(value) is numpy.ndarray and value.dtype == numpy.int64 and (value.astype(numpy.intp) == value).all():
        return value.astype(numpy.intp)
    return value


def _reject_large_value(value: object) -> NoReturn:
    raise ValueError(f"{type(value).__name__} is too large for a lesson page")
