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

from ommatid_host.recognition.confidence import Evidence, probabilities
from ommatid_host.recognition.fusion import fuse_runs
from ommatid_host.recognition.metric import DAY, NIGHT, Group, Metric, Rows, rows_of
from ommatid_node.words.vocabulary import VectorVocabulary

# Chosen on splits of training photos, where accuracy changes little around them.
SHARPNESS = 2.0  # the kernel is exp(SHARPNESS · (cosine − 1))
RIDGE = 0.05
CANDIDATES = 10  # objects scored for each view: those whose centroids are nearest
RIVAL_OBJECTS, RIVAL_VIEWS, MAX_OWN_VIEWS = 24, 500, 600
NEAREST = 3  # views whose cosines are averaged, for a likeness to an object
_SMALL_TABLE = 10_000  # views; up to here, one product with all of them beats gathering some
LONE_LIKENESS = 0.85  # stands for the own likeness of an object that has only one example


class Regression(NamedTuple):
    rows: np.ndarray  # of the table; the object's own come first
    own_count: int
    weights: np.ndarray
    own_likeness: float  # of its typical example to its other examples
    rival_likeness: float  # of the views of other objects that are most like it
    examples: int


def kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(SHARPNESS) * (cosines - np.float32(1)))


def _mean_of_highest(values: np.ndarray, count: int = NEAREST) -> np.ndarray:
    return np.sort(values)[..., -count:].mean(-1)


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
        self._table: np.ndarray = np.zeros((self._starts[-1], vocabulary.dimensions), np.float32)
        self._rows: dict[int, Rows] = {}
        self._regressions: dict[tuple[int, int], Regression] = {}
        shape = 2, len(groups), len(self._table)
        is_small = len(self._table) <= _SMALL_TABLE
        self._weights: np.ndarray | None = np.zeros(shape, np.float32) if is_small else None
        if earlier and earlier.metric.members == self.metric.members:  # as after a rename
            self._table, self._rows = earlier._table, earlier._rows
            self._regressions, self._weights = earlier._regressions, earlier._weights

    def chances(
        self, sightings: Sequence[Sequence[np.ndarray]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each sighting's views, return objects' numbers and their probabilities."""
        numbers, scores, evidence = self.weigh(sightings)
        rows = zip(probabilities(scores, evidence), np.isfinite(scores), strict=True)
        return [(numbers[scored], chances[scored]) for chances, scored in rows]

    def weigh(
        self, sightings: Sequence[Sequence[np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray, Evidence]:
        """Return some objects' numbers, sightings × their scores, and what speaks for each best.

        A score is −∞ where an object is no candidate for a sighting.
        """
        words = list(chain(*sightings))
        queries = self.metric.apply(self._vocabulary.vectors(words))
        lights = np.where(self._vocabulary.are_grey(words), NIGHT, DAY)
        sizes = np.array([len(views) for views in sightings])
        owners = np.arange(len(sizes)).repeat(sizes)
        numbers, wanted = self._candidates(queries, lights, owners)
        scores = np.zeros((len(queries), len(numbers)), np.float32)
        for light in set(lights.tolist()):
            views = lights == light
            scores[views] = self._scores(queries[views], light, numbers, wanted[owners[views]])
        fused = np.where(wanted, fuse_runs(scores, sizes), -np.inf)

        best, facts = numbers[fused.argmax(1)][owners], np.empty((len(queries), 5))
        for number, light in set(zip(best.tolist(), lights.tolist(), strict=True)):
            views, fit = (best == number) & (lights == light), self._regression(number, light)
            cosines = queries[views] @ self._table.take(fit.rows[: fit.own_count], axis=0).T
            facts[views, 0] = _mean_of_highest(cosines)
            own_words = self._rows[number].word_count
            facts[views, 1:] = fit.own_likeness, fit.rival_likeness, fit.examples, own_words
        facts = np.c_[facts, [len(view) for view in words], lights]
        means = np.add.reduceat(facts, sizes.cumsum() - sizes) / sizes[:, None]
        means[:, :1] = fuse_runs(facts[:, :1], sizes)
        return numbers, fused, Evidence._make([*means.T, sizes, len(self._groups)])

    def _scores(
        self, queries: np.ndarray, light: int, numbers: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """Return views × `numbers` scores, which hold wherever they are `wanted`."""
        columns = np.flatnonzero(wanted.any(0)).tolist()
        fits = [self._regression(number, light) for number in numbers[columns].tolist()]
        if self._weights is not None:
            return kernel(queries @ self._table.T) @ self._weights[light, numbers].T
        scores = np.zeros(wanted.shape, np.float32)
        for column, fit in zip(columns, fits, strict=True):
            views = wanted[:, column]
            scores[views, column] = kernel(queries[views] @ self._table[fit.rows].T) @ fit.weights
        return scores

    def _candidates(
        self, queries: np.ndarray, lights: np.ndarray, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return some objects' numbers, and sightings × whether each is a candidate."""
        by_light = queries @ self.metric.centroids.transpose(0, 2, 1)
        nearness = by_light[lights, np.arange(len(queries))]
        count = min(CANDIDATES, nearness.shape[1])
        nearest = np.argpartition(-nearness, count - 1)[:, :count]
        numbers, columns = np.unique(nearest, return_inverse=True)
        wanted = np.zeros((owners[-1] + 1, len(numbers)), bool)
        wanted[owners[:, None], columns.reshape(nearest.shape)] = True
        return numbers, wanted

    def _regression(self, number: int, light: int) -> Regression:
        if (number, light) not in self._regressions:
            fit = self._regress(number, light)
            if self._weights is not None:
                self._weights[light, number, fit.rows] = fit.weights
            self._regressions[number, light] = fit
        return self._regressions[number, light]

    def _regress(self, number: int, light: int) -> Regression:
        centroids = self.metric.centroids[light]
        nearness = centroids @ centroids[number]
        nearness[number] = np.inf
        neighbours = np.argsort(-nearness)[: 1 + RIVAL_OBJECTS].tolist()
        self._fill(neighbours)
        places, *others = (self._rows[each].lights[:, light].nonzero()[0] for each in neighbours)
        places = places[
            np.linspace(0, len(places) - 1, min(len(places), MAX_OWN_VIEWS)).astype(int)
        ]
        own = self._starts[number] + places
        rivals = np.concatenate([own[:0], *map(np.add, self._starts[neighbours[1:]], others)])
        likenesses = _mean_of_highest(self._table[rivals] @ self._table[own].T)
        rows = np.concatenate([own, rivals[np.argsort(-likenesses)[:RIVAL_VIEWS]]])
        cosines = (vectors := self._table[rows]) @ vectors.T
        system = kernel(cosines)
        system[np.diag_indices_from(system)] += RIDGE
        targets = (np.arange(len(rows)) < len(own)).astype(np.float32)
        weights = sposv(system.T, targets, overwrite_a=True)[1]

        examples = self._rows[number].examples[places]
        count, own_likeness = len(set(examples.tolist())), LONE_LIKENESS
        if count > 1:
            apart = np.where(examples[:, None] == examples, -1, cosines[: len(own), : len(own)])
            nearest = min(NEAREST, (examples[:, None] != examples).sum(1).min())
            own_likeness = float(np.median(_mean_of_highest(apart, nearest)))
        rival = float(_mean_of_highest(likenesses, len(own))) if len(rivals) else 0.0
        return Regression(rows, len(own), weights, own_likeness, rival, count)

    def _fill(self, numbers: Sequence[int]) -> None:
        new = [number for number in numbers if number not in self._rows]
        groups = [self._groups[number] for number in new]
        for number, rows in zip(new, rows_of(self._vocabulary, groups), strict=True):
            part = self._table[self._starts[number] : self._starts[number + 1]]
            part[:] = self.metric.apply(rows.vectors)
            self._rows[number] = rows._replace(vectors=part)
