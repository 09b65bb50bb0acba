"""The air: what is on it, who hears whom, and which frames survive."""

import functools
import math
import random
from dataclasses import dataclass, field
from typing import BinaryIO

from ommatid_host.emulator.frames import PcapWriter
from ommatid_node.errors import OmmatidError
from ommatid_node.links import HOST, RadioSettings

SYMBOL = 16e-6  # seconds, at 250 kbit/s
CCA = 8 * SYMBOL
TURNAROUND = 12 * SYMBOL
_BYTE = 2 * SYMBOL
_PHY_HEADER = 6  # bytes


@dataclass(frozen=True)
class Conditions:
    loss: float = 0.0  # the share of frames, acknowledgements too, that a receiver misses
    burst: float = 0.0  # mean seconds for which a pair's losses last; 0 makes each independent
    hidden: float = 0.0  # the share of pairs of cameras that cannot hear each other

    def __post_init__(self) -> None:
        for name in ("loss", "hidden"):
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise OmmatidError(f"{name} must be between 0 and 1, not {share}")
        if not 0 <= self.burst < math.inf:
            raise OmmatidError(f"burst must be 0 or more seconds, not {self.burst}")


@dataclass(slots=True)
class Statistics:
    frames: int = 0  # put on the air, with retries and acknowledgements
    airtime: float = 0.0  # their seconds, summed
    collided: int = 0  # receptions spoiled by another frame
    lost: int = 0  # receptions spoiled by `Conditions.loss`
    access_failures: int = 0  # packets given up because the channel stayed busy


@dataclass(slots=True)
class Transmission:
    sender: RadioSettings
    start: float
    end: float
    rivals: list[RadioSettings] = field(default_factory=list)  # who sent at the same time


class Medium:
    def __init__(self, conditions: Conditions, seed: int, pcap: BinaryIO | None) -> None:
        self.conditions = conditions
        self.statistics = Statistics()
        self._seed = seed
        self._random = random.Random(f"loss {seed}").random
        self.pcap = PcapWriter(pcap) if pcap else None
        self._on_air: list[Transmission] = []
        self._fades: dict[tuple[int, int], tuple[float, bool]] = {}  # when last used, and if lost

    def transmit(self, sender: RadioSettings, frame: bytes, now: float) -> Transmission:
        """Turn the sender's radio round, and then put `frame` on the air."""
        start, airtime = now + TURNAROUND, (_PHY_HEADER + len(frame)) * _BYTE
        new = Transmission(sender, start, start + airtime)
        self._on_air = [other for other in self._on_air if other.end > now - CCA]
        for other in self._on_air:
            if other.end > start and other.sender.channel == sender.channel:
                other.rivals.append(sender)
                new.rivals.append(other.sender)
        self._on_air.append(new)
        self.statistics.frames += 1
        self.statistics.airtime += airtime
        if self.pcap:
            self.pcap.write(start, frame)
        return new

    def is_busy(self, listener: RadioSettings, now: float) -> bool:
        """The outcome of a clear-channel assessment that ends `now`."""
        for other in self._on_air:
            if other.end > now - CCA and (
                other.sender is listener  # it owes an acknowledgement
                or (other.start < now and self._hears(listener, other.sender))
            ):
                return True
        return False

    def reaches(self, transmission: Transmission, listener: RadioSettings) -> bool:
        """Decide, once it has ended, whether `listener` got the frame whole."""
        if not self._hears(listener, transmission.sender):
            return False
        for rival in transmission.rivals:
            if self._hears(listener, rival):  # itself too: a radio that sends is deaf
                self.statistics.collided += 1
                return False
        lost = self._is_lost(transmission.sender.address, listener.address, transmission.end)
        self.statistics.lost += lost
        return not lost

    def _hears(self, listener: RadioSettings, sender: RadioSettings) -> bool:
        if listener.channel != sender.channel:
            return False
        if not self.conditions.hidden:
            return True
        low, high = sorted((listener.address, sender.address))
        return low in (HOST, high) or _draw(self._seed, low, high) >= self.conditions.hidden

    def _is_lost(self, one: int, other: int, now: float) -> bool:
        chance, burst = self.conditions.loss, self.conditions.burst
        if burst and chance < 1:
            # Gilbert's two-state chain in continuous time, advanced only when the pair talks.
            pair = (min(one, other), max(one, other))
            then, was_lost = self._fades.get(pair, (-math.inf, False))
            chance += (was_lost - chance) * math.exp((then - now) / (burst * (1 - chance)))
            self._fades[pair] = (now, lost := self._random() < chance)
            return lost
        return self._random() < chance


@functools.lru_cache(maxsize=1 << 17)
def _draw(seed: int, low: int, high: int) -> float:
    """A number in [0, 1) for a pair of radios, whatever the order in which pairs are asked for."""
    return random.Random(f"hidden {seed} {low} {high}").random()
