"""The history's file: its schema, its migrations, and connections that follow its name."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ommatid_node.errors import DamagedError, OmmatidError
from ommatid_node.storage import check_format, sync_folder

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"OMMH")
_TRIGGER_IN_EVIDENCE = """(
    SELECT json_extract(layout, '$[3]') FROM evidence WHERE id = sightings.id AND json_valid(layout)
)"""

# Each step leads to the next format, so a new file and a migrated one are the same. What filters
# and exports read is kept apart from the bulky evidence, so that scans stay short.
_STEPS = (
    f"""
    CREATE TABLE sightings (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL, station TEXT NOT NULL, label TEXT, best TEXT, confidence REAL NOT NULL,
        views INTEGER NOT NULL, exact_views INTEGER NOT NULL, bytes INTEGER NOT NULL
    );
    CREATE TABLE evidence (
        id INTEGER PRIMARY KEY, layout TEXT NOT NULL, data BLOB NOT NULL, checksum INTEGER NOT NULL
    );
    CREATE TABLE retention AS SELECT 1000000 AS sightings, 0.0 AS days;
    CREATE INDEX by_station ON sightings (station);
    PRAGMA application_id = {_APPLICATION_ID}
    """,
    f"""
    ALTER TABLE sightings ADD COLUMN "trigger" INTEGER;
    ALTER TABLE sightings ADD COLUMN given TEXT;
    UPDATE sightings SET "trigger" = {_TRIGGER_IN_EVIDENCE};
    DROP INDEX IF EXISTS by_label;
    CREATE INDEX by_name ON sightings (ifnull(given, label));
    CREATE INDEX with_given ON sightings (id) WHERE given IS NOT NULL;
    CREATE TABLE origins (
        address INTEGER, place INTEGER, boot BLOB NOT NULL, number INTEGER NOT NULL,
        entered REAL NOT NULL, captured REAL NOT NULL, gone REAL, sighting INTEGER NOT NULL,
        PRIMARY KEY (address, place)
    ) WITHOUT ROWID
    """,
)
# Readers change nothing, so they see a file of format 1 through this.
_AS_FORMAT_2 = f"""
CREATE TEMP VIEW sightings AS
SELECT *, {_TRIGGER_IN_EVIDENCE} AS "trigger", NULL AS given FROM main.sightings
"""


class Database:
    """Any thread may use it. If the file is deleted or replaced, writes go to what has its name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.replacements = 0  # times that the file was found deleted or replaced
        self._lock = threading.RLock()
        self._writer: sqlite3.Connection | None = None
        self._inodes: dict[Path, int | None] = {}  # of the file, its log and the log's index
        self._modified: int | None = None  # when the file was, as our last write left it
        self._last_id = 0

    def open(self) -> sqlite3.Connection:
        """Create or migrate the file if need be, and check that it is one of ours."""
        with self._lock:
            if self._writer and self._has_moved():
                self._abandon(self._writer)
            elif self._writer and _modified(self.path) != self._modified:
                self.close()  # if it was copied over, the pages that SQLite has cached are stale
            if self._writer is None:
                self._writer = self._connect()
                names = (Path(f"{self.path.resolve()}{end}") for end in ("-wal", "-shm"))
                self._inodes = {path: _inode(path) for path in (self.path, *names)}
                self._modified = _modified(self.path)
            return self._writer

    def close(self) -> None:
        with self._lock:
            if self._writer and self._has_moved():
                self._abandon(self._writer)
            elif self._writer:
                self._writer.close()
            self._writer = None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What it wrote is on the disk when the block ends. Raises sqlite3.Error or OSError."""
        with self._lock:
            db = self.open()
            try:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    yield db
                    last_id = _last_id(db)
                self._last_id = last_id
            except sqlite3.OperationalError:
                self.checkpoint()  # on a full disk the log cannot grow, but it can be reused
                raise
            finally:
                self._modified = _modified(self.path)

    def checkpoint(self) -> None:
        """Move the log's commits into the file itself."""
        with self._lock, suppress(sqlite3.Error):
            self.open().execute("PRAGMA wal_checkpoint")
            self._modified = _modified(self.path)

    def read(self, query: str, *values: Any) -> list[Any]:
        try:
            if self._writer and self._has_moved():
                self.open()  # or the new file would be read through the old one's log
            uri = self.path.absolute().as_uri() + "?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as db:
                if (format := self._format(db)) == 1:
                    db.execute(_AS_FORMAT_2)
                return db.execute(query, values).fetchall() if format else []
        except sqlite3.Error as error:
            raise OmmatidError(f"cannot read {self.path}: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            sync_folder(self.path.parent)
        db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        try:
            format = self._format(db)
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
            db.execute("PRAGMA journal_size_limit = 16777216")
            if format < FORMAT or _last_id(db) < self._last_id:
                self._prepare(db)
        except BaseException:
            db.close()
            raise
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        with db:
            db.execute("BEGIN IMMEDIATE")
            for step in _STEPS[self._format(db) :]:  # another host may just have done it
                for statement in step.split(";"):
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {FORMAT}")
            if _last_id(db) < self._last_id:  # ids that were published are never given again
                self.replacements += 1
                db.execute("DELETE FROM sqlite_sequence")
                db.execute("INSERT INTO sqlite_sequence VALUES ('sightings', ?)", (self._last_id,))

    def _has_moved(self) -> bool:
        return any(_inode(path) != inode for path, inode in self._inodes.items())

    def _abandon(self, db: sqlite3.Connection) -> None:
        """Leave the old file whole, wherever it is now, and keep its log from the new one."""
        with suppress(sqlite3.Error):
            self._last_id = max(self._last_id, _last_id(db))  # another host may have added more
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        for path, inode in self._inodes.items():
            if path != self.path and _inode(path) == inode:
                path.unlink(missing_ok=True)
        self.replacements += _inode(self.path) != self._inodes[self.path]
        db.close()
        self._writer = None

    def _format(self, db: sqlite3.Connection) -> int:
        """0 for an empty file."""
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
        if not tables:
            return 0
        if application != _APPLICATION_ID:
            raise DamagedError(f"{self.path} is not an Ommatid history; {remedy}")
        check_format(version, FORMAT, self.path)
        return int(version)


def _last_id(db: sqlite3.Connection) -> int:
    return db.execute("SELECT max(seq) FROM sqlite_sequence").fetchone()[0] or 0


def _inode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None


def _modified(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None
