"""Read a reference.json of version 1, which keyed each value by a "probe": a chain of attributes and calls."""

import builtins
import json
import math
from typing import Any

from grader.exercise.reference_migration import StoredRecording, StoredReference
from grader.exercise.reference_schema import Fingerprint, QuestionTrace, RecordedResult, make_step_key
from grader.values.schema import UNSET, RaisedException, RemoteObject, WireValue
from grader.values.serialization import serialize_value

JsonObject = dict[str, Any]


def decode_version_1(content: bytes) -> StoredReference:
    """Convert the JSON `content`. Raise ValueError if it is damaged."""
    document = json.loads(content)
    try:
        key_maps = [{key: _convert_key(probe) for key, probe in run["probes"].items()} for run in document["runs"]]
        return StoredReference(
            build_digest=document["built_from"],
            libraries=document["libraries"],
            recordings=[
                _convert_recording(run, key_map) for run, key_map in zip(document["runs"], key_maps, strict=True)
            ],
            fingerprints=[
                _convert_fingerprint(fingerprint, document["runs"], key_maps)
                for fingerprint in document.get("fingerprints", ())
            ],
            has_hidden_tests=document.get("has_hidden", False),
            hidden_points=document.get("hidden_points", 0.0),
            solution_digest=document.get("solution"),
        )
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error


def _convert_key(probe: JsonObject) -> str:
    """Return the current key of the access path that `probe` describes."""
    key: str = probe["name"]
    for step in probe.get("steps", ()):
        action = f".{step['attribute']}" if step.get("attribute") else "call"
        key = make_step_key(key, step["case"], step["turn"], action)
    return key


def _convert_recording(run: JsonObject, key_map: dict[str, str]) -> StoredRecording:
    """Convert one of the file's runs. `key_map` maps the run's version 1 keys to the current keys."""
    values = {key: _convert_value_or_exception(value) for key, value in run["values"].items()}
    traces = {}
    for question_id, read_keys in run["reads"].items():
        results = {
            key_map[key]: _convert_recorded_result(probe["steps"][-1], values[key])
            for key, probe in run["probes"].items()
            if key in values and probe.get("steps") and probe["steps"][0]["case"].rpartition(" ")[0] == question_id
        }
        traces[question_id] = QuestionTrace(
            names=list(dict.fromkeys(run["probes"][key]["name"] for key in read_keys)),
            results=results,
            data_keys=[
                key_map[key]
                for key in read_keys
                if key in values and not isinstance(values[key], RemoteObject | RaisedException)
            ],
            raises={
                key_map[key]: value.type_name
                for key, value in values.items()
                if key in read_keys and isinstance(value, RaisedException)
            },
        )
    values_by_name = {
        key: value for key, value in values.items() if ":" not in key and not isinstance(value, RaisedException)
    }
    return StoredRecording(values_by_name, traces)


def _convert_recorded_result(step: JsonObject, value: WireValue | RaisedException) -> RecordedResult:
    arguments = [_convert_value(argument) for argument in step.get("arguments", ())]
    keywords = {name: _convert_value(argument) for name, argument in step.get("keywords", {}).items()}
    if isinstance(value, RaisedException):
        return RecordedResult(None, value, arguments, keywords)
    return RecordedResult(value, None, arguments, keywords)


def _convert_fingerprint(
    fingerprint: JsonObject, runs: list[JsonObject], key_maps: list[dict[str, str]]
) -> Fingerprint:
    differences = {
        question_id: [
            {
                key_map[key]: _convert_value_or_exception(value)
                for key, value in changed_values.items()
                if key in run["reads"].get(question_id, ())
            }
            for changed_values, run, key_map in zip(fingerprint["differences"], runs, key_maps, strict=True)
        ]
        for question_id in fingerprint["questions"]
    }
    return Fingerprint(
        fingerprint["id"],
        fingerprint["title"],
        fingerprint["why"],
        fingerprint["next_step"],
        fingerprint["source_has"],
        fingerprint["direct"],
        differences,
    )


def _convert_value_or_exception(encoded: Any) -> WireValue | RaisedException:
    if isinstance(encoded, dict) and encoded["type"] == "Raised":
        bases = getattr(builtins, encoded["kind"], Exception).__mro__
        return RaisedException(encoded["kind"], encoded["text"], [f"builtins.{base.__name__}" for base in bases])
    return _convert_value(encoded)


def _convert_value(encoded: Any) -> WireValue:
    return serialize_value(_decode_object(encoded), lambda value: value)


def _decode_object(encoded: Any) -> Any:
    """Return the Python object that the version 1 value `encoded` represents."""
    if not isinstance(encoded, dict):
        return encoded
    match encoded["type"]:
        case "NotFinite":
            return math.copysign(math.inf, encoded["sign"]) if encoded["sign"] else math.nan
        case "Items":
            items = encoded["items"]
            return set(map(_decode_label, items)) if encoded.get("unordered") else _decode_objects(items)
        case "Pairs":
            return {_decode_label(key): _decode_object(item) for key, item in encoded["pairs"]}
        case "Array":
            return _build_array(_decode_objects(encoded["items"]), encoded["shape"])
        case "Column" | "Table":
            return _decode_pandas_object(encoded)
    if encoded["kind"] == "ellipsis":
        return UNSET
    return RemoteObject(0, ["builtins.type" if encoded["kind"] == "type" else f"builtins.{encoded['kind']}"])


def _decode_objects(items: list[Any]) -> list[Any]:
    return [_decode_object(item) for item in items]


def _decode_label(encoded: Any) -> Any:
    """Decode a dictionary key, set member or index label. It must be hashable, so a sequence becomes a tuple."""
    label = _decode_object(encoded)
    return tuple(map(_decode_label, encoded["items"])) if isinstance(label, list) else label


def _build_array(items: list[Any], shape: list[int]) -> Any:
    import numpy

    is_homogeneous = any(all(isinstance(item, types) for item in items) for types in (str, (int, float)))
    array = numpy.array(items) if is_homogeneous else numpy.fromiter(items, object, len(items))
    return array.reshape(shape)[()]  # indexing with () turns a 0-dimensional array into a scalar


def _decode_pandas_object(encoded: JsonObject) -> Any:
    import pandas

    index = pandas.Index([_decode_label(label) for label in encoded["index"]])
    if encoded.get("named") and index.nlevels == 1:
        index.name = "label"
    if encoded["type"] == "Column":
        return pandas.Series(_decode_objects(encoded["items"]), index)
    return pandas.DataFrame({_decode_label(name): _decode_objects(items) for name, items in encoded["columns"]}, index)
