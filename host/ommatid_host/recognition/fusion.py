"""Joins the scores of a sighting's views."""

import numpy as np

WORST_VIEW_WEIGHT = 0.2


def fuse(scores: np.ndarray) -> np.ndarray:
    """Average over views, the last axis but one. A blocked or misleading view counts for little."""
    discount = 1 - WORST_VIEW_WEIGHT
    return (scores.sum(-2) - discount * scores.min(-2)) / (scores.shape[-2] - discount)


def fuse_runs(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Fuse each sighting's views, which follow one another along the first axis."""
    fused, starts = np.empty((len(sizes), scores.shape[1])), sizes.cumsum() - sizes
    for size in set(sizes.tolist()):
        alike = sizes == size
        fused[alike] = fuse(scores[starts[alike, None] + np.arange(size)])
    return fused
