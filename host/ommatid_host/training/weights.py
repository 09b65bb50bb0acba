"""Word weights, by which a camera chooses what to send."""

import numpy as np
from scipy.sparse import csr_array

SHRINKAGE = 0.5


def word_weights(votes: csr_array, labels: np.ndarray) -> np.ndarray:
    """Favour words that differ between objects and hold steady within one: the Fisher score."""
    count = len(labels)
    roots = votes.astype(np.float32).sqrt()
    members = csr_array((np.ones(count, np.float32), (labels, np.arange(count))))
    sums = members @ roots
    mean_squared = (roots.sum(0) / count) ** 2
    between = (1 / np.maximum(members.sum(1), 1)) @ sums.power(2) / count - mean_squared
    within = votes.sum(0) / count - mean_squared - between
    scores = np.maximum(between, 0) / (within + SHRINKAGE * within.mean() + 1e-9)
    scores = scores**2
    return np.ceil(scores / (scores.max() + 1e-9) * 65534).astype(np.uint16) + np.uint16(1)
