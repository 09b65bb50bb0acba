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
from ommatid_node.watching.travel import PASSAGE, Travel

SHOTS_KEPT = 3
SHOTS_APART = 0.25  # seconds
# Shares of an object's pixels.
_UNTOUCHED, _STIRRED, _DISTURBED = 0.05, 0.1, 0.2  # that have changed
_GONE = 0.3  # that still differ from the background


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

    def remaining(self, look: Look) -> float:
        """The share of its place where the background does not show."""
        return changes.share(look.foreground[self.blob.box.slices], self.blob.mask)

    def changed(self, look: Look) -> np.ndarray:
        tolerance = self.tolerance
        if look.bands is not None:  # they are measured on the background, and fit an object less
            tolerance = cv2.max(tolerance, np.full_like(tolerance, np.ptp(look.bands) / 3))
        return changes.changed(look.colours[self.blob.box.slices], self.colours, tolerance)


class Identity(NamedTuple):
    """Enough to know a reported object again after it has moved."""

    palette: np.ndarray
    area: int
    held: bool


class Track:
    def __init__(self, number: int, blob: Blob, now: float) -> None:
        self.number, self.blob, self.first, self.previous = number, blob, blob, blob.box
        self.entered = self.seen = self.still_since = now
        self.looks = 1
        self.travel = Travel(blob.contact > 0)
        self.restlessness = 0.0  # of the places where it has been, from 0 to 1
        self.shots: list[Shot] = []  # best first
        self.examined_at = -math.inf  # when it was last checked for being background

        # Where it came from.
        self.family = number  # shared by tracks that have parted from one another
        self.came_in = blob.contact > 0  # over the border
        self.was_brought = False  # it parted from something that came from elsewhere
        self.is_leaving = False  # it was part of the background until it moved

        # Whether it shares a blob with another object.
        self.is_crowded = False
        self.hidden_at = -math.inf
        self.hidden_by: int | None = None

        # What has been reported of it.
        self.reported = False
        self.identity: Identity | None = None  # of what it is or carries
        self.rest: Appearance | None = None  # while it stays where it came to rest
        self.altered = 1.0  # the share of that which has changed
        self.disturbed_at = math.inf  # when it changed, if it did so from one look to the next

        self._anchor: Appearance | None = None
        self._usual_area = float(blob.area)

    @property
    def is_intact(self) -> bool:
        """Whether it rests, and little hides it."""
        return self.altered < _DISTURBED

    @property
    def still_for(self) -> float:
        return self.seen - self.still_since

    @property
    def has_travelled(self) -> bool:
        travel = self.travel
        has_begun = travel.furthest > PASSAGE / 2 or self.was_brought
        return travel.has_passed or (has_begun and not travel.is_erratic)

    def expected(self, now: float) -> Box:
        shift, box = self.travel.velocity * (now - self.seen), self.blob.box
        return Box(round(box.x + shift.real), round(box.y + shift.imag), box.width, box.height)

    def follow(self, blob: Blob, look: Look, waver: np.ndarray) -> None:
        self.travel.add(self.blob, blob, look.time - self.seen)
        self._usual_area += (1 if self.blob.contact else 0.3) * (self.blob.area - self._usual_area)
        self.previous, self.blob, self.seen = self.blob.box, blob, look.time
        self.looks += 1
        self.is_crowded = False
        if self.still_since > look.time or not self._is_as_anchored(look):
            self.anchor(look, waver)

    def check_rest(self, rest: Appearance, look: Look) -> np.ndarray | None:
        """Compare it with how it came to rest. If it is intact, return the pixels that are."""
        blob, changed = rest.blob, rest.changed(look)
        if self.is_intact:
            self.disturbed_at = look.time if self.altered < _UNTOUCHED else math.inf
        self.altered = changes.share(changed, blob.mask)
        if rest.remaining(look) < _GONE:
            self.rest, self.altered = None, 1.0
        if not self.is_intact:
            return None
        self.blob, self.seen, self.still_since, self.travel.velocity = blob, look.time, math.inf, 0j
        return cv2.subtract(blob.mask, changed)

    def succeed(self, earlier: "Track") -> None:
        """Go on with the track of an object that has passed behind something."""
        self.entered, self.came_in = earlier.entered, earlier.came_in
        self.reported |= earlier.reported
        self.identity, self.is_leaving = earlier.identity, earlier.is_leaving
        self.travel.has_passed |= earlier.travel.has_passed
        self.shots = sorted(self.shots + earlier.shots, key=lambda shot: -shot.merit)[:SHOTS_KEPT]
        earlier.shots = []

    def part_from(self, parent: "Track") -> None:
        is_arm = parent.came_in and parent.blob.area > 100
        self.was_brought |= parent.has_travelled or is_arm
        self.family = parent.family
        if parent.identity and 5 * self.blob.area > parent.identity.area:
            self.identity = parent.identity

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
        swelling = max(0.0, math.log(blob.area / self._usual_area))  # a shadow has joined it
        merit = math.log(blob.area) - 2 * swelling - off_centre - 2 * blob.contact / blob.size
        return merit + 10 * blob.is_whole - 5 * self.is_crowded

    def wants(self, merit: float, now: float) -> bool:
        near = [shot for shot in self.shots if now - shot.time < SHOTS_APART]
        rivals = near or self.shots[SHOTS_KEPT - 1 :]
        return all(merit > shot.merit for shot in rivals)

    def keep(self, new: Shot) -> None:
        others = [shot for shot in self.shots if new.time - shot.time >= SHOTS_APART]
        self.shots = sorted([*others, new], key=lambda shot: -shot.merit)[:SHOTS_KEPT]

    def _is_as_anchored(self, look: Look) -> bool:
        if self._anchor is None:
            return False
        then, blob = self._anchor.blob, self.blob
        if (
            abs(then.centroid - blob.centroid) > _wobble(blob)
            or not 0.8 < blob.area / then.area < 1.25
        ):
            return False
        return changes.share(self._anchor.changed(look), then.mask) < _STIRRED


def _wobble(blob: Blob) -> float:
    """How far the middle of a still blob may wander as its outline flickers."""
    return 1.0 + 0.06 * blob.size
