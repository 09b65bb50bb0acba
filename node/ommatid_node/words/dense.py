"""Upright SURF-lite with colour, on a grid: the recipes `default` and `tree`."""

from math import isqrt

import cv2
import numpy as np

from ommatid_native import surf
from ommatid_node.words.patches import Patches
from ommatid_node.words.pooled import PooledVocabulary, central_emphasis
from ommatid_node.words.tree import WeightedTree

SIDE = 128
_MARGIN = 4  # pixels around a masked object, so that its outline makes an edge
# Percent of each side that is kept of a picture with no mask.
_CENTRE, _POOLED_CENTRE = 70, 60

_OFFSETS = np.arange(SIDE // 4 - 3) - (SIDE // 4 - 4) // 2
_FALLOFF = 1000 - 3 * _OFFSETS**2
# The middle of a picture is likelier to show the object, and to show it again from another side.
EMPHASIS = (np.outer(_FALLOFF, _FALLOFF) * 64 // 1000**2).astype(np.uint8)
_POOLED_EMPHASIS = central_emphasis(len(EMPHASIS), 4, SIDE)


def working_image(cutout: np.ndarray, percent: int = _CENTRE) -> np.ndarray:
    """Return SIDE × SIDE BGRA: a masked object spread over it, or else a picture's centre."""
    height, width = cutout.shape[:2]
    if cutout.shape[2] == 3:
        longest = min(height, width) * 4 // 3  # A panorama is cut, and not squeezed.
        rows, columns = (max(1, min(side, longest) * percent // 100) for side in (height, width))
        top, left = (height - rows) // 2, (width - columns) // 2
        centre = cutout[top : top + rows, left : left + columns]
        return cv2.cvtColor(_resized(centre, SIDE, SIDE), cv2.COLOR_BGR2BGRA)
    # A narrow object is widened half way: it gets more patches, and still shows that it is narrow.
    room, longest = SIDE - 2 * _MARGIN, max(height, width)
    height, width = (max(1, isqrt(room * room * side // longest)) for side in (height, width))
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    image = np.zeros((SIDE, SIDE, 4), np.uint8)
    image[top : top + height, left : left + width] = _resized(cutout, width, height)
    return image


def _resized(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """Shrink by halves, so that no detail aliases, with the one filter that all CPUs agree on."""
    if picture.shape[0] > height * 5 // 2 or picture.shape[1] > width * 5 // 2:
        picture = _resized(picture, 2 * width, 2 * height)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR_EXACT)


def patches(image: np.ndarray) -> Patches:
    return Patches(*surf.describe_dense(image, EMPHASIS))


class DensePooled(PooledVocabulary):
    descriptor_size = surf.DIMENSIONS

    @staticmethod
    def working_image(cutout: np.ndarray) -> np.ndarray:
        return working_image(cutout, _POOLED_CENTRE)

    @staticmethod
    def patches(image: np.ndarray) -> Patches:
        return Patches(*surf.describe_dense(image, _POOLED_EMPHASIS))


class DenseTree(WeightedTree):
    descriptor_size = surf.DIMENSIONS
    working_image = staticmethod(working_image)
    patches = staticmethod(patches)
