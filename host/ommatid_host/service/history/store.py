"""The history file: one SQLite database, one writer, any number of readers."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ommatid_host.service.history.rows import SELECT_RECORDS, Summary, evidence, record, summary
from ommatid_host.service.records import Sighting
from ommatid_node.errors import DamagedError, OmmatidError
from ommatid_node.storage import check_format

FILE_NAME = "history.sqlite"
FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"OMMH")
_ROWS_AN_INSERT = 64

# What filters and exports read is kept apart from the bulky evidence, so that scans stay short.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sightings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL, station TEXT NOT NULL, label TEXT, best TEXT, confidence REAL NOT NULL,
    views INTEGER NOT NULL, exact_views INTEGER NOT NULL, bytes INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS evidence (
    id INTEGER PRIMARY KEY, layout TEXT NOT NULL, data BLOB NOT NULL, checksum INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS retention AS SELECT 1000000 AS sightings, 0.0 AS days;
CREATE INDEX IF NOT EXISTS by_station ON sightings (station);
CREATE INDEX IF NOT EXISTS by_label ON sightings (label);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Retention(NamedTuple):
    """A count bounds the file whatever the clock says; an age limit is for privacy rules."""

    sightings: int | None = None
    days: float | None = None  # 0 for no limit


@dataclass(frozen=True)
class Filter:
    station: str | None = None
    label: str | None = None
    unknown: bool = False
    since: float | None = None
    until: float | None = None

    def where(self, after: int | None = None, before: int | None = None) -> tuple[str, list[Any]]:
        terms = {
            "station = ?": self.station,
            "label = ?": self.label,
            "time >= ?": self.since,
            "time < ?": self.until,
            "id > ?": after,
            "id < ?": before,
        }
        used = {term: value for term, value in terms.items() if value is not None}
        always = "label IS NULL" if self.unknown else "TRUE"
        return "WHERE " + " AND ".join([always, *used]), list(used.values())


EVERYTHING = Filter()


class History:
    """Writing methods belong to one thread, and raise sqlite3.Error or OSError if the disk fails.

    Reading methods may be called from any thread or process.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer: sqlite3.Connection | None = None

    def open(self) -> sqlite3.Connection:
        """Create the file if it is missing, and check that it is one of ours."""
        if self._writer is None:
            if not self.path.exists():
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            try:
                fresh = self._is_fresh(db)
                # A commit then outlives the process without waiting for the disk. A power cut
                # may lose the last commits, but leaves the file whole.
                db.execute("PRAGMA journal_mode = WAL")
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute("PRAGMA journal_size_limit = 16777216")
                if fresh:
                    db.executescript(_SCHEMA)
            except BaseException:
                db.close()
                raise
            self._writer = db
        return self._writer

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def add(self, sightings: Sequence[Sighting]) -> range:
        """Store all of `sightings` or none, and return their ids."""
        summaries, details = list(map(summary, sightings)), list(map(evidence, sightings))
        with self._transaction() as db:
            last = _insert(db, "sightings", summaries)
            ids = range(last - len(sightings) + 1, last + 1)
            _insert(db, "evidence", [(id, *row) for id, row in zip(ids, details, strict=True)])
        return ids

    def retain(self, changes: Retention) -> Retention:
        """Set the limits that are not None, and return all.

        The file remembers them, so that a start without options deletes nothing more.
        """
        update = "UPDATE retention SET sightings = ifnull(?, sightings), days = ifnull(?, days)"
        with self._transaction() as db:
            db.execute(update, changes)
            return Retention(*db.execute("SELECT * FROM retention").fetchone())

    def prune(self, now: float, at_most: int) -> None:
        """Delete what is past the limits among the oldest `at_most` sightings."""
        expired = """
            SELECT id FROM (SELECT id, time FROM sightings ORDER BY id LIMIT ?), retention
            WHERE days > 0 AND time < ? - days * 86400
            OR id <= (SELECT max(id) FROM sightings) - retention.sightings
        """
        with self._transaction() as db:
            for table in ("evidence", "sightings"):
                db.execute(f"DELETE FROM {table} WHERE id IN ({expired})", (at_most, now))

    def page(self, wanted: Filter, limit: int, before: int | None = None) -> list[Summary]:
        """The newest sightings with an id below `before`, newest first."""
        where, values = wanted.where(before=before)
        query = f"SELECT * FROM sightings {where} ORDER BY id DESC LIMIT ?"
        return list(map(Summary._make, self._read(query, *values, limit)))

    def get(self, id: int) -> Sighting | None:
        for row in self._read(f"{SELECT_RECORDS} WHERE id = ?", id):
            if found := record(row):
                return found
            raise DamagedError(f"sighting {id} is damaged: its checksum does not match")
        return None

    def records(
        self, wanted: Filter = EVERYTHING, after: int = 0
    ) -> Iterator[list[Sighting | None]]:
        """Batches of sightings, oldest first. None stands for one that is damaged."""
        for rows in self.scan(SELECT_RECORDS + " {} LIMIT 256", wanted, after):
            yield list(map(record, rows))

    def scan(self, query: str, wanted: Filter, after: int = 0) -> Iterator[list[Any]]:
        """Repeat `query`, whose first column is an id, from that id on to the present newest.

        The conditions and the order go in place of its {}. Each batch is a transaction of its
        own, because a long one would keep the log from being emptied.
        """
        end = self.newest_id() + 1
        while True:
            where, values = wanted.where(after, end)
            rows = self._read(query.format(f"{where} ORDER BY id"), *values)
            if not rows or rows[-1][0] is None:
                return
            yield rows
            after = rows[-1][0]

    def newest_id(self) -> int:
        rows = self._read("SELECT id FROM sightings ORDER BY id DESC LIMIT 1")
        return rows[0][0] if rows else 0

    def _read(self, query: str, *values: Any) -> list[Any]:
        try:
            uri = self.path.absolute().as_uri() + "?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as db:
                return [] if self._is_fresh(db) else db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise OmmatidError(f"cannot read {self.path}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        db = self.open()
        try:
            with db:
                db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.OperationalError:
            # On a full disk the log cannot grow, but it can be reused once it has been emptied.
            with suppress(sqlite3.Error):
                db.execute("PRAGMA wal_checkpoint")
            raise

    def _is_fresh(self, db: sqlite3.Connection) -> bool:
        remedy = "move it away to start a new history"
        try:
            application, version, tables = db.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            ).fetchone()
        except sqlite3.OperationalError:
            raise  # the disk's fault, not the file's
        except sqlite3.DatabaseError as error:
            raise DamagedError(f"{self.path} is damaged ({error}); {remedy}") from error
        if tables and application != _APPLICATION_ID:
            raise DamagedError(f"{self.path} is not an Ommatid history; {remedy}")
        if tables:
            check_format(version, FORMAT, self.path)
        return not tables


def _insert(db: sqlite3.Connection, table: str, rows: Sequence[tuple[Any, ...]]) -> int:
    """Return the last id. `executemany` would give up the GIL, and wait for it, on every row."""
    marks = f"({','.join('?' * len(rows[0]))})"
    for start in range(0, len(rows), _ROWS_AN_INSERT):
        some = rows[start : start + _ROWS_AN_INSERT]
        query = f"INSERT INTO {table} VALUES {','.join([marks] * len(some))}"
        last = db.execute(query, list(chain.from_iterable(some))).lastrowid
    return last or 0
