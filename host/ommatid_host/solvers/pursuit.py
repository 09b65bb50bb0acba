"""The solvers as a library. docs/solver.md is their manual."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ommatid_host.solvers.matrices import Matrices, is_coarse, real_array
from ommatid_host.solvers.outcomes import Solution, SolverError
from ommatid_host.solvers.system import System
from ommatid_node.projection.payload import SLOTS


class PFP:
    """Polytope faces pursuit: minimise Σ weights·|x| subject to ‖y − Ax‖₂ ≤ epsilon.

    `A` is an m×n array or SciPy sparse matrix, and is copied. x is nonnegative unless `signed`.
    Every answer has been checked against a dual certificate; otherwise `SolverError` is raised,
    or its subclass `InfeasibleError`. One instance may be used from many threads.
    """

    def __init__(self, A: Any, *, signed: bool = False) -> None:
        self._matrices, self._signed = Matrices([A]), bool(signed)
        self._system = cache(partial(System, self._matrices, self._signed, [0]))
        self._system(False, False)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), signed=self._signed), (self._matrices.originals[0],)

    def solve(
        self,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        epsilon: float = 0.0,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return x of shape (n,) for y of shape (m,), or (count, n) for a batch of (count, m).

        `weights` is (n,) or has a row for each y. They are 1 by default; 0 makes a column free,
        and infinity bars it. A batch runs on `threads` threads, by default one for each core.
        """
        costs = None if weights is None else real_array(weights, "weights")
        system = self._system(bool(epsilon), is_coarse(y))
        return system.solve(real_array(y, "y"), costs, epsilon, threads)

    def certify(
        self,
        y: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        epsilon: float = 0.0,
        threads: int | None = None,
    ) -> Solution:
        """Like `solve`, but also return the objective, the residual and the dual certificate."""
        costs = None if weights is None else real_array(weights, "weights")
        system = self._system(bool(epsilon), is_coarse(y))
        return system.certify(real_array(y, "y"), costs, epsilon, threads)


class SIM:
    """The sparse innovation model: yᵢ = Aᵢ(zᵢ + x̃), with a common part x̃ and innovations zᵢ.

    Minimises ‖x̃‖₁ + Σ‖zᵢ‖₁ by polytope faces pursuit, without forming the stacked matrix.
    `matrices` holds one for each of L = 2 to 16 cameras; all have n columns.
    """

    def __init__(self, matrices: Sequence[Any], *, signed: bool = False) -> None:
        if not 2 <= len(matrices) <= len(SLOTS):
            raise SolverError(f"SIM takes 2 to {len(SLOTS)} matrices, not {len(matrices)}")
        self._matrices, self._signed = Matrices(matrices), bool(signed)
        self._matrices.prepared(balance=True)
        self._system = lru_cache(maxsize=256)(partial(System, self._matrices, self._signed))
        self._shape = len(matrices) + 1, self._matrices.width

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), signed=self._signed), (self._matrices.originals,)

    def solve(
        self,
        ys: Sequence[ArrayLike | None],
        *,
        weights: ArrayLike | None = None,
        epsilon: float = 0.0,
        threads: int | None = None,
    ) -> np.ndarray:
        """Return the views zᵢ + x̃, of shape (L, n), or (count, L, n) for a batch.

        `ys` holds each camera's y, or its batch of them, or None if the camera is missing. A
        missing camera's view is x̃. `weights` must broadcast to (L + 1, n), with a row for each
        innovation and the last for x̃. `epsilon` bounds the residuals of all cameras together.
        """
        system, y, costs, places = self._pose(ys, weights, epsilon)
        parts = self._spread(system.solve(y, costs, epsilon, threads), places)
        return parts[..., :-1, :] + parts[..., -1:, :]

    def certify(
        self,
        ys: Sequence[ArrayLike | None],
        *,
        weights: ArrayLike | None = None,
        epsilon: float = 0.0,
        threads: int | None = None,
    ) -> Solution:
        """Like `solve`, with the proof. x has the parts, in the layout of the weights.

        The dual point runs through the rows of the cameras that are present.
        """
        system, y, costs, places = self._pose(ys, weights, epsilon)
        solution = system.certify(y, costs, epsilon, threads)
        return replace(solution, x=self._spread(solution.x, places))

    def _pose(
        self, ys: Sequence[ArrayLike | None], weights: ArrayLike | None, epsilon: float
    ) -> tuple[System, np.ndarray, np.ndarray | None, tuple[Any, Any]]:
        """The system, its y and weights, and the index of its unknowns among the parts."""
        cameras, width = self._shape[0] - 1, self._shape[1]
        if len(ys) != cameras:
            raise SolverError(f"expected a y or None for each of {cameras} cameras, not {len(ys)}")
        given = {camera: real_array(y, "y") for camera, y in enumerate(ys) if y is not None}
        if not given:
            raise SolverError("every camera is missing")
        batch = next(iter(given.values())).shape[:-1]
        for camera, y in given.items():
            if y.shape != (shape := (*batch, self._matrices.heights[camera])):
                raise SolverError(f"ys[{camera}] must have shape {shape}, not {y.shape}")
        system = self._system(tuple(given), bool(epsilon), any(map(is_coarse, ys)))
        y, rows = np.concatenate(list(given.values()), axis=-1), [*given, cameras]
        if weights is None:
            return system, y, None, (rows if len(given) > 1 else [cameras], slice(None))
        costs = real_array(weights, "weights")
        try:
            costs = np.broadcast_to(costs, self._shape)
        except ValueError:
            raise SolverError(f"weights of shape {costs.shape} do not fit {self._shape}") from None
        if len(given) > 1:
            return system, y, costs[rows].ravel(), (rows, slice(None))
        # A lone camera's two parts have the same columns, so each entry goes to the cheaper.
        cheaper = np.where(costs[rows[0]] < costs[cameras], rows[0], cameras)
        return system, y, costs[rows].min(axis=0), (cheaper[None], np.arange(width))

    def _spread(self, x: np.ndarray, places: tuple[Any, Any]) -> np.ndarray:
        batch, (rows, columns) = x.shape[:-1], places
        parts = np.zeros(batch + self._shape)
        parts[..., rows, columns] = x.reshape(*batch, len(rows), self._shape[1])
        return parts
