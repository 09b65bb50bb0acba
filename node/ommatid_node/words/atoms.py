"""Spells a vector in words, and reads it back: each word is an atom, and the atoms add up to it.

An atom is a row of a Hadamard matrix under one of 32 sets of random signs. Any number of words
spell the same vector: more of them spell it more exactly. The last dimension is given up to say
whether the picture was grey.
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
_GREY_SUM = 6  # what the last dimension is to add up to; the words' error in it is about 2
_WORDS_AT_ONCE = 8192  # so that their atoms stay in the cache


def spell(description: np.ndarray, count: int) -> np.ndarray:
    """Return `count` different words for what `to_int16` made, and none for zeros."""
    target, length = np.zeros(ROWS, np.int16), reach(count)
    target[: DIMENSIONS - 1] = description[:-1] >> 4  # which leaves room for the last dimension
    norm, sign = isqrt(int(np.square(target, dtype=np.int32).sum())), 1 if description[-1] else -1
    insistence = _GREY_SUM * norm // length
    while True:
        target[DIMENSIONS - 1] = sign * insistence
        words = pursue(target, length, *_tables(), count)
        if insistence == 32767 or not len(words) or sign * _last_dimension()[words].sum() > 0:
            return words
        insistence = min(2 * insistence + 1, 32767)


def are_grey(views: Sequence[np.ndarray]) -> np.ndarray:
    """Return whether each view's words spell a grey picture."""
    words = np.concatenate([np.empty(0, np.int32), *views])
    sums = np.concatenate([[0], _last_dimension()[words].cumsum(dtype=np.int32)])
    return np.diff(sums[np.cumsum([0, *map(len, views)])]) > 0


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
    vectors[:, -1] = 0
    vectors /= np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1))[:, None]
    return vectors


def odds_near(words: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return how likely each candidate is to help spell the vector that `words` roughly spell."""
    return np.exp(_CHOSEN_PRODUCT * (atoms()[candidates] @ read([words])[0]).astype(float))


def to_int16(vector: np.ndarray, grey: bool = False) -> np.ndarray:
    """Return a description: `vector` at full scale, with `grey` in place of its last value.

    Integers give the same result on every machine.
    """
    wide = vector.astype(np.promote_types(vector.dtype, np.int64))
    wide[-1] = 0
    description = (wide * 32767 // (np.abs(wide).max() or 1)).astype(np.int16)
    description[-1] = grey
    return description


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
def _last_dimension() -> np.ndarray:
    return atoms()[:, -1].copy()


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Return the signs and the products that atoms.h asks for."""
    signs = atoms()[:BLOCKS]  # since a Hadamard matrix starts with a row of ones
    padded = np.zeros((ROWS, BLOCKS), np.int8)
    padded[:DIMENSIONS] = signs.T
    products = np.einsum("ad,wd->aw", signs, atoms(), order="C")
    return padded, products.reshape(BLOCKS, ROWS, BLOCKS)
