"""Word weights, by which a camera chooses what to send."""

from collections.abc import Iterable, Sequence

import numpy as np

SHRINKAGE = 0.15  # keeps a rare word from looking steady by luck

Votes = tuple[np.ndarray, np.ndarray]  # a view's words, and the votes for each


def word_weights(objects: Iterable[Sequence[Votes]], word_count: int) -> np.ndarray:
    """Favour words that differ between objects and hold steady within one.

    This is the Fisher score of the root of a word's votes. It is squared, since a camera multiplies
    it by the votes themselves.
    """
    count = 0
    sums, squares, squared_means = np.zeros((3, word_count))
    for views in objects:
        words, votes = map(np.concatenate, zip(*views, strict=True))
        roots = np.bincount(words, np.sqrt(votes), word_count)
        count += len(views)
        sums += roots
        squares += np.bincount(words, votes, word_count)
        squared_means += roots**2 / len(views)
    between = np.maximum(squared_means - sums**2 / count, 0)
    within = squares - squared_means
    scores = (between / (within + SHRINKAGE * within.mean() + 1e-9)) ** 2
    return (1 + scores / (scores.max() + 1e-9) * 65534).astype(np.uint16)
