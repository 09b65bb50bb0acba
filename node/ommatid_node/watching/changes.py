"""Compares two frames of one scene, seeing through changes of light."""

from typing import NamedTuple

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes
from ommatid_node.watching.lighting import relit
from ommatid_node.watching.silhouette import DOUBLING, Part

SMALLEST_OBJECT = 0.003  # share of the frame
_NOISE = 4  # grey levels
_SQUARE = np.ones((3, 3), np.uint8)


class Comparison(NamedTuple):
    """A frame held against the empty scene."""

    background: np.ndarray  # the empty scene, as it would look now
    parts: list[Part]  # what differs, largest first

    @property
    def area(self) -> float:
        return sum(part.area for part in self.parts)


def changes(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Mark the pixels that differ. This is quick, and meant for very small images."""
    lit = relit(reference, frame)
    # Allow for a tremble of a third of a pixel.
    spread = cv2.morphologyEx(lit, cv2.MORPH_GRADIENT, _SQUARE)
    difference = _difference(frame, lit, spread // 5 + _NOISE)
    # A shadow is much like its surroundings, which the edge of a thing is not.
    sharp = shapes.strongest_channel(cv2.absdiff(difference, cv2.blur(difference, (5, 5))))
    return _foreign(difference, 8) | shapes.above(sharp, 6)


def compare(frame: np.ndarray, background: np.ndarray) -> Comparison:
    """Outline the things in `frame` that `background` lacks."""
    seen = _compare_in_place(frame, background)
    is_widespread = len(seen.parts) > 1 or any(
        2 * part.box.width > frame.shape[1] for part in seen.parts
    )
    if is_widespread and (moved := _aligned(background, frame)) is not None:
        return min(seen, _compare_in_place(frame, moved), key=lambda found: found.area)
    return seen


def has_left(mask: np.ndarray, frame: np.ndarray, background: np.ndarray) -> bool:
    """Whether the masked thing is in `background`, not `frame`, by where its outline is sharp."""
    outline = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, _SQUARE) > 0
    now, before = (
        shapes.contrast(shapes.logarithm(image))[outline] for image in (frame, background)
    )
    return bool(now.sum() < 0.9 * before.sum())


def _compare_in_place(frame: np.ndarray, background: np.ndarray) -> Comparison:
    background = relit(background, frame)
    difference = _difference(frame, background, np.full_like(background, _NOISE))
    # Shake and compression leave traces along the background's own edges.
    contrast = cv2.addWeighted(
        shapes.contrast(difference), 1, shapes.contrast(shapes.logarithm(background)), -0.25, 0
    )
    samples = np.sort(contrast[::8, ::8], axis=None)
    noise = int(samples[len(samples) // 3])
    edges = shapes.above(contrast, 6 + 3 * noise)
    parts = shapes.parts_of(shapes.silhouette(_foreign(difference, 8 + noise // 2), edges))
    return Comparison(
        background, [part for part in parts if part.area >= SMALLEST_OBJECT * edges.size]
    )


def _aligned(background: np.ndarray, frame: np.ndarray) -> np.ndarray | None:
    """Return `background` as a nudged camera would see it, or None if the camera has not moved."""
    before, after = (
        shapes.logarithm(image)[..., 1].astype(np.float32) for image in (background, frame)
    )
    (right, down), _ = cv2.phaseCorrelate(before, after)
    if not 0.15 < np.hypot(right, down) < len(frame) / 8:
        return None
    shift = np.array([[1, 0, right], [0, 1, down]])
    # What has newly come into view at the border is taken from the frame.
    return cv2.warpAffine(
        relit(background, frame),
        shift,
        frame.shape[1::-1],
        frame.copy(),
        borderMode=cv2.BORDER_TRANSPARENT,
    )


def _difference(frame: np.ndarray, lit: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """The ratio of the two in log units, about 128, once `slack` has been forgiven."""
    near = cv2.min(cv2.max(frame, cv2.subtract(lit, slack)), cv2.add(lit, slack))
    return cv2.addWeighted(shapes.logarithm(frame), 1, shapes.logarithm(near), -1, 128)


def _foreign(difference: np.ndarray, hue: int) -> np.ndarray:
    """Where no shadow or lamp could explain the difference."""
    low, high = (
        (128 - DOUBLING, 128 - hue, 128 - hue),
        (128 + DOUBLING * 3 // 4, 128 + hue, 128 + hue),
    )
    return shapes.outside(shapes.opponents(difference), low, high)
