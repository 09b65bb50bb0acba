"""Checks a caller's matrices, and scales and lays them out for the C."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ommatid_host.solvers.outcomes import SolverError
from ommatid_native.pfp import Block

SPARSE_BELOW = 0.05  # the share of nonzeros under which compressed columns are faster
UNEVEN = 100  # rows whose sizes differ by more are balanced
_DOUBLE = np.dtype(np.float64)


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    if type(values) is np.ndarray and values.dtype is _DOUBLE and values.flags.carray:
        return values  # at once, since a small problem takes only microseconds
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise SolverError(f"{name} is not a rectangular array of numbers") from error
    if array.dtype.kind not in "buif":
        raise SolverError(f"{name} must hold real numbers, not {array.dtype}")
    return np.array(array, np.float64, order="C")


def is_coarse(values: ArrayLike | None) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.char == "f"


def _checked(given: Any) -> Any:
    matrix = given if sparse.issparse(given) else real_array(given, "A")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise SolverError(f"A must have rows and columns, but its shape is {matrix.shape}")
    if sparse.issparse(matrix):
        matrix = sparse.csc_array(matrix, copy=True)
        matrix.data = real_array(matrix.data, "A")
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise SolverError("A holds NaN or infinity")
    return matrix


def _peaks(sizes: Any, axis: int) -> np.ndarray:
    peaks = sizes.max(axis=axis)
    return peaks.toarray().ravel() if sparse.issparse(peaks) else peaks


def _inverse_power(sizes: np.ndarray) -> np.ndarray:
    """About 1 / sizes, in powers of two, which scale with no rounding."""
    return np.ldexp(1.0, np.clip(-np.frexp(sizes)[1], -1000, 1000))


def _geometric_scales(sizes: Any) -> np.ndarray:
    """Row scales that, with some column scales, bring the nonzeros' logarithms closest to 0."""
    entries = sparse.coo_array(sizes)
    logs, pattern = entries.copy(), entries.copy()
    logs.data, pattern.data = np.log2(entries.data), np.ones(entries.nnz)
    row_logs, row_counts = logs.sum(axis=1), np.maximum(pattern.sum(axis=1), 1)
    column_logs, column_counts = logs.sum(axis=0), np.maximum(pattern.sum(axis=0), 1)
    rows = np.zeros(len(row_logs))
    for _ in range(20):
        rows = (row_logs - pattern @ ((column_logs - rows @ pattern) / column_counts)) / row_counts
    return np.exp2(np.clip(-rows, -500, 500))


def _row_scales(matrix: Any, balance: bool) -> np.ndarray:
    """Scales that bring A near 1. The pursuit minds neither A's nor a column's size in between."""
    sizes = abs(matrix)
    columns = _peaks(sizes, 0)
    scales = np.full(matrix.shape[0], 1.0)
    if columns.any() and not 1e-10 < columns.max() < 1e10:
        scales *= _inverse_power(columns.max())
    columns = columns * scales[0]
    rows = _peaks(sizes * _inverse_power(columns), 1)
    if balance and rows.max() > UNEVEN * rows.min(where=rows > 0, initial=np.inf):
        scales = _geometric_scales(sizes)
        for _ in range(4):
            columns = _peaks(sizes * scales[:, None], 0)
            scales = _inverse_power(_peaks(sizes * _inverse_power(columns), 1))
        columns = _peaks(sizes * scales[:, None], 0)
        scales, columns = scales * _inverse_power(columns.max()), columns / columns.max()
    if np.any((columns < 1e-70) & (_peaks(sizes, 0) > 0)):
        raise SolverError("the columns of A differ in size by a factor of more than 1e60")
    return scales


class Matrices:
    """A private copy of equally wide matrices, one above the other."""

    def __init__(self, given: Sequence[Any]) -> None:
        matrices = [_checked(matrix) for matrix in given]
        widths = sorted({matrix.shape[1] for matrix in matrices})
        if len(widths) > 1:
            raise SolverError(f"the matrices must be equally wide, but have {widths} columns")
        self.width: int = widths[0]
        self.heights: list[int] = [matrix.shape[0] for matrix in matrices]
        nonzeros = sum(m.nnz if sparse.issparse(m) else np.count_nonzero(m) for m in matrices)
        self.is_sparse = nonzeros < SPARSE_BELOW * self.width * sum(self.heights)
        self.originals = [
            sparse.csc_array(m) if self.is_sparse else m.toarray() if sparse.issparse(m) else +m
            for m in matrices
        ]
        self._prepared: dict[bool, tuple[list[Block], list[np.ndarray]]] = {}

    def prepared(self, balance: bool) -> tuple[list[Block], list[np.ndarray]]:
        """Each matrix with its rows scaled, and the scales.

        Balancing rows against each other leaves Ax = y as it is, but would bend a noise bound.
        """
        if balance not in self._prepared:
            stack = sparse.vstack if self.is_sparse else np.vstack
            whole = stack(self.originals) if len(self.originals) > 1 else self.originals[0]
            scales = np.split(_row_scales(whole, balance), np.cumsum(self.heights)[:-1])
            other = self._prepared.get(not balance)
            if other and all(map(np.array_equal, scales, other[1])):
                self._prepared[balance] = other
            else:
                self._prepared[balance] = list(map(self._block, self.originals, scales)), scales
        return self._prepared[balance]

    def _block(self, matrix: Any, scales: np.ndarray) -> Block:
        if self.is_sparse:
            values = matrix.data * scales[matrix.indices]
            return Block.sparse(len(scales), matrix.indptr, matrix.indices, values)
        return Block.dense(matrix if np.all(scales == 1) else matrix * scales[:, None])
