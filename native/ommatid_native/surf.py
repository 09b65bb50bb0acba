"""Dense SURF-lite. surf.h defines the descriptor."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import pointer

DIMENSIONS: int = lib.SURF_DIMENSIONS
MAX_SIDE: int = lib.SURF_MAX_SIDE


def describe_dense(image: np.ndarray, emphasis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the descriptors and votes of a BGRA image's patches. All four arrays are uint8.

    `emphasis` has a value for each place of the grid: (height / 4 - 3) × (width / 4 - 3).
    """
    height, width = image.shape[:2]
    if height % 4 or width % 4 or not (16 <= height <= MAX_SIDE and 16 <= width <= MAX_SIDE):
        raise ValueError(f"the sides must be multiples of 4, from 16 to {MAX_SIDE}")
    grid = height // 4 - 3, width // 4 - 3
    places = grid[0] * grid[1]
    descriptors, votes = np.empty((places, DIMENSIONS), np.uint8), np.empty(places, np.uint8)
    count = lib.surf_dense(
        pointer(image, np.uint8, (height, width, 4)),
        height,
        width,
        pointer(emphasis, np.uint8, grid),
        pointer(descriptors, np.uint8, descriptors.shape),
        pointer(votes, np.uint8, votes.shape),
    )
    return descriptors[:count], votes[:count]
