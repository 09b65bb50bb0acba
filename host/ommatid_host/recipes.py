"""What the host does differently for each recipe. The node's half is in ommatid_node.extractors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array


def unit_rows(counts: csr_array) -> csr_array:
    """Scale each view to unit length, so that dot products are cosines."""
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values = counts.data.astype(np.float32)
    values /= np.sqrt(np.bincount(rows, values * values))[rows]
    return csr_array((values, counts.indices, counts.indptr), shape=counts.shape)


@dataclass(frozen=True)
class Recipe:
    budget: int  # payload bytes, unless the user says otherwise
    branches: int
    depth: int
    selects_words: bool  # send the strongest words as a 0/1 vector, or else all with counts
    copies: int  # disturbed copies of each training photo
    turn: float  # degrees that a copy may be turned, either way
    # Maps views × words counts to unit rows whose dot products are the classifier's kernel.
    features: Callable[[csr_array], csr_array] = unit_rows


RECIPES = {
    "default": Recipe(budget=64, branches=16, depth=3, selects_words=True, copies=3, turn=12),
    "keypoints": Recipe(budget=64, branches=16, depth=3, selects_words=True, copies=5, turn=180),
}
