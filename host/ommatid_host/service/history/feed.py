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

from ommatid_host.service.history.store import History, Retention
from ommatid_host.service.records import Sighting
from ommatid_node.errors import OmmatidError

log = logging.getLogger(__name__)

BACKLOG = 20_000  # sightings that may wait for a stalled disk
RECENT = 2048  # sightings kept in memory for readers
LATENCY_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)  # seconds
_COMMIT_GAP = 0.02  # seconds; under load, sightings share the cost of a commit
_PRUNE_GAP = 1.0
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
        self.problem: str | None = None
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
        self._recent: deque[Sighting] = deque(maxlen=RECENT)
        self._published = 0
        self.first_id = 1  # of this run
        self._newest_id = 0
        self._lock = threading.Condition()
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)

    def start(self) -> None:
        try:
            self.retention = self.history.retain(self.retention)
        except _DISK_ERRORS as error:
            self._report(error)
        with suppress(OmmatidError):
            self._newest_id = self.history.newest_id()
        self.first_id = self._newest_id + 1
        self._thread.start()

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
                    self._count(sightings)
                    self._publish(self._store(sightings))
                except Exception:
                    log.exception("the history goes on after an error")
            if start >= prune_at:
                # More than came in, so that a lowered limit is reached, in short steps.
                at_most = self._published - pruned_count + 1000
                with suppress(OmmatidError, *_DISK_ERRORS):  # storing reports these
                    self.history.prune(time.time(), at_most)
                prune_at, pruned_count = start + _PRUNE_GAP, self._published
            time.sleep(max(0.0, start + _COMMIT_GAP - time.monotonic()))

    def _store(self, sightings: list[Sighting]) -> list[Sighting]:
        try:
            ids = self.history.add(sightings)
        except (OmmatidError, *_DISK_ERRORS) as error:
            self.unstored += len(sightings)
            self._report(error)
            return sightings
        if self.problem:
            log.info("the history is being stored again")
        self.problem = None
        return [replace(each, id=id) for each, id in zip(sightings, ids, strict=True)]

    def _report(self, error: Exception) -> None:
        problem = (
            f"the history cannot be written ({error}): check for a full disk under "
            f"{self.history.path.parent}. Recognition goes on, but sightings are not stored"
        )
        if not self.problem:
            log.error("%s", problem)
        self.problem = problem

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
        self.latest.update(latest)
        with self._lock:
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
