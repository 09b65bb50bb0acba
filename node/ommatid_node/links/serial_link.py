"""Links on a serial port: a thread moves bytes between port and driver, and reopens the port."""

import logging
import re
import socket
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Container, Mapping
from contextlib import closing, suppress
from typing import ClassVar, Protocol, Self

from ommatid_node.faults import DeviceError, Finding
from ommatid_node.links.link import Link
from ommatid_node.links.packets import SEND_PATIENCE, SEND_QUEUE, Packet, RadioSettings
from ommatid_node.links.port import PORT_ERRORS, Port, port_error
from ommatid_node.links.url import AUTO, parse_port

log = logging.getLogger(__name__)

_FIRST_RETRY, _LONGEST_RETRY = 0.1, 2.0  # seconds between tries to open the port


class Driver(Protocol):
    """The logic of one kind of link, for one opening of its port. It does no I/O."""

    baud: int  # the rate that the port should have now
    output: bytearray  # bytes for the port; the caller removes what it has written
    deadline: float  # when to call `advance` if no bytes come
    finding: Finding | None  # why it is not ready

    @property
    def ready(self) -> bool:
        """Whether the device is set up."""

    @property
    def can_send(self) -> bool:
        """Whether the device has room for a packet."""

    def send(self, address: int, data: bytes, now: float) -> None: ...

    def advance(self, data: bytes, now: float) -> list[Packet]:
        """Take the bytes read from the port, if any, and return the packets that they complete."""


class SerialLink(Link):
    options: ClassVar[Mapping[str, Container[int]]]  # what may follow the ? in its URL
    kind: ClassVar[str]  # what comes before the port
    stop_bits = 1

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.address = parse_port(url, self._port_in(url.strip()), self.options)
        self.rate = self.address.baud / (9 + self.stop_bits)
        self._outgoing: deque[tuple[int, bytes, float]] = deque(maxlen=SEND_QUEUE)
        self._retry = _FIRST_RETRY
        self._thread = threading.Thread(target=self._keep_open, name="link", daemon=True)

    def _port_in(self, url: str) -> str:
        named = re.fullmatch(rf"{self.kind}(?::(?://)?([^?]*))?(\?.*)?", url, re.I | re.S)
        return (named[1] or AUTO) + (named[2] or "") if named else url

    @abstractmethod
    def _new_driver(self) -> Driver: ...

    def open(self, settings: RadioSettings) -> Self:
        self._settings = settings
        self._wake, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread.start()
        return self

    def close(self) -> None:
        """Send what is queued, if that is quick, and release the port."""
        super().close()
        self._wake_thread()
        self._thread.join(SEND_PATIENCE + 1)

    def _send(self, address: int, data: bytes) -> None:
        with self._changed:
            self.counters.dropped += not self.up or len(self._outgoing) == SEND_QUEUE
            if self.up:
                self._outgoing.append((address, data, time.monotonic()))
        self._wake_thread()

    def _wake_thread(self) -> None:
        with suppress(OSError):  # it has been woken already, or has ended
            self._waker.send(b"!")

    def _keep_open(self) -> None:
        with self._wake, self._waker:
            while not self._closed.is_set():
                try:
                    self._open_and_carry()
                except DeviceError as error:
                    self._go_down(error.finding)
                self._closed.wait(self._retry)
                self._retry = min(2 * self._retry, _LONGEST_RETRY)
        self._go_down(None)

    def _open_and_carry(self) -> None:
        try:
            with closing(Port(self.address, self.stop_bits)) as port:
                self.port = port.name
                self._carry(port, self._new_driver())
        except PORT_ERRORS as error:
            raise port_error(self.port, error) from error

    def _carry(self, port: Port, driver: Driver) -> None:
        data = b""
        while True:
            now = time.monotonic()
            packets = driver.advance(data, now)
            self._follow(driver)
            if packets:
                self._deliver(packets)
            self._hand_over(driver, now)
            if self._closed.is_set() and not (self._outgoing or driver.output):
                return
            if not (driver.output or self._outgoing):
                port.let_bytes_gather()
            wait = min(max(driver.deadline - now, 0), 1)
            data = port.exchange(driver.output, driver.baud, wait, self._wake)

    def _follow(self, driver: Driver) -> None:
        if not driver.ready:
            self._go_down(driver.finding or self.finding)
        elif not self.up:
            log.info("link %s is up on %s at %d baud", self.url, self.port, driver.baud)
            self._retry = _FIRST_RETRY
            self._set_state(True)

    def _hand_over(self, driver: Driver, now: float) -> None:
        while self._outgoing and driver.can_send:
            with self._changed:
                address, data, queued = self._outgoing.popleft()
                if now > queued + SEND_PATIENCE:
                    self.counters.dropped += 1
                    continue
            driver.send(address, data, now)
            self.counters.sent += 1

    def _go_down(self, finding: Finding | None) -> None:
        with self._changed:
            self._set_state(False, finding)
            self.counters.dropped += len(self._outgoing)
            self._outgoing.clear()
