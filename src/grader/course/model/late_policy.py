"""Read and validate the late policy file: the deadline, the late penalty per day and the extensions."""

import tomllib
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, Struct

from grader.errors import UsageError
from grader.file_io import decode_text

PenaltyFraction = Annotated[float, Meta(ge=0, le=1)]
_MAX_FILE_BYTES = 10 * 2**20


class LatePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """The contents of a late policy file. Penalties are fractions of the maximum score."""

    due: datetime
    timezone: str
    penalty_per_day: PenaltyFraction
    grace_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
    max_penalty: PenaltyFraction = 1
    extensions: dict[str, datetime] = {}
    format: Literal[1] = 1

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


def read_late_policy(path: Path) -> LatePolicy:
    """Parse the TOML file at `path`. Raise UsageError if it is missing or invalid."""
    if not path.is_file() or path.stat().st_size > _MAX_FILE_BYTES:
        raise UsageError(f"There is no late policy at {path}, or it is over {_MAX_FILE_BYTES >> 20} MB.")
    try:
        fields = {name.lower(): value for name, value in tomllib.loads(decode_text(path.read_bytes())[0]).items()}
        if isinstance(fields.get("extensions"), dict):
            fields["extensions"] = _flatten_table(fields["extensions"])
            _validate_datetimes(path, fields["extensions"])
        _validate_datetimes(path, {"due": fields.get("due")})
        policy = msgspec.convert(fields, LatePolicy)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path}: {error}. Write a time as 2027-03-13T20:00:00, and put quotes around a time zone or an email."
        ) from error
    except msgspec.ValidationError as error:
        hint = (
            " It is a fraction of the maximum, so 10% is 0.1." if "penalty" in str(error).partition(" at ")[2] else ""
        )
        raise UsageError(f"{path}: {str(error).replace('`$.', '`')}.{hint}") from error
    zones = {name.casefold(): name for name in available_timezones()}
    if policy.timezone.casefold() not in zones:
        raise UsageError(
            f"{path}: {policy.timezone!r} is not an IANA time zone name. Use one such as America/New_York."
        )
    return msgspec.structs.replace(policy, timezone=zones[policy.timezone.casefold()])


def _flatten_table(table: dict[str, Any]) -> dict[str, Any]:
    """Return `table` with dotted keys, since TOML parses a student id such as `a.okafor` as a nested table."""
    flat_table: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, dict):
            flat_table |= {
                f"{name}.{nested_name}": nested_value for nested_name, nested_value in _flatten_table(value).items()
            }
        else:
            flat_table[name] = value
    return flat_table


def _validate_datetimes(path: Path, times: dict[str, Any]) -> None:
    """Raise UsageError if a value in `times` is only a date or only a time of day."""
    for name, value in times.items():
        if isinstance(value, date | time) and not isinstance(value, datetime):
            raise UsageError(
                f"{path}: {name} needs both a day and a time of day, as in 2027-03-13T23:59:00, but is {value}."
            )
