"""A model's examples on disk: an SQLite file in which an edit writes only the rows that it changes.

Every row has a checksum, as SQLite has none of its own.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from ommatid_host.recognition.examples import Example
from ommatid_node.errors import DamagedError
from ommatid_node.storage import Arrays, check_format, from_file_bytes, to_file_bytes

FORMAT = 2
_APPLICATION_ID = int.from_bytes(b"OMMO")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE state (file TEXT, revision INTEGER, examples INTEGER, fit BLOB);
CREATE TABLE examples (
    id TEXT UNIQUE, name TEXT, kind TEXT, words BLOB, pictures INTEGER, source TEXT, folder TEXT,
    sighting INTEGER, time REAL, removed INTEGER, checksum INTEGER, revision INTEGER
);
CREATE INDEX by_revision ON examples (revision);
CREATE TABLE pictures (id TEXT, data BLOB, checksum INTEGER);
CREATE INDEX by_example ON pictures (id);
CREATE TABLE edits (title TEXT, places TEXT, checksum INTEGER);
"""
_DISK_FAULTS = tuple(
    f"SQLITE_{name}" for name in ["BUSY", "CANTOPEN", "FULL", "IOERR", "PERM", "READONLY"]
)
_COLUMNS = ", ".join(Example._fields)

Revision = tuple[str, int]  # a random name of the file, and how many edits it has had
Pictures = Mapping[str, tuple[bytes, ...]]  # packed cutouts, by example


class Edit(NamedTuple):
    """What it takes to undo an edit."""

    title: str
    places: str  # JSON: the name and `removed` that each example had, or null if it was new


class Contents(NamedTuple):
    examples: Mapping[str, Example]  # by id, oldest first; the removed ones too
    pictures: Pictures
    edits: tuple[Edit, ...] = ()  # oldest first
    fit: Arrays = MappingProxyType({})  # what the classifier keeps, if it is slow to derive
    revision: Revision | None = None  # of the file, if this is just what that holds


class StoredPictures(Pictures):
    """Read when they are asked for, since they are most of a model and seldom needed."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, id: str) -> tuple[bytes, ...]:
        if found := self._read("WHERE id = ?", id):
            return found[id]
        raise KeyError(id)

    def __iter__(self) -> Iterator[str]:
        return iter(self.all())

    def __len__(self) -> int:
        return len(self.all())

    def all(self) -> dict[str, tuple[bytes, ...]]:
        return self._read("")

    def _read(self, where: str, *values: str) -> dict[str, tuple[bytes, ...]]:
        found: dict[str, tuple[bytes, ...]] = {}
        with _opened(self._path) as db:
            rows = db.execute(f"SELECT * FROM pictures {where} ORDER BY rowid", values)
            for id, data in _verified(rows):
                found[id] = (*found.get(id, ()), data)
        return found


def revision(path: Path) -> Revision:
    with _opened(path) as db:
        return db.execute("SELECT file, revision FROM state").fetchone()


def read(path: Path, known: Contents | None = None) -> Contents:
    """`known` is an earlier reading, of which what has not changed is not read again."""
    with _opened(path) as db:
        db.execute("BEGIN")
        ((file, newest, count, fit),) = db.execute("SELECT * FROM state")
        examples, since = {}, -1
        if known and known.revision and known.revision[0] == file and known.revision[1] <= newest:
            examples, since = dict(known.examples), known.revision[1]
        query = f"SELECT {_COLUMNS}, checksum FROM examples WHERE revision > ? ORDER BY +rowid"
        examples.update((row[0], Example(*row)) for row in _verified(db.execute(query, [since])))
        if len(examples) != count:
            raise sqlite3.DatabaseError("examples are missing")
        edits = _verified(db.execute("SELECT * FROM edits ORDER BY rowid"))
        arrays = from_file_bytes(fit, "fit", FORMAT, path)[1]
        return Contents(
            examples, StoredPictures(path), tuple(map(Edit._make, edits)), arrays, (file, newest)
        )


def whole_file(contents: Contents) -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        db.execute("INSERT INTO state VALUES ('', 0, 0, NULL)")
        _write(db, Contents({}, {}), contents, 0)
        db.execute("UPDATE state SET file = ?", [os.urandom(8).hex()])
        db.commit()
        return db.serialize()


def update(path: Path, old: Contents, new: Contents) -> None:
    """Bring the file that holds `old` to `new`, which has no fewer examples, in one transaction."""
    assert old.revision
    with _opened(path) as db:
        db.execute("PRAGMA synchronous = EXTRA")  # on the disk, even if the power fails next
        with db:
            _write(db, old, new, old.revision[1] + 1)


def _write(db: sqlite3.Connection, old: Contents, new: Contents, revision: int) -> None:
    changed = [each for id, each in new.examples.items() if each is not old.examples.get(id)]
    # An update, unlike a replacement, keeps a row's place in the order.
    excluded = ", ".join(f"excluded.{name}" for name in (*Example._fields, "checksum", "revision"))
    db.executemany(
        f"INSERT INTO examples VALUES ({'?, ' * len(Example._fields)} ?, {revision}) "
        f"ON CONFLICT (id) DO UPDATE SET ({_COLUMNS}, checksum, revision) = ({excluded})",
        _checked(changed),
    )
    added = [each.id for each in changed if each.pictures and each.id not in old.examples]
    pictures = ((id, data) for id in added for data in new.pictures[id])
    db.executemany("INSERT INTO pictures VALUES (?, ?, ?)", _checked(pictures))
    db.execute("DELETE FROM edits")
    db.executemany("INSERT INTO edits VALUES (?, ?, ?)", _checked(new.edits))
    db.execute("UPDATE state SET revision = ?, examples = ?", (revision, len(new.examples)))
    if not revision or new.fit is not old.fit:
        db.execute("UPDATE state SET fit = ?", [to_file_bytes("fit", FORMAT, {}, new.fit)])


def _checksum(row: Iterable[Any]) -> int:
    total = 0
    for value in row:
        total = zlib.crc32(value if type(value) is bytes else f"{value}\0".encode(), total)
    return total


def _checked(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    return ((*row, _checksum(row)) for row in rows)


def _verified(rows: Iterable[tuple[Any, ...]]) -> Iterator[list[Any]]:
    for *row, checksum in rows:
        if _checksum(row) != checksum:
            raise sqlite3.DatabaseError("a checksum does not match")
        yield row


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """SQLite falls back on reading only, where it may not write."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as db:
            query = "SELECT * FROM pragma_application_id, pragma_user_version"
            application, version = db.execute(query).fetchone()
            if application != _APPLICATION_ID:
                raise sqlite3.DatabaseError("it is no file of objects")
            check_format(version, FORMAT, path)
            yield db
    except (sqlite3.DatabaseError, ValueError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_DISK_FAULTS):
            raise OSError(0, str(error), str(path)) from error
        raise DamagedError(f"{path} is damaged: {error}") from error
