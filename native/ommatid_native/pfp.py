"""Polytope faces pursuit. Outcomes are a count of pivots or, if negative, an error below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ommatid_native._kernels import ffi, lib
from ommatid_native.arrays import aligned_zeros, pointer

INFEASIBLE: int = lib.PFP_INFEASIBLE
TOO_MANY_PIVOTS: int = lib.PFP_TOO_MANY_PIVOTS
ILL_CONDITIONED: int = lib.PFP_ILL_CONDITIONED
BAD_MEASUREMENT: int = lib.PFP_BAD_MEASUREMENT
BAD_WEIGHT: int = lib.PFP_BAD_WEIGHT
NO_MEMORY: int = lib.PFP_NO_MEMORY
MAX_INDEX = 2**31 - 64
_DOUBLES = ffi.typeof("double[]")


def _sketch(columns: np.ndarray, lengths: np.ndarray) -> dict[str, Any]:
    """The copy that pfp_panel.h describes, made a panel at a time to stay in the cache."""
    panel = lib.PFP_PANEL
    words = aligned_zeros((-(-len(columns) // panel), columns.shape[1] // 4, panel), np.uint32)
    units, errors = np.empty(len(columns)), np.empty(len(columns))
    for first in range(0, len(columns), panel):
        part = slice(first, first + panel)
        peaks = abs(columns[part]).max(axis=1)
        units[part] = np.where(peaks > 0, peaks, 1) / 127
        wanted = columns[part] / units[part, None]
        levels = np.rint(wanted)
        errors[part] = np.linalg.norm(wanted - levels, axis=1)
        words[first // panel, :, : len(peaks)] = (levels + 128).astype(np.uint8).view("<u4").T
    worst = np.max(errors * units / np.where(lengths > 0, lengths, np.inf))
    return {"sketch": words, "sketch_units": units, "sketch_error": worst}


class Block:
    """A private copy of one matrix, laid out for the C. Its entries must be finite."""

    def __init__(self, shape: tuple[int, int], **fields: Any) -> None:
        if not all(0 < size <= MAX_INDEX for size in shape):
            raise ValueError(f"cannot solve with a matrix of shape {shape}")
        self.rows, self.columns = shape
        self.is_dense = "sketch" in fields
        # The pointers keep their arrays alive.
        self.fields = {"rows": self.rows, "columns": self.columns} | {
            name: pointer(field, field.dtype.type, field.shape)
            if isinstance(field, np.ndarray)
            else field
            for name, field in fields.items()
        }

    @classmethod
    def dense(cls, matrix: np.ndarray) -> "Block":
        rows, count = matrix.shape
        columns = aligned_zeros((count, -(-rows // 8) * 8), np.float64)
        columns[:, :rows] = matrix.T
        lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
        fields = _sketch(columns, lengths)
        if np.all((lengths == 0) | ((lengths > 1e-25) & (lengths < 1e25))):
            fields["rounded"] = aligned_zeros((count, -(-rows // 16) * 16), np.float32)
            fields["rounded"][:, : columns.shape[1]] = columns
        return cls((rows, count), values=columns, lengths=lengths, **fields)

    @classmethod
    def sparse(
        cls, rows: int, starts: np.ndarray, indices: np.ndarray, values: np.ndarray
    ) -> "Block":
        """Take compressed sparse columns, with no row repeated in a column."""
        starts, indices = np.array(starts, np.int64), np.array(indices, np.int64)
        values, degrees = np.array(values, np.float64), np.diff(starts)
        if not (
            starts.ndim == 1
            and indices.shape == values.shape == (starts[-1],)
            and starts[0] == 0
            and starts[-1] <= MAX_INDEX
            and np.all(degrees >= 0)
            and np.all((indices >= 0) & (indices < rows))
        ):
            raise ValueError("the compressed columns are inconsistent")
        owners = np.repeat(np.arange(len(degrees)), degrees)
        lengths = np.sqrt(np.bincount(owners, values**2, len(degrees)))
        degree = int(degrees.max(initial=0))
        is_regular = (
            degree > 0 and degrees.min() == degree and np.all(values == values[::degree][owners])
        )
        return cls(
            (rows, len(degrees)),
            degree=degree if is_regular else 0,
            values=values[::degree].copy() if is_regular else values,
            starts=starts.astype(np.int32),
            indices=indices.astype(np.int32),
            lengths=lengths,
            nonnegative=bool(np.all(values > 0)),
        )


class Problem:
    """One block as it is, or several as the sparse innovation model (see pfp.h)."""

    def __init__(self, blocks: Sequence[Block], signed: bool, rounding: float = 0.0) -> None:
        if len({(block.columns, block.is_dense) for block in blocks}) != 1:
            raise ValueError("blocks must be equally wide, and all dense or all sparse")
        self.rows = sum(block.rows for block in blocks)
        self.columns = blocks[0].columns * (len(blocks) + (len(blocks) > 1))
        if max(self.rows, self.columns) > MAX_INDEX:
            raise ValueError("the blocks are too large together")
        self._owners = list(blocks)
        self._blocks = ffi.new("pfp_block[]", [block.fields for block in blocks])
        max_pivots = min(1000 + 200 * min(self.rows, self.columns), MAX_INDEX // 2)
        self._fields = [self._blocks, len(blocks), signed, max_pivots, rounding]
        self._exact = ffi.new("pfp_problem *", self._fields)

    def _with_bound(self, epsilon: float) -> Any:
        return ffi.new("pfp_problem *", [*self._fields, epsilon])

    def solve(
        self, y: np.ndarray, weights: np.ndarray | None, epsilon: float
    ) -> tuple[np.ndarray, int]:
        """Return x and the outcome."""
        x = np.empty(self.columns)
        return x, lib.pfp_solve(
            self._with_bound(epsilon) if epsilon else self._exact,
            pointer(y, np.float64, (self.rows,)),
            ffi.NULL if weights is None else pointer(weights, np.float64, x.shape),
            ffi.from_buffer(_DOUBLES, x),
            ffi.NULL,
        )

    def solve_many(
        self,
        y: np.ndarray,
        weights: np.ndarray | None,
        epsilon: float,
        x: np.ndarray,
        dual: np.ndarray | None,
    ) -> np.ndarray:
        """Fill a row of `x` and `dual` for each row of `y`, and return the outcomes."""
        count, shape = len(y), (len(y), self.columns)
        shared = weights is None or np.ndim(weights) == 1
        outcomes = np.empty(count, np.int32)
        lib.pfp_solve_many(
            self._with_bound(epsilon),
            count,
            pointer(y, np.float64, (count, self.rows)),
            ffi.NULL if weights is None else pointer(weights, np.float64, shape[shared:]),
            0 if shared else self.columns,
            pointer(x, np.float64, shape),
            ffi.NULL if dual is None else pointer(dual, np.float64, y.shape),
            pointer(outcomes, np.int32, (count,)),
        )
        return outcomes


def pursue_counts(
    rows: np.ndarray, y: np.ndarray, weights: np.ndarray, max_pivots: int
) -> tuple[np.ndarray, int]:
    """Minimise weights·x subject to Ax = y and x ≥ 0, with no set-up.

    Column j of A holds ones in the distinct rows rows[j]. `rows` is int32, and the
    others are float64. Returns x, all zero after an error, and the outcome.
    """
    columns, degree = rows.shape
    x = np.zeros(columns)
    outcome = lib.pfp_solve_counts(
        len(y),
        columns,
        degree,
        pointer(rows, np.int32, (columns, degree)),
        pointer(y, np.float64, (len(y),)),
        pointer(weights, np.float64, x.shape),
        max_pivots,
        ffi.from_buffer(_DOUBLES, x),
    )
    if outcome == lib.PFP_BAD_COLUMN:
        raise ValueError("each column needs rows within y")
    return x, outcome
