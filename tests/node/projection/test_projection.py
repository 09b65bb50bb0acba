import hashlib
from math import comb, log2

import numpy as np
import pytest

from ommatid_node.errors import OmmatidError, PayloadError
from ommatid_node.projection.counting import words_within
from ommatid_node.projection.payload import MAX_BUDGET, MIN_BUDGET, payload_tag
from tests.support.words import Settings, random_words

RANKED = (np.arange(600, dtype=np.int32) * 1237 + 11) % 4096


def test_payloads_are_the_same_on_every_machine():
    """A change here is a change of format: payloads and profiles in use would be misread."""
    assert Settings().projection(1).pack(RANKED[:3])[1].hex() == "beef03396b012367771fb5"
    digest = hashlib.sha256()
    for recipe in "default", "paper":
        for slot, budget, round in (1, 64, 0), (2, 16, 1), (16, 33, 2), (7, 1024, 3):
            digest.update(Settings(recipe=recipe).projection(slot).pack(RANKED, budget, round)[1])
    assert digest.hexdigest()[:16] == "9aac621226b53eb7"


@pytest.mark.parametrize("word_count", [64, 1000, 4096, 16384])
def test_sends_the_strongest_words_that_fit(word_count):
    ranked = random_words(np.random.default_rng(0), min(600, word_count), word_count)
    projection, before = Settings(word_count).projection(3), 0
    for budget in [*range(MIN_BUDGET, 70, 3), 200, MAX_BUDGET]:
        words, payload = projection.pack(ranked, budget)
        assert len(payload) <= budget
        assert words.tolist() == ranked[: words_within(word_count, budget)].tolist()
        assert len(words) >= max(before, 1)
        before = len(words)


def test_the_default_costs_at_most_a_fifth_more_than_its_words_information():
    words, payload = Settings().projection(1).pack(RANKED)
    assert 8 * len(payload) <= 1.2 * log2(comb(4096, len(words)))


def test_fewer_words_take_fewer_bytes():
    projection = Settings().projection(1)
    sizes = [len(projection.pack(RANKED[:count])[1]) for count in (0, 1, 10, 40)]
    assert sizes == sorted(set(sizes)) and sizes[-1] < 64


def test_seeds_slots_and_rounds_have_their_own_matrices():
    keys = [(1, 1, 0), (2, 1, 0), (1, 2, 0), (1, 1, 1)]
    for recipe in "default", "paper":
        payloads = [
            Settings(recipe=recipe, seed=seed).projection(slot).pack(RANKED, round=round)[1]
            for seed, slot, round in keys
        ]
        assert len({payload[10:] for payload in payloads}) == len(keys)
        assert {payload_tag(payload) for payload in payloads} == {0xBEEF}


def test_limits_are_named():
    with pytest.raises(OmmatidError, match="slot is 1 to 16, not 17"):
        Settings().projection(17)
    with pytest.raises(OmmatidError, match="up to 32768 words, not 65536"):
        Settings(65536).projection(1)
    with pytest.raises(OmmatidError, match="16 to 1024 bytes, not 15"):
        Settings().projection(1).pack(RANKED, 15)
    with pytest.raises(OmmatidError, match="round is 0 to 3, not 4"):
        Settings().projection(1).pack(RANKED, round=4)
    for payload in b"", b"12", bytes(1025):
        with pytest.raises(PayloadError, match="3 to 1024 bytes"):
            payload_tag(payload)
