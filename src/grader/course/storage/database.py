"""Read and write results.db: the results, the event log, the late policy and the last published grades."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from grader.course.model.event_log import Event, EventKey, generate_id
from grader.course.model.roster import Roster
from grader.course.storage import migrations
from grader.errors import MachineError, UsageError
from grader.result import Listing, Result, TextCell

DATABASE_NAME = "results.db"
_BUSY_TIMEOUT_SECONDS = 60  # how long to wait for another process's write


class PackedResult(Struct, frozen=True):
    """A result in its stored form. `listings`, `texts` and `page` stay compressed until they are needed."""

    result: Result
    listings: bytes
    texts: bytes
    page: bytes
    original_zip: bytes  # the submitted files, if they are unreadable, for manual review
    error_traceback: str = ""  # set if the status is "error"; logged, but never stored

    @staticmethod
    def from_result(result: Result, page: bytes, original_zip: bytes, error_traceback: str = "") -> "PackedResult":
        parts = [msgspec.msgpack.encode(result.listings), msgspec.msgpack.encode(result.texts), page]
        listings, texts, page = (zlib.compress(part, 1) for part in parts)
        return PackedResult(
            replace(result, listings=(), texts=()), listings, texts, page, original_zip, error_traceback
        )


class PublishedGrade(Struct, frozen=True):
    """A student's grade as it was last published."""

    name: str
    submission_digest: str = field(name="work")
    result_key: str = field(name="key")
    result: Result  # with marks and any penalty applied
    is_final: bool = field(name="final")  # whether it may go to the LMS
    report_path: str = field(name="page")  # relative to the output directory
    attachment_ids: list[str] = field(name="attachments")  # the LMS's ids for the files that were graded
    penalty: float = 0
    score_fraction: float | None = field(default=None, name="share")  # of the LMS's maximum; None in version 1


class ImportedRow(NamedTuple):
    """A record that a row of a marks CSV has been imported."""

    student_id: str
    row_label: str
    version: str
    signature: str
    copy_id: str  # the inferred copy of the file that the row came from


