"""Payloads of distinct words: each measurement counts the view's words in one row of a 0/1 matrix.

docs/payload.md gives the format.
"""

from bisect import bisect_right
from functools import cache, lru_cache
from math import comb, isqrt
from typing import NamedTuple

import numpy as np

from ommatid_native.projection import (
    BLOCKS,
    CHECK_BITS,
    MAX_ROWS,
    MAX_WORDS,
    ROUND_BITS,
    CountingMatrix,
)
from ommatid_node.errors import PayloadError
from ommatid_node.projection.payload import (
    SLOTS,
    TAG_SIZE,
    Projection,
    ProjectionSettings,
    random_integers,
)

_HEADER_BITS = ROUND_BITS + CHECK_BITS


@lru_cache(maxsize=4096)
def bytes_for(word_count: int, count: int) -> int:
    """Return the payload size from which `count` words come back with no help from a prior."""
    information = (comb(word_count, count) - 1).bit_length()
    # Fitted to where polytope faces pursuit recovers 99.7% of views of uniformly random words.
    margin = 12 + information // 15 + 4 * information * count // (5 * word_count) + count**2 // 2048
    return TAG_SIZE + len(_count_bytes(count)) + -(-(_HEADER_BITS + information + margin) // 8)


@lru_cache(maxsize=256)
def words_within(word_count: int, budget: int) -> int:
    """Return how many words, from a vocabulary of `word_count`, a payload of `budget` B carries."""
    counts = range(1, min(word_count // 4, MAX_WORDS) + 1)
    return bisect_right(counts, budget, key=lambda count: bytes_for(word_count, count))


def _count_bytes(count: int) -> bytes:
    return bytes([count]) if count < 0x80 else (0x8000 | count).to_bytes(2, "big")


def _rows_for(word_count: int, count: int) -> int:
    """Return the rows of a block, such that three blocks leave about four candidates a word.

    That is where recovery needs the fewest bits. Most rows are then empty.
    """
    rows = round((word_count * count * count * 5 // 16) ** (1 / 3)) - count // 3
    return min(max(rows, isqrt(word_count) + 1), MAX_ROWS)


@lru_cache(maxsize=1024)
def _shifts(word_count: int, rows: int) -> np.ndarray:
    """Return each block's turn of each group of `rows` words.

    Two words that share two rows make it likely that other words give the same y. So the first
    blocks, which carry nearly all the bits, are chosen to have as few such pairs as they can.
    """
    groups = -(-word_count // rows)
    shifts = random_integers(BLOCKS * groups, "shifts", rows).reshape(BLOCKS, groups) % rows
    shifts[0] = 0
    for block in range(1, 4):
        preference = random_integers(2 * rows, "preference", rows, block) >> 16
        earlier = np.arange(block)
        # By earlier block: the groups so far at each distance from it. Doubled, to turn by slicing.
        taken = np.zeros((block, 2, rows), np.int64)
        doubled = taken.reshape(block, -1)
        for group, turns in enumerate(shifts[:block].T.tolist()):
            start = shifts[block, group]
            cost = preference[start : start + rows].copy()
            for distances, turn in zip(doubled, turns, strict=True):
                cost += distances[rows - turn : 2 * rows - turn]
            shifts[block, group] = best = cost.argmin()
            taken[earlier, :, best - shifts[:block, group]] += 1 << 16
    return shifts.astype(np.uint16)


@lru_cache(maxsize=8)
def _checks(word_count: int, seed: int) -> np.ndarray:
    return random_integers(word_count, "checks", seed).astype(np.uint16)


class Counts(NamedTuple):
    """What a payload says: `total` of the `candidates` were sent, and y[r] of them are in row r."""

    total: int
    round: int
    y: np.ndarray
    candidates: np.ndarray  # the words that no empty row rules out
    rows: np.ndarray  # candidates × blocks


class CountingProjection(Projection):
    """Slots and rounds differ in how they shuffle the words among the columns of one matrix."""

    def __init__(self, profile: ProjectionSettings, slot: int):
        super().__init__(profile, slot)
        self._shuffle = cache(self._make_shuffle)
        self._matrix = lru_cache(maxsize=256)(self._make_matrix)

    def _make_shuffle(self, round: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the word at each position, and the position of each word."""
        order = np.arange(self._word_count)
        draws = random_integers(self._word_count, "shuffle", self._seed, self._slot, round)
        words = (np.sort(draws << 16 | order) & 0xFFFF).astype(np.int32)
        positions = np.empty(self._word_count, np.uint16)
        positions[words] = order
        return words, positions

    def _make_matrix(self, round: int, count: int) -> CountingMatrix:
        rows = _rows_for(self._word_count, count)
        shifts, checks = _shifts(self._word_count, rows), _checks(self._word_count, self._seed)
        return CountingMatrix(rows, self._shuffle(round)[1], shifts, checks)

    def capacity(self, budget: int) -> int:
        return words_within(self._word_count, budget)

    def size(self, count: int, budget: int) -> int:
        return bytes_for(self._word_count, count)

    def write(self, words: np.ndarray, size: int, round: int = 0) -> bytes:
        head = self._tag.to_bytes(TAG_SIZE, "big") + _count_bytes(len(words))
        # Under another slot or round the same positions come back, and only this fails the check.
        header = round << CHECK_BITS | round * len(SLOTS) + self._slot
        return head + self._matrix(round, len(words)).pack(words, header, size - len(head))

    def check(self, payload: bytes) -> tuple[int, bytes]:
        """Return the number of words and the coded rest of a payload whose tag has been checked."""
        start = TAG_SIZE + (2 if payload[TAG_SIZE] & 0x80 else 1)
        if len(payload) < start + 2:
            raise PayloadError(f"the payload is cut short, at {len(payload)} bytes")
        count = int.from_bytes(payload[TAG_SIZE:start], "big") & 0x7FFF
        if count > min(self._word_count, MAX_WORDS):
            raise PayloadError(f"the payload is damaged: it claims {count} words")
        return count, payload[start:]

    def read(self, payload: bytes) -> Counts:
        count, coded = self.check(payload)
        round = coded[0] >> (8 - ROUND_BITS)
        y, positions, rows = self._matrix(round, count).unpack(coded, count)
        return Counts(count, round, y, self._shuffle(round)[0].take(positions), rows)
