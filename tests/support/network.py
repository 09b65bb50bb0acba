"""A host and its cameras joined in memory, in virtual time, by a network that tests can spoil.

Payloads are plain names and the recogniser just reads them, so a view in the wrong place shows.
"""

import hashlib
import heapq
import itertools
import random
from functools import partial
from types import SimpleNamespace

from ommatid_host.service.protocol.host import HostProtocol
from ommatid_host.service.records import Stored
from ommatid_host.service.site import Camera, Settings
from ommatid_node.errors import PayloadError
from ommatid_node.protocol.camera import CameraProtocol
from ommatid_node.protocol.stays import Stay

PROFILE = b"the first profile"


class NameReader:
    """A payload that ends in "?" is inexact, one that ends in "~" unsure, and "bad" malformed.

    One that starts with "stranger" is like no object.
    """

    def __init__(self, profile=PROFILE):
        digest = hashlib.sha256(profile).digest()
        self.model = SimpleNamespace(
            profile=SimpleNamespace(
                digest=digest, budget=64, vocabulary=None, to_bytes=lambda: profile
            )
        )
        self.recovery = self

    def recover(self, views):
        if any(view.payloads[-1] == b"bad" for view in views):
            raise PayloadError("malformed")
        return [view._replace(exact=not view.payloads[-1].endswith(b"?")) for view in views]

    def recognize(self, views):
        views, last = self.recover(views), [view.payloads[-1] for view in views]
        name = views[0].payloads[0].decode()
        sure = not all(each.endswith(b"~") for each in last)
        chance = 0.0 if name.startswith("stranger") else 1.0 if sure else 0.5
        return SimpleNamespace(
            label=name,
            best=name,
            confidence=chance,
            ranking=[(name.rstrip("~?"), chance)],
            views=views,
            unsure=chance < 1,
        )

    def classify(self, sightings):
        return [self.recognize(views) for views in sightings]


class VirtualSite:
    """`fate(address, upward, packet)` gives the delays of a packet's copies: none to lose it."""

    def __init__(self, cameras=3, seed=0, snapshots=False, **settings):
        self.now = 0.0
        self.rng = random.Random(seed)
        self.fate = lambda address, upward, packet: [0.005]
        self.settings = Settings(1, **settings)
        self.site = [
            Camera(f"c{i}", f"s{i // 3}", i % 3 + 1, i + 1, 15, self.rng.randbytes(16))
            for i in range(cameras)
        ]
        self.sightings, self.sent = [], []
        self.disk_stalls = False
        self.frames = {}  # track -> the payload of its other frame
        self.shown = {}  # address -> what that camera would capture on a trigger
        self.cameras, self._clocks = {}, {}
        self._events, self._order = [], itertools.count()
        self._snapshots = snapshots
        self.start_host()
        for camera in self.site:
            self.start_camera(camera.address)
        self.at(0.0, self._tick)

    def start_host(self, profile=PROFILE, **options):
        def send(link, address, packet):
            self._carry(address, False, packet)

        self.host = HostProtocol(
            NameReader(profile), self.settings, send, self.now, self.rng.randbytes, **options
        )
        self.host.set_cameras(self.site)
        stored = [Stored(s.label, s.confidence, s.origins) for s in self.sightings]
        self.host.remember(stored, self.now)

    def start_camera(self, address, profile=PROFILE):
        self._clocks[address] = self.rng.uniform(-1e5, 1e5)
        self.cameras[address] = CameraProtocol(
            self.site[address - 1].key,
            partial(self._carry, address, True),
            hashlib.sha256(profile).digest(),
            self._snapshots,
            self.rng.randbytes,
        )

    def clock(self, address):
        return self.now * (1 + 1e-4 * (address % 3 - 1)) + self._clocks[address]

    def report(self, address, payload, refine=lambda round: b"more", **options):
        now = self.clock(address)
        self.cameras[address].report(payload, refine, now, now, **options)

    def track(self, address, payload, stay, left=None, track=None):
        """Report an object that came `stay` seconds ago, and left `left` seconds ago if at all."""
        now = self.clock(address)
        seen = Stay(now - stay, now, None)
        if left is not None:
            seen = Stay(now - stay, now - self.rng.uniform(left, stay), now - left)
        self.cameras[address].report(payload, lambda round: b"more", seen, now, track=track)

    def join(self):
        self.run_until(lambda: all(camera.ready for camera in self.cameras.values()))
        return self

    def at(self, delay, action, *arguments):
        heapq.heappush(self._events, (self.now + delay, next(self._order), action, arguments))

    def run(self, seconds):
        end = self.now + seconds
        while self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = end

    def run_until(self, condition, patience=60):
        end = self.now + patience
        while not condition():
            assert self.now < end, "it never happened"
            self.run(0.05)

    def contents(self):
        return [[view.payloads[0] for view in sighting.views] for sighting in self.sightings]

    def store(self, sightings):
        if not self.disk_stalls:
            self.sightings += sightings
            self.host.acknowledge(sightings)

    def deliver(self, address, upward, packet):
        if upward and self.host:
            self.host.receive(0, address, packet, -50, self.now)
            self.store(self.host.advance(self.now))
        elif not upward and (camera := self.cameras.get(address)):
            camera.receive(packet, self.clock(address))
            while camera.triggers:
                self.report(address, self.shown[address], trigger=camera.triggers.popleft())
            for track in list(camera.wanted_tracks):
                camera.share_frame(track, self.frames.get(track, b""))

    def _carry(self, address, upward, packet):
        self.sent.append((address, upward, packet))
        for delay in self.fate(address, upward, packet):
            self.at(delay, self.deliver, address, upward, packet)

    def _tick(self):
        if self.host:
            self.store(self.host.advance(self.now))
        for address, camera in self.cameras.items():
            camera.tick(self.clock(address))
        self.at(0.1, self._tick)
