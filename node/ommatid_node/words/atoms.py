"""Spells a vector in words, and reads it back: each word is an atom, and the atoms add up to it.

An atom is a row of a Hadamard matrix under one of 32 sets of random signs. Any number of words
spell the same vector: more of them spell it more exactly.
"""

from collections.abc import Sequence
from functools import cache
from math import isqrt

import numpy as np

from ommatid_native.atoms import BLOCKS, ROWS, pursue
from ommatid_node.projection.payload import random_bytes

WORD_COUNT = ROWS * BLOCKS
DIMENSIONS = 120
# An atom's product with the direction of 20 words is normal, with a deviation of 1. Its mean is 0,
# or this, as measured, for the atoms of 57 words that spell the same vector.
_CHOSEN_PRODUCT = 1.8
_WORDS_AT_ONCE = 8192  # so that their atoms stay in the cache


def spell(vector: np.ndarray, count: int) -> np.ndarray:
    """Return `count` different words for an int16 vector of any scale, and none for zeros."""
    padded = np.zeros(ROWS, np.int16)
    padded[:DIMENSIONS] = vector
    return pursue(padded, reach(count), *_tables(), count)


def read(views: Sequence[np.ndarray]) -> np.ndarray:
    """Return the unit float32 vector that each view's words spell; zeros if it has none."""
    vectors = np.zeros((len(views), DIMENSIONS), np.float32)
    counts = np.fromiter(map(len, views), int, len(views))
    for count in set(counts.tolist()) - {0}:
        rows, step = np.flatnonzero(counts == count), _WORDS_AT_ONCE // count + 1
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            words = np.array([views[row] for row in chunk.tolist()])
            vectors[chunk] = atoms().take(words.T, axis=0).sum(0, dtype=np.int16)
    vectors /= np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1))[:, None]
    return vectors


def odds_near(words: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return how likely each candidate is to help spell the vector that `words` roughly spell."""
    return np.exp(_CHOSEN_PRODUCT * (atoms()[candidates] @ read([words])[0]).astype(float))


def to_int16(vector: np.ndarray) -> np.ndarray:
    """Scale a vector for `spell`. Integers give the same result on every machine."""
    wide = vector.astype(np.promote_types(vector.dtype, np.int64))
    return (wide * 32767 // (np.abs(wide).max() or 1)).astype(np.int16)


def reach(count: int) -> int:
    """Return the length that a sum of `count` atoms can reach in any direction.

    The first atoms point the right way best. Fitted for the highest cosine, from 7 to 512 words.
    """
    return 7 * count // 5 + isqrt(20 * count) + 9


@cache
def atoms() -> np.ndarray:
    """Return each word's atom, as int8 of 1 and −1."""
    hadamard = np.ones((1, 1), np.int8)
    while len(hadamard) < ROWS:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    bits = random_bytes(BLOCKS * DIMENSIONS, "atom signs").reshape(BLOCKS, DIMENSIONS) & 1
    signs = 1 - 2 * bits.astype(np.int8)
    return (hadamard[:, None, :DIMENSIONS] * signs).reshape(WORD_COUNT, DIMENSIONS)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Return the signs and the products that atoms.h asks for."""
    signs = atoms()[:BLOCKS]  # since a Hadamard matrix starts with a row of ones
    padded = np.zeros((ROWS, BLOCKS), np.int8)
    padded[:DIMENSIONS] = signs.T
    products = np.einsum("ad,wd->aw", signs, atoms(), order="C")
    return padded, products.reshape(BLOCKS, ROWS, BLOCKS)
