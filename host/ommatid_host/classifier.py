"""Scores one view against every object."""

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array

RIDGE = 0.5


def fit_weights(features: csr_array, labels: np.ndarray) -> np.ndarray:
    """Return ridge regression's features × objects weights, for targets of 1 and 0."""
    count, object_count = len(labels), labels.max(initial=-1) + 1
    weights = np.zeros((features.shape[1], object_count), np.float32)
    if not count:
        return weights
    targets = csr_array((np.ones(count, np.float32), labels, np.arange(count + 1)))
    used = np.unique(features.indices)
    features = features[:, used]
    # The two forms give the same weights. Take the one with the smaller system.
    if count < len(used):
        weights[used] = features.T @ _solve_ridge(features @ features.T, targets)
    else:
        weights[used] = _solve_ridge(features.T @ features, features.T @ targets)
    return weights


def _solve_ridge(gram: csr_array, right: csr_array) -> np.ndarray:
    system = gram.toarray()
    system[np.diag_indices_from(system)] += RIDGE
    factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right.toarray(), overwrite_b=True, check_finite=False)
