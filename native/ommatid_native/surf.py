"""Dense SURF-lite."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import pointer

DIMENSIONS: int = lib.SURF_DIMENSIONS


def describe_dense(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the descriptor and the contrast of each patch."""
    height, width = np.shape(image)[:2]
    if any(side % 4 or not 16 <= side <= lib.SURF_MAX_SIDE for side in (height, width)):
        raise ValueError("sides must be multiples of 4")
    count = (height // 4 - 3) * (width // 4 - 3)
    descriptors, contrasts = np.empty((count, DIMENSIONS), np.uint8), np.empty(count, np.int32)
    lib.surf_dense(
        pointer(image, np.uint8, (height, width, 3)),
        height,
        width,
        pointer(descriptors, np.uint8, descriptors.shape),
        pointer(contrasts, np.int32, (count,)),
    )
    return descriptors, contrasts
