"""Watches live frames, and says when an object has arrived and come to rest."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.changes import SMALLEST_OBJECT, Comparison, changes, compare, has_left
from ommatid_node.watching.foreground import find_object
from ommatid_node.watching.lighting import relit
from ommatid_node.watching.silhouette import Box, Part

SETTLE_SECONDS = 0.3
ABSORB_SECONDS = 120  # after this, what has stayed is furniture
_LOOK_SECONDS = 0.1  # frames that come faster cost nothing
_FOLLOW_SECONDS = 1.0  # how often a quiet scene's light is followed
_FINE, _COARSE = 320, 80  # long sides of the images for outlines and for motion
_LARGEST_OBJECT = 0.75  # share of the frame; more means that the camera looks elsewhere
_MOVING, _NEW = 0.08, 0.08  # shares of an object's area that must have changed


class _Glance(NamedTuple):
    time: float
    coarse: np.ndarray


class _Arrival(NamedTuple):
    mask: np.ndarray
    coarse: np.ndarray  # the frame at the time
    traces: np.ndarray  # the coarse pixels that the object changed


class Scene:
    """A camera's idea of its empty scene, and of what stands in it.

    The first frame is taken as empty. Where that was wrong, the object's leaving corrects it.
    """

    _background: np.ndarray  # the empty scene
    _former: np.ndarray | None  # the background before something became part of it
    _known: np.ndarray  # a coarse frame with all that has been dealt with
    _arrival: _Arrival | None
    _examined: float
    _unchanged_since: float

    def __init__(self) -> None:
        self._frame = np.zeros((0, 0, 3), np.uint8)
        self._glances: deque[_Glance] = deque()

    @property
    def cutout(self) -> np.ndarray | None:
        """The object in the newest frame, whether it rests or moves."""
        mask = self._current_mask()
        return None if mask is None else shapes.cropped(self._frame, mask)

    @property
    def box(self) -> Box | None:
        """Where `cutout` lies in the frame."""
        if (mask := self._current_mask()) is None:
            return None
        return shapes.scaled_box(Box(*cv2.boundingRect(mask)), mask, self._frame)

    def update(self, frame: np.ndarray, now: float) -> np.ndarray | None:
        """Take a BGR frame. Return a cutout once for each arrival, and otherwise None."""
        previous, self._frame = self._frame, frame[..., :3]
        if self._frame.shape != previous.shape or now < self._glances[-1].time:
            self._start(now)
        # The slack keeps a camera at just this rate from having every other frame skipped.
        if now - self._glances[-1].time < 0.9 * _LOOK_SECONDS:
            return None
        fine = shapes.reduced(self._frame, _FINE)
        coarse = shapes.reduced(fine, _COARSE).copy()
        while len(self._glances) > 1 and now - self._glances[1].time >= 0.95 * SETTLE_SECONDS:
            self._glances.popleft()
        recent = list(self._glances)
        self._glances.append(_Glance(now, coarse))

        is_due = now - self._examined >= _FOLLOW_SECONDS
        news = changes(coarse, self._known)
        if not is_due and cv2.countNonZero(news) < SMALLEST_OBJECT * news.size / 2:
            return None
        moving = np.bitwise_or.reduce([changes(coarse, glance.coarse) for glance in recent])
        if not is_due and _share(moving, news) > 0.9:
            return None
        self._examined = now
        mask = self._examine(fine, coarse, news, moving)
        if mask is None:
            return None
        self._arrival = _Arrival(mask, coarse, news & _resized(mask, news))
        return shapes.cropped(self._frame, mask)

    def _start(self, now: float) -> None:
        self._background = shapes.reduced(self._frame, _FINE).copy()
        self._former = self._arrival = None
        self._known = shapes.reduced(self._background, _COARSE)
        self._glances = deque([_Glance(now, self._known)])
        self._examined = self._unchanged_since = now

    def _current_mask(self) -> np.ndarray | None:
        if not self._glances:
            return None
        fine = shapes.reduced(self._frame, _FINE)
        if last := self._arrival:
            changed = changes(shapes.reduced(fine, _COARSE), last.coarse)
            if _share(changed, last.traces) < 2 * _NEW:
                return last.mask
        seen = self._against_best_background(fine)
        if not seen.parts:
            return None
        mask = shapes.mask_of(shapes.belonging_to(seen.parts[0], seen.parts), fine.shape)
        return None if has_left(mask, fine, seen.background) else mask

    def _examine(
        self, fine: np.ndarray, coarse: np.ndarray, news: np.ndarray, moving: np.ndarray
    ) -> np.ndarray | None:
        """Bring the background up to date, and return the mask of what has arrived."""
        if _shade(fine) > 4 * _shade(self._background) + 40:  # the dark showed too little to go by
            self._start(self._examined)
            return None
        seen = self._against_best_background(fine)
        restless, arrivals = [], []
        for part in seen.parts:
            area = shapes.mask_of([part], fine.shape)
            if _share(moving, area) > _MOVING:
                restless.append(part)
            elif _share(news, area) > _NEW and not _hangs_on(part, restless):
                arrivals.append(part)
        # Keep the old look of what still moves, so that a passing hand is no news once it has gone.
        unsettled = _resized(shapes.mask_of(restless, fine.shape), moving)
        self._known = cv2.copyTo(relit(self._known, coarse), unsettled, coarse.copy())

        if arrivals:
            self._unchanged_since = self._examined
            return self._mask_of_arrival(fine, seen, shapes.belonging_to(arrivals[0], arrivals))
        if not seen.parts:
            self._unchanged_since = self._examined
            if cv2.countNonZero(moving) < SMALLEST_OBJECT * moving.size:
                self._background = cv2.addWeighted(seen.background, 0.5, fine, 0.5, 0)
        elif self._examined - self._unchanged_since > ABSORB_SECONDS:
            self._unchanged_since = self._examined
            if len(restless) < len(seen.parts):
                self._former = self._background
            self._background = fine.copy()
        return None

    def _against_best_background(self, fine: np.ndarray) -> Comparison:
        seen = compare(fine, self._background)
        if self._former is not None and seen.parts:
            earlier = compare(fine, self._former)
            if earlier.area < 0.9 * seen.area:  # what had become furniture has left after all
                self._background, self._former = self._former, None
                return earlier
        return seen

    def _mask_of_arrival(
        self, fine: np.ndarray, seen: Comparison, parts: list[Part]
    ) -> np.ndarray | None:
        mask = shapes.mask_of(parts, fine.shape)
        if seen.area > _LARGEST_OBJECT * mask.size or _is_all_across(seen.parts, mask):
            # Either the camera looks elsewhere, or an object on a plain background fills its view.
            if (found := find_object(fine)) is None:
                self._background, self._former = fine.copy(), self._background
            return found
        if not has_left(mask, fine, seen.background):
            return mask
        # It was there at the start, then. Perhaps another has taken its place.
        others = [part for part in seen.parts if all(part is not gone for gone in parts)]
        hidden = cv2.dilate(shapes.mask_of(others, fine.shape), np.ones((7, 7), np.uint8))
        self._background = cv2.copyTo(seen.background, hidden, fine.copy())
        found = find_object(fine)
        return found if found is not None and _share(_resized(mask, found), found) > 0.7 else None


def _hangs_on(part: Part, restless: list[Part]) -> bool:
    """Whether it is only a quiet corner of something larger that moves."""
    return any(other.box.overlaps(part.box) for other in restless)


def _is_all_across(parts: list[Part], like: np.ndarray) -> bool:
    """Whether things differ from end to end of the frame, and not as one long object would."""
    mask = shapes.mask_of(parts, like.shape)
    if min(mask.shape) < 3 or max(cv2.boundingRect(mask)[2:]) < 0.97 * max(mask.shape):
        return False
    return len(parts) > 3 or bool(shapes.rim(mask).mean() > 0.2 * 255)


def _shade(image: np.ndarray) -> int:
    """The brightness of the darker parts, which a bright object leaves as it is."""
    samples = np.sort(image[::8, ::8, 1], axis=None)
    return int(samples[len(samples) // 12])


def _resized(mask: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(mask, like.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _share(marks: np.ndarray, mask: np.ndarray) -> float:
    """How much of `mask` is marked."""
    mask = _resized(mask, marks)
    return cv2.countNonZero(marks & mask) / max(1, cv2.countNonZero(mask))
