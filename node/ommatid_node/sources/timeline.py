"""Makes a sound timeline from a video file's time stamps, which may be missing or out of order."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

Picture = TypeVar("Picture")

_REORDERED = 4  # frames; encoders put up to three B-frames in a row by default
_RESTART = 2.0  # seconds; a stamp this far back begins another recording
_LONG_GAP = 0.6  # seconds
_REPEAT_EVERY, _REPEAT_FOR = 0.2, 3.0  # seconds; long enough for anything to count as resting


def in_order(
    frames: Iterable[tuple[Picture, float]], step: float
) -> Iterator[tuple[Picture, float]]:
    """Give frames rising times from 0. `step` is the seconds between those with no stamps.

    Decoders give pictures in the right order, but from AVI with the stamps of the stored order.
    """
    pictures: deque[Picture] = deque()
    stamps: list[float] = []
    shift, latest, previous, given = math.nan, -step, math.nan, -math.inf

    def earliest() -> tuple[Picture, float]:
        nonlocal given
        given = max(heapq.heappop(stamps), given + 1e-3)
        return pictures.popleft(), given

    for picture, stamp in frames:
        if not math.isfinite(stamp) or stamp == previous or (stamp <= 0 and latest >= 0):
            time = latest + step
        else:
            if not stamp + shift > latest - _RESTART - _REORDERED * step:
                shift = latest + step - stamp
            time = stamp + shift
        previous, latest = stamp, max(latest, time)
        pictures.append(picture)
        heapq.heappush(stamps, time)
        if len(pictures) > _REORDERED:
            yield earliest()
    while pictures:
        yield earliest()


def with_stills(
    frames: Iterable[tuple[Picture, float]], step: float
) -> Iterator[tuple[Picture, float]]:
    """Repeat a frame where a variable-rate file has dropped the still ones that followed it."""
    last, has_gaps = None, False
    for frame in frames:
        if last and (gap := frame[1] - last[1]) > _LONG_GAP and abs(gap - step) > 0.02 * step:
            has_gaps = True
            yield from _repeats(*last, min(gap, _REPEAT_FOR))
        yield (last := frame)
    if last and has_gaps:  # how long the last frame stayed is lost
        yield from _repeats(*last, _LONG_GAP)


def _repeats(picture: Picture, time: float, seconds: float) -> Iterator[tuple[Picture, float]]:
    for count in range(1, round(seconds / _REPEAT_EVERY)):
        yield picture, time + count * _REPEAT_EVERY
