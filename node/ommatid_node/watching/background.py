"""A camera's model of its empty scene: each pixel's colour, and how much it wavers.

Frames are brought into the model's light and pose, so that all that is remembered stays comparable.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching import changes
from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.bands import measure_bands, without_bands
from ommatid_node.watching.exposure import Exposure
from ommatid_node.watching.pose import Landmarks, distance, doubled, steadied
from ommatid_node.watching.silhouette import Box

SIDE = 160  # the long side of the images that are tracked; outlines use twice that
_SHORTEST_SIDE = 8
_SAMPLES = 20, 15  # across and down, for the exposure
_YOUTH, _LEARN_EVERY = 0.8, 0.9  # seconds
_COLOUR_MEMORY, _WAVER_MEMORY, _LANDMARK_MEMORY = 3.0, 4.0, 5.0  # seconds
_WAVER_TOLERATED = 4.5  # times the mean wavering, which is about 3 σ of Gaussian noise
_DEEP_BANDS = 12  # log units; they would mislead a fit of the offset
_SHAKEN = 0.25  # share of the landmarks that must differ before the pose is measured
_LEAST_SWAY, _FURTHEST_SWAY = 0.3, SIDE / 8  # pixels
_MARGIN = np.pad(
    np.zeros((_SAMPLES[1] - 4, _SAMPLES[0] - 4), bool), 2, constant_values=True
).ravel()
_UNSEEN_STEP, _UNSEEN_VALUES = 11, 10  # grey levels, and how many values may move by more
_SPECK = np.ones((2, 2), np.uint8)


class Look(NamedTuple):
    """A frame held against the background."""

    time: float
    frame: np.ndarray  # as it came
    fine: np.ndarray  # the same, reduced to twice SIDE
    exposure: Exposure
    pose: np.ndarray | None
    colours: np.ndarray  # at SIDE, in the background's light and pose, as are the next three
    deviation: np.ndarray
    excess: np.ndarray  # the deviation, less what is tolerated
    foreground: np.ndarray
    bands: np.ndarray | None
    landmarks_lost: float  # a share
    has_switched_mode: bool  # between colour and the grey of night


class _Differences(NamedTuple):
    colours: np.ndarray
    deviation: np.ndarray
    excess: np.ndarray
    differing: np.ndarray
    bands: np.ndarray | None


class Background:
    def __init__(self, frame: np.ndarray, now: float) -> None:
        scale = SIDE / max(frame.shape[:2])
        height, width = (max(_SHORTEST_SIDE, round(side * scale)) for side in frame.shape[:2])
        self.shape, self.started = (height, width), now
        self._mean = self._fine(frame).astype(np.float32)
        self._waver = np.zeros((height, width, 3), np.float32)
        self._exposure, self._misfit = Exposure.unchanged(), 0.0
        self._is_banded, self._hidden = False, 0.0
        self._pose: np.ndarray | None = None
        self._learnt, self._lessons = now, 0
        self._derive()
        self._last_colours, self._last_glance = self.colours, self._coarse
        self._landmarks, self._surveyed = Landmarks(self._coarse), now

    def compare(self, frame: np.ndarray, now: float, unless_same: bool) -> Look | None:
        """With `unless_same`, return None at little cost if nothing has changed since last time."""
        glance = cv2.resize(frame, self.shape[::-1])  # it reads only a quarter of a large frame
        if unless_same and _is_same(glance, self._last_glance):
            return None
        self._last_glance = glance
        fine = self._fine(frame)
        coarse = _half(fine)
        samples = _sampled(coarse, self._pose)
        self._follow_exposure(samples)
        lit = self._exposure.undone(coarse, self._coarse)
        seen = self._differences(lit, self._pose)
        lost = self._landmarks_lost(seen.differing)
        # Landmarks that a new pose did not bring back are hidden, and not worth another try.
        self._hidden = min(self._hidden * 0.97, lost)
        if (
            lost > _SHAKEN + self._hidden / 2
            and (pose := self._new_pose(lit, lost)) is not self._pose
        ):
            again = self._differences(lit, pose)
            # Following a belt would mend the belt, but spoil all that stands beside it.
            mended = cv2.countNonZero(cv2.subtract(seen.differing, again.differing))
            if mended > 3 * cv2.countNonZero(cv2.subtract(again.differing, seen.differing)):
                self._pose, seen, lost = pose, again, self._landmarks_lost(again.differing)
                self._hidden = 0.0
        colours, deviation, excess, differing, bands = seen
        self._is_banded = bands is not None and np.ptp(bands) > _DEEP_BANDS
        foreground = differing
        if cv2.countNonZero(differing):
            foreground = shapes.filled(shapes.closed(changes.solid(excess, differing)))
            # An even kernel shifts the image, and its mirror image shifts it back.
            foreground = cv2.dilate(cv2.erode(foreground, _SPECK), _SPECK, anchor=(0, 0))
        switched = {_is_colourful(samples), self._is_colourful} == {True, False}
        steadying = self._exposure, self._pose
        return Look(
            now,
            frame,
            fine,
            *steadying,
            colours,
            deviation,
            excess,
            foreground,
            bands,
            lost,
            switched,
        )

    def is_young(self, now: float) -> bool:
        """Whether it has yet to learn what always moves."""
        return now - self.started < _YOUTH

    def is_due(self, now: float) -> bool:
        """A young model learns from every look."""
        return now - self._learnt >= min(_LEARN_EVERY, (now - self.started) / 6)

    def learn(self, look: Look, covered: np.ndarray, objects: np.ndarray) -> None:
        """Follow colours where nothing is `covered`, and wavering wherever no `objects` are."""
        elapsed, self._learnt = look.time - self._learnt, look.time
        self._lessons += 1

        def rate(memory: float) -> float:
            return max(1 / (self._lessons + 1), min(0.25, 1 - math.exp(-elapsed / memory)))

        # The cap lets only what differs often widen the tolerance, and not what differs much.
        # A lasting difference is no wavering either.
        wavering = cv2.min(look.deviation, cv2.absdiff(look.colours, self._last_colours))
        capped = cv2.min(wavering, cv2.add(self.tolerance, self.tolerance))
        self._last_colours = look.colours
        cv2.accumulateWeighted(capped, self._waver, rate(_WAVER_MEMORY), cv2.bitwise_not(objects))
        bare = _doubled(cv2.bitwise_not(covered))
        cv2.accumulateWeighted(self._as_learnt(look), self._mean, rate(_COLOUR_MEMORY), bare)
        self._derive()
        if look.time - self._surveyed > _LANDMARK_MEMORY:
            self._landmarks, self._surveyed = Landmarks(self._coarse), look.time

    def absorb(self, look: Look, box: Box, mask: np.ndarray, spared: np.ndarray) -> None:
        """Take what the look shows under a mask for background, at once."""
        whole = np.zeros(self.shape, np.uint8)
        whole[box.slices] = mask
        # Its fainter parts go with it.
        faint = changes.faint(look.excess)
        faint = cv2.subtract(faint, cv2.dilate(spared, changes.SQUARE, iterations=2))
        _, labels = cv2.connectedComponents(cv2.bitwise_or(faint, whole))
        whole[np.isin(labels, np.unique(labels[whole > 0]))] = 255
        whole = cv2.dilate(whole, changes.SQUARE, iterations=2)
        cv2.accumulateWeighted(self._as_learnt(look), self._mean, 1, _doubled(whole))
        self._derive()

    def _fine(self, frame: np.ndarray) -> np.ndarray:
        return cv2.resize(frame, (2 * self.shape[1], 2 * self.shape[0]))

    def _as_learnt(self, look: Look) -> np.ndarray:
        lit = look.exposure.undone(look.fine, self.picture)
        return steadied(lit, doubled(look.pose), self.picture)

    def _derive(self) -> None:
        self.picture = cv2.convertScaleAbs(self._mean)
        self._coarse = _half(self.picture)
        self._samples = _sampled(self._coarse)
        self._is_colourful = _is_colourful(self._samples)
        self.colours = changes.colours_of(self._coarse)
        self.waver = cv2.convertScaleAbs(self._waver, alpha=_WAVER_TOLERATED)
        self.tolerance = cv2.add(
            cv2.max(changes.tremble(self.colours), self.waver), changes.vividness(self.colours)
        )

    def _follow_exposure(self, samples: np.ndarray) -> None:
        """Fit it anew only when the last fit has got worse, which is seldom."""

        def misfit() -> float:
            errors = cv2.absdiff(self._exposure.applied(self._samples), samples)
            return sum(cv2.mean(np.minimum(errors, 8))) / 3

        if (now := misfit()) > self._misfit + 0.6:
            pairs = self._samples.reshape(-1, 3), samples.reshape(-1, 3)
            self._exposure = Exposure.between(*pairs, _MARGIN, gain_only=self._is_banded)
            self._misfit = min(misfit(), 6)
        else:
            self._misfit = min(self._misfit, now)

    def _new_pose(self, lit: np.ndarray, lost: float) -> np.ndarray | None:
        self._hidden = lost
        pose = self._landmarks.pose_of(lit, self._pose)
        if pose is None or distance(pose, self._pose) < _LEAST_SWAY:
            return self._pose
        if (sway := distance(pose, None)) > _FURTHEST_SWAY:
            return self._pose
        return pose if sway > _LEAST_SWAY else None

    def _differences(self, lit: np.ndarray, pose: np.ndarray | None) -> _Differences:
        colours = changes.colours_of(steadied(lit, pose, self._coarse))
        if (bands := measure_bands(colours, self.colours)) is not None:
            colours = without_bands(colours, bands)
        deviation = cv2.absdiff(colours, self.colours)
        if not self._lessons:  # until each pixel's noise is known, take the frame's
            self._waver[:] = np.median(_sampled(deviation), axis=(0, 1)).clip(0, 4)
            self._derive()
        excess = cv2.subtract(deviation, self.tolerance)
        return _Differences(colours, deviation, excess, changes.faint(excess), bands)

    def _landmarks_lost(self, differing: np.ndarray) -> float:
        return self._landmarks.share_marked(cv2.dilate(differing, changes.SQUARE))


def _is_colourful(samples: np.ndarray) -> bool | None:
    """False if there is no colour but what compression makes, and None if there is a little."""
    tints = shapes.opponents(samples)

    def share_within(levels: int) -> float:
        grey = cv2.inRange(
            tints, (0, 128 - levels, 128 - levels), (255, 128 + levels, 128 + levels)
        )
        return cv2.countNonZero(grey) / grey.size

    return True if share_within(7) < 0.6 else False if share_within(5) > 0.98 else None


def _half(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


def _doubled(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)


def _is_same(coarse: np.ndarray, before: np.ndarray) -> bool:
    moved = shapes.above(cv2.absdiff(coarse, before).reshape(len(coarse), -1), _UNSEEN_STEP)
    return cv2.countNonZero(moved) < _UNSEEN_VALUES


def _sampled(image: np.ndarray, pose: np.ndarray | None = None) -> np.ndarray:
    across, down = image.shape[1] / _SAMPLES[0], image.shape[0] / _SAMPLES[1]
    grid = np.array([[across, 0, across // 2], [0, down, down // 2], [0, 0, 1]])
    places = grid[:2] if pose is None else pose @ grid
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, places, _SAMPLES, None, flags, cv2.BORDER_REPLICATE)
