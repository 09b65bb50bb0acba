"""Pooling of descriptors, and the map that follows it. pooling.h defines the arithmetic."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import aligned_copy, pointer

AXES: int = lib.POOL_AXES
CENTRES: int = lib.POOL_CENTRES
PARTS: tuple[int, int] = lib.POOL_RESIDUALS, lib.POOL_MOMENTS
LENGTH: int = lib.POOL_LENGTH
MAX_DIMENSIONS: int = lib.POOL_MAX_DIMENSIONS
MAX_PATCHES: int = lib.POOL_MAX_PATCHES


class Pooling:
    """`axes` and `borders` are int16, and `centres` is int8."""

    def __init__(self, axes: np.ndarray, borders: np.ndarray, centres: np.ndarray) -> None:
        self.dimensions = len(axes) - 1
        if not 0 < self.dimensions <= MAX_DIMENSIONS:
            raise ValueError(f"descriptors have 1 to {MAX_DIMENSIONS} dimensions")
        self.axes, self.borders, self.centres = map(aligned_copy, (axes, borders, centres))
        self._arguments = (
            self.dimensions,
            pointer(self.axes, np.int16, (self.dimensions + 1, AXES)),
            pointer(self.borders, np.int16, (AXES + 1, CENTRES)),
            pointer(self.centres, np.int8, (CENTRES, AXES)),
        )

    def pool(self, descriptors: np.ndarray, votes: np.ndarray) -> np.ndarray | None:
        """Return the int16 parts, end to end, of uint8 descriptors; None if none has a vote."""
        if (count := len(descriptors)) > MAX_PATCHES:
            raise ValueError(f"at most {MAX_PATCHES} patches can be pooled")
        pooled = np.empty(sum(PARTS), np.int16)
        voted = lib.pool_patches(
            pointer(descriptors, np.uint8, (count, self.dimensions)),
            pointer(votes, np.uint8, (count,)),
            count,
            *self._arguments,
            pointer(pooled, np.int16, pooled.shape),
        )
        return pooled if voted else None


def apply_map(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the int32 product of an int8 matrix and int16 parts of about LENGTH each."""
    rows, columns = len(matrix), len(values)
    mapped = np.empty(rows, np.int32)
    lib.pool_map(
        pointer(matrix, np.int8, (rows, columns)),
        rows,
        columns,
        pointer(values, np.int16, (columns,)),
        pointer(mapped, np.int32, (rows,)),
    )
    return mapped
