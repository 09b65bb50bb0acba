"""Matching pursuit over signed Hadamard atoms. atoms.h defines the arithmetic."""

import numpy as np

from ommatid_native._kernels import lib
from ommatid_native.arrays import pointer

ROWS: int = lib.ATOM_ROWS
BLOCKS: int = lib.ATOM_BLOCKS
MAX_WORDS: int = lib.ATOM_MAX_WORDS
MAX_LENGTH: int = lib.ATOM_MAX_LENGTH


def pursue(
    vector: np.ndarray, length: int, signs: np.ndarray, products: np.ndarray, count: int
) -> np.ndarray:
    """Return `count` atoms whose sum is near the int16 `vector`, scaled to `length`."""
    if not (0 <= count <= MAX_WORDS and 0 <= length <= MAX_LENGTH):
        raise ValueError(f"expected up to {MAX_WORDS} words, and a length of up to {MAX_LENGTH}")
    words = np.empty(count, np.int32)
    found = lib.atoms_pursue(
        pointer(vector, np.int16, (ROWS,)),
        length,
        pointer(signs, np.int8, (ROWS, BLOCKS)),
        pointer(products, np.int8, (BLOCKS, ROWS, BLOCKS)),
        count,
        pointer(words, np.int32, (count,)),
    )
    return words[:found]
