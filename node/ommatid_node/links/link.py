"""What every kind of link does, whatever carries its packets."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import astuple
from typing import Self

from ommatid_node.faults import Finding
from ommatid_node.links.packets import BROADCAST, MAX_DATA, Counters, Packet, RadioSettings

log = logging.getLogger(__name__)

RECEIVE_QUEUE = 4096  # packets
_RECENT = 30.0  # seconds


class Link(ABC):
    """Carries addressed packets at best effort: some are lost, and some come twice.

    Any thread may call any method. Full queues drop their oldest packet.
    """

    packet_size = MAX_DATA  # the most bytes in one packet
    rate: float  # the most bytes a second
    acknowledged = False  # whether `counters.undelivered` tells that the other end is not there

    def __init__(self, url: str) -> None:
        """Raise OmmatidError if `url` is malformed, and open nothing yet."""
        self.url = url
        self.counters = Counters()
        self.up = False
        self.port = ""  # the device that was last opened, if there is one
        self.finding: Finding | None = None  # why the link is down, once that is known
        self._incoming: deque[Packet] = deque(maxlen=RECEIVE_QUEUE)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._marks = deque([(0.0, astuple(self.counters))], maxlen=2)  # earlier counts, and when

    @abstractmethod
    def open(self, settings: RadioSettings) -> Self:
        """Return at once. The link comes up, and comes back, as soon as it can."""

    @abstractmethod
    def _send(self, address: int, data: bytes) -> None: ...

    def send(self, address: int, data: bytes) -> None:
        """Queue a packet, or drop it if the link is down. Never blocks."""
        if len(data) > self.packet_size or not 0 <= address <= BROADCAST:
            raise ValueError(f"cannot send {len(data)} bytes to address {address}")
        self._send(address, bytes(data))

    def receive(self, timeout: float) -> Packet | None:
        """Return the oldest packet, or None after `timeout` seconds or once closed."""
        with self._changed:
            if not self._incoming:
                self._changed.wait_for(lambda: self._incoming or self._closed.is_set(), timeout)
            return self._incoming.popleft() if self._incoming else None

    @property
    def recent(self) -> Counters:
        """The counts of about the last minute, or since the link came up."""
        now, counts = time.monotonic(), astuple(self.counters)
        if now > self._marks[-1][0] + _RECENT:
            self._marks.append((now, counts))
        return Counters(*(a - b for a, b in zip(counts, self._marks[0][1], strict=True)))

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _deliver(self, packets: list[Packet]) -> None:
        with self._changed:
            self.counters.received += len(packets)
            self.counters.dropped += max(0, len(self._incoming) + len(packets) - RECEIVE_QUEUE)
            self._incoming.extend(packets)
            self._changed.notify_all()

    def _set_state(self, up: bool, finding: Finding | None = None) -> None:
        if finding and finding != self.finding:
            log.warning("link %s is down, and will keep trying: %s", self.url, finding)
        if up:
            self._marks.extend([(time.monotonic(), astuple(self.counters))] * 2)
        self.up, self.finding = up, finding
