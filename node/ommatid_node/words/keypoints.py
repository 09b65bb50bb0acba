"""SURF-lite at keypoints, for objects that may lie at any angle."""

import cv2
import numpy as np

from ommatid_native import keypoints
from ommatid_node.watching.silhouette import above
from ommatid_node.words.patches import Patches
from ommatid_node.words.pooled import PooledVocabulary
from ommatid_node.words.tree import WeightedTree

SIDE = 176
POINTS = 500
THRESHOLD = 30
_OBJECT_RADIUS = 72


def working_image(cutout: np.ndarray) -> np.ndarray:
    """Fit the object's enclosing circle, which unlike its box stays the same as it turns."""
    height, width = cutout.shape[:2]
    centre, radius = ((width - 1) / 2, (height - 1) / 2), max(height, width) / 2
    scale = SIDE / 2 / radius
    if cutout.shape[2] == 4:
        mask = above(cv2.extractChannel(cutout, 3), 127)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if outlines:
            (x, y), radius = cv2.minEnclosingCircle(np.concatenate(outlines))
            centre, scale = (x, y), _OBJECT_RADIUS / max(radius, 1)
        colours = cv2.cvtColor(cutout, cv2.COLOR_BGRA2BGR)
        cutout = cv2.bitwise_and(colours, colours, mask=mask)
        border = cv2.BORDER_CONSTANT
    else:
        border = cv2.BORDER_REPLICATE  # a black frame would give a blank picture corners
    if scale < 0.7:
        cutout = cv2.blur(cutout, (round(0.5 / scale) * 2 + 1,) * 2)
    shift = (SIDE - 1) / 2 - scale * np.array(centre)
    warp = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    return cv2.warpAffine(cutout, warp, (SIDE, SIDE), borderMode=border)


def patches(image: np.ndarray) -> Patches:
    points, descriptors = keypoints.describe_keypoints(image, POINTS, THRESHOLD)
    return Patches(descriptors, np.full(len(points), 4, np.uint8))


class KeypointPooled(PooledVocabulary):
    descriptor_size, turn = keypoints.DIMENSIONS, 180
    working_image = staticmethod(working_image)
    patches = staticmethod(patches)


class KeypointTree(WeightedTree):
    """What profiles of format 1 mean by `keypoints`."""

    descriptor_size, turn = keypoints.DIMENSIONS, 180
    working_image = staticmethod(working_image)
    patches = staticmethod(patches)
