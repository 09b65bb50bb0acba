import hashlib
from math import isqrt

import numpy as np
import pytest

from ommatid_native.atoms import BLOCKS, ROWS, pursue
from ommatid_node.words import atoms


def vectors(count):
    return list(
        map(atoms.to_int16, np.random.default_rng(0).normal(size=(count, atoms.DIMENSIONS)))
    )


def reference(vector, length, count):
    """Plain matching pursuit, with every product worked out afresh."""
    table, vector = atoms.atoms().astype(np.int64), vector.astype(np.int64)
    scale = (length << 16) // (isqrt(int(vector @ vector)) + 1)
    left, words = vector * scale >> 8, []
    order = np.argsort(np.arange(len(table)) % BLOCKS, kind="stable")
    for _ in range(count):
        scores = table @ left >> 8
        scores[words] = -(1 << 20)
        words.append(int(order[scores[order].argmax()]))
        left -= table[words[-1]] << 8
    return words


@pytest.mark.parametrize("count", [1, 7, 57])
def test_matches_the_reference(count):
    one = np.eye(atoms.DIMENSIONS, dtype=np.int16)
    for vector in *vectors(2), one[0], -32768 * one[5]:
        found = pursue(np.pad(vector, (0, ROWS - len(vector))), 100, *atoms._tables(), count)
        assert found.tolist() == reference(vector, 100, count)


@pytest.mark.parametrize(("count", "cosine"), [(7, 0.65), (22, 0.9), (57, 0.98), (512, 0.999)])
def test_different_words_spell_the_vector(count, cosine):
    meant = np.array(vectors(20))
    views = [atoms.spell(vector, count) for vector in meant]
    assert {len(set(words.tolist())) for words in views} == {count}
    cosines = (atoms.read(views) * meant).sum(1) / np.linalg.norm(meant, axis=1)
    assert cosines.mean() > cosine


def test_a_vector_that_is_one_atom_still_gets_different_words():
    for atom in map(atoms.to_int16, atoms.atoms()[[0, 4095]]):
        assert len(set(atoms.spell(atom, 512).tolist())) == 512


def test_views_of_any_counts_are_read_together():
    views = [atoms.spell(vector, n) for vector in vectors(200) for n in (0, 7, 57)]
    sums = np.array([atoms.atoms()[words].sum(0) for words in views])
    sums[:, -1] = 0
    wanted = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1)
    assert np.allclose(atoms.read(views), wanted, atol=1e-6)
    assert atoms.read([]).shape == (0, atoms.DIMENSIONS)


@pytest.mark.parametrize("count", [1, 2, 7, 22, 57])
def test_the_words_say_whether_the_picture_was_grey(count):
    greys = [True, False, False] * 40
    views = [atoms.spell(d, count) for d in map(atoms.to_int16, vectors(120), greys)]
    assert atoms.are_grey([views[0][:0], *views]).tolist() == [False, *greys]
    assert atoms.are_grey([]).tolist() == []


def test_zeros_have_no_words():
    assert len(atoms.spell(atoms.to_int16(np.zeros(atoms.DIMENSIONS, np.int32)), 57)) == 0


def test_the_atoms_never_change():
    """Every stored word means what this table says."""
    assert hashlib.sha256(atoms.atoms().tobytes()).hexdigest()[:16] == "de83e26f3d81929f"
