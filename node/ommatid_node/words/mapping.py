"""Learns the linear map from pooled values to the short vector that words spell."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

# These bound time and memory. More photos or values did no better on splits of training photos.
MOST_PHOTOS, MOST_VALUES = 2000, 3000
_FEWEST_PHOTOS = 4  # of an object that takes part, if it has them
_SPARE_DIRECTIONS, _ITERATIONS = 60, 2  # of the subspace iteration


def mapped_counts(photo_counts: Sequence[int]) -> list[int]:
    """Return how many of each object's photos a map is learnt from: all, up to MOST_PHOTOS."""
    counts = np.array(photo_counts, int)
    too_many = bisect_right(
        range(MOST_PHOTOS + 1), MOST_PHOTOS, key=lambda n: counts.clip(0, n).sum()
    )
    counts = counts.clip(0, max(too_many - 1, _FEWEST_PHOTOS))
    order = np.random.default_rng(0).permutation(len(counts))
    counts[order[np.cumsum(counts[order]) > MOST_PHOTOS]] = 0
    return counts.tolist()


def separate_greys(objects: Sequence[Sequence[np.ndarray]], grey_copies: int) -> list[np.ndarray]:
    """Turn each object's photos, of views × values, into `learn_map`'s objects.

    Its grey copies become an object of their own, or else the map would learn to ignore colour.
    Featureless views, whose values are zeros, are left out.
    """
    groups = []
    for photos in filter(len, objects):
        for views in np.split(np.stack(photos), [len(photos[0]) - grey_copies], axis=1):
            groups.append(views[views.any(axis=2)])
    return groups


def learn_map(
    objects: Sequence[np.ndarray],
    parts: Sequence[int],
    dimensions: int,
    weights: Sequence[float] | None = None,
    variance_floor: float = 0.3,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mean and a matrix, such that `matrix @ (values - mean)` is a view's vector.

    Each object is an array of views × values, and the values are `parts` of these sizes, end to
    end. The map makes the views of one object vary alike in all directions, and keeps the
    `dimensions` directions in which all views then vary most, the widest first.

    Before that, each value is standardised, with `variance_floor` of its part's mean variance added
    to its own, and the parts are given spreads in the proportions of `weights`.
    """
    values = np.concatenate(objects, dtype=np.float32)
    mean = values.mean(0, dtype=np.float64).astype(np.float32)
    values -= mean
    variances = np.einsum("ij,ij->j", values, values) / len(values) + 1e-9
    scales = _standardising_scales(variances, parts, variance_floor)
    scales *= np.repeat(weights or [1] * len(parts), parts)
    kept = np.sort(np.argsort(-variances * scales**2, kind="stable")[:MOST_VALUES])
    values = values.take(kept, axis=1)
    values *= scales[kept]
    sizes = np.array([len(views) for views in objects if len(views)])
    groups = np.split(values, np.cumsum(sizes)[:-1])
    centres = np.stack([views.mean(0) for views in groups])
    for views, centre in zip(groups, centres, strict=True):
        views -= centre
    centres *= np.sqrt(sizes / len(values), dtype=np.float32)[:, None]
    within = values.T @ values / len(values)
    # The mean variance within objects is added in every direction, and more where views are few.
    floor = (1 + len(kept) / len(values)) * (np.trace(within) + 1e-6) / len(mean)
    directions = _widest_directions(within, floor, centres, dimensions)
    matrix = np.zeros((directions.shape[1], len(mean)), np.float32)
    matrix[:, kept] = directions.T * scales[kept]
    return mean, matrix


def _standardising_scales(variances: np.ndarray, parts: Sequence[int], floor: float) -> np.ndarray:
    scales = np.empty_like(variances)
    for start, end in pairwise(np.cumsum([0, *parts])):
        own = variances[start:end]
        weights = 1 / (own + floor * own.mean())
        scales[start:end] = np.sqrt(weights / (weights @ own))
    return scales


def _widest_directions(
    within: np.ndarray, floor: float, centres: np.ndarray, count: int
) -> np.ndarray:
    """Return the columns v with the highest v·(W + CᵀC)·v, where v·(W + floor·I)·v = 1.

    Subspace iteration comes close, several times as fast as a whole eigendecomposition.
    """
    within[np.diag_indices_from(within)] += floor
    inverse = _inverse(within)
    shape = len(within), min(count + _SPARE_DIRECTIONS, len(within))
    basis = np.random.default_rng(0).standard_normal(shape, np.float32)
    # The ratios are close together, and so slow to tell apart. The plain variances are not.
    for _ in range(_ITERATIONS):
        basis = _orthonormal(within @ basis - floor * basis + centres.T @ (centres @ basis))
    for _ in range(_ITERATIONS):
        # This is (W + floor·I)⁻¹ (W + CᵀC) basis, with one large product in place of two.
        basis = _orthonormal(basis + inverse @ (centres.T @ (centres @ basis) - floor * basis))
    basis = _orthonormal(basis, within)
    between = centres @ basis
    _, turns = np.linalg.eigh(between.T @ between - floor * basis.T @ basis)
    return basis @ turns[:, ::-1][:, :count]


def _orthonormal(basis: np.ndarray, metric: np.ndarray | None = None) -> np.ndarray:
    """By Cholesky, which is far quicker than QR. The nudge lets columns depend on each other."""
    products = basis.T.astype(float) @ (basis if metric is None else metric @ basis)
    products[np.diag_indices_from(products)] += 1e-12 * products.trace() + 1e-60
    return (basis @ np.linalg.inv(np.linalg.cholesky(products)).T).astype(np.float32)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Invert a positive definite matrix by blocks. NumPy's way, in doubles, is much slower."""
    if (half := len(matrix) // 2) < 128:
        return np.linalg.inv(matrix)
    first = _inverse(matrix[:half, :half])
    solved = first @ matrix[:half, half:]
    second = _inverse(matrix[half:, half:] - matrix[half:, :half] @ solved)
    corner = -solved @ second
    return np.block([[first - corner @ solved.T, corner], [corner.T, second]])
