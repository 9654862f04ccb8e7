"""Label and validate a student's settings: the events other than marks that affect a grade."""

import re

from grader.course.model.event_log import Event, EventKey, EventKind, EventLog
from grader.course.model.lateness import parse_time
from grader.course.model.roster import StudentRecord
from grader.errors import UsageError

# Each kind's label in the `question` column of marks.csv. A label has a space, so it cannot be a question's id.
SETTING_LABELS: dict[EventKind, str] = {
    "pick": "chosen file",
    "extension": "extended to",
    "handed in": "handed in at",
    "dismissed": "left as is",
}
_TIME_KINDS = ("extension", "handed in")


def get_row_label(event_key: EventKey) -> str:
    """Return the `question` cell for `event_key`, a mark or a setting. A dismissal's ends with the issue's id."""
    if event_key.kind == "mark":
        return event_key.question
    return f"{SETTING_LABELS[event_key.kind]} {event_key.name}".strip()


def parse_setting_label(student_id: str, label: str) -> EventKey | None:
    """Return the key of the setting that `label` names, or None. This is the inverse of `get_row_label`."""
    for kind, prefix in SETTING_LABELS.items():
        name_pattern = r" (\w+)" if kind == "dismissed" else "()"
        if match := re.fullmatch(prefix + name_pattern, " ".join(label.casefold().split())):
            return EventKey(kind, student_id, name=match[1])
    return None


def list_setting_keys(event_log: EventLog, student_id: str) -> list[EventKey]:
    return [event_key for kind in SETTING_LABELS for event_key in event_log.list_keys(kind, student_id)]


def is_setting_applicable(event: Event, record: StudentRecord) -> bool:
    """Return whether `event` applies to the submission in `record`. Only an extension survives a resubmission."""
    return event.key.kind == "extension" or event.answer_version.submission_digest == record.submission_digest


def normalize_setting_value(kind: EventKind, text: str) -> str:
    """Return `text`, in ISO form if it is a time. Raise UsageError if `kind` needs a time and it is not one."""
    if kind not in _TIME_KINDS or not text:
        return text
    time = parse_time(text)
    if not time:
        raise UsageError(f"{SETTING_LABELS[kind]} is {text!r}, but needs a day and a time, as in 2027-03-16T20:00.")
    return time.isoformat(timespec="seconds" if time.second else "minutes")
