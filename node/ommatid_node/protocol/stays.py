"""When a camera had an object in view, and how that fits into the three bytes that a view has."""

import math
from typing import NamedTuple

STAY_BYTES = 3
_TICKS_PER_SECOND, _TICK_BITS = 25, 14  # the time of capture; it wraps after 655 s, as stamps do
_BEFORE_BITS, _AFTER_BITS = 6, 4
_STILL_THERE = (1 << _AFTER_BITS) - 1


class _Scale(NamedTuple):
    """Durations in steps that grow, from `knee` × (`ratio` − 1) seconds."""

    knee: float
    ratio: float
    top: int

    def code(self, seconds: float) -> int:
        return min(round(math.log(1 + max(0.0, seconds) / self.knee, self.ratio)), self.top)

    def seconds(self, code: int) -> float:
        return self.knee * (self.ratio**code - 1)


# Entry is what cameras are matched by, so its steps are about a frame. It reaches back 30 s.
_BEFORE = _Scale(0.8, 1.06, (1 << _BEFORE_BITS) - 1)
_AFTER = _Scale(0.5, 1.3, _STILL_THERE - 1)  # up to 19 s


class Stay(NamedTuple):
    entered: float
    captured: float  # the frame that was cut out
    left: float | None  # None if the object was still there

    @classmethod
    def instant(cls, time: float) -> "Stay":
        return cls(time, time, time)

    @property
    def is_instant(self) -> bool:
        return self.entered == self.left

    def shifted(self, seconds: float) -> "Stay":
        left = None if self.left is None else self.left + seconds
        return Stay(self.entered + seconds, self.captured + seconds, left)

    def to_bytes(self) -> bytes:
        ticks = round(self.captured * _TICKS_PER_SECOND) % (1 << _TICK_BITS)
        before = max(1, _BEFORE.code(self.captured - self.entered))  # so it is never an instant
        after = _STILL_THERE if self.left is None else _AFTER.code(self.left - self.captured)
        return ((ticks << _BEFORE_BITS | before) << _AFTER_BITS | after).to_bytes(STAY_BYTES, "big")

    @classmethod
    def from_bytes(cls, data: bytes, latest: float) -> "Stay":
        """Return the last stay before `latest` that these bytes can stand for."""
        rest, after = divmod(int.from_bytes(data, "big"), 1 << _AFTER_BITS)
        ticks, before = divmod(rest, 1 << _BEFORE_BITS)
        captured = unwrap(ticks, _TICK_BITS, _TICKS_PER_SECOND, latest)
        left = None if after == _STILL_THERE else captured + _AFTER.seconds(after)
        return cls(captured - _BEFORE.seconds(before), captured, left)


def unwrap(ticks: int, bits: int, per_second: int, latest: float) -> float:
    """Return the last time before `latest` at which a counter of so many bits read `ticks`."""
    last = int(latest * per_second)
    return (last - (last - ticks) % (1 << bits)) / per_second
