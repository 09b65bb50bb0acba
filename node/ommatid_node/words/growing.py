"""Hierarchical k-means, written straight into the C kernel's integer form."""

from collections.abc import Callable

import numpy as np

from ommatid_native.tree import LANES, Tree

ROUNDS = 7
SAMPLES_A_CENTRE = 200
WHITENING = 0.25
# Scores of the training descriptors stay this far inside 16 bits, to leave room for stranger ones.
SCORE_LIMIT = 14_000
# A finer step than this would only make the profile longer to send.
TYPICAL_WEIGHT = 5


def grow_tree(descriptors: np.ndarray, branches: int, depth: int, each: Callable) -> Tree:
    def divide(group: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        node = _split(group[: branches * SAMPLES_A_CENTRE], branches)
        children = Tree(node[None], branches, 1).descend(group)
        return node, [group[children == child] for child in range(branches)]

    nodes: list[np.ndarray] = []
    groups = [np.random.default_rng(0).permutation(descriptors)]
    for level in range(1, depth + 1):
        divided = each(divide, groups, f"Growing level {level}")
        nodes += [node for node, _ in divided]
        groups = [group for _, children in divided for group in children]
    return Tree(np.stack(nodes), branches, depth)


def _split(descriptors: np.ndarray, branches: int) -> np.ndarray:
    """Return a node that sends each descriptor to the nearest of `branches` centres."""
    node = np.zeros((descriptors.shape[1] + 1, LANES), np.int16)
    if (descriptors == descriptors[:1]).all():
        return node
    mean = descriptors.mean(0, dtype=np.float32)
    points = descriptors - mean
    # Damping the widest directions keeps one of them, often the light, from taking every split.
    variances, axes = np.linalg.eigh(points.T @ points)
    metric = axes * (variances / variances.mean() + 1) ** -WHITENING
    centres = k_means(points @ metric, branches)
    # The nearest centre c is the one with the highest c·x - |c|²/2.
    weights, offsets = centres @ metric.T, (centres**2).sum(1) / 2
    scale = 1 / max(
        np.abs(points @ weights.T - offsets).max() / SCORE_LIMIT,
        np.abs(weights).max() / 127,
        weights.std() / TYPICAL_WEIGHT,
        1e-3,
    )
    weights = np.rint(weights * scale)
    node[:-1, :branches] = weights.T
    node[-1, :branches] = np.rint(-offsets * scale - weights @ mean).astype(np.int64)
    return node


def k_means(points: np.ndarray, count: int) -> np.ndarray:
    # scikit-learn's KMeans takes longer to start than these hundreds of small problems to finish.
    centres = np.resize(points, (count, points.shape[1]))
    memberships = np.eye(count, dtype=np.float32)
    for _ in range(ROUNDS):
        members = memberships[(points @ centres.T - (centres**2).sum(1) / 2).argmax(1)]
        sizes = members.sum(0)[:, None]
        np.divide(members.T @ points, sizes, out=centres, where=sizes > 0)
    return centres
