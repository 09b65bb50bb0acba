"""Hierarchical k-means, written straight into the C kernel's integer form."""

import numpy as np

from ommatid_native.tree import LANES, Tree

ROUNDS = 8
SAMPLES_A_CENTRE = 200
# Scores of the training descriptors stay this far inside 16 bits, to leave room for stranger ones.
SCORE_LIMIT = 16_000


def grow_tree(descriptors: np.ndarray, branches: int, depth: int, rng: np.random.Generator) -> Tree:
    nodes = []
    groups = [rng.permutation(descriptors)]
    for level in range(depth):
        below = []
        for group in groups:
            nodes.append(_split(group[: branches * SAMPLES_A_CENTRE], branches))
            if level + 1 < depth:
                children = Tree(nodes[-1][None], branches, 1).descend(group)
                below += [group[children == child] for child in range(branches)]
        groups = below
    return Tree(np.stack(nodes), branches, depth)


def _split(descriptors: np.ndarray, branches: int) -> np.ndarray:
    """Return a node that sends each descriptor to the nearest of `branches` centres."""
    node = np.zeros((descriptors.shape[1] + 1, LANES), np.int16)
    if len(descriptors) < 2:
        return node
    mean = descriptors.mean(0, dtype=np.float32)
    points = descriptors - mean
    centres = _k_means(points, branches)
    # The nearest centre c is the one with the highest c·x - |c|²/2.
    offsets = (centres**2).sum(1) / 2
    scale = min(SCORE_LIMIT / (np.abs(points @ centres.T - offsets).max() + 1), 1.0)
    weights = np.rint(centres * scale)
    node[:-1, :branches] = weights.T
    node[-1, :branches] = np.rint(-offsets * scale - weights @ mean).astype(np.int64)
    return node


def _k_means(points: np.ndarray, count: int) -> np.ndarray:
    # scikit-learn's KMeans takes longer to start than these hundreds of small problems to finish.
    centres = np.resize(points, (count, points.shape[1]))
    memberships = np.eye(count, dtype=np.float32)
    for _ in range(ROUNDS):
        members = memberships[(points @ centres.T - (centres**2).sum(1) / 2).argmax(1)]
        sizes = members.sum(0)[:, None]
        np.divide(members.T @ points, sizes, out=centres, where=sizes > 0)
    return centres
