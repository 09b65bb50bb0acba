"""The classifier for words that spell out a vector: kernel ridge regression for each object.

An object's regression tells its views (1) from the views of other objects that look most like them
(0). It is solved when a sighting first comes near that object, so an edit costs little however
large the model is, and nothing derived has to be stored.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import sposv

from ommatid_host.recognition.fusion import fuse
from ommatid_host.recognition.metric import Group, Metric, Rows, rows_of
from ommatid_node.words.vocabulary import VectorVocabulary

SHARPNESS = 2.0  # the kernel is exp(SHARPNESS · (cosine − 1))
RIDGE = 0.05
CANDIDATES = 8  # objects scored for each view: those whose centroids are nearest
RIVAL_OBJECTS = 24
RIVAL_VIEWS = 400
MAX_OWN_VIEWS = 600


class Regression(NamedTuple):
    rows: np.ndarray  # of the table; the object's own come first
    own_count: int
    weights: np.ndarray


def kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(SHARPNESS) * (cosines - np.float32(1)))


class VectorClassifier:
    def __init__(
        self,
        vocabulary: VectorVocabulary,
        groups: Sequence[Group],
        earlier: "VectorClassifier | None" = None,
    ) -> None:
        self._vocabulary, self._groups = vocabulary, groups
        self.metric: Metric = Metric(vocabulary, groups, earlier.metric if earlier else None)
        self._starts = np.concatenate([[0], self.metric.view_counts.cumsum()])
        # Every view under the metric. It takes memory only as objects are filled in.
        self._table = np.empty((self._starts[-1], vocabulary.dimensions), np.float32)
        self._rows: dict[int, Rows] = {}
        self._regressions: dict[int, Regression] = {}

    def chances(
        self, sightings: Sequence[Sequence[np.ndarray]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each sighting's views, return objects' numbers and their probabilities."""
        found = []
        for numbers, scores in self.scores(sightings):
            odds = np.exp(14 * (fuse(scores) - 0.45))
            found.append((numbers, odds / (1 + odds.sum())))
        return found

    def scores(
        self, sightings: Sequence[Sequence[np.ndarray]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        queries = self.metric.apply(self._vocabulary.vectors(list(chain(*sightings))))
        sizes = np.array([len(views) for views in sightings])
        starts = sizes.cumsum() - sizes
        nearness = queries @ self.metric.centroids.T
        count = min(CANDIDATES, nearness.shape[1])
        wanted = np.zeros((len(sightings), nearness.shape[1]), bool)
        owners = np.arange(len(sightings)).repeat(sizes)
        wanted[owners[:, None], np.argpartition(-nearness, count - 1)[:, :count]] = True
        scores = np.zeros_like(nearness)
        for number in np.flatnonzero(wanted.any(0)).tolist():
            views, regression = np.flatnonzero(wanted[owners, number]), self._regression(number)
            scores[views, number] = (
                kernel(queries[views] @ self._table[regression.rows].T) @ regression.weights
            )
        return [
            (numbers, scores[start : start + size, numbers])
            for numbers, start, size in zip(map(np.flatnonzero, wanted), starts, sizes, strict=True)
        ]

    def _regression(self, number: int) -> Regression:
        if number not in self._regressions:
            nearness = self.metric.centroids @ self.metric.centroids[number]
            nearness[number] = np.inf
            own, *others = self._places(np.argsort(-nearness)[: 1 + RIVAL_OBJECTS].tolist())
            own = own[np.linspace(0, len(own) - 1, min(len(own), MAX_OWN_VIEWS)).astype(int)]
            rivals = np.concatenate([own[:0], *others])
            likeness = (self._table[rivals] @ self._table[own].T).max(1)
            rows = np.concatenate([own, rivals[np.argsort(-likeness)[:RIVAL_VIEWS]]])
            system = kernel((vectors := self._table[rows]) @ vectors.T)
            system[np.diag_indices_from(system)] += RIDGE
            targets = (np.arange(len(rows)) < len(own)).astype(np.float32)
            weights = sposv(system.T, targets, overwrite_a=True)[1]
            self._regressions[number] = Regression(rows, len(own), weights)
        return self._regressions[number]

    def _places(self, numbers: Sequence[int]) -> list[np.ndarray]:
        """Return these objects' rows of the table, having filled in any that were not yet."""
        new = [number for number in numbers if number not in self._rows]
        groups = [self._groups[number] for number in new]
        for number, rows in zip(new, rows_of(self._vocabulary, groups), strict=True):
            part = self._table[self._starts[number] : self._starts[number + 1]]
            part[:] = self.metric.apply(rows.vectors)
            self._rows[number] = rows._replace(vectors=part)
        return [np.arange(self._starts[number], self._starts[number + 1]) for number in numbers]
