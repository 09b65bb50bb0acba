"""Runs the host's protocol on real links, in threads of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from ommatid_host.recognition.model import Model
from ommatid_host.service.protocol.host import HostProtocol
from ommatid_host.service.records import CameraStatus, Sighting, Stored
from ommatid_host.service.served import ServedModel
from ommatid_host.service.site import Site
from ommatid_node.errors import OmmatidError
from ommatid_node.links import Link, Packet

log = logging.getLogger(__name__)

INBOX_PACKETS = 4096  # past this the oldest are dropped, so that the host never falls far behind
_BATCH_PACKETS = 192
_BATCH_GAP = 0.015  # seconds between steps, so that batches form; they cost far less a view
_TICK = 0.05
_RELOAD = 1.0


class Network:
    """Use it in a `with` block, which closes the links at its end. Any thread may call it.

    The site and the model are reloaded when they change. `store` gets each batch of sightings.
    Cameras are told that their views are safe when it returns or, with `waits`, by `acknowledge`.
    """

    def __init__(
        self,
        site: Site,
        model: Path,
        links: Sequence[Link],
        store: Callable[[list[Sighting]], object],
        stations: Collection[str] | None = None,
        waits: bool = False,
    ) -> None:
        self.site, self.links = site, list(links)
        self.dropped = 0  # packets that the inbox had no room for
        self.stations: set[str] = set()  # those that it serves now
        self._stations, self._store, self._waits = stations, store, waits
        self._stored: deque[list[Sighting]] = deque()
        self.served = ServedModel(model)
        self._stamps: dict[str, object] = {"model": self.served.stamp()}
        self._problems: dict[str, str] = {}
        self._reloading = threading.Lock()
        recognizer = self.served.load()
        self._protocol = HostProtocol(
            recognizer,
            site.settings,
            self._send,
            time.monotonic(),
            link_rates=[link.rate for link in links],
        )
        self._lock = threading.RLock()  # guards the protocol
        self._inbox: deque[tuple[int, Packet]] = deque(maxlen=INBOX_PACKETS)
        self._wake, self._stop = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self.reload()

    def __enter__(self) -> Self:
        self._threads = [
            *(_started(self._listen, number) for number in range(len(self.links))),
            _started(self._work),
            _started(self._watch),
        ]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        for link in self.links:
            link.close()

    @property
    def model(self) -> Model:
        return self._protocol.recognizer.model

    def _load_model(self) -> None:
        """If its profile is new, cameras get that over the link and pause until they have it."""
        recognizer = self.served.load()
        with self._lock:
            self._protocol.set_recognizer(recognizer, time.monotonic())

    def remember(self, stored: Sequence[Stored]) -> None:
        """Learn what an earlier host stored, before starting."""
        self._protocol.epoch = time.time() - time.monotonic()
        self._protocol.remember(stored, time.monotonic())

    def acknowledge(self, sightings: list[Sighting]) -> None:
        """Let cameras forget the views of sightings that are now stored. It never waits."""
        self._stored.append(sightings)

    def statuses(self) -> list[CameraStatus]:
        with self._lock:
            return self._protocol.statuses()

    def trigger(self, station: str) -> int:
        """Return the number that the sighting will carry."""
        with self._lock:
            return self._protocol.trigger(station, time.monotonic())

    def push_profile(self, camera: str) -> None:
        with self._lock:
            self._protocol.push_profile(camera, time.monotonic())

    def snapshot(self, camera: str) -> Future[bytes]:
        """The future gives a JPEG, or an OmmatidError that says why not."""
        with self._lock:
            return self._protocol.snapshot(camera, time.monotonic())

    def reload(self) -> None:
        """Take up changes to the site and the model's folder. A bad change raises only once."""
        with self._reloading:
            self._take_up("site", self.site.stamp(), self._load_site)
            self._take_up("model", self.served.stamp(), self._load_model)

    @property
    def problem(self) -> str | None:
        """Why the site or the model on disk is not the one in use."""
        return "; ".join(list(self._problems.values())) or None

    def _take_up(self, part: str, stamp: object, load: Callable[[], None]) -> None:
        if stamp != self._stamps.get(part):
            self._stamps[part] = stamp
            self._problems.pop(part, None)
            try:
                load()
            except (OmmatidError, OSError) as error:
                self._problems[part] = str(error)
                raise

    def _load_site(self) -> None:
        cameras = [
            camera
            for camera in self.site.cameras().values()
            if self._stations is None or camera.station in self._stations
        ]
        with self._lock:
            # First, so that a typo in the settings revokes no less.
            self._protocol.set_cameras(cameras)
        self.stations = {camera.station for camera in cameras}
        settings = self.site.settings
        with self._lock:
            self._protocol.set_settings(settings)

    def _send(self, link: int, address: int, packet: bytes) -> None:
        self.links[link].send(address, packet)

    def _listen(self, number: int) -> None:
        link = self.links[number]
        while not self._stop.is_set():
            if packet := link.receive(2 * _TICK):
                self.dropped += len(self._inbox) == INBOX_PACKETS
                self._inbox.append((number, packet))
                if not self._wake.is_set():
                    self._wake.set()

    def _watch(self) -> None:
        while not self._stop.wait(_RELOAD):
            try:
                self.reload()
            except (OmmatidError, OSError) as error:
                log.warning("%s; going on as before", error)

    def _work(self) -> None:
        while not self._stop.is_set():
            if not self._inbox:
                self._wake.wait(_TICK)
            self._wake.clear()
            began = time.monotonic()
            _guarded(self._step, self._protocol.advance)
            if len(self._inbox) < _BATCH_PACKETS:
                time.sleep(max(0.0, began + _BATCH_GAP - time.monotonic()))
        _guarded(self._step, self._protocol.close)

    def _step(self, advance: Callable[[float], list[Sighting]]) -> None:
        protocol = self._protocol
        with self._lock:
            # Counted first, so that every packet below came before `now`.
            count, now = min(len(self._inbox), _BATCH_PACKETS), time.monotonic()
            protocol.epoch = time.time() - now
            while self._stored:
                protocol.acknowledge(self._stored.popleft())
            for _ in range(count):
                link, packet = self._inbox.popleft()
                protocol.receive(link, packet.source, packet.data, packet.rssi, now)
            sightings = advance(now)
        if sightings:
            self._store(sightings)
            if not self._waits:
                self.acknowledge(sightings)


def _started(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _guarded(call: Callable[[Any], object], argument: object) -> None:
    """One failure must not stop recognition for every station."""
    try:
        call(argument)
    except Exception:
        log.exception("the host goes on after an error")
