"""Cameras and a host on one emulated channel, in seeded virtual time.

The encoder, the protocol, recovery and the classifier are the product's own. Computing takes no
virtual time, and neither does the serial line to each radio.
"""

import random
from bisect import bisect
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import numpy as np

from ommatid_host.demo.objects import DemoObjects, Picture
from ommatid_host.emulator import Channel, Conditions
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.service.protocol.host import HostProtocol
from ommatid_host.service.records import Sighting
from ommatid_host.service.site import Camera, Settings
from ommatid_node.encoder import EncodedView, Encoder
from ommatid_node.links import HOST, Packet, RadioSettings
from ommatid_node.protocol.camera import CameraProtocol
from ommatid_node.watching.foreground import cut_out

STATION_SIZE = 3
CAPTURE_SPREAD = 0.05  # seconds by which a station's cameras may differ, as their frames do
_PAN = 0x4F4D
_TICK = 0.1  # seconds
_LONGEST_JOIN, _LONGEST_DRAIN = 60.0, 20.0
_DRIFT = 50e-6  # of each camera's clock, at most


@dataclass
class Showing:
    """One object at one station, and the sightings that it caused: ideally just one."""

    time: float
    name: str
    sightings: list[Sighting] = field(default_factory=list)

    @property
    def correct(self) -> bool:
        return {sighting.label for sighting in self.sightings} == {self.name}


class Encodings:
    """Encodes each picture once for each slot, however many cameras and runs show it."""

    def __init__(self, objects: DemoObjects) -> None:
        self.objects = objects
        self.recognizer = Recognizer(objects.model)
        profile = objects.model.profile
        self.encoders = {slot: Encoder(profile, slot) for slot in range(1, STATION_SIZE + 1)}
        self._images: dict[Picture, np.ndarray] = {}
        self._views: dict[tuple[Picture, int, int | None], EncodedView] = {}

    def view(self, picture: Picture, slot: int, budget: int | None) -> EncodedView:
        if (picture, slot, budget) not in self._views:
            encoder = self.encoders[slot]
            if picture not in self._images:
                self._images[picture] = encoder.vocabulary.working_image(cut_out(picture()))
            view = encoder.encode_working_image(self._images[picture], budget)
            self._views[picture, slot, budget] = view
        return self._views[picture, slot, budget]


class _VirtualCamera:
    def __init__(self, camera: Camera, channel: Channel, encodings: Encodings, rng: random.Random):
        self._slot, self._channel, self._encodings = camera.slot, channel, encodings
        self._booted, self._pace = rng.uniform(-1000, 0), 1 + rng.uniform(-_DRIFT, _DRIFT)
        radio = channel.attach(RadioSettings(_PAN, camera.channel, camera.address), self._hear)
        digest = encodings.objects.model.profile.digest
        send = partial(radio.send, HOST)
        self.protocol = CameraProtocol(camera.key, send, digest, random=rng.randbytes)

    @property
    def _now(self) -> float:
        return (self._channel.now - self._booted) * self._pace

    def _hear(self, packet: Packet) -> None:
        self.protocol.receive(packet.data, self._now)

    def tick(self) -> None:
        self.protocol.tick(self._now)
        self._channel.at(self._channel.now + _TICK, self.tick)

    def see(self, picture: Picture) -> None:
        view = self._encodings.view(picture, self._slot, self.protocol.opening)
        refine = partial(self._encodings.encoders[self._slot].refine, view)
        self.protocol.report(view.payload, refine, self._now, self._now)


