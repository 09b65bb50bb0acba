"""Learns the linear map from pooled values to the short vector that words spell."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

VARIANCE_FLOOR = 0.3  # of a part's mean variance, added to each value's own
SHRINKAGE = 1.0  # of the mean variance within objects, added in every direction
_SPARE_DIRECTIONS, _ITERATIONS = 60, 5  # of the subspace iteration


def learn_map(
    objects: Sequence[np.ndarray], parts: Sequence[int], dimensions: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mean and a matrix, such that `matrix @ (values - mean)` is a view's vector.

    Each object is an array of views × values, and the values are `parts` of these sizes, end to
    end. The map makes the views of one object vary alike in all directions, and keeps the
    `dimensions` directions in which all views then vary most, the widest first.
    """
    values = np.concatenate(objects, dtype=np.float32)
    mean = values.mean(0, dtype=np.float64).astype(np.float32)
    values -= mean
    scales = _standardising_scales(values, parts)
    values *= scales
    sizes = np.array([len(views) for views in objects if len(views)])
    groups = np.split(values, np.cumsum(sizes)[:-1])
    centres = np.stack([views.mean(0) for views in groups])
    for views, centre in zip(groups, centres, strict=True):
        views -= centre
    centres *= np.sqrt(sizes / len(values), dtype=np.float32)[:, None]
    within = values.T @ values / len(values)
    total = within + centres.T @ centres
    within[np.diag_indices_from(within)] += SHRINKAGE * within.diagonal().mean() + 1e-9
    return mean, _widest_directions(total, within, dimensions).T * scales


def _standardising_scales(centred: np.ndarray, parts: Sequence[int]) -> np.ndarray:
    """Bring a part's values towards one variance, and give each part the same total."""
    variances = np.einsum("ij,ij->j", centred, centred) / len(centred) + 1e-9
    scales = np.empty_like(variances)
    for start, end in pairwise(np.cumsum([0, *parts])):
        own = variances[start:end]
        weights = 1 / (own + VARIANCE_FLOOR * own.mean())
        scales[start:end] = np.sqrt(weights / (weights @ own))
    return scales


def _widest_directions(total: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """Return the columns v with the highest v·total·v, where v·within·v = 1.

    Subspace iteration finds them several times as fast as a whole eigendecomposition.
    """
    inverse = np.linalg.inv(within)
    shape = len(total), min(count + _SPARE_DIRECTIONS, len(total))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(inverse @ (total @ basis))[0]
    whitening = np.linalg.inv(np.linalg.cholesky(basis.T @ (within @ basis).astype(float))).T
    _, turns = np.linalg.eigh(whitening.T @ (basis.T @ (total @ basis)) @ whitening)
    return (basis @ whitening @ turns[:, ::-1][:, :count]).astype(np.float32)
