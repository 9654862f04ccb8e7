"""Encode messages as MessagePack. Blobs are sent out of band, so that the payload can have a small size limit."""

import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec

from grader.values.schema import Blob

Buffer = bytes | bytearray


class _BlobBuffers(threading.local):
    """The blobs of the message that this thread is encoding or decoding. msgspec's hooks take no context argument."""

    outgoing: list[Buffer]
    incoming: Iterator[Buffer]


_blob_buffers = _BlobBuffers()


def _encode_blob(blob: object) -> int:
    if not isinstance(blob, Blob):
        raise NotImplementedError(f"Cannot encode an object of type {type(blob).__name__}")
    _blob_buffers.outgoing.append(blob.data)
    return 0


def _decode_blob(target_type: type, placeholder: object) -> Blob:
    """Consume the next incoming blob. Each is used once, so that a small message cannot expand into a huge value."""
    data = next(_blob_buffers.incoming, None)
    if data is None:
        raise ValueError("a blob is missing")
    return Blob(data)


_encoder = msgspec.msgpack.Encoder(enc_hook=_encode_blob)


@cache
def _get_decoder(message_type: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(message_type, dec_hook=_decode_blob)


def encode_message(message: object) -> tuple[bytes, list[Buffer]]:
    """Return the payload of `message`, and its blobs in order."""
    blobs = _blob_buffers.outgoing = []
    try:
        return _encoder.encode(message), blobs
    finally:
        _blob_buffers.outgoing = []


def decode_message(payload: Buffer, blobs: list[Buffer], message_type: Any) -> Any:
    """Decode `payload` and its `blobs` as `message_type`. Raise ValueError if they are malformed."""
    _blob_buffers.incoming = iter(blobs)
    try:
        return _get_decoder(message_type).decode(payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    finally:
        _blob_buffers.incoming = iter(())


def dumps(message: object) -> bytes:
    """Encode `message` and its blobs as a single byte string, for a file."""
    return msgspec.msgpack.encode(encode_message(message))


def loads(content: Buffer, message_type: Any) -> Any:
    """Decode the output of `dumps` as `message_type`. Raise ValueError if `content` is malformed."""
    payload, blobs = decode_message(content, [], tuple[bytes, list[bytes]])
    return decode_message(payload, blobs, message_type)


def measure_encoded_size(message: object) -> int:
    payload, blobs = encode_message(message)
    return len(payload) + sum(map(len, blobs))
