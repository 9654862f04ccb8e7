"""Read and write reference.json, and the envelope format that it shares with secret-variants.json."""

import sys
import zlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from grader.errors import ExerciseError
from grader.exercise.reference_migration import StoredReference
from grader.exercise.reference_schema import Reference
from grader.file_io import replace_file
from grader.values import wire_format

FORMAT_VERSION = 2
_MAX_DECOMPRESSED_BYTES = min(2**32, sys.maxsize)  # Pyodide is a 32-bit Python


class _Envelope(Struct, frozen=True):
    """A format version and a payload. The payload is compressed, so that answers cannot be read at a glance."""

    format: int
    packed: bytes = b""


def encode_envelope(content: object, version: int) -> bytes:
    return msgspec.json.encode(_Envelope(version, zlib.compress(wire_format.dumps(content)))) + b"\n"


def decode_envelope(content: bytes, schema: Any, version: int) -> Any:
    """Decode the payload of `content` as `schema`. Raise ValueError if it is damaged, or is not of `version`."""
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
        if envelope.format != version:
            raise ValueError(f"its format is {envelope.format}")
        return wire_format.loads(zlib.decompressobj().decompress(envelope.packed, _MAX_DECOMPRESSED_BYTES), schema)
    except (msgspec.DecodeError, zlib.error) as error:
        raise ValueError(str(error)) from error


def read_reference(path: Path, build_digest: str) -> StoredReference:
    """Read the reference at `path`, of any version. Raise ExerciseError unless it was built for `build_digest`."""
    advice = "The exercise's author should run `grader build`."
    try:
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        if msgspec.json.decode(content, type=_Envelope).format == 1:
            from grader.exercise import reference_migration_v1

            reference = reference_migration_v1.decode_version_1(content)
        else:
            reference = decode_envelope(content, StoredReference, FORMAT_VERSION)
    except OSError as error:
        raise ExerciseError(f"{path}: {error.strerror}. {advice}") from error
    except (msgspec.DecodeError, ValueError) as error:
        raise ExerciseError(f"{path} is damaged, or from a newer grader ({error}). {advice}") from error
    if reference.build_digest != build_digest:
        raise ExerciseError(f"{path} is stale: the starter's code, the data or the variants have changed. {advice}")
    return reference


def encode_reference(reference: Reference) -> bytes:
    return encode_envelope(reference, FORMAT_VERSION)


def write_reference(path: Path, reference: Reference) -> None:
    replace_file(path, encode_reference(reference))
