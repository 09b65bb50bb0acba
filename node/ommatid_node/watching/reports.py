"""What a camera is asked to watch for, and what it reports."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ommatid_node.watching.silhouette import Box

Zone = tuple[float, float, float, float]  # x, y, width, height, as shares of the upright frame


@dataclass(frozen=True)
class WatchSettings:
    capture: str = "motion"  # or "rest", which ignores what only passes, or "trigger"
    loop: bool = False
    rotate: int = 0  # degrees clockwise that make a frame upright
    watch: tuple[Zone, ...] = ()  # none means the whole frame
    ignore: tuple[Zone, ...] = ()


class Report(NamedTuple):
    """One view of one object. Times are in seconds."""

    cutout: np.ndarray
    captured: float  # the frame that was cut out
    entered: float  # when the object came into view
    left: float | None  # None while it is still there
    track: int | None  # None for stills and triggers
    box: Box | None = None  # where a track's cutout lies in the upright frame

    def delayed(self, seconds: float) -> "Report":
        left = None if self.left is None else self.left + seconds
        return self._replace(
            captured=self.captured + seconds, entered=self.entered + seconds, left=left
        )
