"""Decode text files of unknown encoding, derive paths, and replace files atomically."""

import os
import secrets
from collections.abc import Iterator
from itertools import count
from pathlib import Path

# Legacy code pages cannot be distinguished in a short text, so only the most common one, cp1252, is a candidate.
_CANDIDATE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode_text(content: bytes) -> tuple[str, str]:
    """Return `content` decoded with its detected encoding, and the name of that encoding."""
    import chardet

    detection = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_CANDIDATE_ENCODINGS, compat_names=False
    )
    encoding = detection["encoding"] or "utf-8"
    return content.decode(encoding, errors="replace"), encoding


def iter_numbered_paths(path: Path) -> Iterator[Path]:
    """Yield `path`, then the same path with "-2", "-3" and so on appended to its stem."""
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def get_relative_path(base_directory: Path, path: Path) -> str:
    """Return `path` relative to `base_directory`, in POSIX form. It stays valid if both are moved together."""
    return Path(os.path.relpath(path.resolve(), base_directory.resolve())).as_posix()


def is_device(path: Path) -> bool:
    """Return whether `path` is a special file, such as /dev/null, which must be written to and not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


def replace_file(path: Path, content: bytes) -> None:
    """Write `content` to `path` atomically. Among concurrent threads and processes, the last to finish wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if is_device(path):
        path.write_bytes(content)
        return
    # Not tempfile, whose mode 0o600 would override the umask and the directory's default ACL.
    temporary_path = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
