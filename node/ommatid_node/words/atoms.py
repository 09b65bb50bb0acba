"""Spells a vector in words, and reads it back: each word is an atom, and the atoms add up to it.

An atom is a row of a Hadamard matrix under one of 32 sets of random signs. Fewer words spell fewer
dimensions, so the vector's most telling dimensions must come first.
"""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from ommatid_native.atoms import BLOCKS, ROWS, pursue
from ommatid_node.projection.payload import random_bytes, random_integers

WORD_COUNT = ROWS * BLOCKS
DIMENSIONS = 120
_CHUNK = 2048  # views that are read at once


def spelt_dimensions(count: int) -> int:
    """Return how many of a vector's dimensions `count` words spell."""
    return min(5 * count // 2 + 1, DIMENSIONS)


def spell(vector: np.ndarray, count: int) -> np.ndarray:
    """Return `count` different words for an int16 vector of any scale, and none for zeros."""
    dimensions = spelt_dimensions(count)
    placed = np.zeros(ROWS, np.int16)
    placed[_columns()[:dimensions]] = vector[:dimensions]
    return pursue(placed, _reach(count), *_tables(dimensions), count)


def read(views: Sequence[np.ndarray]) -> np.ndarray:
    """Return the unit float32 vector that each view's words spell; zeros if it has none."""
    vectors = np.zeros((len(views), DIMENSIONS), np.float32)
    counts = np.fromiter(map(len, views), int, len(views))
    for count in set(counts.tolist()) - {0}:
        rows, dimensions = np.flatnonzero(counts == count), spelt_dimensions(count)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            atoms = _atoms().take(np.array([views[row] for row in chunk.tolist()]).T, axis=0)
            vectors[chunk, :dimensions] = atoms.sum(0, dtype=np.int16)[:, :dimensions]
    vectors /= np.sqrt(np.maximum(np.einsum("ij,ij->i", vectors, vectors), 1))[:, None]
    return vectors


def to_int16(vector: np.ndarray) -> np.ndarray:
    """Scale a vector for `spell`. Integers give the same result on every machine."""
    wide = vector.astype(np.promote_types(vector.dtype, np.int64))
    return (wide * 32767 // (np.abs(wide).max() or 1)).astype(np.int16)


def _reach(count: int) -> int:
    """Return the length that a sum of `count` atoms can reach in any direction."""
    return count * (2100 - count) // 1000


@cache
def _columns() -> np.ndarray:
    """Each dimension's column. They are scattered, as the first 64 alone would repeat rows."""
    return np.argsort(random_integers(ROWS, "atom columns"), kind="stable")[:DIMENSIONS]


@cache
def _factors() -> tuple[np.ndarray, np.ndarray]:
    """Return the Hadamard rows and the blocks' signs, both int8 and by dimension."""
    hadamard = np.ones((1, 1), np.int8)
    while len(hadamard) < ROWS:
        hadamard = np.block([[hadamard, hadamard], [hadamard, -hadamard]])
    bits = random_bytes(BLOCKS * DIMENSIONS, "atom signs").reshape(BLOCKS, DIMENSIONS) & 1
    return hadamard[:, _columns()], 1 - 2 * bits.astype(np.int8)


@cache
def _atoms() -> np.ndarray:
    rows, signs = _factors()
    return np.ascontiguousarray((rows[:, None] * signs).reshape(WORD_COUNT, DIMENSIONS))


@lru_cache(maxsize=8)
def _tables(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the signs and the products that atoms.h asks for."""
    signs = _factors()[1][:, :dimensions]
    placed = np.zeros((ROWS, BLOCKS), np.int8)
    placed[_columns()[:dimensions]] = signs.T
    products = np.einsum("ad,wd->aw", signs, _atoms()[:, :dimensions], order="C")
    return placed, products.reshape(BLOCKS, ROWS, BLOCKS)
