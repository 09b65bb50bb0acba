import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ommatid_native.projection import (
    BLOCKS,
    CHECK_BITS,
    MAX_ROWS,
    MAX_VOCABULARY,
    MAX_WORDS,
    ROUND_BITS,
    CountingMatrix,
    gaussian_project,
)

SHAPES = [(1, 1), (7, 3), (255, 1), (100, 63), (999, 64), (1000, 65), (4096, 142), (300, 400)]
SHAPES += [(MAX_VOCABULARY, 129), (MAX_VOCABULARY, MAX_ROWS)]


def tables(word_count, rows, rng):
    shifts = rng.integers(rows, size=(BLOCKS, -(-word_count // rows)), dtype=np.uint16)
    shifts[0] = 0
    checks = rng.integers(1 << 16, size=word_count, dtype=np.uint16)
    return rng.permutation(word_count).astype(np.uint16), shifts, checks


def assert_is_a_prefix_of_the_product(unpacked, sent, word_count, rows, shifts):
    """Compare with A written out in full. Only where the last block ends is taken on trust."""
    everywhere, blocks = np.arange(word_count), unpacked[2].shape[1]
    full = (everywhere + shifts[:blocks, everywhere // rows]) % rows
    full += rows * np.arange(blocks)[:, None]
    for settled in range(blocks * rows, (blocks - 1) * rows - 1, -1):
        cut = np.minimum(full, settled)
        product = np.bincount(cut[:, sent].ravel(), minlength=settled + 1)
        left = np.flatnonzero(product[cut].all(axis=0))
        expected = product[product > 0], left, (np.cumsum(product > 0) - 1)[cut[:, left]].T
        if all(map(np.array_equal, expected, unpacked)):
            return
    pytest.fail("no prefix of Ax gives this system")


@pytest.mark.parametrize(("word_count", "rows"), SHAPES[:-1])
@pytest.mark.parametrize("size", [3, 4, 5, 17, 61, 700])
def test_unpacks_what_a_plain_product_gives(word_count, rows, size):
    rng = np.random.default_rng([word_count, size])
    positions, shifts, checks = tables(word_count, rows, rng)
    kernel = CountingMatrix(rows, positions, shifts, checks)
    for count in {0, 1, min(word_count, 57), min(word_count, MAX_WORDS)}:
        words = rng.choice(word_count, count, replace=False).astype(np.int32)
        data = kernel.pack(words, 2 << CHECK_BITS | 5, size)
        assert len(data) == size
        header = int.from_bytes(data[:2], "big") >> (16 - ROUND_BITS - CHECK_BITS)
        check = (5 + int(checks[positions[words]].sum())) % (1 << CHECK_BITS)
        assert header == 2 << CHECK_BITS | check
        unpacked = kernel.unpack(data, count)
        assert_is_a_prefix_of_the_product(unpacked, positions[words], word_count, rows, shifts)


def test_a_whole_view_in_one_row():
    rng = np.random.default_rng(0)
    positions, shifts, checks = tables(4096, 65, rng)
    kernel = CountingMatrix(65, positions, shifts, checks)
    words = np.flatnonzero(positions % 65 == 9).astype(np.int32)
    y, left, _ = kernel.unpack(kernel.pack(words, 0, 30), len(words))
    assert y[0] == len(words)
    assert left.tolist() == sorted(positions[words])


@settings(max_examples=400)
@given(st.sampled_from(SHAPES), st.integers(0, MAX_WORDS), st.binary(max_size=300), st.booleans())
def test_any_bytes_unpack_within_bounds(shape, count, data, saturated):
    word_count, rows = shape
    kernel = CountingMatrix(rows, *tables(word_count, rows, np.random.default_rng(count)))
    y, positions, row_numbers = kernel.unpack(data + b"\xff" * 200 * saturated, count)
    assert (y > 0).all() and y.sum() == count * row_numbers.shape[1]
    assert ((positions >= 0) & (positions < word_count)).all()
    assert ((row_numbers >= 0) & (row_numbers < len(y))).all()


@given(st.lists(st.integers(0, 5), max_size=MAX_WORDS), st.integers(0, 90))
def test_repeated_words_pack_within_bounds(words, size):
    kernel = CountingMatrix(20, *tables(100, 20, np.random.default_rng(0)))
    assert len(kernel.pack(np.array(words, np.int32), 0, size)) == size


def test_bad_arguments_never_reach_the_c():
    positions, shifts, checks = tables(100, 20, np.random.default_rng(0))
    kernel = CountingMatrix(20, positions, shifts, checks)
    for words in [100], [-1], [0] * (MAX_WORDS + 1):
        with pytest.raises(ValueError):
            kernel.pack(np.array(words, np.int32), 0, 20)
    with pytest.raises(TypeError):
        kernel.pack(np.array([1], np.int64), 0, 20)
    with pytest.raises(ValueError):
        kernel.unpack(b"1234", MAX_WORDS + 1)
    with pytest.raises(ValueError):
        CountingMatrix(20, positions + 1000, shifts, checks).pack(np.zeros(1, np.int32), 0, 20)
    for rows, turns in (0, shifts), (19, shifts), (20, shifts + 1), (20, shifts * 20):
        with pytest.raises(ValueError):
            CountingMatrix(rows, positions, turns, checks)


@pytest.mark.parametrize("rows", [1, 7, 64, 503, 1024])
@pytest.mark.parametrize("count", [0, 1, 225, 4096])
def test_gaussian_sums_are_rounded_to_the_nearest_step(rows, count):
    rng = np.random.default_rng([rows, count])
    columns = rng.integers(-128, 128, (9, rows), np.int8)
    words = rng.integers(9, size=count, dtype=np.int32)
    y, step = gaussian_project(columns, words)
    sums = np.bincount(words, minlength=9) @ columns
    assert abs(sums - y.astype(int) * step).max() <= step / 2
    assert step == 1 or abs(y).max() >= 63


def test_gaussian_refuses_what_it_cannot_hold():
    for rows, words in (8, [9]), (8, [-1]), (1025, [0]), (8, [0] * 4097):
        with pytest.raises(ValueError):
            gaussian_project(np.zeros((9, rows), np.int8), np.array(words, np.int32))