class Simulation:
    """Each station is shown `rate` objects a second, and its cameras report them unasked."""

    def __init__(
        self,
        encodings: Encodings,
        cameras: int,
        rate: float,
        conditions: Conditions,
        seed: int,
        opening: str = "full",
        pcap: BinaryIO | None = None,
    ) -> None:
        self._encodings, self._period = encodings, 1 / rate
        # Apart, so that other settings still see the same objects at the same times.
        self._rng, rng = random.Random(f"objects {seed}"), random.Random(f"protocol {seed}")
        self._channel = channel = Channel(conditions, seed, pcap)
        window = min(Settings.window, self._period / 2.5)
        self._spread = min(CAPTURE_SPREAD, window / 4)
        settings = Settings(_PAN, opening=opening, window=window)
        radio = channel.attach(RadioSettings(_PAN, settings.channel, HOST), self._hear)
        self._protocol = HostProtocol(
            encodings.recognizer,
            settings,
            lambda _, address, packet: radio.send(address, packet),
            channel.now,
            rng.randbytes,
        )
        self._stations: dict[str, list[_VirtualCamera]] = {}
        site = []
        for index in range(cameras):
            station, slot = f"station {index // STATION_SIZE + 1}", index % STATION_SIZE + 1
            key = rng.randbytes(16)
            site.append(
                Camera(f"camera {index + 1}", station, slot, index + 1, settings.channel, key)
            )
            camera = _VirtualCamera(site[-1], channel, encodings, rng)
            self._stations.setdefault(station, []).append(camera)
            channel.at(rng.uniform(0, 1 + cameras / 30), camera.tick)
        self._protocol.set_cameras(site)
        self._shown: dict[str, list[Showing]] = {station: [] for station in self._stations}
        self._tick()

    def run(self, seconds: float) -> dict[str, float]:
        """Let the cameras join, show objects for `seconds`, and wait for the last answers."""
        channel = self._channel
        protocols = [camera.protocol for station in self._stations.values() for camera in station]
        while channel.now < _LONGEST_JOIN and not all(each.ready for each in protocols):
            channel.run_until(channel.now + 1)
        start, airtime = channel.now, channel.statistics.airtime
        for station in self._stations:
            first = self._rng.uniform(0, min(self._period, seconds))
            channel.at(start + first, self._show, station, start + seconds)
        channel.run_until(start + seconds)
        airtime = channel.statistics.airtime - airtime
        views_in_time = sum(status.views for status in self._protocol.statuses())
        end = channel.now + _LONGEST_DRAIN
        channel.run_until(channel.now + 1)
        while channel.now < end and not all(each.delivered for each in protocols):
            channel.run_until(channel.now + 1)
        self._note(self._protocol.close(channel.now))
        return self._summary() | {
            "views_per_second": round(views_in_time / seconds, 1),
            "airtime_share": round(airtime / seconds, 3),
        }

    @property
    def showings(self) -> list[Showing]:
        return [showing for station in self._shown.values() for showing in station]

    def _summary(self) -> dict[str, float]:
        showings = self.showings
        sightings = [sighting for showing in showings for sighting in showing.sightings]
        views = [view for sighting in sightings for view in sighting.views]
        median, slow = np.percentile([s.latency for s in sightings] or [0], [50, 99]).tolist()
        return {
            "sightings": len(showings),
            "correct": sum(showing.correct for showing in showings),
            "unanswered": sum(not showing.sightings for showing in showings),
            "views": len(views),
            "exact": sum(view.exact for view in views),
            "bytes_per_view": round(sum(view.size for view in views) / max(1, len(views)), 1),
            "latency_median": round(median, 3),
            "latency_p99": round(slow, 3),
        }

    def _show(self, station: str, end: float) -> None:
        channel, cameras = self._channel, self._stations[station]
        name, pictures = self._encodings.objects.pick(self._rng, len(cameras))
        self._shown[station].append(Showing(channel.now, name))
        for camera, picture in zip(cameras, pictures, strict=True):
            channel.at(channel.now + self._rng.uniform(0, self._spread), camera.see, picture)
        if channel.now + self._period < end:
            channel.at(channel.now + self._period, self._show, station, end)

    def _hear(self, packet: Packet) -> None:
        self._protocol.receive(0, packet.source, packet.data, packet.rssi, self._channel.now)
        self._note(self._protocol.advance(self._channel.now))

    def _tick(self) -> None:
        self._note(self._protocol.advance(self._channel.now))
        self._channel.at(self._channel.now + _TICK / 2, self._tick)

    def _note(self, sightings: list[Sighting]) -> None:
        self._protocol.acknowledge(sightings)
        for sighting in sightings:
            shown = self._shown[sighting.station]
            after = bisect(shown, sighting.time + self._period / 2, key=lambda each: each.time)
            shown[max(0, after - 1)].sightings.append(sighting)
