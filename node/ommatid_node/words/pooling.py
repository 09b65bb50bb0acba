"""Learns how descriptors are pooled, straight into the C kernel's integer form."""

import numpy as np

from ommatid_native.pooling import AXES, CENTRES, Pooling
from ommatid_node.words.growing import k_means

WHITENING = 0.25  # each axis is scaled by its variance to minus this power
# The training descriptors' sums stay this far inside 16 bits, to leave room for stranger ones.
SUM_LIMIT = 20_000


def learn_pooling(descriptors: np.ndarray) -> Pooling:
    """Find the principal axes of uint8 descriptors, and k-means centres along them."""
    descriptors = np.random.default_rng(0).permutation(descriptors).astype(np.float32)
    mean = descriptors.mean(0)
    centred = descriptors - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    weights = (directions * (np.maximum(variances, 0) + 1) ** -WHITENING)[:, ::-1][:, :AXES]
    weights = np.rint(weights * SUM_LIMIT / max(np.abs(centred @ weights).max(), 1))
    biases = np.rint(128 - mean @ weights)  # 128 makes the high byte the nearest one
    points = (descriptors @ weights + biases) // 256
    centres = np.rint(k_means(points, CENTRES))
    # The nearest centre c is the one with the highest c·x - |c|²/2.
    offsets = (centres**2).sum(1) / 2
    scale = min(SUM_LIMIT / max(np.abs(points @ centres.T - offsets).max(), 1), 127)
    return Pooling(
        _wrapped(np.vstack([weights, biases])),
        _wrapped(np.vstack([centres.T, -offsets]) * scale),
        centres.astype(np.int8),
    )


def _wrapped(values: np.ndarray) -> np.ndarray:
    return np.rint(values).astype(np.int64).astype(np.int16)
