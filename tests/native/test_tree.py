import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ommatid_native.tree import Tree


def reference(nodes, branches, depth, descriptor):
    place = first = 0
    for level in range(depth):
        node = nodes[first + place].astype(np.int64)
        scores = (descriptor @ node[:-1] + node[-1]).astype(np.int16) >> 4
        place = place * branches + max(range(branches), key=lambda lane: (scores[lane], lane))
        first += branches**level
    return place


@given(
    st.integers(1, 16),
    st.integers(1, 3),
    st.sampled_from([8, 24, 80, 256]),
    st.integers(0, 19),
    st.sampled_from([1, 4, 32767]),  # ties, usual weights, and sums that wrap
)
def test_matches_the_reference(branches, depth, dimensions, count, largest):
    rng = np.random.default_rng(count)
    shape = sum(branches**level for level in range(depth)), dimensions + 1, 16
    nodes = rng.integers(-largest, largest, shape, np.int16)
    descriptors = rng.integers(0, 256, (count, dimensions), np.uint8)
    expected = [reference(nodes, branches, depth, descriptor) for descriptor in descriptors]
    assert Tree(nodes, branches, depth).descend(descriptors).tolist() == expected


def test_the_lowest_scores_never_choose_an_unused_lane():
    nodes = np.zeros((1, 9, 16), np.int16)
    nodes[0, -1, :3] = -32768
    assert Tree(nodes, 3, 1).descend(np.zeros((1, 8), np.uint8)).tolist() == [2]


@pytest.mark.parametrize(
    ("shape", "branches", "depth"),
    [((1, 9, 16), 17, 1), ((1, 9, 16), 2, 2), ((1, 10, 16), 2, 1), ((1, 9, 8), 2, 1), ((9,), 2, 1)],
)
def test_refuses_a_tree_of_the_wrong_shape(shape, branches, depth):
    with pytest.raises(ValueError):
        Tree(np.zeros(shape, np.int16), branches, depth)


@pytest.mark.parametrize("descriptors", [np.zeros((2, 7), np.uint8), np.zeros((2, 8)), [[0] * 8]])
def test_refuses_the_wrong_descriptors(descriptors):
    with pytest.raises((TypeError, ValueError)):
        Tree(np.zeros((1, 9, 16), np.int16), 2, 1).descend(descriptors)
