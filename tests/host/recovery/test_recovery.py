"""Every claim of exactness here is held against the words that were really sent."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ommatid_host.recognition.enrolled import count_words
from ommatid_host.recovery import Recovery, View
from ommatid_node.errors import PayloadError
from ommatid_node.words import atoms
from tests.support.words import Settings, random_words, view_of

pytestmark = pytest.mark.filterwarnings("error")

POOLS = [random_words(np.random.default_rng(label), 90) for label in range(20)]


def without_objects(profile=None):
    profile = profile or Settings()
    return Recovery(profile, count_words([], profile.word_count), np.empty(0, int))


def knowing(pools):
    rng = np.random.default_rng(0)
    views = [view_of(rng, pool, 57, 5) for pool in pools for _ in range(10)]
    return Recovery(Settings(), count_words(views, 4096), np.arange(len(views)) // 10)


def is_exact(result, words):
    assert result.words.dtype == np.int32 and (np.diff(result.words) >= 0).all()
    assert not result.exact or result.words.tolist() == sorted(words)
    return result.exact


def squeezed(recovery, words, size):
    """Recover from fewer bytes than a camera would spend."""
    return recovery.recover([View(1, (Settings().projection(1).write(words, size),))])[0]


@pytest.mark.parametrize(
    ("word_count", "budget", "trials"),
    [
        *((4096, budget, 400) for budget in (16, 32, 64)),
        (4096, 128, 30),
        (4096, 1024, 2),
        (1000, 64, 200),
        (1000, 1024, 5),
        (10_000, 64, 200),
        (16384, 32, 200),
        (100, 64, 100),
    ],
)
def test_random_words_need_no_prior(word_count, budget, trials):
    profile, rng = Settings(word_count, budget), np.random.default_rng(budget)
    recovery, projection, exact = without_objects(profile), profile.projection(5), 0
    for _ in range(trials):
        words, payload = projection.pack(random_words(rng, min(600, word_count), word_count))
        exact += is_exact(recovery.recover([View(5, (payload,))])[0], words)
    assert exact >= 0.99 * trials


def test_views_with_few_words_or_none():
    rng = np.random.default_rng(0)
    recovery, projection = without_objects(), Settings().projection(1)
    for count in range(57):
        words, payload = projection.pack(random_words(rng, count))
        assert is_exact(recovery.recover([View(1, (payload,))])[0], words)
    assert recovery.recover([]) == []


def test_a_misleading_prior_costs_no_exactness():
    rng = np.random.default_rng(0)
    recovery, projection = knowing(POOLS[:1]), Settings().projection(1)
    views = [projection.pack(random_words(rng, 57)) for _ in range(300)]
    results = [recovery.recover([View(1, (payload,))])[0] for _, payload in views]
    assert (
        sum(is_exact(result, view[0]) for result, view in zip(results, views, strict=True)) >= 297
    )


def test_known_objects_come_back_from_fewer_bits_than_their_words_hold():
    rng, recovery = np.random.default_rng(1), knowing(POOLS)
    views = [view_of(rng, pool, 57, 6) for pool in POOLS * 2]
    assert sum(is_exact(squeezed(recovery, words, 52), words) for words in views) >= 36
    assert not any(squeezed(without_objects(), words, 52).exact for words in views[:5])


def test_a_view_is_helped_by_the_others_of_its_sighting():
    rng, recovery = np.random.default_rng(2), without_objects()
    for pool in POOLS[:5]:
        weak, strong = view_of(rng, pool[:62], 57, 2), view_of(rng, pool[:62], 57, 2)
        views = [
            View(1, (Settings().projection(1).write(weak, 54),)),
            View(2, (Settings().projection(2).pack(strong)[1],)),
        ]
        assert not recovery.recover(views[:1])[0].exact
        assert is_exact(recovery.recover(views)[0], weak)


@pytest.mark.parametrize("size", [8, 24, 36, 44, 56])
def test_overloaded_views_are_never_wrongly_exact(size):
    rng, recovery = np.random.default_rng(size), knowing(POOLS)
    for trial in range(60):
        words = view_of(rng, POOLS[trial % 20], 57, trial % 30)
        result = squeezed(recovery, words, size)
        is_exact(result, words)
        assert len(result.words) == 57


def test_a_best_guess_is_mostly_right_and_owes_nothing_to_the_prior():
    rng, recovery = np.random.default_rng(3), knowing(POOLS[:1])
    shares = []
    for _ in range(10):
        stranger = random_words(rng, 57)
        guess = squeezed(recovery, stranger, 58)
        assert not guess.exact
        assert np.array_equal(guess.words, squeezed(without_objects(), stranger, 58).words)
        shares.append(np.isin(guess.words, stranger).mean())
    assert np.mean(shares) > 0.45


@pytest.mark.parametrize("recipe", ["tree", "paper"])
@pytest.mark.parametrize("count", [0, 1, 2, 10, 57])
def test_the_wrong_slot_is_never_exact(recipe, count):
    profile = Settings(1000, 128, recipe)
    recovery, rng = without_objects(profile), np.random.default_rng(count)
    payload = profile.projection(4).pack(random_words(rng, count, 1000))[1]
    for slot in 1, 3, 5, 16:
        assert not recovery.recover([View(slot, (payload,))])[0].exact


def test_a_refinement_brings_the_full_budgets_words():
    ranked = random_words(np.random.default_rng(4), 200)
    recovery, projection = without_objects(), Settings().projection(2)
    (few, opening), (many, refinement) = (
        projection.pack(ranked, 30),
        projection.pack(ranked, round=1),
    )
    assert len(opening) <= 30 and few.tolist() == many[: len(few)].tolist()
    assert is_exact(recovery.recover([View(2, (opening,))])[0], few)
    for payloads in (opening, refinement), (refinement, opening), (refinement, refinement):
        assert is_exact(recovery.recover([View(2, payloads)])[0], many)


def test_payloads_that_fail_apart_succeed_together():
    rng, recovery, code = np.random.default_rng(5), without_objects(), Settings().projection(1)
    for _ in range(5):
        words = random_words(rng, 57)
        opening = Settings().projection(1).pack(words, 48)[1]
        rounds = [code.write(words, 57, round) for round in (1, 2)]
        assert not recovery.recover([View(1, (rounds[0],))])[0].exact
        assert is_exact(recovery.recover([View(1, tuple(rounds))])[0], words)
        assert is_exact(recovery.recover([View(1, (opening, rounds[0]))])[0], words)


def spelt_views(count):
    vectors = np.random.default_rng(8).normal(size=(count, atoms.DIMENSIONS))
    return [
        (atoms.spell(vector, 20), atoms.spell(vector, 57))
        for vector in map(atoms.to_int16, vectors)
    ]


def test_spelt_words_come_back_from_an_opening_and_from_its_refinement():
    profile = Settings(recipe="default")
    recovery, code, exact = without_objects(profile), profile.projection(1), np.zeros(2)
    for few, many in spelt_views(300):
        opening, refinement = code.pack(few, 30)[1], code.pack(many, round=1)[1]
        small, full = recovery.recover([View(1, (opening,)), View(1, (opening, refinement))])
        exact += is_exact(small, few), is_exact(full, many)
    assert exact.min() >= 298


def test_an_opening_guides_the_search_for_spelt_words_that_it_does_not_hold():
    profile = Settings(recipe="default")
    recovery, code, exact = without_objects(profile), profile.projection(1), np.zeros(2)
    for few, many in spelt_views(20):
        assert not set(few) <= set(many)
        short = code.write(many, 58, round=1)
        for place, payloads in enumerate([(short,), (code.pack(few, 30)[1], short)]):
            exact[place] += is_exact(recovery.recover([View(1, payloads)])[0], many)
    assert exact[0] == 0 and exact[1] >= 18


def test_payloads_of_different_views_are_not_exact():
    rng, projection = np.random.default_rng(6), Settings().projection(1)
    payloads = tuple(projection.pack(random_words(rng, 57), round=round)[1] for round in (0, 1))
    assert not without_objects().recover([View(1, payloads)])[0].exact


def test_every_flipped_bit_is_noticed():
    recovery = without_objects()
    payload = Settings().projection(1).pack(random_words(np.random.default_rng(7), 57), 32)[1]
    for bit in range(8 * len(payload)):
        damaged = (int.from_bytes(payload, "big") ^ 1 << bit).to_bytes(len(payload), "big")
        try:
            assert not recovery.recover([View(1, (damaged,))])[0].exact
        except PayloadError:
            assert bit >= 8 * (len(payload) - 3)


def test_errors_name_their_cause():
    payload = Settings().projection(1).pack(POOLS[0])[1]
    cases = {
        "another profile": View(1, (b"\0\0" + payload[2:],)),
        "cut short": View(1, (payload[:4],)),
        "claims 32767 words": View(1, (payload[:2] + b"\xff\xff" + payload[4:],)),
        "3 to 1024 bytes": View(1, (payload * 20,)),
        "slot is 1 to 16": View(0, (payload,)),
        "1 to 4 payloads": View(1, ()),
    }
    for cause, view in cases.items():
        with pytest.raises(PayloadError, match=cause):
            without_objects().recover([view])


FUZZED = {
    "tree": knowing(POOLS[:3]),
    "tiny": without_objects(Settings(10)),
    "paper": without_objects(Settings(100, recipe="paper")),
}
HEADS = st.sampled_from([b"", b"\0", b"\x05", b"\x39", b"\x80\x90", b"\0\0\x20\0\x03"])


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(FUZZED)), st.lists(st.tuples(HEADS, st.binary(max_size=90)), max_size=4)
)
def test_any_bytes_give_words_or_a_payload_error(name, parts):
    payloads = tuple(b"\xbe\xef" + head + rest for head, rest in parts)
    try:
        for payload in payloads:
            FUZZED[name].check(payload)
    except PayloadError:
        return
    views = [View(slot, payloads[slot:]) for slot in range(1, len(payloads))]
    for result in FUZZED[name].recover(views):
        assert ((result.words >= 0) & (result.words < 4096)).all()
