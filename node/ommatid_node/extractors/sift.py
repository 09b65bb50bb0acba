"""The paper's extractor: OpenCV's SIFT in grey, upright, on a grid of overlapping patches."""

import cv2
import numpy as np

from ommatid_node.extractors import Patches

DIMENSIONS = 128
SIDE = 128
STEP = 8
# OpenCV's descriptor spans six times a keypoint's size.
_GRID = [
    cv2.KeyPoint(x, y, 2 * STEP / 6, 0)
    for y in range(STEP, SIDE, STEP)
    for x in range(STEP, SIDE, STEP)
]


def working_image(cutout: np.ndarray) -> np.ndarray:
    """Centre the cutout on a black square. It stays BGR, as training's copies expect."""
    height, width = cutout.shape[:2]
    side = max(height, width)
    square = np.zeros((side, side, 3), np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    mask = cutout[..., 3:] > 127 if cutout.shape[2] == 4 else True
    square[top : top + height, left : left + width] = cutout[..., :3] * mask
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def describe(image: np.ndarray) -> Patches:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    descriptors = cv2.SIFT.create().compute(grey, _GRID)[1].astype(np.uint8)
    # A quarter of SIFT's scale keeps the tree's 16-bit sums in range. A blank patch has no word.
    return Patches(descriptors >> 2, np.sign(descriptors.max(axis=1)))
