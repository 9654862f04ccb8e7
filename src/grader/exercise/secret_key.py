"""Get the key from which secret seeds and generated data are derived, so that every run and machine agrees."""

import hmac
import os
import secrets
from typing import Literal

import platformdirs
from filelock import FileLock
from msgspec import Struct

from grader.errors import MachineError, UsageError
from grader.exercise.private_files import KEY_FILE, PrivateFiles
from grader.exercise.settings import read_toml
from grader.exercise.source_files import read_source, strip_comments
from grader.file_io import replace_file

KEY_ENVIRONMENT_VARIABLE = "GRADER_SECRET"


class KeySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of secret.toml, one of the private files."""

    format: Literal[1] = 1
    key: str = ""
    public: bool = False  # anyone can read the private files, so the instructor's key is used instead of `key`


def read_key_settings(private_files: PrivateFiles) -> KeySettings:
    path = private_files.directory / KEY_FILE
    return read_toml(path, KeySettings) if path.exists() else KeySettings()


def get_exercise_key(private_files: PrivateFiles) -> str:
    """Return the key in secret.toml, or one derived from the solution if there is none.

    If `public` is set, the key is always derived from both the solution and the instructor's key.
    """
    settings = read_key_settings(private_files)
    if settings.public:
        return _derive_key(get_instructor_key(), private_files)
    return settings.key or _derive_key("", private_files)


def get_confidential_key(private_files: PrivateFiles) -> str:
    """Return the exercise's key. Raise UsageError if anyone could compute it, and so generate the hidden data."""
    if read_key_settings(private_files).public and not get_instructor_key():
        raise UsageError(
            f"{private_files.exercise.id} generates its hidden data from the instructor's key, but "
            f"{KEY_ENVIRONMENT_VARIABLE} is empty or not set, so anyone could generate the same data. "
            f"Set {KEY_ENVIRONMENT_VARIABLE} to the text of secret.key in grader's configuration directory on your "
            "own machine, or to any long private text."
        )
    return get_exercise_key(private_files)


def create_key_file(private_files: PrivateFiles) -> None:
    """Write secret.toml, unless it exists. Its key is derived, so the same instructor can recreate a lost file."""
    path = private_files.directory / KEY_FILE
    if not path.exists():
        comment = "# The secret variants are derived from this key. Commit it with the solution, and keep it private."
        key = _derive_key(get_instructor_key(), private_files)
        replace_file(path, f'{comment}\nformat = 1\nkey = "{key}"\n'.encode())


def derive_seed(key: str, index: int) -> int:
    """Return the 32-bit seed at `index` in the sequence for `key`."""
    return int.from_bytes(hmac.digest(key.encode(), b"seed %d" % index, "sha256")[:4])


def get_instructor_key() -> str:
    """Return GRADER_SECRET, or else the key in the configuration directory, which is created at first use.

    A CI job's machine is discarded, so a key created there would differ in every run. It gets the empty key instead.
    """
    if KEY_ENVIRONMENT_VARIABLE in os.environ:
        return os.environ[KEY_ENVIRONMENT_VARIABLE].strip()
    path = platformdirs.user_config_path("grader") / "secret.key"
    if not path.exists() and os.environ.get("CI"):
        return ""
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):  # concurrent commands may both try to create the key
                if not path.exists():
                    replace_file(path, secrets.token_hex(32).encode() + b"\n")
                    path.chmod(0o600)
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise MachineError(
            f"The instructor's key cannot be read or created at {path}: {error.strerror}. "
            f"Set {KEY_ENVIRONMENT_VARIABLE} to a private text."
        ) from error


def _derive_key(instructor_key: str, private_files: PrivateFiles) -> str:
    """Return an HMAC of the exercise's id and the solution's code, keyed with `instructor_key`."""
    solution_source = "\n".join(strip_comments(read_source(private_files.directory / "solution.py")))
    message = f"{private_files.exercise.id}\n{solution_source}"
    return hmac.new(instructor_key.encode(), message.encode(), "sha256").hexdigest()
