"""Stores sightings and only then publishes them, on a thread that recognition never waits for."""

import logging
import sqlite3
import threading
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ommatid_host.service.history.store import GivenName, History, Retention
from ommatid_host.service.records import Sighting, Stored, timestamp
from ommatid_node.errors import OmmatidError

log = logging.getLogger(__name__)

BACKLOG = 20_000  # sightings that may wait for a stalled disk
RECENT = 2048  # sightings kept in memory for readers
LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)  # seconds
_COMMIT_GAP = 0.02  # seconds; under load, sightings share the cost of a commit
_PRUNE_GAP = 1.0
_REPLACED_NOTICE = 86400.0  # seconds for which a replaced file is a problem
_DISK_ERRORS = (sqlite3.Error, OSError)

Listener = Callable[[list[Sighting]], object]
Pictures = Callable[[Sighting], Mapping[str, bytes]]  # a JPEG for each camera


class Feed:
    def __init__(
        self,
        history: History,
        retention: Retention,
        stations: Collection[str] | None = None,
        pictures: Pictures | None = None,
    ) -> None:
        """Hosts that share a history each have their own `stations`."""
        self.history, self.retention, self.stations = history, retention, stations
        self.on_stored: Listener = lambda _: None  # gets those that are on the disk, repeats too
        self.latest: dict[str, Sighting] = {}  # by station
        self.totals = Counter(
            dict.fromkeys(("sightings", "unknown", "views", "exact_views", "payload_bytes"), 0)
        )
        self.unstored = 0
        self.dropped = 0
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.latency_sum = 0.0
        self._pictures = pictures
        self._listeners: list[Listener] = []
        self._waiting: deque[Sighting] = deque(maxlen=BACKLOG)
        self._refused: deque[Sighting] = deque(maxlen=BACKLOG)  # published, and to be stored yet
        self._failure: str | None = None
        self._replacements, self._replaced_at = 0, float("-inf")
        self._given: dict[tuple[int, float], str | None] | None = None  # as the model has them
        self._given_is_stored = True
        self._naming = threading.Lock()
        self._recent: deque[Sighting] = deque(maxlen=RECENT)
        self._published = 0
        self.first_id = 1  # of this run
        self._newest_id = 0
        self._lock = threading.Condition()
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)

    @property
    def problem(self) -> str | None:
        if self._failure or time.time() > self._replaced_at + _REPLACED_NOTICE:
            return self._failure
        return (
            f"{self.history.path} was deleted or replaced at {timestamp(self._replaced_at)}; "
            "later sightings are in the new file, and earlier ones may be gone"
        )

    def start(self) -> list[Stored]:
        """Return the sightings whose views cameras may send again."""
        stored = []
        try:
            self.retention = self.history.retain(self.retention)
            stored = self.history.newest_views()
        except _DISK_ERRORS as error:
            self._report(error)
        with suppress(OmmatidError):
            self._newest_id = self.history.newest_id()
        self.first_id = self._newest_id + 1
        self._thread.start()
        return stored

    def stop(self) -> None:
        """Store and publish what is waiting, then close the history."""
        self._stopping = True
        self._wake.set()
        self._thread.join()
        self.history.close()

    def subscribe(self, listener: Listener) -> None:
        """`listener` runs on the feed's thread, so it must not block. A `Reader` may."""
        self._listeners.append(listener)

    def put(self, sightings: Sequence[Sighting]) -> None:
        self.dropped += max(0, len(self._waiting) + len(sightings) - BACKLOG)
        self._waiting.extend(sightings)
        if not self._wake.is_set():
            self._wake.set()

    def give_names(self, names: Sequence[GivenName]) -> None:
        """Record the names of taught sightings, before returning. The first call has them all."""
        with self._naming:
            is_first = self._given is None
            self._given = (self._given or {}) | {(id, time): name for id, time, name in names}
            self._store_names(None if is_first else names)
        with self._lock:
            for station, sighting in self.latest.items():
                name = self._given.get((sighting.id or 0, sighting.time), sighting.given)
                if name != sighting.given:
                    self.latest[station] = replace(sighting, given=name)

    def _store_names(self, changes: Sequence[GivenName] | None) -> None:
        """Without `changes`, bring the whole file in line with the model."""
        try:
            if changes is None:
                ours = (
                    s for s in self.history.named() if s.station in (self.stations or [s.station])
                )
                given = {(row.id or 0, row.time): None for row in ours} | (self._given or {})
                self.history.give_names([(*key, name) for key, name in given.items()])
                self._given_is_stored = True
            else:
                self.history.give_names(changes)
        except (OmmatidError, *_DISK_ERRORS) as error:
            self._given_is_stored = False
            self._report(error)

    def head(self) -> tuple[int, int]:
        """The position now, and the id of the newest sighting that has been published."""
        with self._lock:
            return self._published, self._newest_id

    def since(self, position: int, wait: float = 0) -> tuple[list[Sighting], int]:
        """What is still in memory of the sightings after `position`, and the position now."""
        with self._lock:
            count = self._lock.wait_for(lambda: self._published - position, wait)
            return list(islice(reversed(self._recent), count))[::-1], self._published

    def _run(self) -> None:
        prune_at, pruned_count = 0.0, 0
        while self._waiting or not self._stopping:
            self._wake.wait(_PRUNE_GAP)
            if not self._stopping:
                self._wake.clear()
            start = time.monotonic()
            if sightings := [self._waiting.popleft() for _ in range(len(self._waiting))]:
                try:
                    if sightings := self._store(sightings):
                        self._count(sightings)
                        self._publish(sightings)
                except Exception:
                    log.exception("the history goes on after an error")
            if start >= prune_at:
                # More than came in, so that a lowered limit is reached, in short steps.
                at_most = self._published - pruned_count + 1000
                with suppress(OmmatidError, *_DISK_ERRORS):  # storing reports these
                    self._maintain(at_most)
                prune_at, pruned_count = start + _PRUNE_GAP, self._published
            time.sleep(max(0.0, start + _COMMIT_GAP - time.monotonic()))

    def _maintain(self, at_most: int) -> None:
        self.history.open()
        if self._replacements != self.history.replacements:
            self.history.retain(self.retention)
            self._replacements, self._replaced_at = self.history.replacements, time.time()
            self._given_is_stored = self._given is None
            log.error("%s", self.problem)
        if self._refused:
            self._add(list(islice(self._refused, RECENT)))
            for _ in range(min(RECENT, len(self._refused))):
                self._refused.popleft()
        with self._naming:
            if not self._given_is_stored:
                self._store_names(None)
        self.history.prune(time.time(), at_most)
        self.history.checkpoint()  # so that a copy of the file alone is nearly whole

    def _store(self, sightings: list[Sighting]) -> list[Sighting]:
        """Return those to publish: without repeats, and with their ids unless the disk fails."""
        try:
            ids = self._add(sightings)
        except (OmmatidError, *_DISK_ERRORS) as error:
            self.unstored += len(sightings)
            self._refused.extend(sightings)
            self._report(error)
            return sightings
        pairs = zip(sightings, ids, strict=True)
        return [replace(each, id=id, origins=()) for each, id in pairs if id]

    def _add(self, sightings: list[Sighting]) -> list[int | None]:
        ids = self.history.add(sightings)
        self.on_stored(sightings)
        if self._failure:
            log.info("the history is being stored again")
        self._failure = None
        return ids

    def _report(self, error: Exception) -> None:
        failure = (
            f"the history cannot be written ({error}): check for a full disk under "
            f"{self.history.path.parent}. Recognition goes on, and sightings wait to be stored"
        )
        if not self._failure:
            log.error("%s", failure)
        self._failure = failure

    def _count(self, sightings: list[Sighting]) -> None:
        views = [view for sighting in sightings for view in sighting.views]
        self.totals["sightings"] += len(sightings)
        self.totals["unknown"] += sum(sighting.label is None for sighting in sightings)
        self.totals["views"] += len(views)
        self.totals["exact_views"] += sum(bool(view.exact) for view in views)
        self.totals["payload_bytes"] += sum(view.size for view in views)
        for sighting in sightings:
            self.latencies[bisect_left(LATENCY_BOUNDS, sighting.latency)] += 1
            self.latency_sum += sighting.latency

    def _publish(self, sightings: list[Sighting]) -> None:
        latest = {sighting.station: sighting for sighting in sightings}
        if self._pictures:
            for station, sighting in latest.items():
                jpegs = self._pictures(sighting)
                views = (view._replace(picture=jpegs.get(view.camera)) for view in sighting.views)
                latest[station] = replace(sighting, views=tuple(views))
        with self._lock:
            self.latest.update(latest)
            self._recent.extend(sightings)
            self._published += len(sightings)
            self._newest_id = sightings[-1].id or self._newest_id
            self._lock.notify_all()
        for listener in self._listeners:
            listener(sightings)


class Reader:
    """Every sighting, in order, at the reader's own pace: one that lags reads from the history."""

    def __init__(self, feed: Feed, after: int | None = None) -> None:
        """Start after the sighting with id `after`, or else with the next to be published."""
        self._feed = feed
        self._position, newest = feed.head()
        self._last_id = newest if after is None else min(after, newest)
        self.behind = self._last_id < newest

    def take(self, wait: float = 0) -> list[Sighting]:
        """The next sightings, if any come in `wait` seconds. It reads the disk only if `behind`."""
        expected = self._position
        sightings, self._position = self._feed.since(expected, 0 if self.behind else wait)
        if self.behind:
            sightings = self._from_history()
            self.behind = bool(sightings)
        elif expected + len(sightings) < self._position:
            sightings, self.behind = [], True
        sightings = [
            sighting for sighting in sightings if sighting.id is None or sighting.id > self._last_id
        ]
        self._last_id = max(
            (sighting.id for sighting in sightings if sighting.id), default=self._last_id
        )
        return sightings

    def _from_history(self) -> list[Sighting]:
        stations = self._feed.stations
        for batch in self._feed.history.records(after=self._last_id):
            if ours := [r for r in batch if r and (not stations or r.station in stations)]:
                return ours
        return []
