"""Radios that share the air, and the virtual clock that they run on.

Not modelled: distance and signal strength, capture (any overlap spoils both frames), Wi-Fi and
neighbouring channels, beacons, sleep, long addresses, and the time that bytes spend on the UART.
"""

import heapq
import itertools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from ommatid_host.emulator.medium import Conditions, Medium
from ommatid_host.emulator.radio import Radio
from ommatid_node.links import BROADCAST, Packet, RadioSettings


class Channel:
    """The same seed and the same calls give the same run."""

    def __init__(
        self, conditions: Conditions | None = None, seed: int = 0, pcap: BinaryIO | None = None
    ) -> None:
        self.now = 0.0
        self.random = random.Random(seed)
        self.medium = Medium(conditions or Conditions(), seed, pcap)
        self.statistics = self.medium.statistics
        self._events: list[tuple[float, int, Callable[..., object], tuple[Any, ...]]] = []
        self._order = itertools.count()
        self._listeners: defaultdict[tuple[int, int], list[Radio]] = defaultdict(list)

    def attach(self, settings: RadioSettings, on_packet: Callable[[Packet], None]) -> Radio:
        radio = Radio(self, settings, on_packet)
        for address in (settings.address, BROADCAST):
            self._listeners[settings.pan, address].append(radio)
        return radio

    def detach(self, radio: Radio) -> None:
        """Make a radio deaf. What it has queued still goes out."""
        for address in (radio.settings.address, BROADCAST):
            self._listeners[radio.settings.pan, address].remove(radio)

    def addressed(self, pan: int, address: int) -> Iterable[Radio]:
        return self._listeners.get((pan, address), ())

    def at(self, time: float, action: Callable[..., object], *arguments: Any) -> None:
        """Call `action(*arguments)` at `time`, or next if that has passed."""
        heapq.heappush(self._events, (max(time, self.now), next(self._order), action, arguments))

    @property
    def next_event(self) -> float:
        return self._events[0][0] if self._events else math.inf

    def run_until(self, time: float) -> None:
        events = self._events
        while events and events[0][0] <= time:
            self.now, _, action, arguments = heapq.heappop(events)
            action(*arguments)
        self.now = max(self.now, time)
