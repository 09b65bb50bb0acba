"""Tells where two images of one scene differ by more than light and noise can explain.

Colours here are `silhouette.opponents`: log brightness, and two log ratios that light leaves alone.
"""

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes

SQUARE = np.ones((3, 3), np.uint8)
NOISE = 3, 3, 3  # log units that are always forgiven
_FAINT = 3, 2, 2  # and beyond those, the least that counts at all
_DEEPEST_SHADOW = 32
_HUE = 2
# A shadow is lit by other lamps, or by the sky, so it shifts hue a little, the more the deeper.
_LESS_SHADOW_HUE = np.array([[1, 0, 0], [-0.15, 1, 0], [-0.15, 0, 1]], np.float32)
_SHARP = 7  # a step in brightness across three pixels that a soft shadow does not reach
_NONE = 0, 0, 0
_STRAY = np.outer((abs(np.arange(256) - 128) - 8).clip(0), (0, 0.4, 0.4)).astype(np.uint8)[None]


def colours_of(picture: np.ndarray) -> np.ndarray:
    return shapes.opponents(shapes.logarithm(picture))


def tremble(colours: np.ndarray, pixels: float = 0.2) -> np.ndarray:
    """How much each pixel changes when the image moves by a part of one, with the noise."""
    gradient = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, SQUARE)
    return cv2.convertScaleAbs(gradient, alpha=pixels, beta=NOISE[0])


def vividness(colours: np.ndarray) -> np.ndarray:
    """How far a strong colour's hue may stray, as its weak channel is mostly glare and noise."""
    return cv2.LUT(colours, _STRAY)


def faint(excess: np.ndarray) -> np.ndarray:
    """Mark all that differs. `excess` is a difference, less what is tolerated."""
    return shapes.outside(excess, _NONE, _FAINT)


def foreign(excess: np.ndarray, hue: int) -> np.ndarray:
    """Mark what no shadow or lamp could explain."""
    unexplained = cv2.transform(excess, _LESS_SHADOW_HUE)
    return shapes.outside(unexplained, _NONE, (_DEEPEST_SHADOW, hue, hue))


def solid(excess: np.ndarray, differing: np.ndarray) -> np.ndarray:
    """Of the `differing` pixels, keep those with a colour of their own or a sharp edge."""
    steps = cv2.morphologyEx(cv2.extractChannel(excess, 0), cv2.MORPH_GRADIENT, SQUARE)
    edges = cv2.bitwise_and(shapes.above(steps, _SHARP), differing)
    return cv2.bitwise_or(edges, foreign(excess, _HUE))


def changed(colours: np.ndarray, before: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    excess = cv2.subtract(cv2.absdiff(colours, before), tolerance)
    return solid(excess, faint(excess))


def share(marks: np.ndarray, mask: np.ndarray) -> float:
    """How much of `mask` is marked."""
    return cv2.countNonZero(cv2.bitwise_and(marks, mask)) / max(1, cv2.countNonZero(mask))
