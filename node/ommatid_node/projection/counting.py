"""Payloads of distinct words: each measurement counts the view's words in one row of a 0/1 matrix.

docs/payload.md gives the format.
"""

from bisect import bisect_right
from functools import lru_cache
from math import comb, isqrt
from typing import NamedTuple

import numpy as np

from ommatid_native.projection import BLOCKS, CHECK_BITS, MAX_WORDS, ROUND_BITS, CountingKernel
from ommatid_node.errors import PayloadError
from ommatid_node.projection.payload import TAG_SIZE, ProjectionSettings, random_integers

_SEAL_BITS = ROUND_BITS + CHECK_BITS
# Far more than could be recovered. It bounds the work that a forged count can cause.
_MAX_WORDS_PER_BYTE = 6


@lru_cache(maxsize=4096)
def bytes_for(word_count: int, count: int) -> int:
    """Return the payload size from which `count` words come back with no help from a prior."""
    information = (comb(word_count, count) - 1).bit_length()
    margin = 5 * isqrt(information) + information // 5 + information * count // word_count
    return TAG_SIZE + len(_count_bytes(count)) + -(-(_SEAL_BITS + information + margin) // 8)


@lru_cache(maxsize=256)
def words_within(word_count: int, budget: int) -> int:
    """Return how many words, from a vocabulary of `word_count`, a payload of `budget` B carries."""
    counts = range(1, min(word_count // 4, 2 * budget, MAX_WORDS) + 1)
    return bisect_right(counts, budget, key=lambda count: bytes_for(word_count, count))


def _count_bytes(count: int) -> bytes:
    return bytes([count]) if count < 0x80 else (0x8000 | count).to_bytes(2, "big")


def _rows_for(word_count: int, count: int) -> int:
    """About one word to a row: a third of the rows are then empty, and rule out all their words."""
    return max(min(count, word_count // 12), 12)


def _shuffled(count: int, *key: object) -> np.ndarray:
    return np.sort(random_integers(count, *key) << 16 | np.arange(count)) & 0xFFFF


class CountingMatrix:
    """Blocks of `rows` rows, each of which holds every word once.

    The words are shuffled, and cut into groups of `rows`. Each block turns each group by its own
    shift, so the matrix is one small table, whatever the number of words.
    """

    def __init__(self, positions: np.ndarray, checks: np.ndarray, rows: int, *key: object):
        self.rows = rows
        group = np.arange(-(-len(positions) // rows))
        draws = random_integers(BLOCKS * len(group), "shifts", *key, rows).reshape(BLOCKS, -1)
        draws[0] = 0
        # The next blocks spell out the group's number in base `rows`, so no two columns are equal.
        block, unit = 1, 1
        while unit < len(group):
            digits = _shuffled(rows, "digits", *key, rows, block)
            draws[block] = draws[block, group % unit] + digits[group // unit % rows]
            block, unit = block + 1, unit * rows
        self.shifts = draws % rows
        self.kernel = CountingKernel(rows, positions, self.shifts.astype(np.uint16), checks)


class Counts(NamedTuple):
    """A payload, read. `y` holds the first rows of Ax, and may end inside a block."""

    matrix: CountingMatrix
    round: int
    word_total: int
    check: int
    y: np.ndarray


class CountingCode:
    """Writes and reads one camera's payloads."""

    def __init__(self, profile: ProjectionSettings, slot: int):
        self._word_count, self._slot = profile.word_count, slot
        self._key = (profile.seed, slot)
        self._tag = profile.tag.to_bytes(TAG_SIZE, "big")
        self.positions = _shuffled(self._word_count, "positions", *self._key).astype(np.uint16)
        self._checks = random_integers(self._word_count, "checks", *self._key).astype(np.uint16)
        self._matrix = lru_cache(maxsize=128)(self._build_matrix)

    def _build_matrix(self, round: int, count: int) -> CountingMatrix:
        rows = _rows_for(self._word_count, count)
        return CountingMatrix(self.positions, self._checks, rows, *self._key, round)

    def pack(self, ranked: np.ndarray, budget: int, round: int) -> tuple[np.ndarray, bytes]:
        words = ranked[: words_within(self._word_count, budget)]
        return words, self.write(words, bytes_for(self._word_count, len(words)), round)

    def write(self, words: np.ndarray, size: int, round: int = 0) -> bytes:
        """Return `size` bytes of measurements of all `words`, whether or not that is enough."""
        head = self._tag + _count_bytes(len(words))
        kernel = self._matrix(round, len(words)).kernel
        return head + kernel.pack(words, round << CHECK_BITS | self._slot, size - len(head))

    def read(self, payload: bytes) -> Counts:
        """Parse a payload whose tag has been checked."""
        start = TAG_SIZE + (2 if payload[TAG_SIZE] & 0x80 else 1)
        if len(payload) < start + 2:
            raise PayloadError(f"the payload is cut short, at {len(payload)} bytes")
        count = int.from_bytes(payload[TAG_SIZE:start], "big") & 0x7FFF
        if count > min(self._word_count, _MAX_WORDS_PER_BYTE * len(payload), MAX_WORDS):
            raise PayloadError(f"the payload is damaged: {len(payload)} bytes claim {count} words")
        seal = (payload[start] << 8 | payload[start + 1]) >> (16 - _SEAL_BITS)
        round, check = divmod(seal, 1 << CHECK_BITS)
        matrix = self._matrix(round, count)
        try:
            return Counts(matrix, round, count, check, matrix.kernel.unpack(payload[start:], count))
        except ValueError as error:
            raise PayloadError(f"the payload is damaged: {error}") from None

    def check(self, words: np.ndarray) -> int:
        """Return the check bits that this camera sends with these words."""
        return (self._slot + int(self._checks.take(words).sum())) % (1 << CHECK_BITS)
