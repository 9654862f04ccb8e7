"""Create the schema of results.db, and migrate it from each version to the next."""

import sqlite3
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct, field

from grader.course.model.event_log import AnswerVersion, Event, EventKey, generate_id
from grader.course.storage.rubric_migration import migrate_rubric_marks
from grader.errors import UsageError

WILDCARD_DIGEST = ""  # matches any content; used for outputs of version 1, which stored no digests
INSERT_EVENT_SQL = "INSERT INTO history (kind, student, question, entry) VALUES (?, ?, ?, ?)"
_REQUIRED_TABLES = {"results", "published", "offered", "about"}  # in every version


class _Version1Mark(Struct):
    points: float | None
    comment: str
    submission_digest: str = field(name="work")
    notes: dict[str, str] = {}


def encode_event_row(event: Event) -> tuple[str, str, str, bytes]:
    """Return the parameters of INSERT_EVENT_SQL. The key has its own columns, to identify a corrupt event."""
    return event.key.kind, event.key.student_id, event.key.question, msgspec.json.encode(event)


def _migrate_to_version_1(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE results (key TEXT PRIMARY KEY, result BLOB, listings BLOB, page BLOB)")
    db.execute("CREATE TABLE marks (student TEXT, question TEXT, mark BLOB, PRIMARY KEY (student, question))")
    db.execute("CREATE TABLE published (student TEXT PRIMARY KEY, line BLOB NOT NULL)")
    db.execute("CREATE TABLE offered (student TEXT, grade REAL, PRIMARY KEY (student, grade))")
    db.execute("CREATE TABLE outputs (path TEXT PRIMARY KEY)")
    db.execute("CREATE TABLE about (name TEXT PRIMARY KEY, value TEXT NOT NULL)")


def _migrate_to_version_2(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE written (path TEXT, digest TEXT, PRIMARY KEY (path, digest))")
    db.execute("INSERT INTO written SELECT path, ? FROM outputs", (WILDCARD_DIGEST,))
    db.execute("DROP TABLE outputs")
    db.execute("ALTER TABLE results ADD COLUMN texts BLOB")
    db.execute("ALTER TABLE results ADD COLUMN original BLOB")
    db.execute("UPDATE results SET texts = ?", (zlib.compress(msgspec.msgpack.encode(())),))
    db.execute("CREATE TABLE taken_rows (student TEXT, question TEXT, origin TEXT, signature TEXT, copy TEXT)")
    db.execute("CREATE TABLE history (number INTEGER PRIMARY KEY, kind TEXT, student TEXT, question TEXT, entry BLOB)")
    for student_id, question, encoded_mark in db.execute("SELECT student, question, mark FROM marks").fetchall():
        event = _convert_version_1_mark(EventKey("mark", student_id, question), encoded_mark)
        db.execute(INSERT_EVENT_SQL, encode_event_row(event))
    db.execute("DROP TABLE marks")


def _convert_version_1_mark(event_key: EventKey, encoded_mark: bytes) -> Event:
    try:
        mark = msgspec.json.decode(encoded_mark, type=_Version1Mark)
    except (msgspec.DecodeError, TypeError, UnicodeDecodeError):
        return Event(key=event_key, event_id=generate_id(), is_corrupt=True)
    return Event(
        key=event_key,
        points=mark.points,
        text=mark.comment,
        notes=mark.notes,
        answer_version=AnswerVersion(mark.submission_digest),
        author="marks.csv",
        source="sheet",
        event_id=generate_id(),
    )


_MIGRATIONS = [_migrate_to_version_1, _migrate_to_version_2, migrate_rubric_marks]


def migrate_database(db: sqlite3.Connection, path: Path) -> None:
    """Apply all pending migrations to `db` in one transaction. `path` is for error messages."""
    if _read_schema_version(db, path) == len(_MIGRATIONS):
        return
    db.execute("PRAGMA journal_mode = WAL")
    with db:
        db.execute("BEGIN IMMEDIATE")
        # Read the version again under the write lock, since another process may have migrated in the meantime.
        for migration in _MIGRATIONS[_read_schema_version(db, path) :]:
            migration(db)
        db.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")


def _read_schema_version(db: sqlite3.Connection, path: Path) -> int:
    """Return the schema version, or 0 for an empty database. Raise UsageError if it is unrelated or too new."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if tables and not (version > 0 and tables >= _REQUIRED_TABLES):
        raise UsageError(f"{path} is not from `grader batch`. Choose another --out.")
    if version > len(_MIGRATIONS):
        raise UsageError(
            f"{path} was written by a newer grader (schema version {version}, but the latest supported is "
            f"{len(_MIGRATIONS)}). Upgrade to use it."
        )
    return version if tables else 0
