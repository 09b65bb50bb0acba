"""Vocabulary-tree descent. tree.h defines the arithmetic."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import aligned_copy, pointer

LANES = 16
MAX_DIMENSIONS = 256
MAX_DEPTH = 4


class Tree:
    """A complete tree. `nodes` is int16, nodes × (dimensions + 1) × LANES, level by level."""

    def __init__(self, nodes: np.ndarray, branches: int, depth: int) -> None:
        if not (1 <= branches <= LANES and 1 <= depth <= MAX_DEPTH):
            raise ValueError(f"a tree has 1 to {LANES} branches and 1 to {MAX_DEPTH} levels")
        dimensions = np.shape(nodes)[1] - 1 if np.ndim(nodes) == 3 else 0
        if dimensions % 8 or not 0 < dimensions <= MAX_DIMENSIONS:
            raise ValueError(f"dimensions must be a multiple of 8, at most {MAX_DIMENSIONS}")
        node_count = sum(branches**level for level in range(depth))
        pointer(nodes, np.int16, (node_count, dimensions + 1, LANES))
        self.nodes = aligned_copy(nodes)  # so that no row straddles cache lines
        self._arguments = pointer(self.nodes, np.int16, nodes.shape), branches, depth, dimensions
        self.branches, self.depth, self.dimensions = branches, depth, dimensions
        self.leaf_count: int = branches**depth

    def descend(self, descriptors: np.ndarray) -> np.ndarray:
        """Return the leaf of each row of `descriptors`, which is uint8."""
        count = len(descriptors)
        leaves = np.empty(count, np.int32)
        lib.tree_descend(
            *self._arguments,
            pointer(descriptors, np.uint8, (count, self._arguments[-1])),
            count,
            pointer(leaves, np.int32, (count,)),
        )
        return leaves
