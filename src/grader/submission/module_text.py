"""Read a submitted module's text with regular expressions, because the judge never parses a student's code."""

import contextlib
import re
from importlib.util import decode_source

from grader.file_io import decode_text
from grader.result import replace_surrogates

DEFINITION_PATTERN = re.compile(r"^[ \t]*(?:async[ \t]+)?(?:def|class)[ \t]+(\w+)", re.MULTILINE)
_ENCODING_DECLARATION = re.compile(r"^[ \t\f]*#.{0,200}?coding[:=].*", re.MULTILINE)


def decode_source_text(content: bytes) -> str:
    """Decode `content` as Python does, honouring an encoding declaration. If that fails, detect the encoding."""
    text = _try_decode_source(content)
    return replace_surrogates(normalize_newlines(decode_text(content)[0]) if text is None else text)


def make_importable(content: bytes) -> bytes:
    """Return `content` itself if Python can decode it, and otherwise its text in UTF-8, with the same line numbers."""
    if _try_decode_source(content) is not None:
        return content
    return _ENCODING_DECLARATION.sub("# coding: utf-8", decode_source_text(content), count=1).encode()


def normalize_newlines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _try_decode_source(content: bytes) -> str | None:
    with contextlib.suppress(SyntaxError, ValueError, LookupError):
        if b"\0" not in content:
            return decode_source(content)
    return None
