"""Projection by a counting matrix, with the range coding of its rows, and by a Gaussian one."""

from functools import cache

import numpy as np

from ommatid_native._kernels import ffi, lib
from ommatid_native.arrays import pointer

MAX_VOCABULARY: int = lib.COUNTING_MAX_VOCABULARY
MAX_WORDS: int = lib.COUNTING_MAX_WORDS
MAX_ROWS: int = lib.COUNTING_MAX_ROWS
GAUSSIAN_MAX_WORDS: int = lib.GAUSSIAN_MAX_WORDS
BLOCKS: int = lib.COUNTING_BLOCKS
ROUND_BITS: int = lib.COUNTING_ROUND_BITS
CHECK_BITS: int = lib.COUNTING_CHECK_BITS


@cache
def _binomial_odds() -> np.ndarray:
    """Cumulative shares of 65536 for a row's count, by its open words and its mean. In integers."""
    trials = np.arange(1, lib.COUNTING_TRIALS + 1, dtype=np.int64)[:, None]
    trials[-1] *= 2
    mean = np.minimum(2 * np.arange(lib.COUNTING_LEVELS) + 1, 31 * trials)  # in 32nds
    terms = [np.full_like(mean, 1 << 20)]
    for count in range(1, lib.COUNTING_SYMBOLS):
        terms.append(terms[-1] * (trials - count + 1) * mean // (count * (32 * trials - mean)))
    sums = np.stack([np.zeros_like(mean), *terms], axis=-1).cumsum(axis=-1)
    # Each symbol keeps one share, so that any count can be written.
    shares = sums * (65536 - len(terms)) // sums[..., -1:] + np.arange(len(terms) + 1)
    return shares.astype(np.int32)


class CountingMatrix:
    """Packs and unpacks y = Ax for the matrix that projection.h describes."""

    def __init__(self, rows: int, positions: np.ndarray, shifts: np.ndarray, checks: np.ndarray):
        self._word_count = word_count = len(positions)
        if not (0 < word_count <= MAX_VOCABULARY and 0 < rows <= MAX_ROWS):
            raise ValueError(f"no counting matrix has {word_count} columns and {rows} rows a block")
        groups = -(-word_count // rows)
        shifts = shifts.copy()  # so that nothing can change what is checked here
        self._tables = (
            pointer(positions, np.uint16, (word_count,)),
            pointer(shifts, np.uint16, (BLOCKS, groups)),
            pointer(checks, np.uint16, (word_count,)),
            ffi.from_buffer("int32_t[]", _binomial_odds()),
        )
        if groups > lib.COUNTING_MAX_GROUPS or shifts.max() >= rows or shifts[0].any():
            raise ValueError("there are too many groups, or a shift is out of range")
        self._matrix = ffi.new("counting_matrix *", (word_count, rows, groups, *self._tables))

    def pack(self, words: np.ndarray, header: int, size: int) -> bytes:
        """Return `size` bytes: the header with the words' checks added, then the rows that fit."""
        count = len(words)
        source, out = pointer(words, np.int32, (count,)), ffi.new("uint8_t[]", size)
        if lib.counting_pack(self._matrix, source, count, header, out, size):
            raise ValueError(f"expected up to {MAX_WORDS} words, each below {self._word_count}")
        return ffi.buffer(out)[:]

    def unpack(self, data: bytes, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the nonzero y, the positions that no empty row rules out, and each one's rows."""
        if not 0 <= count <= MAX_WORDS:
            raise ValueError(f"a view has up to {MAX_WORDS} words, not {count}")
        positions_at = BLOCKS * count
        rows_at = positions_at + self._word_count
        room = np.empty(rows_at + BLOCKS * self._word_count, np.int32)
        source, out = ffi.from_buffer("uint8_t[]", data), ffi.from_buffer("int32_t[]", room)
        shape = lib.counting_unpack(
            self._matrix, count, source, len(source), out, out + positions_at, out + rows_at
        )
        columns, blocks = shape.columns, shape.blocks
        return (
            room[: shape.rows],
            room[positions_at : positions_at + columns],
            room[rows_at : rows_at + columns * blocks].reshape(columns, blocks),
        )


def gaussian_project(columns: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, int]:
    """Sum the words' rows of the int8 `columns`. Returns int8 y and a step: y × step is the sum."""
    word_count, rows = columns.shape
    y = np.empty(rows, np.int8)
    count = len(words)
    step = lib.gaussian_project(
        pointer(columns, np.int8, (word_count, rows)),
        word_count,
        rows,
        pointer(words, np.int32, (count,)),
        count,
        pointer(y, np.int8, (rows,)),
    )
    if step < 0:
        raise ValueError(
            f"expected up to {lib.GAUSSIAN_MAX_ROWS} rows and {GAUSSIAN_MAX_WORDS} words, "
            f"each below {word_count}"
        )
    return y, step
