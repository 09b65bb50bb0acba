"""Scores a view against every object, by kernel ridge regression on the words that views share.

Each object has its own small regression, which tells its views (1) from the views of other objects
that look most like them (0). The cost thus grows with the objects, and not with their cube.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg.lapack import sposv
from scipy.sparse import csr_array

RIDGE = 0.1
SHARPNESS = 0.8  # the square's share of the kernel: one close view outweighs several distant ones
MAX_OWN_VIEWS = 1500
MIN_RIVAL_VIEWS = 300
FEWEST_WORDS = 6  # a view with fewer can never be a full match
# Overlap is divided by the two views' sizes, as in a cosine, but mostly by the new view's, so that
# a payload cut to its strongest words scores about as the whole would.
OWN_SIZE_POWER = 0.75
_CHUNK = 64  # objects at a time, which bounds memory


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return cosines * (np.float32(SHARPNESS) * cosines + np.float32(1 - SHARPNESS))


def _sizes(views: csr_array) -> np.ndarray:
    return np.maximum(np.diff(views.indptr), FEWEST_WORDS).astype(np.float32)


def fit_weights(
    views: csr_array, labels: np.ndarray, earlier: tuple[csr_array, csr_array] | None = None
) -> csr_array:
    """Return objects × views weights. `views` is 0/1 and ordered by label.

    `earlier` is the views and the weights of another fit. Regressions on the same views are taken
    from it, so that a small change to a large model is quick.
    """
    solved = {}
    if earlier:
        prints, old = _fingerprints(earlier[0]), earlier[1]
        for start, end in pairwise(old.indptr):
            solved[prints[old.indices[start:end]].tobytes()] = old.data[start:end]
    prints = _fingerprints(views)
    units = csr_array(views.multiply(_sizes(views)[:, None] ** -0.5))
    chosen, weights = [np.empty(0, np.int32)], [np.empty(0, np.float32)]
    for own, rivals in _own_and_rival_views(units, labels):
        rows = np.concatenate([own, np.sort(rivals)], dtype=np.int32)
        known = solved.get(prints[rows].tobytes())
        chosen.append(rows)
        weights.append(_regress(units[rows], len(own)) if known is None else known)
    ends = np.cumsum([len(rows) for rows in chosen], dtype=np.int32)
    shape = len(ends) - 1, len(labels)
    return csr_array((np.concatenate(weights), np.concatenate(chosen), ends), shape)


def _fingerprints(views: csr_array) -> np.ndarray:
    return views @ np.random.default_rng(0).random(views.shape[1])


def _own_and_rival_views(
    units: csr_array, labels: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    count = len(labels)
    starts = np.searchsorted(labels, np.arange(labels.max(initial=-1) + 2))
    members = csr_array(
        (np.ones(count, np.float32), np.arange(count), starts), (len(starts) - 1, count)
    )
    sums = members @ units
    for first in range(0, sums.shape[0], _CHUNK):
        distances = units @ -sums[first : first + _CHUNK].T.toarray(order="C")
        for label, distance in enumerate(distances.T.copy(), first):
            own = np.arange(starts[label], starts[label + 1])
            distance[own] = 1  # Every other view's is negative or 0.
            own_count = min(len(own), MAX_OWN_VIEWS)
            rival_count = min(count - len(own), MIN_RIVAL_VIEWS + own_count)
            yield (
                own[np.linspace(0, len(own) - 1, own_count).astype(int)],
                np.argpartition(distance, rival_count)[:rival_count],
            )


def _regress(units: csr_array, own_count: int) -> np.ndarray:
    used = np.zeros(units.shape[1], bool)
    used[units.indices] = True
    columns = np.cumsum(used, dtype=np.int32)
    units = csr_array(
        (units.data, columns[units.indices] - 1, units.indptr), (units.shape[0], columns[-1])
    )
    system = _kernel(units @ units.T.toarray(order="C"))
    system[np.diag_indices_from(system)] += RIDGE
    targets = (np.arange(len(system)) < own_count).astype(np.float32)
    return sposv(system.T, targets, overwrite_a=True)[1]


class Scorer:
    def __init__(self, views: csr_array, weights: csr_array) -> None:
        self._weights = weights
        self._scales = _sizes(views) ** (OWN_SIZE_POWER - 1)
        # A row for each word in use, marking the views that have it. Row 0 serves all other words.
        used, rows = np.unique(views.indices, return_inverse=True)
        self._rows = np.zeros(views.shape[1], np.int32)
        self._rows[used] = np.arange(1, len(used) + 1)
        self._holders = np.zeros((len(used) + 1, views.shape[0]), np.uint8)
        self._holders[rows + 1, np.repeat(np.arange(views.shape[0]), np.diff(views.indptr))] = 1
        self._count_type = np.min_scalar_type(np.diff(views.indptr).max(initial=0))

    def scores(self, views: csr_array) -> np.ndarray:
        """Return views × objects scores: about 1 for the object that is shown, and 0 for others."""
        rows = np.split(self._rows[views.indices], views.indptr[1:-1])
        scales = _sizes(views) ** -OWN_SIZE_POWER
        scores = np.empty((views.shape[0], self._weights.shape[0]), np.float32)
        for first in range(0, len(scores), 32):
            chunk = slice(first, first + 32)
            shared = [self._holders[words].sum(0, self._count_type) for words in rows[chunk]]
            cosines = np.stack(shared, axis=1) * self._scales[:, None]
            cosines *= scales[chunk]
            scores[chunk] = (self._weights @ _kernel(cosines)).T
        return scores
