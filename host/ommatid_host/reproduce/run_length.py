"""Tree histogram coding, a rival: the leaves as runs of zeros and the counts between them.

Runs take the Rice code that suits the histogram best, and counts Elias's gamma code.
"""

import numpy as np

_RICE_BITS = 4


def encode_words(words: np.ndarray) -> bytes:
    """Code a histogram, given as its words in any order, each repeated once for each count."""
    leaves, counts = np.unique(np.asarray(words, np.int64), return_counts=True)
    runs = np.diff(leaves, prepend=-1) - 1
    rice = min(range(1 << _RICE_BITS), key=lambda bits: (runs >> bits).sum() + bits * len(runs))
    counted = bool((counts > 1).any())
    code = [_gamma(len(leaves) + 1), _fixed(rice, _RICE_BITS), _fixed(counted, 1)]
    for run, count in zip(runs.tolist(), counts.tolist(), strict=True):
        code += ["0" * (run >> rice), "1", _fixed(run, rice), _gamma(count) if counted else ""]
    return np.packbits(list(map(int, "".join(code)))).tobytes()


def _fixed(value: int, width: int) -> str:
    """The lowest `width` bits of `value`."""
    return f"{value % (1 << width) | 1 << width:b}"[1:]


def _gamma(value: int) -> str:
    return "0" * (value.bit_length() - 1) + f"{value:b}"
