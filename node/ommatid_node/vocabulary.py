"""From patch descriptors to words, strongest first."""

import numpy as np

from ommatid_native.tree import Tree
from ommatid_node.extractors import Patches


def count_votes(tree: Tree, patches: Patches) -> tuple[np.ndarray, np.ndarray]:
    """Return the words that occur, and the votes for each."""
    votes = np.bincount(tree.descend(patches.descriptors), patches.votes)
    words = np.flatnonzero(votes > 0)
    return words.astype(np.uint16), votes[words].astype(np.uint32)


def rank_words(words: np.ndarray, votes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Order words by votes × weight. With no weights, repeat each word once a vote instead."""
    if weights is None:
        return np.repeat(words.astype(np.int32), votes.astype(np.int32))
    # The word breaks ties, so that every machine's sort gives the same order.
    keys = np.sort((votes.astype(np.int64) * weights[words]) << 16 | words)
    return (keys[::-1] & 0xFFFF).astype(np.int32)
