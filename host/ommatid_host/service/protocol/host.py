"""Hands each camera's messages to the sightings and transfers that they belong to."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.service.protocol.grouping import MEMORY, Tracked
from ommatid_host.service.protocol.likeness import Impression
from ommatid_host.service.protocol.peer import Peer, Send
from ommatid_host.service.protocol.sightings import Sightings
from ommatid_host.service.protocol.stations import Station
from ommatid_host.service.protocol.transfers import Pushes, Snapshot
from ommatid_host.service.records import CameraStatus, Sighting, Stored
from ommatid_host.service.site import Camera, Settings, station_named
from ommatid_node.errors import OmmatidError
from ommatid_node.protocol import messages as m

SMALL_OPENING = 30  # bytes
_SWEEP = 0.2  # seconds between looks at every camera
_HEARTBEATS_PER_SECOND = 5  # on a link, within the bounds below
_MIN_INTERVAL, _MAX_INTERVAL = 2, 10
_VIEW_PARTS = m.ViewPart | m.TrackedView


class HostProtocol:
    """Give it packets through `receive`, and call `advance` after them and ten times a second.

    Cameras hold on to their views until `acknowledge` gets the sightings that they are in.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        settings: Settings,
        send: Send,
        now: float,
        random: Callable[[int], bytes] = os.urandom,
        link_rates: Sequence[float] = (),
    ) -> None:
        self._link_rates = link_rates
        self.epoch = 0.0  # added to `now` in the times that records carry
        self._send, self._random, self._started = send, random, now
        self._sightings = Sightings(recognizer, settings, int.from_bytes(random(2)))
        self._profile = self._sightings.profile
        self._pushes = Pushes(recognizer.model.profile, self._link_rates)
        self._snapshots: dict[Peer, Snapshot] = {}
        self._requests = 0
        self._peers: dict[int, Peer] = {}  # by address
        self._stations: dict[str, Station] = {}
        self._answered: list[Sighting] = []
        self._on_link: Counter[int] = Counter()
        self._sweep_at = 0.0

    @property
    def recognizer(self) -> Recognizer:
        return self._sightings.recognizer

    def set_recognizer(self, recognizer: Recognizer, now: float) -> None:
        if recognizer.model.profile.digest != self.recognizer.model.profile.digest:
            self._pushes = Pushes(recognizer.model.profile, self._link_rates)
            self._answered = self.advance(now, finish=True)  # only the old model can read them
        self._sightings.recognizer = recognizer
        self._profile = self._sightings.profile

    def set_settings(self, settings: Settings) -> None:
        self._sightings.settings = settings

    def set_cameras(self, cameras: Iterable[Camera]) -> None:
        """Those that are unchanged keep their sessions."""
        known = {peer.camera: peer for peer in self._peers.values()}
        self._peers = {
            camera.address: known.get(camera) or Peer(camera, self._send, self._random)
            for camera in sorted(cameras, key=lambda camera: (camera.station, camera.slot))
        }
        for removed in set(known.values()) - set(self._peers.values()):
            removed.end_session()
        before, self._stations = self._stations, {}
        for peer in self._peers.values():
            name = peer.camera.station
            if name not in self._stations:
                self._stations[name] = before.get(name) or Station(name)
                self._stations[name].peers = []
            self._stations[name].peers.append(peer)

    def remember(self, stored: Iterable[Stored], now: float) -> None:
        """Learn what an earlier host stored, so that no view of it makes another sighting."""
        start = self.epoch + self._started
        for label, confidence, origins in stored:
            impression, views = Impression({label: confidence} if label else {}), []
            for address, boot, number, stay in origins:
                if peer := self._peers.get(address):
                    peer.stored_before.add((boot, number))
                    station = self._stations[peer.camera.station]
                    if abs(stay.captured - self.epoch - now) < MEMORY:
                        views.append(Tracked(peer.camera.slot, stay.shifted(-start), impression))
            if views:
                station.grouping.restore(views)

    def acknowledge(self, sightings: Iterable[Sighting]) -> None:
        """These are stored, so their cameras may forget them."""
        for sighting in sightings:
            for address, boot, number, _ in sighting.origins:
                if peer := self._peers.get(address):
                    peer.settle(boot, number)

    def receive(self, link: int, source: int, packet: bytes, rssi: int | None, now: float) -> None:
        """`link` is any number that `send` will understand."""
        now -= self._started
        peer = self._peers.get(source)
        message = peer.receive(link, packet, rssi, now) if peer else None
        if peer is None or message is None:
            return
        if isinstance(message, _VIEW_PARTS):
            if peer.has_profile(self._profile):
                self._sightings.receive(self._stations[peer.camera.station], peer, message, now)
        elif isinstance(message, m.Heartbeat):
            ack = self._ack(peer, message, now)
            peer.send(ack)
            if ack.busy and peer.lacks_views:  # the camera cannot tell those from the Ack
                peer.send(m.Recall(*peer.received))
        elif isinstance(message, m.Want):
            self._pushes.answer(peer, message, now)
        elif isinstance(message, m.Offer | m.Chunk) and peer in self._snapshots:
            self._snapshots[peer].receive(message, now)
        elif isinstance(message, m.Goodbye):
            peer.end_session()

    def advance(self, now: float, finish: bool = False) -> list[Sighting]:
        """Return new sightings. `finish` closes all that are open, with whatever has arrived."""
        now -= self._started
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP
            self._sweep(now)
        answered, self._answered = self._answered, []
        return answered + self._sightings.advance(now, self.epoch + self._started, finish)

    def close(self, now: float) -> list[Sighting]:
        for snapshot in self._snapshots.values():
            snapshot.fail("was cut off: the host is stopping")
        return self.advance(now, finish=True)

    def trigger(self, station: str, now: float) -> int:
        station = station_named(station, self._stations)
        if station not in self._stations:
            raise OmmatidError(f"this host serves no station named {station!r}")
        return self._sightings.trigger(self._stations[station], now - self._started)

    def push_profile(self, camera: str, now: float) -> None:
        """Let a camera skip the queue for the model's profile."""
        if not (peer := self._peer(camera)).up:
            raise OmmatidError(f"camera {camera!r} is down")
        self._pushes.start(peer, now - self._started)

    def snapshot(self, camera: str, now: float) -> Future[bytes]:
        peer = self._peer(camera)
        if peer not in self._snapshots or self._snapshots[peer].result.done():
            self._requests += 1
            self._snapshots[peer] = Snapshot(peer, self._requests % 65536, now - self._started)
        return self._snapshots[peer].result

    def statuses(self) -> list[CameraStatus]:
        epoch = self.epoch + self._started
        return [
            peer.status(self._profile, self._pushes.share(peer), self._pushes.findings(peer), epoch)
            for peer in self._peers.values()
        ]

    def _peer(self, name: str) -> Peer:
        for peer in self._peers.values():
            if peer.camera.name == name:
                return peer
        raise OmmatidError(f"this host serves no camera named {name!r}")

    def _interval(self, peer: Peer) -> int:
        spread = self._on_link[peer.link] // _HEARTBEATS_PER_SECOND
        return min(max(_MIN_INTERVAL, spread), _MAX_INTERVAL)

    def _ack(self, peer: Peer, heartbeat: m.Heartbeat, now: float) -> m.Ack:
        settings, budget = self._sightings.settings, self.recognizer.model.profile.budget
        return m.Ack(
            heartbeat.beat,
            int(now * 1000),
            self._profile,
            *peer.stored,
            busy=peer.stored != peer.received,
            interval=self._interval(peer),
            tolerance=int(settings.window * 1000 / 2),
            opening=min(SMALL_OPENING, budget) if settings.opening == "small" else budget,
        )

    def _sweep(self, now: float) -> None:
        peers = self._peers.values()
        self._on_link = Counter(peer.link for peer in peers if peer.session)
        self._pushes.tick(peers, now)
        for peer, snapshot in list(self._snapshots.items()):
            snapshot.tick(now)
            if snapshot.result.done():
                del self._snapshots[peer]
        for station in self._stations.values():
            station.grouping.forget_old(now)
        for peer in peers:
            silence = now - (peer.heard or 0.0)
            if peer.session and silence > m.VIEW_LIFETIME:
                peer.end_session()  # or a packet held back long enough would pass for a new one
            elif peer.up and silence > 2 * self._interval(peer) + 3:
                peer.up = False
