"""Radios that share the air, and the virtual clock that they run on.

Not modelled: distance and signal strength, capture (any overlap spoils both frames), Wi-Fi and
neighbouring channels, beacons, sleep, long addresses, and the time that bytes spend on the UART.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import BinaryIO

from ommatid_host.emulator.clock import Clock
from ommatid_host.emulator.medium import Conditions, Medium
from ommatid_host.emulator.radio import Radio
from ommatid_node.links import BROADCAST, Packet, RadioSettings


class Channel(Clock):
    """The same seed and the same calls give the same run."""

    def __init__(
        self, conditions: Conditions | None = None, seed: int = 0, pcap: BinaryIO | None = None
    ) -> None:
        super().__init__()
        self._random = random.Random(seed)
        self.medium = Medium(conditions or Conditions(), seed, pcap)
        self.statistics = self.medium.statistics
        self._listeners: defaultdict[tuple[int, int], list[Radio]] = defaultdict(list)

    def attach(self, settings: RadioSettings, on_packet: Callable[[Packet], None]) -> Radio:
        radio = Radio(self, self.medium, self._random, self._addressed, settings, on_packet)
        for address in (settings.address, BROADCAST):
            self._listeners[settings.pan, address].append(radio)
        return radio

    def detach(self, radio: Radio) -> None:
        """Make a radio deaf. What it has queued still goes out."""
        for address in (radio.settings.address, BROADCAST):
            self._listeners[radio.settings.pan, address].remove(radio)

    def _addressed(self, pan: int, address: int) -> Iterable[Radio]:
        return self._listeners.get((pan, address), ())
