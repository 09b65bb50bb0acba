"""The history file: one SQLite database, one writer, any number of readers."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, NamedTuple

from ommatid_host.service.history.database import Database
from ommatid_host.service.history.rows import SELECT_RECORDS, Summary, evidence, record, summary
from ommatid_host.service.records import Origin, Sighting, Stored
from ommatid_node.errors import DamagedError
from ommatid_node.protocol.messages import VIEW_LIFETIME, VIEWS_KEPT
from ommatid_node.protocol.stays import Stay

FILE_NAME = "history.sqlite"
_ROWS_A_STATEMENT = 64
_PLACES = 2 * VIEWS_KEPT  # origins kept for each camera, in a ring: more than it can send again
_SAME_TIME = 0.001  # seconds; as precise as the API's times are

GivenName = tuple[int, float, str | None]  # a sighting's id and time, and its name if any


class Retention(NamedTuple):
    """A count bounds the file whatever the clock says; an age limit is for privacy rules."""

    sightings: int | None = None
    days: float | None = None  # 0 for no limit


@dataclass(frozen=True)
class Filter:
    station: str | None = None
    label: str | None = None  # the given name where there is one, as for `unknown`
    unknown: bool = False
    since: float | None = None
    until: float | None = None

    def where(self, after: int | None = None, before: int | None = None) -> tuple[str, list[Any]]:
        terms = {
            "station = ?": self.station,
            "ifnull(given, label) = ?": self.label,
            "time >= ?": self.since,
            "time < ?": self.until,
            "id > ?": after,
            "id < ?": before,
        }
        used = {term: value for term, value in terms.items() if value is not None}
        always = "ifnull(given, label) IS NULL" if self.unknown else "TRUE"
        return "WHERE " + " AND ".join([always, *used]), list(used.values())


EVERYTHING = Filter()


class History(Database):
    """Writing methods raise sqlite3.Error or OSError if the disk fails."""

    def add(self, sightings: Sequence[Sighting]) -> list[int | None]:
        """Store all of `sightings` or none, and return their ids.

        One with a view that is already stored is a repeat. It is refused, and has None for an id.
        """
        with self.transaction() as db:
            known = _known_views(db, [origin for each in sightings for origin in each.origins])
            is_new = [known.isdisjoint(origin[:3] for origin in each.origins) for each in sightings]
            new = list(compress(sightings, is_new))
            last = _insert(db, "INSERT INTO sightings", list(map(summary, new)))
            ids = range(last - len(new) + 1, last + 1)
            pairs = list(zip(ids, new, strict=True))
            _insert(db, "INSERT INTO evidence", [(id, *evidence(each)) for id, each in pairs])
            origins = [
                (address, number % _PLACES, boot, number, *stay, id)
                for id, each in pairs
                for address, boot, number, stay in each.origins
            ]
            _insert(db, "REPLACE INTO origins", origins)
        unused = iter(ids)
        return [next(unused) if stored else None for stored in is_new]

    def newest_views(self) -> list[Stored]:
        """The sightings of every view that a camera could still send again."""
        self.open()
        origins: dict[tuple[int, str | None, float], list[Origin]] = defaultdict(list)
        for *sighting, address, boot, number, entered, captured, gone in self.read(
            "SELECT sighting, label, ifnull(confidence, 0), address, boot, number, entered, "
            "captured, gone FROM origins LEFT JOIN sightings ON id = sighting"
        ):
            origin = Origin(address, boot, number, Stay(entered, captured, gone))
            origins[tuple(sighting)].append(origin)
        return [Stored(label, sure, views) for (_, label, sure), views in origins.items()]

    def give_names(self, names: Collection[GivenName]) -> None:
        """Times must match too, since another history has the same ids."""
        update = f"UPDATE sightings SET given = ?3 WHERE id = ?1 AND abs(time - ?2) < {_SAME_TIME}"
        with self.transaction() as db:
            db.executemany(update + " AND given IS NOT ?3", names)

    def named(self) -> list[Summary]:
        """The sightings that have a given name."""
        return list(
            map(Summary._make, self.read("SELECT * FROM sightings WHERE given IS NOT NULL"))
        )

    def retain(self, changes: Retention) -> Retention:
        """Set the limits that are not None, and return all.

        The file remembers them, so that a start without options deletes nothing more.
        """
        update = "UPDATE retention SET sightings = ifnull(?, sightings), days = ifnull(?, days)"
        with self.transaction() as db:
            db.execute(update, changes)
            return Retention(*db.execute("SELECT * FROM retention").fetchone())

    def prune(self, now: float, at_most: int) -> None:
        """Delete what is past the limits among the oldest `at_most` sightings."""
        expired = """
            SELECT id FROM (SELECT id, time FROM sightings ORDER BY id LIMIT ?), retention
            WHERE days > 0 AND time < ? - days * 86400
            OR id <= (SELECT max(id) FROM sightings) - retention.sightings
        """
        with self.transaction() as db:
            for table in ("evidence", "sightings"):
                db.execute(f"DELETE FROM {table} WHERE id IN ({expired})", (at_most, now))
            if days := db.execute("SELECT days FROM retention").fetchone()[0]:
                oldest = now - max(days * 86400, 2 * VIEW_LIFETIME)
                db.execute("DELETE FROM origins WHERE captured < ?", (oldest,))

    def page(self, wanted: Filter, limit: int, before: int | None = None) -> list[Summary]:
        """The newest sightings with an id below `before`, newest first."""
        where, values = wanted.where(before=before)
        query = f"SELECT * FROM sightings {where} ORDER BY id DESC LIMIT ?"
        return list(map(Summary._make, self.read(query, *values, limit)))

    def get(self, id: int) -> Sighting | None:
        for row in self.read(f"{SELECT_RECORDS} WHERE id = ?", id):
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
            rows = self.read(query.format(f"{where} ORDER BY id"), *values)
            if not rows or rows[-1][0] is None:
                return
            yield rows
            after = rows[-1][0]

    def newest_id(self) -> int:
        rows = self.read("SELECT id FROM sightings ORDER BY id DESC LIMIT 1")
        return rows[0][0] if rows else 0


def _known_views(db: sqlite3.Connection, origins: Sequence[Origin]) -> set[tuple[int, bytes, int]]:
    """Return those of the views that are stored."""
    known: set[tuple[int, bytes, int]] = set()
    for values, parameters in _in_batches([origin[:3] for origin in origins]):
        query = f"""
            SELECT address, boot, number FROM ({values}) CROSS JOIN origins
            ON address = column1 AND place = column3 % {_PLACES}
            AND boot = column2 AND number = column3
        """
        known.update(db.execute(query, parameters))
    return known


def _insert(db: sqlite3.Connection, command: str, rows: Sequence[tuple[Any, ...]]) -> int:
    """Return the last id."""
    last = None
    for values, parameters in _in_batches(rows):
        last = db.execute(f"{command} {values}", parameters).lastrowid
    return last or 0


def _in_batches(rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Yield VALUES clauses. `executemany` would give up the GIL, and wait for it, on every row."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        marks = f"({','.join('?' * len(some[0]))})"
        yield f"VALUES {','.join([marks] * len(some))}", list(chain.from_iterable(some))
