"""SURF-lite at fast-Hessian keypoints, each described along its own direction."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import pointer

DIMENSIONS: int = lib.KEYPOINT_DIMENSIONS
MAX_SIDE: int = lib.KEYPOINT_MAX_SIDE


def describe_keypoints(
    image: np.ndarray, limit: int, threshold: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest keypoints of a BGR image, strongest first, and their descriptors.

    A keypoint is a row of x, y, size in pixels, strength, and its direction's cosine and sine
    in 4096ths. Those with a strength below `threshold` are left out.
    """
    height, width = np.shape(image)[:2]
    pixels = pointer(image, np.uint8, (height, width, 3))
    if max(height, width) > MAX_SIDE:
        raise ValueError(f"expected an image of at most {MAX_SIDE} pixels a side")
    if limit < 1 or threshold < 1:
        raise ValueError("the limit and the threshold must be at least 1")
    scratch = np.empty(lib.keypoints_scratch(width, height), np.uint16)
    keys = np.empty(limit, np.int64)
    points = np.empty((limit, lib.KEYPOINT_FIELDS), np.int32)
    descriptors = np.empty((limit, DIMENSIONS), np.uint8)
    count = lib.keypoints_describe(
        pixels,
        width,
        height,
        threshold,
        limit,
        pointer(scratch, np.uint16, scratch.shape),
        pointer(keys, np.int64, keys.shape),
        pointer(points, np.int32, points.shape),
        pointer(descriptors, np.uint8, descriptors.shape),
    )
    return points[:count], descriptors[:count]
