"""The default extractor: upright SURF-lite with colour, on a grid."""

import cv2
import numpy as np

from ommatid_native import surf
from ommatid_node.extractors import Patches

DIMENSIONS = surf.DIMENSIONS
SIDE = 128
_PLACES = (np.arange(SIDE // 4 - 3) - 14) ** 2
_VOTES = (2000 // (100 + np.add.outer(_PLACES, _PLACES) * 2)).astype(np.uint8).ravel()


def working_image(cutout: np.ndarray) -> np.ndarray:
    if cutout.shape[2] == 4:
        height, width = cutout.shape[:2]
        side = max(height, width)
        square = np.zeros((side, side, 3), np.uint8)
        top, left = (side - height) // 2, (side - width) // 2
        square[top : top + height, left : left + width] = cutout[..., :3] * (cutout[..., 3:] > 127)
        cutout = square
    return cv2.resize(cutout, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def describe(image: np.ndarray) -> Patches:
    descriptors, contrasts = surf.describe_dense(image)
    return Patches(descriptors, _VOTES * (contrasts > 800))
