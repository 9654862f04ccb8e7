"""Compute how late a submission is, and the size of its late penalty. `apply_late_penalty` subtracts it."""

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from grader.course.model.late_policy import LatePolicy
from grader.course.model.roster import StudentRecord
from grader.errors import UsageError
from grader.lms.name_matching import normalize_student_id


@dataclass(frozen=True)
class Lateness:
    """A submission's late penalty, and the explanation for the student."""

    penalty_fraction: float = 0  # of the maximum score
    reason: str = ""
    is_unknown: bool = False  # the submission may be late, but has no usable time


def compute_lateness(
    policy: LatePolicy, record: StudentRecord, manual_time: str, extensions: list[datetime]
) -> Lateness:
    """Return the lateness of `record`, measured from the latest of its deadline and its extensions.

    `manual_time` is a manually entered submission time, which overrides the LMS's.
    """
    if record.upload_id is None:
        return Lateness()
    submitted_at = parse_time(manual_time or ("" if record.is_time_outdated else record.submitted_at))
    if not submitted_at:
        may_be_late = record.is_late or bool(record.submitted_at) or record.is_time_outdated
        can_be_penalised = not record.has_lms_penalty and min(policy.penalty_per_day, policy.max_penalty) > 0
        return Lateness(is_unknown=may_be_late and can_be_penalised)
    deadlines = [policy.due, *extensions, *filter(None, [parse_time(record.extended_deadline)])]
    due = max((_to_local_time(deadline, policy) for deadline in deadlines), key=_to_utc)
    submitted_at = _to_local_time(submitted_at, policy)
    if _to_utc(submitted_at) <= _to_utc(due) + timedelta(minutes=policy.grace_minutes):
        return Lateness()
    day_count = _count_days_late(due, submitted_at)
    unit = "day" if day_count == 1 else "days"
    reason = f"{day_count} {unit} late: handed in {_format_time(submitted_at)}, and due {_format_time(due)}."
    if record.has_lms_penalty:
        return Lateness(0, f"{reason} The LMS applies its own penalty.")
    return Lateness(min(day_count * policy.penalty_per_day, policy.max_penalty), reason)


def _count_days_late(due: datetime, submitted_at: datetime) -> int:
    """Count the days begun since `due`. Days are in local time, so one with a DST change has 23 or 25 hours."""
    day_count = max(1, (submitted_at.date() - due.date()).days)
    while _to_utc(submitted_at) > _to_utc(due + timedelta(days=day_count)):
        day_count += 1
    return day_count


def _to_local_time(time: datetime, policy: LatePolicy) -> datetime:
    """Return `time` in the policy's time zone. A naive time that DST makes ambiguous is taken as the earlier."""
    return time.astimezone(policy.zone) if time.tzinfo else time.replace(tzinfo=policy.zone)


def _to_utc(time: datetime) -> datetime:
    """Return `time` in UTC for comparison. Python ignores the UTC offset when two times share a time zone."""
    return time.astimezone(UTC)


def _format_time(time: datetime) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z" if time.second else "%Y-%m-%d %H:%M %Z")


@lru_cache(maxsize=20_000)
def parse_time(text: str) -> datetime | None:
    """Parse an ISO 8601 time, or one with a month name in any language. Return None for anything else.

    Other numeric dates are rejected, because the order of day and month is ambiguous.
    """
    if not (re.search(r"\d:\d\d", text) and re.search(r"(19|20)\d\d", text)):
        return None
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(re.sub(r" (?=Z$|[-+]\d\d:?\d\d$)", "", text)).replace(microsecond=0)
    if re.search(r"\d[./-]\d+[./-]\d", text):
        return None
    import dateparser

    return dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})


def group_extensions_by_student(
    policy: LatePolicy, records: list[StudentRecord]
) -> tuple[dict[str, list[datetime]], list[str]]:
    """Return the policy's extensions by student id, and the ids in the policy that match no student.

    Raise UsageError if an id matches more than one student.
    """
    student_ids_by_alias: defaultdict[str, set[str]] = defaultdict(set)
    for record in records if policy.extensions else ():
        for alias in filter(None, (record.id, record.gradebook_id, *record.other_ids)):
            student_ids_by_alias[normalize_student_id(alias)].add(record.id)
    extensions: defaultdict[str, list[datetime]] = defaultdict(list)
    unknown_ids = []
    for alias, deadline in policy.extensions.items():
        student_ids = sorted(student_ids_by_alias.get(normalize_student_id(alias), ()))
        if len(student_ids) > 1:
            raise UsageError(
                f"The extension for {alias} could be {student_ids[0]}'s or {student_ids[1]}'s. Use another id."
            )
        if student_ids:
            extensions[student_ids[0]].append(deadline)
        else:
            unknown_ids.append(alias)
    return dict(extensions), unknown_ids
