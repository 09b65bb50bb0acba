"""Tells where two images of one scene differ by more than light and noise can explain.

Colours here are `silhouette.opponents`: log brightness, and two log ratios that light leaves alone.
"""

import cv2
import numpy as np

from ommatid_node.watching import silhouette as shapes

SQUARE = np.ones((3, 3), np.uint8)
NOISE = 3, 3, 3  # log units that are always forgiven
_FAINT = 3, 2, 2  # and beyond those, the least that counts at all
_FOREIGN = 30, 6, 6  # more than a shadow or a lamp would do
_SHARP = 7  # a step in brightness across three pixels that a soft shadow does not reach
_NONE = 0, 0, 0


def colours_of(picture: np.ndarray) -> np.ndarray:
    return shapes.opponents(shapes.logarithm(picture))


def tremble(colours: np.ndarray) -> np.ndarray:
    """How much each pixel changes when the image moves by half a pixel, with the noise."""
    gradient = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, SQUARE)
    return cv2.convertScaleAbs(gradient, alpha=0.2, beta=NOISE[0])


def faint(excess: np.ndarray) -> np.ndarray:
    """Mark all that differs. `excess` is a difference, less what is tolerated."""
    return shapes.outside(excess, _NONE, _FAINT)


def solid(excess: np.ndarray, differing: np.ndarray) -> np.ndarray:
    """Of the `differing` pixels, keep those with a colour of their own or a sharp edge."""
    steps = cv2.morphologyEx(cv2.extractChannel(excess, 0), cv2.MORPH_GRADIENT, SQUARE)
    edges = cv2.bitwise_and(shapes.above(steps, _SHARP), differing)
    return cv2.bitwise_or(edges, shapes.outside(excess, _NONE, _FOREIGN))


def changed(colours: np.ndarray, before: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    excess = cv2.subtract(cv2.absdiff(colours, before), tolerance)
    return solid(excess, faint(excess))


def share(marks: np.ndarray, mask: np.ndarray) -> float:
    """How much of `mask` is marked."""
    return cv2.countNonZero(cv2.bitwise_and(marks, mask)) / max(1, cv2.countNonZero(mask))
