"""Projection by a counting matrix, and the range coding of its measurements."""

from functools import cache

import numpy as np

from ommatid_native._kernels import ffi, lib
from ommatid_native.arrays import pointer

MAX_WORDS: int = lib.COUNTING_MAX_WORDS
BLOCKS: int = lib.COUNTING_BLOCKS
ROUND_BITS: int = lib.COUNTING_ROUND_BITS
CHECK_BITS: int = lib.COUNTING_CHECK_BITS


@cache
def _binomial_odds(trials: int) -> np.ndarray:
    """Cumulative shares of 65536 for a row's count, at each level of its mean. Integers only."""
    mean = np.minimum(2 * np.arange(lib.COUNTING_LEVELS, dtype=np.int64) + 1, 10 * trials)  # 16ths
    terms = [np.full_like(mean, 1 << 20)]
    for count in range(1, lib.COUNTING_SYMBOLS):
        terms.append(terms[-1] * (trials - count + 1) * mean // (count * (16 * trials - mean)))
    sums = np.cumsum([np.zeros_like(mean), *terms], axis=0).T
    # Each symbol keeps one share, so that any count can be written.
    shares = sums * (65536 - len(terms)) // sums[:, -1:] + np.arange(len(terms) + 1)
    return np.ascontiguousarray(shares, np.int32)


class CountingKernel:
    """Packs and unpacks y = Ax for the matrix that projection.h describes."""

    def __init__(self, rows: int, positions: np.ndarray, shifts: np.ndarray, checks: np.ndarray):
        if not 1 <= rows <= MAX_WORDS:
            raise ValueError(f"a block has 1 to {MAX_WORDS} rows, not {rows}")
        word_count = len(positions)
        groups = -(-word_count // rows)
        odds = _binomial_odds(min(groups, 64))
        self._rows = rows
        # Copies, so that nothing can change what is checked here.
        positions, shifts = positions.copy(), shifts.copy()
        self._tables = (
            pointer(positions, np.uint16, (word_count,)),
            pointer(shifts, np.uint16, (BLOCKS, groups)),
            pointer(checks, np.uint16, (word_count,)),
            pointer(odds, np.int32, odds.shape),
        )
        if positions.max() >= word_count or shifts.max() >= rows:
            raise ValueError("a position or a shift is out of range")
        self._matrix = ffi.new("counting_matrix *", (word_count, rows, groups, *self._tables))

    def pack(self, words: np.ndarray, seal: int, size: int) -> bytes:
        """Return `size` bytes: the seal with the words' checks added, then the rows that fit."""
        count = len(words)
        out = ffi.new("uint8_t[]", size)
        if lib.counting_pack(
            self._matrix, pointer(words, np.int32, (count,)), count, seal, out, size
        ):
            raise ValueError(f"expected up to {MAX_WORDS} words below {self._matrix.word_count}")
        return ffi.buffer(out)[:]

    def unpack(self, data: bytes, count: int) -> np.ndarray:
        """Return the rows of y that `data` settles. Raises ValueError if they are impossible."""
        if not 0 <= count <= MAX_WORDS:
            raise ValueError(f"a view has up to {MAX_WORDS} words, not {count}")
        y = np.empty(BLOCKS * self._rows, np.int32)
        source = ffi.from_buffer("uint8_t[]", data)
        settled = lib.counting_unpack(
            self._matrix, count, source, len(source), ffi.from_buffer("int32_t[]", y)
        )
        if settled < 0:
            raise ValueError(f"its measurements add up to more than its {count} words")
        return y[:settled]
