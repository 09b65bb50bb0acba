"""A link: a thread that moves bytes between a port and a driver, and reopens the port."""

import logging
import socket
import threading
import time
from collections import deque
from contextlib import closing, suppress
from dataclasses import astuple
from typing import Self

from ommatid_node.faults import DeviceError, Fault, Finding
from ommatid_node.links.packets import (
    BROADCAST,
    MAX_DATA,
    SEND_PATIENCE,
    SEND_QUEUE,
    Counters,
    Driver,
    Packet,
    RadioSettings,
)
from ommatid_node.links.plain import PlainDriver
from ommatid_node.links.port import PORT_ERRORS, Port, port_error
from ommatid_node.links.url import parse_url
from ommatid_node.links.xbee import XBeeDriver

log = logging.getLogger(__name__)

RECEIVE_QUEUE = 4096  # packets
_FIRST_RETRY, _LONGEST_RETRY = 0.1, 2.0  # seconds between tries to open the port
_RECENT = 30.0  # seconds


class Link:
    """Carries packets of up to MAX_DATA bytes, at best effort: some are lost, some come twice.

    Any thread may call any method. Full queues drop their oldest packet.
    """

    def __init__(self, url: str, settings: RadioSettings) -> None:
        self.url = url
        self.counters = Counters()
        self.up = False
        self.port = ""  # the device that was last opened
        self.finding: Finding | None = None  # why the link is down, once that is known
        self._address = parse_url(url)
        self._settings = settings
        self._outgoing: deque[tuple[int, bytes, float]] = deque(maxlen=SEND_QUEUE)
        self._incoming: deque[Packet] = deque(maxlen=RECEIVE_QUEUE)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._wake, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._retry = _FIRST_RETRY
        self._marks = deque([(0.0, astuple(self.counters))], maxlen=2)  # earlier counts, and when
        self._thread = threading.Thread(target=self._keep_open, name="link", daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        """The number of packets that wait to be sent."""
        return len(self._outgoing)

    @property
    def recent(self) -> Counters:
        """The counts of about the last minute, or since the link came up."""
        _, earlier = self._marks[0]
        return Counters(*(a - b for a, b in zip(astuple(self.counters), earlier, strict=True)))

    def send(self, address: int, data: bytes) -> None:
        """Queue a packet, or drop it if the link is down. Never blocks."""
        if len(data) > MAX_DATA or not 0 <= address <= BROADCAST:
            raise ValueError(f"cannot send {len(data)} bytes to address {address}")
        with self._changed:
            self.counters.dropped += not self.up or len(self._outgoing) == SEND_QUEUE
            if self.up:
                self._outgoing.append((address, bytes(data), time.monotonic()))
        self._wake_thread()

    def receive(self, timeout: float) -> Packet | None:
        """Return the oldest packet, or None after `timeout` seconds or once closed."""
        with self._changed:
            if not self._incoming:
                self._changed.wait_for(lambda: self._incoming or self._closed.is_set(), timeout)
            return self._incoming.popleft() if self._incoming else None

    def wait_up(self, timeout: float) -> None:
        """Return when the link is up, or raise the reason why it is not after `timeout` seconds."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.up, timeout):
                raise DeviceError(*(self.finding or Finding(Fault.RADIO_SILENT, self.url)))

    def close(self) -> None:
        """Send what is queued, if that is quick, and release the port."""
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        self._wake_thread()
        self._thread.join(SEND_PATIENCE + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wake_thread(self) -> None:
        with suppress(OSError):  # it has been woken already, or has ended
            self._waker.send(b"!")

    def _keep_open(self) -> None:
        with self._wake, self._waker:
            while not self._closed.is_set():
                try:
                    self._open_and_carry()
                except DeviceError as error:
                    self.counters.reopened += self.up
                    self._set_state(False, error.finding)
                self._closed.wait(self._retry)
                self._retry = min(2 * self._retry, _LONGEST_RETRY)
        self._set_state(False, None)

    def _open_and_carry(self) -> None:
        try:
            with closing(Port(self._address)) as port:
                self.port = port.name
                self._carry(port, self._new_driver())
        except PORT_ERRORS as error:
            raise port_error(self.port, error) from error

    def _new_driver(self) -> Driver:
        address, settings = self._address, self._settings
        if address.xbee:
            return XBeeDriver(settings, address.baud, address.api, self.counters, time.monotonic())
        return PlainDriver(settings.address, address.baud, self.counters)

    def _carry(self, port: Port, driver: Driver) -> None:
        data = b""
        while True:
            now = time.monotonic()
            packets = driver.advance(data, now)
            self._follow(driver, now)
            if packets:
                self._deliver(packets)
            self._hand_over(driver, now)
            if self._closed.is_set() and not (self._outgoing or driver.output):
                return
            if not (driver.output or self._outgoing):
                port.let_bytes_gather()
            wait = min(max(driver.deadline - now, 0), 1)
            data = port.exchange(driver.output, driver.baud, wait, self._wake)

    def _follow(self, driver: Driver, now: float) -> None:
        if not driver.ready:
            self._set_state(False, driver.finding or self.finding)
        elif not self.up:
            log.info("link %s is up on %s at %d baud", self.url, self.port, driver.baud)
            self._retry = _FIRST_RETRY
            self._marks.extend([(now, astuple(self.counters))] * 2)
            self._set_state(True, None)
        elif now > self._marks[-1][0] + _RECENT:
            self._marks.append((now, astuple(self.counters)))

    def _hand_over(self, driver: Driver, now: float) -> None:
        while self._outgoing and driver.can_send:
            with self._changed:
                address, data, queued = self._outgoing.popleft()
                if now > queued + SEND_PATIENCE:
                    self.counters.dropped += 1
                    continue
            driver.send(address, data, now)
            self.counters.sent += 1

    def _deliver(self, packets: list[Packet]) -> None:
        with self._changed:
            self.counters.received += len(packets)
            self.counters.dropped += max(0, len(self._incoming) + len(packets) - RECEIVE_QUEUE)
            self._incoming.extend(packets)
            self._changed.notify_all()

    def _set_state(self, up: bool, finding: Finding | None) -> None:
        if finding and finding != self.finding:
            log.warning("link %s is down, and will keep trying: %s", self.url, finding)
        with self._changed:
            self.up, self.finding = up, finding
            if not up:
                self.counters.dropped += len(self._outgoing)
                self._outgoing.clear()
            self._changed.notify_all()


def open_link(url: str, settings: RadioSettings) -> Link:
    """Return a link that comes up as soon as its port allows. Only a malformed URL raises."""
    return Link(url, settings)
