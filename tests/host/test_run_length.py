from math import comb, log2

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ommatid_host.reproduce.run_length import decode_words, encode_words


@given(st.lists(st.integers(0, 20) | st.integers(0, 16383), max_size=200))
def test_histograms_come_back(words):
    assert decode_words(encode_words(np.array(words))).tolist() == sorted(words)


def test_is_a_fair_rival_on_distinct_words():
    rng = np.random.default_rng(0)
    sizes = [len(encode_words(rng.choice(4096, 57, replace=False))) for _ in range(50)]
    assert 8 * np.mean(sizes) < 1.08 * log2(comb(4096, 57))
