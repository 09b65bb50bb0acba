"""Runs the C on the cameras that are present: one y, or a batch across threads."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ommatid_host.solvers.matrices import Matrices
from ommatid_host.solvers.outcomes import Solution, SolverError, failure
from ommatid_native.pfp import Problem

FLOAT32_ROUNDING = 5e-7  # of ‖y‖, for a y that was summed in float32
CHUNK_ENTRIES = 4_000_000  # problems in a call × entries of A: small enough for Ctrl-C to be heard


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class System:
    """With several matrices, x holds each one's own part and then the common part.

    `noisy` says that there will be a noise bound, and `coarse` that y came as float32.
    """

    def __init__(
        self, matrices: Matrices, signed: bool, present: Sequence[int], noisy: bool, coarse: bool
    ) -> None:
        blocks, scales = matrices.prepared(balance=not noisy)
        self._matrices = [matrices.originals[camera] for camera in present]
        rounding = FLOAT32_ROUNDING if coarse and not noisy else 0.0
        self._problem = Problem([blocks[camera] for camera in present], signed, rounding)
        self._scales = np.concatenate([scales[camera] for camera in present])
        self._is_scaled = bool(np.any(self._scales != 1))
        self._bars_by_zeros = matrices.is_sparse and not signed and not noisy
        self._splits = np.cumsum([matrix.shape[0] for matrix in self._matrices])[:-1]

    def solve(
        self, y: np.ndarray, weights: np.ndarray | None, epsilon: float, threads: int | None
    ) -> np.ndarray:
        if self._is_scaled or epsilon or weights is not None or y.shape != self._scales.shape:
            y, epsilon = self._scaled(y, weights, epsilon)
        if y.ndim == 2:
            return self._solve_batch(y, weights, epsilon, threads, None)[0]
        x, outcome = self._problem.solve(y, weights, epsilon)
        if outcome < 0:
            raise failure(outcome)
        return x

    def certify(
        self, y: np.ndarray, weights: np.ndarray | None, epsilon: float, threads: int | None
    ) -> Solution:
        scaled, epsilon = self._scaled(y, weights, epsilon)
        batch = np.atleast_2d(y)
        dual = np.empty(batch.shape)
        x, pivots = self._solve_batch(np.atleast_2d(scaled), weights, epsilon, threads, dual)
        dual *= self._scales
        costs = np.broadcast_to(1.0 if weights is None else weights, x.shape)
        if self._bars_by_zeros:
            self._bound_barred_columns(dual, batch, costs)
        objective = np.multiply(costs, abs(x), np.zeros(x.shape), where=x != 0).sum(axis=1)
        residual = np.hypot.reduce(batch - self._measure(x), axis=1, initial=0)
        fields = x, objective, residual, dual, pivots
        return Solution(*(field if y.ndim == 2 else field[0] for field in fields))

    def _scaled(
        self, y: np.ndarray, weights: np.ndarray | None, epsilon: float
    ) -> tuple[np.ndarray, float]:
        rows, columns = self._problem.rows, self._problem.columns
        if y.shape[-1:] != (rows,) or y.ndim > 2:
            raise SolverError(f"y must have shape ({rows},) or (count, {rows}), not {y.shape}")
        if weights is not None and weights.shape not in ((columns,), (*y.shape[:-1], columns)):
            raise SolverError(
                f"weights must have shape ({columns},), or a row for each y, not {weights.shape}"
            )
        if not epsilon >= 0:
            raise SolverError(f"epsilon must be 0 or more, not {epsilon}")
        if not self._is_scaled:
            return y, epsilon
        with np.errstate(over="ignore"):
            scaled = y * self._scales
        if np.any(y.any(axis=-1) & (abs(scaled).max(axis=-1) < 1e-300)):
            raise SolverError("y is too small beside A: x would underflow")
        return scaled, epsilon * float(self._scales[0])

    def _solve_batch(
        self,
        y: np.ndarray,
        weights: np.ndarray | None,
        epsilon: float,
        threads: int | None,
        dual: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        threads = _cores() if threads is None else threads
        if threads < 1:
            raise SolverError(f"threads must be 1 or more, not {threads}")
        problem, count = self._problem, len(y)
        x, pivots = np.empty((count, problem.columns)), np.empty(count, np.int32)
        size = max(1, min(CHUNK_ENTRIES // (problem.rows * problem.columns), count // 4 // threads))

        def solve_chunk(first: int) -> None:
            rows = slice(first, first + size)
            own = weights if weights is None or weights.ndim == 1 else weights[rows]
            pivots[rows] = problem.solve_many(
                y[rows], own, epsilon, x[rows], None if dual is None else dual[rows]
            )
            if pivots[rows].min() < 0:
                row = first + int(np.argmax(pivots[rows] < 0))
                raise failure(pivots[row], f"row {row} of y: " if count > 1 else "")

        if threads == 1 or count <= size:
            for first in range(0, count, size):
                solve_chunk(first)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(solve_chunk, range(0, count, size)))
        return x, pivots

    def _measure(self, x: np.ndarray) -> np.ndarray:
        """Ax, for each row."""
        if len(self._matrices) == 1:
            return x @ self._matrices[0].T
        *own, common = np.split(x, len(self._matrices) + 1, axis=1)
        return np.hstack([(z + common) @ a.T for z, a in zip(own, self._matrices, strict=True)])

    def _correlate(self, c: np.ndarray) -> np.ndarray:
        """Aᵀc, for each row."""
        parts = np.split(c, self._splits, axis=1)
        own = [part @ a for part, a in zip(parts, self._matrices, strict=True)]
        return own[0] if len(own) == 1 else np.hstack([*own, sum(own)])

    def _bound_barred_columns(self, dual: np.ndarray, y: np.ndarray, costs: np.ndarray) -> None:
        """Lower c on the zeros of y, which is free, until it is inside the faces they barred."""
        nonnegative = [np.full(a.shape[0], np.all(a.data > 0)) for a in self._matrices]
        zeros = ((y == 0) & np.concatenate(nonnegative)) * self._scales
        excess, cover = self._correlate(dual) - costs, self._correlate(zeros)
        depths = np.divide(excess, cover, np.zeros(cover.shape), where=cover > 0)
        dual -= depths.max(axis=1, initial=0, keepdims=True) * zeros
