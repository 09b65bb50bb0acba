"""Watches live frames, and says when an object has arrived and come to rest."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node import silhouette as shapes
from ommatid_node.foreground import find_object
from ommatid_node.lighting import relit
from ommatid_node.silhouette import DOUBLING, Box, Part

SETTLE_SECONDS = 0.3
ABSORB_SECONDS = 120  # after this, what has stayed is furniture
_LOOK_SECONDS = 0.1  # frames that come faster cost nothing
_FOLLOW_SECONDS = 1.0  # how often a quiet scene's light is followed
_FINE, _COARSE = 320, 80  # long sides of the images for outlines and for motion
_SMALLEST_OBJECT = 0.003  # share of the frame
_LARGEST_OBJECT = 0.75  # more than this means that the camera has moved
_NOISE = (4, 4, 4, 0)
_MOVING, _NEW = 0.08, 0.08  # shares of an object's area that must have changed


class _Glance(NamedTuple):
    time: float
    coarse: np.ndarray


class _Comparison(NamedTuple):
    """A frame held against a ground."""

    ground: np.ndarray  # in the frame's light
    parts: list[Part]

    @property
    def area(self) -> float:
        return sum(part.area for part in self.parts)


class Scene:
    """A camera's idea of its empty scene, and of what stands in it.

    The first frame is taken as empty. Where that was wrong, the object's leaving corrects it.
    """

    def __init__(self) -> None:
        self._frame = np.zeros((0, 0, 3), np.uint8)
        self._mask: np.ndarray | None = None

    @property
    def cutout(self) -> np.ndarray | None:
        """The object last reported, as it looks now, for as long as it stays."""
        return None if self._mask is None else shapes.cropped(self._frame, self._mask)

    @property
    def box(self) -> Box | None:
        """Where `cutout` lies in the frame."""
        if self._mask is None:
            return None
        return shapes.scaled_box(Box(*cv2.boundingRect(self._mask)), self._mask, self._frame)

    def update(self, frame: np.ndarray, now: float) -> np.ndarray | None:
        """Take a BGR frame. Return a cutout once for each arrival, and otherwise None."""
        previous, self._frame = self._frame, frame
        if frame.shape != previous.shape or now < self._glances[-1].time:
            self._start(now)
        # The slack keeps a camera at just this rate from having every other frame skipped.
        if now - self._glances[-1].time < 0.9 * _LOOK_SECONDS:
            return None
        fine = shapes.reduced(frame[..., :3], _FINE)
        coarse = shapes.reduced(fine, _COARSE)
        self._glances.append(_Glance(now, coarse))
        while now - self._glances[1].time >= 0.95 * SETTLE_SECONDS:
            self._glances.popleft()
        news = _changes(coarse, self._known)
        is_quiet = cv2.countNonZero(news) < _NEW * _SMALLEST_OBJECT * news.size
        if is_quiet and now - self._examined < _FOLLOW_SECONDS:
            return None
        moving = np.bitwise_or.reduce(
            [_changes(coarse, glance.coarse) for glance in list(self._glances)[:-1]]
        )
        is_stirring = cv2.countNonZero(news & moving) > 0.9 * cv2.countNonZero(news)
        if is_stirring and now - self._examined < _FOLLOW_SECONDS:
            return None
        return self._examine(fine, news, moving, now)

    def _start(self, now: float) -> None:
        self._ground = shapes.reduced(self._frame[..., :3], _FINE).copy()
        self._former: np.ndarray | None = None  # the ground before something became part of it
        self._known = shapes.reduced(self._ground, _COARSE).copy()  # all that has been dealt with
        self._glances = deque([_Glance(now, self._known)])
        self._examined = self._arrived = now
        self._mask = None

    def _examine(
        self, fine: np.ndarray, news: np.ndarray, moving: np.ndarray, now: float
    ) -> np.ndarray | None:
        self._examined = now
        seen = self._against_best_ground(fine)
        if self._mask is not None and _share(news & ~moving, self._mask) > 0.5:
            self._mask = None

        resting, restless = [], []
        for part in seen.parts:
            is_moving = _share(moving, shapes.mask_of([part], fine.shape)) > _MOVING
            (restless if is_moving else resting).append(part)
        # Keep the old look of what still moves, so that a passing hand is no news once it has gone.
        unsettled = moving | _coarsened(shapes.mask_of(restless, fine.shape), moving)
        coarse = self._glances[-1].coarse
        self._known = cv2.copyTo(relit(self._known, coarse), unsettled, coarse.copy())

        arrivals = [p for p in resting if _share(news, shapes.mask_of([p], fine.shape)) > _NEW]
        if arrivals and not any(
            part.area > arrivals[0].area and part.box.overlaps(arrivals[0].box) for part in restless
        ):
            self._arrived = now
            mask = self._mask_of_arrival(fine, seen, shapes.belonging_to(arrivals[0], arrivals))
            if mask is not None:
                self._mask = mask
                return self.cutout
        elif not seen.parts:
            self._arrived = now
            if not moving.any():
                self._ground = cv2.addWeighted(seen.ground, 0.5, fine, 0.5, 0)
        elif now - self._arrived > ABSORB_SECONDS and resting:
            self._arrived = now
            self._absorb(fine, seen, resting)
        return None

    def _against_best_ground(self, fine: np.ndarray) -> _Comparison:
        seen = _compare(fine, self._ground)
        if self._former is not None and seen.parts:
            earlier = _compare(fine, self._former)
            if earlier.area < 0.9 * seen.area:  # what had become furniture has left after all
                self._ground, self._former = self._former, None
                return earlier
        return seen

    def _mask_of_arrival(
        self, fine: np.ndarray, seen: _Comparison, parts: list[Part]
    ) -> np.ndarray | None:
        mask = shapes.mask_of(parts, fine.shape)
        if seen.area > _LARGEST_OBJECT * mask.size:
            self._ground, self._former = fine.copy(), self._ground
            return None
        # An outline belongs to the image in which it is sharper.
        outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        now, before = (shapes.contrast(shapes.logarithm(i))[outline] for i in (fine, seen.ground))
        if now.sum() > 0.85 * before.sum():
            return mask
        # So something has left that was there at the start, and perhaps another took its place.
        self._absorb(fine, seen, parts)
        successor = find_object(fine)
        if successor is None:
            return None
        successor = cv2.resize(successor, mask.shape[::-1], interpolation=cv2.INTER_NEAREST)
        return successor if _share(mask, successor) > 0.7 else None

    def _absorb(self, fine: np.ndarray, seen: _Comparison, parts: list[Part]) -> None:
        others = [part for part in seen.parts if all(part is not absorbed for absorbed in parts)]
        hidden = cv2.dilate(shapes.mask_of(others, fine.shape), np.ones((7, 7), np.uint8))
        self._former = self._ground
        self._ground = cv2.copyTo(seen.ground, hidden, fine.copy())


def _difference(picture: np.ndarray, lit_reference: np.ndarray) -> np.ndarray:
    """The ratio of the two in log units, about 128."""
    # In the dark, a step of noise is a large ratio. So meet the picture part of the way.
    near = cv2.min(
        cv2.max(picture, cv2.subtract(lit_reference, _NOISE)), cv2.add(lit_reference, _NOISE)
    )
    return cv2.addWeighted(shapes.logarithm(picture), 1, shapes.logarithm(near), -1, 128)


def _foreign(difference: np.ndarray, hue: float) -> np.ndarray:
    """Where no shadow or lamp could explain the difference."""
    return shapes.outside(
        shapes.opponents(difference),
        128 - np.array([1.1 * DOUBLING, hue, hue]),
        128 + np.array([0.7 * DOUBLING, hue, hue]),
    )


def _changes(coarse: np.ndarray, reference: np.ndarray) -> np.ndarray:
    difference = _difference(coarse, relit(reference, coarse))
    # A shadow is much like its surroundings, which the edge of a thing is not.
    sharp = shapes.strongest_channel(cv2.absdiff(difference, cv2.blur(difference, (5, 5))))
    return _foreign(difference, 9) | cv2.threshold(sharp, 8, 255, cv2.THRESH_BINARY)[1]


def _compare(fine: np.ndarray, ground: np.ndarray) -> _Comparison:
    ground = relit(ground, fine)
    difference = _difference(fine, ground)
    # Shake and compression leave traces along the ground's own edges.
    contrast = cv2.addWeighted(
        shapes.contrast(difference), 1, shapes.contrast(shapes.logarithm(ground)), -0.25, 0
    )
    noise = float(np.percentile(contrast[::8, ::8], 30))
    edges = cv2.threshold(contrast, 6 + 3 * noise, 255, cv2.THRESH_BINARY)[1]
    mask = shapes.silhouette(_foreign(difference, 8 + noise / 2), edges)
    parts = shapes.parts_of(mask)
    smallest = _SMALLEST_OBJECT * mask.size
    return _Comparison(ground, [part for part in parts if part.area >= smallest])


def _coarsened(mask: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(mask, like.shape[::-1], interpolation=cv2.INTER_NEAREST)


def _share(marks: np.ndarray, mask: np.ndarray) -> float:
    """How much of `mask` is marked."""
    mask = _coarsened(mask, marks)
    return cv2.countNonZero(marks & mask) / max(1, cv2.countNonZero(mask))
