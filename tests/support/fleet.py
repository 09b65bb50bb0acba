"""Many cameras in one thread: the real protocol and framing, with views prepared beforehand."""

import selectors
import socket
import threading
import time
from contextlib import suppress
from functools import cache, partial

from ommatid_node.encoder import Encoder
from ommatid_node.links import HOST
from ommatid_node.links.plain import frame
from ommatid_node.links.stuffing import FLAG, unstuff
from ommatid_node.protocol.camera import CameraProtocol
from ommatid_node.protocol.stays import Stay
from ommatid_node.watching.foreground import cut_out
from tests.support import synthetic

SLOTS = 3
_TICK = 0.1


def encoded(encoders, pictures):
    """A shot: for each slot, a payload and the function that refines it."""
    views = [
        (each, each.encode(cut_out(pic))) for each, pic in zip(encoders, pictures, strict=True)
    ]
    return [(view.payload, cache(partial(encoder.refine, view))) for encoder, view in views]


def synthetic_shot(profile, index, angle=7):
    encoders = [Encoder(profile, slot + 1) for slot in range(SLOTS)]
    return encoded(encoders, [synthetic.photo(index, angle + 120 * n) for n in range(SLOTS)])


class _Radio:
    """A loopback socket that a host opens as a plain serial link."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"socket://127.0.0.1:{self.listener.getsockname()[1]}"
        self.connection = None
        self.unfinished = b""

    def send(self, address, data):
        if self.connection:
            with suppress(OSError):
                self.connection.sendall(frame(HOST, address, data))

    def packets(self, data):
        *pieces, self.unfinished = (self.unfinished + data).split(FLAG)
        for body in map(unstuff, filter(None, pieces)):
            yield int.from_bytes(body[:2], "little"), body[4:-4]


class Fleet:
    """The site's cameras. Its stations are dealt out between the radios in turn."""

    def __init__(self, site, profile, radios=1, snapshot=None):
        self.scene = {}  # the shot that each station gives when triggered
        self._radios = [_Radio() for _ in range(radios)]
        self.urls = [radio.url for radio in self._radios]
        self._snapshot = snapshot
        self._cameras = {}  # by address: its entry in the site, and its protocol
        self.stations = {}
        for camera in site.cameras().values():
            members = self.stations.setdefault(camera.station, [])
            radio = self._radios[list(self.stations).index(camera.station) % radios]
            send = partial(radio.send, camera.address)
            protocol = CameraProtocol(camera.key, send, profile.digest, snapshot is not None)
            self._cameras[camera.address] = camera, protocol
            members.append(protocol)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        for radio in self._radios:
            radio.listener.close()
            if radio.connection:
                radio.connection.close()

    @property
    def ready(self):
        return all(protocol.ready for _, protocol in self._cameras.values())

    def show(self, station, shot, stay=0):
        """Report motion, tracked if it had a `stay`. Return the wall-clock time of sending."""
        with self._lock:
            now, started = time.monotonic(), time.time()
            for protocol, (payload, refine) in zip(self.stations[station], shot, strict=True):
                protocol.report(payload, refine, Stay(now - stay, now, now), now)
        return started

    def _run(self):
        with selectors.DefaultSelector() as selector:
            for radio in self._radios:
                selector.register(radio.listener, selectors.EVENT_READ, radio)
            tick_at = 0
            while not self._stop.is_set():
                for key, _ in selector.select(_TICK):
                    with self._lock:
                        self._read(selector, key.fileobj, key.data)
                if time.monotonic() >= tick_at:
                    tick_at = time.monotonic() + _TICK
                    for _, protocol in self._cameras.values():
                        with self._lock:
                            protocol.tick(time.monotonic())

    def _read(self, selector, source, radio):
        if source is radio.listener:
            radio.connection, _ = source.accept()
            radio.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            selector.register(radio.connection, selectors.EVENT_READ, radio)
            return
        data = b""
        with suppress(ConnectionError):
            data = source.recv(65536)
        if not data:
            selector.unregister(source)
            source.close()
        now = time.monotonic()
        for address, packet in radio.packets(data):
            camera, protocol = self._cameras[address]
            protocol.receive(packet, now)
            while protocol.triggers:
                payload, refine = self.scene[camera.station][camera.slot - 1]
                protocol.report(payload, refine, now, now, protocol.triggers.popleft())
            protocol.share_snapshot(self._snapshot or b"")
