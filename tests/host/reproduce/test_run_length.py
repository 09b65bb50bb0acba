from math import comb, log2

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ommatid_host.reproduce.run_length import _RICE_BITS, encode_words


def decode_words(data):
    """Return the sorted words that `encode_words` was given."""
    bits = iter(np.unpackbits(np.frombuffer(data, np.uint8)).tolist())

    def unary():
        return next(zeros for zeros, bit in enumerate(bits) if bit)

    def extend(value, width):
        for _ in range(width):
            value = 2 * value + next(bits)
        return value

    leaves, rice, counted = extend(1, unary()) - 1, extend(0, _RICE_BITS), next(bits)
    words, leaf = [], -1
    for _ in range(leaves):
        leaf += extend(unary(), rice) + 1
        words += [leaf] * (extend(1, unary()) if counted else 1)
    return np.array(words, np.int32)


@given(st.lists(st.integers(0, 20) | st.integers(0, 16383), max_size=200))
def test_histograms_come_back(words):
    assert decode_words(encode_words(np.array(words))).tolist() == sorted(words)


def test_is_a_fair_rival_on_distinct_words():
    rng = np.random.default_rng(0)
    sizes = [len(encode_words(rng.choice(4096, 57, replace=False))) for _ in range(50)]
    assert 8 * np.mean(sizes) < 1.08 * log2(comb(4096, 57))
