"""The paper's rivals to polytope faces pursuit. Each takes a row of `ys` for each view."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path, orthogonal_mp

RESIDUAL = 1e-6  # greedy methods stop at this share of ‖y‖


def matching_pursuit(matrix: np.ndarray, ys: np.ndarray, steps: int = 5000) -> np.ndarray:
    """Subtract the share of the column best correlated with the residual, again and again."""
    lengths = np.linalg.norm(matrix, axis=0)
    unit = matrix / lengths
    gram, correlations = unit.T @ unit, ys @ unit
    xs, views = np.zeros(correlations.shape), np.arange(len(ys))
    left = np.square(ys).sum(axis=1)
    enough = RESIDUAL**2 * left
    for _ in range(steps):
        if np.all(left <= enough):
            break
        best = abs(correlations).argmax(axis=1)
        shares = correlations[views, best]
        xs[views, best] += shares
        correlations -= shares[:, None] * gram[best]
        left -= shares**2
    return xs / lengths


def orthogonal_matching_pursuit(matrix: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Matching pursuit that refits on the whole support after each step."""
    lengths = np.linalg.norm(matrix, axis=0)
    unit = matrix / lengths
    with warnings.catch_warnings():
        # A failing run uses as many columns as there are rows, and warns that it can add no more.
        warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended", RuntimeWarning)
        return np.array([orthogonal_mp(unit, y, tol=RESIDUAL**2 * (y @ y)) for y in ys]) / lengths


def multiple_measurement_vectors(matrix: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Minimise the sum over words of their ℓ2 norm across views, which favours one support.

    All views need the same matrix. This follows the multi-task lasso down to a small penalty.
    """
    highest = np.linalg.norm(ys @ matrix, axis=0).max() / len(matrix)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        _, path, _ = lasso_path(
            matrix, ys.T, alphas=highest * np.logspace(-0.5, -3.5, 13), tol=1e-5
        )
    return path[..., -1]
