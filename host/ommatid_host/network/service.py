"""Runs the hub on real links, in threads of its own."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from ommatid_host.model import Model
from ommatid_host.network.hub import Hub
from ommatid_host.network.records import CameraStatus, Sighting
from ommatid_host.network.site import Camera, Site
from ommatid_host.recognizer import Recognizer
from ommatid_node.errors import OmmatidError
from ommatid_node.links import Link, Packet

log = logging.getLogger(__name__)

INBOX_PACKETS = 4096  # past this the oldest are dropped, so that the host never falls far behind
_BATCH_PACKETS = 192
_BATCH_GAP = 0.015  # seconds between steps, so that batches form; they cost far less a view
_TICK = 0.05
_RELOAD = 1.0


class Service:
    """Use it in a `with` block, which closes the links at its end. Any thread may call it.

    A model given as a folder is reloaded when it changes, and so is the site. `store` gets each
    batch of sightings before any subscriber does.
    """

    def __init__(
        self,
        site: Site,
        model: Model | Path,
        links: Sequence[Link],
        stations: Collection[str] | None = None,
        store: Callable[[list[Sighting]], object] | None = None,
    ) -> None:
        self.site, self.links = site, list(links)
        self.dropped = 0  # packets that the inbox had no room for
        self._stations, self._store = stations, store
        self._folder = model if isinstance(model, Path) else None
        self._stamps: dict[str, object] = {}
        self._problems: dict[str, str] = {}
        self._reloading = threading.Lock()
        if isinstance(model, Path):
            self._stamps["model"], model = _stamp(model), Model.load(model)
        self._hub = Hub(Recognizer(model), site.settings, self._send, time.monotonic())
        self._lock = threading.RLock()  # guards the hub
        self._subscribers: dict[object, tuple[Any, Any]] = {}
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

    def subscribe(
        self,
        on_sighting: Callable[[Sighting], object] | None = None,
        on_status: Callable[[CameraStatus], object] | None = None,
    ) -> Callable[[], object]:
        """Return a function that unsubscribes. Callbacks run on the service's thread: be quick."""
        token = object()
        self._subscribers[token] = (on_sighting, on_status)
        return lambda: self._subscribers.pop(token, None)

    @property
    def model(self) -> Model:
        return self._hub.recognizer.model

    def set_model(self, model: Model) -> None:
        """If its profile is new, cameras get that over the link and pause until they have it."""
        recognizer = Recognizer(model)
        with self._lock:
            self._hub.set_recognizer(recognizer, time.monotonic())

    def statuses(self) -> list[CameraStatus]:
        with self._lock:
            return self._hub.statuses()

    def trigger(self, station: str) -> int:
        """Return the number that the sighting will carry."""
        with self._lock:
            return self._hub.trigger(station, time.monotonic())

    def push_profile(self, camera: str) -> None:
        with self._lock:
            self._hub.push_profile(camera, time.monotonic())

    def snapshot(self, camera: str) -> Future[bytes]:
        """The future gives a JPEG, or an OmmatidError that says why not."""
        with self._lock:
            return self._hub.snapshot(camera, time.monotonic())

    def add_camera(self, name: str, station: str, **options: Any) -> Camera:
        camera = self.site.add_camera(name, station, **options)
        self.reload()
        return camera

    def remove_camera(self, name: str) -> None:
        self.site.remove_camera(name)
        self.reload()

    def reload(self) -> None:
        """Take up changes to the site and the model's folder. A bad change raises only once."""
        with self._reloading:
            self._take_up("site", self.site.stamp(), self._load_site)
            if folder := self._folder:
                self._take_up("model", _stamp(folder), lambda: self.set_model(Model.load(folder)))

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
            self._hub.set_cameras(cameras)  # first, so that a typo in the settings revokes no less
        settings = self.site.settings
        with self._lock:
            self._hub.set_settings(settings)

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
            _guarded(self._step, self._hub.advance)
            if len(self._inbox) < _BATCH_PACKETS:
                time.sleep(max(0.0, began + _BATCH_GAP - time.monotonic()))
        _guarded(self._step, self._hub.close)

    def _step(self, advance: Callable[[float], list[Sighting]]) -> None:
        hub = self._hub
        with self._lock:
            # Counted first, so that every packet below came before `now`.
            count, now = min(len(self._inbox), _BATCH_PACKETS), time.monotonic()
            hub.epoch = time.time() - now
            for _ in range(count):
                link, packet = self._inbox.popleft()
                hub.receive(link, packet.source, packet.data, packet.rssi, now)
            sightings, statuses = advance(now), hub.changed_statuses()
        if sightings and self._store:
            _guarded(self._store, sightings)
        for on_sighting, on_status in list(self._subscribers.values()):
            for sighting in sightings if on_sighting else ():
                _guarded(on_sighting, sighting)
            for status in statuses if on_status else ():
                _guarded(on_status, status)


def _stamp(folder: Path) -> object:
    try:
        return Model.stamp(folder)
    except OSError:
        return None  # loading it will say what is wrong


def _started(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _guarded(call: Callable[[Any], object], argument: object) -> None:
    """One failure must not stop recognition for every station."""
    try:
        call(argument)
    except Exception:
        log.exception("the service goes on after an error")
