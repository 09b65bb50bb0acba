import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ommatid_native.pooling import AXES, CENTRES, LENGTH, MAX_PATCHES, PARTS, Pooling, apply_map


def made_up(rng, dimensions, largest):
    return Pooling(
        rng.integers(-largest, largest + 1, (dimensions + 1, AXES)).astype(np.int16),
        rng.integers(-largest, largest + 1, (AXES + 1, CENTRES)).astype(np.int16),
        rng.integers(-128, 128, (CENTRES, AXES)).astype(np.int8) // 8,
    )


def affine(weights, values):
    return (values.astype(np.int64) @ weights[:-1] + weights[-1]).astype(np.int16)


def reference(pooling, descriptors, votes):
    """The points and their centres are exact; the rest is in floats, and by eigenvectors."""
    points = affine(pooling.axes, descriptors) >> 8
    nearest = [
        max(range(CENTRES), key=lambda centre: (scores[centre], centre))
        for scores in (affine(pooling.borders, points) >> 5).tolist()
    ]
    shares = votes / votes.sum(dtype=float)
    members = np.eye(CENTRES)[nearest].T * shares
    sizes = members.sum(1, keepdims=True)
    residuals = (members @ points - sizes * pooling.centres) / np.sqrt(sizes + 1 / 256)
    values, vectors = np.linalg.eigh((points.T * shares) @ points)
    roots = values = values.clip(0) / values.sum()
    for _ in range(6):  # What Newton-Schulz does to each eigenvalue.
        roots, values = roots * (3 - values) / 2, values * (3 - values) ** 2 / 4
    moments = ((vectors * roots) @ vectors.T)[np.triu_indices(AXES)]
    return (np.sign(residuals) * np.sqrt(np.minimum(abs(residuals), 64))).ravel(), moments


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 127, 128, 129, 300]),  # around a pair and a batch
    st.sampled_from([7, 72, 80, 128]),
    st.sampled_from([20, 32767]),  # usual weights, and sums that wrap
)
def test_matches_the_reference(count, dimensions, largest):
    rng = np.random.default_rng(count)
    pooling = made_up(rng, dimensions, largest)
    descriptors = rng.integers(0, 256, (count, dimensions), np.uint8)
    votes = rng.integers(100, 256, count, np.uint8)
    found = np.split(pooling.pool(descriptors, votes) / LENGTH, PARTS[:1])
    for part, wanted in zip(found, reference(pooling, descriptors, votes), strict=True):
        assert np.linalg.norm(part - wanted / np.linalg.norm(wanted)) < 0.03


def test_the_moments_part_squares_to_the_moments():
    rng = np.random.default_rng(0)
    axes = np.vstack([256 * np.eye(AXES), np.full(AXES, -32768)]).astype(np.int16)
    pooling = Pooling(axes, np.zeros((AXES + 1, CENTRES), np.int16), made_up(rng, 1, 1).centres)
    points = (rng.normal(size=(500, AXES)) * np.linspace(30, 15, AXES)).clip(-128, 127).round()
    root = np.zeros((AXES, AXES))
    pooled = pooling.pool((points + 128).astype(np.uint8), np.ones(500, np.uint8))
    root[np.triu_indices(AXES)] = pooled[PARTS[0] :]
    root += np.triu(root, 1).T
    assert np.corrcoef((root @ root).ravel(), (points.T @ points).ravel())[0, 1] > 0.99


def test_the_largest_sums_do_not_overflow():
    axes = np.vstack([np.zeros(AXES), np.full(AXES, -32768)]).astype(np.int16)
    borders = np.zeros((AXES + 1, CENTRES), np.int16)
    pooling = Pooling(axes, borders, np.full((CENTRES, AXES), 127, np.int8))
    pooled = pooling.pool(np.zeros((MAX_PATCHES, 1), np.uint8), np.full(MAX_PATCHES, 255, np.uint8))
    assert np.allclose(pooled[PARTS[0] - AXES : PARTS[0]], -LENGTH / AXES**0.5, rtol=0.01)
    assert np.allclose(pooled[PARTS[0] :], LENGTH / PARTS[1] ** 0.5, rtol=0.01)


def test_patches_without_votes_count_for_nothing():
    rng = np.random.default_rng(0)
    pooling, descriptors = made_up(rng, 80, 20), rng.integers(0, 256, (9, 80), np.uint8)
    votes = np.array([5, 0, 0, 9, 1, 0, 7, 7, 0], np.uint8)
    voted = pooling.pool(descriptors[votes > 0], votes[votes > 0])
    assert np.array_equal(pooling.pool(descriptors, votes), voted)
    assert pooling.pool(descriptors, 0 * votes) is None
    assert pooling.pool(descriptors[:0], votes[:0]) is None


@pytest.mark.parametrize("columns", [1, 31, 4120])
def test_the_map_is_a_matrix_product(columns):
    rng = np.random.default_rng(columns)
    matrix = rng.integers(-128, 128, (7, columns), np.int8)
    values = rng.integers(-LENGTH, LENGTH, columns, np.int16)
    assert apply_map(matrix, values).tolist() == (matrix.astype(np.int64) @ values).tolist()


def test_wrong_arrays_are_refused():
    pooling = made_up(np.random.default_rng(0), 80, 20)
    with pytest.raises(ValueError, match="shape"):
        pooling.pool(np.zeros((3, 72), np.uint8), np.ones(3, np.uint8))
    with pytest.raises(ValueError, match="at most"):
        pooling.pool(np.zeros((MAX_PATCHES + 1, 80), np.uint8), np.ones(MAX_PATCHES + 1, np.uint8))
    with pytest.raises(ValueError, match="dimensions"):
        Pooling(np.zeros((200, AXES), np.int16), pooling.borders, pooling.centres)
