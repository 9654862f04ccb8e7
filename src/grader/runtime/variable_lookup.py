"""Find the answer variables in a program's namespace, and serialize small values for prefetching."""

import numbers
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from grader.result import replace_surrogates
from grader.runtime.protocol import AnswerSpec
from grader.values.schema import OmittedValue, WireValue
from grader.values.serialization import serialize_value

_MAX_VARIABLES = 300
_MAX_VECTOR_LENGTH = 2_000
_MAX_PREFETCH_ITEMS = 20_000
_MAX_PREFETCH_BYTES = 2**21


class _NotSerializableError(Exception):
    pass


def is_unset(value: object) -> bool:
    """Return whether `value` is a placeholder for a missing answer: None or `...`."""
    return value is None or value is Ellipsis


def find_answer_variables(namespace: dict[str, Any], answer_specs: list[AnswerSpec]) -> dict[str, str]:
    """Map each answer to its variable in `namespace`: the exact name, else a case-insensitive match, else an alias."""
    names_by_lowercase: dict[str, list[str]] = {}
    for name in namespace:
        names_by_lowercase.setdefault(str(name).lower(), []).append(name)
    reserved_names = {answer_spec.name for answer_spec in answer_specs}
    variable_by_answer = {}
    for answer_spec in answer_specs:
        candidates = [
            name
            for alias in (answer_spec.name, *answer_spec.aliases)
            for name in names_by_lowercase.get(alias.lower(), ())
        ]
        for name in (answer_spec.name, *(name for name in candidates if name not in reserved_names)):
            value = namespace.get(name)
            if is_unset(value) or (answer_spec.is_number and (callable(value) or isinstance(value, ModuleType))):
                continue
            if name == answer_spec.name or not answer_spec.is_number or isinstance(value, numbers.Real):
                variable_by_answer[answer_spec.name] = name
                break
    return variable_by_answer


def serialize_small_value(value: object, allow_tensors: bool = False) -> WireValue:
    """Serialize `value` if it is small and contains only data. Otherwise return an `OmittedValue`.

    A check fetches an omitted value with an `RpcRequest`.
    """

    def reject_object(item: object) -> WireValue:
        raise _NotSerializableError

    try:
        return serialize_value(
            value,
            reject_object,
            copy_tensors=allow_tensors,
            max_items=_MAX_PREFETCH_ITEMS,
            max_bytes=_MAX_PREFETCH_BYTES,
        )
    except Exception:
        return OmittedValue("class" if isinstance(value, type) else replace_surrogates(type(value).__name__[:100]))


def collect_floats(variables: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Return the last `_MAX_VARIABLES` floats among the (name, value) pairs in `variables`."""
    float_variables = [(name, value) for name, value in variables if isinstance(value, float) and type(name) is str]
    return {
        replace_surrogates(name[:100]): float.__float__(number) for name, number in float_variables[-_MAX_VARIABLES:]
    }


def count_rows(variables: Iterable[tuple[str, Any]]) -> dict[str, int]:
    """Return the length of each NumPy array, Series and DataFrame among the (name, value) pairs in `variables`."""
    arrays = [(name, value) for name, value in variables if type(value).__name__ in ("ndarray", "Series", "DataFrame")]
    return {name[:100]: len(array) for name, array in arrays[:_MAX_VARIABLES] if array.ndim and name[:1] != "_"}


def collect_vectors(values: Iterable[Any]) -> list[WireValue]:
    """Serialize up to 30 short one-dimensional arrays and Series from `values`."""
    vectors = [value for value in values if type(value).__name__ in ("ndarray", "Series") and value.ndim == 1]
    return [serialize_small_value(vector) for vector in vectors if len(vector) <= _MAX_VECTOR_LENGTH][:30]