class Store:
    """A connection to the results.db in `directory`."""

    def __init__(self, connection: sqlite3.Connection, directory: Path) -> None:
        self._db, self.directory = connection, directory

    @contextmanager
    def begin_transaction(self, is_write: bool = True) -> Iterator[None]:
        """Run the block atomically on a consistent snapshot. A nested call joins the outer transaction."""
        if self._db.in_transaction:
            yield
            return
        with self._db:
            self._db.execute("BEGIN IMMEDIATE" if is_write else "BEGIN")
            yield

    def load_result(self, key: str) -> Result | None:
        """Return the result stored under `key`, or None if it is missing or corrupt and so needs regrading."""
        row = self._db.execute("SELECT result, listings, texts, page FROM results WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        try:
            for compressed in row[1:]:
                zlib.decompress(compressed)
        except (zlib.error, TypeError):
            return None
        return _decode_or_none(row[0], Result)

    def load_results(self) -> dict[str, Result]:
        rows = self._db.execute("SELECT key, result FROM results")
        return {key: result for key, encoded_result in rows if (result := _decode_or_none(encoded_result, Result))}

    def load_full_result(self, result: Result, key: str) -> Result:
        """Return `result` with the `listings` and `texts` that are stored under `key`."""
        row = self._db.execute("SELECT listings, texts FROM results WHERE key = ?", (key,)).fetchone()
        if not row:
            return result
        listings = msgspec.msgpack.decode(zlib.decompress(row[0]), type=tuple[Listing, ...])
        texts = msgspec.msgpack.decode(zlib.decompress(row[1]), type=tuple[TextCell, ...])
        return replace(result, listings=listings, texts=texts)

    def load_page(self, key: str) -> bytes | None:
        compressed = self._query_scalar("SELECT page FROM results WHERE key = ?", key)
        return zlib.decompress(compressed) if compressed else None

    def load_original_zip(self, key: str) -> bytes:
        return self._query_scalar("SELECT original FROM results WHERE key = ?", key) or b""

    def save_result(self, key: str, packed_result: PackedResult) -> None:
        row = (
            key,
            msgspec.json.encode(packed_result.result),
            packed_result.listings,
            packed_result.page,
            packed_result.texts,
            packed_result.original_zip,
        )
        self._db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)", row)

    def load_roster(self) -> Roster | None:
        return _decode_or_none((self.get_metadata("roll") or "").encode(), Roster)

    def save_roster(self, roster: Roster, policy_json: str) -> None:
        """Save `roster` and `policy_json` as a new run, and delete the results that `roster` does not use."""
        with self.begin_transaction():
            self.set_metadata("roll", msgspec.json.encode(roster).decode())
            self.set_metadata("policy", policy_json)
            self.set_metadata("run", generate_id())
            unused_keys = {key for (key,) in self._db.execute("SELECT key FROM results")} - roster.result_keys
            self._db.executemany("DELETE FROM results WHERE key = ?", ((key,) for key in unused_keys))

    def load_events(self, offset: int = 0) -> list[Event]:
        """Return the events after the first `offset`. An undecodable one becomes a placeholder with `is_corrupt`."""
        query = "SELECT number, kind, student, question, entry FROM history WHERE number > ? ORDER BY number"
        events = []
        for row_number, kind, student_id, question, encoded_event in self._db.execute(query, (offset,)):
            placeholder = Event(key=EventKey(kind, student_id, question), event_id=f"{row_number:x}", is_corrupt=True)
            events.append(_decode_or_none(encoded_event, Event) or placeholder)
        return events

    def append_events(self, events: Iterable[Event]) -> None:
        with self.begin_transaction():
            self._db.executemany(migrations.INSERT_EVENT_SQL, map(migrations.encode_event_row, events))

    def load_imported_rows(self) -> list[ImportedRow]:
        return [ImportedRow(*row) for row in self._db.execute("SELECT * FROM taken_rows ORDER BY rowid")]

    def add_imported_rows(self, rows: list[ImportedRow]) -> None:
        self._db.executemany("INSERT INTO taken_rows VALUES (?, ?, ?, ?, ?)", rows)

    def load_published_grades(self) -> dict[str, PublishedGrade]:
        """Return the published grades by student id, omitting corrupt rows, which the next run rewrites."""
        rows = self._db.execute("SELECT student, line FROM published ORDER BY student")
        return {
            student_id: grade
            for student_id, encoded_grade in rows
            if (grade := _decode_or_none(encoded_grade, PublishedGrade))
        }

    def load_exported_grades(self) -> set[tuple[str, float]]:
        """Return every (gradebook id, score) ever put in an upload, to distinguish those from manual entries."""
        return set(self._db.execute("SELECT student, grade FROM offered"))

    def save_published_grades(
        self, grades: dict[str, PublishedGrade], exported_grades: list[tuple[str, float]], revision: str
    ) -> None:
        with self.begin_transaction():
            self._db.execute("DELETE FROM published")
            self._db.executemany(
                "INSERT INTO published VALUES (?, ?)",
                ((student_id, msgspec.json.encode(grade)) for student_id, grade in grades.items()),
            )
            self._db.executemany("REPLACE INTO offered VALUES (?, ?)", exported_grades)
            self.set_metadata("published", revision)

    def get_revision(self) -> str:
        """Return a string that changes whenever a batch runs or an event is appended."""
        return f"{self.get_metadata('run')}-{self._query_scalar('SELECT max(number) FROM history') or 0}"

    def load_output_digests(self) -> set[tuple[str, str]]:
        """Return the path and the digest of each output that a run has written or was about to write."""
        return set(self._db.execute("SELECT path, digest FROM written"))

    def save_output_digests(self, output_digests: set[tuple[str, str]]) -> None:
        with self.begin_transaction():
            self._db.execute("DELETE FROM written")
            self._db.executemany("INSERT INTO written VALUES (?, ?)", output_digests)

    def get_metadata(self, name: str) -> str | None:
        """Return the store-wide value called `name`, such as the exercise id, or None if it is unset."""
        value = self._query_scalar("SELECT value FROM about WHERE name = ?", name)
        return None if value is None else str(value)

    def set_metadata(self, name: str, value: str) -> None:
        self._db.execute("REPLACE INTO about VALUES (?, ?)", (name, value))

    def _query_scalar(self, query: str, *arguments: str) -> Any:
        row = self._db.execute(query, arguments).fetchone()
        return row[0] if row else None


def _decode_or_none[T](encoded: bytes, target_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(encoded, type=target_type)
    except (msgspec.DecodeError, TypeError, UnicodeDecodeError):
        return None


@contextmanager
def open_store(directory: Path, is_durable: bool = False) -> Iterator[Store]:
    """Open, create or migrate the database in `directory`. Several processes may have it open at once.

    If `is_durable`, each commit is synced to disk before it returns. SQLite errors become MachineError or UsageError.
    """
    path = directory / DATABASE_NAME
    try:
        with closing(
            sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
        ) as connection:
            migrations.migrate_database(connection, path)
            connection.execute(f"PRAGMA synchronous = {'FULL' if is_durable else 'NORMAL'}")
            yield Store(connection, directory)
    except sqlite3.OperationalError as error:
        raise MachineError(
            f"{path}: {error}. Results so far are kept, and the next run carries on from them."
        ) from error
    except sqlite3.DatabaseError as error:
        raise UsageError(
            f"{path} is damaged, or not from `grader batch` ({error}). Choose another --out, "
            "or move that file away and run again: marks.csv still holds the marks."
        ) from error


def require_store(directory: Path) -> None:
    """Raise UsageError if `directory` has no results.db."""
    if not (directory / DATABASE_NAME).is_file():
        raise UsageError(f"{directory} is not the --out directory of a `grader batch`: it has no {DATABASE_NAME}.")
