"""One object's history: how it has moved, how long it has been still, and its best frames."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching import changes
from ommatid_node.watching.background import SIDE, Look
from ommatid_node.watching.blobs import Blob
from ommatid_node.watching.cutouts import Shot
from ommatid_node.watching.silhouette import Box

SHOTS_KEPT = 3
_SHOTS_APART = 0.25  # seconds
_PASSAGE = 0.15 * SIDE  # how far a passing object must travel
_CROSSING = 0.45 * SIDE  # and one that is never whole in view
_STIRRED = 0.1  # share of its pixels that must change for it not to be still


class Appearance(NamedTuple):
    """What a blob looked like once."""

    blob: Blob
    colours: np.ndarray
    tolerance: np.ndarray

    @classmethod
    def of(cls, blob: Blob, look: Look, waver: np.ndarray) -> "Appearance":
        colours = look.colours[blob.box.slices].copy()
        return cls(
            blob, colours, cv2.max(changes.tremble(colours, 0.35), waver[blob.box.slices] // 2)
        )

    def without(self, front: Blob, look: Look, waver: np.ndarray) -> "Appearance":
        """What still shows of it behind another object."""
        canvas = np.zeros(look.foreground.shape, np.uint8)
        self.blob.paint(canvas)
        front.paint(canvas, 0)
        mask = canvas[self.blob.box.slices].copy()
        return self.of(
            self.blob._replace(mask=mask, area=max(1, cv2.countNonZero(mask))), look, waver
        )

    def changed(self, look: Look) -> np.ndarray:
        return changes.changed(look.colours[self.blob.box.slices], self.colours, self.tolerance)


class Identity(NamedTuple):
    """Enough to know a reported object again after it has moved."""

    palette: np.ndarray
    area: int
    held: bool


class Track:
    def __init__(self, number: int, blob: Blob, now: float) -> None:
        self.number, self.blob, self.first = number, blob, blob
        self.entered = self.seen = self.still_since = now
        self.velocity = 0j  # pixels a second
        self.looks = 1
        self.reported = False
        self.identity: Identity | None = None  # of what it is or carries, if that was reported
        self.rest: Appearance | None = None  # while it stays where it came to rest
        self.is_intact = False  # it rests, and nothing hides it
        self.is_crowded = False  # its blob holds another object too
        self.was_brought = False  # it parted from something that came from elsewhere
        self.is_leaving = False  # it was part of the background until it moved
        self.has_passed = False
        self.came_in = blob.contact > 0
        self.previous = blob.box
        self.hidden_by: Track | None = None
        self.hidden_at = self.examined_at = -math.inf
        self.restlessness = 0.0
        self.family = number  # shared by tracks that have parted from one another
        self.is_unchanged = False
        self.disturbed_at = math.inf
        self._surprise = 0.0
        self.shots: list[Shot] = []  # best first
        self._anchor: Appearance | None = None
        self._progress, self._path, self._steady_steps = 0j, 0.0, 0
        self.furthest = 0.0

    @property
    def still_for(self) -> float:
        return self.seen - self.still_since

    @property
    def has_travelled(self) -> bool:
        return self.furthest > _PASSAGE / 2 or self.was_brought

    @property
    def has_crossed(self) -> bool:
        """Whether it went one way across much of the view, as a hand that reaches in does not."""
        return abs(self._progress) > max(_CROSSING, 0.85 * self._path)

    def expected(self, now: float) -> Box:
        shift, box = self.velocity * (now - self.seen), self.blob.box
        return Box(round(box.x + shift.real), round(box.y + shift.imag), box.width, box.height)

    def follow(self, blob: Blob, look: Look, waver: np.ndarray) -> None:
        step, elapsed = blob.centre - self.blob.centre, look.time - self.seen
        # A thing keeps its size as it moves. Flames, leaves and blobs that merge do not.
        growth = max(blob.area, self.blob.area) / min(blob.area, self.blob.area)
        is_cut = blob.contact or self.blob.contact
        if growth < (2.5 if is_cut else 1.6):
            weight = 0.6 if self._steady_steps else 1.0
            if self._steady_steps:
                self._surprise += abs(step - self.velocity * elapsed)
            self.velocity += weight * (step / elapsed - self.velocity)
            self._progress += step
            self._path += abs(step)
            self._steady_steps += 1
        self.previous, self.blob, self.seen = self.blob.box, blob, look.time
        self.looks += 1
        if abs(self._progress) >= self._path / 2 and self._steady_steps >= 0.6 * (self.looks - 1):
            self.furthest = max(self.furthest, abs(self._progress))
            is_smooth = self._surprise < 0.5 * self._path or blob.area > 200
            steps = 2 if self.came_in and (self.has_crossed or blob.area > 100) else 5
            self.has_passed |= (
                self.furthest >= _PASSAGE and is_smooth and self._steady_steps >= steps
            )
        if self.still_since > look.time or not self._is_as_anchored(look):
            self.anchor(look, waver)

    def take_over(self, other: "Track") -> None:
        """Join a track that turns out to have been a piece of the same object."""
        if 4 * other.blob.area < self.blob.area:
            return
        self.entered = min(self.entered, other.entered)
        self.identity = self.identity or other.identity
        self.reported |= other.reported
        self.came_in |= other.came_in

    def anchor(self, look: Look, waver: np.ndarray) -> None:
        """Count its stillness from now."""
        self._anchor, self.still_since = Appearance.of(self.blob, look, waver), look.time

    def merit(self, shape: tuple[int, int]) -> float:
        """How good a cutout its blob would make: whole, alone, large and central."""
        blob = self.blob
        off_centre = abs(blob.centre - complex(shape[1], shape[0]) / 2) / SIDE
        merit = math.log(blob.area) - off_centre - 2 * blob.contact / blob.size
        return merit + 10 * blob.is_whole - 5 * self.is_crowded

    def wants(self, merit: float, now: float) -> bool:
        near = [shot for shot in self.shots if now - shot.time < _SHOTS_APART]
        rivals = near or self.shots[SHOTS_KEPT - 1 :]
        return all(merit > shot.merit for shot in rivals)

    def keep(self, new: Shot) -> None:
        others = [shot for shot in self.shots if new.time - shot.time >= _SHOTS_APART]
        self.shots = sorted([*others, new], key=lambda shot: -shot.merit)[:SHOTS_KEPT]

    def _is_as_anchored(self, look: Look) -> bool:
        if self._anchor is None:
            return False
        then, blob = self._anchor.blob, self.blob
        if abs(then.centre - blob.centre) > _wobble(blob) or not 0.8 < blob.area / then.area < 1.25:
            return False
        return changes.share(self._anchor.changed(look), then.mask) < _STIRRED


def _wobble(blob: Blob) -> float:
    """How far the middle of a still blob may wander as its outline flickers."""
    return 1.0 + 0.06 * blob.size
